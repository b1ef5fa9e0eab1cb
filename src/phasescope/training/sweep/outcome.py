"""What a sweep keeps of each run: a few times and one curve, small enough to hold thousands."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Self

from phasescope.analysis import Analyzer
from phasescope.core.atomic import write_atomically
from phasescope.recording import Run
from phasescope.training.sweep.stopping import StopRule, largest_transition

__all__ = ["Outcome", "RunTimes", "StopRule"]

_FILE = Path("derived", "outcome.json")
# Raise this when the detector's answers change, so that one table never mixes two detectors.
_VERSION = 4


@dataclass(frozen=True)
class RunTimes:
    """The times of one finished run, in epochs. None means that it had not happened by `end`.

    Attributes:
        end: The last snapshot.
        transition: The detector's largest transition, found without labels.
        passage: When the order parameter's R² passed its threshold, by the paper's rule.
        order_parameter: That latent's name and threshold, if the probe has one.
        steps: The time of each snapshot.
        r2: The order parameter's R² at each of them, if there is one.
        version: Which version of the detector measured it.
    """

    end: float
    transition: float | None
    passage: float | None
    order_parameter: tuple[str, float] | None
    steps: list[float]
    r2: list[float]
    version: int = 1

    @classmethod
    def of(cls, run: Run) -> Self:
        """Measure a run with the analyzer that also makes its own report, so that both agree."""
        history = run.history()
        analyzer = Analyzer(history)
        analyzer.catch_up(history, thorough=False)
        seen = analyzer.observe()
        largest, rule, r2 = largest_transition(seen.detection), seen.rule, seen.order_parameter
        analyzer.save()
        return cls(
            end=run.steps[-1],
            transition=largest.at if largest else None,
            passage=rule.at if rule else None,
            order_parameter=(rule.latent, rule.level) if rule else None,
            steps=list(run.steps),
            r2=[] if r2 is None else r2.values.round(4).tolist(),
            version=_VERSION,
        )

    @property
    def is_current(self) -> bool:
        """Whether these times come from this version of the detector."""
        return self.version == _VERSION

    @classmethod
    def load(cls, folder: Path) -> Self | None:
        """The times saved in a run folder, or None if the run is not known to be finished."""
        try:
            fields = json.loads((folder / _FILE).read_bytes())
            order_parameter = fields.pop("order_parameter")
            return cls(**fields, order_parameter=order_parameter and tuple(order_parameter))
        except (OSError, ValueError, TypeError, KeyError, AttributeError):
            return None

    def save(self, folder: Path) -> None:
        """Mark the run in `folder` as finished."""
        write_atomically(folder / _FILE, json.dumps(asdict(self)))


Outcome = RunTimes
"""Another name for `RunTimes`, which released programs import."""
