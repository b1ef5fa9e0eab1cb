"""`analyze`: from anything that holds a training run to a result that can be shown and saved."""

import html
import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from phasescope.analysis import Analysis, Metrics, Progress, analyze_history, verdict
from phasescope.analysis.summary import summary
from phasescope.atomic import write_atomically
from phasescope.errors import InputError
from phasescope.history import History
from phasescope.probe import Labels
from phasescope.report import curve_csv, curve_table, render_report
from phasescope.runs import Run, is_run_folder

if TYPE_CHECKING:
    import pandas as pd


class Result(Analysis):
    """An analysis (see `Analysis` for its attributes) with the ways to show it and to save it."""

    def to_json(self) -> dict[str, Any]:
        """Everything but the curves, as plain values."""
        return summary(self)

    def to_table(self) -> "pd.DataFrame":
        """The curves, with a row for each step and a column for each curve."""
        return curve_table(self.curves, self.unit)

    def save_report(self, path: str | Path) -> Path:
        """Write the interactive report, one HTML file that works offline."""
        return _saved(path, render_report([self]))

    def save_curves(self, path: str | Path) -> Path:
        """Write the curves as CSV."""
        return _saved(path, curve_csv(self.curves, self.unit))

    def save_gif(self, path: str | Path, size: int = 480) -> Path:
        """Write the cloud's animation as a GIF of `size`×`size` pixels."""
        from phasescope.report.animation import render_gif

        return _saved(path, render_gif(self, size))

    def __repr__(self) -> str:
        return f"<Result of {self.history.name!r}. {verdict(self).headline}.>"

    def __str__(self) -> str:
        headline, paragraph, findings = verdict(self)
        answers = [f"{label}: {finding}" for label, finding in findings.items()]
        return "\n".join([f"{headline}.", paragraph, *answers])

    def _repr_html_(self) -> str:
        """Jupyter shows the whole report, in a frame that keeps it apart from the notebook."""
        return (
            '<iframe title="phasescope report" sandbox="allow-scripts" '
            'style="width: 100%; height: 900px; border: 0" '
            f'srcdoc="{html.escape(render_report([self]))}"></iframe>'
        )


def analyze(
    source: Any,
    labels: Any = None,
    latents: Any = None,
    metrics: Metrics | None = None,
    *,
    steps: Any = None,
    groups: Any = None,
    column: str | None = None,
    topology: bool = False,
    progress: Progress | None = None,
) -> Result:
    """Find the phase transitions of a training run, and say what changed in them.

    Args:
        source: A run folder, a file or folder of saved snapshots, a log of curves, a `Run`, or
            T×N×d embeddings (an array, a tensor, or a list of them).
        labels: The class of each row, or a file of them. Finding transitions does not need them.
        latents: True quantities of each row: an N×m array, a table, a mapping, or a file.
        metrics: Your own functions f(z) or f(z, probe), each giving one number a snapshot: one
            function, a list, or a mapping from names.
        steps: The time of each snapshot, for embeddings that are passed in memory.
        groups: For each row, the thing that it is a view of.
        column: In a log of curves, the only one to read.
        topology: Whether to add persistent homology, which needs the 'topology' extra.
        progress: Called with the number of snapshots measured and their total.
    """
    history = _history_of(source, labels, latents, steps, column)
    if groups is not None:
        probe = replace(history.probe, groups=Labels.of(groups, "groups").codes)
        history = replace(history, probe=probe)
    found = analyze_history(history, metrics, topology=topology, progress=progress)
    return Result(**vars(found))


def save_comparison(results: Sequence[Result], path: str | Path) -> Path:
    """Write one report that shows several runs side by side, on one time axis."""
    if not results:
        raise InputError("there is nothing to compare; pass at least one result")
    return _saved(path, render_report(results))


def _history_of(source: Any, labels: Any, latents: Any, steps: Any, column: str | None) -> History:
    is_path = isinstance(source, str | os.PathLike)
    if steps is not None and (is_path or isinstance(source, Run | History)):
        raise InputError("steps go only with embeddings in memory; this source has its own")
    if is_path:
        source = Path(source).expanduser()
        source = Run(source) if is_run_folder(source) else source
    if isinstance(source, Run):
        source = source.history()
    if isinstance(source, History) and labels is None and latents is None and column is None:
        return source

    from phasescope import readers  # They load pandas, which a run folder does not need.

    if isinstance(source, History):
        return readers.with_facts(readers.with_column(source, column), labels, latents)
    if is_path:
        return readers.read_history(source, labels, latents, column)
    return readers.history_of_array(source, steps, labels, latents)


def _saved(path: str | Path, content: str | bytes) -> Path:
    target = Path(path).expanduser()
    write_atomically(target, content)
    return target
