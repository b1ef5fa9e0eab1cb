import multiprocessing
from itertools import islice

import numpy as np
import pytest
import torch
from PIL import Image

from phasescope.core.errors import InputError
from phasescope.geometry.clusters import class_polyhedron
from phasescope.recording import Run
from phasescope.training import train
from phasescope.training.config import load_config
from phasescope.training.interfaces import Shard
from phasescope.training.kinds import build_task
from phasescope.training.tasks import image_batches
from tests.training.small_images import small_images


@pytest.fixture
def photos(tmp_path, monkeypatch):
    monkeypatch.setenv("PHASESCOPE_CACHE", str(tmp_path / "cache"))
    rng = np.random.default_rng(0)
    for index in range(32):
        path = tmp_path / "photos" / "abcd"[index % 4] / f"{index}.png"
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(rng.integers(256, size=(20, 30, 3), dtype=np.uint8)).save(path)
    return tmp_path / "photos"


def batches(task, start, stop):
    return [batch[:2] for batch in islice(task.batches(start, Shard()), stop - start)]


def test_an_epoch_visits_each_image_once_with_its_label():
    task = build_task(small_images(data__augment="none"))
    plain, classes = torch.cat(list(task.probe_inputs)), task.probe.labels.codes
    seen = []
    for (view,), labels in batches(task, 2, 4):
        rows = torch.cdist(view.flatten(1), plain.flatten(1)).argmin(dim=1)
        assert labels.tolist() == classes[rows].tolist()
        seen += rows.tolist()
    assert sorted(seen) == list(range(32)) != seen
    assert task.probe.thumbnails.shape == (32, 32, 32, 3)


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_workers_stream_the_batches_that_memory_gives(photos, monkeypatch):
    monkeypatch.setattr(image_batches, "PIECE_ROWS", 5)
    held = build_task(small_images(data__path=str(photos)))
    streamed = build_task(small_images(data__path=str(photos), data__memory_mb=0, data__workers=2))
    torch.testing.assert_close(batches(streamed, 1, 4), batches(held, 0, 4)[1:], rtol=0, atol=0)
    torch.testing.assert_close(list(streamed.probe_inputs), list(held.probe_inputs))

    (photos / "a/4.png").unlink()
    with pytest.raises(InputError, match=r"^an image can no longer be read: .*4.png"):
        batches(streamed, 0, 2)


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_daemon_such_as_a_dask_worker_has_loader_processes(photos, monkeypatch):
    monkeypatch.setattr(multiprocessing.current_process(), "daemon", True)
    task = build_task(small_images(data__path=str(photos), data__memory_mb=0, data__workers=1))
    before, stream = set(multiprocessing.active_children()), task.batches(0, Shard())
    next(stream)
    assert len(set(multiprocessing.active_children()) - before) == 1
    assert multiprocessing.current_process().daemon


def test_changed_pixels_refuse_a_resume(photos, tmp_path):
    config = small_images(data__path=str(photos))
    train(config, tmp_path / "run", until=lambda epoch, z: True)
    Image.new("RGB", (9, 9)).save(photos / "a/4.png")
    with pytest.raises(InputError, match="data has changed"):
        train(config, tmp_path / "run", resume=True)


def test_data_that_does_not_suit_the_method_is_refused(photos):
    with pytest.raises(InputError, match="--data"):
        build_task(load_config("imagenet"))
    with pytest.raises(InputError, match="two views"):
        build_task(small_images("byol", data__augment="none"))
    with pytest.raises(InputError, match="needs labels"):
        build_task(small_images(data__path=str(photos / "a"), data__classes=None))
    with pytest.raises(InputError, match="at least 2"):
        build_task(small_images(batch_size=1))


def test_four_digits_form_a_tetrahedron(command, tmp_path):
    settings = ["--epochs", 20, "--set", "data.classes=4"]
    status, _, _ = command("train", "digits", "--out", tmp_path, "--no-report", *settings)
    run = Run(tmp_path)
    assert status == 0
    assert not class_polyhedron(run[0], run.probe.labels.codes).fits
    assert class_polyhedron(run[-1], run.probe.labels.codes).fits


@pytest.mark.slow
@pytest.mark.parametrize("preset", ["imagenet", "cifar10", "cifar10-simclr"])
def test_the_papers_presets_take_a_step_at_full_width(preset, photos, tmp_path):
    for file in [*photos.glob("[cd]/*"), *sorted(photos.glob("a/*"))[1:]]:
        file.unlink()
    changes = {"data.path": str(photos), "data.per_class": 2, "epochs": 1, "device": "cpu"}
    run = train(load_config(preset, changes), tmp_path / "run")
    assert np.isfinite(run.scalars["loss"].values).all()
    assert not np.array_equal(run.weights(0)["projector.3.bias"], run.weights()["projector.3.bias"])
