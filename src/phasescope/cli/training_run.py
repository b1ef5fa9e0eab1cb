"""What `demo` and `train` share: train under a live display, then say what happened."""

import shlex
from pathlib import Path

from phasescope.cli.output import note, print_json, progress_bar, stdout
from phasescope.recording import Output, Run, is_run_folder
from phasescope.recording.folder import RunFolder
from phasescope.recording.output import check_writable, numbered
from phasescope.training.config import Config


def train_and_report(
    config: Config,
    source: str,
    out: Path | None,
    *,
    resume: bool = False,
    overwrite: bool = False,
    report: bool = True,
    json: bool = False,
) -> None:
    """Without `out`, the run gets a new folder that is named after the config's `source`."""
    stem = Path("runs", Path(source).stem)
    check_writable(out or stem)
    from phasescope.training import Progress, train  # Loads torch, so bad input fails first.
    from phasescope.training.placement import placement

    if placement().rank != 0:
        out = out or next(path for path in numbered(stem) if not is_run_folder(path))
        train(config, out, resume=resume, overwrite=overwrite)
        return

    def show(now: Progress) -> None:
        advance(now.step, now.steps, f"epoch {int(now.epoch)}/{config.epochs}  loss {now.loss:.3f}")

    output = Output(out, overwrite=overwrite) if out else Output.first_free(stem)
    output.reads(source if Path(source).is_file() else None)
    out = output.path
    try:
        with output, progress_bar("Training") as advance:
            output.check(*["report.html"] * report)
            run = train(config, output, resume=resume, overwrite=overwrite, on_progress=show)
    except KeyboardInterrupt as interrupt:
        if (stored := RunFolder(out).config).exists():
            words = ["phasescope", "train", str(stored), "--out", str(out), "--resume"]
            interrupt.add_note(f"go on with `{shlex.join(words)}`")
        raise

    if report:
        _report(run, overwrite, json=json)
    elif json:
        print_json({"unit": run.unit, "run": out, "snapshots": len(run)})
    else:
        stdout.print(f"Recorded {len(run)} snapshots in {out}.", soft_wrap=True)


def _report(run: Run, overwrite: bool, *, json: bool) -> None:
    from phasescope.cli.verdict import print_verdict
    from phasescope.result import analyze

    note(f"Analysing {len(run)} snapshots.")
    result = analyze(run)
    with Output(run.folder.path, overwrite=overwrite, guest=True) as output:
        path = output.write("report.html", result.save_report)
    if json:
        print_json({**result.to_json(), "run": run.path, "report": path})
    else:
        print_verdict(result, path)
