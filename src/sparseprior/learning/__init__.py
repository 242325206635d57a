"""Fitting a prior to a table of groups."""
