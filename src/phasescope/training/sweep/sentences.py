"""What a sweep found, in words, for the terminal and for its page."""

from collections.abc import Mapping
from typing import Any

from phasescope.core.wording import listing, time
from phasescope.training.sweep.groups import SweepGroup, SweepSummary
from phasescope.training.sweep.timing import MedianTime


def headline(summary: SweepSummary) -> str:
    """How many of the finished runs had a transition."""
    runs = sum(len(group.trials) for group in summary.groups)
    found = sum(group.by_detector.transitioned for group in summary.groups)
    if not runs:
        return "No run finished"
    if runs == 1:
        return "The run had a transition" if found else "The run had no transition"
    if found == runs:
        return "Both runs had a transition" if runs == 2 else f"All {runs} runs had a transition"
    return f"{found or 'None'} of {runs} runs had a transition"


def findings(summary: SweepSummary) -> list[str]:
    """When the transitions came, where they did not, and what the R² rule says."""
    groups = [group for group in summary.in_order() if group.trials]
    medians = [(median, g) for g in groups if (median := g.by_detector.median) is not None]
    without = [group for group in groups if group.by_detector.median is None]
    sentences = [_when(medians, named=len(groups) > 1)] if medians else []
    if medians and without:
        some = any(group.by_detector.transitioned for group in without)
        where = listing([describe(group.settings) for group in without], most=3)
        sentences.append(f"{'Fewer than half' if some else 'None'} of the runs had one at {where}.")
    if summary.order_parameter:
        sentences.append(_by_r2(groups, *summary.order_parameter))
    return sentences


def table(summary: SweepSummary) -> list[list[str]]:
    """A header and a row of text for each group."""
    median = "Median epoch (95% interval)"
    rows = [["Setting", "Transitions found", median]]
    if summary.order_parameter:
        rows[0] += ["R² of {} passed {:g}".format(*summary.order_parameter), median]
    for group in summary.in_order():
        by_r2 = _cells(group.by_r2) if summary.order_parameter else []
        rows.append([describe(group.settings), *_cells(group.by_detector), *by_r2])
    return rows


def describe(settings: Mapping[str, Any]) -> str:
    """Settings as people write them, such as "α = 0.05, optimizer.lr = 0.01"."""
    named = {"α" if key == "alpha" else key: value for key, value in settings.items()}
    return ", ".join(f"{key} = {value}" for key, value in named.items()) or "all runs"


def describe_median(timing: MedianTime) -> str:
    """The median and its interval, such as "52 (31 to 108)"."""
    median = "not reached" if timing.median is None else time(timing.median, 2)
    if timing.low is None:
        return median
    if timing.high is None:
        return f"{median} ({time(timing.low, 2)} or later)"
    return f"{median} ({time(timing.low, 2)} to {time(timing.high, 2)})"


def _cells(timing: MedianTime | None) -> list[str]:
    if timing is None:
        return ["", ""]
    return [f"{timing.transitioned} of {timing.runs}", describe_median(timing)]


def _when(medians: list[tuple[float, SweepGroup]], *, named: bool) -> str:
    soonest, latest = (pick(medians, key=lambda pair: pair[0]) for pick in (min, max))

    def at(median: float, group: SweepGroup) -> str:
        return f"epoch {time(median, 2)}" + (f" at {describe(group.settings)}" if named else "")

    if len(medians) == 1:
        return f"The median time was {at(*soonest)}."
    return f"The median time ranged from {at(*soonest)} to {at(*latest)}."


def _by_r2(groups: list[SweepGroup], latent: str, threshold: float) -> str:
    trials = [trial for group in groups for trial in group.trials]
    passed = [trial for trial in trials if trial.passage is not None]
    sentence = f"The R² of {latent} passed {threshold:g} in {len(passed)} of {len(trials)}"
    if unseen := sum(trial.transition is None for trial in passed):
        sentence += f", and in {unseen} of those the detector saw no sudden change as it rose"
    if others := sum(trial.passage is None and trial.transition is not None for trial in trials):
        sentence += f". In {others} where it did not, it still rose in a sudden change"
    return f"{sentence}."
