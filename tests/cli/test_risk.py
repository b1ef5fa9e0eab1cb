import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import phasescope as ps
from phasescope import risk
from phasescope.risk import sampled
from tests.risk.reference import blobs

Z, LABELS = blobs(200, noise=0.4)
WORSE = blobs(200, noise=0.8)[0]


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.savez("z.npz", embeddings=3 * Z, labels=LABELS)
    np.save("worse.npy", WORSE)


@pytest.fixture
def document(command):
    def run(*arguments):
        status, out, err = command("risk", *arguments, "--json")
        assert status == 0, err
        return json.loads(out)

    return run


def write_table(name, z, rows):
    lines = [f"r{row},[b]{LABELS[row]},{','.join(map(str, z[row]))}" for row in rows]
    Path(name).write_text("\n".join(["id,label,z0,z1,z2,z3,z4,z5", *lines]))


def test_a_certificate_needs_a_design(command, document):
    plain = document("z.npz")
    assert plain["estimate"] == pytest.approx(risk.u_statistic(Z, LABELS, loss="zero-one"))
    assert plain["interval"]["low"] < plain["estimate"] < plain["interval"]["high"]
    assert (plain["certificate"], plain["chance"], plain["effective_n"]) == (None, 5 / 6, 25)
    assert "Add --design iid" in command("risk", "z.npz")[1]
    expected = risk.certify(Z, LABELS, design="iid")
    assert document("z.npz", "--design", "iid")["certificate"]["high"] == pytest.approx(
        expected.high
    )


def test_the_words_state_the_assumptions_and_round_outwards(command):
    write_table("z.csv", Z, range(200))
    words = " ".join(command("risk", "z.csv", "--design", "stratified")[1].split())
    for phrase in ("class counts fixed", "held out", "not downstream accuracy", "'[b]"):
        assert phrase in words
    low, _, high = words.split("Certificate ")[1].split()[:3]
    expected = risk.certify(Z, LABELS, design="stratified")
    assert expected.low - 1e-4 < float(low) <= expected.low
    assert expected.high <= float(high) < expected.high + 1e-4


def test_normalizing_is_the_default(document):
    flags = ("z.npz", "--loss", "logistic", "--temperature", 0.5, "--k", 3)
    for z, more in (Z, ()), (3 * Z, ("--no-normalize",)):
        expected = risk.u_statistic(z, LABELS, 3, "logistic", 0.5)
        assert document(*flags, *more)["estimate"] == pytest.approx(expected)


@pytest.mark.parametrize("source", ["run", "series.npz"])
def test_first_against_last_snapshot(document, source):
    with ps.Recorder("run", labels=LABELS) as recorder:
        recorder.record(0, WORSE)
        recorder.record(50, Z)
    np.savez("series.npz", embeddings=[WORSE, Z], steps=[0, 50], labels=LABELS)
    found = document(source, "--against-step", "first")
    assert (found["step"], found["against"]["step"]) == (50, 0)
    assert found["difference"]["estimate"] == found["estimate"] - found["against"]["estimate"]
    assert found["difference"]["better"] == "source"
    assert document(source, "--step", 0, "--against", "z.npz")["difference"]["better"] == "against"


def test_rows_are_matched_by_id(document):
    write_table("a.csv", Z, range(200))
    write_table("b.csv", WORSE, np.random.default_rng(0).permutation(200))
    by_id = document("a.csv", "--against", "b.csv")["difference"]
    by_order = document("z.npz", "--against", "worse.npy")["difference"]
    assert by_id["interval"] == pytest.approx(by_order["interval"])


def test_pairs(document):
    np.save("queries.npy", Z)
    found = document("queries.npy", "--documents", "worse.npy", "--design", "iid")
    expected = risk.assess(Z, documents=WORSE, design="iid")
    assert found["estimate"] == pytest.approx(expected.estimate)
    assert found["certificate"]["high"] == pytest.approx(expected.certificate.high)


def test_documents_follow_the_step_and_the_order_of_their_queries(document):
    np.savez("queries.npz", embeddings=[Z, WORSE], steps=[0, 5])
    np.savez("documents.npz", embeddings=[Z, -WORSE], steps=[0, 5])
    found = document("queries.npz", "--documents", "documents.npz", "--against-step", "first")
    assert (found["estimate"], found["against"]["estimate"]) == (1, 0)

    order = np.random.default_rng(0).permutation(200)
    write_table("a.csv", Z, range(200))
    write_table("b.csv", Z, order)
    np.save("b.npy", WORSE[order])
    pairs = ("--documents", "worse.npy", "--against-documents", "b.npy")
    assert document("a.csv", "--against", "b.csv", *pairs)["difference"]["estimate"] == 0


