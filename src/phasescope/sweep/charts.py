"""The two charts of a sweep, drawn with matplotlib for its report and for papers."""

from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from phasescope.sweep.outcome import Outcome

if TYPE_CHECKING:
    from matplotlib.axes import Axes

GroupJson = Mapping[str, Any]
"""A group as `Group.to_json` gives it, so that charts can be made from `summary.json` alone."""

# The two rules' marks stand this factor to the left and to the right of their α.
_SIDESTEP = 1.035


def draw_timing(axes: "Axes", groups: Sequence[GroupJson], rule: str | None) -> None:
    """Transition time against α: each run, and each group's median with its 95% interval.

    `rule` names the R² rule in the legend. Without one, only the detector's times are drawn.
    """
    from matplotlib.ticker import LogLocator, NullLocator

    groups = sorted(groups, key=lambda group: group["alpha"])
    _draw_rule(axes, groups, groups, "transition", 1 / _SIDESTEP, "C0", "detector, no labels")
    if rule:
        groups_with = [group for group in groups if group["r2_rule"]]
        timings = [group["r2_rule"] for group in groups_with]
        _draw_rule(axes, groups_with, timings, "passage", _SIDESTEP, "C1", rule)
    axes.plot([], [], "^", color="0.5", fillstyle="none", label="none by the end of the run")
    alphas = [group["alpha"] for group in groups]
    axes.set(xscale="log", yscale="log", xlabel="α", ylabel="epoch of the transition")
    axes.set_xticks(alphas, [f"{alpha:g}" for alpha in alphas])
    axes.xaxis.set_minor_locator(NullLocator())
    axes.yaxis.set(major_locator=LogLocator(subs=(1, 2, 5)), minor_locator=NullLocator())
    axes.yaxis.set_major_formatter("{x:g}")
    axes.legend(loc="lower left", frameon=False)


def _draw_rule(
    axes: "Axes",
    groups: Sequence[GroupJson],
    timings: Sequence[Mapping[str, Any]],
    key: str,
    shift: float,
    colour: str,
    label: str,
) -> None:
    medians = []
    for group, timing in zip(groups, timings, strict=True):
        x, trials = group["alpha"] * shift, group["trials"]
        seen = [trial[key] for trial in trials if trial[key] is not None]
        unseen = [trial["end"] for trial in trials if trial[key] is None]
        axes.plot([x] * len(seen), seen, ".", color=colour, alpha=0.3, markeredgewidth=0)
        axes.plot([x] * len(unseen), unseen, "^", color=colour, fillstyle="none")
        if timing["low"] is not None:
            top = timing["high"] or max(trial["end"] for trial in trials)
            axes.plot([x, x], [timing["low"], top], "-" if timing["high"] else ":", color=colour)
        if timing["median"] is not None:
            medians.append((x, timing["median"]))
    axes.plot([x for x, _ in medians], [y for _, y in medians], "o-", color=colour, label=label)


def draw_curves(axes: "Axes", outcomes: Iterable[Outcome]) -> None:
    """The order parameter's R² in each run, with a dot where the detector puts the transition."""
    from numpy import interp

    for outcome in outcomes:
        if not outcome.order_parameter:
            continue
        if not axes.lines:
            axes.axhline(outcome.order_parameter[1], color="0.5", linestyle=":", linewidth=1)
            axes.set(xlabel="epoch", ylabel=f"R² of {outcome.order_parameter[0]}", ylim=(0, 1))
        axes.plot(outcome.steps, outcome.r2, color="C0", alpha=0.55, linewidth=0.8)
        if outcome.transition is not None:
            level = interp(outcome.transition, outcome.steps, outcome.r2)
            axes.plot(outcome.transition, level, "o", color="C1", markersize=3.5, zorder=3)
