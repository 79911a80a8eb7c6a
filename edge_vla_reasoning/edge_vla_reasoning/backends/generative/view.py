"""Maps between a scene and the image that a model sees: its size, its tags and its points."""

import math
from collections.abc import Sequence

import numpy as np
from PIL import Image
from scipy import ndimage
from shapely.geometry import Point, Polygon

from edge_vla_common.errors import InputError
from edge_vla_common.geometry.transforms import FloatArray
from edge_vla_common.types.scene import Entity, Picture, Scene
from edge_vla_reasoning.backends.engines.engine import UnusableReplyError
from edge_vla_reasoning.backends.profile import Coordinates, Vision

_TAG_COLOR = (255, 230, 0)
_TAG_ROWS_PER_DOT = 160  # Each dot of the tag font is (image height / this) pixels wide.
# A 3 x 5 bitmap font, row by row. Ubuntu 22.04 has Pillow 9, whose default font does not scale.
_DIGITS = (
    0b111_101_101_101_111,
    0b010_110_010_010_111,
    0b111_001_111_100_111,
    0b111_001_111_001_111,
    0b101_101_111_001_001,
    0b111_100_111_001_111,
    0b111_100_111_101_111,
    0b111_001_001_001_001,
    0b111_101_111_101_111,
    0b111_101_111_001_111,
)
_MIN_BOX_IOU = 0.5  # A box with this IoU with an entity's bounding box selects that entity.
_MIN_DISTANCE_RATIO = 2.0  # A point that misses must be this many times nearer to one entity.


def fitted_size(width: int, height: int, vision: Vision) -> tuple[int, int]:
    """The nearest width and height that are whole tokens and within the model's limits.

    A server does not resize such an image, so the model's pixels are those of the image sent.
    """
    columns, rows = width / vision.token_px, height / vision.token_px
    across, down = max(1, round(columns)), max(1, round(rows))
    if across * down > vision.max_tokens:
        scale = math.sqrt(vision.max_tokens / (columns * rows))
        across, down = max(1, math.floor(columns * scale)), max(1, math.floor(rows * scale))
    elif across * down < vision.min_tokens:
        scale = math.sqrt(vision.min_tokens / (columns * rows))
        across, down = math.ceil(columns * scale), math.ceil(rows * scale)
    if not vision.min_tokens <= across * down <= vision.max_tokens:
        raise InputError(
            f"A {width} x {height} image cannot be fitted into {vision.min_tokens} to "
            f"{vision.max_tokens} tokens. Widen those limits in the model profile."
        )
    return across * vision.token_px, down * vision.token_px


class View:
    """The mapping between a camera's image and the one sent to a model, of ``size`` (w, h)."""

    def __init__(self, image: Picture, vision: Vision) -> None:
        self._camera_size = (image.shape[1], image.shape[0])
        self.size = fitted_size(*self._camera_size, vision)
        self._extent = self.size if vision.coordinates is Coordinates.PIXELS else (1000, 1000)

    def show(self, image: Picture) -> Picture:
        """The image resized for the model."""
        return np.asarray(Image.fromarray(image).resize(self.size, Image.BICUBIC))  # type: ignore[attr-defined, unused-ignore]

    def to_camera(self, place: Sequence[float]) -> FloatArray:
        """Convert the model's point or box to camera pixels, with shape (1, 2) or (2, 2).

        A box that overhangs the image is clipped. A centre outside it raises `UnusableReplyError`.
        """
        corners = np.reshape(np.array(place, dtype=np.float64), (-1, 2))
        if (corners[-1] < corners[0]).any():
            raise UnusableReplyError("the corners of its box are out of order")
        middle = (corners / len(corners)).sum(axis=0)
        if (middle < 0).any() or (middle > self._extent).any():
            numbers = ", ".join(f"{value:g}" for value in place)
            raise UnusableReplyError(
                f"[{numbers}] is outside the image of {self._extent[0]} x {self._extent[1]}"
            )
        return np.asarray(np.clip(corners, 0, self._extent) / self._extent * self._camera_size)


