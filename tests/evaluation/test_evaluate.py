import json

import numpy as np
import pytest

import phasescope as ps
from phasescope import evaluate, risk
from phasescope.core.errors import InputError
from tests.risk.reference import blobs

Z, LABELS = blobs(100, noise=0.4)
WORSE = blobs(100, noise=0.9)[0]
DOCUMENTS = np.random.default_rng(0).normal(size=(60, 16))
QUERIES = DOCUMENTS[:50] + np.random.default_rng(1).normal(size=(50, 16))


def test_python_gives_what_the_command_prints(command, tmp_path):
    np.savez(tmp_path / "z.npz", embeddings=[WORSE, Z], labels=LABELS)
    out = command("risk", tmp_path / "z.npz", "--against-step", "first", "--json")[1]
    found = evaluate(str(tmp_path / "z.npz"), against_step="first")
    assert json.loads(json.dumps(found.to_json())) == json.loads(out)
    assert evaluate(Z, LABELS, against=WORSE).comparison == found.comparison
    assert f"{found.estimate:.4g}" in str(found).splitlines()[0]


def test_layers_of_a_run(tmp_path):
    with ps.Recorder(tmp_path / "run", labels=LABELS) as recorder:
        recorder.record(0, {"backbone": Z, "head": WORSE})
        recorder.record(1, {"backbone": Z * np.nan, "head": Z})
    first = evaluate(ps.Run(tmp_path / "run"), step=0, against_layer="head")
    assert (first.comparison.better, first.against.step) == ("first", 0)
    assert "--layer chooses 'head'" in first.notes[0]
    assert evaluate(tmp_path / "run", layer="head").estimate == pytest.approx(first.estimate)
    with pytest.raises(InputError, match="not finite; choose an earlier snapshot"):
        evaluate(tmp_path / "run")


@pytest.mark.parametrize("form", ["one snapshot", "series", "run"])
def test_a_retrieval_probe(form, tmp_path, command):
    path = tmp_path / ("run" if form == "run" else "pairs.npz")
    arrays = {"queries": QUERIES, "documents": DOCUMENTS}
    if form == "run":
        with ps.Recorder(path) as recorder:
            recorder.record(0, arrays)
    else:
        np.savez(path, **{name: [z, z] if form == "series" else z for name, z in arrays.items()})
    found = evaluate(path, design="iid")
    expected = risk.assess(QUERIES, documents=DOCUMENTS[:50], normalize=True, design="iid")
    assert found.certificate.high == pytest.approx(expected.certificate.high)
    cosines = QUERIES @ DOCUMENTS.T / np.linalg.norm(DOCUMENTS, axis=1)
    hits = np.mean(cosines.argmax(axis=1) == np.arange(50))
    assert found.to_json()["retrieval"]["recall@1"] == pytest.approx(hits)
    assert "mean reciprocal rank" in " ".join(command("risk", path)[1].split())


def test_no_relevant_document_is_a_negative(tmp_path):
    topics = np.eye(10).repeat(2, axis=0)
    documents = topics + 0.01 * np.random.default_rng(0).normal(size=topics.shape)
    relevant = [(row, other, 1 + (row == other)) for row in range(20) for other in (row, row ^ 1)]
    np.savez(tmp_path / "a.npz", queries=topics, documents=documents, relevant=relevant)
    assert evaluate(tmp_path / "a.npz").estimate == 0
    assert evaluate(topics, documents=documents).estimate > 0.05
