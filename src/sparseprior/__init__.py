"""Whole distributions for many small groups, from a prior learned on your own table."""

import lazy_loader

# The names are in __init__.pyi. They load on first use, so that `import sparseprior` is instant.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
