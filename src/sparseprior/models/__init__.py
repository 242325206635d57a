"""Priors over distributions: the protocol, and the learned and exact models that follow it."""
