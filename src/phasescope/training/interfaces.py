"""What plugs into the training loop: a task gives batches, and a method turns them into a loss."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum
from itertools import count
from typing import Any, ClassVar, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from phasescope.core.accelerators import upload
from phasescope.core.arrays import Floats, Ints
from phasescope.core.errors import InputError
from phasescope.core.probe import Probe

CPU = torch.device("cpu")


class Batch(NamedTuple):
    """B examples, each in one or more views. Views have one shape, and are embedded together."""

    views: tuple[Tensor, ...]
    labels: Tensor | None = None
    groups: Tensor | None = None

    def to(self, device: torch.device) -> "Batch":
        """Move the views. Labels and groups stay, as a loss may need to read them on the host."""
        return self._replace(views=tuple(upload(view, device) for view in self.views))


class BatchNeed(StrEnum):
    """What a method may ask of its data."""

    PAIRS = "two views of each example"
    CLASSES = "a class for each example"
    TRAJECTORIES = "trajectories data"

    def is_met_by(self, batch: Batch) -> bool:
        if self is BatchNeed.PAIRS:
            return len(batch.views) == 2
        # The label of a trajectory's row is its mean state.
        return batch.labels is not None and batch.labels.ndim == (
            1 if self is BatchNeed.CLASSES else 2
        )


@dataclass(frozen=True)
class Shard:
    """One process's share of every batch, and the device that it computes on."""

    rank: int = 0
    world: int = 1
    device: torch.device = CPU

    def rows(self, batch_size: int) -> slice:
        if batch_size % self.world:
            raise InputError(
                f"a batch of {batch_size} does not divide among {self.world} processes; "
                "change batch_size"
            )
        share = batch_size // self.world
        return slice(self.rank * share, (self.rank + 1) * share)


def generator(seed: int, purpose: str, index: int = 0) -> np.random.Generator:
    """An independent random stream for each purpose and each epoch or step.

    Nothing is drawn from a running generator, so a checkpoint needs no random state.
    """
    return np.random.default_rng([seed, index, *purpose.encode()])


def shuffled_batches(seed: int, examples: int, size: int, steps: int, start: int) -> Iterator[Ints]:
    """The examples of batch `start` and of all after it. A pass has `steps` batches of `size`."""
    first, skipped = divmod(start, steps)
    for number in count(first):
        order = generator(seed, "batches", number).permutation(examples)
        yield from order[: steps * size].reshape(steps, size)[skipped:]
        skipped = 0


class Task(ABC):
    """A data set, as batches and a probe.

    Attributes:
        steps_per_epoch: Batches in an epoch.
        input_shape: The shape of one example.
        probe: What is known about the probe's rows.
        probe_inputs: Those rows: a tensor, or an unshuffled DataLoader.
        description: JSON values to keep with the run, such as column names or a digest of the
            data. A resume is refused if they differ.
    """

    steps_per_epoch: int
    input_shape: tuple[int, ...]
    probe: Probe
    probe_inputs: Any
    description: Mapping[str, Any] = {}

    @abstractmethod
    def batches(self, start: int, shard: Shard) -> Iterator[Batch]:
        """The shard's rows of batch `start` and of all after it, whatever came before."""

    def probe_inputs_for(self, device: torch.device) -> Any:
        """`probe_inputs`. A task that prepares them as they are read does that on `device`."""
        return self.probe_inputs

    def scalars(self, encoder: nn.Module, embeddings: Floats) -> dict[str, float]:
        """Anything of the task's own to log beside a snapshot."""
        return {}


class Method(nn.Module, ABC):
    """An encoder and the objective that trains it. Snapshots are the encoder's outputs.

    `embed` treats rows separately and holds every parameter, while `loss` sees the whole batch and
    holds none. That split is what lets the loop spread a batch over chunks and processes.

    Attributes:
        needs: What a batch must give.
        loss_on_host: The loss is computed on the CPU, whatever the device.
    """

    needs: ClassVar[BatchNeed | None] = None
    loss_on_host: ClassVar[bool] = False

    def __init__(self, encoder: nn.Module) -> None:
        super().__init__()
        self.encoder = encoder

    def prepare(self, task: Task) -> None:
        """Called once before training, for a method that must know its data."""

    def embed(self, inputs: Tensor) -> Tensor:
        """All that the loss needs of each row."""
        return self.encoder(inputs)

    @abstractmethod
    def loss(self, views: Sequence[Tensor], batch: Batch) -> Tensor:
        """The loss, from `embed` of each view. Only the labels and groups of `batch` are set,
        and they may be on the CPU."""

    def after_step(self, pace: float) -> None:
        """Called without gradients after each update, to move a target or enforce a limit.

        `pace` is the update's learning rate as a share of the peak rate.
        """

    def scalars(self, embeddings: Floats, probe: Probe) -> dict[str, float]:
        """Anything of the method's own to log beside a snapshot."""
        return {}

    def forward(self, inputs: Tensor) -> Tensor:
        return self.embed(inputs)
