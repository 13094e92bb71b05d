"""The error that a user can mend."""


class InputError(Exception):
    """Bad input or parameters. The message names the file or option and the cause; the command exits with 2."""
