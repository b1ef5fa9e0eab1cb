"""Reads pickles of plain values and integer arrays without running any of their code.

NumPy's own constructors are not safe to hand to a pickle, so stand-ins take their place.
"""

import io
import pickle
from typing import Any

import numpy as np
from numpy.typing import NDArray


def unpickle_table(content: bytes) -> dict[str, Any]:
    """A pickled dictionary with string keys. Raises UnpicklingError for anything else."""
    try:
        table = _Unpickler(io.BytesIO(content), encoding="bytes").load()
        return {
            _text(key): value.array if isinstance(value, _Array) else value
            for key, value in table.items()
        }
    except Exception as error:  # A damaged pickle can raise nearly anything.
        raise pickle.UnpicklingError(str(error) or type(error).__name__) from error


def _text(value: str | bytes) -> str:
    return value.decode() if isinstance(value, bytes) else value


class _IntegerType:
    def __init__(self, code: str | bytes, *flags: object) -> None:
        self.dtype = np.dtype(_text(code))
        if self.dtype.kind not in "iu":
            raise pickle.UnpicklingError(f"it holds an array of {self.dtype}, not of integers")

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        self.dtype = self.dtype.newbyteorder(_text(state[1]))  # type: ignore[arg-type]


class _Array:
    def __init__(self, *ignored: object) -> None:
        self.array: NDArray[Any] = np.empty(0)

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        _, shape, kind, is_fortran, content = state
        self.array = _from_buffer(content, kind, shape, "F" if is_fortran else "C")


def _from_buffer(content: bytes, kind: _IntegerType, shape: Any, order: Any) -> NDArray[Any]:
    return np.frombuffer(content, kind.dtype).reshape(shape, order=order)


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        match module.replace("numpy._core", "numpy.core"), name:
            case ("numpy", "ndarray") | ("numpy.core.multiarray", "_reconstruct"):
                return _Array
            case "numpy", "dtype":
                return _IntegerType
            case "numpy.core.numeric", "_frombuffer":
                return _from_buffer
            case "numpy.core.multiarray", "scalar":
                return lambda kind, content: _from_buffer(content, kind, (), "C").item()
            case "_codecs", "encode":  # How Python 3 writes bytes in protocol 2.
                return lambda text, encoding: text.encode("latin-1")
        raise pickle.UnpicklingError(f"it asks to run {module}.{name}")
