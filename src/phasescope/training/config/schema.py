"""The settings of one training run: from presets, TOML files and KEY=VALUE text."""

import tomllib
from collections.abc import Iterable, Mapping
from difflib import get_close_matches
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import tomli_w
from pydantic import Field, PositiveInt, ValidationError

from phasescope.core.errors import InputError
from phasescope.training.config.sections import (
    DataSettings,
    InfoNceMethod,
    KeplerData,
    MethodSettings,
    MlpModel,
    ModelSettings,
    OptimizerSettings,
    RecordSettings,
    Seed,
    Settings,
)

_PRESETS = Path(__file__).with_name("presets")
# Tables whose `kind` decides which other keys they have.
_KINDED = ("data", "model", "method")


class Config(Settings):
    """Everything that decides a run. docs/reference/training.md describes each key."""

    seed: Seed = 0
    epochs: PositiveInt = 300
    # Over all processes together.
    batch_size: PositiveInt = 512
    # Rows that a device embeds at a time, by gradient caching. By default, the whole batch.
    chunk_size: Annotated[int, Field(ge=3)] | None = None
    device: Annotated[str, Field(pattern=r"^(auto|cpu|mps|cuda(:\d+)?)$")] = "auto"
    precision: Literal["float32", "bfloat16", "float16", "mixed"] = "float32"
    # Run the network through torch.compile, which takes about a minute at the start.
    compile: bool = False
    threads: PositiveInt | None = None
    # A file of kept weights to start from, in place of random ones.
    initial_weights: str | None = None
    data: Annotated[DataSettings, Field(discriminator="kind")] = KeplerData()
    model: Annotated[ModelSettings, Field(discriminator="kind")] = MlpModel()
    method: Annotated[MethodSettings, Field(discriminator="kind")] = InfoNceMethod()
    optimizer: OptimizerSettings = OptimizerSettings()
    record: RecordSettings = RecordSettings()

    @classmethod
    def from_dict(cls, settings: Mapping[str, Any]) -> Self:
        """Check nested settings. A table that names no `kind` has the default one."""
        settings = dict(settings)
        for table in _KINDED:
            if isinstance(settings.get(table), Mapping):
                settings[table] = {"kind": cls.model_fields[table].default.kind, **settings[table]}
        try:
            return cls.model_validate(settings)
        except ValidationError as error:
            raise InputError(_explain(error, settings)) from None

    def to_dict(self) -> dict[str, Any]:
        """Nested JSON values. TOML has no null, so keys without a value are left out."""
        return self.model_dump(mode="json", exclude_none=True)

    def to_toml(self) -> str:
        """Text that `load_config` reads back as an equal config."""
        return tomli_w.dumps(self.to_dict())

    def flat(self) -> dict[str, Any]:
        """Every setting under its dotted key, such as "optimizer.lr"."""
        return _dotted(self.model_dump(mode="json"))

    def updated(self, changes: Mapping[str, Any]) -> Self:
        """A copy with dotted keys changed. "alpha" stands for the α of the data or the method.

        Changing a table's `kind` resets its other keys to that kind's defaults.
        """
        settings = self.model_dump(mode="json")
        for table in _KINDED:
            kind = changes.get(f"{table}.kind", settings[table]["kind"])
            if kind != settings[table]["kind"]:
                settings[table] = {"kind": kind}
        for key, value in changes.items():
            *tables, name = (self._alpha_key(settings) if key == "alpha" else key).split(".")
            target = settings
            for table in tables:
                if table in target and target[table] is None:  # An optional table, so far unused.
                    target[table] = {}
                target = target.get(table)  # type: ignore[assignment]
                if not isinstance(target, dict):
                    raise InputError(_unknown(key, self))
            target[name] = value
        return self.from_dict(settings)

    def with_data(self, data: str | Path) -> Self:
        """A copy that trains on this file or folder, or on the public set of this name."""
        if "data.path" not in self.flat():
            raise InputError(f"{self.data.kind} data is simulated; leave out --data (data=)")
        # Absolute, so that a resume or a worker finds it from any folder.
        path = Path(data)
        return self.updated({"data.path": str(path.resolve() if path.exists() else data)})

    @property
    def alpha(self) -> float | None:
        """The augmentation strength, where the data or the method has one."""
        return getattr(self.method, "alpha", getattr(self.data, "alpha", None))

    def _alpha_key(self, settings: dict[str, Any]) -> str:
        chosen = self.from_dict(settings)
        if chosen.alpha is None:
            raise InputError(
                f"alpha does not apply to {chosen.data.kind} data with the {chosen.method.kind} "
                "method; leave it out"
            )
        return "method.alpha" if hasattr(chosen.method, "alpha") else "data.alpha"


