import pandas as pd
import pytest
from PIL import Image

from phasescope.core.errors import InputError
from phasescope.readers.probes import read_probe, read_probes

TEXTS = ["#1 fan, really", 'She said "no"', "N/A", "你好，世界！", "two\nlines", "007"]


def read(tmp_path, text):
    (tmp_path / "probe.csv").write_text(text)
    return read_probe(tmp_path / "probe.csv")


@pytest.mark.parametrize("suffix", [".csv", ".jsonl", ".parquet"])
@pytest.mark.parametrize("columns", [["text"], ["text", "label"]])
def test_texts_are_read_as_they_were_written(tmp_path, suffix, columns):
    table, path = pd.DataFrame({"text": TEXTS, "label": list("aabbcc")})[columns], tmp_path / "p"
    table.to_csv(path.with_suffix(".csv"), index=False)
    table.to_json(path.with_suffix(".jsonl"), orient="records", lines=True)
    table.to_parquet(path.with_suffix(".parquet"))
    file = read_probe(path.with_suffix(suffix))
    assert list(file.probe.ids) == TEXTS
    if "label" in columns:
        assert file.probe.labels.codes.tolist() == [0, 0, 1, 1, 2, 2]


def test_queries_share_documents_and_documents_share_queries(tmp_path):
    file = read(tmp_path, "query,document\nq1,d1\nq2,d1\nq2,d2\n,d3\nq1,d1\n")
    assert list(file.probe.ids) == ["q1", "q2", "d1", "d2", "d3"]
    assert file.probe.retrieval.relevant.tolist() == [[0, 0], [1, 0], [1, 1]]
    assert "no query add only their document: 1" in file.note


def test_labels_that_look_alike_are_pointed_out(tmp_path):
    assert (
        "separate classes: 'Cat.', 'cat'" in read(tmp_path, "text,label\nx,cat\ny,Cat.\nz,b\n").note
    )


@pytest.mark.parametrize(("yes", "no"), [("1", "0"), ("True", "False")])
def test_a_pair_that_is_labelled_as_no_match_is_not_relevant(tmp_path, yes, no):
    file = read(tmp_path, f"query,document,label\nq1,d1,{yes}\nq1,d2,{no}\nq2,d3,{no}\n")
    assert list(file.probe.ids) == ["q1", "d1", "d2", "d3"]
    assert file.probe.retrieval.relevant.tolist() == [[0, 0]]
    assert "left out: 1" in file.note


def test_negatives_are_distractors(tmp_path):
    file = read(tmp_path, "anchor,positive,negative\nq1,d1,d2\nq2,d2,d3\n")
    assert list(file.probe.ids) == ["q1", "q2", "d1", "d2", "d3"]
    assert file.probe.retrieval.relevant.tolist() == [[0, 0], [1, 1]]


def test_the_digest_follows_the_content_and_not_its_spelling(tmp_path):
    texts = ("text,label\nx,a\ny,a\nz,b\n", "label;text\na;x\na;y\nb;z\n")
    same = {read(tmp_path, text).digest for text in texts}
    assert len(same) == 1
    for changed in ("text,label\nx,a\ny,b\nz,b\n", "text,label\ny,a\nx,a\nz,b\n"):
        assert read(tmp_path, changed).digest not in same


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("words,label\nx,a\ny,b\nz,a\n", "has the columns 'words', 'label'; a probe needs"),
        ("text,label\nx,a\n,b\nz,a\n", "line 3, column 'text' has no text"),
        ("text,label\nx,a\ny,\nz,a\n", "line 3, column 'label' has no value"),
        ("query,document\nq1,d1\nq2,\n", "line 3, column 'document' has no text"),
        ("query,document,grade\nq1,d1,0\nq2,d2,0\n", "no query"),
        ("text\nx\n", "too few"),
    ],
)
def test_faults_are_named(tmp_path, text, words):
    with pytest.raises(InputError, match=words):
        read(tmp_path, text)


@pytest.fixture
def home(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for colour in ("red", "green", "blue"):
        (tmp_path / "images" / colour).mkdir(parents=True)
        for number in range(3):
            Image.new("RGB", (8 + number, 8), colour).save(f"images/{colour}/{number}.png")
    return tmp_path


def test_images(home):
    file = read_probes("images")["images"]
    assert (file.probe.ids[0], file.probe.labels.names) == ("blue/0.png", ("blue", "green", "red"))
    assert file.probe.thumbnails.shape == (9, 32, 32, 3)
    before = file.digest
    (home / "images/red/1.png").write_bytes((home / "images/red/2.png").read_bytes())
    assert read_probes("images")["images"].digest != before
    (home / "images/red/1.png").write_bytes(b"")
    with pytest.raises(InputError, match=r"such as images.red.1\.png"):
        read_probes("images")


def test_a_training_split_is_not_taken_for_the_probe(home):
    (home / "data/test").mkdir(parents=True)
    (home / "images").rename(home / "data/train")
    with pytest.raises(InputError, match="held-out"):
        read_probes("data")


@pytest.mark.parametrize(
    ("encoding", "text"),
    [
        ("gbk", "怎样更改我的收货地址"),
        ("cp1251", "Где мой заказ, скажите"),
        ("cp932", "パスワードを忘れました。"),
    ],
)
def test_a_local_encoding_is_read_as_written(tmp_path, encoding, text):
    rows = "".join(f'"{text} {row}",{row % 2}\n' for row in range(8))
    (tmp_path / "probe.csv").write_bytes(f"text,label\n{rows}".encode(encoding))
    assert read_probe(tmp_path / "probe.csv").probe.ids[0] == f"{text} 0"


@pytest.mark.parametrize(
    ("text", "ids"),
    [
        ("query,document\n3.10,a\n3.1,007\n", ("3.10", "3.1", "a", "007")),
        ('query,document\nq,"[1, 9]"\nr,NA\n', ("q", "r", "[1, 9]", "NA")),
        ("query,document\na; b,c; d\ne; f,g; h\n", ("a; b", "e; f", "c; d", "g; h")),
        ('query\tdocument\nq\t"To be\nr\tor not"\n', ("q", "r", '"To be', 'or not"')),
    ],
)
def test_texts_are_never_retyped_split_or_joined(tmp_path, text, ids):
    assert read(tmp_path, text).probe.ids == ids


def test_an_encoding_that_nothing_shows_is_refused(tmp_path):
    rows = "".join(f'"注文はどこですか {row}",{row % 2}\n' for row in range(8))
    (tmp_path / "probe.csv").write_bytes(f"text,label\n{rows}".encode("cp932"))
    with pytest.raises(InputError, match="save it as UTF-8"):
        read_probe(tmp_path / "probe.csv")
