"""Measurements of clouds of points: pure NumPy functions of N×d arrays, with no I/O.

Names load on first use, since SciPy's import would slow every analysis that has no labels.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
