"""A hierarchical model of delays in NumPyro.

A flight's delays follow Johnson's SU law, which is skewed and heavy-tailed. Its median, log scale
and skew are its own: correlated across flights, and non-centred. The tail's weight is shared.
"""

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
from numpyro.infer import MCMC, NUTS, init_to_median
from scipy.special import ndtr

UNIT = 20.0  # minutes, so that every parameter is near 1


def standardise(minutes, median, log_scale, skew, tail):
    """The normal score of a delay, and the log of its slope."""
    inner = (minutes / UNIT - median) * jnp.exp(-log_scale) + jnp.sinh(skew)
    return (jnp.arcsinh(inner) - skew) / tail, -log_scale - jnp.log(tail) - jnp.log1p(inner**2) / 2


def model(delays):
    """`delays` is (rows, flights)."""
    centre = numpyro.sample("centre", dist.Normal(0, 1).expand([3]))
    spread = numpyro.sample("spread", dist.HalfNormal(0.5).expand([3]))
    correlation = numpyro.sample("correlation", dist.LKJCholesky(3, 2.0))
    offsets = numpyro.sample("offsets", dist.Normal(0, 1).expand([3, delays.shape[1]]))
    tail = numpyro.sample("tail", dist.LogNormal(0, 0.5))
    own = numpyro.deterministic("own", centre[:, None] + spread[:, None] * (correlation @ offsets))
    score, log_slope = standardise(delays, *own, tail)
    numpyro.factor("delays", (log_slope - score**2 / 2).sum())


def compiled(delays, draws):
    """A call that runs one chain of NUTS, with as many steps of adaptation as draws."""

    def chain(key, delays):
        kernel = NUTS(model, init_strategy=init_to_median)
        mcmc = MCMC(kernel, num_warmup=draws, num_samples=draws, progress_bar=False)
        mcmc.run(key, delays)
        return mcmc.get_samples()["own"], mcmc.get_samples()["tail"]

    arguments = jax.random.key(0), jnp.asarray(delays, float)
    ready = jax.jit(chain).lower(*arguments).compile()
    return lambda: jax.device_get(ready(*arguments))


def chances(draws, minutes, flights):
    """The predictive chance of each whole minute for its flight, over 200 or so of the draws."""
    own, tail = (one[:: max(len(one) // 200, 1)] for one in draws)
    edges, total = minutes + np.array([[-0.5], [0.5]]), 0.0
    for parameters, weight in zip(own, tail, strict=True):
        low, high = np.asarray(standardise(edges, *parameters[:, flights], weight)[0], float)
        total += ndtr(-low) - ndtr(-high)
    return total / len(tail)
