"""Keeping our own failures out of another library's training loop."""

import logging
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

logger = logging.getLogger(__name__)


class Guard:
    """Turns an exception into a warning, once for each kind. Those of a user's hook get through.

    The warnings are logged, since a filter can turn those of `warnings` into exceptions.
    """

    def __init__(self) -> None:
        self._failures: Counter[tuple[str, str]] = Counter()
        self._users_own: Exception | None = None

    @contextmanager
    def losing(self, what: str, step: int, *, refuse: Any = ()) -> Iterator[None]:
        """Run a block whose failure costs `what`. Exceptions of the type `refuse` are raised."""
        try:
            yield
        except Exception as error:
            if error is self._users_own or isinstance(error, refuse):
                raise
            kind = what, type(error).__name__
            self._failures[kind] += 1
            if self._failures[kind] == 1:
                message = "phasescope could not record %s at step %d, and training goes on. %s: %s"
                logger.warning(message, what, step, kind[1], error)
                logger.debug("The failure's traceback:", exc_info=True)

    def passing(self, hook: Callable[[Any], object] | None) -> Callable[[Any], object] | None:
        """A user's hook, wrapped so that it can still end the training by raising."""
        if hook is None:
            return None

        def call(news: Any) -> None:
            try:
                hook(news)
            except Exception as error:
                self._users_own = error
                raise

        return call

    def sum_up(self) -> None:
        """Say how often the failures recurred."""
        for (what, kind), count in self._failures.items():
            if count > 1:
                logger.warning("phasescope failed %d times to record %s (%s).", count, what, kind)
        self._failures.clear()
