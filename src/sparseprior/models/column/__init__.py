"""The learned prior of one column, of numbers or of categories."""
