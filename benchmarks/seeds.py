"""How often two equal recipes are called different.

    python benchmarks/seeds.py [--draws N]

A run's reciprocal rank on each query is drawn as the sum of four normal parts: the query's
difficulty, the luck of the seed, how that query suits the recipe, and noise. Neither recipe is
better over all queries. "Probe only" is the paired interval that takes the runs as fixed.
"""

import argparse
from itertools import product

import numpy as np

from phasescope.analysis.recipes import rank_recipes
from phasescope.core.difference import MARGIN, NORMAL_95

QUERIES = 500
RUNS = ((2, 2), (3, 3), (5, 5), (2, 8), (3, 3, 3, 3))
SEED_SPREADS = (0.002, 0.03)


def draw(counts, spread, rng):
    """For each recipe, the values of its runs by query."""
    difficulty = rng.normal(0.6, 0.3, QUERIES)
    return {
        str(recipe): difficulty
        + rng.normal(0, spread, (count, 1))
        + rng.normal(0, 0.1, QUERIES)
        + rng.normal(0, 0.1, (count, QUERIES))
        for recipe, count in enumerate(counts)
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--draws", type=int, default=2000)
    draws = parser.parse_args().draws
    for seed, (counts, spread) in enumerate(product(RUNS, SEED_SPREADS)):
        rng, ours, plain = np.random.default_rng(seed), 0, 0
        for _ in range(draws):
            runs = draw(counts, spread, rng)
            values = {name: one.mean(axis=1) for name, one in runs.items()}
            parts = {name: (one.mean(axis=0) - one.mean()) / QUERIES for name, one in runs.items()}
            best, *others = rank_recipes(values, parts, -1, MARGIN)
            ours += any(one.behind.effect == "worse" for one in others)
            radius = NORMAL_95 * np.linalg.norm(parts[best.name] - parts[others[-1].name])
            plain += best.mean - others[-1].mean > max(radius, MARGIN)
        print(f"{counts} runs, seeds ±{spread}: {ours / draws:.1%}, probe only {plain / draws:.1%}")


if __name__ == "__main__":
    main()
