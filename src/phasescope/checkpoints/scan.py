"""`scan`: from checkpoints and a probe to a verdict."""

import hashlib
import logging
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import count
from pathlib import Path

from phasescope.analysis.comparison import Ranking, rank
from phasescope.checkpoints.embedder import Embedder
from phasescope.checkpoints.folder import ScanFolder
from phasescope.checkpoints.functions import Function
from phasescope.checkpoints.series import Checkpoint, Series, find_checkpoints
from phasescope.core import wording
from phasescope.core.errors import InputError
from phasescope.readers.probes import ProbeSource, read_probes
from phasescope.recording import Examples, Output, Run, is_run_folder
from phasescope.recording.folder import RunFolder
from phasescope.result import Result, analyze

Progress = Callable[[int, int, str], object]

_LOG = logging.getLogger(__name__)
_MODELS = "models"  # Unrelated models differ in width, so each gets a run folder in here.


def scan(
    checkpoints: str | Path | Sequence[str | Path],
    probe: ProbeSource,
    load: Function | str | None = None,
    out: str | Path | None = None,
    *,
    base: str | Path | None = None,
    embed: Function | str | None = None,
    transform: Function | str | None = None,
    prefix: str | None = None,
    prompts: Mapping[str, str] | None = None,
    device: str | None = None,
    batch_size: int = 64,
    skip_broken: bool = False,
    overwrite: bool = False,
    progress: Progress | None = None,
) -> Result | Ranking:
    """Embed a probe with each checkpoint, and say how the run went and which one to keep.

    The checkpoints of one run give a `Result`, as `analyze` does. Unrelated models give a
    `Ranking`. A second call embeds only what is new. See docs/guide/scan.md.

    Args:
        checkpoints: A folder of checkpoints, or a list of checkpoints, model folders or hub names.
        probe: A table with `text` and optionally `label`, or with `query` and `document`; or a
            folder of images. Of a list of them, or a mapping by name, the first is the basis.
        load: For Lightning's and plain torch's files, `load()` builds the model. A function that
            needs an argument gets each checkpoint's path, and loads the weights itself.
        out: The folder for the embeddings. By default, one under results/.
        base: The model that training started from. It is scanned as the first step.
        embed: `embed(model, batch)`, where `model(batch)` does not give the embeddings.
        transform: Makes a tensor of one PIL image.
        prefix: Where in each file the weights lie, such as "ema", if it holds several models.
        prompts: Texts to put before the "queries", the "documents", or other texts ("").
        device: By default a GPU if there is one.
        batch_size: Examples embedded at a time.
        skip_broken: Give a verdict on the other checkpoints if some cannot be loaded.
        overwrite: Embed everything again, in place of what `out` holds.
        progress: Called with the number of checkpoints done, their total, and the next one's name.
    """
    sources = [checkpoints] if isinstance(checkpoints, str | Path) else list(checkpoints)
    series, probes = find_checkpoints(sources, base), read_probes(probe)
    embedder = Embedder.of(load, embed, transform, prefix, prompts, base, device, batch_size)
    with Scan.open(series, probes, embedder, out, overwrite=overwrite) as work:
        for caution in work.embed(skip_broken=skip_broken, progress=progress):
            _LOG.warning(caution)
        for note in work.notes:
            _LOG.info(note)
        return analyze(work.out) if series.unit else next(iter(work.rankings().values()))


