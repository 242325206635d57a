"""`backtest`: are we better than the alternatives on this table?"""

from typing import Any, Unpack

from sparseprior.core.types import Kind, Seed
from sparseprior.data.forms import TableOptions
from sparseprior.data.gathering import gather
from sparseprior.learning.backtest.result import Backtest
from sparseprior.learning.backtest.run import run_backtest
from sparseprior.learning.scale import Step, Support


def backtest(
    values: Any,
    groups: Any,
    *,
    kind: Kind | None = None,
    support: Support | None = None,
    step: Step | None = None,
    rows: int = 10,
    rng: Seed = None,
    **options: Unpack[TableOptions],
) -> Backtest:
    """Compare our estimates with the pool and with each group alone, on held-out rows.

    Groups that the prior has not seen each show `rows` rows, or fewer if the groups are small, and
    are scored on others. The remaining arguments are those of `learn`. Print the result, or ask
    for its `verdict`, `worth`, `table()` or `plot()`.
    """
    table = gather(values, groups, kind=kind, **options)
    result = run_backtest(table, kind=kind, support=support, step=step, rows=rows, rng=rng)
    table.warn()
    return result
