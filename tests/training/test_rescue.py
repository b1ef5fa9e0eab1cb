import numpy as np
import pytest

from phasescope import InputError, load_config
from phasescope.training import Shard, train
from phasescope.training.config.sections import Rescue
from phasescope.training.kinds import build_method, build_task
from phasescope.training.rescue import Rescuer
from tests.training.small import assert_identical, contents, small
from tests.training.test_loop import interrupt_at

# At this temperature, pairs from whole orbits are worse than chance throughout.
STUCK = {"epochs": 12, "alpha": 0.01, "method__temperature": 0.01, "optimizer__lr": 1e-4}
RESCUE = {"data__rescue": {"alpha": 0.5, "patience": 3, "epochs": 2}}


def spells(r2_at, pairs_agree=False):
    """The epochs of strong augmentation, for snapshots in which the R² of L follows `r2_at`."""
    config = small(data__probe_orbits=512)
    task, rng = build_task(config), np.random.default_rng(0)
    rescuer = Rescuer(Rescue(alpha=0.3, patience=60), task, build_method(config, (4,)))
    momentum, groups = task.probe.latents["L"], task.probe.groups
    signal = (momentum - momentum.mean()) / momentum.std()
    noise = rng.normal(size=(len(groups), 3))
    noise = noise[groups] if pairs_agree else noise
    strong = []
    for epoch in range(0, 101, 2):
        z = 10 * noise.astype(np.float32)
        z[:, 0] += 10 * signal * np.sqrt(r2_at(epoch) / (1 - r2_at(epoch)))
        rescuer.observe(epoch, z)
        rescuer.steer(Shard())
        strong += [epoch] * (task.alpha_of(0) == 0.3)
    return strong


def test_a_spell_comes_only_to_a_run_that_is_stuck_with_nothing_in_sight():
    assert spells(lambda epoch: 0.01) == list(range(60, 100, 2))
    assert spells(lambda epoch: 0.01, pairs_agree=True) == []
    assert spells(lambda epoch: 0.8) == []
    assert spells(lambda epoch: 1 / (1 + np.exp((80 - epoch) / 12))) == []


def test_a_rescued_run_is_the_run_with_its_spells_as_a_schedule(tmp_path):
    rescued = train(small(**STUCK, **RESCUE), tmp_path / "rescued")
    assert rescued.scalars["alpha"].values.tolist() == [*([0.01] * 3 + [0.5] * 2) * 2, 0.01, 0.01]
    schedule = [[3, 0.5], [5, 0.01], [8, 0.5], [10, 0.01]]
    planned = train(small(**STUCK, data__alpha_schedule=schedule), tmp_path / "planned")
    assert contents(rescued.path / "snapshots") == contents(planned.path / "snapshots")


@pytest.mark.parametrize("step", [8, 13, 17, 26])
def test_a_rescued_run_resumes_exactly_even_in_mid_epoch(tmp_path, step):
    config = small(**STUCK, **RESCUE, record__every=2 / 3, record__checkpoint_every=1)
    train(config, tmp_path / "whole")
    with pytest.raises(KeyboardInterrupt):
        train(config, tmp_path / "parts", on_progress=interrupt_at(step))
    train(config, tmp_path / "parts", resume=True)
    assert_identical(tmp_path / "whole", tmp_path / "parts")


def test_the_snapshot_at_an_old_end_decides_nothing(tmp_path):
    config = small(**STUCK, **RESCUE, record__every=2)
    train(config.updated({"epochs": 3}), tmp_path / "parts")
    extended = train(config, tmp_path / "parts", resume=True)
    np.testing.assert_array_equal(extended[-1], train(config, tmp_path / "whole")[-1])


def test_a_rescue_that_cannot_work_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"data\.rescue\.alpha must be set"):
        load_config("kepler", {"data.rescue.epochs": 10})
    with pytest.raises(InputError, match=r"no setting 'data\.rescue\.alpha'"):
        load_config("digits", {"data.rescue.alpha": 0.3})
    with pytest.raises(InputError, match=r"method\.kind=infonce"):
        train(small(method__kind="vicreg", **RESCUE), tmp_path)
    train(small(epochs=1), tmp_path)
    with pytest.raises(InputError, match=r"cannot resume .* data\.rescue"):
        train(small(**RESCUE), tmp_path, resume=True)
