"""How often 95% certificates and approximate intervals hold a risk that is known exactly.

    python benchmarks/risk_coverage.py [--repetitions N] [--only WORD]

It takes about five minutes on one core. Every setting has k = 5 and a seed of its own.
"""

import argparse
import math
import zlib
from dataclasses import replace

import numpy as np

from phasescope.papers.risk.population import SHARES, WIDTH, Population, anchor_risk, unit
from phasescope.risk import CertificateError, TupleLoss, assess, compare

K = 5
LOSSES = {
    "zero-one": TupleLoss(),
    "logistic": TupleLoss("logistic", 0.2),
    "soft clip": TupleLoss("logistic", 0.2, soft_clip=2 * math.log(1 + K)),
}
DESIGNS = ("iid", "stratified")

# Data, design, loss, rows, repetitions.
SETTINGS = [
    ("balanced", "iid", "zero-one", 1000, 750),
    ("skewed", "stratified", "zero-one", 1000, 750),
    ("rare", "iid", "zero-one", 1000, 750),
    ("pairs", "iid", "zero-one", 1000, 750),
    ("skewed, B − A", "iid", "zero-one", 1000, 500),
    ("balanced, B − A", "stratified", "zero-one", 1000, 500),
    ("balanced", "iid", "logistic", 1000, 500),
    *((data, design, "zero-one", 100, 500) for data in SHARES for design in DESIGNS),
    ("skewed, B − A", "iid", "zero-one", 100, 500),
    ("skewed", "iid", "logistic", 100, 500),
    ("balanced", "stratified", "soft clip", 100, 500),
    ("pairs", "iid", "zero-one", 100, 500),
    ("near-perfect", "iid", "zero-one", 1000, 500),
]


def blurred(population):
    """The same members under a slightly worse encoder."""
    shifts = np.random.default_rng(1).normal(0, 0.05, population.members.shape)
    return replace(population, members=unit(population.members + shifts))


def labelled(data, design, loss, rows):
    """The true value, and a function from a generator to (interval, certificate)."""
    if data == "near-perfect":  # A sample holds about two rows that cause all of the risk.
        first = Population.around_centres(SHARES["balanced"], noise=0.03, mislabelled=0.002)
    else:
        first = Population.around_centres(SHARES[data.split(",")[0]])
    target = first
    if design == "stratified":
        target = replace(first, shares=first.counts(rows) / first.counts(rows).sum())

    def measure(population, labels, members, seed):
        z = population.members[labels, members]
        return assess(z, labels, K, loss, design=design, norm_bound=1, seed=seed)

    def one(rng):
        found = measure(first, *first.draw(rows, design, rng), int(rng.integers(2**32)))
        return found.interval, found.certificate

    if "B − A" not in data:
        return target.risk(K, loss), one
    second = blurred(first)

    def both(rng):
        drawn = first.draw(rows, design, rng)
        change = compare(measure(second, *drawn, 0), measure(first, *drawn, 0))
        return (change.low, change.high), None

    return blurred(target).risk(K, loss) - target.risk(K, loss), both


def paired(loss, rows, size=3000):
    rng = np.random.default_rng(0)
    queries = unit(rng.normal(size=(size, WIDTH)))
    documents = unit(queries + 0.3 * rng.normal(size=(size, WIDTH)))
    risks = [
        anchor_risk(row[[own]], row, np.ones(size), K, loss)
        for own, row in enumerate(queries @ documents.T)
    ]

    def one(rng):
        drawn, seed = rng.integers(size, size=rows), int(rng.integers(2**32))
        # The finite population stands in for an endless one, so a pair drawn twice is two pairs.
        settings = {"design": "iid", "norm_bound": 1, "seed": seed, "document_ids": np.arange(rows)}
        found = assess(queries[drawn], None, K, loss, documents=documents[drawn], **settings)
        return found.interval, found.certificate

    return np.mean(risks), one


def summary(limits, truth):
    """Coverage and mean limits. A certificate that was refused counts as a miss."""
    if not limits:
        return "–", "–"
    low, high = np.array(limits).T
    covered = np.mean((low <= truth) & (truth <= high))
    return f"{covered:.1%}", f"{np.nanmean(low):.3f} to {np.nanmean(high):.3f}"


def run(data, design, loss_name, rows, repetitions):
    loss = LOSSES[loss_name]
    truth, trial = paired(loss, rows) if data == "pairs" else labelled(data, design, loss, rows)
    rng = np.random.default_rng(zlib.crc32(f"{data} {design} {loss_name} {rows}".encode()))
    intervals, certificates = [], []
    for _ in range(repetitions):
        try:
            interval, certificate = trial(rng)
        except CertificateError:
            certificates.append((np.nan, np.nan))
            continue
        intervals.append(interval)
        if certificate:
            certificates.append((certificate.low, certificate.high))
    return f"{truth:.3f}", *summary(intervals, truth), *summary(certificates, truth)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--repetitions", type=int, help="in place of each setting's own")
    parser.add_argument("--only", default="", help='such as "rare iid zero-one 1000"')
    options = parser.parse_args()
    print(
        "| Data | Design | Loss | N | Runs | True risk | Interval covers | Mean interval "
        "| Certificate covers | Mean certificate |\n|" + "---|" * 10
    )
    for *setting, repetitions in SETTINGS:
        if options.only in " ".join(map(str, setting)):
            repetitions = options.repetitions or repetitions
            cells = (*setting, repetitions, *run(*setting, repetitions))
            print("| " + " | ".join(map(str, cells)) + " |", flush=True)


if __name__ == "__main__":
    main()
