"""The regressions of counts and of 0/1 rows, as Gaussian sites for the additive fit."""

import numpy as np
from scipy.special import logit, pdtr

from sparseprior.core.types import Array
from sparseprior.data.matrix import Records
from sparseprior.data.tally import Tally
from sparseprior.learning.regression.additive import AdditiveFit
from sparseprior.learning.regression.likelihoods import LocationFit, Sites
from sparseprior.models.regression.hurdle import mean_chance

_MOST_ROUNDS, _SETTLED = 12, 0.03  # the mean move of a row's log odds
_LONGEST_STEP = 2.0  # in log odds; Newton's method overshoots from a rare chance to a common one


class PoissonFit(LocationFit):
    """By Newton's method on the quasi-likelihood, with the variance m (1 + `square` m)."""

    def __init__(self, tally: Tally, location: AdditiveFit) -> None:
        super().__init__(tally.counts, location)
        self.rows, self.square = Records.of(tally), 0.0

    def sites(self) -> Sites:
        level = self.location.fitted + self.location.intercepts[self.location.group]
        means = self.rows.exposure * np.exp((level + self.offset).clip(-200, 200))
        events = self._events(means)
        # Far below a count, the true curvature would overshoot.
        curvature = means + np.maximum(events - means, 0) * events / (2 * events + 8)
        precision = curvature / (1 + self.square * curvature)
        return Sites(level + (events - means) / curvature, self.counts * precision)

    def settle(self) -> None:
        for _ in range(4):
            self.location.step(*self.sites(), 2)
            level = self.locations + self.location.intercepts[self.location.group]
            means = self.rows.exposure * np.exp(level.clip(-200, 200))
            # By moments, allowing for the share of each row that its group's intercept took up.
            free = 1 / (1 + self.location.cavity.variance * means / (1 + self.square * means))
            weights = self.counts * free / (1 + means * (0.2 + self.square)) ** 2
            excess = weights @ ((self._events(means) - means) ** 2 - free * means)
            self.square = float(np.clip(excess / (weights @ (free * means**2)), 0, 20))

    def _events(self, means: Array) -> Array:
        """A censored count is its expectation, by E[Y; Y <= k] = m F(k - 1)."""
        rows = self.rows
        # Half an event in the whole table (Jeffreys) keeps a rate that was never seen finite.
        events = rows.value + rows.exposure / (2 * self.counts @ rows.exposure)
        cut = np.flatnonzero(rows.side)
        side = rows.side[cut]
        lasts = rows.value[cut] - (side < 0) - np.array([[1], [0]])
        tails = np.where(lasts < 0, 0, pdtr(lasts.clip(min=0), means[cut]))
        part, chance = np.where(side < 0, tails, 1 - tails)
        nearest = (rows.value[cut] + side).clip(min=0)
        events[cut] = np.where(chance > 1e-9, means[cut] * part / chance.clip(min=1e-9), nearest)
        return np.asarray(events)


class LogisticFit(LocationFit):
    """Each row's chance is averaged over its group's uncertain intercept (variational Bayes).

    Taking the intercept for known, as penalised quasi-likelihood does, would shrink every effect.
    """

    def __init__(self, tally: Tally, hits: Array, location: AdditiveFit) -> None:
        super().__init__(tally.counts, location)
        self.hits = hits
        overall = (tally.counts @ hits + 0.5) / (tally.counts.sum() + 1)
        own = (tally.sums(tally.counts * hits) + 2 * overall) / (tally.rows + 2)
        self._log_odds, self._variances = (
            logit((own + overall) / 2)[tally.group],
            np.zeros(len(hits)),
        )

    def sites(self) -> Sites:
        chances, above = (mean_chance(self._log_odds + step, self._variances) for step in (0, 1e-4))
        slopes = ((above - chances) / 1e-4).clip(min=1e-10)
        target = self._log_odds - self.offset + (self.hits - chances) / slopes
        return Sites(target, self.counts * slopes)

    def settle(self) -> None:
        location = self.location
        for _ in range(_MOST_ROUNDS):
            location.step(*self.sites(), 2)
            moves = self.locations + location.intercepts[location.group] - self._log_odds
            self._log_odds = (self._log_odds + moves.clip(-_LONGEST_STEP, _LONGEST_STEP)).clip(
                -20, 20
            )
            self._variances = 1 / (location.totals + 1 / location.group_variance)[location.group]
            if abs(moves).mean() < _SETTLED and abs(moves).max() < _LONGEST_STEP / 4:
                break
