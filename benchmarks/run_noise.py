"""How often a log that only wavers is called worse, and how often a true fall is found.

    python benchmarks/run_noise.py [--runs 300] [--seed 1]

Half of the logs are losses whose noise is in proportion to them, and half are accuracies whose
noise is steady. Each learns by a power law, an exponential or a logistic, and its noise is AR(1)
with a deviation of 0.3 to 3% of its final level. A fall begins between 45 and 75% of the run, and
is a jump, a straight line or a half cosine. The peer is the usual rule for stopping early, with a
patience of 5 readings and a least gain of 0.5%. It takes about ten minutes on one core.

With --snapshots, the healthy accuracies become a probe's scores, whose standard error is 0.004, and
go to the live test beside each of several training losses.
"""

import argparse
from dataclasses import replace

import numpy as np

from phasescope.analysis.decline import DeclineTest
from phasescope.analysis.scoring import scorer_for
from phasescope.analysis.selection import select
from phasescope.analysis.series import CurveSeries
from phasescope.core.criterion import Criterion
from phasescope.core.difference import MARGIN
from phasescope.core.history import Curve, History
from phasescope.core.probe import Probe

READINGS, MEMORIES, PATIENCE = (5, 10, 20, 50, 200), (0, 0.4, 0.8), 5
# The last two go on falling long after the accuracy has settled.
LOSSES = {
    "No loss": None,
    "1/√t": lambda t: t**-0.5,
    "−ln t": lambda t: -np.log(t),
    "−t": np.negative,
}


def simulate(count, memory, fall, rng):
    """The criterion, the readings and their true level. `fall` is in deviations of the noise."""
    time = np.arange(1, count + 1) / count
    pace = rng.uniform(6, 25)
    to_learn = (
        (1 + pace * time) ** -2.0,
        np.exp(-pace * time),
        1 / (1 + np.exp(np.minimum(2 * pace * (time - 0.15), 50))),
    )[rng.integers(3)]
    noise = rng.normal(size=count)
    for now in range(1, count):
        noise[now] = memory * noise[now - 1] + (1 - memory**2) ** 0.5 * noise[now]
    deviation, lost = np.exp(rng.uniform(np.log(0.003), np.log(0.03))), 0
    if fall:
        onset = np.searchsorted(time, rng.uniform(0.45, 0.75)) - 1
        done = np.maximum(time - time[onset], 0) / (1 - time[onset])
        shape = (done > 0, done, (1 - np.cos(np.pi * done)) / 2)[rng.integers(3)]
        to_learn, lost = np.maximum(to_learn, to_learn[onset]), fall * deviation * shape
    if rng.integers(2):
        level = 0.4 * (1 + 2 * to_learn) * (1 + lost)
        return Criterion(metric="val_loss", better="lower"), level * (1 + deviation * noise), level
    level = 0.8 * (1 - 0.6 * to_learn - lost)
    return Criterion(metric="val_acc", better="higher"), level + 0.8 * deviation * noise, level


def series_of(criterion, values):
    return CurveSeries(criterion, Curve(np.arange(len(values), dtype=float), values))


def healthy(count, memory, rng):
    """Called worse, given bad news, stopped by the peer, told it could have stopped, wrongly so."""
    criterion, values, level = simulate(count, memory, 0, rng)
    series, costs = series_of(criterion, values), criterion.sign * values
    keep, margin = select(History("log"), series), MARGIN * np.median(level)
    # An alarm needs two readings that are behind the best, so the other looks are spared.
    behind = costs - np.minimum.accumulate(costs) > margin
    looks = 2 + np.flatnonzero(behind[1:] & behind[:-1])
    news = any(span.change.effect == "worse" for span in series.spans())
    news = news or any(series_of(criterion, values[:end]).decline() for end in looks)
    waits = np.lib.stride_tricks.sliding_window_view(behind, PATIENCE).all(axis=1).any()
    advised = keep.enough is not None
    cost = criterion.sign * (level[int(keep.enough)] - level[int(keep.step)]) if advised else 0
    return keep.trend == "worse", news, waits, advised, cost > margin


def is_found(count, memory, fall, rng):
    criterion, values, _ = simulate(count, memory, fall, rng)
    return select(History("log"), series_of(criterion, values)).trend == "worse"


def stopped(count, memory, rng):
    """Whether the snapshots of a healthy run are ever surely worse, beside each of the losses."""
    while (run := simulate(count, memory, 0, rng))[0].better == "lower":
        pass
    influences = rng.normal(size=(count, 40))
    for now in range(1, count):
        influences[now] = 0.7 * influences[now - 1] + 0.51**0.5 * influences[now]
    influences *= 0.004 / 40**0.5
    values, steps = run[1] + influences @ rng.normal(size=40), np.arange(count, dtype=float)
    scorer = scorer_for(Probe.of(labels=np.arange(40) % 2), np.eye(40), Criterion())
    blank = scorer.score(np.eye(40))
    scores = [replace(blank, value=v, influence=i) for v, i in zip(values, influences, strict=True)]

    def is_stopped(shape):
        test, loss = DeclineTest(scorer), shape and Curve(steps[1:], shape(steps[1:]))
        return any(test.update(*look, loss) for look in zip(steps, scores, strict=True))

    return [is_stopped(shape) for shape in LOSSES.values()]


def settings(options):
    for count in options.readings:
        for memory in MEMORIES:
            yield count, memory, np.random.default_rng([options.seed, count, int(10 * memory)])


def print_row(count, memory, shares):
    print(f"| {count} | {memory} | " + " | ".join(f"{x:.1%}" for x in shares) + " |", flush=True)


def judge_snapshots(options):
    print("| Snapshots | Correlation | " + " | ".join(LOSSES) + " |\n|" + "--:|" * 6)
    for count, memory, rng in settings(options):
        outcomes = [stopped(count, memory, rng) for _ in range(options.runs)]
        print_row(count, memory, np.mean(outcomes, axis=0))


def judge_logs(options):
    advised, costly, runs = 0, 0, options.runs
    print(
        "| Readings | Correlation | Called worse | Bad news | Stopped by patience "
        "| Falls of 15 found | Falls of 7 found |\n|" + "--:|" * 7
    )
    for count, memory, rng in settings(options):
        outcomes = np.array([healthy(count, memory, rng) for _ in range(runs)])
        advised, costly = advised + outcomes[:, 3].sum(), costly + outcomes[:, 4].sum()
        found = [[is_found(count, memory, fall, rng) for _ in range(runs)] for fall in (15, 7)]
        print_row(count, memory, [*outcomes.mean(axis=0)[:3], *np.mean(found, axis=1)])
    print(
        f"\n{advised} logs could have stopped earlier. That cost more than the margin in {costly}."
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--runs", type=int, default=300)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--readings", type=int, nargs="+", default=READINGS)
    parser.add_argument("--snapshots", action="store_true")
    options = parser.parse_args()
    (judge_snapshots if options.snapshots else judge_logs)(options)


if __name__ == "__main__":
    main()
