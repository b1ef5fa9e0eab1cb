"""Adding the training data to a scan's run folder: its facts, and the embeddings of its rows."""

from collections.abc import Callable, Container
from dataclasses import dataclass, replace
from pathlib import Path

from phasescope.analysis.scoring import MOST_ROWS
from phasescope.analysis.training_data import FRACTIONS, telling_steps
from phasescope.checkpoints.folder import ScanFolder
from phasescope.core.training_set import TrainingSet
from phasescope.readers.training import Sample, Survey
from phasescope.recording import Output, Recorder, Run
from phasescope.recording.examples import UNNAMED
from phasescope.recording.folder import RunFolder
from phasescope.result import analyze


@dataclass(frozen=True, eq=False)
class TrainingScan:
    """A small sample is embedded with every checkpoint, for the gap. All rows that can be afforded
    are embedded with a few early ones, for the suspects.

    Attributes:
        with_examples: Whether the suspects and duplicates keep their texts and images.
    """

    scan: ScanFolder
    survey: Survey
    with_examples: bool

    @property
    def work(self) -> int:
        """At most how many checkpoints `update` will load."""
        return (len(self.scan.series.checkpoints) + len(FRACTIONS)) * (self._most > 0)

    def update(self, starting: Callable[[str], object]) -> None:
        """Call it once the probes are embedded. What the folder holds already is reused."""
        folder, most = RunFolder(Path(self.scan.out)), self._most
        sample, steps = self.survey.sample(min(most, MOST_ROWS)), Run(folder.path).steps
        self._note(self.survey.facts)
        self._embed(folder.training_sample, sample, steps, starting)
        checked = self.survey.sample(most) if min(most, self.survey.rows) > MOST_ROWS else None
        if checked:
            keep, held = analyze(folder.path).keep, {c.step for c in self.scan.series.checkpoints}
            steps = telling_steps([s for s in steps if s in held], keep.step if keep else None)
        self._embed(folder.training_checked, checked, steps, starting)
        if self.with_examples and (sample := checked or sample):
            data = analyze(folder.path).training_data
            if data and data.suspects:
                self._note(sample.named(self.survey.facts, data.suspects.embedded))

    @property
    def _most(self) -> int:
        return self.survey.affordable(self.scan.embedder.device.type)

    def _note(self, facts: TrainingSet) -> None:
        if len(self.scan.probes) == 1:  # A run's only probe has no name.
            facts = replace(facts, leaks=dict.fromkeys([UNNAMED], *facts.leaks.values()))
        with Recorder(self.scan.out, resume=True, watch=False) as recorder:
            recorder.note_training_set(facts if self.with_examples else facts.without_examples())

    def _embed(
        self,
        out: Path,
        sample: Sample | None,
        steps: Container[float],
        starting: Callable[[str], object],
    ) -> None:
        if sample is None:
            with Output(out) as output:  # It may hold those of other training data.
                output.remove(*RunFolder(out.absolute()).own_files())
            return
        series = self.scan.series
        chosen = tuple(one for one in series.checkpoints if one.step in steps)
        folder = replace(
            self.scan,
            series=replace(series, checkpoints=chosen, log=None),
            probes={"training": sample.examples.without_examples()},
            out=out,
        )
        folder = replace(folder, afresh=True) if folder.obstacle() else folder
        folder.update(lambda name: starting(f"training rows, {name}"))
