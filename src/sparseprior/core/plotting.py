"""`.plot()`: the one place where a lower floor reaches up, and only when it is called."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class Plottable:
    def plot(self, ax: "Axes | None" = None, **options: Any) -> "Axes":
        """Draw on `ax`, or on new matplotlib axes, and return the axes."""
        axes: Axes = import_module("sparseprior.report.plots").plot(self, ax, **options)
        return axes
