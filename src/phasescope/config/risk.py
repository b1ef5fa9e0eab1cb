"""Settings of the risk minimisers and their norm-limited models."""

from typing import Literal

from phasescope.config.section import Section


class LabelledData(Section):
    kind: Literal["labelled"] = "labelled"
    path: str | None = None


class BoundedLinearModel(Section):
    kind: Literal["bounded-linear"] = "bounded-linear"


class UStatisticMethod(Section):
    kind: Literal["u-statistic"] = "u-statistic"


RiskData = LabelledData
RiskModel = BoundedLinearModel
RiskMethod = UStatisticMethod
