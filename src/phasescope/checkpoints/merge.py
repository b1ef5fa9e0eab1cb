"""`merge`: weights that are better than any one checkpoint, where there are such."""

import logging
import shutil
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any, Unpack

import numpy as np

from phasescope.analysis.gate import check_margin
from phasescope.analysis.merging import MOST_MERGES, Contest, Search, Shares, Trial
from phasescope.analysis.scoring import RANKED_ROWS, Scorer, scorer_for
from phasescope.checkpoints.averaging import check_alike, write_mean
from phasescope.checkpoints.embedder import Embedder, Options
from phasescope.checkpoints.functions import Function
from phasescope.checkpoints.pretrained import on_disk
from phasescope.checkpoints.scan import Progress, check_rankable, scanning
from phasescope.checkpoints.series import Checkpoint, Series, find_checkpoints, weights_of_run
from phasescope.core.arrays import Floats
from phasescope.core.atomic import writing
from phasescope.core.difference import Difference
from phasescope.core.errors import InputError, WriteError
from phasescope.readers.probes import ColumnNames, ProbeSource
from phasescope.readers.training import read_with_training
from phasescope.recording import Examples, Output, Run, is_run_folder
from phasescope.recording.examples import without_leaks
from phasescope.recording.output import save
from phasescope.report.merge import render_merge
from phasescope.report.summary import merge_summary
from phasescope.report.text import Verdict
from phasescope.report.text.remedies import merge_name, merge_verdict
from phasescope.result import analyze

_LOG = logging.getLogger(__name__)
_EMBEDDINGS, _TRIAL, _WINNER = _WORK = ("embeddings", "trial", "winner")


@dataclass(frozen=True, eq=False)
class Merge:
    """The weights to ship, at `path`. They are one checkpoint's own if no merge won."""

    path: str
    contest: Contest

    @property
    def recipe(self) -> Shares:
        """The share of each checkpoint in those weights."""
        return self.contest.winner.shares

    @property
    def best(self) -> str:
        """The checkpoint that `scan` advises."""
        return next(iter(self.contest.best.shares))

    @property
    def gain(self) -> Difference:
        """On the first probe, from that checkpoint to the weights at `path`."""
        return self.contest.gain(self.contest.winner)

    @property
    def verdict(self) -> Verdict:
        return merge_verdict(self.contest, self.path)

    def to_json(self) -> dict[str, Any]:
        return {"path": self.path, **self.contest.to_json(), "verdict": self.verdict._asdict()}

    def save_report(self, path: str | Path) -> Path:
        """Write all the candidates and their scores as one HTML file that works offline."""
        return save(path, render_merge(self.contest, self.path))

    def save_summary(self, path: str | Path) -> Path:
        """Write the verdict as Markdown, for a pull request."""
        return save(path, merge_summary(self.contest, self.path))

    def __str__(self) -> str:
        return str(self.verdict)


def merge(
    checkpoints: str | Path | Sequence[str | Path],
    probe: ProbeSource,
    load: Function | str | None = None,
    *,
    out: str | Path,
    base: str | Path | None = None,
    margin: float | None = None,
    skip_broken: bool = False,
    columns: ColumnNames | None = None,
    train: Any = None,
    progress: Progress | None = None,
    **options: Unpack[Options],
) -> Merge:
    """Try means of checkpoints, and steps back to their base or onwards, and write the winner.

    See docs/guide/remedies.md.

    Args:
        checkpoints: As for `scan`, or a run folder that has weights.
        probe: The first probe picks the winner. On any others, it may not be surely worse than the
            base, or without one, than the best checkpoint.
        out: A new or empty folder. It gets the whole model or, if no merge wins, nothing.
        margin: A sure loss on those is allowed if a gate with this margin would allow it.
        train: The training data. The probes' rows that it holds are left out.
        load, base, skip_broken, columns, progress, options: As for `scan`.
    """
    check_margin(margin)
    sources = [checkpoints] if isinstance(checkpoints, str | Path) else list(checkpoints)
    is_run = len(sources) == 1 and is_run_folder(Path(sources[0]).expanduser())
    series = weights_of_run(sources[0], base) if is_run else find_checkpoints(sources, base)
    probes, survey = read_with_training(probe, train, columns)
    embedder = Embedder.of(load, **options)
    check_rankable(without_leaks(probes, survey.facts if survey else None), embedder.users)
    if not (in_time := series.unit is not None):  # Models that were tuned apart share a pipeline.
        numbered = (replace(one, step=step) for step, one in enumerate(series.checkpoints))
        series = Series(tuple(numbered), "step", base=series.base)
    inputs = [*(one.source for one in series.checkpoints), *(p.path for p in probes.values())]
    inputs += [survey.path] if survey else []
    report, counter, out = progress or (lambda *_: None), count(), Path(out).expanduser()
    check_alike([one for one in series.trained if isinstance(one, Path)], series.base)
    total = len(series.checkpoints) + MOST_MERGES

    def starting(name: str) -> None:
        report(next(counter), total, name)

    def told(done: int, checkpoints: int, name: str) -> None:
        if done < checkpoints:
            starting(name)

    with _workshop(out, inputs) as work:
        scan = partial(scanning, [series], probes, embedder, work / _EMBEDDINGS, progress=told)
        with scan(
            overwrite=False, skip_broken=skip_broken, with_examples=True, survey=survey
        ) as got:
            for note in got.notes:
                _LOG.info(note)
            for caution in got.cautions:
                _LOG.warning(caution)
        bench = _Bench(series, probes, embedder, work, starting)
        contest, written = bench.run(margin, in_time=in_time)
        report(total, total, "")
        if written is None:
            return Merge(next(iter(contest.winner.shares)), contest)
        with writing(out):
            (work / _WINNER).replace(out.resolve())
    return Merge(str(out / written), contest)


