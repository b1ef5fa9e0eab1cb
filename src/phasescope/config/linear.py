"""Settings of the linear theory's experiment."""

from typing import Literal

from phasescope.config.section import Section


class LinearData(Section):
    kind: Literal["gaussian"] = "gaussian"


class LinearModel(Section):
    kind: Literal["linear"] = "linear"


class LinearMethod(Section):
    kind: Literal["triplet"] = "triplet"
