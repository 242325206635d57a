"""Everything that the page shows, as plain data."""

from dataclasses import replace

import numpy as np

from sparseprior.api.geometry import sparse_dimension
from sparseprior.core.errors import InputError
from sparseprior.core.progress import ticker
from sparseprior.core.types import Array, Seed
from sparseprior.data import labels
from sparseprior.learning.backtest.result import Backtest
from sparseprior.posterior.effects import as_text
from sparseprior.posterior.posterior import Posterior
from sparseprior.posterior.prior import Prior
from sparseprior.posterior.summary import Request, joined
from sparseprior.report.page.contrasts import Profiles
from sparseprior.report.page.directions import Directions, directions_of
from sparseprior.report.page.figures import Content, Figure, plain, title_of
from sparseprior.report.page.groups import Listed, of_groups
from sparseprior.report.page.listing import listed_groups

MOST_GROUPS, _MOST_VECTORS = 10_000, 2_000

_MOST_COLUMNS = 4
_GROUPS_FOR_COLUMNS = 300
_MOST_VECTORS_JUDGED = 8  # rows of a group, for its p-value; more would take most of the time
_UNUSUAL = 0.01
_SLIGHT = 0.03


def content_of(
    posterior: Posterior, request: Request, backtest: Backtest | None, rng: Seed
) -> Content:
    tick, prior, level = ticker("Writing the report", 4), posterior.prior, request.level
    assert level
    names, is_rate = _value_names(posterior), _is_rate(prior)
    categorical, is_vector = prior.kind == "categorical", prior.kind == "vector"
    columns = _columns(posterior, names)
    figures = _figures(posterior, request, columns, is_rate=is_rate)
    judged = _MOST_VECTORS_JUDGED if is_vector else None
    p_values = _thinned(posterior, judged).p_value(rng=rng)
    tick()
    sortable = [one.statistic.as_numbers(one.values) for one in figures if one.statistic]
    positions, weights = listed_groups(
        _MOST_VECTORS if is_vector else MOST_GROUPS, p_values, sortable
    )
    some = Posterior(prior, posterior._counted.take(positions))
    listed, curve = (
        Listed(some, positions, weights, some.estimate()._batch),
        prior.learning_curve(rng=rng),
    )
    tick()
    groups = of_groups(listed, figures, columns, curve, level, rng)
    tick()
    profiles = Profiles.of(listed.laws, names, categorical=categorical, is_rate=is_rate)
    directions = directions_of(listed.laws, categorical=categorical, is_rate=is_rate)
    values = ", ".join(names) if len(names) <= _MOST_COLUMNS else f"{len(names):,} columns"
    by = ", ".join(posterior._counted.group_names or prior.group_names) or "group"
    content = {
        **groups,
        "title": f"{values} by {by}",
        "totals": {
            "groups": len(posterior),
            "rows": int(posterior.rows.sum()),
            "columns": len(names),
        },
        "unit": "row" if prior._form.trials is None else "trial",
        "medianRows": float(np.median(posterior.rows)),
        "level": level,
        "lead": _lead(figures, request),
        "caveats": _caveats(prior),
        "unusual": _unusual(p_values, positions, profiles) | {"rowsJudged": judged},
        "map": [plain(place, 2) for place in directions.places[:2]],
        "directions": _directions(directions, profiles),
        "dimension": _dimension(prior),
        "effects": _effects(prior, level) if prior.features else None,
        "curve": {
            "rows": curve.rows.tolist(),
            "errors": plain(curve.values),
            "checked": min(float(curve.checked_rows), 1e18),
        },
        "backtest": backtest and _backtest(backtest),
    }
    tick()
    return content


def _value_names(posterior: Posterior) -> tuple[str, ...]:
    columns = max(posterior.prior.estimate().event_shape, default=1)
    names = posterior._counted.value_names or posterior.prior.value_names
    if len(names) == columns:
        return names
    return ("value",) if columns == 1 else tuple(f"x{k}" for k in range(columns))


def _is_rate(prior: Prior) -> bool:
    if prior.kind in ("categorical", "vector"):
        return False
    estimate = prior.estimate()
    return bool(
        estimate.cdf(-1e-9) == 0 and np.ptp(estimate.cdf([0, 0.999])) == 0 and estimate.ccdf(1) == 0
    )


