"""The extension point that fuses segmented frames into a scene whose entities keep their ids.

Register a class under `ENTRY_POINT_GROUP`, and select it with the perception node's parameter
``scene_model``. The node calls the class with one argument, an `IdAllocator`. It makes a new
instance when it is configured, and whenever it is told to forget the scene.
"""

from collections.abc import Callable, Sequence
from typing import Protocol, TypeAlias

from edge_vla_common.types.frames import SegmentedFrame
from edge_vla_common.types.scene import Entity, Scene

ENTRY_POINT_GROUP = "edge_vla.scene_models"

IdAllocator: TypeAlias = Callable[[Sequence[Entity]], list[int]]
"""Returns an unused id for each entity. Pass all the new entities of an update in one call."""


class SceneModel(Protocol):
    """The robot's belief about its workspace. It is called from one thread at a time."""

    def update(self, frames: Sequence[SegmentedFrame], held_id: int) -> Scene:
        """Return the scene as it is now. It is not called while nothing changes.

        The scene has one view for each frame, in the same order. It takes its stamp, its
        ``frame_id`` and its surfaces from the first frame, and may add surfaces that it finds.

        Each physical object is one entity, however many cameras see it, and keeps its id when it
        is moved. An entity that rests on or in another has that one's id as its ``support_id``,
        and its box starts at that support. Omit an entity whose place is seen to be empty. An
        occluded entity may stay, with a ``visible_fraction`` of 0.

        Args:
            frames: The latest frame of each camera. The first is the main camera's.
            held_id: The entity in the gripper, or ``NO_ENTITY``. It stays in the scene, although
                no detection matches it.
        """

    def note_held(self, entity_id: int) -> None:
        """Record that the gripper has held an entity since the last update, so it may have moved.

        An unknown id is ignored.
        """
