"""Large libraries that few calls need, and that are therefore installed on request."""

from importlib.util import find_spec

from sparseprior.core.errors import InputError

_MODULES = {"plots": "matplotlib", "transport": "ot"}


def require(extra: str, purpose: str) -> None:
    if find_spec(_MODULES[extra]) is None:
        raise InputError(f'{purpose} needs an extra: pip install "sparseprior[{extra}]".')
