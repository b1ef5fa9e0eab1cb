import pytest

from phasescope.core.errors import InputError
from phasescope.training.config import load_config, parse_changes, preset_names


@pytest.mark.parametrize("name", preset_names())
def test_every_preset_round_trips_through_toml(tmp_path, name):
    config = load_config(name, {"seed": 3, "optimizer.lr": 1 / 3})
    (tmp_path / "config.toml").write_text(config.to_toml())
    assert load_config(tmp_path / "config.toml") == config


def test_a_file_can_start_from_a_preset(tmp_path):
    (tmp_path / "mine.toml").write_text('\ufeffpreset = "kepler"\r\n[data]\r\nalpha = 0.3\r\n')
    assert load_config(tmp_path / "mine.toml") == load_config("kepler", {"alpha": 0.3})


def test_overrides_are_typed():
    texts = ["model.hidden=[8, 4]", "method.distance=cosine", "method.symmetric=true", "epochs=7"]
    config = load_config("kepler", parse_changes(texts))
    assert (config.model.hidden, config.epochs) == ((8, 4), 7)
    assert (config.method.distance, config.method.symmetric) == ("cosine", True)


def test_a_new_kind_starts_from_its_own_defaults():
    config = load_config("kepler", {"method.kind": "supcon", "alpha": 0.5})
    assert (config.method.alpha, config.data.alpha) == (0.5, 0.07)


def test_alpha_follows_its_schedule():
    data = load_config("kepler", {"data.alpha_schedule": [[2, 0.3], [4, 0.01]]}).data
    assert [data.alpha_at(epoch) for epoch in range(5)] == [0.07, 0.07, 0.3, 0.3, 0.01]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"alpha": 0}, "data.alpha cannot be 0: it must be greater than 0"),
        ({"alpha": float("nan")}, "finite"),
        ({"epochs": True}, "epochs cannot be true"),
        ({"lr": 1}, "no setting 'lr'; did you mean optimizer.lr"),
        ({"data.alpah": 1}, "did you mean data.alpha"),
        ({"epochs.many": 1}, "no setting 'epochs.many'"),
        ({"model.kind": "mpl"}, "model.kind cannot be 'mpl': choose from 'mlp'"),
        ({"data.alpha_schedule": [[3, 1], [2, 1]]}, "epochs must increase"),
    ],
)
def test_a_bad_setting_is_named(changes, message):
    with pytest.raises(InputError, match=message):
        load_config("kepler", changes)
