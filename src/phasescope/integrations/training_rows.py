"""A callback's look at the training data: reading it, and embedding a sample as training goes."""

import logging
import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch

from phasescope.core.errors import InputError
from phasescope.core.training_set import ROW_NUMBERS, TrainingSet
from phasescope.integrations.trainer_data import TrainersData
from phasescope.readers.probes.examples import Reader
from phasescope.readers.training import Sample, Survey, survey_of
from phasescope.recording import Examples, Output, Recorder, Run, is_run_folder
from phasescope.recording.folder import RunFolder
from phasescope.recording.preserve_state import random_states_kept
from phasescope.recording.probe_file import same_examples
from phasescope.result import analyze

logger = logging.getLogger(__name__)

# The shares of a run at which the sample is embedded, besides its start.
_MARKS = (1 / 32, 1 / 16, 1 / 8, 1 / 4, 3 / 8, 1 / 2, 3 / 4, 1)
# Training on a row costs about three embeddings of it. So with one sampled row for this many that
# training sees, the nine embeddings of the sample add about a quarter to the training.
_SEEN_A_SAMPLED_ROW = 12
_FEWEST_ROWS = 500


class TrainingWatch:
    """The facts of the training data, and the sample of it that is embedded at a few snapshots.

    Args:
        last: The latest step at which the run folder holds this sample, or −1.
    """

    def __init__(self, facts: TrainingSet, sample: Sample | None, last: float) -> None:
        self.facts, self._sample, self._last = facts, sample, last
        self._recorder: Recorder | None = None
        self._total_steps = math.inf

    def begin(self, run: Recorder, total_steps: float) -> None:
        """Store the facts, and warn of leaks while there is still time to mend them."""
        self._total_steps = total_steps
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
            if self._last < 0:
                with Output(folder := RunFolder(run.path.absolute()).training_sample) as output:
                    output.remove(*RunFolder(folder).own_files())  # They are of other data.
            self._recorder = run.training_sample(self._sample.examples.probe.without_examples())
            self._recorder.rewind(self._last)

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


def training_watch(
    train: Any,
    most: int | None,
    trainers: TrainersData,
    probes: Mapping[str, Examples],
    model: torch.nn.Module,
    path: Path,
    step: int,
) -> TrainingWatch | None:
    """Read the data of the run in `path`, which starts or resumes at `step`.

    `train` and `most` are a callback's `train` and `train_rows`. It gives None if the user asked
    for no data, and the trainer's cannot be read.
    """
    with random_states_kept(model):
        if (survey := _survey(train, most, trainers, probes)) is None:
            return None
    facts, (name, first) = survey.facts, next(iter(probes.items()))
    if step and is_run_folder(path) and (earlier := Run(path).training_set):
        facts = facts.after(earlier)
    own = RunFolder(path).training_sample
    stored = Run(own) if step and is_run_folder(own) else None
    size = len(stored.probe.extras[ROW_NUMBERS]) if stored else _size(survey, model, trainers.seen)
    sample = survey.sample(size) if name in survey.facts.leaks else None
    if first.probe.anonymous:
        facts, sample = facts.without_examples(), sample and sample._replace(names=[])
    return TrainingWatch(facts, sample, _last_held(stored, sample, step))


def _survey(
    train: Any, most: int | None, trainers: TrainersData, probes: Mapping[str, Examples]
) -> Survey | None:
    if isinstance(train, torch.utils.data.Dataset):
        trainers = trainers._replace(rows=train)
    elif train is not None and train is not True:
        return survey_of(train, Reader(None).training_parts(train), probes, most)
    try:
        return trainers.survey(probes, most, insist=train is not None)
    except InputError as error:
        if train is not None:
            raise
        logger.info("phasescope does not check the training data: %s", error)
        return None


def _size(survey: Survey, model: torch.nn.Module, seen: float) -> int:
    """As many as the user asked for, or else what a run that trains on `seen` rows can afford."""
    most = survey.affordable(next(model.parameters(), torch.empty(0)).device.type)
    if survey.most is not None:
        return most
    return int(min(most, max(seen / _SEEN_A_SAMPLED_ROW, _FEWEST_ROWS)))


def _last_held(stored: Run | None, sample: Sample | None, step: int) -> float:
    """Up to which step a resumed run's embeddings are of this sample, or −1 for none."""
    if not (stored and sample):
        return -1
    if same_examples(stored.probe, sample.examples.probe.without_examples()):
        return max((one for one in stored.steps if one <= step), default=-1)
    logger.warning("phasescope: the training data has changed, so its sample starts afresh.")
    return -1