def test_labels_follow_the_order_of_the_first_source(document):
    write_table("a.csv", Z, range(200))
    write_table("b.csv", Z, range(199, -1, -1))
    np.save("labels.npy", LABELS)
    found = document("a.csv", "--against", "b.csv", "--labels", "labels.npy")
    assert found["difference"]["estimate"] == 0


def test_shuffled_row_numbers_are_not_matched_by_order(command):
    np.savez("b.npz", embeddings=Z[::-1], ids=np.arange(200)[::-1])
    assert "out of order" in command("risk", "z.npz", "--against", "b.npz")[2]


@pytest.mark.parametrize("key", ["groups", "ids"])
def test_copies_of_a_row_do_not_tighten_a_certificate(document, key):
    rows = np.arange(200).repeat(5)
    np.savez("views.npz", embeddings=Z[rows], labels=LABELS[rows], **{key: rows})
    found, plain = (document(file, "--design", "iid") for file in ("views.npz", "z.npz"))
    assert found["rows"] == 200
    assert found["certificate"]["high"] == pytest.approx(plain["certificate"]["high"])


def test_training_holds_out_whole_groups(command):
    rows = np.arange(200).repeat(5)
    np.savez("views.npz", embeddings=Z[rows], labels=LABELS[rows], groups=rows)
    command(
        "train", "u-statistic", "--data", "views.npz", "--epochs", 1, "--out", "run", "--no-report"
    )
    assert np.unique(ps.Run("run").probe.groups, return_counts=True)[1].tolist() == [5] * 40


def test_training_data_gets_no_certificate(command, document):
    command(
        "train", "digits", "--epochs", 1, "--set", "data.per_class=9", "--out", "run", "--no-report"
    )
    assert document("run")["on_training_data"]
    status, _, error = command("risk", "run", "--design", "iid")
    assert (status, "is training data" in error) == (2, True)


def test_sampling_is_announced(command, monkeypatch):
    monkeypatch.setattr(sampled, "MOST_EXACT_ROWS", 199)
    assert "200,000 sampled tuples" in " ".join(command("risk", "z.npz")[1].split())


def test_a_bounded_run_gets_its_theorem(command, document):
    small = ("--set", "method.tuples=50", "model.hidden=[8]", "--epochs", 2, "--no-report")
    assert command("train", "sub-sampled", "--data", "z.npz", "--out", "run", *small)[0] == 0
    bound = document("run", "--rademacher")["excess_risk"]
    assert (bound["theorem"], bound["vacuous"]) == ("5.2", True)
    assert bound["rademacher_from_below"]["value"] < bound["terms"]["model complexity on tuples"]
    words = " ".join(command("risk", "run")[1].split())
    assert "vacuous" in words
    assert "not the paper's" in words


def test_a_posterior_is_bounded_from_its_training_rows(command, document):
    training = ("--data", "z.npz", "--out", "run", "--epochs", 1, "--no-report")
    assert command("train", "pac-bayes", *training)[0] == 0
    found = document("run", "--design", "iid")
    bound = found["training_bound"]
    assert (found["certificate"], bound["design"]) == (None, "iid")
    assert bound["training_risk"] < bound["high"]
    assert "PAC-Bayes" in command("risk", "run")[1]


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("worse.npy", "add --labels"),
        ("worse.npy --labels few.npy", "199 labels for 200 rows"),
        ("worse.npy --labels same.npy", "only one class"),
        ("nan.npz", "row 0"),
        ("z.npz --k 151", "k ≤ 150"),
        ("z.npz --step 3", "one snapshot"),
        ("z.npz --against sorted.npz", "labels differ"),
        ("z.npz --loss logistic --no-normalize --design iid", "no usable ceiling"),
        (
            "z.npz --loss logistic --no-normalize --design iid --norm-bound 2",
            "above the norm bound",
        ),
        ("z.npz --documents worse.npy --design stratified", "no classes to stratify"),
        ("z.npz --rademacher", "sub-sampled"),
    ],
)
def test_bad_input(command, arguments, words):
    np.save("few.npy", LABELS[1:])
    np.save("same.npy", 0 * LABELS)
    np.savez("nan.npz", embeddings=Z * np.nan, labels=LABELS)
    np.savez("sorted.npz", embeddings=Z, labels=np.sort(LABELS))
    status, out, err = command("risk", *arguments.split())
    assert (status, out) == (2, "")
    assert words in err
    assert len(err.splitlines()) == 1


def test_torch_is_not_imported():
    code = (
        "import sys, phasescope.cli as c; c.main(['risk', 'z.npz']); exit('torch' in sys.modules)"
    )
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    assert "Zero-one risk" in done.stdout
