"""Failures that are explained to the user in a sentence, without a traceback."""


class IclopsError(Exception):
    """Bad input or a failed run. The message names the cause."""