def _columns(posterior: Posterior, names: tuple[str, ...]) -> dict[int, str]:
    """Of many, those in which the groups differ most."""
    if len(names) <= _MOST_COLUMNS:
        return dict(enumerate(names))
    some = np.arange(0, len(posterior), len(posterior) // _GROUPS_FOR_COLUMNS + 1)
    laws = Posterior(posterior.prior, posterior._counted.take(some)).estimate()
    differences = laws.mean().var(axis=0) / (laws.variance().mean(axis=0) + 1e-300)
    return {int(k): names[k] for k in np.sort(np.argsort(-differences)[:_MOST_COLUMNS])}


def _figures(
    posterior: Posterior, request: Request, columns: dict[int, str], *, is_rate: bool
) -> list[Figure]:
    together = posterior._example
    if posterior.prior.kind == "categorical":
        known = together.categories()
        seen = request.categories[labels.Lookup(known).many(request.categories) >= 0]
        usual = known[-1:] if known.dtype == bool else together.mode()
        request = replace(request, categories=seen if len(seen) else usual)
    if is_rate and request.quantiles is None:
        request = replace(request, quantiles=np.zeros(0))
    request = replace(request, level=None, only=tuple(columns))
    found = joined(posterior._uncertain(lambda block, _: request.columns(block), None, 0))
    figures = []
    for (column, of), own in zip(
        columns.items(), np.reshape(list(found), (len(columns), -1)), strict=True
    ):
        prefix = f"{of}_" * bool(together.event_shape)
        for name in (str(whole).removeprefix(prefix) for whole in own):
            if name == "p_unseen" or (is_rate and name == "sd"):
                continue
            title = title_of(name, is_rate=is_rate) + f" of {of}" * bool(prefix)
            is_share = name.startswith(("p_", "above_")) or (is_rate and name == "mean")
            statistic = (
                None if name in ("sd", "mode", "p_mode") else posterior._statistic(prefix + name)
            )
            figures.append(
                Figure(prefix + name, title, found[prefix + name], is_share, column, statistic)
            )
    return figures


def _lead(figures: list[Figure], request: Request) -> int:
    """The figure that the page opens with: what was asked for, or else the first that has ranks."""
    asked = len(request.above) or (0 if request.quantiles is None else len(request.quantiles))
    ranked = [
        at for at, one in enumerate(figures) if one.statistic and one.column == figures[0].column
    ]
    return ranked[-len(request.above) or -1] if asked else ranked[0]


def _thinned(posterior: Posterior, most: int | None) -> Posterior:
    if most is None:
        return posterior
    few = posterior._counted.tally.split(most, np.random.default_rng(0))[0]
    return Posterior(posterior.prior, replace(posterior._counted, tally=few))


def _caveats(prior: Prior) -> list[str]:
    is_adjusted = prior.model.is_adjusted
    said = {
        "Figures are for one unit of exposure.": prior._form.exposure is not None,
        "Some values were cut off at a limit, so means and far percentiles are partly "
        "extrapolated.": prior._form.censored is not None,
        "Figures are like for like: every group is given the same mix of rows.": is_adjusted,
    }
    return [caveat for caveat, holds in said.items() if holds]


def _unusual(p_values: Array, positions: Array, profiles: Profiles) -> Content:
    """The p-value says that a group is unusual; how far off it lies sets the order."""
    own = np.flatnonzero(p_values[positions] < _UNUSUAL)
    own = own[np.argsort(-profiles.distances()[own], kind="stable")].tolist()
    return {
        "limit": _UNUSUAL,
        "count": int((p_values < _UNUSUAL).sum()),
        "groups": own,
        "how": [profiles.contrast(group) for group in own],
    }


def _directions(found: Directions, profiles: Profiles) -> list[Content]:
    """For each, a group near either end that is ordinary in the other directions."""
    described = []
    for index, share in enumerate(found.shares[found.shares > _SLIGHT]):
        place, aside = found.places[index], np.abs(np.delete(found.places, index, 0)).sum(axis=0)
        ends = [
            int(np.argmin(np.abs(place - end) + aside)) for end in np.quantile(place, [0.02, 0.98])
        ]
        words = [profiles.contrast(*ends), profiles.contrast(*ends[::-1])]
        if words[0] == words[1]:
            break
        described.append({"share": float(share), "groups": ends, "words": words})
    return described


def _dimension(prior: Prior) -> list[float] | None:
    """k and its interval; a prior of very few atoms has none."""
    try:
        found = sparse_dimension(prior, size=300 if prior.kind == "vector" else 1000)
    except InputError:
        return None
    return [found.k, *found.interval]


def _effects(prior: Prior, level: float) -> Content:
    found = prior.effects(level)
    used = [
        {
            "name": name,
            "values": plain(one.values)
            if one.values.dtype.kind == "f"
            else list(map(as_text, one.values)),
            "category": None if one.category is None else str(one.category),
            "effects": plain(one.effect),
            "ends": None if np.isnan(one.low).any() else [plain(one.low), plain(one.high)],
        }
        for name, one in found.by_feature.items()
    ]
    return {"used": used, "unused": found.unused}


def _backtest(result: Backtest) -> Content:
    return {
        "helps": result.pooling_helps,
        "differ": result.groups_differ,
        "finding": result.against_alone,
        "remarks": result.remarks,
        "setting": result.setting,
        "measure": result.measure,
        "rows": result.rows,
        "scores": result.scores,
        "gains": [[size, *gain] for size, gain in result.gain_over_alone.items()],
    }
