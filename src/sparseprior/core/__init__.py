"""What every floor needs: types, the error class, limits, compiling and threads."""
