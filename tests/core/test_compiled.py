import os
import subprocess
import sys
from pathlib import Path

import phasescope

SOURCE = Path(phasescope.__file__).parent


def test_a_kernel_runs_where_numba_has_nowhere_to_cache_it(tmp_path):
    # A file in the place of each folder stops root too, which permissions would not.
    for name in ("__pycache__", "home"):
        (tmp_path / name).touch()
    (tmp_path / "kernel.py").write_text(
        "import numba, pytest\n"
        "from phasescope.core.compiled import compiled\n"
        "def double(x): return 2 * x\n"
        "pytest.raises(RuntimeError, numba.njit(cache=True), double)\n"
        "assert compiled(nogil=True)(double)(21) == 42\n"
    )
    homeless = dict.fromkeys(("HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"), str(tmp_path / "home"))
    subprocess.run([sys.executable, tmp_path / "kernel.py"], env=os.environ | homeless, check=True)


def test_no_other_module_asks_numba_for_a_cache():
    texts = [(file.name, file.read_text("utf-8")) for file in SOURCE.rglob("*.py")]
    asking = [name for name, text in texts if "numba" in text and "cache=True" in text]
    assert asking == ["compiled.py"]
