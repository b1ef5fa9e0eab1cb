import numpy as np
import pytest

import phasescope as ps
from phasescope.training.conservation import Conservation
from phasescope.training.data.persistence import slowest_directions


def trained_on(states, folder):
    np.save(folder / "states.npy", states)
    changes = {"data.path": str(folder / "states.npy"), "epochs": 8, "record.every": 8}
    run = ps.train(ps.load_config("trajectories", changes | {"model.output": 1}), folder / "run")
    names = ("conserved_share", "state_persistence", "linear_persistence")
    return Conservation.of(*map(run.scalars.get, names))


def swing(times):
    return np.stack([np.cos(times), np.sin(times)], axis=-1)


def test_an_output_that_follows_the_state_over_short_windows_is_not_called_conserved(tmp_path):
    found = trained_on(swing(np.linspace(0, 6 * np.pi, 100)), tmp_path)
    assert found.untrained > 0.9
    assert found.words().startswith("The windows are too short to show conservation")


def test_an_amplitude_over_whole_cycles_is_conserved(tmp_path):
    rng = np.random.default_rng(0)
    states = rng.uniform(0.5, 2, (60, 1, 1)) * swing(rng.uniform(0, 2 * np.pi, (60, 20)))
    found = trained_on(states, tmp_path)
    assert found.judgement == "conserved"
    assert "for the untrained network" in found.words()


@pytest.mark.parametrize(
    ("shares", "judgement"),
    [
        ((0.96, 0.1, 0.5, 0.97), "no better"),
        ((0.96, 0.95, 0.5, 0.5), "no better"),
        ((0.3, 0.0, 0.0, 0.0), "not conserved"),
        ((float("nan"), 0.0, 0.0, 0.0), "not conserved"),
        ((0.99, 0.1, None, None), "unchecked"),
    ],
)
def test_a_share_alone_proves_nothing(shares, judgement):
    found = Conservation(*shares)
    assert found.judgement == judgement
    assert "variance is conserved" not in found.words()


def test_the_slowest_direction_is_a_conserved_sum_even_beside_a_repeated_column():
    rng, owners = np.random.default_rng(0), np.repeat(np.arange(50), 10)
    total, part = rng.normal(size=50)[owners], 100 * rng.normal(size=500)
    states = np.column_stack([part, total - part, part])
    slowest = states @ slowest_directions(states, owners)[:, 0]
    assert abs(np.corrcoef(slowest, total)[0, 1]) == pytest.approx(1)
