"""Data and small models. Each task splits its rows three ways: training, the probe, the truth."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from itertools import pairwise

import numpy as np
import pandas as pd
import torch
from torch import nn

from phasescope.training.data.images import open_images


@dataclass(frozen=True)
class Task:
    """`build()` makes a model, and `model(inputs[rows])` embeds some rows.

    A task without labels is one of retrieval: its model gives the queries, then their documents.
    """

    inputs: torch.Tensor
    labels: torch.Tensor | None
    build: Callable[[], nn.Module]
    probe_rows: int
    truth_rows: int
    class_names: np.ndarray | None = None
    texts: np.ndarray | None = None

    def split(self, rng):
        """Each run draws its own split, so that runs do not share the luck of one probe."""
        cuts = [self.probe_rows, self.probe_rows + self.truth_rows]
        return np.split(rng.permutation(len(self.inputs)), cuts)


def mlp(*widths):
    layers = [(nn.Linear(a, b), nn.ReLU()) for a, b in pairwise(widths)]
    return nn.Sequential(*[layer for pair in layers for layer in pair][:-1])


def conv_net():
    def block(before, after):
        return nn.Conv2d(before, after, 3, 2, 1, bias=False), nn.BatchNorm2d(after), nn.ReLU()

    blocks = *block(3, 24), *block(24, 48)
    return nn.Sequential(*blocks, nn.Flatten(), mlp(768, 96, 32))


class TwoTowers(nn.Module):
    """The upper half of an image is the query, and its lower half the document."""

    def __init__(self):
        super().__init__()
        self.upper, self.lower = mlp(98, 192, 32), mlp(98, 192, 32)

    def forward(self, pixels):
        return torch.cat([self.upper(pixels[:, :98]), self.lower(pixels[:, 98:])])


def images(folder):
    """Pixels at half their width and height, which keeps the runs cheap, and labels."""
    found = open_images(folder)
    pixels = torch.from_numpy(found.read(np.arange(len(found)))).permute(0, 3, 1, 2)
    halved = torch.cat([nn.functional.avg_pool2d(part.float(), 2) for part in pixels.split(1000)])
    return halved / 64 - 1.5, torch.from_numpy(found.labels.codes)


def banking(data):
    files = (data / "banking77" / name for name in ("train.csv", "test.csv"))
    table = pd.concat(map(pd.read_csv, files)).assign(text=lambda table: table.text.str.strip())
    return table.drop_duplicates("text")


def fashion(data):
    pixels, labels = images(data / "fashion-mnist")
    return Task(pixels.flatten(1), labels, lambda: mlp(196, 128, 96, 32), 1000, 5000)


def halves(data):
    pixels, _ = images(data / "fashion-mnist")
    return Task(pixels.flatten(1), None, TwoTowers, 500, 6000)


def cifar(data):
    return Task(*images(data / "cifar10"), conv_net, 1000, 5000)


def words(data):
    """The mean of word vectors, learnt from nothing, on the 77 intents of Banking77."""
    table, vocabulary = banking(data), {"": 0}
    tokens = torch.zeros(len(table), 32, dtype=torch.long)
    for row, text in enumerate(table.text):
        for place, word in enumerate(re.findall(r"\w+", text.lower())[:32]):
            tokens[row, place] = vocabulary.setdefault(word, len(vocabulary))

    def build():
        return nn.Sequential(nn.EmbeddingBag(len(vocabulary), 64, padding_idx=0), mlp(64, 128, 48))

    names, codes = np.unique(table.category.to_numpy(str), return_inverse=True)
    return Task(tokens, torch.from_numpy(codes), build, 1000, 4000, names, table.text.to_numpy(str))


def minilm(data):
    """The top layer of all-MiniLM-L6-v2, on the short questions of 30 Banking77 intents."""
    from minilm import TopLayer, lower_activations

    table = banking(data)
    table = table[table.text.str.split().str.len() <= 11]
    table = table[table.category.isin(table.category.value_counts().index[:30])]
    texts = table.text.to_numpy(str)
    names, codes = np.unique(table.category.to_numpy(str), return_inverse=True)
    inputs = lower_activations(texts.tolist())
    return Task(inputs, torch.from_numpy(codes), TopLayer, 500, 1300, names, texts)


@cache
def load_task(name, data):
    return {task.__name__: task for task in (fashion, halves, cifar, words, minilm)}[name](data)
