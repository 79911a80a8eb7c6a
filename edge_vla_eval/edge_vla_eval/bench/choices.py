"""What a benchmark run can be asked for. Standard library only, for the command line's sake."""

from enum import Enum

DEFAULT_SUITE = "rt2-sim24"
ALL_CONDITIONS = "all"
EDGE_VLA, SINGLE_SHOT = METHODS = ("edge-vla", "single-shot")


class Pace(str, Enum):
    """When the goal is sent, and how fast the world runs. ``FAST`` gives no cycle times."""

    IDLE = "idle"
    AT_ONCE = "at-once"
    FAST = "fast"
