"""The errors that users see. Each message names the input, the cause and the way out."""


class MotionmaskError(Exception):
    """A failure that is no bug in motionmask, so its message needs no traceback."""


class UsageError(MotionmaskError, ValueError):
    """The request itself is wrong: a missing path, an unknown setting, clashing options."""


class InputError(MotionmaskError):
    """One input cannot be used. The other inputs of the same run are not affected."""


class StorageError(MotionmaskError):
    """A disk or an S3 server refused, filled up or stayed away. Nothing finished is lost."""
