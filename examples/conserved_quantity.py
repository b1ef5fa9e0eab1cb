"""Find the conserved quantity in a CSV of trajectories.

    python examples/conserved_quantity.py runs/prey
    python examples/conserved_quantity.py runs/mine --csv mine.csv

Without --csv it simulates hares and lynxes (Lotka–Volterra), counted at uneven times and on very
different scales, and then compares what it found with the invariant that the equations imply.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.integrate import solve_ivp

import phasescope as ps

HARES, LYNXES = 20_000, 30  # The populations at rest.

parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
parser.add_argument("out", type=Path)
parser.add_argument("--csv", type=Path, help="a row for each state, with its trajectory and time")
parser.add_argument("--epochs", type=int, default=100)
options = parser.parse_args()
options.out.mkdir(parents=True)


def census(island, rng):
    def rates(_, state):
        hares, lynxes = state
        return hares * (1 - lynxes), lynxes * (hares - 1)

    years = np.sort(rng.uniform(0, 30, rng.integers(20, 60)))
    hares, lynxes = solve_ivp(rates, (0, 30), (rng.uniform(1.1, 4), 1), t_eval=years, rtol=1e-8).y
    counts = {"hares": HARES * hares, "lynxes": LYNXES * lynxes}
    return pd.DataFrame({"island": f"island {island}", "time": years, **counts})


csv = options.csv or options.out / "census.csv"
if options.csv is None:
    rng = np.random.default_rng(0)
    table = pd.concat([census(island, rng) for island in range(60)], ignore_index=True)
    table.to_csv(csv, index=False)

encoder = ps.ContrastiveEncoder(1, epochs=options.epochs, out=options.out / "run", random_state=0)
found = encoder.fit(csv).transform(csv)[:, 0]
encoder.save(options.out / "encoder.safetensors")
print(*encoder.notes_, sep="\n")
print(f"Conserved share on held-out trajectories: {encoder.held_out_score_:.3f}")

if options.csv is None:
    hares, lynxes = table["hares"] / HARES, table["lynxes"] / LYNXES
    table["invariant"], table["found"] = hares + lynxes - np.log(hares * lynxes), found
    held_out = table[table["island"].isin(encoder.held_out_)]
    agreement = abs(held_out["found"].corr(held_out["invariant"], method="spearman"))
    print(f"Rank correlation with the true invariant, held out: {agreement:.3f}")

print("Report:", ps.analyze(options.out / "run").save_report(options.out / "report.html"))
