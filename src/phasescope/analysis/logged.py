"""What the name of a logged curve tells about it."""

from phasescope.analysis.quantities import Origin, Quantity, Role
from phasescope.core.curve_names import direction_of, is_bookkeeping, is_ours
from phasescope.core.history import History

_CONSERVED = {
    "conserved_share": ("Conserved share", "embedding"),
    "state_persistence": ("State's own persistence", "the state itself"),
    "linear_persistence": ("Slowest linear function", "slowest linear function"),
}


def describe_logged(name: str, history: History) -> Quantity:
    """The words for a curve that came with the run."""
    aside = is_bookkeeping(name) or is_ours(name)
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
