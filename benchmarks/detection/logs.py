"""Draw every unexplained transition in some training logs, so that each can be judged by eye.

    python benchmarks/detection/logs.py LOG... [--picture marks.png]

Those that may make a headline are red, and the others grey. It needs matplotlib.
"""

import argparse
from pathlib import Path

import numpy as np
from contenders import print_header, print_row
from matplotlib.figure import Figure

from phasescope import InputError, analyze
from phasescope.report.text.events import mention

COLUMNS = 4


def draw(axes, name, event, curve, headlined):
    first, last = np.searchsorted(curve.steps, [event.start, event.end])
    reach = max(len(curve.steps) // 6, 4 * (last - first), 25)
    steps, values = (column[max(first - reach, 0) : last + reach] for column in curve)
    axes.plot(steps, values, ".-", linewidth=0.5, markersize=2)
    axes.axvspan(event.start, event.end, color="red" if headlined else "grey", alpha=0.25)
    axes.set_yscale("log" if 0 < 10 * values.min() < values.max() else "linear")
    axes.set_title(f"{name}: {event.curves[0]} at {event.at:.0f}", fontsize=10)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("logs", type=Path, nargs="+")
    parser.add_argument("--picture", type=Path, default=Path("marks.png"))
    options = parser.parse_args()

    print_header("Log", "Unexplained", "Headlined", "At a rate change or epoch boundary", "Spikes")
    marks = []
    for log in options.logs:
        name = log.name if log.is_dir() else log.parent.name
        try:
            result = analyze(log)
        except InputError as error:
            print_row(name, f"not read: {error}")
            continue
        found = [event for event in result.events if event.kind == "transition"]
        news = [event for event in found if not event.cause]
        spikes = sum(event.kind == "spike" for event in result.events)
        headlined = [event for event in news if mention(event, result.measurements)]
        print_row(name, len(news), len(headlined), len(found) - len(news), spikes)
        marks += [
            (name, event, result.curves[event.curves[0]], event in headlined) for event in news
        ]
    rows = max(-(-len(marks) // COLUMNS), 1)
    figure = Figure((5 * COLUMNS, 2.6 * rows), layout="constrained")
    for place, mark in enumerate(marks):
        draw(figure.add_subplot(rows, COLUMNS, place + 1), *mark)
    figure.savefig(options.picture, dpi=80)


if __name__ == "__main__":
    main()
