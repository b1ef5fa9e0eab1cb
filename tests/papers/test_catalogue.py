import re

import pytest

from phasescope import InputError
from phasescope.papers import COMMON_SCALES, Paper
from phasescope.papers.catalogue import AREAS, find_experiments


def sources(paper):
    """Such as "Figure 4" and "Figure 5", for a claim from "Figures 4, 5"."""
    found = set()
    for experiment in find_experiments():
        for claim in experiment.claims if experiment.paper is paper else ():
            kind, *numbers = re.split(r",? ", claim.source)
            found |= {f"{kind.removesuffix('s')} {number}" for number in numbers} or {kind}
    return found


def test_every_result_of_both_papers_has_a_claim():
    first = {f"Proposition {n}" for n in (1, 2, 3)} | {f"Figure {n}" for n in range(1, 18)}
    assert first | {"Theorem"} <= sources(Paper.TRANSITIONS)
    assert {"Estimators", "Theorem 5.1", "Theorem 5.2"} <= sources(Paper.GENERALIZATION)


@pytest.mark.parametrize("area", AREAS)
def test_every_experiment_is_complete_and_found_by_its_name(area):
    for experiment in find_experiments(area):
        assert experiment.name.startswith(f"{area}-")
        assert find_experiments(experiment.name) == [experiment]
        assert set(experiment.sizes) >= set(COMMON_SCALES)
        assert experiment.claims
        assert experiment.figures


def test_an_unknown_name_gets_the_nearest():
    with pytest.raises(InputError, match="did you mean 'linear-plateaus'"):
        find_experiments("linear-plateau")
