"""The criterion: what a run is judged by, and who chose each part of that."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from numbers import Integral
from typing import Any, Literal, Self, get_args

from phasescope.core.errors import InputError

Direction = Literal["higher", "lower"]
Similarity = Literal["cosine", "dot", "euclidean", "hamming"]
Precision = Literal["float32", "int8", "binary"]
Chooser = Literal["user", "model", "trainer", "default"]

VECTOR_CHOICES = ("similarity", "pooling", "truncate_dim", "precision")
CHOICES = ("metric", "better", *VECTOR_CHOICES)


@dataclass(frozen=True, kw_only=True)
class Criterion:
    """The choices by which a run is judged. One that nobody has made is None.

    Each source states what it knows, as in `Criterion.by("model", similarity="dot")`. They are
    then stacked in order of authority: `users.over(declared).over(defaults)`.

    Attributes:
        metric: A metric of the probe, such as "ndcg@10", or the name of a logged curve.
        better: Which way that metric is better.
        similarity: How two embeddings are compared.
        pooling: How the model turns its tokens into one embedding.
        truncate_dim: How many leading dimensions are judged.
        precision: The type to which embeddings are reduced before they are judged.
        chosen_by: Who made each choice that is not None. Unless it says, the user did.
    """

    metric: str | None = None
    better: Direction | None = None
    similarity: Similarity | None = None
    pooling: str | None = None
    truncate_dim: int | None = None
    precision: Precision | None = None
    chosen_by: Mapping[str, Chooser] = field(default_factory=dict)

    def __post_init__(self) -> None:
        for what, value, kind in (
            ("direction", self.better, Direction),
            ("similarity", self.similarity, Similarity),
            ("precision", self.precision, Precision),
        ):
            if value not in (None, *get_args(kind)):
                allowed = " or ".join(map(repr, get_args(kind)))
                raise InputError(f"the {what} is {value!r}; it must be {allowed}")
        width = self.truncate_dim
        if width is not None and not (isinstance(width, Integral) and width > 0):
            raise InputError(f"truncate_dim is {width!r}; it must be a whole number above 0")
        made = (name for name in CHOICES if getattr(self, name) is not None)
        object.__setattr__(self, "chosen_by", {n: self.chosen_by.get(n, "user") for n in made})

    @classmethod
    def by(cls, chooser: Chooser, **choices: Any) -> Self:
        """The choices of one source. Those that are None are left open."""
        made = {name: value for name, value in choices.items() if value is not None}
        if (better := made.get("better")) in ("max", "min"):  # As Lightning and Keras say it.
            made["better"] = "higher" if better == "max" else "lower"
        return cls(**made, chosen_by=dict.fromkeys(made, chooser))

    @property
    def sign(self) -> int:
        """The factor that turns a value of the metric into a cost, of which less is better."""
        return 1 if self.better == "lower" else -1

    def without(self, *names: str) -> Self:
        """The same, with these choices open again."""
        kept = {name: getattr(self, name) for name in self.chosen_by if name not in names}
        return type(self)(**kept, chosen_by=self.chosen_by)

    def over(self, weaker: "Criterion") -> Self:
        """These choices, with those of `weaker` wherever they are open."""
        filling = {
            name: who for name, who in weaker.chosen_by.items() if name not in self.chosen_by
        }
        if weaker.metric and self.metric not in (None, weaker.metric):
            filling.pop("better", None)  # A direction belongs to the metric that it came with.
        choices = {name: getattr(weaker, name) for name in filling}
        choices |= {name: getattr(self, name) for name in self.chosen_by}
        return type(self)(**choices, chosen_by={**filling, **self.chosen_by})
