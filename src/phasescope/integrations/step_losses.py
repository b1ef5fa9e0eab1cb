"""The training loss of every step, without making the host wait for the device at every step."""

from typing import Any

import torch

# One wait in this many steps costs little, and a fault in the loss is still heard of soon.
_STEPS_A_TRANSFER = 10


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
