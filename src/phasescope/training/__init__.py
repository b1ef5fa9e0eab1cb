"""The trainer, with its data, models, configs and sweeps. Reading a config does not load torch."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
