"""The table as control knows it: the last scene sent, with what the arm has changed since."""

import numpy as np

from edge_vla_common.errors import InputError
from edge_vla_common.types.scene import Scene

_MAX_ENTITIES = 200
_MAX_EXTENT_M = 10.0


class SceneMemory:
    """``scene`` stays the same object while nothing changes, so plans made for it stay valid."""

    def __init__(self, base_frame: str) -> None:
        self._base_frame = base_frame
        self._last_sent: tuple[object, ...] = ()
        self.scene: Scene | None = None

    def checked(self, scene: Scene) -> Scene:
        """The scene without its image, or `InputError` if it cannot be planned in."""
        if scene.frame_id != self._base_frame:
            raise InputError(
                f"The scene is in the frame '{scene.frame_id}', but the robot's base frame is "
                f"'{self._base_frame}'. Give perception the same base frame."
            )
        if len(scene.entities) > _MAX_ENTITIES:
            raise InputError(f"The scene has over {_MAX_ENTITIES} entities. Clear the table.")
        if not abs(scene.table_z_m) < _MAX_EXTENT_M:
            raise InputError("The scene's table height is not usable. Give it in metres.")
        for entity in scene.entities:
            numbers = (entity.center_m, entity.size_m, entity.footprint_m, entity.points_m)
            sane = all((np.abs(values) < _MAX_EXTENT_M).all() for values in numbers)
            if not sane or len(entity.footprint_m) < 3 or entity.size_m.min() < 0:
                raise InputError(
                    f"Entity {entity.id} has no usable shape. It needs a size and a footprint of "
                    "three or more corners, in metres."
                )
        return scene.without_images()

    def hear(self, scene: Scene, *, afresh: bool) -> None:
        """Take a goal's scene. The same one again does not undo a placement, unless ``afresh``."""
        sent: tuple[object, ...] = (
            scene.stamp_s,
            *((each.id, each.center_m.tobytes()) for each in scene.entities),
        )
        sent += (scene.rules_digest, dict(scene.recognitions))
        if afresh or sent != self._last_sent:
            self.scene, self._last_sent = self.checked(scene), sent