def with_numbers(image: Picture, entities: Sequence[Entity]) -> Picture:
    """A copy of the image with each entity outlined, and numbered from 1 by a tag above it."""
    marked = image.copy()
    height, width = image.shape[:2]
    for entity in entities:
        rim = np.pad(entity.mask.inside, 2)
        rows, columns = np.nonzero(ndimage.binary_dilation(rim, iterations=2) & ~rim)
        left, top = entity.mask.origin
        marked[
            np.clip(rows + top - 2, 0, height - 1), np.clip(columns + left - 2, 0, width - 1)
        ] = _TAG_COLOR
    for number, entity in enumerate(entities, 1):
        tag = _tag(number, max(2, height // _TAG_ROWS_PER_DOT))[:height, :width]
        rows, columns = np.nonzero(entity.mask.inside)
        left, top = entity.mask.origin
        top_column = left + int(columns[rows == rows[0]].mean())
        x = int(np.clip(top_column - tag.shape[1] // 2, 0, width - tag.shape[1]))
        y = max(0, top + int(rows[0]) - tag.shape[0])
        marked[y : y + tag.shape[0], x : x + tag.shape[1]] = tag
    return marked


def _tag(number: int, dot_px: int) -> Picture:
    glyphs = [
        np.pad(np.reshape([bit == "1" for bit in f"{_DIGITS[int(digit)]:015b}"], (5, 3)), 1)
        for digit in str(number)
    ]
    ink = np.hstack(glyphs).repeat(dot_px, axis=0).repeat(dot_px, axis=1)
    return np.asarray(np.where(ink[..., None], 0, _TAG_COLOR), dtype=np.uint8)


def visible_entities(scene: Scene) -> list[Entity]:
    """The entities that have a mask in the main camera's image, which is all that a model sees."""
    return [e for e in scene.entities if scene.view_of(e) is scene.views[0] and e.mask.inside.any()]


def snap(scene: Scene, corners_px: FloatArray, reach_m: float) -> Entity | None:
    """The entity that a point (1, 2) or a box (2, 2) indicates, or None if that is not clear.

    A point may miss the entity by ``reach_m``, measured at the entity's distance from the camera.
    """
    entities, middle = visible_entities(scene), corners_px.mean(axis=0)
    if not entities:
        return None
    entity = _at_point(scene, entities, middle, reach_m)
    if len(corners_px) == 2:
        best = max(entities, key=lambda each: _overlap(each, corners_px))
        if _overlap(best, corners_px) >= _MIN_BOX_IOU:
            entity = best
        elif entity and any(_is_rival(other, entity, corners_px) for other in entities):
            return None
    return entity


def _at_point(
    scene: Scene, entities: list[Entity], point: FloatArray, reach_m: float
) -> Entity | None:
    distances = {entity: _distance_px(entity, point) for entity in entities}
    nearest, *others = sorted(entities, key=lambda each: (distances[each], -each.top_z_m))
    if distances[nearest] == 0:
        return nearest
    for entity in entities:
        # Accept a point inside a container's rim, since its mask may omit its floor.
        if entity.is_hollow and _opening(scene, entity).contains(Point(point)):
            return entity
    range_m = np.linalg.norm(nearest.center_m - scene.camera.optical_to_base[:3, 3])
    if distances[nearest] * range_m / scene.camera.intrinsics.fx > reach_m:
        return None
    if others and distances[others[0]] < _MIN_DISTANCE_RATIO * distances[nearest]:
        return None
    return nearest


def _distance_px(entity: Entity, point: FloatArray) -> float:
    rows, columns = np.nonzero(entity.mask.inside)
    x, y = np.round(point) - entity.mask.origin
    return float(np.hypot(columns - x, rows - y).min())


def _opening(scene: Scene, entity: Entity) -> Polygon:
    """The outline of a container's rim, in pixels."""
    heights = np.full((len(entity.footprint_m), 1), entity.top_z_m)
    return Polygon(scene.camera.project(np.hstack([entity.footprint_m, heights])))


def _overlap(entity: Entity, box: FloatArray) -> float:
    """The intersection over union of a box and the bounding box of an entity's mask."""
    rows, columns = np.nonzero(entity.mask.inside)
    mask_box = np.array([[columns.min(), rows.min()], [columns.max() + 1, rows.max() + 1]])
    mask_box += entity.mask.origin
    shared = np.prod(
        np.maximum(0, np.minimum(mask_box[1], box[1]) - np.maximum(mask_box[0], box[0]))
    )
    return float(shared / (np.prod(mask_box[1] - mask_box[0]) + np.prod(box[1] - box[0]) - shared))


def _is_rival(other: Entity, entity: Entity, box: FloatArray) -> bool:
    """Whether the box also contains ``other``, which is neither on nor under ``entity``."""
    related = other is entity or other.id == entity.support_id or other.support_id == entity.id
    return not related and bool(((box[0] <= other.pixel) & (other.pixel <= box[1])).all())
