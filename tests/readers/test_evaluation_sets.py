"""Every layout of one small evaluation set gives the same queries, documents and judgements."""

import json
import logging

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import phasescope as ps
from phasescope.readers.probes import columns_of, examples_to_embed, read_probes

QUERIES = {"q0": "lost card", "q1": "late parcel", "q2": "new address"}
CORPUS = {f"d{n}": f"Answer {n}, in full." for n in range(9)}
ANSWERS = {"q0": "d0", "q1": "d1", "q2": "d2"}
RIGHT = {(QUERIES[q], CORPUS[d], 1) for q, d in ANSWERS.items()}
ROWS = [
    (QUERIES[f"q{n}"], CORPUS[f"d{n}"], [CORPUS[f"d{n + 3}"], CORPUS[f"d{n + 6}"]])
    for n in range(3)
]
QRELS = pd.DataFrame({"query-id": list(ANSWERS), "corpus-id": list(ANSWERS.values()), "score": 1})


def judged(examples):
    task, ids = examples.probe.retrieval, examples.probe.ids
    pairs = zip(task.relevant.tolist(), task.grades.tolist(), strict=True)
    return {(ids[q], ids[task.queries + d], grade) for (q, d), grade in pairs}


def check(examples):
    assert judged(examples) == RIGHT
    assert examples.parts["queries"] == list(QUERIES.values())
    assert sorted(examples.parts["documents"]) == list(CORPUS.values())


def save(path, table):
    path.parent.mkdir(parents=True, exist_ok=True)
    if isinstance(table, str):
        path.write_text(table)
    elif path.suffix == ".jsonl":
        pd.DataFrame(table).to_json(path, orient="records", lines=True)
    elif path.suffix == ".parquet":
        pd.DataFrame(table).to_parquet(path)
    else:
        pd.DataFrame(table).to_csv(path, sep="\t" if path.suffix == ".tsv" else ",", index=False)
    return path


def by_id(texts):
    return pd.DataFrame({"_id": list(texts), "text": list(texts.values())})


def lines(texts):
    return "".join(f"{key}\t{text}\n" for key, text in texts.items())


def passages(texts):
    return [{"docid": 7, "title": "", "text": text} for text in texts]


TABLES = {
    "flag": [{"query": q, "pos": [p], "neg": n} for q, p, n in ROWS],
    "numbered": [
        {"anchor": q, "positive": p, "negative_1": n[0], "negative_2": n[1]} for q, p, n in ROWS
    ],
    "dpr": [
        {"question": q, "positive_ctxs": passages([p]), "hard_negative_ctxs": passages(n)}
        for q, p, n in ROWS
    ],
    "graded lists": [{"query": q, "docs": [p, *n], "labels": [1, 0, 0]} for q, p, n in ROWS],
    "teacher": [{"query": q, "positive": p, "negative": n, "score": -0.5} for q, p, n in ROWS],
}


@pytest.mark.parametrize("suffix", [".jsonl", ".csv", ".parquet", "frame"])
@pytest.mark.parametrize("layout", TABLES)
def test_one_table(tmp_path, layout, suffix):
    table = pd.DataFrame(TABLES[layout])
    check(ps.read_probe(table if suffix == "frame" else save(tmp_path / f"set{suffix}", table)))


def test_lists_that_numpy_printed_are_not_run_together(tmp_path):
    table = pd.read_parquet(save(tmp_path / "set.parquet", TABLES["flag"]))
    check(ps.read_probe(save(tmp_path / "set.csv", table)))


def test_an_answer_that_looks_like_a_list_stays_one_answer():
    answers = ["Call us.", "['Open the app.', 'Tap Help.']", "Wait a day."]
    table = pd.DataFrame({"question": list(QUERIES.values()), "answer": answers})
    assert ps.read_probe(table).parts["documents"] == answers


