"""The scene model: entities, the surfaces that support them, and the cameras that see them.

Lengths are in metres in the robot's base frame, with z up, unless a name says otherwise.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from enum import Enum
from functools import cached_property
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray
from shapely.geometry import MultiPoint, Point, Polygon

from edge_vla_common.errors import EdgeVlaError, ErrorCode
from edge_vla_common.geometry.transforms import (
    FloatArray,
    Pixel,
    Transform,
    make_transform,
    transform_points,
    yaw_of,
)
from edge_vla_common.types.camera import Camera
from edge_vla_common.types.solid import Solid

Picture: TypeAlias = NDArray[np.uint8]
"""Rows, columns and channels: RGB, or RGBA where that is stated."""
DepthImage: TypeAlias = NDArray[np.float32]
"""Metres along the optical axis, and NaN where unknown."""

NO_ENTITY = 0
"""The id of no entity. As a ``support_id``, it means that the entity rests on its surface."""
TABLE = "table"
"""The name of the main support surface."""
MAIN_CAMERA = "camera"
"""The name of the main camera."""
MAX_FLAT_HEIGHT_M = 0.0025
"""An entity that is no taller than this is flat, like a card or a label."""


class EntityKind(str, Enum):
    """The word for an entity's geometry in messages and stored files: flat, solid or hollow."""

    CARD = "card"
    OBJECT = "object"
    CONTAINER = "container"


@dataclass(frozen=True, eq=False)
class Mask:
    """A region of an image, stored as its bounding box."""

    origin: Pixel
    inside: NDArray[np.bool_]

    @property
    def window(self) -> tuple[slice, slice]:
        """The rows and columns of the image that the bounding box covers."""
        (left, top), (rows, columns) = self.origin, self.inside.shape
        return slice(top, top + rows), slice(left, left + columns)

    def in_image(self, width: int, height: int) -> NDArray[np.bool_]:
        """The region as a mask of the whole image."""
        image_mask = np.zeros((height, width), dtype=bool)
        image_mask[self.window] = self.inside
        return image_mask


@dataclass(frozen=True, eq=False, kw_only=True)
class Entity:
    """One physical object, card or container in a scene.

    Attributes:
        id: From 1. It stays the same when the entity is moved or hidden.
        center_m: Centre of its oriented bounding box.
        rotation: Orientation of that box, as a 3 x 3 matrix. It may be tilted.
        size_m: Extent of that box along its own x, y and z.
        footprint_m: Convex outline from above, (n, 2), counter-clockwise. It includes parts that
            were seen earlier and are now hidden.
        points_m: Points on the visible surface, (n, 3).
        collision_solids: Collision geometry, in the entity's own frame. If it is empty, the
            control node derives it from the box, the footprint and the points.
        is_hollow: Whether it is open at the top, so that objects can be put in it.
        view: Name of the camera to which ``pixel`` and ``mask`` refer.
        pixel: A pixel well inside the mask.
        mask: The visible part, in that camera's image.
        picture: Its best unobstructed view as RGBA, opaque on the entity and transparent on the
            background. The bytes change only when its appearance does, so they can key a cache.
        surface: Name of the support surface that it is on, directly or on top of other entities.
        support_id: The entity that it rests on or in.
        visible_fraction: 0 for an entity that is remembered but hidden.
    """

    id: int
    center_m: FloatArray
    rotation: FloatArray = field(default_factory=lambda: np.eye(3))
    size_m: FloatArray
    footprint_m: FloatArray
    points_m: FloatArray
    collision_solids: tuple[Solid, ...] = ()
    is_hollow: bool = False
    view: str = MAIN_CAMERA
    pixel: Pixel
    mask: Mask
    picture: Picture
    surface: str = TABLE
    support_id: int = NO_ENTITY
    visible_fraction: float = 1.0

    @property
    def entity_to_base(self) -> Transform:
        return make_transform(self.rotation, self.center_m)

    @property
    def yaw_rad(self) -> float:
        """Heading of the box's x axis, seen from above."""
        return yaw_of(self.rotation)

    @cached_property
    def height_m(self) -> float:
        """Vertical extent of the box. It equals ``size_m[2]`` only if the box is upright."""
        return float(np.abs(self.rotation[2]) @ self.size_m)

    @property
    def top_z_m(self) -> float:
        return float(self.center_m[2] + self.height_m / 2)

    @property
    def bottom_z_m(self) -> float:
        return float(self.center_m[2] - self.height_m / 2)

    @property
    def is_flat(self) -> bool:
        return not self.is_hollow and self.height_m <= MAX_FLAT_HEIGHT_M

    @property
    def is_solid(self) -> bool:
        """Whether it is neither flat nor hollow."""
        return not self.is_hollow and not self.is_flat

    @property
    def kind(self) -> EntityKind:
        if self.is_hollow:
            return EntityKind.CONTAINER
        return EntityKind.CARD if self.is_flat else EntityKind.OBJECT

    @property
    def outline(self) -> Polygon:
        """The footprint as a polygon, for distances and overlaps."""
        return Polygon(self.footprint_m)

    def spanning(self, bottom_z_m: float, top_z_m: float) -> "Entity":
        """The entity with its box reaching between two heights. A tilted box is left as it is.

        Its collision solids are dropped, since they were made for the old box.
        """
        if not np.isclose(self.rotation[2, 2], 1.0):
            return self
        center_m = np.array([*self.center_m[:2], (top_z_m + bottom_z_m) / 2])
        size_m = np.array([*self.size_m[:2], top_z_m - bottom_z_m])
        return replace(self, center_m=center_m, size_m=size_m, collision_solids=())

    def moved(self, motion: Transform) -> "Entity":
        """The entity after a rigid motion in the base frame."""
        # The footprint is swept over the height, so that it still covers an entity that tips over.
        prism_m = [(*xy, z) for z in (self.bottom_z_m, self.top_z_m) for xy in self.footprint_m]
        footprint_m = transform_points(motion, np.reshape(prism_m, (-1, 3)))[:, :2]
        if np.isclose(motion[2, 2], 1.0):
            footprint_m = footprint_m[: len(self.footprint_m)]
        else:  # Shapely's hulls are clockwise, and repeat their first point.
            footprint_m = np.array(MultiPoint(footprint_m).convex_hull.exterior.coords)[:0:-1]
        return replace(
            self,
            center_m=transform_points(motion, self.center_m),
            rotation=motion[:3, :3] @ self.rotation,
            footprint_m=footprint_m,
            points_m=transform_points(motion, self.points_m),
        )


