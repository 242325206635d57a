"""The two passes of `streaming`, over the partitions of a Dask data frame."""

from collections.abc import Callable
from functools import partial
from typing import Any, Unpack

from sparseprior.api.streaming import prior_from
from sparseprior.core.arguments import as_integer
from sparseprior.core.errors import InputError
from sparseprior.core.threads import blocks
from sparseprior.core.types import Kind, Seed
from sparseprior.data.excerpt import Excerpt, combined
from sparseprior.data.forms import RowOptions
from sparseprior.data.frames import library_of
from sparseprior.data.gathering import gather
from sparseprior.data.pooling import pooled
from sparseprior.data.rows import Rows
from sparseprior.learning.scale import Step, Support
from sparseprior.posterior.posterior import Posterior
from sparseprior.posterior.prior import Prior

Given = dict[str, Any]  # the arguments that say what the rows are

_FAN_IN = 8


def is_partitioned(data: object) -> bool:
    return library_of(data) == "dask"


def learn(
    given: Given, *, kind: Kind | None, support: Support | None, step: Step | None, rng: Seed
) -> Prior:
    seed = rng if isinstance(rng, int) else as_integer(rng)
    data, rest = narrowed(given)
    excerpt = _reduced(data, partial(_excerpt, given=rest, kind=kind), partial(combined, seed=seed))
    excerpt.rows.warn()
    return prior_from(excerpt, kind=kind, support=support, step=step, seed=seed)


def update(
    prior: Prior, values: Any, groups: Any = None, **options: Unpack[RowOptions]
) -> Posterior:
    """`prior.update` for columns of a Dask data frame. Only each group's counts travel back."""
    data, rest = narrowed({"values": values, "groups": groups, **options}, prior)
    rows = _reduced(data, partial(admitted, given=rest), _pooled, prior)
    rows.warn()
    return Posterior(prior, rows)


def narrowed(given: Given, prior: Prior | None = None) -> tuple[Any, Given]:
    """The frame cut to the named columns, so that no others are read; and the other arguments."""
    data = given.get("data")
    if data is None or not is_partitioned(data):
        raise InputError(f"data= takes a Dask data frame here, not {type(data).__name__}.")
    rest = {"groups": None, **(prior._form.defaults(given) if prior else given)}
    del rest["data"]
    columns = [own for name, own in rest.items() if name not in ("order", "censoring")]
    listed = (
        each if isinstance(each, list | tuple) else [each]
        for each in [*columns, prior.features if prior else ()]
    )
    names = [name for each in listed for name in each if name is not None]
    for name in names:
        if not isinstance(name, str | int):
            raise InputError("With a Dask data frame, pass the names of its columns.")
        if name not in data.columns:
            raise InputError(f"There is no column {name!r}; the columns are {list(data.columns)}.")
    return data[list(dict.fromkeys(names))], rest


def admitted(partition: Any, prior: Prior, given: Given) -> Rows:
    return prior._condition(prior._gather(data=partition, **given))._counted


def _excerpt(partition: Any, given: Given, kind: Kind | None) -> Excerpt:
    return Excerpt.of(gather(data=partition, kind=kind, **given))


def _pooled(parts: list[Rows], prior: Prior) -> Rows:
    return pooled(list(parts), prior.model.admit)


def _reduced(
    data: Any, count: Callable[..., Any], combine: Callable[..., Any], *shared: object
) -> Any:
    """`count` each partition and `combine` in a tree. Tasks are pure, so any may be run again."""
    from dask import delayed

    sent = [sent_once(each) for each in shared]
    level = [delayed(count)(partition, *sent) for partition in data.to_delayed()]
    while True:
        level = [delayed(combine)(level[block], *sent) for block in blocks(len(level), _FAN_IN)]
        if len(level) == 1:
            return level[0].compute()


def sent_once(value: object) -> Any:
    """One node of the graph that tasks refer to, rather than a copy in each."""
    from dask import delayed

    return delayed(partial(_itself, value))()


def _itself(value: object) -> object:
    return value
