import json

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import phasescope as ps
from phasescope.readers.probes import splits
from phasescope.readers.tables import delimited, formats, records
from phasescope.readers.training import read_with_training
from phasescope.readers.training.contents import plain


def pairs(*rows, names=("query", "document")):
    return pd.DataFrame(rows, columns=names)


def leak_of(probe, train, **options):
    return read_with_training(probe, train, **options)[1].facts.leaks["probe"]


@pytest.mark.parametrize(
    ("one", "other", "same"),
    [
        ("How do I pay?", " how do i\u00a0 PAY ", True),
        ("“Don’t” — e-mail…", '"dont" email', True),
        ("Straße ＡＢＣ café", "STRASSE abc cafe\u0301", True),
        ("你好，世界。", "你好世界", True),
        ("learn C++", "learn C", False),
        ("learn C#", "learn C", False),
        ("1.5 mg", "15 mg", False),
        ("it is -5", "it is 5", False),
        ("COVID-19, #2.", "covid 19 2", True),
        ("काम", "कीम", False),
        ("???", "!!!", False),
    ],
)
def test_case_spacing_and_punctuation_make_no_other_text(one, other, same):
    assert (plain(one) == plain(other)) == same


def test_a_query_leaks_and_a_shared_document_does_not():
    probe = pairs(("a", "A1"), ("b", "B1"), ("c", "C1"), ("a", "A2"), ("d", "D1"), ("e", "E1"))
    train = pairs(("A?", "other"), ("x", "B1"), ("D1", "d"), ("y", "e"))
    leak = leak_of(probe, train)
    assert leak.rows == [0, 3, 4]  # Of the table, in which "a" has two.
    assert (leak.examples, leak.among) == ([0, 3], 5)


def test_a_labelled_text_leaks_from_any_column_and_a_scored_pair_only_whole():
    train = pairs(("a", "b", "c"), ("d", "e", "f"), names=("anchor", "positive", "negative"))
    assert leak_of(pd.DataFrame({"text": list("xcyb"), "label": [0, 1] * 2}), train).rows == [1, 3]
    scored = [("x", "y", 0.1), ("", "b", 0.2), ("b", "a", 0.3), ("a", "e", 0.4)]
    leak = leak_of(pairs(*scored, names=("text1", "text2", "score")), train)
    assert (leak.examples, leak.rows) == ([1], [2])


def test_arrays_and_images_leak_by_their_content(tmp_path):
    pixels = np.random.default_rng(0).integers(256, size=(10, 4, 4, 3), dtype=np.uint8)
    train = ps.Examples(pixels[3:].astype(np.float32))
    assert leak_of(ps.Examples(pixels[:5]), train).rows == [3, 4]
    for row, image in enumerate(pixels):
        for place in ["probe/a/{}.png"] * (row < 5) + ["set/train/b/other{}.bmp"] * (row >= 3):
            (file := tmp_path / place.format(row)).parent.mkdir(parents=True, exist_ok=True)
            Image.fromarray(image).save(file)
    (tmp_path / "set/train/b/broken.png").write_text("no image")
    survey = read_with_training(tmp_path / "probe", tmp_path / "set", most=None)[1]
    assert survey.facts.leaks["probe"].rows == [3, 4]
    assert (survey.rows, len(survey.sample(100).items)) == (8, 7)


@pytest.mark.parametrize("suffix", ["csv", "jsonl", "json", "parquet", "frame"])
def test_reading_in_parts_gives_what_a_plain_comparison_does(tmp_path, monkeypatch, suffix):
    rng = np.random.default_rng(0)
    asked, answers = rng.integers(9000, size=(2, 4500))
    train = pd.DataFrame({"q": [f"ask, {n}" for n in asked], "d": [f"doc {n}" for n in answers]})
    train.loc[[7, 3000], "d"] = None
    probe = pairs(*((f"Ask {n}", f"doc {n}") for n in range(200)))
    source = tmp_path / f"train.{suffix}"
    if suffix == "csv":
        train.to_csv(source, index=False)
    elif suffix == "parquet":
        train.to_parquet(source)
    elif suffix == "frame":
        source = train
    else:
        train.to_json(source, orient="records", lines=True)

    def survey():
        return read_with_training(probe, source, {"query": "q", "document": "d"}, 50)[1]

    whole = survey()
    for module in (delimited, records):
        monkeypatch.setattr(module, "BLOCK_CHARACTERS", 30_000)
    monkeypatch.setattr(formats, "BLOCK_VALUES", 4_000)
    monkeypatch.setattr(splits, "_PART_ROWS", 1_100)
    parted, kept = survey(), train.dropna()
    assert "Its first" in parted.note
    assert parted.facts.leaks["probe"].rows == sorted({*asked} & {*range(200)})
    assert parted.facts.duplicated == {"document": kept.d.duplicated(keep=False).sum()}
    assert (parted.rows, parted.facts.duplicates) == (4500, whole.facts.duplicates)
    sample = parted.sample(50).examples
    assert sample.probe.ids == whole.sample(50).examples.probe.ids
    for row, (query, document) in zip(
        sample.probe.extras["training_rows"], sample.probe.retrieval.relevant, strict=True
    ):
        assert [sample.parts["queries"][query], sample.parts["documents"][document]] == [
            *train.loc[row]
        ]


