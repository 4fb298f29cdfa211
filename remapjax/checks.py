"""The error that bad input raises."""


class InputError(ValueError):
    """The input is at fault, and the message says how. The command line prints it and exits 2."""
