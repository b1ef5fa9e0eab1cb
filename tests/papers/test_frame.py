import numpy as np
import pytest

from phasescope import InputError, load_config
from phasescope.papers import COMMON_SCALES, Claim, Context, Finding, Size
from phasescope.papers.context import load_data, save_data
from phasescope.papers.experiment import Ruling
from phasescope.papers.reproduction import run_experiment, saved_result
from tests.papers.toy import toy


def must_not_run(*arguments):
    raise AssertionError("this was measured before")


def verdicts(outcome):
    return [judgement.verdict for judgement in outcome.judgements]


def test_a_scale_gives_only_the_verdicts_that_it_is_large_enough_for(tmp_path):
    quick = run_experiment(toy(), Context("quick", tmp_path))
    assert verdicts(quick) == [Ruling.HOLDS, Ruling.NOT_RUN]
    assert quick.judgements[1].measured == "mean 1"
    standard = run_experiment(toy(), Context("standard", tmp_path))
    assert verdicts(standard) == [Ruling.HOLDS, Ruling.DIFFERS]
    assert saved_result(toy(), tmp_path).scale == "standard"


def test_a_rule_that_cannot_tell_gives_no_verdict():
    claim = Claim("Figure 1", "", "", lambda data: Finding(None, "no run turned"))
    assert claim.decide({}, "paper")[1:3] == (Ruling.NOT_RUN, "no run turned")


def test_figures_come_as_png_and_pdf(tmp_path):
    (picture,) = run_experiment(toy(), Context("quick", tmp_path)).figures
    assert picture.read_bytes().startswith(b"\x89PNG")
    assert picture.with_suffix(".pdf").read_bytes().startswith(b"%PDF")


def test_a_measurement_is_reused_until_its_size_changes_or_it_is_asked_for_again(tmp_path):
    context = Context("quick", tmp_path)
    run_experiment(toy(), context)
    assert run_experiment(toy(measure=must_not_run), context).judgements[0].measured == "mean 1"
    with pytest.raises(AssertionError, match="measured before"):
        run_experiment(toy(measure=must_not_run), context, again=True)
    resized = toy(sizes=dict.fromkeys(COMMON_SCALES, Size(1, "larger")))
    assert saved_result(resized, tmp_path) is None


def test_parts_are_computed_once_a_scale(tmp_path):
    assert Context("quick", tmp_path).cached("part", lambda: {"a": 1}) == {"a": 1}
    assert Context("quick", tmp_path).cached("part", must_not_run) == {"a": 1}
    assert Context("paper", tmp_path).cached("part", lambda: {"a": 2}) == {"a": 2}


def test_training_runs_are_shared_by_their_settings(tmp_path):
    config = load_config("linear", {"epochs": 2})
    first = Context("quick", tmp_path).train(config)
    written = first.folder.checkpoint.stat().st_mtime_ns
    assert Context("standard", tmp_path).train(config).path == first.path
    assert first.folder.checkpoint.stat().st_mtime_ns == written
    assert Context("quick", tmp_path).train(config.updated({"seed": 1})).path != first.path


def test_a_run_is_found_under_the_name_that_another_version_gave_it(tmp_path):
    config = load_config("linear", {"epochs": 2})
    renamed = Context("quick", tmp_path).train(config).path.rename(tmp_path / "runs" / "other")
    assert Context("quick", tmp_path, say=must_not_run).train(config).path == renamed


def test_nested_data_survive_the_disk(tmp_path):
    data = {"runs": ({"loss": np.eye(2, dtype=np.float32)}, None), 0.5: np.int64(3), "x": np.inf}
    save_data(tmp_path / "data.npz", data)
    loaded = load_data(tmp_path / "data.npz")
    np.testing.assert_array_equal(
        loaded["runs"][0].pop("loss"), data["runs"][0]["loss"], strict=True
    )
    assert loaded == {"runs": [{}, None], "0.5": 3, "x": np.inf}


def test_cut_off_data_are_named(tmp_path):
    path = tmp_path / "data.npz"
    save_data(path, {"values": np.arange(100)})
    path.write_bytes(path.read_bytes()[:-30])
    with pytest.raises(InputError, match=r"data\.npz.*delete it"):
        load_data(path)
