"""What a measurement is given: its scale, its data, and work that it shares with others."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Literal, TypeVar, get_args

from phasescope.core.errors import InputError
from phasescope.papers.storage import Data, load_data, save_data

if TYPE_CHECKING:
    from phasescope.recording import Run
    from phasescope.training.config import Config

Scale = Literal["quick", "standard", "paper"]
SCALES: tuple[Scale, ...] = get_args(Scale)

T = TypeVar("T")


class MissingData(InputError):
    """An experiment lacks its data set. The message says how to get it."""


@dataclass(frozen=True)
class Context:
    """The surroundings of a measurement.

    Attributes:
        scale: How large to make it.
        out: The folder of results, common to all experiments and scales.
        data: The folder given as `--data`.
        say: Shows a line of progress.
    """

    scale: Scale
    out: Path
    data: Path | None = None
    say: Callable[[str], None] = lambda line: None

    def pick(self, *, quick: T, standard: T, paper: T) -> T:
        """The value for this scale."""
        return {"quick": quick, "standard": standard, "paper": paper}[self.scale]

    def train(self, config: "Config") -> "Run":
        """The finished run of `config`: reused, resumed or begun, whichever experiment asks."""
        from phasescope.papers.shared_runs import finished_run

        return finished_run(config, self.out / "runs", self.say)

    def shared(self, name: str) -> Path:
        """A path for work, such as a sweep, that this scale's experiments have in common."""
        return self.out / self.scale / "shared" / name

    def cached(self, name: str, compute: Callable[[], Data]) -> Data:
        """A part of a measurement, computed once a scale, so that an interruption keeps it."""
        path = self.shared(f"{name}.npz")
        if not path.exists():
            self.say(name)
            save_data(path, compute())
        return load_data(path)