class _Bench:
    """Writes each merge, and judges it as it loads from there. Only the winner so far is kept."""

    def __init__(
        self,
        series: Series,
        probes: Mapping[str, Examples],
        embedder: Embedder,
        work: Path,
        starting: Callable[[str], None],
    ) -> None:
        self._series, self._probes, self._work, self._starting = series, probes, work, starting
        self._embedder = embedder.serving(series.trained, series.base)
        self._run, self._written = Run(work / _EMBEDDINGS), Path()
        self._sources = {one.name: one.source for one in series.checkpoints}
        if len(self._run.layers) > len(probes):
            raise InputError("the model gives several layers; pick one of them with --embed")

    def run(self, margin: float | None, *, in_time: bool) -> tuple[Contest, Path | None]:
        """The contest, and where in its folder the winner lies if that is a merge."""
        series, result = self._series, analyze(self._run.path)
        if (keep := result.keep) is None:
            raise InputError("every checkpoint is damaged, so there is nothing to merge")
        damage = keep.damaged_from if in_time else None
        # What other probes lost is for the merge to win back, so it does not bear on the start.
        keep = next(iter(result.layers.values()), result).keep or keep
        scorers = self._scorers(keep.step)
        base = series.checkpoints[0].name if series.base is not None else None
        trials: dict[str, Trial] = {}
        for one in series.checkpoints:
            is_sound = damage is None or one.step < damage or one.step == keep.step
            if is_sound and one.step in self._run.steps:
                snapshots = [self._run.at(one.step, layer) for layer in self._run.layers]
                if trial := _judged({one.name: 1.0}, snapshots, scorers):
                    trials[one.name] = trial
        best = next(one.name for one in series.checkpoints if one.step == keep.step)
        if best not in trials or (base and base not in trials):
            raise InputError(f"{base if best in trials else best} gives no finite embeddings")
        contest = Contest(scorers, trials[best], trials[base or best], base=base, margin=margin)
        tuned = {name: trial for name, trial in trials.items() if name != base}
        if not contest.holds(contest.best):  # An earlier checkpoint may have forgotten less.
            contest.rivals.extend(trial for name, trial in tuned.items() if name != best)
        if tuned:
            like = best if best in tuned else min(tuned, key=lambda one: contest.cost(tuned[one]))
            Search(contest, tuned, in_time, partial(self._try, contest, like)).run(like)
        return contest, self._written if len(contest.winner.shares) > 1 else None

    def _scorers(self, step: float) -> dict[str, Scorer]:
        scorers = {}
        for name, history in zip(self._probes, self._run.histories().values(), strict=True):
            z = self._run.at(step, history.layer)
            if (scorer := scorer_for(history.probe, z, history.criterion, RANKED_ROWS)) is None:
                raise InputError(f"the probe {name} is too small to judge on; add examples")
            scorers[name] = scorer
        return scorers

    def _try(self, contest: Contest, like: str, shares: Shares) -> Trial | None:
        self._starting(merge_name(shares, contest.base))
        folder, source, base = self._work / _TRIAL, self._sources[like], self._series.base
        parts = {on_disk(self._sources[name]): share for name, share in shares.items()}
        path = write_mean(parts, on_disk(source), None if base is None else on_disk(base), folder)
        self._embedder.complete(folder, source)
        # It is loaded by what it declares itself, as its user will load it.
        found = self._embedder.serving([path]).load(Checkpoint(path)).snapshots(self._probes)
        if trial := _judged(shares, [z for z, _ in found.values()], contest.scorers):
            contest.rivals.append(trial)
        if contest.winner.shares is shares:
            shutil.rmtree(self._work / _WINNER, ignore_errors=True)
            folder.rename(self._work / _WINNER)
            self._written = path.relative_to(folder)
        shutil.rmtree(folder, ignore_errors=True)
        return trial


def _judged(shares: Shares, snapshots: list[Floats], scorers: Mapping[str, Scorer]) -> Trial | None:
    """None if the embeddings are not finite."""
    if not all(np.isfinite(z).all() for z in snapshots):
        return None
    return Trial(shares, [s.score(z) for s, z in zip(scorers.values(), snapshots, strict=True)])


@contextmanager
def _workshop(out: Path, inputs: list[Any]) -> Iterator[Path]:
    """A hidden folder beside `out`, so that one rename delivers the whole model."""
    place = out.resolve()
    if place.exists() and (not place.is_dir() or any(place.iterdir())):
        raise InputError(f"{out} holds other work; choose a new or empty folder as --out")
    if place.is_mount() or place == Path.cwd():
        raise InputError(f"{out} cannot be replaced as a whole; choose a new folder inside it")
    if held := next((x for x in inputs if isinstance(x, Path) and x.resolve() in place.parents), 0):
        raise InputError(f"{out} lies in the input {held}; choose another --out")

    def clear() -> None:
        for name in _WORK:
            shutil.rmtree(work / name, ignore_errors=True)

    with Output(work := place.with_name(f".{place.name}.merging"), inputs=inputs):
        clear()  # A job that was killed leaves these.
        try:
            yield work
        except WriteError as error:
            raise WriteError(
                f"{error}. Nothing was kept; choose an --out with room for two models beside it"
            ) from error
        finally:
            clear()
    with suppress(OSError):
        work.rmdir()
