import csv
import io
import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from phasescope.readers import read_table
from phasescope.readers.tables import delimited
from phasescope.readers.tables.notation import parse_number
from tests.readers.samples import refusal, save

CLEAN = "step,name,loss\n0,café,1234.5\n1000,sea lion,-0.25\n2000,café,0.125\n"
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")
HEADER, *ROWS = CLEAN.splitlines(keepends=True)

SAME_TABLE = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "decimal commas": EUROPEAN,
    "thousands points": EUROPEAN.replace("1234", "1.234").replace("000", ".000"),
    "thousands spaces": EUROPEAN.replace("1234", "1\u00a0234"),
    "thousands commas": CLEAN.replace("1234.5", '"1,234.5"').replace("1000", '"1,000"'),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.encode("utf-16"),
    "utf-16 unmarked": CLEAN.encode("utf-16-be"),
    "utf-32": CLEAN.encode("utf-32"),
    "windows-1252": CLEAN.encode("cp1252"),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.rstrip(),
    "title": f"Run 7, second try\n\n{CLEAN}",
    "padded title": f"Results,,\nRows:,3,\n,,\n{CLEAN}",
    "comments": f"# made by a script\n{HEADER}{ROWS[0]}# resumed\n{ROWS[1]}{ROWS[2]}",
    "numpy's header": f"# {CLEAN}",
    "group names": f",Totals,\n{CLEAN}",
    "excel's hint": f"sep=;\n{EUROPEAN}",
    "code fence": f"```csv\n{CLEAN}```\n",
    "empty rows": f"{HEADER}\n{ROWS[0]}  \n,,\n{ROWS[1]}{ROWS[2]},,\n\n",
    "repeated header": f"{HEADER}{ROWS[0]}{HEADER}{ROWS[1]}{ROWS[2]}",
    "spaces": CLEAN.replace(",", " , "),
    "quotes": "".join('"' + row.replace(",", '", "') + '"\n' for row in CLEAN.splitlines()),
    "separator ends lines": CLEAN.replace("\n", ",\n"),
    "separator ends data": HEADER + "".join(ROWS).replace("\n", ",\n"),
    "typographic minus": CLEAN.replace("-", "−"),
    "printed tensor": CLEAN.replace("0.125", "tensor(0.125)"),
    "loose accent": CLEAN.replace("é", "e\u0301", 1),
    "no-break space": CLEAN.replace(" ", "\u00a0"),
    "total": f"{CLEAN},Total,1234.375\n",
}


@pytest.mark.parametrize("form", SAME_TABLE)
def test_a_table_reads_the_same_however_it_was_saved(tmp_path, form):
    table = read_table(save(tmp_path / "log.CSV", SAME_TABLE[form]))
    assert table.columns == ["step", "name", "loss"]
    assert table.numbers(["step", "loss"]).tolist() == [[0, 1234.5], [1000, -0.25], [2000, 0.125]]
    assert table.texts("name") == ["café", "sea lion", "café"]


@pytest.mark.parametrize(
    ("text", "columns"),
    [
        ("0.5,1.5\n2.5,3.5\n", None),
        ("0,5;1,5\n2,5;3,5\n", None),
        ("0,5 1,5\n2,5 3,5\n", None),
        ("  0.5   1.5\n  2.5   3.5 \n", None),
        ("My embeddings\n0.5,1.5\n2.5,3.5\n", None),
        ("0,1\n0.5,1.5\n2.5,3.5\n", ["0", "1"]),
        (",0,1\n0,0.5,1.5\n1,2.5,3.5\n", ["Unnamed: 0", "0", "1"]),
        ('"a","b"\n"1",0.5,1.5\n"2",2.5,3.5\n', ["Unnamed: 0", "a", "b"]),
        ("# a b\n0.5 1.5\n2.5 3.5\n", ["a", "b"]),
    ],
)
def test_a_header_is_told_from_data(tmp_path, text, columns):
    table = read_table(save(tmp_path / "t.txt", text))
    assert (table.columns if table.has_header else None) == columns
    assert table.numbers(table.columns[-2:]).tolist() == [[0.5, 1.5], [2.5, 3.5]]


