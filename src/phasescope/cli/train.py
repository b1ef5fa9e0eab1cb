"""`phasescope train`: train under a live display, then say what happened. `demo` shares that."""

import shlex
from pathlib import Path
from typing import Annotated

import tyro

from phasescope.cli.output import note, print_json, progress_bar, stdout
from phasescope.core.errors import InputError
from phasescope.recording import Output, Run, is_run_folder
from phasescope.recording.folder import RunFolder
from phasescope.recording.output import check_writable, numbered
from phasescope.training.config import Config, load_config, parse_changes, preset_names

Source = Annotated[
    str,
    tyro.conf.arg(
        metavar="PRESET|CONFIG.toml", help=f"A TOML file, or one of: {', '.join(preset_names())}."
    ),
]
Changes = Annotated[
    tyro.conf.UseAppendAction[tuple[list[str], ...]],
    tyro.conf.arg(name="set", metavar="KEY=VALUE [KEY=VALUE ...]", help_behavior_hint=""),
]


def train(
    source: Source,
    /,
    data: str | None = None,
    alpha: float | None = None,
    epochs: int | None = None,
    seed: int | None = None,
    device: str | None = None,
    changes: Changes = (),
    out: Path | None = None,
    resume: bool = False,
    overwrite: bool = False,
    no_report: bool = False,
    print_config: bool = False,
    json: bool = False,
) -> None:
    """Train a preset or a TOML config, and report on the run.

    Args:
        data: The file or folder to train on, for presets that take one.
        alpha: The strength of the augmentation, in (0, 1].
        epochs: How long to train.
        seed: Decides the first weights, the batches and, unless data.seed is set, the data.
        device: auto, cpu, cuda or mps.
        changes: Change any setting, as in `--set optimizer.lr=0.01 model.hidden=[32,32]`.
        out: The folder for the run and its report. By default, a new one under runs/.
        resume: Go on from the folder's last checkpoint.
        overwrite: Replace the run that the folder holds.
        no_report: Train and record only.
        print_config: Print the settings as TOML, and do not train.
        json: Print one JSON document instead of words.
    """
    flags = {"alpha": alpha, "epochs": epochs, "seed": seed, "device": device}
    config = load_config(source, parse_changes(change for group in changes for change in group))
    config = config if data is None else config.with_data(data)
    config = config.updated({key: value for key, value in flags.items() if value is not None})

    if print_config and json:
        print_json(config.to_dict())
    elif print_config:
        print(_in_ascii(config.to_toml()), end="")
    elif resume and out is None:
        raise InputError("--resume needs --out, the folder of the run to go on with")
    else:
        train_and_report(
            config, source, out, resume=resume, overwrite=overwrite, report=not no_report, json=json
        )


def _in_ascii(toml: str) -> str:
    """The same settings in any code page, since a TOML file is always read back as UTF-8."""
    return "".join(each if each.isascii() else f"\\U{ord(each):08x}" for each in toml)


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
    from phasescope.training import TrainingStep, launch  # Loads torch, so bad input fails first.
    from phasescope.training.devices import placement

    if placement().rank != 0:
        out = out or next(path for path in numbered(stem) if not is_run_folder(path))
        launch.train(config, out, resume=resume, overwrite=overwrite)
        return

    def show(now: TrainingStep) -> None:
        advance(now.step, now.steps, f"epoch {int(now.epoch)}/{config.epochs}  loss {now.loss:.3f}")

    output = Output(out, overwrite=overwrite) if out else Output.first_free(stem)
    output.reads(source if Path(source).is_file() else None)
    out = output.path
    try:
        with output, progress_bar("Training") as advance:
            output.check(*["report.html"] * report)
            run = launch.train(config, output, resume=resume, overwrite=overwrite, on_progress=show)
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
    from phasescope.api import analyze
    from phasescope.cli.results import note_examples, print_results

    note(f"Analysing {len(run)} snapshots.")
    result = analyze(run)
    with Output(run.folder.path, overwrite=overwrite, guest=True) as output:
        path = output.write("report.html", result.save_report)
        note_examples([result.history.probe])
    if json:
        print_json({**result.to_json(), "run": run.path, "report": path})
    else:
        print_results([result], path)
