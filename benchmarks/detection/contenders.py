"""The peer, which is ruptures on a detrended curve with a tuned threshold, and table printing."""

import numpy as np
import ruptures


def best_cut(values):
    """The first reading after ruptures' best cut of a curve less its trend, and the cut's score.

    The trend is a fitted parabola and sum of decays. The score is the log-likelihood ratio.
    """
    elapsed = np.linspace(0, 1, len(values))
    trends = np.column_stack([elapsed, elapsed**2, np.exp(-np.outer(elapsed, [0, 3, 10, 30, 100]))])
    rest = values - trends @ np.linalg.lstsq(trends, values)[0]
    cut = ruptures.KernelCPD("linear", min_size=3).fit(rest).predict(n_bkps=1)[0]
    left = sum(len(side) * side.var() for side in np.split(rest, [cut]))
    return cut, len(rest) / 2 * np.log(len(rest) * rest.var() / left)


def print_row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def print_header(*titles):
    print()
    print_row(*titles)
    print("|---" * len(titles) + "|")
