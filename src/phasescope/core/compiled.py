"""Compiling kernels with numba, on installs that may have nowhere to keep the result."""

from collections.abc import Callable
from typing import Any, TypeVar

from numba import njit

Kernel = TypeVar("Kernel", bound=Callable[..., Any])


def compiled(**options: Any) -> Callable[[Kernel], Kernel]:
    """`numba.njit(**options)`, with the machine code cached on disk if any folder can hold it.

    numba tries $NUMBA_CACHE_DIR, the package's own folder and the user's home. A container often
    has none that is writable. Each process then compiles the kernel on its first call.
    """

    def decorate(kernel: Kernel) -> Kernel:
        try:
            return njit(cache=True, **options)(kernel)
        except RuntimeError:  # numba has no narrower error for this, and compiles nothing yet.
            return njit(**options)(kernel)

    return decorate
