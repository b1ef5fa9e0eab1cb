"""Hearing the calls of a trainer's method, where its callbacks are told too little."""

from collections.abc import Callable
from typing import Any

Listener = Callable[[tuple[Any, ...], dict[str, Any], Any], None]


class Tap:
    """Stands in for one object's method, and tells listeners each call's arguments and result."""

    def __init__(self, owner: Any, name: str) -> None:
        self.__wrapped__ = getattr(owner, name)
        self._owner, self._name, self._was_own = owner, name, name in vars(owner)
        self._listeners: list[Listener] = []

    @classmethod
    def listen(cls, owner: Any, name: str, listener: Listener) -> Callable[[], None]:
        """Start listening, and return the function that stops it."""
        tap = vars(owner).get(name)
        if not isinstance(tap, cls):
            setattr(owner, name, tap := cls(owner, name))
        tap._listeners.append(listener)
        return lambda: tap._remove(listener)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        result = self.__wrapped__(*args, **kwargs)
        for listener in self._listeners:
            listener(args, kwargs, result)
        return result

    def _remove(self, listener: Listener) -> None:
        self._listeners.remove(listener)
        if not self._listeners and vars(self._owner).get(self._name) is self:
            delattr(self._owner, self._name)
            if self._was_own:
                setattr(self._owner, self._name, self.__wrapped__)
