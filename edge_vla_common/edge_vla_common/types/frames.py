"""What perception plug-ins exchange: posed RGB-D frames, instance masks and detections.

Lengths are in metres in the robot's base frame, with z up.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from edge_vla_common.geometry.transforms import FloatArray
from edge_vla_common.types.camera import Camera
from edge_vla_common.types.scene import (
    MAIN_CAMERA,
    CameraView,
    DepthImage,
    Entity,
    Mask,
    Picture,
    SupportSurface,
)


@dataclass(frozen=True, eq=False, kw_only=True)
class Workspace:
    """The region in which perception looks for entities.

    Attributes:
        frame_id: Name of the base frame.
        surfaces: The configured support surfaces. The first is the table.
        x_range_m: Lower and upper limit of x. Objects beyond the limits are ignored.
        y_range_m: Lower and upper limit of y.
        max_object_height_m: Anything higher above its surface is an occluder, not an entity.
    """

    frame_id: str
    surfaces: tuple[SupportSurface, ...]
    x_range_m: tuple[float, float]
    y_range_m: tuple[float, float]
    max_object_height_m: float


@dataclass(frozen=True, eq=False, kw_only=True)
class PosedFrame:
    """An undistorted RGB-D image from one camera at a known pose. Do not modify its arrays.

    Attributes:
        name: Name of the camera.
        camera: Its intrinsics, and its pose when it took the image.
        stamp_s: When it took the image, on the ROS clock.
        rgb: The colour image.
        depth_m: Depth, aligned with ``rgb``.
        workspace: Where to look for entities.
        robot_spheres_m: Spheres that enclose the robot at that time, as rows of x, y, z and
            radius. None if the robot's state is unknown.
        excluded: The pixels that show other surfaces or the things on them, if there are any.
            Each surface is segmented in a frame of its own, whose workspace lists it first.
    """

    name: str = MAIN_CAMERA
    camera: Camera
    stamp_s: float
    rgb: Picture
    depth_m: DepthImage
    workspace: Workspace
    robot_spheres_m: FloatArray | None = None
    excluded: NDArray[np.bool_] | None = None

    @property
    def view(self) -> CameraView:
        """The frame in the form that a `Scene` keeps."""
        return CameraView(name=self.name, camera=self.camera, image=self.rgb)

    def point_cloud_m(self) -> FloatArray:
        """The position of every pixel, (rows, columns, 3), and NaN where depth is unknown."""
        pixels = np.moveaxis(np.indices(self.depth_m.shape)[::-1], 0, -1)
        return self.camera.backproject(pixels, self.depth_m)


@dataclass(frozen=True, eq=False)
class InstanceMask:
    """One object that a segmenter found in a frame.

    Attributes:
        mask: Its visible pixels.
        entity: Its geometry, if the segmenter knows more than the mask shows, such as the whole
            outline of a partly covered card. If None, perception measures it from the mask.
    """

    mask: Mask
    entity: Entity | None = None

    @classmethod
    def from_image(cls, inside: NDArray[np.bool_]) -> "InstanceMask":
        """Build one from a boolean array of the whole image's size."""
        rows, columns = np.nonzero(inside)
        if not len(rows):
            return cls(Mask((0, 0), inside[:1, :1]))
        top, left = int(rows.min()), int(columns.min())
        return cls(Mask((left, top), inside[top : rows.max() + 1, left : columns.max() + 1]))


@dataclass(frozen=True, eq=False)
class SegmentedFrame:
    """A frame and the objects that were measured in it.

    Attributes:
        frame: What the camera saw.
        detections: One entity for each object. None has an id or a ``support_id`` yet, and
            each box reaches down to the support surface, even if the object stands on another.
    """

    frame: PosedFrame
    detections: tuple[Entity, ...]
