"""What perception reports: a table and the entities on it, in metres in the base frame (z up)."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import Enum
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray
from shapely.geometry import Polygon

from edge_vla_common.errors import EdgeVlaError, ErrorCode
from edge_vla_common.geometry.transforms import FloatArray, Pixel, Transform, transform_from_rpy
from edge_vla_common.types.camera import Camera

Picture: TypeAlias = NDArray[np.uint8]
"""Rows, columns and channels: RGB, or RGBA where that is stated."""
DepthImage: TypeAlias = NDArray[np.float32]
"""Metres along the optical axis, and NaN where unknown."""

NO_ENTITY = 0
"""The id that stands for no entity, and as a support for the table itself."""


class EntityKind(str, Enum):
    """What depth alone says about an entity."""

    CARD = "card"
    OBJECT = "object"
    CONTAINER = "container"


@dataclass(frozen=True, eq=False)
class Mask:
    """A region of an image, stored as its bounding box."""

    origin: Pixel
    inside: NDArray[np.bool_]

    def in_image(self, width: int, height: int) -> NDArray[np.bool_]:
        """The region as a mask of the whole image."""
        whole = np.zeros((height, width), dtype=bool)
        left, top = self.origin
        rows, columns = self.inside.shape
        whole[top : top + rows, left : left + columns] = self.inside
        return whole


@dataclass(frozen=True, eq=False, kw_only=True)
class Entity:
    """One thing on the table.

    Attributes:
        id: From 1. It lasts through moves and while the thing is covered.
        kind: Flat, raised, or raised and hollow.
        center_m: Centre of the upright bounding box.
        yaw_rad: Heading of that box's x axis.
        size_m: That box's extent along its x, y and z.
        footprint_m: The convex outline from above, (n, 2), counter-clockwise. It includes parts
            that are known but now covered.
        points_m: Samples of the surface seen, (n, 3).
        pixel: A pixel well inside it.
        mask: The part in view in the scene's image.
        picture: Its best unobstructed view as RGBA, opaque on the thing and transparent on its
            surroundings, whose colours are kept. The bytes stay the same until its look changes,
            so they can key a cache.
        support_id: What it rests on or in.
        visible_fraction: 0 for a thing that is remembered but hidden.
    """

    id: int
    kind: EntityKind
    center_m: FloatArray
    yaw_rad: float
    size_m: FloatArray
    footprint_m: FloatArray
    points_m: FloatArray
    pixel: Pixel
    mask: Mask
    picture: Picture
    support_id: int = NO_ENTITY
    visible_fraction: float = 1.0

    @property
    def entity_to_base(self) -> Transform:
        return transform_from_rpy(self.center_m, (0.0, 0.0, self.yaw_rad))

    @property
    def top_z_m(self) -> float:
        return float(self.center_m[2] + self.size_m[2] / 2)

    @property
    def bottom_z_m(self) -> float:
        return float(self.center_m[2] - self.size_m[2] / 2)

    @property
    def outline(self) -> Polygon:
        """The footprint, for distances and overlaps."""
        return Polygon(self.footprint_m)


@dataclass(frozen=True, eq=False, kw_only=True)
class Scene:
    """The table as one RGB-D frame shows it.

    Attributes:
        stamp_s: When the frame was taken, on the ROS clock.
        frame_id: The name of the base frame.
        camera: Its pose is corrected by the table plane.
        table_z_m: Height of the table top, which is level.
        entities: Everything on the table.
        image: The undistorted frame, or None where only geometry was sent.
        warnings: What the user should know, such as a camera that has drifted.
        recognitions: The ids of what fits each description in the site's rules, once the agent has
            looked for it.
        rules_digest: Of the rules that the agent has checked this scene against.
    """

    stamp_s: float
    frame_id: str
    camera: Camera
    table_z_m: float
    entities: tuple[Entity, ...]
    image: Picture | None = None
    warnings: tuple[str, ...] = ()
    recognitions: Mapping[str, tuple[int, ...]] = field(default_factory=dict)
    rules_digest: str = ""

    def find(self, entity_id: int) -> Entity | None:
        return next((entity for entity in self.entities if entity.id == entity_id), None)

    def entity(self, entity_id: int) -> Entity:
        """Like `find`, but raise ``ENTITY_LOST`` if the entity is not in the scene."""
        entity = self.find(entity_id)
        if entity is None:
            raise EdgeVlaError(ErrorCode.ENTITY_LOST, f"Entity {entity_id} is not on the table.")
        return entity
