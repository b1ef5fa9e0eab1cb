"""A training history: the one form in which run folders and users' files reach the analysis."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import KW_ONLY, dataclass, field, replace
from pathlib import Path
from typing import NamedTuple, Protocol

import numpy as np

from phasescope.core.arrays import Floats
from phasescope.core.criterion import Criterion
from phasescope.core.probe import Probe
from phasescope.core.training_set import TrainingSet


class Snapshots(Protocol):
    """N×d arrays in time order: a T×N×d array, a list, or something that loads them on demand."""

    def __len__(self) -> int: ...
    def __getitem__(self, index: int, /) -> Floats: ...
    def __iter__(self) -> Iterator[Floats]: ...


@dataclass(frozen=True)
class LazySnapshots:
    """Snapshots that `load` fetches one at a time, so that together they may exceed memory."""

    count: int
    load: Callable[[int], Floats]

    def __len__(self) -> int:
        return self.count

    def __getitem__(self, index: int, /) -> Floats:
        return self.load(range(self.count)[index])

    def __iter__(self) -> Iterator[Floats]:
        return map(self.load, range(self.count))


class Curve(NamedTuple):
    """One quantity over time. Steps increase strictly."""

    steps: Floats
    values: Floats


class Store(NamedTuple):
    """A place to cache measurements, and the means to tell whether they still apply.

    Attributes:
        folder: It need not exist, nor be writable.
        fingerprint: For a snapshot's index, a text that changes whenever its content does.
    """

    folder: Path
    fingerprint: Callable[[int], str]


class Training(NamedTuple):
    """What a run holds of its training data.

    Attributes:
        facts: What was found by reading all of it.
        sample: A fixed sample of its rows, embedded as the probe is.
        checked: More of its rows, embedded at a few steps to look for wrong ones.
        probe: The name of this layer's probe in `facts`.
    """

    facts: TrainingSet | None = None
    sample: "History | None" = None
    checked: "History | None" = None
    probe: str = ""


@dataclass(frozen=True, eq=False)
class History:
    """One layer of one training run, with its logged curves. A log alone has no snapshots.

    Attributes:
        name: What to call the run.
        unit: What a step is: "epoch", "step", or "snapshot" where the source has no steps.
        steps: The time of each snapshot, strictly increasing.
        snapshots: Embeddings of the probe. Those of a run that diverged may hold NaN.
        probe: What is known about the rows.
        scalars: Logged curves by name. Those of a run that diverged may hold NaN or infinity.
        paired: Whether row i is the same example in every snapshot.
        rate_changes: Steps at which the learning rate is known to have jumped.
        weight_steps: Steps whose weights were kept.
        notes: Sentences on how the source was understood.
        loss_name: The name of the training loss among the scalars, if it is there.
        layer: Which layer or probe of the run this is, where the run names them.
        checkpoints: Where the weights of a step lie, for those of `weight_steps` that say.
        epoch_ends: Steps at which an epoch is known to have ended, where the unit is finer.
        store: Where measurements of the snapshots may be kept for next time.
        criterion: What the model, the trainer or whoever recorded the run said to judge it by.
        trainers_best: The step whose weights the trainer itself kept as its best.
        validation: Curves that are known to be of held-out data, whatever their names.
        files: The files that it was read from, which saving a result must not replace.
        training: What is known of the data that it was trained on.
    """

    name: str
    unit: str = "step"
    steps: Floats = field(default_factory=lambda: np.empty(0))
    snapshots: Snapshots = ()
    probe: Probe = field(default_factory=Probe)
    scalars: Mapping[str, Curve] = field(default_factory=dict)
    paired: bool = True
    rate_changes: tuple[float, ...] = ()
    weight_steps: tuple[float, ...] = ()
    notes: tuple[str, ...] = ()
    _: KW_ONLY
    loss_name: str = "loss"
    layer: str = ""
    checkpoints: Mapping[float, str] = field(default_factory=dict)
    epoch_ends: tuple[float, ...] = ()
    store: Store | None = None
    criterion: Criterion = field(default_factory=Criterion)
    trainers_best: float | None = None
    validation: tuple[str, ...] = ()
    files: tuple[Path, ...] = ()
    training: Training | None = None

    def without_examples(self) -> "History":
        """Without the texts, ids and images of the probe and of the training data."""
        if training := self.training:
            facts, sample, checked, probe = training
            training = Training(
                facts and facts.without_examples(),
                sample and sample.without_examples(),
                checked and checked.without_examples(),
                probe,
            )
        return replace(self, probe=self.probe.without_examples(), training=training)
