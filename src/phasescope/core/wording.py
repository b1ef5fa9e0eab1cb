"""Numbers and times as they stand in a sentence."""

import math
from collections.abc import Callable, Sequence

# More digits than this would only show rounding errors.
_MOST_DIGITS = 12
# A large time keeps this many more digits than were asked for, so that step 1,785 stays whole.
_SPARE_DIGITS = 2
_CONTROLS = dict.fromkeys([*range(9), *range(11, 32), *range(127, 160)], "?")


def figure(value: float, digits: int = 2) -> str:
    """A value with a true minus sign, to `digits` significant digits and to three from 0.9 up."""
    size = abs(value)
    digits = max(digits, 3) if size >= 0.9 else digits
    text = _fixed(value, digits) if 0.001 <= size < 1e7 else f"{value:z.{digits}g}"
    return text.replace("-", "−")


def figures(*values: float, digits: int = 2) -> tuple[str, ...]:
    """Several figures, with more digits where different values would look the same."""
    return _told_apart(values, figure, digits)


def percent(share: float) -> str:
    """A share to two significant digits, such as "0.35%", "9.1%" or "18%"."""
    return f"{float(f'{100 * share:.2g}'):g}%"


def readings(*values: float) -> tuple[str, ...]:
    """Values of one quantity with the same decimals, unless their sizes are too unlike for that."""
    sizes = [abs(value) for value in values if value and math.isfinite(value)]
    if not sizes or not max(0.001, max(sizes) / 100) <= min(sizes) <= max(sizes) < 1e7:
        return figures(*values, digits=3)
    fewest = len(_fixed(max(sizes), 3).partition(".")[2])
    distinct = len({f"{value:.10g}" for value in values})
    for decimals in range(fewest, _MOST_DIGITS):
        texts = tuple(f"{value:z,.{decimals}f}".replace("-", "−") for value in values)
        if len(set(texts)) >= distinct:
            break
    return texts


def step(value: float) -> str:
    """A step as it was recorded. It may name weights, so it is never rounded."""
    return f"{int(value):,}" if float(value).is_integer() else f"{value:,.{_MOST_DIGITS}g}"


def time(value: float, digits: int = 3) -> str:
    """An estimated time, which may lie between steps, to at least `digits` significant digits."""
    text = _fixed(float(f"{value:.{digits + _SPARE_DIGITS}g}"), digits)
    return text.rstrip("0").rstrip(".") if "." in text else text


def times(*values: float) -> tuple[str, ...]:
    """Several estimated times, with more digits where different ones would look the same."""
    return _told_apart(values, time, 3)


def plural(unit: str) -> str:
    """The plural of a unit of time."""
    return unit + ("es" if unit == "batch" else "" if unit.endswith("s") else "s")


def listing(words: Sequence[str], most: int = 5) -> str:
    """Words joined as "a, b and c", with a count for those past `most`."""
    shown = [*words[:most], f"{len(words) - most} more"] if len(words) > most else list(words)
    return " and ".join(filter(None, [", ".join(shown[:-1]), *shown[-1:]]))


def named(name: str) -> str:
    """A user's name for something, in quotation marks unless it is one plain word."""
    return name if name.isalnum() else f"“{name}”"


def with_article(noun: str) -> str:
    """The noun after "a" or "an"."""
    return f"{'an' if noun[0] in 'aeiou' else 'a'} {noun}"


def shape_called(name: str) -> str:
    """A phase's name within a sentence. It may be a noun, or say what the shape has or lacks."""
    return f"a shape {name}" if name.startswith(("with ", "without ")) else with_article(name)


def _fixed(value: float, digits: int) -> str:
    """Significant digits without an exponent. The whole part is always written in full."""
    exponent = f"{value:.{digits - 1}e}".partition("e")[2] or "0"
    return f"{value:,.{max(0, digits - 1 - int(exponent))}f}"


def _told_apart(
    values: Sequence[float], write: Callable[[float, int], str], fewest: int
) -> tuple[str, ...]:
    def as_number(value: float, digits: int) -> float:
        # Texts are compared as numbers, since "0.90" and "0.900" tell nothing apart.
        return float(write(value, digits).replace("−", "-").replace(",", ""))

    def digits_for(value: float) -> int:
        others = [other for other in values if not math.isclose(other, value, rel_tol=1e-10)]
        for digits in range(fewest, _MOST_DIGITS):
            if all(as_number(other, digits) != as_number(value, digits) for other in others):
                return digits
        return _MOST_DIGITS

    return tuple(write(value, digits_for(value)) for value in values)


def quoted(name: str, longest: int = 60) -> str:
    """Text in quotation marks on one line, cut in the middle, since names differ at either end."""
    kind, _, number = name.partition(" ")
    if kind in ("row", "query") and number.isdigit():
        return name
    text = " ".join(name.split())
    return f"“{text}”" if len(text) <= longest else f"“{text[: longest - 20]}…{text[-19:]}”"


def printable(text: str) -> str:
    """With a question mark for each control character, which a terminal would obey."""
    return text.translate(_CONTROLS)
