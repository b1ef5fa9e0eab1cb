"""Each tutorial, followed from top to bottom in an empty folder, as a newcomer would."""

import re
import runpy
import shlex
import sys
from pathlib import Path

import pytest
from huggingface_hub import hf_hub_download

import phasescope as ps

pytestmark = pytest.mark.slow

TUTORIALS = Path(__file__).parents[1] / "docs" / "tutorials"


@pytest.fixture
def follow(tmp_path, monkeypatch, capsys, command):
    """Save each script under the name in its first line, and run each command but pip's.

    Each shortcut is a text of the page, and a cheaper one to put in its place. The result is what
    each command printed, without line breaks. All run in this process, which has torch loaded.
    """
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)

    def run(program, *arguments):
        if program == "python":
            monkeypatch.setattr(sys, "argv", list(arguments))
            runpy.run_path(arguments[0], run_name="__main__")
            return capsys.readouterr().out
        status, printed, errors = command(*arguments)
        assert (program, status) == ("phasescope", 0), errors
        return printed

    def follow(name, *shortcuts):
        page, printed = (TUTORIALS / name).read_text(encoding="utf-8"), []
        for long, short in shortcuts:
            assert long in page
            page = page.replace(long, short)
        for language, code in re.findall(r"^```(python|sh)\n(.*?)^```", page, re.S | re.M):
            if language == "python":
                Path(code.splitlines()[0].removeprefix("# ")).write_text(code, encoding="utf-8")
            elif not code.startswith("pip"):
                printed += [" ".join(run(*shlex.split(one)).split()) for one in code.splitlines()]
        return printed

    yield follow
    sys.modules.pop("model", None)


@pytest.mark.filterwarnings("ignore:.*pin_memory")
def test_tuning_a_text_encoder(follow):
    try:
        hf_hub_download("sentence-transformers/all-MiniLM-L6-v2", "config.json")
    except Exception as error:  # Each of the client's versions fails in a way of its own.
        pytest.skip(f"all-MiniLM-L6-v2 cannot be downloaded: {error}")
    shortcuts = ("= 60, 10", "= 2, 2"), ("= 300", "= 30"), ('"*.py"', '"[a-d]*.py"')
    _, trained, verdict, binary = follow("text.md", *shortcuts)
    assert "nDCG@10 on 30 queries and 60 documents" in verdict
    own = float(trained.rpartition("nDCG@10: ")[2])
    assert ps.analyze("run").curves["ndcg@10"].values[-1] == pytest.approx(own, abs=1e-3)
    assert "recall@5" in binary
    assert Path("run/report.html").exists()


def test_training_an_image_encoder(follow):
    _, verdict, kept = follow("images.md", ("STEPS = 600", "STEPS = 200"))
    assert "The run got better" in verdict
    assert f"Keep step {kept.split()[-1]} " in verdict
    assert Path("encoder.pt").exists()


def test_a_folder_of_checkpoints_or_a_log(follow):
    _, *verdicts = follow("checkpoints.md", ("range(1, 401)", "range(1, 201)"))
    assert len(verdicts) == 2
    for verdict in verdicts:
        assert "worse" in verdict
        assert int(re.search(r"Keep step (\d+)", verdict)[1]) <= 100


def test_from_a_poor_run_to_a_release(follow, command):
    # Whether a merge is ahead may depend on the CPU's rounding, so the gate takes what is shipped.
    held_back = "```sh\nphasescope gate", "```text\nphasescope gate"
    shortcuts = ("range(1, 601)", "range(1, 361)"), held_back
    *_, cause, _, compared, merged = follow("remedies.md", *shortcuts)
    shipped = re.search(r"What to ship (\S+\.pt)", merged)[1]
    page = (TUTORIALS / "remedies.md").read_text(encoding="utf-8").replace("step-600", "step-360")
    options = re.search(r"^phasescope gate \S+ (.*)", page, re.M)[1].split()
    status, gate, _ = command("gate", shipped, *options)
    assert "Why Many training labels are wrong" in cause
    assert "Compared at first" in compared
    assert status == 0
    assert gate.split()[0] == "Passed:"
    assert "better by" in " ".join(gate.split())
