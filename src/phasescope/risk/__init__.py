"""Contrastive risk: how often, or how badly, negatives beat a positive on data not yet seen.

The risk is the mean loss of a fresh tuple: an anchor, a positive from its class, and k negatives
from other classes. It is not downstream accuracy. docs/reference/risk.md has the definitions.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
