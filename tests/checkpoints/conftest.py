"""A folder of plain torch checkpoints that get better and then worse, and a probe of images."""

import sys

import numpy as np
import pytest
import torch
from PIL import Image

MODEL = """
from torch import nn

def build():
    return nn.Sequential(nn.Flatten(), nn.Linear(12, 3, bias=False))
"""
# How much of each embedding is the image's colour, which is its class. The rest is noise.
SIGNAL = {100: 0.1, 200: 1.0, 300: 0.3, 1000: 0.0}


@pytest.fixture
def save_weights():
    def save(path, signal):
        colours = torch.eye(3).repeat_interleave(4, dim=1)
        noise = colours * torch.tensor([1.0, -1, 1, -1]).repeat(3)
        weight = signal * colours + (1 - signal) * 3 * noise
        torch.save({"model": {"1.weight": weight}, "optimizer": {}}, path)
        return weight.numpy()

    return save


@pytest.fixture
def home(tmp_path, monkeypatch, save_weights):
    """A working directory with `model.py`, `checkpoints/` and `images/`."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    (tmp_path / "model.py").write_text(MODEL)
    (tmp_path / "checkpoints").mkdir()
    for step, signal in SIGNAL.items():
        save_weights(tmp_path / "checkpoints" / f"step-{step}.pt", signal)
    rng = np.random.default_rng(0)
    for channel, name in enumerate(("red", "green", "blue")):
        (tmp_path / "images" / name).mkdir(parents=True)
        for number in range(20):
            pixels = rng.integers(0, 120, (2, 2, 3)) + 120 * np.eye(3)[channel]
            Image.fromarray(pixels.astype(np.uint8)).save(f"images/{name}/{number}.png")
    yield tmp_path
    sys.modules.pop("model", None)
