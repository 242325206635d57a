"""Each group's chart, on bins or categories of its own, beside that of all groups together."""

from base64 import b64encode

import numpy as np

from sparseprior.core.types import Array
from sparseprior.data import labels
from sparseprior.distributions.assorted import for_all
from sparseprior.distributions.batch import Batch
from sparseprior.distributions.discrete import likeliest
from sparseprior.distributions.histogram import Histogram
from sparseprior.posterior.intervals import Column
from sparseprior.report.page.figures import Content, plain
from sparseprior.report.views import Bars, Bins, View, names_of

_BINS, _CATEGORIES = 32, 10
_LEVELS = np.array([0.004, 0.1, 0.9, 0.99])
_REACH = 1.5  # a tail is drawn this far, in widths of the bulk
_SOME_ZEROS = 0.05


def view_of(laws: Batch, column: Column, *, categorical: bool) -> View:
    if categorical:
        every = Bars.commonest(laws, _CATEGORIES)
        return (
            every if len(laws.categories()) <= _CATEGORIES else Bars(likeliest(laws, _CATEGORIES))
        )
    one = laws if column is None else laws.marginal(column)
    bins, origin = _own_bins(laws, one, column, np.zeros(len(one))), np.zeros((1, len(one)))
    if isinstance(one, Histogram):
        zeros, is_shared = one.pmf(origin)[0], bins.width > bins.step
        if (zeros * is_shared).max() > _SOME_ZEROS and np.median(one.cdf(origin) - zeros) < 1e-9:
            return _own_bins(laws, one, column, zeros.clip(max=1 - 1e-9)).beside_zero()
    return bins


def _own_bins(laws: Batch, one: Batch, column: Column, zeros: Array) -> Bins:
    least, low, high, most = one.icdf(zeros + (1 - zeros) * for_all(one, _LEVELS))
    reach = np.where(high > low, _REACH * (high - low), np.inf)
    least, most = np.maximum(least, low - reach), np.minimum(most, high + reach)
    shared = Bins.over(least.min(keepdims=True), most.max(keepdims=True), _BINS, laws, column)
    if shared.is_discrete and shared.size <= _CATEGORIES:
        return shared
    return Bins.over(least, most, _BINS, laws, column)


def picture(name: str, view: View, laws: Batch, band: Array, together: Batch) -> Content:
    """`band` is (2, size, groups), and `together` is one law."""
    masses = view.masses(laws)
    layers = [masses, np.minimum(band[0], masses), np.maximum(band[1], masses)]
    if isinstance(view, Bars):
        layers.append(view.masses(together.take(np.zeros(len(laws), np.int64))))
        known, codes = labels.encode(view.labels.ravel())
        each = np.broadcast_to(codes.reshape(len(masses), -1), masses.shape).T
        axis = {"labels": names_of(known), "codes": each.tolist()}
        return {"name": name, **axis, **_packed(layers)}
    own = view_of(together, view.column, categorical=False)
    assert isinstance(own, Bins)
    pool = {**_axis(own), **_packed([own.masses(together)])}
    return {"name": name, **_axis(view), **_packed(layers), "together": pool}


def _axis(bins: Bins) -> Content:
    places = {"start": plain(bins.start, 9), "width": plain(bins.width, 7)}
    return {**places, "step": bins.step, "zero": bins.has_zero}


def _packed(layers: list[Array]) -> Content:
    """Two bytes a mass, group by group."""
    masses = np.rint(np.array(layers).clip(0, 1) * 65_535).transpose(2, 0, 1)
    packed = b64encode(np.ascontiguousarray(masses, "<u2").tobytes()).decode()
    return {"layers": len(layers), "size": len(layers[0]), "masses": packed}
