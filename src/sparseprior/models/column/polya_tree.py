"""The update: a Pólya tree takes each group's base measure to its own rows.

The tree halves the base measure again and again. At each split the group's true share of the left
side is Beta around the base's, with a concentration that is one of a few levels. A group has a
level of its own, from which single splits may depart. So an ordinary group stays smooth, a spike
or a heavy tail is learned where it is, and a large group ends at its own rows.
"""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import logit, softmax

from sparseprior.core import ragged
from sparseprior.core.compiled import kernel
from sparseprior.core.types import Array
from sparseprior.distributions.histogram import Histogram
from sparseprior.models.atoms import pick
from sparseprior.models.column.forest import NOISE, DrawnAtoms, Forest
from sparseprior.models.column.pieces import Pieces
from sparseprior.models.column.splits import LEAST_MASS, Splits, fill

_MOST_MULTIPLIED = 24  # rows of a split; for more, the gamma function is quicker than a product
_GRAIN = 0.6  # a draw of numbers varies in parts this wide, in log odds of its cdf
_LEAST_CONCENTRATION = 2.0  # past all training rows; less would give a draw's tail all or nothing


@dataclass(frozen=True, eq=False)
class PolyaTree:
    strengths: Array  # (levels,): the concentration at the root
    smooth: Array  # (levels,) bool: whether it grows in finer splits, or falls as a Dirichlet's
    log_shares: Array  # (levels,): of the groups
    departure: float  # the chance that a split takes any level, not its group's
    rows_of_an_atom: tuple[float, float]  # one atom counts as a + b n rows, to a group of n
    training_rows: float  # effective; the base measure counts as no more
    least_collision: float  # of a draw, since the atoms come from a limited number of groups
    ordered: bool  # whether neighbouring values are alike
    least_tie: int  # so many equal rows get a piece of their own, which may become a point mass

    def __post_init__(self) -> None:
        fits = self.smooth.shape == self.log_shares.shape == self.strengths.shape != (0,)
        chances = 0 <= self.departure <= 1 and 0 <= self.least_collision <= 1
        if not (
            fits and chances and min(*self.strengths, *self.rows_of_an_atom, self.training_rows) > 0
        ):
            raise ValueError("The parts of a Pólya tree do not fit together.")

    def weigh(self, splits: Splits, base_rows: Array) -> tuple[Array, Array]:
        """(splits, levels) twice: the concentration, and the likelihood with the best at 1."""
        concentrations, likely = np.empty((2, len(splits.group), len(self.strengths)))
        sizes = splits.mass, splits.tail, splits.inner_share, splits.left, splits.rows
        levels = self.strengths.astype(float), self.smooth
        _weigh(*levels, base_rows[splits.group], *sizes, concentrations, likely)
        return concentrations, likely


class Update:
    """The trees of a block of groups. For `collision` and `rarity`, see `Family`."""

    def __init__(self, tree: PolyaTree, pieces: Pieces, collision: Array, rarity: Array) -> None:
        self.tree, self.pieces, self.collision = tree, pieces, collision
        of_an_atom = tree.rows_of_an_atom[0] + tree.rows_of_an_atom[1] * pieces.rows
        self._base_rows = 1 / (rarity / tree.training_rows + collision / of_an_atom)
        # A lone number is left to the shape of the base measure.
        self._splits = splits = Splits.of(
            pieces, pieces.repeated, tree.ordered + 1e-9, tree.ordered
        )
        concentrations, likely = tree.weigh(splits, self._base_rows)
        self._cdfs = np.empty(concentrations.shape)
        sides = splits.bounds, splits.share, splits.left, splits.rows
        _descend(*sides, concentrations, likely, float(tree.departure), self._cdfs)
        self.log_evidence = ragged.sums(splits.starts, np.log(likely, out=likely))
        self.levels = softmax(tree.log_shares + self.log_evidence, axis=-1)

    def mean(self, levels: Array) -> Histogram:
        """Given the (groups, levels) chances of each group's level."""
        splits, base = self._splits, self.pieces.base
        found = np.einsum("sl,sl->s", self._cdfs, levels.repeat(np.diff(splits.starts), axis=0))
        return fill(base, splits.knots[:, 1], found)

    def ratios(self, mean: Histogram) -> Array:
        """By which each piece of the base measure was moved to `mean`."""
        masses = np.abs(np.diff(self.pieces.base.cumulative))
        return np.asarray(np.diff(mean.cumulative) / (masses + LEAST_MASS))

    def draw(self, atoms: DrawnAtoms, rng: np.random.Generator) -> Forest:
        """A tree around each of those draws of the base measure."""
        tree, base, sizes = self.tree, self.pieces.base, self.pieces.rows
        farthest = (0.01 / (100 + sizes)).repeat(np.diff(base.offsets))
        estimate = self.mean(self.levels)
        odds = logit(estimate.cumulative.clip(farthest, 1 - farthest))
        splits = Splits.of(self.pieces, odds, _GRAIN if tree.ordered else -1.0, tree.ordered)
        concentrations, likely = tree.weigh(splits, self._base_rows)
        departed, running = tree.departure * likely.mean(axis=1)[:, None], likely.cumsum(axis=1)
        # Draws of a finite set of atoms lack a share of the base measure's variance: the chance
        # that two coincide. That share of 1 / (rows + 1) is added to one over the concentration, in
        # full at the root and less in narrower splits.
        unshown = self.collision + tree.least_collision * (1 - 2 / (2 + sizes))
        unshown = np.minimum(unshown[splits.group] * (splits.mass / splits.tail) ** 2, 1)
        is_unseen = (splits.tail * tree.training_rows < 1) & (splits.rows == 0)
        floors = _LEAST_CONCENTRATION * tree.ordered * is_unseen
        whole = concentrations + splits.rows[:, None]
        terms = (
            concentrations / whole,
            splits.left[:, None] / whole,
            whole / (1 + (unshown / (splits.rows + 1))[:, None] * concentrations) + floors[:, None],
            departed / ((1 - tree.departure) * likely + departed),
            running / running[:, -1:],
        )
        return Forest(
            estimate,
            atoms,
            self.ratios(estimate),
            splits,
            np.array(terms),
            rng.permuted(pick(self.levels, atoms.starts.shape[1], rng), axis=1),
            rng.integers(NOISE, size=(len(splits.rows), 2)),
        )


