"""The public functions, which alone look at an argument's type."""
