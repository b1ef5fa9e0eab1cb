"""The settings of one training run."""

from collections.abc import Mapping
from difflib import get_close_matches
from typing import Annotated, Any, Literal, Self

import tomli_w
from pydantic import Field, PositiveInt, ValidationError

from phasescope.core.errors import InputError
from phasescope.training.config.core import (
    InfoNceMethod,
    KeplerData,
    MlpModel,
    Optimizer,
    Recording,
)
from phasescope.training.config.linear import LinearData, LinearMethod, LinearModel
from phasescope.training.config.physics import PhysicsData, PhysicsMethod
from phasescope.training.config.risk import RiskData, RiskMethod, RiskModel
from phasescope.training.config.section import Section, Seed
from phasescope.training.config.vision import VisionData, VisionMethod, VisionModel

Data = KeplerData | PhysicsData | VisionData | RiskData | LinearData
Model = MlpModel | VisionModel | RiskModel | LinearModel
Method = InfoNceMethod | PhysicsMethod | VisionMethod | RiskMethod | LinearMethod

# Tables whose `kind` decides which other keys they have.
_KINDED = ("data", "model", "method")


class Config(Section):
    """Everything that decides a run. docs/reference/training.md describes each key."""

    seed: Seed = 0
    epochs: PositiveInt = 300
    # Over all processes together.
    batch_size: PositiveInt = 512
    # Rows that a device embeds at a time, by gradient caching. By default, the whole batch.
    chunk_size: Annotated[int, Field(ge=3)] | None = None
    device: Annotated[str, Field(pattern=r"^(auto|cpu|mps|cuda(:\d+)?)$")] = "auto"
    precision: Literal["float32", "bfloat16", "float16", "mixed"] = "float32"
    threads: PositiveInt | None = None
    # A file of kept weights to start from, in place of random ones.
    initial_weights: str | None = None
    data: Annotated[Data, Field(discriminator="kind")] = KeplerData()
    model: Annotated[Model, Field(discriminator="kind")] = MlpModel()
    method: Annotated[Method, Field(discriminator="kind")] = InfoNceMethod()
    optimizer: Optimizer = Optimizer()
    record: Recording = Recording()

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
        return dotted(self.model_dump(mode="json"))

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


def dotted(settings: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    """Nested settings as one level of dotted keys."""
    flat: dict[str, Any] = {}
    for name, value in settings.items():
        nested = isinstance(value, dict)
        flat |= dotted(value, f"{prefix}{name}.") if nested else {prefix + name: value}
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
