"""Contrastive risk: how often, or how badly, negatives beat a positive on data not yet seen.

The risk is the mean loss of a fresh tuple: an anchor, a positive from its class, and k negatives
from other classes. It is not downstream accuracy. docs/reference/risk.md has the definitions.
"""

from phasescope.risk.advice import Advice
from phasescope.risk.assessment import Assessment, ClassRisk, Comparison, compare
from phasescope.risk.certificates import Certificate, CertificateError
from phasescope.risk.estimate import Design, Interval
from phasescope.risk.estimators import (
    disjoint_tuples,
    sample_tuples,
    tuple_risk,
    u_statistic,
)
from phasescope.risk.held_out import assess, certify
from phasescope.risk.loss import LossName, TupleLoss
from phasescope.risk.model_classes import LinearMaps, Networks
from phasescope.risk.pac_bayes import TrainingBound, pac_bayes_bound
from phasescope.risk.theorems import ExcessRiskBound, excess_risk_bound

__all__ = [
    "Advice",
    "Assessment",
    "Certificate",
    "CertificateError",
    "ClassRisk",
    "Comparison",
    "Design",
    "ExcessRiskBound",
    "Interval",
    "LinearMaps",
    "LossName",
    "Networks",
    "TrainingBound",
    "TupleLoss",
    "assess",
    "certify",
    "compare",
    "disjoint_tuples",
    "excess_risk_bound",
    "pac_bayes_bound",
    "sample_tuples",
    "tuple_risk",
    "u_statistic",
]
