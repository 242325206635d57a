"""The update: a Pólya tree takes each group's base measure to its own rows.

The tree halves the base measure again and again. At each split the group's true share of the left
side is Beta around the base's, with a concentration that is one of a few levels. A group has a
level of its own, from which single splits may depart. So an ordinary group stays smooth, a spike
or a heavy tail is learned where it is, and a large group ends at its own rows.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.special import logit

from sparseprior.core.types import Array
from sparseprior.distributions.histogram import Histogram
from sparseprior.models.atoms import pick
from sparseprior.models.column.pieces import Pieces
from sparseprior.models.column.splits import LEAST_MASS, Splits, fill, likelihoods
from sparseprior.models.weights import softmax

_GRAIN = 0.6  # a draw of numbers varies in parts this wide, in log odds of its cdf
_LEAST_FIRMNESS = 2.0  # of a draw past all training rows; less would give a tail all or nothing


@dataclass(frozen=True, eq=False)
class PolyaTree:
    strengths: Array  # (levels,): the concentration at the root
    smooth: Array  # (levels,) bool: whether it grows in finer splits, or falls as a Dirichlet's
    log_shares: Array  # (levels,): of the groups
    departure: float  # the chance that a split takes any level, not its group's
    coarse_worth: tuple[float, float]  # one atom is worth a + b n rows to a group of n
    training_rows: float  # effective; the base measure is worth no more
    least_coarseness: float  # of a draw, since the atoms come from a limited number of groups
    ordered: bool  # whether neighbouring values are alike

    def __post_init__(self) -> None:
        fits = self.smooth.shape == self.log_shares.shape == self.strengths.shape != (0,)
        chances = 0 <= self.departure <= 1 and 0 <= self.least_coarseness <= 1
        if not (
            fits and chances and min(*self.strengths, *self.coarse_worth, self.training_rows) > 0
        ):
            raise ValueError("The parts of a Pólya tree do not fit together.")

    def weigh(self, splits: Splits, worth: Array) -> tuple[Array, Array]:
        """(levels, splits) twice: the concentration, and the likelihood with the best at 1."""
        growth = splits.tail / splits.mass / (4 * splits.inner_share * (1 - splits.inner_share))
        stated = self.strengths[:, None] * np.where(self.smooth[:, None], growth, splits.mass)
        firm = 1 / (1 / stated + 1 / (worth[splits.group] * splits.tail**2 / splits.mass))
        return firm, likelihoods(firm, splits)


class Update:
    """The trees of a block of groups. For `coarseness` and `rarity`, see `BaseMeasures`."""

    def __init__(self, tree: PolyaTree, pieces: Pieces, coarseness: Array, rarity: Array) -> None:
        self.tree, self.pieces, self.coarseness = tree, pieces, coarseness
        of_an_atom = tree.coarse_worth[0] + tree.coarse_worth[1] * pieces.rows
        self._worth = 1 / (rarity / tree.training_rows + coarseness / of_an_atom)
        # A lone number is left to the shape of the base measure.
        self._splits = splits = Splits.of(
            pieces, pieces.repeated, tree.ordered + 1e-9, tree.ordered
        )
        firm, likely = tree.weigh(splits, self._worth)
        shares = (firm * splits.share + splits.left) / (firm + splits.rows)
        own, departed = (1 - tree.departure) * likely, tree.departure * likely.mean(axis=0)
        shares = own * shares + tree.departure * (likely * shares).mean(axis=0)
        self._cdfs = splits.cdfs(shares / (own + departed))
        self.log_evidence = splits.sums(np.log(own + departed))  # (groups, levels)
        self.levels = softmax(tree.log_shares + self.log_evidence)

    def mean(self, levels: Array) -> Histogram:
        """Given the (groups, levels) chances of each group's level."""
        splits, base = self._splits, self.pieces.base
        found = np.einsum("ls,sl->s", self._cdfs, levels[splits.group])
        return fill(base, splits.knots[:, 1], found)

    def moved(self, atoms: Histogram, mean: Histogram) -> Histogram:
        """Draws of the base measure on its knots, each moved as it was to `mean`, with no noise."""
        base = self.pieces.base
        ratios = np.diff(mean.cumulative) / (np.abs(np.diff(base.cumulative)) + LEAST_MASS)
        return atoms.rescaled(ratios, len(atoms) // len(base), LEAST_MASS)

    def draw(self, atoms: Histogram, rng: np.random.Generator) -> Histogram:
        """A tree around each of those draws."""
        tree, base, size = self.tree, self.pieces.base, len(atoms) // len(self.levels)
        farthest = (0.01 / (100 + self.pieces.rows)).repeat(np.diff(base.offsets))
        estimate = self.mean(self.levels)
        odds = logit(estimate.cumulative.clip(farthest, 1 - farthest))
        splits = Splits.of(self.pieces, odds, _GRAIN if tree.ordered else -1.0, tree.ordered)
        firm, likely = tree.weigh(splits, self._worth)
        each, group, rows = np.arange(len(splits.group)), splits.group, splits.rows

        level = rng.permuted(pick(self.levels, size, rng), axis=1)[group].T
        own = (1 - tree.departure) * likely[level, each]
        departed = tree.departure * likely.mean(axis=0)
        draw, split = np.nonzero(rng.random(own.shape) * (own + departed) < departed)
        level[draw, split] = pick(likely.T[split], 1, rng)[:, 0]
        firm = firm[level, each]

        starts = atoms.offsets[group * size + np.arange(size)[:, None]] - base.offsets[group]
        low, middle, high = (atoms.cumulative[starts + knot] for knot in splits.knots.T)
        centre = (middle - low + LEAST_MASS * splits.share) / (high - low + LEAST_MASS)
        mean = ((firm * centre + splits.left) / (firm + rows)).clip(0, 1)
        # What the atoms are too few to show of the base's doubt is added to the broad splits'.
        unshown = self.coarseness + tree.least_coarseness * (1 - 2 / (2 + self.pieces.rows))
        unshown = unshown[group] * (splits.mass / splits.tail) ** 2
        firmness = (firm + rows) / (1 + np.minimum(unshown, 1) * firm / (rows + 1))
        firmness += (
            _LEAST_FIRMNESS * tree.ordered * (splits.tail * tree.training_rows < 1) * (rows == 0)
        )
        shares = rng.beta(firmness * mean + 1e-300, firmness * (1 - mean) + 1e-300)
        return fill(self.moved(atoms, estimate), starts + splits.knots[:, 1], splits.cdfs(shares))
