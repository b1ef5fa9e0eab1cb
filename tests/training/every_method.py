"""A tiny run of every method, to try on a device. As a program, this tries them on the stand-in."""

import json
import sys
from pathlib import Path

import numpy as np
import torch

from phasescope.training import train
from tests.training.small import small
from tests.training.small_images import METHODS, other_configs, small_images


def every_config(folder):
    """Each method, then the options that change how a step is made. All take four steps or more."""
    others = other_configs(folder)
    mlp = {"model.kind": "mlp", "model.hidden": [8], "model.batch_norm": True}
    configs = {kind: small_images(kind).updated(mlp) for kind in METHODS} | {
        "conserved": others["conserved"].updated({"model.hidden": [8]}),
        "u-statistic": others["u-statistic"].updated({"model.spectral": 1.0}),
        "sub-sampled": others["sub-sampled"].updated(
            {"method.tuples": 64, "model.kind": "bounded-linear", "model.output": 4}
            | {"model.spectral": 1.0, "model.row_sum": 3.0}
        ),
        "pac-bayes": others["pac-bayes"].updated({"optimizer.lr": 0.001}),
        "triplet": others["triplet"],
        "regression": others["regression"],
        "resnet": small_images("simclr", data__blur=True),
        "chunks": small(chunk_size=12, optimizer__clip_norm=0.1),
        "bfloat16": small(precision="bfloat16"),
        "float16": small(precision="float16"),
    }
    brief = {"epochs": 2, "optimizer.schedule": "constant", "record.every": 1, "device": "cpu"}
    return {name: config.updated(brief) for name, config in configs.items()}


def train_in_two_parts(config, out, on_progress=None):
    train(config.updated({"epochs": 1}), out)
    return train(config, out, resume=True, on_progress=on_progress)


def distance(run, reference):
    """The largest difference between two runs' losses and last snapshots, over their size."""
    pairs = [(run[-1], reference[-1]), [r.scalars["loss"].values for r in (run, reference)]]
    return float(np.max([np.abs(a - b).max() / np.abs(b).max() for a, b in pairs]))


def try_on_stand_in(kind, config, folder):
    from tests.training import stand_in

    counts, layouts = [], set()

    def count(_):
        counts.append(stand_in.waits.copy())
        stand_in.waits.clear()

    def note_layout(module, inputs):
        if isinstance(module, torch.nn.BatchNorm2d) and inputs[0].shape[2] > 1:
            layouts.add("contiguous" if inputs[0].is_contiguous() else "channels last")

    watch = torch.nn.modules.module.register_module_forward_pre_hook
    with stand_in.standing_in(kind), watch(note_layout):
        run = train_in_two_parts(config, folder / "device", count)
    reference = train(config, folder / "cpu")
    # The first count includes setting up.
    waits = max(counts[1:], key=len)
    return {"distance": distance(run, reference), "waits": waits, "layouts": sorted(layouts)}


if __name__ == "__main__":
    scratch = Path(sys.argv[1])
    found = every_config(scratch)
    cases = [("cuda", name) for name in found]
    cases += [("mps", name) for name in ("resnet", "infonce", "sub-sampled")]
    for kind, name in cases:
        result = try_on_stand_in(kind, found[name], scratch / kind / name)
        print(json.dumps({"kind": kind, "name": name, **result}), flush=True)
