"""The training rows that a callback embeds as training goes on: how many, when, and their names."""

import logging
import math
from pathlib import Path
from typing import Any

from phasescope.core.training_set import ROW_NUMBERS, TrainingSet
from phasescope.readers.training import Sample, Survey
from phasescope.recording import Examples, Recorder, Run, is_run_folder
from phasescope.recording.folder import RunFolder
from phasescope.result import analyze

logger = logging.getLogger(__name__)

# The shares of a run at which the sample is embedded, besides its start.
_MARKS = (1 / 32, 1 / 16, 1 / 8, 1 / 4, 3 / 8, 1 / 2, 3 / 4, 1)
# Training on a row costs about three embeddings of it. So with one sampled row for this many that
# training sees, the nine embeddings of the sample add about a quarter to the training.
_SEEN_A_SAMPLED_ROW = 12
_FEWEST_ROWS = 500


def sample_size(survey: Survey, device: str, seen: float, path: Path, step: int) -> int:
    """As many as the user asked for, or else what a run that trains on `seen` rows can afford.

    A resumed run goes on with the sample that it has.
    """
    own = RunFolder(path).training_sample
    if step and is_run_folder(own) and (run := Run(own)):
        return len(run.probe.extras[ROW_NUMBERS])
    most = survey.affordable(device)
    if survey.most is not None:
        return most
    return int(min(most, max(seen / _SEEN_A_SAMPLED_ROW, _FEWEST_ROWS)))


class TrainingRows:
    """The facts of the training data, and the sample of it that is embedded at a few snapshots."""

    def __init__(self, facts: TrainingSet, sample: Sample | None) -> None:
        self.facts, self._sample = facts, sample
        self._recorder: Recorder | None = None
        self._last, self._total_steps = -1, math.inf

    def begin(self, run: Recorder, step: int, total_steps: float) -> None:
        """Store the facts, and warn of leaks while there is still time to mend them."""
        self._last, self._total_steps = step or -1, total_steps
        if not run.writes:
            return
        run.note_training_set(self.facts)
        for name, leak in self.facts.leaks.items():
            if leak.examples:
                words = "phasescope: %d of the %d examples of the probe%s are in the training data."
                logger.warning(words, len(leak.examples), leak.among, f" {name!r}" if name else "")
        if any(one.name for one in self.facts.duplicates):
            words = "phasescope: the training data has duplicates, and %s keeps their texts."
            logger.warning(words, run.path)
        if self._sample:
            self._recorder = run.training_sample(self._sample.examples.probe.without_examples())
            self._recorder.rewind(step)

    def due(self, step: int, *, is_last: bool) -> Examples | None:
        """The sample, if it is to be embedded now. An endless run does so at each doubling."""
        last, total = self._last, self._total_steps
        passed = any(last < mark * total <= step for mark in _MARKS)
        is_due = is_last or last < 0 or (passed if 0 < total < math.inf else step >= 2 * last)
        if self._sample is None or step <= last or not is_due:
            return None
        self._last = step
        return self._sample.examples

    def record(self, step: int, embeddings: Any) -> None:
        if self._recorder:
            self._recorder.record(step, embeddings)

    def end(self, run: Recorder) -> None:
        """Keep the texts of the suspects, now that the run shows which those are, and say so."""
        if not (self._recorder and self._sample and any(self._sample.names) and self._last > 0):
            return
        data = analyze(run.path).training_data
        if data and (suspects := data.suspects) and suspects.listed:
            run.note_training_set(self._sample.named(self.facts, suspects.embedded))
            logger.warning(
                "phasescope checked %d training rows, and takes %d to be wrong. %s keeps the "
                "suspects' texts, and `phasescope analyze` lists them in suspects.csv.",
                suspects.checked,
                len(suspects.listed),
                run.path,
            )
