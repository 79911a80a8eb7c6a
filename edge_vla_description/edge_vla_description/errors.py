"""The error that loading a robot profile raises."""


class RobotProfileError(Exception):
    """A robot profile that cannot be used. The message names the cause and the remedy."""