@pytest.mark.parametrize("text", ["angle\n1,5\n-0,25\n", "1,5\n-0,25\n"])
def test_one_column_of_decimal_commas_is_not_two(tmp_path, text):
    table = read_table(save(tmp_path / "t.csv", text))
    assert table.numbers(table.columns).tolist() == [[1.5], [-0.25]]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a,b\n1,2\n\n3,about 4\n5,6\n", "line 4, column 'b' holds 'about 4'"),
        ("a,b\n1,2\n3,\n", "line 3, column 'b' has no value"),
        ("a,b\n1,nan\n3,4\n", "line 2, column 'b' holds 'nan'"),
        ("a,b\n1,2\n3,4\x005\n", "line 3, column 'b' holds '4?5'"),
        ("a,b\n-,5\n1,2\n3,4\n", "line 2, column 'a'"),
        ("a;b\n1,234;2\n3,456;4\n", "'1,234', whose decimal mark is unclear"),
        ("a;b\n1.5;2.5\n3.5;4,5\n", "line 3, column 'b' holds '4,5'"),
        ("#DIV/0!,0.5\n1.5,2.5\n3.5,4.5\n", "line 1, column 'column 1' holds '#DIV/0!'"),
        ("a,b,c\n1,2,3\n4,5\n6,7,8\n", "line 3 ('4 5') has 2 fields where the table has 3"),
        ("a,b,c\n1,2,3\n6,7,8\n1,2,3\n4,5", "line 5 ('4 5') has 2 fields"),
        ("0.5,1.5\n1.5,2.5,3.5\n1.5,2.5,3.5\n", "line 1 ('0.5 1.5') has 2 fields"),
        ("a,b\n0,5,1,5\n2,5,3,5\n", "line 1 ('a b') has 2 fields where the table has 4"),
        ('a,b\n1,2\n3,4\n5,"6\n7,8\n', "line 4 has a quotation mark"),
        ("a,a\n1,2\n", "names 2 columns 'a'"),
        ("step,loss\n", "has no rows of data"),
        ("\n \n", "only blank lines"),
        ("", "is empty"),
        (b"PK\x03\x04 a workbook", "is a zip archive"),
    ],
)
def test_a_fault_is_named_with_its_place(tmp_path, text, expected):
    def all_numbers(path):
        table = read_table(path)
        return table.numbers(table.columns)

    message = refusal(all_numbers, save(tmp_path / "broken.csv", text))
    assert "broken.csv" in message
    assert expected in message


def test_names_that_look_like_numbers_stay_distinct(tmp_path):
    ids = ["7", "007", "18446744073709551617", "18446744073709551618"]
    path = save(tmp_path / "t.csv", "id,x\n" + "".join(f"{name},0.5\n" for name in ids))
    assert read_table(path).texts("id") == ids


def test_json_in_every_arrangement_gives_the_same_table(tmp_path):
    records = [{"step": 1, "eval": {"loss": 0.5}}, {"step": 2, "eval": {"loss": "0.25"}}]
    lines = "".join(json.dumps(record) + "\n" for record in records)
    forms = [
        lines,
        f'// a log\n{lines}\n{{"step": 3, "ev',
        json.dumps(records, indent=1),
        json.dumps({"history": records}),
        json.dumps({"step": [1, 2], "eval/loss": [0.5, 0.25]}),
    ]
    for text in forms:
        table = read_table(save(tmp_path / "log.jsonl", text))
        assert table.numbers(["step", "eval/loss"]).tolist() == [[1, 0.5], [2, 0.25]]
    broken = save(tmp_path / "log.jsonl", f"{lines}oops\n{lines}")
    assert "line 3, character 1 is not valid JSON" in refusal(read_table, broken)


