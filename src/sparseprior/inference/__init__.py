"""Priors, posteriors and all that is derived from them."""
