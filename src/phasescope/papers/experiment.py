"""What an experiment is: a measurement, figures of it, claims, and their verdicts."""

from collections.abc import Callable, Mapping
from dataclasses import KW_ONLY, dataclass
from enum import StrEnum
from pathlib import Path
from typing import Any, NamedTuple

from matplotlib.figure import Figure

from phasescope.papers.context import SCALES, Context, Data, Scale


class Paper(StrEnum):
    """Where a claim comes from."""

    TRANSITIONS = "Phase Transitions in Contrastive Learning"
    GENERALIZATION = "Generalization Analysis for Supervised Contrastive Representation Learning"
    NEITHER = "Questions that the papers leave open"


class Ruling(StrEnum):
    """What a measurement says of a claim."""

    HOLDS = "holds"
    DIFFERS = "differs"
    NOT_RUN = "not run at this scale"


class Cause(StrEnum):
    """Why a claim and our measurement of it differ."""

    PAPER = "the paper"
    SCALE = "our scale"
    UNKNOWN = "unknown"


class Finding(NamedTuple):
    """The result of a rule: whether it was met (None: cannot tell), and the figures, in words."""

    holds: bool | None
    measured: str


@dataclass(frozen=True)
class Claim:
    """One statement and the rule that decides it, written down before anything is measured.

    Attributes:
        source: Where the paper makes it: "Figure 6", "Figures 4, 5", "Theorem 5.1", "Section 3.4".
        statement: What is claimed, in one sentence.
        rule: What the measurement must show for the claim to hold, with its thresholds.
        judge: The rule as code.
        needs: The smallest scale that is large enough for a verdict.
        ours: Whether it is our own correction, variant or question, and not a paper's claim.
        cause: What to blame if it differs. The paper is blamed only for what can be proved wrong,
            and our scale wherever the run is smaller than the paper's in a way that may matter.
        why: The reason for that, in a sentence or two.
    """

    source: str
    statement: str
    rule: str
    judge: Callable[[Data], Finding]
    needs: Scale = "standard"
    _: KW_ONLY
    ours: bool = False
    cause: Cause = Cause.UNKNOWN
    why: str = ""

    def decide(self, data: Data, scale: Scale) -> "Judgement":
        """The verdict and the measured figures, which a scale too small to judge still gives."""
        holds, measured = self.judge(data)
        if holds is None or SCALES.index(scale) < SCALES.index(self.needs):
            return Judgement(self, Ruling.NOT_RUN, measured)
        if holds:
            return Judgement(self, Ruling.HOLDS, measured)
        # At its own size a paper's claim has no such excuse. A question of ours may need more.
        if self.cause is Cause.SCALE and scale == "paper" and not self.ours:
            return Judgement(self, Ruling.DIFFERS, measured, Cause.UNKNOWN)
        return Judgement(self, Ruling.DIFFERS, measured, self.cause, self.why)


class Judgement(NamedTuple):
    """A claim, its verdict, and the figures behind that. One that differs has a `cause`."""

    claim: Claim
    verdict: Ruling
    measured: str
    cause: Cause | None = None
    why: str = ""

    def to_json(self) -> dict[str, Any]:
        return {
            "source": self.claim.source,
            "statement": self.claim.statement,
            "rule": self.claim.rule,
            "measured": self.measured,
            "verdict": self.verdict.value,
            "ours": self.claim.ours,
            "cause": self.cause and self.cause.value,
            "why": self.why or None,
        }


class Size(NamedTuple):
    """An experiment at one scale: its rough time on one core or GPU, and what is run, in words."""

    seconds: float
    description: str


@dataclass(frozen=True)
class Experiment:
    """Only `measure` costs time. Figures and verdicts are made from the data that it saved.

    Attributes:
        name: Its area, a hyphen and a word or two: "linear-plateaus".
        title: One line for the list.
        paper: Where its claims come from.
        sizes: One for each scale that it has. Saved data are reused while the description stays.
        measure: Runs the real code.
        figures: By file name, a function that draws the data on an empty, styled figure.
        claims: What the data decide.
        data_set: The data that it reads from `--data`, if any.
    """

    name: str
    title: str
    paper: Paper
    sizes: Mapping[Scale, Size]
    measure: Callable[[Context], Data]
    figures: Mapping[str, Callable[[Data, Figure], None]]
    claims: tuple[Claim, ...]
    data_set: str | None = None

    def to_json(self) -> dict[str, Any]:
        """Its entry in the list, as plain values."""
        return {
            "name": self.name,
            "title": self.title,
            "sources": list(dict.fromkeys(claim.source for claim in self.claims)),
            "data_set": self.data_set,
            "sizes": {scale: size._asdict() for scale, size in self.sizes.items()},
        }


@dataclass(frozen=True)
class ExperimentResult:
    """What an experiment showed at one scale.

    One that was not measured has no folder, and a `failure` if more than its data set was at fault.
    """

    experiment: Experiment
    scale: Scale
    judgements: tuple[Judgement, ...]
    folder: Path | None = None
    seconds: float | None = None
    failure: str | None = None

    @property
    def size(self) -> str:
        """What this scale runs, in words."""
        return self.experiment.sizes[self.scale].description

    @property
    def command(self) -> str:
        """The command line that gives this result."""
        scale = "" if self.scale == "standard" else f" --scale {self.scale}"
        data = " --data DIR" if self.experiment.data_set else ""
        return f"phasescope reproduce {self.experiment.name}{scale}{data}"

    @property
    def figures(self) -> list[Path]:
        """The PNG files. Each has a PDF beside it."""
        if self.folder is None:
            return []
        return [self.folder / f"{name}.png" for name in self.experiment.figures]

    def to_json(self) -> dict[str, Any]:
        """The result as plain values."""
        return {
            "name": self.experiment.name,
            "scale": self.scale,
            "size": self.size,
            "seconds": self.seconds,
            "figures": [str(path) for path in self.figures],
            "claims": [judgement.to_json() for judgement in self.judgements],
        }
