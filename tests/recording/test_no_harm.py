"""Training with a recorder gives the very same weights as training without one."""

import copy
from collections import namedtuple
from dataclasses import dataclass

import numpy as np
import pytest
import torch
from torch import nn
from torch.utils.data import DataLoader

from phasescope import Recorder, Run
from phasescope.recording import Examples
from phasescope.recording.embedding import embed_inputs

X = torch.randn(16, 4, generator=torch.Generator().manual_seed(0))


def merging_adapters():
    import loralib

    return nn.Sequential(loralib.Linear(4, 8, r=2), nn.ReLU(), nn.Linear(8, 3))


class Caching(nn.Linear):
    """As LeViT does, it keeps a cache in evaluation mode, and clears it in `train`."""

    cache = None

    def train(self, mode=True):
        self.cache = None if mode else self.cache
        return super().train(mode)

    def forward(self, x):
        if not self.training and self.cache is None:
            self.cache = self.weight.clone()
        return x @ (self.weight if self.training else self.cache).T


class Freezing(nn.Sequential):
    """As detection backbones do, it freezes a part whenever `train` is called."""

    def train(self, mode=True):
        super().train(mode)
        self[1].eval().requires_grad_(False)
        return self


class Observing(nn.Linear):
    """As a quantisation observer does, it updates a buffer in either mode."""

    def __init__(self):
        super().__init__(4, 3)
        self.register_buffer("largest", torch.ones(()))

    def forward(self, x):
        self.largest.lerp_(x.abs().max(), 0.1)
        return super().forward(x) / self.largest.item()


MODELS = {
    "merging adapters": merging_adapters,
    "a cache": lambda: Caching(4, 3, bias=False),
    "its own train": lambda: Freezing(nn.Linear(4, 3), nn.BatchNorm1d(3)),
    "an observer": Observing,
    "a change in place": lambda: nn.Sequential(nn.LeakyReLU(0.5, inplace=True), nn.Linear(4, 3)),
}


@pytest.mark.parametrize("autocast", [False, True])
@pytest.mark.parametrize("build", MODELS.values(), ids=MODELS)
def test_any_model_trains_as_without_a_recorder(tmp_path, build, autocast):
    torch.manual_seed(0)
    initial, truths = build(), []

    def train(recorded):
        model = copy.deepcopy(initial)
        optimizer = torch.optim.SGD(model.parameters(), 0.1)
        with Recorder(tmp_path / str(recorded), model=model, inputs=X.clone()) as recorder:
            for step in range(6):
                with torch.autocast("cpu", enabled=autocast):
                    if recorded and step % 2:
                        recorder.record(step)
                    if not recorded:
                        truths.append(copy.deepcopy(model).eval()(X.clone()).float().detach())
                    loss = (model(X.clone()) - X[:, :3]).square().mean()
                    if recorded and not step % 2 and not isinstance(model, Freezing):
                        recorder.record(step)  # Between the forward and the backward pass.
                optimizer.zero_grad()
                loss.backward()
                optimizer.step()
        return model.state_dict()

    torch.testing.assert_close(train(True), train(False), rtol=0, atol=0)
    for step in (1, 3, 5):
        np.testing.assert_array_equal(Run(tmp_path / "True").at(step), truths[step])


def test_compiled_parts_are_not_compiled_again_for_the_probe(tmp_path):
    graphs = []
    part = torch.compile(nn.Linear(4, 3), backend=lambda graph, _: graphs.append(graph) or graph)
    model = nn.Sequential(part, nn.Dropout())
    model(X)
    with Recorder(tmp_path, model=model, inputs=X, batch_size=5) as recorder:
        recorder.record(0)
    assert len(graphs) == 1


Pair = namedtuple("Pair", ["first", "second"])


@dataclass(frozen=True)
class Views:
    views: list


@pytest.mark.parametrize(
    ("collate", "pick"),
    [
        (lambda x: ((x, x), 0), lambda batch: batch[0][1]),
        (lambda x: {"views": [x, {"crop": x}]}, lambda batch: batch["views"][1]["crop"]),
        (lambda x: Pair("name", x), lambda batch: batch.second),
        (lambda x: Views([x]), lambda batch: batch.views[0]),
    ],
)
def test_nested_batches_reach_the_models_device_and_precision(collate, pick):
    seen, loader = [], DataLoader(X, 16, collate_fn=lambda rows: collate(torch.stack(rows)))
    model = nn.Linear(4, 2, device="meta", dtype=torch.float64)
    embed_inputs(model, loader, lambda _, batch: seen.append(pick(batch)) or np.ones((16, 2)))
    assert (seen[0].device.type, seen[0].dtype) == ("meta", torch.float64)


@pytest.mark.parametrize("name", ["bfloat16", "float8_e4m3fn", "float8_e5m2"])
def test_the_narrow_floats_of_jax_are_taken(tmp_path, name):
    import ml_dtypes

    values = np.array([[0.5, -2], [3, 0]])
    with Recorder(tmp_path) as recorder:
        kind = getattr(ml_dtypes, name)
        recorder.record(0, values.astype(kind), loss=kind(1.5))
    np.testing.assert_array_equal(Run(tmp_path)[0], values)
    assert Run(tmp_path).scalars["loss"].values.tolist() == [1.5]


def test_a_model_embeds_the_layers_of_several_probes(tmp_path):
    model = nn.Sequential(nn.Linear(4, 5), nn.Linear(5, 3))
    towers = {"queries": lambda m, x: m(x), "documents": lambda m, x: -m(x)}
    probes = {"task": Examples(queries=X[:3], documents=X[3:9], embed=towers), "all": Examples(X)}

    def layers(model, batch):
        return {"backbone": model[0](batch), "head": model(batch)}

    with Recorder(tmp_path, probe=probes, model=model, embed=layers, batch_size=4) as recorder:
        recorder.record(0)
    run, z = Run(tmp_path), model(X).detach()
    assert run.layers == ["task", "all/backbone", "all/head"]
    assert (run.probe.retrieval.queries, run.probe.retrieval.documents) == (3, 6)
    np.testing.assert_allclose(run[0], np.r_[z[:3], -z[3:9]], atol=1e-6)
    np.testing.assert_allclose(run.at(0, "all/backbone"), model[0](X).detach(), atol=1e-6)


@pytest.mark.parametrize(("views", "ids"), [(1, ("a", "b")), (3, None)])
def test_texts_name_their_rows_where_each_has_one(tmp_path, views, ids):
    def embed(model, texts):
        return model(X[: views * len(texts)])

    options = {"model": nn.Linear(4, 2), "inputs": ["a", "b"], "embed": embed, "resume": True}
    for step in range(2):
        with Recorder(tmp_path, **options) as recorder:
            recorder.record(step)
    assert Run(tmp_path).probe.ids == ids
