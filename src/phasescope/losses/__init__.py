"""Contrastive and non-contrastive losses, as torch modules."""

from phasescope.losses.infonce import InfoNCE
from phasescope.losses.supcon import SupCon
from phasescope.losses.without_negatives import BarlowTwins, NegativeCosine, VICReg

__all__ = ["BarlowTwins", "InfoNCE", "NegativeCosine", "SupCon", "VICReg"]
