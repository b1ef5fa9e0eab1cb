"""`phasescope train`."""

from pathlib import Path
from typing import Annotated

import tyro

from phasescope.cli.output import print_json
from phasescope.cli.training_run import train_and_report
from phasescope.core.errors import InputError
from phasescope.training.config import load_config, parse_changes, preset_names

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
    if data is not None and Path(data).exists():
        data = str(Path(data).resolve())  # So that a resume finds it from any folder.
    flags = {"data.path": data, "alpha": alpha, "epochs": epochs, "seed": seed, "device": device}
    overrides = parse_changes(change for group in changes for change in group)
    config = load_config(source, overrides)
    if data is not None and "data.path" not in config.flat():
        raise InputError(f"{config.data.kind} data is simulated; leave out --data")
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