@pytest.mark.parametrize("suffix", [".parquet", ".jsonl", ".csv", ".tsv"])
def test_a_column_of_vectors_is_spread(tmp_path, suffix):
    def saved(vectors):
        frame, path = (
            pd.DataFrame({"id": ["a", "b"], "embedding": vectors}),
            tmp_path / f"t{suffix}",
        )
        if suffix == ".parquet":
            frame.to_parquet(path)
        elif suffix == ".jsonl":
            frame.to_json(path, orient="records", lines=True)
        else:
            frame.to_csv(path, index=False, sep="," if suffix == ".csv" else "\t")
        return path

    values = [[0.5, -1.0, 2.0], [3.0, 4.0, 1e-5]]
    for vectors in (values, list(np.array(values))):
        table = read_table(saved(vectors)).spread()
        assert table.numbers(table.columns[1:]).tolist() == values
    assert "has 2 numbers where the first row has 3" in refusal(
        read_table(saved([values[0], values[1][:2]])).spread
    )


NUMBERS = st.floats(allow_nan=False, allow_infinity=False)
NAMES = st.text("ab é供,;\t\"'#\n<=", max_size=6).map(lambda middle: f"x{middle}y")


@settings(max_examples=150)
@given(
    rows=st.lists(st.tuples(NUMBERS, NAMES, NUMBERS), min_size=1, max_size=12),
    separator=st.sampled_from(",;\t"),
    decimal=st.sampled_from(".,"),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
    line_end=st.sampled_from(["\n", "\r\n"]),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
def test_whatever_a_csv_writer_saves_reads_back_exactly(
    tmp_path_factory, rows, separator, decimal, encoding, line_end, quoting
):
    rows = [*rows, (0.5, "z", 0.5)]
    text = io.StringIO()
    writer = csv.writer(text, delimiter=separator, lineterminator=line_end, quoting=quoting)
    writer.writerow(["a", "name", "b"])
    writer.writerows(
        [repr(a).replace(".", decimal), name, repr(b).replace(".", decimal)] for a, name, b in rows
    )
    path = save(tmp_path_factory.getbasetemp() / "written.csv", text.getvalue().encode(encoding))
    table = read_table(path)
    assert table.numbers(["a", "b"]).tolist() == [[a, b] for a, _, b in rows]
    assert table.texts("name") == [name for _, name, _ in rows]


@settings(max_examples=150)
@given(cell=st.text("0123456789.,+-eEx_ naif()", min_size=1, max_size=6), comma=st.booleans())
def test_arrow_takes_for_a_number_only_what_the_plain_parser_does(tmp_path_factory, cell, comma):
    mark = "," if comma else "."
    text = f"a;b\n0{mark}5;1\n0{mark}5;{cell}\n0{mark}5;2\n"
    table = read_table(save(tmp_path_factory.getbasetemp() / "cell.csv", text))
    values, words = table.parse("b")
    expected = parse_number(cell, mark)
    assert words[1] == (expected is None)
    np.testing.assert_equal(values[1], np.nan if expected is None else expected)


def test_blocks_and_the_fast_parser_change_neither_values_nor_line_numbers(tmp_path, monkeypatch):
    lines = [f"{row},{row / 8},w{row}\n" for row in range(400)]
    lines[150], lines[300] = '150,18.75,"two\nlines"\n', "\n"
    path = save(tmp_path / "t.csv", "Title\nstep,loss,word\n" + "".join(lines))
    whole = read_table(path).frame
    assert whole.index[[0, 149, 151, -1]].tolist() == [3, 152, 155, 403]
    for size in (200, 333):
        monkeypatch.setattr(delimited, "BLOCK_CHARACTERS", size)
        pd.testing.assert_frame_equal(read_table(path).frame, whole)


@pytest.mark.parametrize("header", ["text", "query,document"])
def test_prose_is_read_whole(tmp_path, header):
    texts = ["[1] see, for one; this", "# not a comment", "10 20 30", "a b, c"]
    width = len(header.split(","))
    lines = texts if width == 1 else [f'"{text}",{text[0]} x' for text in texts]
    table = read_table(save(tmp_path / "probe.csv", "\n".join([header, *lines])))
    assert table.columns == header.split(",")
    assert table.texts(table.columns[0]) == texts


def test_a_row_of_units_below_the_header_is_skipped(tmp_path):
    table = read_table(
        save(tmp_path / "swing.csv", "t,x,trial\ns,m/s,\n0,1.5,a\n1,2.5,a\n2,oops,b\n")
    )
    assert table.numbers(["t"]).ravel().tolist() == [0, 1, 2]
    assert "units on line 2 skipped" in table.notes[0]
    assert "line 5, column 'x'" in refusal(table.numbers, ["x"])


@pytest.mark.parametrize(
    ("encoding", "text"),
    [
        ("gbk", "如何重置密码"),
        ("cp1251", "Как сбросить пароль"),
        ("euc_kr", "비밀번호 재설정"),
        ("cp1250", "Jak zresetować hasło"),
        ("shift_jis", "パスワードを忘れました"),
    ],
)
def test_a_local_encoding_is_read_as_written(tmp_path, encoding, text):
    rows = "".join(f"{text} {row},{text}\n" for row in range(6))
    table = read_table(save(tmp_path / "t.csv", f"query,document\n{rows}".encode(encoding)))
    assert table.written("document") == [text] * 6


@pytest.mark.parametrize(
    ("encoding", "name"), [("cp1252", "précision"), ("gbk", "训练损失"), ("cp1251", "точность")]
)
def test_one_word_among_many_numbers_shows_the_encoding(tmp_path, encoding, name):
    text = f"step,{name}\n" + "3,0.5\n" * 500
    assert read_table(save(tmp_path / "t.csv", text.encode(encoding))).columns == ["step", name]


@pytest.mark.parametrize("separator", ",;\t")
def test_texts_are_never_retyped_nor_split_at_other_separators(tmp_path, separator):
    others = "a, b; c | d".replace(separator, "")
    for texts in (["3.10", "3.1", "3.2"], ["NA", "007", "1e3"], ["[1 9]"] * 3, [others] * 30):
        rows = [f"{text}{separator}{text}" for text in texts]
        table = read_table(save(tmp_path / "t.csv", "\n".join([f"query{separator}label", *rows])))
        assert table.written("query") == table.texts("label") == texts


def test_json_keeps_its_numbers_as_written_and_its_lists_of_texts(tmp_path):
    lines = '{"q": 3.10, "pos": ["it\'s", "b"]}\n{"q": "NA", "pos": [1.10, 9]}\n{"pos": []}\n'
    table = read_table(save(tmp_path / "t.jsonl", lines))
    assert table.written("q") == ["3.10", "NA", None]
    assert table.written("pos") == ["""["it's", 'b']""", "[1.10, 9]", "[]"]


def test_a_stray_quotation_mark_in_a_tsv_swallows_no_rows(tmp_path):
    text = 'query\tdoc\nq\t"To be\nr\t"a ""b"""\ns\tthe end"\nt\t"Hi" he said\n'
    table = read_table(save(tmp_path / "t.tsv", text))
    assert table.written("doc") == ['"To be', 'a "b"', 'the end"', '"Hi" he said']


def test_a_line_with_more_tabs_does_not_turn_stray_quotation_marks_into_errors(tmp_path):
    text = 'query\tdoc\nq\t"Hi" he said\nr\t"To be\ns\t'
    table = read_table(save(tmp_path / "t.tsv", text + '"a\tb"\n'))
    assert table.written("doc") == ['"Hi" he said', '"To be', "a\tb"]
    message = refusal(read_table, save(tmp_path / "t.tsv", text + "a\tsource\n"))
    assert "line 4 ('s a source') has 3 fields where the table has 2" in message


def test_quoted_texts_of_two_lines_stay_whole_though_each_line_has_one_tab(tmp_path):
    text = "query\tdoc\tid\n" + "".join(f'q\t"one\ntwo"\t{row}\n' for row in range(3))
    assert read_table(save(tmp_path / "t.tsv", text)).written("doc") == ["one\ntwo"] * 3


def test_no_line_is_skipped_in_silence(tmp_path):
    table = read_table(save(tmp_path / "t.csv", "a,b\n1,2\n# resumed\na,b\n3,4\n"))
    assert "Left out, as comments or the header again: 2 line(s), from line 3." in table.notes
    texts = save(tmp_path / "t.csv", "query,document\na,b\n#1 hit\nc,d\n")
    assert "line 3 ('#1 hit') has 1 fields" in refusal(read_table, texts)