@dataclass(frozen=True, eq=False, kw_only=True)
class SupportSurface:
    """A level surface that entities can rest on, such as a table top, a shelf or a tote's floor.

    Attributes:
        name: Unique within a scene.
        z_m: Its height.
        outline_m: Its boundary from above, (n, 2). With no points, the surface is unbounded.
        solids: What is fixed to it, in the base frame: its board, legs, walls and ceiling, and the
            unseen space under it. If it is empty, the control node derives one from the outline.
    """

    name: str = TABLE
    z_m: float
    outline_m: FloatArray = field(default_factory=lambda: np.zeros((0, 2)))
    solids: tuple[Solid, ...] = ()

    def covers(self, point_m: FloatArray) -> bool:
        """Whether a point's x and y are within the boundary."""
        return not len(self.outline_m) or Polygon(self.outline_m).covers(Point(point_m[:2]))


@dataclass(frozen=True, eq=False, kw_only=True)
class CameraView:
    """What one camera saw.

    Attributes:
        name: Unique within a scene.
        camera: Its intrinsics, and its pose when it took the image.
        image: The undistorted image, or None where only geometry was sent.
    """

    name: str = MAIN_CAMERA
    camera: Camera
    image: Picture | None = None


@dataclass(frozen=True, eq=False, kw_only=True)
class Scene:
    """The robot's workspace at one moment.

    Attributes:
        stamp_s: When the main camera's frame was taken, on the ROS clock.
        frame_id: Name of the base frame.
        views: One for each camera. The first is the main one, which defines left and right.
        surfaces: The support surfaces. The first is the main one, the table.
        entities: Everything on those surfaces.
        warnings: What the user should know, such as a camera that has drifted.
        recognitions: For each description in the site rules, the ids of the entities that match.
            The agent fills this in for the control node, and with the taught names' matches
            (`edge_vla_common.types.taught`) for the reasoning node.
        rules_digest: Digest of the site rules that ``recognitions`` was made for.
    """

    stamp_s: float
    frame_id: str
    views: tuple[CameraView, ...]
    surfaces: tuple[SupportSurface, ...]
    entities: tuple[Entity, ...]
    warnings: tuple[str, ...] = ()
    recognitions: Mapping[str, tuple[int, ...]] = field(default_factory=dict)
    rules_digest: str = ""

    @property
    def camera(self) -> Camera:
        """The main camera."""
        return self.views[0].camera

    @property
    def image(self) -> Picture | None:
        """The main camera's image."""
        return self.views[0].image

    @property
    def table_z_m(self) -> float:
        """Height of the main surface. For an entity or a place, use its own surface instead."""
        return self.surfaces[0].z_m

    def with_image(self, image: Picture | None) -> "Scene":
        """The scene with another image from the main camera."""
        return replace(self, views=(replace(self.views[0], image=image), *self.views[1:]))

    def without_images(self) -> "Scene":
        return replace(self, views=tuple(replace(view, image=None) for view in self.views))

    def view_of(self, entity: Entity) -> CameraView:
        """The view to which an entity's pixel and mask refer."""
        return next((view for view in self.views if view.name == entity.view), self.views[0])

    def surface_of(self, entity: Entity) -> SupportSurface:
        return next((one for one in self.surfaces if one.name == entity.surface), self.surfaces[0])

    def surface_below(self, point_m: FloatArray) -> SupportSurface:
        """The highest surface under a point (x, y, z), or the main surface if there is none."""
        others = self.surfaces[1:]  # A lower one interrupts the table, whose edge may be unseen.
        below = [one for one in others if one.z_m <= point_m[2] and one.covers(point_m)]
        return max(below, key=lambda surface: surface.z_m, default=self.surfaces[0])

    def find(self, entity_id: int) -> Entity | None:
        return next((entity for entity in self.entities if entity.id == entity_id), None)

    def entity(self, entity_id: int) -> Entity:
        """Like `find`, but raise ``ENTITY_LOST`` if the entity is not in the scene."""
        entity = self.find(entity_id)
        if entity is None:
            raise EdgeVlaError(ErrorCode.ENTITY_LOST, f"Entity {entity_id} is not on the table.")
        return entity
