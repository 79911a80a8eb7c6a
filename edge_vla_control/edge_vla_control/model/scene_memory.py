"""Keeps the control node's latest scene, updated with the objects that the arm has placed since."""

import numpy as np
from numpy.typing import ArrayLike

from edge_vla_common.errors import InputError
from edge_vla_common.types.scene import Scene
from edge_vla_control.model.fitted_solids import with_fitted_solids
from edge_vla_control.model.shapes import hull

_MAX_ENTITIES = 200  # A larger scene is refused, to bound the planning time.
_MAX_EXTENT_M = 10.0  # A larger coordinate is taken for a wrong unit.


def _in_range(*arrays: ArrayLike) -> bool:
    return all((np.abs(values) < _MAX_EXTENT_M).all() for values in arrays)


class SceneMemory:
    """Holds ``scene``. It stays the same instance until it changes, which cached plans rely on."""

    def __init__(self, base_frame: str) -> None:
        self._base_frame = base_frame
        self._last_fingerprint: tuple[object, ...] = ()
        self.scene: Scene | None = None

    def checked(self, scene: Scene) -> Scene:
        """The scene with collision solids and no images, or `InputError` if it is not usable."""
        if scene.frame_id != self._base_frame:
            raise InputError(
                f"The scene is in the frame '{scene.frame_id}', but the robot's base frame is "
                f"'{self._base_frame}'. Give perception the same base frame."
            )
        if len(scene.entities) > _MAX_ENTITIES:
            raise InputError(f"The scene has over {_MAX_ENTITIES} entities. Clear the table.")
        for surface in scene.surfaces:
            outline_m = surface.outline_m
            is_polygon = len(outline_m) >= 3 and _in_range(outline_m) and hull(outline_m).area > 0
            has_usable_solids = all(
                _in_range(each.solid_to_parent, each.size_m) and each.size_m.min() > 0
                for each in surface.solids
            )
            is_usable = _in_range(surface.z_m) and has_usable_solids
            if not is_usable or (len(outline_m) and not is_polygon):
                raise InputError(
                    f"The height, outline or solids of the surface '{surface.name}' are not "
                    "usable. Give a height, and no corners or a polygon's, in metres."
                )
        for entity in scene.entities:
            solids = entity.collision_solids
            numbers = (entity.center_m, entity.size_m, entity.footprint_m, entity.points_m)
            if not (
                _in_range(*numbers, *(each.solid_to_parent for each in solids))
                and len(entity.footprint_m) >= 3
                and entity.size_m.min() >= 0
                and all(_in_range(each.size_m) and each.size_m.min() > 0 for each in solids)
            ):
                raise InputError(
                    f"Entity {entity.id} has no usable shape. It needs positive sizes and a "
                    "footprint of three or more corners, in metres."
                )
        return with_fitted_solids(scene.without_images())

    def update(self, scene: Scene, *, force: bool) -> None:
        """Store a goal's scene. A repeat of the last one is ignored, unless ``force``.

        That keeps a placement from being undone when the next goal brings the old scene again.
        """
        positions = [(each.id, each.center_m.tobytes()) for each in scene.entities]
        fingerprint = (scene.stamp_s, positions, scene.rules_digest, dict(scene.recognitions))
        if force or fingerprint != self._last_fingerprint:
            self.scene, self._last_fingerprint = self.checked(scene), fingerprint
