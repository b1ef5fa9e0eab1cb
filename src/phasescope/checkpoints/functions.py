"""The user's own functions, which a command line names as MODULE:FUNCTION."""

import ast
import hashlib
import inspect
import marshal
import sys
import textwrap
from collections.abc import Callable, Iterator
from functools import partial, reduce
from importlib import import_module
from itertools import product
from pathlib import Path
from typing import Any

from phasescope.core.errors import InputError

Function = Callable[..., Any]


def import_function(name: str | Function | None, flag: str) -> Function | None:
    """Import `package.module:function` or `path/to/file.py:function`.

    Modules are also looked for in the working directory, as `python -m` does.
    """
    if not isinstance(name, str):
        return name
    module, _, attribute = name.rpartition(":")
    if not module or not attribute:
        raise InputError(f"{flag} takes MODULE:FUNCTION, such as model.py:build, not {name!r}")
    folder = Path.cwd()
    if module.endswith(".py"):
        file = Path(module).expanduser().absolute()
        if not file.is_file():
            raise InputError(f"{flag} names the file {module}, which does not exist")
        folder, module = file.parent, file.stem
    if str(folder) not in sys.path:  # It stays, since the function may import its neighbours late.
        sys.path.insert(0, str(folder))
    try:
        function = reduce(getattr, attribute.split("."), import_module(module))
    except (Exception, SystemExit) as error:  # A training script may parse its command line.
        raise InputError(f"{flag} {name} cannot be imported: {describe(error)}") from error
    if not callable(function):
        raise InputError(f"{flag} {name} is a {type(function).__name__}, not a function")
    return function


def needs_argument(function: Function) -> bool:
    try:
        inspect.signature(function).bind()
    except TypeError:
        return True
    return False


def version_of(function: Any) -> str:
    """A text that changes when the file of a function is edited, or a file that it imports."""
    if isinstance(function, partial):
        return f"{version_of(function.func)} {function.args} {function.keywords}"
    if not hasattr(function, "__qualname__"):  # An object that can be called, as a transform is.
        return f"{version_of(type(function))} {vars(function)}"
    try:
        code = b"".join(file.read_bytes() for file in _files_of(function))
    except (OSError, TypeError):  # It was defined in a notebook.
        code = marshal.dumps(getattr(function, "__code__", id(function)), 2)
    held = [cell.cell_contents for cell in getattr(function, "__closure__", None) or ()]
    return f"{function.__qualname__} {hashlib.sha256(code + repr(held).encode()).hexdigest()}"


def _files_of(function: Function) -> list[Path]:
    """The file that defines a function, and the user's own files that it imports, at any depth."""
    files = [Path(inspect.getfile(function))]
    if "site-packages" in files[0].parts:
        return files
    roots = [*(each for each in files[0].parents if not (each / "__init__.py").is_file())][:1]
    for file in files:
        for path in _imported_by(file, [*roots, Path.cwd()]):
            both = path.with_suffix(".py"), path / "__init__.py"
            files += [each for each in both if each not in files and each.is_file()]
    return files


def _imported_by(file: Path, roots: list[Path]) -> Iterator[Path]:
    """Where the modules that a file imports would lie. Imports within functions count too."""
    try:
        nodes = ast.walk(ast.parse(file.read_bytes()))
    except (SyntaxError, ValueError):  # It is compiled, or cannot have been imported.
        return
    for node in nodes:
        if isinstance(node, ast.Import | ast.ImportFrom):
            package, level = getattr(node, "module", None) or "", getattr(node, "level", 0)
            for alias, root in product(node.names, file.parents[level - 1 : level] or roots):
                parts = f"{package}.{alias.name}".strip(".").split(".")
                yield from (root.joinpath(*parts[: end + 1]) for end in range(len(parts)))


def describe(error: BaseException) -> str:
    """An error from someone else's code, as one short line."""
    if isinstance(error, InputError):
        return str(error)
    message = textwrap.shorten(str(error), 200, placeholder=" …")
    return f"{type(error).__name__}: {message}".rstrip(".: ")
