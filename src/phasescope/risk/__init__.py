"""Contrastive risk."""

from phasescope.risk.quick import QuickRisk, quick_risk

__all__ = ["QuickRisk", "quick_risk"]
