"""Learning a prior from a table with features."""
