"""Every experiment, for real, at the scale that only shows that it runs."""

import pytest

from phasescope.papers import Context
from phasescope.papers.catalogue import AREAS, find_experiments
from phasescope.papers.experiment import Ruling
from phasescope.papers.reproduction import run_experiment


@pytest.mark.slow
@pytest.mark.parametrize("area", AREAS)
def test_it_measures_draws_and_gives_no_verdict_that_it_is_too_small_for(area, tmp_path):
    for experiment in find_experiments(area):
        outcome = run_experiment(experiment, Context("quick", tmp_path))
        assert all(figure.exists() for figure in outcome.figures)
        for claim, verdict, measured, *_ in outcome.judgements:
            exact = Ruling.DIFFERS if claim.statement.startswith("As printed") else Ruling.HOLDS
            assert verdict is (exact if claim.needs == "quick" else Ruling.NOT_RUN), measured
            assert measured
