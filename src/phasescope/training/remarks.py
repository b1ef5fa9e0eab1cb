"""What our trainer knows of its own runs, and adds to their results."""

from collections.abc import Mapping

import numpy as np

from phasescope import geometry
from phasescope.analysis.analysis import Analysis, Remarks
from phasescope.analysis.curves import Origin, Quantity, latent_title
from phasescope.core.history import Curve
from phasescope.core.wording import figure, figures, plural, step, times, with_article
from phasescope.report.text.findings import can_go_on
from phasescope.training.conservation import Conservation
from phasescope.training.order_parameter import READINGS, OrderParameter
from phasescope.transitions.forecast import forecast

# The order parameter of Kepler orbits. Forecasts of the pendulum's energies are mostly wrong, and
# those of other scores are untested.
_FORESEEABLE = "L"


def remarks(run: Analysis) -> Remarks:
    """The order parameter, the loss on the probe, conservation, and the class means' figure."""
    order, polyhedron = OrderParameter.of(run.measurements), _polyhedron(run)
    loss, chance = (run.curve(name, Origin.LOGGED) for name in ("probe_loss", "chance_loss"))
    where = run.history.probe.meanings.get("groups", "the probe")
    findings, guides = {}, {}
    if polyhedron:
        findings["The classes"] = f"Their means are the corners of {with_article(polyhedron)}."
    if loss and chance:
        highest, end, level = figures(loss.values.max(), loss.values[-1], chance.values[-1])
        fell = "" if highest == end else f"peaks at {highest} and "
        findings["The loss"] = f"On {where} it {fell}ends at {end}; chance is {level}."
        guides["probe_loss"] = "chance", chance
    if share := run.curve("conserved_share", Origin.LOGGED):
        baselines = (run.curve(f"{of}_persistence", Origin.LOGGED) for of in ("state", "linear"))
        findings["Conservation"] = Conservation.of(share, *baselines).words()
    if order:
        findings["The paper's rule"] = _rule(order, run.unit)
        findings["Forecast"] = _forecast(order, run)
        threshold = Curve(order.r2.steps[[0, -1]], np.full(2, order.level))
        guides[f"r2/{order.latent}"] = f"the paper's threshold for {order.latent}", threshold
    return Remarks(
        findings=findings,
        json={"r2_rule": order and order.to_json(), "polyhedron": polyhedron},
        phase_names=order.name_phases(run.measurements.detection.phases) if order else (),
        latent=order.latent if order else None,
        quantities=_quantities(run, where),
        featured=["conserved_share"],
        guides=guides,
    )


def _rule(order: OrderParameter, unit: str) -> str:
    subject = f"R² of {order.latent}, averaged over {READINGS} readings,"
    if order.passage is None:
        best = figure(order.r2.values.max(), 3)
        return f"{subject} never passed {order.level:g}; its best reading was {best}."
    return f"{subject} first passed {order.level:g} at {unit} {step(order.passage)}."


def _forecast(order: OrderParameter, run: Analysis) -> str:
    """A coming jump. A forecast may lapse just before one, so its absence is not worth a word."""
    if order.latent != _FORESEEABLE or not can_go_on(run) or not (coming := forecast(*order.r2)):
        return ""
    title = latent_title(order.latent, run.history.probe)
    earliest, latest = times(*coming.interval)
    return (
        f"{title[0].upper()}{title[1:]} is being learnt; a jump is likely between "
        f"{plural(run.unit)} {earliest} and {latest}."
    )


def _polyhedron(run: Analysis) -> str | None:
    """The regular figure that the class means form in the last snapshot, if they form one."""
    history = run.history
    if (
        history.probe.labels is None
        or not len(history.steps)
        or run.measurements.sample.shape[1] != 3
    ):
        return None
    last = history.snapshots[len(history.steps) - 1]
    found = geometry.class_polyhedron(last / (np.abs(last).max() or 1), history.probe.labels.codes)
    return found.name if found and found.fits else None


def _quantities(run: Analysis, where: str) -> Mapping[str, Quantity]:
    """The words for the curves that the trainer logs."""
    constant = "1 where a quantity is constant along each trajectory.", "Conserved share"
    unseen = "The same loss, on pairs of views that training never saw.", f"Loss on {where}"
    words = {
        "conserved_share": ("Conserved share", *constant, "embedding"),
        "state_persistence": ("State's own persistence", *constant, "the state itself"),
        "linear_persistence": ("Slowest linear function", *constant, "slowest linear function"),
        "probe_loss": (f"Loss on {where}", *unseen, "loss"),
        "chance_loss": ("Loss at chance", *unseen, "chance"),
    }
    return {
        name: Quantity._make([*own, *run.quantities[name][len(own) :]])
        for name, own in words.items()
        if run.measurements.key(name, Origin.LOGGED) == name
    }
