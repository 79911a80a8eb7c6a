"""The error that loading a robot profile raises."""

from edge_vla_common.errors import ConfigurationError


class RobotProfileError(ConfigurationError):
    """A robot profile that cannot be used. The message names the cause and the remedy."""
