"""The stored JSON form of scenes, plan steps and arm states, for goal records and episodes.

Each entry repeats the fields of a type in `edge_vla_common`, so that the type can change while old
files still load. Make one with ``Entry.model_validate(value)``. Lengths are metres in the base
frame, and matrices are stored row by row. Readers ignore unknown keys.
"""

from collections.abc import Iterable, Sequence
from typing import Annotated, TypeAlias

import numpy as np
from pydantic import BaseModel, BeforeValidator, ConfigDict

from edge_vla_common.geometry.transforms import yaw_rotation
from edge_vla_common.types.camera import Camera, Intrinsics
from edge_vla_common.types.plan import Area, Relation, Step, Task
from edge_vla_common.types.scene import (
    MAIN_CAMERA,
    TABLE,
    CameraView,
    Entity,
    EntityKind,
    Mask,
    Picture,
    Scene,
    SupportSurface,
)
from edge_vla_common.types.solid import Shape, Solid

_FROM_ARRAY = BeforeValidator(lambda value: np.asarray(value).tolist())
Vector: TypeAlias = Annotated[tuple[float, float, float], _FROM_ARRAY]
Pixel: TypeAlias = Annotated[tuple[int, int], _FROM_ARRAY]
Outline: TypeAlias = Annotated[list[tuple[float, float]], _FROM_ARRAY]
Rotation: TypeAlias = Annotated[tuple[Vector, Vector, Vector], _FROM_ARRAY]
Row: TypeAlias = tuple[float, float, float, float]
Pose: TypeAlias = Annotated[tuple[Row, Row, Row, Row], _FROM_ARRAY]


class Entry(BaseModel):
    """The base of the stored forms. It can be built from the attributes of any object."""

    model_config = ConfigDict(
        from_attributes=True, protected_namespaces=(), ser_json_inf_nan="constants"
    )


class IntrinsicsEntry(Entry):
    """The `Intrinsics` of an undistorted image."""

    width: int
    height: int
    fx: float
    fy: float
    cx: float
    cy: float


class CameraEntry(Entry):
    """A `Camera`. Its pose includes perception's correction from the table plane."""

    intrinsics: IntrinsicsEntry
    optical_to_base: Pose

    def to_camera(self) -> Camera:
        return Camera(Intrinsics(**dict(self.intrinsics)), np.array(self.optical_to_base))


class ViewEntry(Entry):
    """A `CameraView` without its image."""

    name: str
    camera: CameraEntry


class SolidEntry(Entry):
    """A collision `Solid`, in its entity's frame, or for a surface in the base frame."""

    shape: Shape
    size_m: Vector
    solid_to_parent: Pose

    def to_solid(self) -> Solid:
        return Solid(self.shape, np.array(self.size_m), np.array(self.solid_to_parent))


class SurfaceEntry(Entry):
    """A `SupportSurface`."""

    name: str
    z_m: float
    outline_m: Outline
    solids: list[SolidEntry] = []


class EntityEntry(Entry):
    """An `Entity` without its mask, points and picture. With no ``rotation``, it is upright."""

    id: int
    kind: EntityKind
    center_m: Vector
    yaw_rad: float
    size_m: Vector
    footprint_m: Outline
    pixel: Pixel
    support_id: int
    visible_fraction: float
    rotation: Rotation | None = None
    collision_solids: list[SolidEntry] = []
    view: str = MAIN_CAMERA
    surface: str = TABLE

    def to_entity(self) -> Entity:
        """The entity with its geometry, and with an empty mask, point cloud and picture."""
        return Entity(
            id=self.id,
            is_hollow=self.kind is EntityKind.CONTAINER,
            center_m=np.array(self.center_m),
            rotation=np.array(self.rotation) if self.rotation else yaw_rotation(self.yaw_rad),
            size_m=np.array(self.size_m),
            footprint_m=np.array(self.footprint_m).reshape(-1, 2),
            points_m=np.zeros((0, 3)),
            collision_solids=tuple(each.to_solid() for each in self.collision_solids),
            view=self.view,
            pixel=self.pixel,
            mask=Mask(self.pixel, np.zeros((0, 0), bool)),
            picture=np.zeros((0, 0, 4), np.uint8),
            surface=self.surface,
            support_id=self.support_id,
            visible_fraction=self.visible_fraction,
        )


class SceneEntry(Entry):
    """A `Scene` without its images.

    ``camera`` and ``table_z_m`` describe the main view and the main surface. They are the only ones
    if ``views`` and ``surfaces`` are absent.
    """

    stamp_s: float
    frame_id: str
    camera: CameraEntry
    table_z_m: float
    entities: list[EntityEntry]
    warnings: list[str]
    views: list[ViewEntry] = []
    surfaces: list[SurfaceEntry] = []

    def to_scene(
        self, entities: Iterable[Entity], image: Picture | None, *other_images: Picture | None
    ) -> Scene:
        """The scene with these entities, the main view's image, and those of any further views."""
        views = self.views or [ViewEntry(name=MAIN_CAMERA, camera=self.camera)]
        images: Sequence[Picture | None] = [image, *other_images, *[None] * len(views)]
        surfaces = self.surfaces or [SurfaceEntry(name=TABLE, z_m=self.table_z_m, outline_m=[])]
        return Scene(
            stamp_s=self.stamp_s,
            frame_id=self.frame_id,
            views=tuple(
                CameraView(name=view.name, camera=view.camera.to_camera(), image=pixels)
                for view, pixels in zip(views, images, strict=False)
            ),
            surfaces=tuple(
                SupportSurface(
                    name=each.name,
                    z_m=each.z_m,
                    outline_m=np.reshape(each.outline_m, (-1, 2)),
                    solids=tuple(solid.to_solid() for solid in each.solids),
                )
                for each in surfaces
            ),
            entities=tuple(entities),
            warnings=tuple(self.warnings),
        )


class ArmEntry(Entry):
    """An `ArmState`."""

    at_home: bool
    holding: bool
    held_id: int
    gripper_width_m: float
    tool_to_base: Pose
    body_spheres_m: Annotated[list[Row], _FROM_ARRAY]


class AreaEntry(Entry):
    """A step's `Area`."""

    outlines_m: tuple[tuple[tuple[float, float], ...], ...]
    preferred_m: tuple[tuple[float, float], ...]


class StepEntry(Entry):
    """A plan `Step`."""

    task: Task
    object_id: int
    object_px: Pixel
    object_name: str
    relation: Relation | None
    target_id: int
    target_px: Pixel | None
    target_name: str
    spot_m: tuple[float, float] | None = None
    second_target_id: int = 0
    area: AreaEntry | None = None
    avoid_m: tuple[tuple[tuple[float, float], ...], ...] = ()
    gap_m: float | None = None
    turn_rad: float | None = None
    place_name: str = ""
    surface: str = ""
    push: bool = False
    batch: int = 0
    protected_ids: tuple[int, ...] = ()
    note: str = ""

    def to_step(self) -> Step:
        fields = dict(self)
        fields["area"] = Area(**dict(self.area)) if self.area else None
        return Step(**fields)
