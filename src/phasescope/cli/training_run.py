"""What `demo` and `train` share: train under a live display, then say what happened."""

import shlex
from pathlib import Path

from phasescope.cli.output import check_writable, note, print_json, progress_bar, stdout
from phasescope.recording import Run
from phasescope.recording.folder import RunFolder
from phasescope.training.config import Config


def train_and_report(
    config: Config,
    out: Path,
    *,
    resume: bool = False,
    overwrite: bool = False,
    report: bool = True,
    json: bool = False,
) -> None:
    check_writable(out)
    from phasescope.training import Progress, train  # Loads torch, so bad input fails first.
    from phasescope.training.placement import placement

    if placement().rank != 0:
        train(config, out, resume=resume, overwrite=overwrite)
        return

    def show(now: Progress) -> None:
        advance(now.step, now.steps, f"epoch {int(now.epoch)}/{config.epochs}  loss {now.loss:.3f}")

    try:
        with progress_bar("Training") as advance:
            run = train(config, out, resume=resume, overwrite=overwrite, on_progress=show)
    except KeyboardInterrupt as interrupt:
        if (stored := RunFolder(out).config).exists():
            words = ["phasescope", "train", str(stored), "--out", str(out), "--resume"]
            interrupt.add_note(f"go on with `{shlex.join(words)}`")
        raise

    if report:
        _report(run, json=json)
    elif json:
        print_json({"unit": run.unit, "run": out, "snapshots": len(run)})
    else:
        stdout.print(f"Recorded {len(run)} snapshots in {out}.", soft_wrap=True)


def _report(run: Run, *, json: bool) -> None:
    from phasescope.cli.verdict import print_verdict
    from phasescope.result import analyze

    note(f"Analysing {len(run)} snapshots.")
    result = analyze(run)
    path = result.save_report(run.folder.report)
    if json:
        print_json({**result.to_json(), "run": run.path, "report": path})
    else:
        print_verdict(result, path)
