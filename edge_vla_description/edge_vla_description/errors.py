"""The error of this package, which depends on no other of ours."""


class RobotProfileError(Exception):
    """A robot profile that cannot be used. The message names the cause and the remedy."""
