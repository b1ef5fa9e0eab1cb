"""What the name of a logged curve tells about it."""

import re

from phasescope.analysis.quantities import Origin, Quantity, Role
from phasescope.history import History, is_rate, without_run
from phasescope.quality import direction_of

# Logged beside the metrics, but set by the schedule or the clock and not by what was learnt.
_BOOKKEEPING = re.compile(
    r"(^|[^a-z])(chance.loss|time|timestamp|runtime|per.second|flos)($|[^a-z])"
    r"|^(.*/)?_?(global.)?(epoch|step|iter|iteration)s?$",
    re.IGNORECASE,
)
# Our callbacks copy some measurements of the probe into the trainer's own log.
_OUR_DIAGNOSTICS = re.compile(r"(^|/)phasescope/")


def is_bookkeeping(name: str) -> bool:
    """Whether a logged curve is a learning rate, a counter or a clock."""
    return is_rate(name) or bool(_BOOKKEEPING.search(without_run(name)))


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
    if name == "conserved_share":
        return Quantity("Conserved share", "1 where the embedding is constant along a trajectory.")
    return Quantity(name, "")
