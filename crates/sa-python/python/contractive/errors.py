"""What the package raises. A file that cannot be read or written raises the usual `OSError`."""


class Error(Exception):
    """The base of this package's exceptions."""


class SettingError(Error, ValueError):
    """A keyword is missing, has no use, or has a bad value."""


class DataError(Error, ValueError):
    """A model, a log or an environment is malformed, ambiguous, or at odds with what was declared."""


class NoGuaranteeError(Error, ValueError):
    """The input is sound, but no answer or guarantee can be given for it."""


class OccupiedError(Error, FileExistsError):
    """Saving would replace something that should be kept."""


class Note(UserWarning):
    """Something to know about a result. The `sa` command prints these on standard error."""
