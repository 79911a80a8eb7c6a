"""A card or object at a pose, with the geometry that the layout and the judge need."""

import itertools
import math
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING

import numpy as np
import shapely
from shapely.geometry import MultiPoint, Point, Polygon

from edge_vla_common.geometry.transforms import FloatArray, Transform, transform_points
from edge_vla_sim.worlds.scene import BIN_WALL_M, Card, SceneObject, Shape, is_bin
from edge_vla_sim.worlds.surface_samples import SurfaceSamples

if TYPE_CHECKING:
    from edge_vla_sim.worlds.mesh_shape import MeshShape

Size = tuple[float, float, float]

_UPRIGHT_COSINE = 0.7  # A mesh container that tilts by more than about 45 degrees holds nothing.
_UNIT_BOX = np.array(list(itertools.product((-0.5, 0.5), repeat=3)))
_UNIT_CYLINDER = np.array(
    [
        (math.cos(angle) / 2, math.sin(angle) / 2, z)
        for angle in np.linspace(0, 2 * math.pi, 24, endpoint=False)
        for z in (-0.5, 0.5)
    ]
)
_UNIT_SPHERE = np.concatenate(
    [_UNIT_CYLINDER * (math.cos(a), math.cos(a), math.sin(a)) for a in np.linspace(0, np.pi / 2, 7)]
)


@dataclass(frozen=True, eq=False)
class Body:
    """A card or object at a pose. ``to_base`` is the pose of its bounding box's centre.

    Lengths are in metres, and points are in the robot's base frame.
    """

    thing: Card | SceneObject
    to_base: Transform

    @cached_property
    def mesh(self) -> "MeshShape | None":
        """The shape of a mesh object. None for a card or a primitive."""
        thing = self.thing
        if isinstance(thing, Card) or thing.mesh is None:
            return None
        # Import here, so that a scene with no mesh skips the second that trimesh takes to load.
        from edge_vla_sim.assets.meshes.reading import read_mesh
        from edge_vla_sim.worlds.mesh_shape import mesh_shape

        return mesh_shape(read_mesh(thing.mesh, thing.scale), thing.rpy_deg, thing.fixed)

    @property
    def shape(self) -> Shape | None:
        """The shape of a primitive. None for a card or a mesh."""
        return None if isinstance(self.thing, Card) else self.thing.shape

    @property
    def is_card(self) -> bool:
        return isinstance(self.thing, Card)

    @property
    def is_static(self) -> bool:
        """Whether the physics never moves the body."""
        return isinstance(self.thing, Card) or self.thing.fixed

    @property
    def is_dropped(self) -> bool:
        """Whether the body starts in the air, so that only the physics knows where it will rest."""
        return not isinstance(self.thing, Card) and self.thing.drop_from_m is not None

    @property
    def is_container(self) -> bool:
        """Whether the body is a bin, or a hollow mesh with its opening upwards."""
        if self.mesh:
            return bool(self.mesh.cavity and self.to_base[2, 2] > _UPRIGHT_COSINE)
        return is_bin(self.thing)

    @property
    def size_m(self) -> Size:
        """The bounding box along the body's own axes."""
        if isinstance(self.thing, Card):
            return self.thing.size, self.thing.size, 0.0
        size_m = self.mesh.size_m if self.mesh else self.thing.size
        assert size_m is not None
        return size_m

    @property
    def center_m(self) -> FloatArray:
        return self.to_base[:3, 3]

    @cached_property
    def hull_m(self) -> FloatArray:
        """Points (n, 3) whose convex hull has the body's height and its outline from above."""
        if self.mesh:
            return transform_points(self.to_base, np.concatenate(self.mesh.parts_m))
        if self.shape is Shape.SPHERE:  # An upright cylinder has the same height and outline.
            return np.asarray(_UNIT_CYLINDER * self.size_m + self.center_m)
        unit = _UNIT_CYLINDER if self.shape is Shape.CYLINDER else _UNIT_BOX
        return transform_points(self.to_base, unit * self.size_m)

    @cached_property
    def footprint(self) -> Polygon:
        """The outline from above, without holes. A mesh's outline may be concave."""
        if self.mesh:
            parts = (transform_points(self.to_base, part)[:, :2] for part in self.mesh.parts_m)
            outlines = [shapely.multipoints(part).convex_hull for part in parts]
            union = shapely.union_all(outlines).buffer(0.001, 2).buffer(-0.001, 2)  # Closes seams.
            return Polygon(union.exterior) if isinstance(union, Polygon) else union.convex_hull
        return MultiPoint(self.hull_m[:, :2]).convex_hull

    @property
    def surface(self) -> Polygon:
        """The area in which another object can stand: a container's opening, or the footprint."""
        if (rim_m := self._mesh_rim_m) is not None:
            return Polygon(rim_m[:, :2])
        return self.footprint.buffer(-BIN_WALL_M) if is_bin(self.thing) else self.footprint

    @property
    def bottom_z_m(self) -> float:
        return float(self.hull_m[:, 2].min())

    @property
    def top_z_m(self) -> float:
        return float(self.hull_m[:, 2].max())

    @property
    def rim_z_m(self) -> float:
        """The height of a container's opening."""
        rim_m = self._mesh_rim_m
        return self.top_z_m if rim_m is None else float(rim_m[:, 2].mean())

    @property
    def surface_z_m(self) -> float:
        """The height at which another object stands: a container's floor, or the top."""
        if self.mesh and self.mesh.cavity and self.is_container:
            return self.rim_z_m - self.mesh.cavity.depth_m
        return self.bottom_z_m + BIN_WALL_M if is_bin(self.thing) else self.top_z_m

    @property
    def samples(self) -> SurfaceSamples:
        """Points on an object's surface. Not cached, since the judge keeps thousands of bodies."""
        local = self.mesh.samples if self.mesh else _primitive_samples(self.shape, self.size_m)
        return local.transformed(self.to_base)

    def is_over(self, other: "Body") -> bool:
        """Whether this body's centre is over the other's footprint."""
        return bool(other.footprint.covers(Point(self.center_m[:2])))

    @property
    def _mesh_rim_m(self) -> FloatArray | None:
        if self.mesh and self.mesh.cavity and self.is_container:
            return transform_points(self.to_base, self.mesh.cavity.rim_m)
        return None