def _dotted(settings: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    """Nested settings as one level of dotted keys."""
    flat: dict[str, Any] = {}
    for name, value in settings.items():
        nested = isinstance(value, dict)
        flat |= _dotted(value, f"{prefix}{name}.") if nested else {prefix + name: value}
    return flat


def _explain(error: ValidationError, settings: dict[str, Any]) -> str:
    """The first fault in one line, under the key that the user would type."""
    fault = error.errors()[0]
    place = [part for part in fault["loc"] if isinstance(part, str)]
    if place and place[0] in _KINDED:
        del place[1:2]  # pydantic puts the kind after the table's name.
    key, reason = ".".join(place), fault["msg"].removeprefix("Value error, ")
    if fault["type"] == "extra_forbidden":
        kinds = {t: {"kind": settings[t]["kind"]} for t in _KINDED if t == place[0]}
        return _unknown(key, Config.model_validate(kinds))
    if fault["type"] == "missing":
        return f"{key} must be set too"
    if fault["type"] == "union_tag_invalid":
        choices = fault["ctx"]["expected_tags"]
        return f"{key}.kind cannot be {fault['ctx']['tag']!r}: choose from {choices}"
    if isinstance(fault["input"], Mapping):
        return f"{key or 'the config'}: {reason}"
    return f"{key} cannot be {fault['input']!r}: {reason.replace('Input should', 'it must')}"


def _unknown(key: str, config: Config) -> str:
    known = list(config.flat())
    close = [k for k in known if k.endswith(f".{key}")] or get_close_matches(key, known, n=1)
    hint = f"did you mean {close[0]}?" if close else "`train --print-config` lists the settings"
    return f"there is no setting {key!r}; {hint}"


def preset_names() -> list[str]:
    """The built-in presets."""
    return sorted(file.stem for file in _PRESETS.glob("*.toml"))


def load_config(source: str | Path, changes: Mapping[str, Any] | None = None) -> Config:
    """A preset by its name or a TOML file by its path, with dotted keys changed.

    A file may begin with `preset = "NAME"`, and then gives only what differs from that preset.
    """
    path = _PRESETS / f"{source}.toml" if source in preset_names() else Path(source)
    if not path.is_file():
        raise InputError(
            f"{str(source)!r} is neither a file nor a preset ({', '.join(preset_names())})"
        )
    try:
        settings = tomllib.loads(path.read_text(encoding="utf-8-sig"))
        config = _from_settings(settings)
    except (OSError, ValueError) as error:
        raise InputError(f"{path}: {error}") from None
    return config.updated(changes) if changes else config


def parse_value(text: str) -> Any:
    """A TOML value, such as 0.1, true or [64, 64]. Anything else is a string."""
    try:
        return tomllib.loads(f"value = {text}")["value"]
    except tomllib.TOMLDecodeError:
        return text


def parse_changes(assignments: Iterable[str]) -> dict[str, Any]:
    """Turn texts such as "optimizer.lr=0.01" into the changes that `Config.updated` takes."""
    changes = {}
    for assignment in assignments:
        key, equals, text = assignment.partition("=")
        if not equals:
            raise InputError(f"{assignment!r} must be KEY=VALUE, such as optimizer.lr=0.01")
        changes[key.strip()] = parse_value(text.strip())
    return changes


def _from_settings(settings: dict[str, Any]) -> Config:
    if "preset" not in settings:
        return Config.from_dict(settings)
    preset = settings.pop("preset")
    if preset not in preset_names():
        raise InputError(f"there is no preset {preset!r}; choose from {', '.join(preset_names())}")
    return load_config(preset, _dotted(settings))
