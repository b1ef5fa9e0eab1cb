"""Hearing what a trainer does not tell its callbacks, such as each step's loss, at little cost."""

from collections.abc import Callable
from typing import Any

import torch

Listener = Callable[[tuple[Any, ...], dict[str, Any], Any], None]

# One wait in this many steps costs little, and a fault in the loss is still heard of soon.
_STEPS_A_TRANSFER = 10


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


class StepLosses:
    """Keeps losses on their device, and brings them over together."""

    def __init__(self) -> None:
        self._parts: list[torch.Tensor] = []
        self._steps: list[tuple[int, torch.Tensor | None, Any]] = []

    @property
    def is_full(self) -> bool:
        return len(self._steps) >= _STEPS_A_TRANSFER

    def add(self, loss: Any) -> None:
        """Take one batch's loss. A step has several when gradients are accumulated."""
        if torch.is_tensor(loss):
            self._parts.append(loss.detach().to(torch.float32, copy=True).mean())

    def end_step(self, step: int, *, rate: Any = None, scale: float | None = None) -> None:
        """The step's loss is the sum of its batches' losses, or their mean times `scale`."""
        parts, self._parts, loss = self._parts, [], None
        if parts:
            loss = torch.stack(parts).sum() * (1 if scale is None else scale / len(parts))
        # A scheduler changes a rate that is a tensor in place.
        self._steps.append((step, loss, rate.clone() if torch.is_tensor(rate) else rate))

    def take(self) -> list[tuple[int, dict[str, Any]]]:
        """Each step that has ended since the last call, with its scalars."""
        steps, self._steps = self._steps, []
        known = [loss for _, loss, _ in steps if loss is not None]
        values = iter(torch.stack(known).tolist() if known else [])
        return [
            (step, {"loss": None if loss is None else next(values), "lr": rate})
            for step, loss, rate in steps
        ]
