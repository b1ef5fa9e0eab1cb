"""A Kepler run that takes milliseconds, and the comparison of two runs."""

from phasescope.training.config import load_config

SMALL = {
    "epochs": 6,
    "batch_size": 16,
    "data.orbits": 48,
    "data.probe_orbits": 16,
    "model.hidden": [8, 8],
    "optimizer.warmup_epochs": 1,
    "record.every": 1,
    "record.checkpoint_every": 2,
    "record.weights_every": 3,
}
FLAGS = ["--set", *(f"{key}={value}" for key, value in SMALL.items())]


def small(**changes):
    """`a__b=1` changes the setting a.b."""
    return load_config("kepler", SMALL | {k.replace("__", "."): v for k, v in changes.items()})


def contents(folder, pattern="*"):
    files = (file for file in folder.rglob(pattern) if file.is_file())
    return {str(file.relative_to(folder)): file.read_bytes() for file in files}


def assert_identical(a, b):
    assert contents(a / "snapshots") == contents(b / "snapshots") != {}
    assert contents(a, "scalars.jsonl") == contents(b, "scalars.jsonl")
    assert contents(a, "checkpoint.*") == contents(b, "checkpoint.*")
