"""Contrastive and non-contrastive losses, as torch modules."""

from phasescope.losses.infonce import InfoNCE
from phasescope.losses.noncontrastive import BarlowTwins, NegativeCosine, VICReg
from phasescope.losses.supcon import SupCon

__all__ = ["BarlowTwins", "InfoNCE", "NegativeCosine", "SupCon", "VICReg"]