FOLDERS = {
    "beir": {
        "corpus.jsonl": by_id(CORPUS).assign(title=""),
        "queries.jsonl": by_id(QUERIES | {"q9": "of the training split"}),
        "qrels/test.tsv": QRELS,
        "qrels/train.tsv": "query-id\tcorpus-id\tscore\nq9\td4\t1\n",
    },
    "mteb": {
        "corpus/test-00000-of-00002.parquet": by_id(CORPUS)[:4],
        "corpus/test-00001-of-00002.parquet": by_id(CORPUS)[4:],
        "queries/test-00000-of-00001.parquet": by_id(QUERIES),
        "data/test-00000-of-00001.parquet": QRELS,
        "README.md": "A card.",
    },
    "trec": {
        "collection.tsv": lines(CORPUS),
        "queries.dev.tsv": lines(QUERIES),
        "queries.train.tsv": lines({"q8": "other", "q9": "queries"}),
        "qrels.dev.txt": "".join(f"{q} 0 {d} 1\n{q} 0 d8 0\n" for q, d in ANSWERS.items()),
    },
    "listed": {
        "documents.csv": by_id(CORPUS).rename(columns={"_id": "doc_id"}),
        "questions.jsonl": [{"question": QUERIES[q], "gold_ids": [d]} for q, d in ANSWERS.items()],
    },
    "splits": {"train.jsonl": TABLES["flag"][:2], "validation.jsonl": TABLES["flag"]},
    "llamaindex": {
        "val.json": json.dumps(
            {"queries": QUERIES, "corpus": CORPUS, "mode": "text"}
            | {"relevant_docs": {q: [d] for q, d in ANSWERS.items()}}
        )
    },
}


def folder(tmp_path, layout, **changes):
    for name, table in (FOLDERS[layout] | changes).items():
        save(tmp_path / layout / name, table)
    return tmp_path / layout


@pytest.mark.parametrize("layout", FOLDERS)
def test_a_folder(tmp_path, layout):
    check(ps.read_probe(folder(tmp_path, layout)))


def test_another_split_is_named_and_can_be_chosen(tmp_path):
    beir = folder(tmp_path, "beir")
    assert "'qrels/test.tsv' is read, and not 'qrels/train.tsv'" in ps.read_probe(beir).note
    assert judged(ps.read_probe(beir / "qrels/train.tsv")) == {
        ("of the training split", CORPUS["d4"], 1)
    }


def test_judgements_that_do_not_fit(tmp_path):
    stray = pd.concat([QRELS, QRELS[:1].assign(**{"corpus-id": "gone"})])
    examples = ps.read_probe(folder(tmp_path, "beir", **{"qrels/test.tsv": stray}))
    check(examples)
    assert "not in the corpus are left out: 1" in examples.note
    with pytest.raises(ps.InputError, match="do not fit"):
        ps.read_probe(folder(tmp_path, "beir", **{"corpus.jsonl": by_id({"x": "a", "y": "b"})}))
    twice = pd.concat([by_id(CORPUS), by_id({"d0": "another"})])
    with pytest.raises(ps.InputError, match="line 10, column '_id' gives the id 'd0' a second"):
        ps.read_probe(folder(tmp_path, "beir", **{"corpus.jsonl": twice}))


def test_datasets_in_memory_and_on_disk(tmp_path):
    datasets = pytest.importorskip("datasets")
    rows = datasets.Dataset.from_list(
        [TABLES["flag"][0] | {"query": "not chosen"}, *TABLES["flag"]]
    )
    chosen = rows.select([1, 2, 3])
    split = datasets.DatasetDict(train=rows, test=chosen)
    tables = {"corpus": by_id(CORPUS), "queries": by_id(QUERIES), "qrels": QRELS}
    parts = datasets.DatasetDict({n: datasets.Dataset.from_pandas(tables[n]) for n in tables})
    for number, source in enumerate([chosen, split, parts]):
        source.save_to_disk(tmp_path / str(number))
        check(ps.read_probe(source))
        check(ps.read_probe(tmp_path / str(number)))
        check(examples_to_embed(source, {})[""])
    labelled = datasets.Dataset.from_dict({"text": list("xyz"), "label": ["cat", "dog", "cat"]})
    assert ps.read_probe(labelled.class_encode_column("label")).probe.labels.names == ("cat", "dog")


