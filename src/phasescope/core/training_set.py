"""What was found on reading a run's training data. See docs/guide/training-data.md."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

# A key of `Probe.extras`, in a sample of training data: each example's row in the whole set.
ROW_NUMBERS = "training_rows"


class Leak(NamedTuple):
    """The part of one probe that is in the training data.

    Attributes:
        examples: Its rows, queries or scored pairs, as `Probe.leaked` counts them.
        rows: The same, as rows of the table that the probe was read from, counted from 0.
        among: How many examples it has in all.
    """

    examples: list[int]
    rows: list[int]
    among: int


class Duplicate(NamedTuple):
    """Training rows that contradict each other.

    Attributes:
        kind: "labels" for one example with several labels. "document" for one document of several
            queries, which a batch then counts as a wrong answer to its own query.
        rows: The first few of them, counted from 0.
        copies: How many there are.
        name: The example or the document, or "" if it is not to be shown.
        labels: The labels that it has.
    """

    kind: Literal["labels", "document"]
    rows: list[int]
    copies: int
    name: str
    labels: list[str]


@dataclass(frozen=True, eq=False)
class TrainingSet:
    """The facts that take a pass over all training rows, and no model.

    Attributes:
        source: What to call the data.
        rows: How many rows were read.
        leaks: For each probe that could be compared with them, by its name, what it shares.
        duplicates: The largest groups of duplicates.
        duplicated: For each kind of duplicate, how many rows are in all such groups.
        names: For the embedded rows that suspects refer to, their texts or their files' names.
            No other training text is kept.
        thumbnails: For those names that are of images, height×width×3 bytes.
    """

    source: str
    rows: int
    leaks: Mapping[str, Leak] = field(default_factory=dict)
    duplicates: tuple[Duplicate, ...] = ()
    duplicated: Mapping[str, int] = field(default_factory=dict)
    names: Mapping[int, str] = field(default_factory=dict)
    thumbnails: Mapping[str, NDArray[np.uint8]] = field(default_factory=dict)

    def after(self, earlier: "TrainingSet") -> Self:
        """With the leaks of the data that the same model was trained on before."""
        leaks = dict(self.leaks)
        for name, old in earlier.leaks.items():
            new = leaks.get(name, old)
            examples, rows = {*old.examples, *new.examples}, {*old.rows, *new.rows}
            leaks[name] = Leak(sorted(examples), sorted(rows), new.among)
        return replace(self, leaks=leaks)

    def without_examples(self) -> Self:
        duplicates = tuple(one._replace(name="") for one in self.duplicates)
        return replace(self, duplicates=duplicates, names={}, thumbnails={})
