"""The paper's priors, samplers and bounds."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach(__name__, ["bounds", "priors"])
