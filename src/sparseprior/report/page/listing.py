"""Which of very many groups the page lists."""

import numpy as np

from sparseprior.core.types import Array


def listed_groups(most: int, p_values: Array, figures: list[Array]) -> tuple[Array, Array]:
    """Their positions, and how many groups each stands for.

    Up to half are the most unusual, and those at either end of each figure. The rest are random.
    """
    total = len(p_values)
    if total <= most:
        return np.arange(total), np.ones(total)
    each = max(most // (4 * len(figures) + 2), 1)
    orders = [p_values, *figures, *(-figure for figure in figures)]
    sure = np.unique([np.argsort(order, kind="stable")[:each] for order in orders])
    others = np.setdiff1d(np.arange(total), sure)
    some = np.random.default_rng(0).permutation(others)[: max(most - len(sure), 1)]
    listed = np.union1d(sure, some)
    return listed, np.where(np.isin(listed, sure), 1, len(others) / max(len(some), 1))
