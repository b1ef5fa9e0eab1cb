"""The top level, which puts the analysis of any run together with what our trainer knows."""

from collections.abc import Callable
from functools import wraps
from typing import ParamSpec

from phasescope import result
from phasescope.training.remarks import remarks

_Arguments = ParamSpec("_Arguments")


def _remarked(make: Callable[_Arguments, result.Result]) -> Callable[_Arguments, result.Result]:
    @wraps(make)
    def remarked(*given: _Arguments.args, **named: _Arguments.kwargs) -> result.Result:
        return make(*given, **named).with_remarks(remarks)

    return remarked


analyze = _remarked(result.analyze)
analyze_layers = _remarked(result.analyze_layers)
