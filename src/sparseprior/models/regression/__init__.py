"""The prior of one column whose rows have features."""