def test_a_fault_far_down_in_json_lines_names_its_line(tmp_path, monkeypatch):
    monkeypatch.setattr(records, "BLOCK_CHARACTERS", 100)
    lines = [json.dumps({"text": f"text {row}"}) for row in range(40)]
    lines[30] = '{"text": oops}'
    (tmp_path / "train.jsonl").write_text("\n".join(lines))
    with pytest.raises(ps.InputError, match="line 31, character"):
        read_with_training(pd.DataFrame({"text": list("abc")}), tmp_path / "train.jsonl")


def test_equal_texts_are_duplicates_only_if_their_labels_differ():
    train = pairs(
        ("a", "x"), ("b", "x"), ("B!", "x"), ("c", "y"), ("A", "y"), names=("text", "label")
    )
    (found,) = read_with_training(train, train, most=None)[1].facts.duplicates
    assert (found.kind, found.rows, found.labels) == ("labels", [0, 4], ["x", "y"])


def test_of_several_splits_the_training_one_is_read(tmp_path):
    for split, texts in {"train": "abc", "test": "cde"}.items():
        pd.DataFrame({"text": list(texts)}).to_csv(tmp_path / f"{split}.csv", index=False)
    assert leak_of({"probe": tmp_path}, tmp_path).rows == [0]


def test_data_that_cannot_hold_the_probe_is_refused():
    with pytest.raises(ps.InputError, match="another kind of examples"):
        read_with_training(pd.DataFrame({"text": list("abc")}), ps.Examples(np.eye(3)))


@pytest.mark.parametrize("names", [("text1", "text2", "score"), ("query", "document", "grade")])
def test_a_table_may_be_sorted_by_its_scores(monkeypatch, names):
    monkeypatch.setattr(splits, "_PART_ROWS", 100)
    train = pairs(*((f"q{n}", f"d{n}", n // 150) for n in range(300)), names=names)
    assert leak_of(pairs(("q5", "d5"), ("x", "y"), ("q299", "z")), train).rows == [0, 2]


def test_a_row_with_no_label_or_no_relevant_document_still_leaks():
    labelled = pairs(("a", "x"), ("b", None), ("c", "y"), ("d", "y"), names=("text", "label"))
    assert leak_of(pd.DataFrame({"text": list("zbc")}), labelled).rows == [1, 2]
    graded = pairs(
        ("a", "A", 1), ("b", "B", 0), ("c", "C", 1), names=("query", "document", "grade")
    )
    assert leak_of(pairs(("z", "1"), ("b", "2")), graded).rows == [1]


def test_a_row_with_several_repeated_documents_counts_once():
    train = pd.DataFrame({"query": list("abc"), "pos": [list("xyz"), list("xyz"), ["w"]]})
    assert read_with_training(train, train, most=None)[1].facts.duplicated == {"document": 2}


def test_the_sample_of_arrays_is_bounded_in_bytes_and_pins_no_part(monkeypatch):
    monkeypatch.setattr("phasescope.readers.training.survey._MOST_HELD_BYTES", 800)
    train = ps.Examples(np.arange(1000.0).reshape(100, 10), np.arange(100) % 2)
    items = read_with_training(train, train, most=None)[1].sample(50).items
    assert [item.base for item in items] == [None] * 10


def test_a_gap_in_a_column_that_plays_no_part_hides_no_row():
    names = ("sentence1", "sentence2", "score", "topic")
    train = pairs(("a", "b", 1.5, "news"), ("c", "d", 4, None), ("e", "f", 2, None), names=names)
    assert leak_of(train.drop(columns="topic"), train).rows == [0, 1, 2]
    names = ("query", "document", "category")
    train = pairs(("a", "x", "news"), ("b", "y", None), ("c", "y", None), names=names)
    assert read_with_training(train, train, most=None)[1].facts.duplicated == {"document": 2}


@pytest.mark.parametrize("names", [("text", "label"), ("query", "document")])
def test_a_table_may_end_in_whole_parts_with_no_label_or_document(monkeypatch, names):
    monkeypatch.setattr(splits, "_PART_ROWS", 100)
    train = pairs(*((f"q{n}", f"d{n % 3}" if n < 150 else None) for n in range(300)), names=names)
    probe = pairs(("q5", "a"), ("x", "b"), ("q160", "a"), ("q299", "b"), names=names)
    survey = read_with_training(probe, train, most=None)[1]
    assert (survey.facts.leaks["probe"].rows, survey.rows) == ([0, 2, 3], 300)
    assert survey.sample(300).examples.probe.extras["training_rows"] == list(range(150))


def test_pairs_that_all_have_one_score_leak_and_give_no_sample():
    names = ("sentence1", "sentence2", "label")
    probe = pairs(("a", "b", 1), ("c", "d", 0), names=names)
    train = pairs(("b", "a", 1), ("e", "f", 1), ("g", "h", 1), names=names)
    survey = read_with_training(probe, train, most=None)[1]
    assert (survey.facts.leaks["probe"].rows, survey.sample(10)) == ([0], None)


def test_a_header_with_no_rows_is_refused_as_such(tmp_path):
    (tmp_path / "train.tsv").write_text("sentence1\tsentence2\tscore\n")
    with pytest.raises(ps.InputError, match="has only one line"):
        leak_of(pairs(("a", "b"), ("c", "d")), tmp_path / "train.tsv")
