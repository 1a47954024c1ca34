"""Collect short Chinese sentences, clean them and turn them into dialogue pairs."""

__version__ = "0.1.0"


class CaifengError(Exception):
    """A fault that the user can mend. The message names the file, the cause and the way out."""
