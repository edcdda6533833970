"""These are the errors and the warning that kdeclf raises for problems that the user can mend."""


class KdeclfError(Exception):
    """This is the base of every error that kdeclf raises on purpose."""


class DataError(KdeclfError, ValueError):
    """A table, or another file, cannot be read, used or written."""


class ModelError(KdeclfError, ValueError):
    """A model file is damaged, foreign, too new, or needs a backend that is not installed."""


class OptionError(KdeclfError, ValueError):
    """An option is out of range or does not go with another."""


class NotFittedError(KdeclfError, ValueError, AttributeError):
    """A classifier was used before `fit`."""


class KdeclfWarning(UserWarning):
    """This is a note or a warning about the data, as the Python interface reports it."""

    def __init__(self, message: str, code: str = "note") -> None:
        super().__init__(message)
        self.code = code
        """This is the warning's code, as in a command's JSON. Every note has the code "note"."""
