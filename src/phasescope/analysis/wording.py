"""Numbers and times as they stand in a sentence."""

from collections.abc import Sequence


def figure(value: float) -> str:
    """Two significant digits below 1 and three above, with a true minus sign."""
    size = abs(value)
    if 100 <= size < 1e7:
        text = f"{value:,.0f}"
    elif 0.001 <= size < 100:
        text = f"{value:#.{2 if size < 0.995 else 3}g}".rstrip(".")
    else:
        text = f"{value:.2g}"
    return text.replace("-", "−")


def figures(before: float, after: float) -> tuple[str, str]:
    """Two figures, with more digits where they would otherwise look the same."""
    short = figure(before), figure(after)
    return short if short[0] != short[1] else (f"{before:.4g}", f"{after:.4g}")


def step(value: float) -> str:
    """A time. One that falls between whole steps is rounded, unless steps are that small."""
    return f"{value:,.0f}" if abs(value) >= 10 else f"{value:.3g}"


def plural(unit: str) -> str:
    """The plural of a unit of time."""
    return unit + ("es" if unit == "batch" else "" if unit.endswith("s") else "s")


def listing(words: Sequence[str], most: int = 5) -> str:
    """Words joined as "a, b and c", with a count for those past `most`."""
    shown = [*words[:most], f"{len(words) - most} more"] if len(words) > most else list(words)
    return " and ".join(filter(None, [", ".join(shown[:-1]), *shown[-1:]]))


def with_article(noun: str) -> str:
    """The noun after "a" or "an"."""
    return f"{'an' if noun[0] in 'aeiou' else 'a'} {noun}"
