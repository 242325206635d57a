"""Methods whose work is done on a higher floor than that of their class."""

from importlib import import_module
from typing import Any

_HOMES = {"plot": "report.plots", "save": "storage.saved"}


def service(name: str) -> Any:
    return getattr(import_module(f"sparseprior.{_HOMES[name]}"), name)