@kernel
def _weigh(
    strengths: Array,
    smooth: Array,
    base_rows: Array,
    masses: Array,
    tails: Array,
    shares: Array,
    lefts: Array,
    counts: Array,
    concentrations: Array,
    likely: Array,
) -> None:
    """Each split's beta-binomial likelihood, at each level."""
    for split in range(len(shares)):
        mass, tail, share = masses[split], tails[split], shares[split]
        left, rows, top = lefts[split], counts[split], -np.inf
        growth, limit = (
            tail / (4 * mass * share * (1 - share)),
            mass / (base_rows[split] * tail * tail),
        )
        few = rows <= _MOST_MULTIPLIED and left == int(left) and rows == int(rows)
        for level in range(len(strengths)):
            stated = strengths[level] * (growth if smooth[level] else mass)
            concentrations[split, level] = whole = stated / (1 + stated * limit)
            a, b, above, below = whole * share, whole * (1 - share), 1.0, 1.0
            if few:
                for row in range(int(left)):
                    above, below = above * (a + row), below * (whole + row)
                for row in range(int(rows - left)):
                    above, below = above * (b + row), below * (whole + left + row)
            else:
                above = math.lgamma(a + left) + math.lgamma(b + max(rows - left, 0.0))
                above += (
                    math.lgamma(whole) - math.lgamma(whole + rows) - math.lgamma(a) - math.lgamma(b)
                )
            likely[split, level] = above / below
            top = max(top, likely[split, level])
        inverse = 1 / max(top, 1e-300)
        for level in range(len(strengths)):
            found = likely[split, level]
            likely[split, level] = max(found * inverse if few else math.exp(found - top), 1e-100)


@kernel
def _descend(
    bounds: Array,
    shares: Array,
    lefts: Array,
    counts: Array,
    concentrations: Array,
    likely: Array,
    departure: float,
    cdfs: Array,
) -> None:
    """At each level, the posterior mean cdf where each split divides, and its likelihood
    with departures allowed for, which is written over the plain one.
    """
    levels = concentrations.shape[1]
    for split in range(len(bounds)):
        before, after, departed, elsewhere = bounds[split, 0], bounds[split, 1], 0.0, 0.0
        for level in range(levels):
            whole, chance = concentrations[split, level], departure / levels * likely[split, level]
            cdfs[split, level] = (whole * shares[split] + lefts[split]) / (whole + counts[split])
            departed += chance
            elsewhere += chance * cdfs[split, level]
        for level in range(levels):
            own = (1 - departure) * likely[split, level]
            share = (own * cdfs[split, level] + elsewhere) / (own + departed)
            low, high = (
                0.0 if before < 0 else cdfs[before, level],
                1.0 if after < 0 else cdfs[after, level],
            )
            cdfs[split, level] = min(low + share * (high - low), high)
            likely[split, level] = own + departed
