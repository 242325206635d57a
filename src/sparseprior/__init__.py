"""Whole distributions for many small groups, from a prior learned on your own table."""
