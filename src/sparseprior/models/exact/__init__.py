"""Priors that are given, not learned."""
