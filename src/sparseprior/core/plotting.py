"""`.plot()`, for every result that can be drawn."""

from typing import TYPE_CHECKING, Any

from sparseprior import _service

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class Plottable:
    def plot(self, ax: "Axes | None" = None, **options: Any) -> "Axes":
        """Draw on `ax`, or on new matplotlib axes, and return the axes."""
        axes: Axes = _service("plot")(self, ax, **options)
        return axes