class Scan:
    """One scan in a folder that it holds. A run fills it, and unrelated models a subfolder each."""

    def __init__(
        self,
        series: Series,
        probes: Mapping[str, Examples],
        embedder: Embedder,
        output: Output,
        afresh: bool,
    ) -> None:
        self.series, self.probes, self.embedder, self.out = series, probes, embedder, output.path
        self._output, self._afresh, self._broken = output, afresh, dict[Checkpoint, str]()
        places: list[tuple[Series, Output | Path]] = [(series, output)]
        if series.unit is None:
            models = series.checkpoints
            places = [(Series((m,), None), self.out / _MODELS / _folder_name(m)) for m in models]
        self._folders = [ScanFolder(part, probes, embedder, place) for part, place in places]

    @classmethod
    @contextmanager
    def open(
        cls,
        series: Series,
        probes: Mapping[str, Examples],
        embedder: Embedder,
        out: str | Path | None,
        *,
        overwrite: bool,
    ) -> Iterator["Scan"]:
        """Without `out`, take the first folder under results/ that is free or holds this scan."""
        first = next(iter(probes.values()))
        if series.unit is None and not (first.probe.labels or first.probe.retrieval):
            raise InputError(
                f"{first.path} has no labels, so models cannot be ranked on it; give a probe with "
                "labels, or with queries and documents"
            )

        def within(output: Output) -> Scan:
            return cls(series, probes, embedder, output, overwrite)

        inputs = [*(c.source for c in series.checkpoints), *(p.path for p in probes.values())]
        if out is None:
            stem = Path("results", f"scan-{series.home.name if series.unit else _MODELS}")
            output = Output.first_free(stem, lambda one: not within(one)._obstacle(), inputs=inputs)
        else:
            output = Output(out, inputs=inputs)
        with output:
            if obstacle := (work := within(output))._obstacle():
                raise InputError(obstacle)
            yield work

    @property
    def notes(self) -> list[str]:
        """Sentences on how the input was understood, and on what was embedded before."""
        checkpoints, unit = self.series.checkpoints, self.series.unit
        first, last = (wording.step(one.step) for one in (checkpoints[0], checkpoints[-1]))
        span = f"checkpoints, from {unit} {first} to {last}" if unit else "models"
        done = len(checkpoints) - self._pending
        return [
            f"Found {len(checkpoints):,} {span}."
            + (f" {self.out} holds the embeddings of {done:,} already." if done else ""),
            *self.series.notes,
            *(f"The probe {examples.path}: {examples.note}" for examples in self.probes.values()),
        ]

    def embed(self, *, skip_broken: bool, progress: Progress | None) -> list[str]:
        """Embed all that is new and can be loaded, and return any cautions for the user."""
        total, counter, report = self._pending, count(), progress or (lambda *_: None)
        for folder in self._folders:
            self._broken |= folder.update(
                afresh=self._afresh, starting=lambda name: report(next(counter), total, name)
            )
        report(total, total, "")
        faults = [*self.series.faults, *self._broken.values()]
        whole = len(self.series.checkpoints) - len(self._broken)
        if faults and not (skip_broken and whole >= 2):
            more = f" Nor can {len(faults) - 1:,} more." if faults[1:] else ""
            kept = f" The other embeddings are kept in {self.out}." if whole else ""
            way_out = " To go on without it, add --skip-broken." if whole >= 2 else ""
            raise InputError(f"{faults[0]}.{more}{kept}{way_out}".removesuffix("."))
        return [*(f"Skipped: {fault}." for fault in faults), *self.embedder.notes]

    def rankings(self) -> dict[str, Ranking]:
        """The models' ranking on each probe that can measure quality, in order."""
        models = zip(self.series.checkpoints, self._folders, strict=True)
        runs = {m.name: Run(Path(folder.out)) for m, folder in models if m not in self._broken}
        layers, rankings = next(iter(runs.values())).layers, {}
        for layer, (name, examples) in zip(layers, self.probes.items(), strict=True):
            snapshots = {model: run.at(0, layer) for model, run in runs.items()}
            if ranking := rank(snapshots, examples.probe):
                rankings[name] = ranking
            elif not rankings:
                raise InputError(f"{examples.path} is too small to rank models on; add examples")
        return rankings

    @property
    def _pending(self) -> int:
        return sum(len(folder.pending(afresh=self._afresh)) for folder in self._folders)

    def _obstacle(self) -> str | None:
        """Only a run is ever overwritten, and never one that holds an input."""
        held = self._output.names()
        if held and not (is_run_folder(self.out) if self.series.unit else _MODELS in held):
            return f"{self.out} holds other work; choose a new or empty folder as --out"
        for folder in self._folders:
            try:
                self._output.spare(*RunFolder(Path(folder.out).absolute()).own_files())
            except InputError as error:
                return str(error)
            if not self._afresh and (what := folder.obstacle()):
                return f"{self.out} holds {what}; choose another --out, or add --overwrite"
        return None


def _folder_name(model: Checkpoint) -> str:
    spelling = re.sub(r"[^\w.-]+", "-", Path(model.location).name)
    return f"{spelling}-{hashlib.sha256(ascii(model.location).encode()).hexdigest()[:6]}"
