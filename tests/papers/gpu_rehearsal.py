"""A program that runs `reproduce vision --scale gpu`, tiny and in slices, on the stand-in."""

import json
import sys
from pathlib import Path

import numpy as np

from phasescope.cli import main
from phasescope.papers.vision import image_runs
from phasescope.training.steppers.autograd import AutogradStepper
from tests.training.stand_in import DEVICE, standing_in

# An epoch is one update. The stand-in has no compiler, and exists only in this process.
TINY = {"epochs": 2, "data.size": 8, "data.probe_share": 1.0, "model.width": 2, "model.hidden": 8}
TINY |= {"record.every": 1, "record.checkpoint_every": 1, "compile": False}
UPDATES_IN_A_SLICE = 3


def rehearse(folder):
    records = np.random.default_rng(0).integers(256, size=(60, 3073), dtype=np.uint8)
    records[:, 0] = np.arange(60) % 10
    records.tofile(folder / "data_batch_1.bin")
    image_runs.SEEDS = 1
    for _, changes in image_runs.STAND_INS.values():
        changes |= TINY

    slices, update = [], AutogradStepper.__call__

    def interruptible(stepper, batch, *arguments):
        if slices[-1] == UPDATES_IN_A_SLICE:
            raise KeyboardInterrupt
        assert batch.views[0].device == DEVICE
        slices[-1] += 1
        return update(stepper, batch, *arguments)

    AutogradStepper.__call__ = interruptible
    command = ["reproduce", "vision", "--scale", "gpu", "--data", folder, "--out", folder / "out"]
    with standing_in("cuda"):
        for _ in range(10):
            slices.append(0)
            if main(list(map(str, command))) == 0:
                break
    results = [json.loads(path.read_bytes()) for path in folder.glob("out/gpu/*/verdicts.json")]
    verdicts = [claim["verdict"] for result in results for claim in result["claims"]]
    return {"updates": sum(slices), "slices": len(slices), "verdicts": verdicts}


if __name__ == "__main__":
    print(json.dumps(rehearse(Path(sys.argv[1]))))
