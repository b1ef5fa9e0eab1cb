"""The manual's examples run, and its links and commands are real."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

from phasescope.cli import COMMANDS

ROOT = Path(__file__).parents[1]
PAGES = [*sorted(ROOT.glob("*.md")), *sorted((ROOT / "docs").rglob("*.md"))]


def python_of(page):
    return "\n".join(re.findall(r"^```python\n(.*?)^```", page.read_text(), re.S | re.M))


# The tutorials have tests of their own.
WITH_PYTHON = [page for page in PAGES if python_of(page) and page.parent.name != "tutorials"]


@pytest.mark.slow
@pytest.mark.parametrize("page", WITH_PYTHON, ids=lambda page: page.name)
def test_a_pages_python_runs_from_top_to_bottom(page, tmp_path):
    (tmp_path / "page.py").write_text(python_of(page))
    command = [sys.executable, "page.py"]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr


def test_links_lead_to_files_and_headings():
    for page in PAGES:
        for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            file = page.parent / target if target else page
            assert file.exists(), f"{page.name} links to {target}"
            if anchor:
                headings = re.findall(r"^#+ (.*)", file.read_text().lower(), re.M)
                slugs = [re.sub(r"[^\w -]", "", text).replace(" ", "-") for text in headings]
                assert anchor in slugs, f"{page.name} links to {target}#{anchor}"


@pytest.mark.parametrize("name", COMMANDS)
def test_the_flags_shown_exist(command, name):
    _, usage, _ = command(name, "--help")
    text = "\n".join(page.read_text() for page in PAGES).replace("\\\n", " ")
    shown = " ".join(re.findall(rf"phasescope {name}\b([^`\n#]*)", text))
    assert set(re.findall(r"--[\w-]+", shown)) <= set(re.findall(r"--[\w-]+", usage))