def involves_mesh(first: Body, second: Body) -> bool:
    """Whether both bodies are objects and at least one is a mesh, so contact needs sampling."""
    return not (first.is_card or second.is_card) and bool(first.mesh or second.mesh)


def bin_boxes(size_m: Size) -> list[tuple[Size, Size]]:
    """The centre and size of a bin's floor and of each wall, in the bin's frame."""
    (x, y, z), wall = size_m, BIN_WALL_M
    boxes: list[tuple[Size, Size]] = [((0, 0, (wall - z) / 2), (x, y, wall))]
    for side in (-0.5, 0.5):
        boxes.append(((side * (x - wall), 0, wall / 2), (wall, y, z - wall)))
        boxes.append(((0, side * (y - wall), wall / 2), (x - 2 * wall, wall, z - wall)))
    return boxes


@lru_cache(maxsize=128)
def _primitive_samples(shape: Shape | None, size_m: Size) -> SurfaceSamples:
    if shape is Shape.BIN:
        parts = [_UNIT_BOX * size + center for center, size in bin_boxes(size_m)]
        return SurfaceSamples.of_convex_parts(parts)
    round_units = {Shape.CYLINDER: _UNIT_CYLINDER, Shape.SPHERE: _UNIT_SPHERE}
    return SurfaceSamples.of_convex_parts([round_units.get(shape or Shape.BOX, _UNIT_BOX) * size_m])
