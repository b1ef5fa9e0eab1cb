"""What the name of a logged curve tells about it."""

import re

from phasescope.analysis.quality import direction_of
from phasescope.analysis.quantities import Origin, Quantity, Role
from phasescope.core.history import History, is_rate, without_run

# Logged beside the metrics, but set by a schedule, a clock or the machine, and not by learning.
_SCHEDULES = "wd|weight.decay|mom|momentum|learning.rates|batch.size|bsz|wpb|loss.scale|chance.loss"
_CLOCKS = "time|timestamp|runtime|eta|wall|elapsed|duration|seconds|percentage|progress"
_MACHINE = "per.second|throughput|speed|wps|ups|fps|flos|mem|memory|gb.free|n.parameters|hp.metric"
_COUNTERS = "(total|num).tokens|(tokens|samples).seen"
_BOOKKEEPING = re.compile(
    rf"(^|[^a-z])({_SCHEDULES}|{_CLOCKS}|{_MACHINE}|{_COUNTERS})($|[^a-z])"
    r"|^(.*/)?_?(global.)?(epoch|step|iter|iteration)s?$|^system[/.]|^alpha$|^\w+_persistence$",
    re.IGNORECASE,
)
# Our callbacks copy some measurements of the probe into the trainer's own log.
_OUR_DIAGNOSTICS = re.compile(r"(^|/)phasescope/")
_CONSERVED = {
    "conserved_share": ("Conserved share", "embedding"),
    "state_persistence": ("State's own persistence", "the state itself"),
    "linear_persistence": ("Slowest linear function", "slowest linear function"),
}


def is_bookkeeping(name: str) -> bool:
    """Whether a logged curve is a schedule, a counter, a clock or a state of the machine."""
    own = without_run(name)
    if not _BOOKKEEPING.search(own):
        return is_rate(name)
    return direction_of(_BOOKKEEPING.sub(" ", own)) is None  # "memory_loss" is a loss.


def describe_logged(name: str, history: History) -> Quantity:
    """The words for a curve that came with the run."""
    aside = is_bookkeeping(name) or _OUR_DIAGNOSTICS.search(name)
    return _words(name, history)._replace(
        better=0 if aside else {"higher": 1, "lower": -1, None: 0}[direction_of(name)],
        role=Role.CONTEXT if aside else Role.PLAIN,
        origin=Origin.LOGGED,
    )


def _words(name: str, history: History) -> Quantity:
    if name == history.loss_name:
        return Quantity("Training loss", "The objective on the training batches.")
    if name in ("probe_loss", "chance_loss"):
        family = f"Loss on {history.probe.meanings.get('groups', 'the probe')}"
        meaning = "The same loss, on pairs of views that training never saw."
        if name == "probe_loss":
            return Quantity(family, meaning, family, "loss")
        return Quantity("Loss at chance", meaning, family, "chance")
    if name in _CONSERVED:
        meaning = "1 where a quantity is constant along each trajectory."
        return Quantity(_CONSERVED[name][0], meaning, "Conserved share", _CONSERVED[name][1])
    return Quantity(name, "")
