"""The classical models of rates and of survival, fitted by maximum likelihood."""

import numpy as np
from scipy import optimize, special, stats


class BetaBinomial:
    def __init__(self, hits, trials):
        def cost(logs):
            a, b = np.exp(logs)
            return np.sum(special.betaln(a, b) - special.betaln(a + hits, b + trials - hits))

        a, b = np.exp(optimize.minimize(cost, [1.0, 2.0], method="Nelder-Mead").x)
        self.hits, self.trials = hits + a, trials + a + b

    def means(self):
        return self.hits / self.trials


class GammaPoisson:
    """With its prior given."""

    def __init__(self, events, exposures, group, shape, rate):
        self.shapes = shape + np.bincount(group, events)
        self.rates = rate + np.bincount(group, exposures)

    def means(self):
        return self.shapes / self.rates

    def logpmf(self, events, exposures, group):
        rates = self.rates[group]
        return stats.nbinom.logpmf(events, self.shapes[group], rates / (rates + exposures))


class WeibullFrailty:
    """Each group's hazard is a Weibull one, times a gamma factor with mean 1."""

    def __init__(self, times, censored, group, groups):
        deaths = np.bincount(group, ~censored, groups)

        def cost(logs):
            self.power, self.scale, size = np.exp(logs.clip(-12, 12))
            self.shapes = size + deaths
            self.rates = size + np.bincount(group, self._cumulative(times), groups)
            frailty = special.gammaln(self.shapes) - special.gammaln(size) + size * np.log(size)
            frailty -= self.shapes * np.log(self.rates)
            return -frailty.sum() - self._log_hazard(times[~censored]).sum()

        cost(optimize.minimize(cost, [0, np.log(times.mean()), 1], method="Nelder-Mead").x)

    def log_chances(self, times, censored, group):
        shapes, rates = self.shapes[group], self.rates[group]
        later = rates + self._cumulative(times)
        dying = self._log_hazard(times) + np.log(shapes / later)
        return shapes * np.log(rates / later) + np.where(censored, 0, dying)

    def _cumulative(self, times):
        return (times / self.scale) ** self.power

    def _log_hazard(self, times):
        return np.log(self.power / times * self._cumulative(times))


def kaplan_meier(times, censored, points):
    """The cdf at these points."""
    order = np.lexsort([censored, times])
    surviving = np.cumprod(1 - ~censored[order] / np.arange(len(times), 0, -1))
    return 1 - np.append(1, surviving)[times[order].searchsorted(points, "right")]
