import sys

import pytest

from phasescope.checkpoints.functions import import_function, version_of

FILES = {
    "own_builder.py": "def build():\n    from own_parts.body import WIDTH\n",
    "own_parts/body.py": "from . import head\nfrom .sizes import WIDTH\n",
    "own_parts/head.py": "import own_builder\n",
    "own_parts/sizes.py": "WIDTH = 8\n",
    "own_parts/unused.py": "",
}


@pytest.mark.parametrize("edited", FILES)
def test_an_edit_to_any_file_that_a_function_imports_makes_a_new_version(
    tmp_path, monkeypatch, edited
):
    (tmp_path / "own_parts").mkdir()
    for name, text in FILES.items():
        (tmp_path / name).write_text(text)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delitem(sys.modules, "own_builder", raising=False)
    build = import_function("own_builder:build", "--load")
    before = version_of(build)
    (tmp_path / edited).write_text(FILES[edited] + "DEPTH = 2\n")
    assert (version_of(build) == before) == edited.endswith("unused.py")
