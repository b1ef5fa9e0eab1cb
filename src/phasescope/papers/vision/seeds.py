"""Measuring with several seeds, and judging a claim by the majority of them."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial

from phasescope.papers import Context, Data, Finding

IN_MOST_SEEDS = "In most seeds,"


def measure_seeds(
    name: str, measure: Callable[[Context, int], Data], context: Context, *, standard: int = 3
) -> Data:
    """`measure` for each seed, under "seeds". An interruption keeps the seeds that are done.

    A costly experiment may have fewer seeds at the `standard` scale.
    """
    seeds = range(context.pick(quick=1, standard=standard, paper=3))
    return {"seeds": [context.cached(f"{name}-{s}", partial(measure, context, s)) for s in seeds]}


def by_majority(met: Sequence[bool], measured: str) -> Finding:
    """A rule holds if most seeds met it."""
    return Finding(2 * sum(met) > len(met), f"Met in {sum(met)} of {len(met)} seeds. {measured}")


def each_seed(values: Iterable[object], form: str = "") -> str:
    """One figure for each seed, such as "92 / 84 / 100"."""
    return " / ".join(format(value, form) for value in values)
