"""Commands on awkward machines: narrow encodings, closed pipes, and nowhere to write."""

import io
import os
import resource
import subprocess
import sys

import pytest

from phasescope import InputError, load_config
from phasescope.cli.output import print_findings
from phasescope.cli.streams import forgiving_streams
from phasescope.recording.output import check_writable
from tests.training.small import FLAGS


def printed_in(encoding, monkeypatch, show):
    stream = io.TextIOWrapper(io.BytesIO(), encoding=encoding)
    monkeypatch.setattr(sys, "stdout", stream)
    with forgiving_streams():
        show()
    assert (sys.stdout, stream.errors) == (stream, "strict")
    return stream.buffer.getvalue()


@pytest.mark.parametrize(
    ("encoding", "expected"),
    [
        ("utf-8", "α ≤ −1, R² of E₊ in 实"),
        ("cp1252", r"alpha <= -1, R² of E+ in \u5b9e"),
        ("ascii", r"alpha <= -1, R2 of E+ in \u5b9e"),
    ],
)
def test_what_an_encoding_lacks_is_spelled_out(monkeypatch, encoding, expected):
    shown = printed_in(
        encoding, monkeypatch, lambda: print_findings("α ≤ −1, R² of E₊ in 实", "", {})
    )
    assert shown.decode(encoding).strip() == expected


def test_a_file_name_that_the_locale_cannot_read_keeps_its_bytes(monkeypatch):
    name = "实验.npy".encode()
    shown = printed_in("ascii", monkeypatch, lambda: print(name.decode("ascii", "surrogateescape")))
    assert shown.strip() == name


def test_a_printed_config_reads_back_from_any_code_page(monkeypatch, command, tmp_path):
    arguments = ("train", "trajectories", "--data", "α é 实.csv", "--print-config")
    file = tmp_path / "mine.toml"
    file.write_bytes(printed_in("cp1252", monkeypatch, lambda: command(*arguments)))
    assert load_config(file).data.path == "α é 实.csv"


def test_work_goes_on_when_the_reader_has_gone():
    script = (
        "from phasescope.cli.output import note, print_json, stdout\n"
        "from phasescope.cli.streams import forgiving_streams\n"
        "with forgiving_streams():\n"
        "    stdout.print('a'); note('b'); print_json({'c': 'c' * 10**5})\n"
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
