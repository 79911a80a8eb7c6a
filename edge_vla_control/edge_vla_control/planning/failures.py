"""The errors that explain why a motion primitive has no plan."""

from edge_vla_common.errors import EdgeVlaError, ErrorCode
from edge_vla_common.geometry.transforms import FloatArray

_MAX_PATH_FAILURES = 2  # A failed path search is slow, so planning gives up after this many.


class FailureTracker:
    """Keeps the error of the attempt that got furthest, and ends a hopeless search early."""

    _ORDER = (ErrorCode.NOT_GRASPABLE, ErrorCode.NO_ROOM, ErrorCode.NO_PATH)

    def __init__(self, if_nothing_is_tried: EdgeVlaError) -> None:
        self.most_advanced = if_nothing_is_tried
        self._rank = -1
        self._path_failures = 0

    def add(self, error: EdgeVlaError) -> None:
        """Record a failed attempt, or raise its error if trying again is pointless."""
        self._path_failures += error.code is ErrorCode.NO_PATH
        if error.code not in self._ORDER or self._path_failures >= _MAX_PATH_FAILURES:
            raise error
        if (rank := self._ORDER.index(error.code)) > self._rank:
            self.most_advanced, self._rank = error, rank


def out_of_reach(name: str, point_m: FloatArray) -> EdgeVlaError:
    x, y, z = point_m
    return EdgeVlaError(
        ErrorCode.OUT_OF_REACH,
        f"The arm cannot reach {name} at ({x:.2f}, {y:.2f}, {z:.2f}) m. "
        "Bring it within the arm's reach and the workspace.",
    )


def no_path(where: str) -> EdgeVlaError:
    return EdgeVlaError(
        ErrorCode.NO_PATH,
        f"There is no free path {where}. Move what is in the way, and check the cell file.",
    )
