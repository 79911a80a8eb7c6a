"""The extension point that finds the objects in one RGB-D frame.

Register a class under `ENTRY_POINT_GROUP`, and select it with the perception node's parameter
``segmenter``. The node calls the class once, with no arguments, when it is configured. Load any
model there, and raise `ConfigurationError` if that fails.
"""

from collections.abc import Sequence
from typing import Protocol

from edge_vla_common.types.frames import InstanceMask, PosedFrame

ENTRY_POINT_GROUP = "edge_vla.segmenters"


class Segmenter(Protocol):
    """Instance segmentation of RGB-D frames. It is called from one thread at a time."""

    def segment(self, frame: PosedFrame) -> Sequence[InstanceMask]:
        """Return one mask for each physical object in the frame, in any order.

        Masks lie within the image and should not overlap. Support surfaces and shadows are not
        objects. Masks alone are enough: perception measures each one's pose, size and shape from
        depth, and drops those that are empty, on the robot or outside ``frame.workspace``.

        A segmenter may cache work for each ``frame.name``, but its answer must describe this frame.
        It is not called for a frame in which nothing has changed.

        Raises:
            EdgeVlaError: The frame cannot be segmented. The user sees the code and the message.
        """
