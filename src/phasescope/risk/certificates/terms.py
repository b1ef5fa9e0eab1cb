"""What a certificate assumes, and what it says."""

from dataclasses import dataclass
from typing import get_args

from phasescope.core.errors import InputError, PhasescopeError
from phasescope.risk.checks import check_choice, check_count, check_delta, check_positive
from phasescope.risk.estimate import Design
from phasescope.risk.loss import TupleLoss
from phasescope.risk.sample import LARGEST_SIMILARITY, Sample

# Rows that were scaled to a length in float32 miss it a little. The ceiling allows for as much.
NORM_SLACK = 1 + 1e-5


class CertificateError(PhasescopeError, RuntimeError):
    """Two valid limits contradict each other, so one of them has failed."""


@dataclass(frozen=True)
class Certificate:
    """The risk lies in [low, high] with probability at least 1 − delta, at any sample size.

    That holds if the rows were sampled as `design` says, and were held out from every choice of
    encoder and setting. `ceiling` is the largest possible loss.
    """

    low: float
    high: float
    delta: float
    design: Design
    method: str
    chance: float
    ceiling: float

    @property
    def vacuous(self) -> bool:
        """Whether it fails to show that the encoder beats chance."""
        return self.high >= self.chance


@dataclass(frozen=True)
class Terms:
    """What the user declares, before looking at the rows.

    Attributes:
        design: How the rows were sampled; None if not declared.
        delta: The probability that an interval may miss.
        norm_bound: A limit on the length of the embedding of any possible input.
        seed: Seeds the shuffles and any sampling.
    """

    design: Design | None = None
    delta: float = 0.05
    norm_bound: float | None = None
    seed: int = 0

    def __post_init__(self) -> None:
        if self.design is not None:
            check_choice("the design", self.design, get_args(Design))
        check_delta(self.delta)
        check_count("the seed", self.seed, least=0)
        if self.norm_bound is not None:
            check_positive("the norm bound", self.norm_bound)

    def ceiling(self, loss: TupleLoss, k: int) -> float:
        return loss.ceiling(k, None if self.norm_bound is None else self.norm_bound * NORM_SLACK)

    def check(self, sample: Sample, loss: TupleLoss) -> None:
        """Refuse a sample that breaks these terms, or terms too weak for a certificate."""
        lengths = sample.norms.max(axis=0)
        if self.norm_bound is not None and lengths.max() > self.norm_bound * NORM_SLACK:
            raise InputError(
                f"row {lengths.argmax()} (counting from 0) has length {lengths.max():.6g}, above "
                f"the norm bound {self.norm_bound:g}; the bound must hold for every possible input"
            )
        if self.design == "stratified" and sample.classes.paired:
            raise InputError("query–document pairs have no classes to stratify; use design 'iid'")
        if self.design and not self.ceiling(loss, sample.classes.k) <= LARGEST_SIMILARITY:
            raise InputError(
                f"the {loss.name} loss has no usable ceiling, and the largest norm in a sample "
                "does not bound the next; normalize, declare a norm bound, soft-clip the loss, "
                "or use the zero-one loss"
            )
