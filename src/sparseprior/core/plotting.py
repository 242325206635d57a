"""`.plot()`, for every result that can be drawn."""

from typing import TYPE_CHECKING, Any

from sparseprior._services import service
from sparseprior.core.extras import require

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class Plottable:
    def plot(self, ax: "Axes | None" = None, **options: Any) -> "Axes":
        """Draw on `ax`, or on new matplotlib axes, and return the axes."""
        require("plots", "A plot")
        axes: Axes = service("plot")(self, ax, **options)
        return axes
