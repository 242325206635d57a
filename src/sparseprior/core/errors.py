"""The error for a mistake in what the user passed."""


class InputError(ValueError):
    """Bad input. The message names the cause, and the commands print it without a traceback."""