def test_arrays(tmp_path):
    texts = {"queries": list(QUERIES.values()), "documents": list(CORPUS.values())}
    np.savez(tmp_path / "set.npz", **texts, relevant=[(0, 0), (1, 1), (2, 2)])
    check(ps.read_probe(tmp_path / "set.npz"))
    np.savez(tmp_path / "set.npz", text=list("xyz"), label=[4, 4, 5])
    assert ps.read_probe(tmp_path / "set.npz").probe.labels.names == ("4", "5")
    np.savez(tmp_path / "set.npz", embeddings=np.eye(3), labels=list("aab"))
    with pytest.raises(ps.InputError, match="if these are embeddings, give them to `analyze`"):
        ps.read_probe(tmp_path / "set.npz")


@pytest.mark.parametrize(
    ("header", "scores"),
    [
        ("sentence1,sentence2,label", [0.2, 4.6, 3]),
        ("question1,question2,is_duplicate", [0, 1, 0]),
        ("query,document,score", [0.2, 4.6, 3]),
        ("query,document,score", [1, 5, 3]),
    ],
)
def test_scored_pairs(tmp_path, header, scores):
    rows = "".join(f"{pair},{s}\n" for pair, s in zip(["a,b", "c,a", "d,e"], scores, strict=True))
    probe = ps.read_probe(save(tmp_path / "set.csv", f"{header}\n{rows}")).probe
    assert [probe.ids[a] + probe.ids[b] for a, b in probe.pairs.rows] == ["ab", "ca", "de"]
    assert (probe.pairs.scores.tolist(), probe.retrieval, len(probe.ids)) == (scores, None, 5)


def test_scored_pairs_with_no_header_or_with_a_gap(tmp_path):
    path = save(tmp_path / "set.tsv", "a b\tc d\t5\ne f\tg h\t1\ni j\t\t2\nk l\tm n\t3\n")
    examples = ps.read_probe(path)
    assert examples.probe.pairs.scores.tolist() == [5, 1, 3]
    assert examples.cautions == ["Pairs that lack a text or a score are left out: 1."]
    with pytest.raises(ps.InputError, match="no header"):
        ps.read_probe(save(path, "s1\tc d\t5\ns2\tg h\t1\ns3\ti j\t2\n"))


def test_grades_are_not_taken_for_scores_nor_classes_for_either(tmp_path):
    path = save(tmp_path / "set.csv", "query,document,score\nq,a,2\nq,b,1\nr,c,0\nr,a,1\n")
    assert judged(ps.read_probe(path)) == {("q", "a", 2), ("q", "b", 1), ("r", "a", 1)}
    assert len(ps.read_probe(path, {"score": "score"}).probe.pairs.scores) == 4
    save(path, "sentence1,sentence2,label\na,b,0\nc,d,1\ne,f,2\n")
    with pytest.raises(ps.InputError, match="classes of NLI"):
        ps.read_probe(path)
    assert ps.read_probe(path, {"score": "label"}).probe.pairs


def test_pairs_are_translations_only_if_nothing_may_score_them(tmp_path):
    path = save(tmp_path / "set.csv", "id,sentence1,sentence2\n0,cat,chat\n1,dog,chien\n")
    assert judged(ps.read_probe(path)) == {("cat", "chat", 1), ("dog", "chien", 1)}
    save(path, "sentence1,sentence2,rating\ncat,chat,5\ndog,vache,1\n")
    with pytest.raises(ps.InputError, match="'rating' may be their score"):
        ps.read_probe(path)
    assert ps.read_probe(path, {"score": ""}).probe.retrieval


