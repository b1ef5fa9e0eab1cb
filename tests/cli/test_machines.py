"""Commands on awkward machines: narrow encodings, closed pipes, and nowhere to write."""

import io
import os
import resource
import subprocess
import sys

import pytest

from phasescope import InputError, load_config
from phasescope.cli import main
from phasescope.recording.output import check_writable
from tests.training.small import FLAGS


def printed_in(encoding, monkeypatch, *arguments):
    stream = io.TextIOWrapper(io.BytesIO(), encoding=encoding, write_through=True)
    monkeypatch.setattr(sys, "stdout", stream)
    assert main(list(map(str, arguments))) == 0
    return stream.buffer.getvalue()


@pytest.mark.parametrize(
    ("encoding", "expected"),
    [("utf-8", "é实?[2J.csv"), ("cp1252", r"é\u5b9e?[2J.csv"), ("ascii", r"\xe9\u5b9e?[2J.csv")],
)
def test_a_name_is_shown_as_text_in_any_encoding(monkeypatch, tmp_path, encoding, expected):
    log = tmp_path / "é实\x1b[2J.csv"
    log.write_text("step,loss\n" + "".join(f"{t},{1 / t}\n" for t in range(1, 30)))
    shown = printed_in(encoding, monkeypatch, "analyze", log, "--out", tmp_path / "out")
    assert expected in shown.decode(encoding)
    assert b"\x1b" not in shown


def test_a_printed_config_reads_back_from_any_code_page(monkeypatch, tmp_path):
    arguments = ("train", "trajectories", "--data", "α é 实.csv", "--print-config")
    file = tmp_path / "mine.toml"
    file.write_bytes(printed_in("cp1252", monkeypatch, *arguments))
    assert load_config(file).data.path == "α é 实.csv"


def test_work_goes_on_when_the_reader_has_gone():
    script = (
        "from phasescope.cli.output import note, print_json, stdout\n"
        "stdout.print('a'); note('b'); print_json({'c': 'c' * 10**5})\n"
        "raise SystemExit(7)"
    )
    read, write = os.pipe()
    os.close(read)
    done = subprocess.run([sys.executable, "-c", script], stdout=write, stderr=write)
    os.close(write)
    assert done.returncode == 7


def test_the_check_of_a_folder_leaves_nothing(tmp_path):
    check_writable(tmp_path / "new" / "deeper")
    assert list(tmp_path.iterdir()) == []
    (tmp_path / "link").symlink_to(tmp_path / "unmounted")
    with pytest.raises(InputError, match="cannot write to"):
        check_writable(tmp_path / "link" / "run")
    with pytest.raises(InputError, match="is a file"):
        check_writable(tmp_path / __file__ / "run")


def test_a_full_disk_is_refused_before_training(command, tmp_path):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (0, limits[1]))
    try:
        status, _, said = command("train", "kepler", *FLAGS, "--out", tmp_path / "run")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert (status, list(tmp_path.iterdir())) == (2, [])
    assert "choose a place that you can write to" in said
