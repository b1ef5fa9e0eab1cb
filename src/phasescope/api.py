"""The top level, which puts the analysis of any run together with what our trainer knows."""

from collections.abc import Callable
from dataclasses import replace
from functools import wraps
from typing import Any, ParamSpec

from phasescope import evaluation, result
from phasescope.training import bounds
from phasescope.training.remarks import remarks

_Arguments = ParamSpec("_Arguments")


def _remarked(make: Callable[_Arguments, result.Result]) -> Callable[_Arguments, result.Result]:
    @wraps(make)
    def remarked(*given: _Arguments.args, **named: _Arguments.kwargs) -> result.Result:
        return make(*given, **named).with_remarks(remarks)

    return remarked


analyze = _remarked(result.analyze)
analyze_layers = _remarked(result.analyze_layers)


def evaluate(
    source: Any, labels: Any = None, *, rademacher: bool = False, **options: Any
) -> evaluation.Evaluation:
    """Measure the contrastive risk of a file, a run or an array, as `phasescope risk` does.

    The options are that command's flags, and `phasescope.evaluation.evaluate` describes them. A
    run of our trainer also gets the bounds that its training data gives. With `rademacher`, a
    sub-sampled run is trained three more times, to estimate that term of Theorem 5.2.
    """
    run, design = bounds.trained_run(source), options.get("design")
    if run is not None and bounds.trained_posterior(run) and run.probe.trained_on:
        options["design"] = None  # The design is then that of the training rows, for their bound.
    found = evaluation.evaluate(source, labels, **options)
    k, delta = found.source.assessment.classes.k, found.source.assessment.terms.delta
    return replace(
        found,
        excess_risk=bounds.theorem_bound(run, delta, rademacher),
        training_bound=bounds.posterior_bound(run, k, design, delta),
    )