def test_a_callbacks_texts_are_not_taken_for_paths(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    beir, texts = folder(tmp_path, "beir"), ["beir", "~nobody here", "long " * 999]
    assert examples_to_embed(texts, {})[""].parts[""] == texts
    assert examples_to_embed(dict(enumerate(texts)), {})[""].parts[""] == texts
    check(examples_to_embed("beir", {})[""])
    check(examples_to_embed({"task": beir}, {})["task"])
    with pytest.raises(ps.InputError, match="does not exist"):
        examples_to_embed("bier", {})


def test_columns_name_the_rest_and_the_unused_are_named(tmp_path, caplog):
    table = [{"ask": q, "fix": p, "bad": n[0], "worse": n[1], "note": "x"} for q, p, n in ROWS]
    path = save(tmp_path / "set.tsv", table)
    with pytest.raises(ps.InputError, match="--columns query=NAME"):
        ps.read_probe(path)
    flags = columns_of(["query=ask", "document=fix", "negative=bad", "negative=worse"])
    check(examples := ps.read_probe(path, flags))
    assert examples.cautions == ["Not used: the column 'note' of set.tsv."]
    bare = save(tmp_path / "bare.tsv", "".join(f"{p}\t{q}\n" for q, p, _ in ROWS))
    assert judged(ps.read_probe(bare, {"query": "2", "document": "1"})) == RIGHT
    other = save(tmp_path / "other.jsonl", [row | {"lang": "en"} for row in TABLES["flag"]])
    for examples in read_probes([path, other], flags).values():
        check(examples)
    with caplog.at_level(logging.WARNING):
        examples_to_embed(str(other), {})
    assert "'lang'" in caplog.text


@pytest.mark.parametrize(
    ("flag", "words"),
    [("query=asks", "no column 'asks'"), ("ask=query", "no role"), ("query", "ROLE=NAME")],
)
def test_a_wrong_name_is_refused(tmp_path, flag, words):
    with pytest.raises(ps.InputError, match=words):
        ps.read_probe(save(tmp_path / "set.jsonl", TABLES["flag"]), columns_of([flag]))


@pytest.mark.parametrize("layout", ["table", "metadata", "beside", "coco"])
def test_images_with_captions(tmp_path, layout):
    captions = {"red.png": ["warm", "a rose"], "blue.png": ["the sea"]}
    pairs = [(text, file) for file in captions for text in captions[file]]
    source = tmp_path
    for file, texts in captions.items():
        Image.new("RGB", (8, 8), file[:-4]).save(tmp_path / file)
        if layout == "beside":
            save(tmp_path / file.replace("png", "txt"), "\n".join(texts))
    if layout == "table":
        source = save(tmp_path / "set.tsv", [{"filepath": f, "title": t} for t, f in pairs])
    elif layout == "metadata":
        save(tmp_path / "metadata.jsonl", {"file_name": list(captions), "text": captions.values()})
    elif layout == "coco":
        images = [{"id": file[0], "file_name": file} for file in captions]
        notes = [{"image_id": file[0], "caption": text} for text, file in pairs]
        source = save(tmp_path / "set.json", json.dumps({"images": images, "annotations": notes}))
    examples = ps.read_probe(source)
    assert judged(examples) == {(*pair, 1) for pair in pairs}
    assert set(examples.parts["documents"]) == {tmp_path / file for file in captions}


def test_which_document_is_the_query_itself(tmp_path):
    path = save(tmp_path / "set.csv", "query,document\na,b\nb,a\nc,c\n")
    assert ps.read_probe(path).probe.retrieval.itself.tolist() == [[0, 1], [1, 0]]
    corpus = {"0": {"title": "On cats", "text": "purr"}, "1": {"text": "same id"}, "2": "right"}
    given = {"queries": {"0": "purr", "1": "bark"}, "relevant": {"0": {"2": 1}, "1": ["2"]}}
    examples = ps.Examples(documents=corpus, **given)
    assert examples.parts["documents"] == ["On cats purr", "same id", "right"]
    with ps.Recorder(tmp_path / "run", probe=examples) as recorder:
        recorder.record(0, {"queries": np.eye(3)[:2], "documents": np.eye(3)})
    assert ps.Run(tmp_path / "run").probe.retrieval.itself.tolist() == [[0, 0]]


def test_a_query_is_not_its_own_negative_in_the_risk(tmp_path):
    texts = [f"{topic} {side}" for topic in range(8) for side in "ab"]
    z, partner = np.eye(8).repeat(2, axis=0) + 0.1 * np.eye(16, 8, 1), np.arange(16) ^ 1
    z = np.column_stack([z, 0.1 * np.eye(16)])
    with ps.Recorder(tmp_path, queries=texts, documents=[texts[n] for n in partner]) as recorder:
        recorder.record(0, {"queries": z, "documents": z[partner]})
    assert ps.evaluate(tmp_path).estimate == 0
