"""The ``sam`` segmenter plug-in: geometry for simple shapes and cards, and SAM for the rest."""

from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING

import numpy as np
from scipy import ndimage

from edge_vla_common.types.frames import InstanceMask, PosedFrame
from edge_vla_common.types.scene import Entity, Mask
from edge_vla_perception.cameras.change_detection import ChangeDetector
from edge_vla_perception.cameras.frame import Frame
from edge_vla_perception.cameras.lens import Lens
from edge_vla_perception.imaging import masks
from edge_vla_perception.imaging.masks import BoolImage
from edge_vla_perception.measurement.entities import measure_mask
from edge_vla_perception.measurement.height_map import HeightMap, height_map_of
from edge_vla_perception.segmentation.geometric import find_flat_entities
from edge_vla_perception.segmentation.learned.doubt import split_by_doubt
from edge_vla_perception.segmentation.learned.drawing import draw_masks
from edge_vla_perception.segmentation.learned.evidence import find_holes, find_marks, within_reach
from edge_vla_perception.segmentation.learned.weights import require_weights
from edge_vla_perception.segmentation.raised import find_raised_entities
from edge_vla_perception.segmentation.thin import find_thin_entities

if TYPE_CHECKING:
    from edge_vla_perception.segmentation.learned.sam import Sam

_MIN_NEW_AREA_M2 = 1e-4  # SAM does not run for a smaller patch.
_MAX_CHANGED_FRACTION = 0.03  # Of a mask and its surroundings. More, and it is drawn again.
_SURROUNDINGS_M = 0.006
_MIN_PRINT_FRACTION = 0.03


@dataclass(frozen=True)
class _Memory:
    """SAM's masks for one camera, the pixels that it has examined, and how those looked then."""

    reference: Frame
    things: list[Mask]
    examined: BoolImage


class SamSegmenter:
    """A `Segmenter` that runs SAM only where geometry is in doubt and the image has changed."""

    def __init__(self) -> None:
        """Check the weights and import PyTorch. SAM is loaded when a frame first needs it."""
        require_weights()
        # SciPy raises in any thread that calls it while another thread is importing PyTorch.
        import torch  # noqa: F401

        self._memories: dict[str, _Memory] = {}

    def segment(self, frame: PosedFrame) -> list[InstanceMask]:
        height_map = height_map_of(frame)
        entities: list[Entity] = []
        if height_map.blurs_edges:  # Such depth is too smooth to show where things meet.
            raised = height_map.measured & (height_map.height_m > height_map.min_raised_m)
            marks = find_marks(height_map)
            doubtful = raised | marks
        else:
            marks = None
            found = find_raised_entities(height_map)
            entities, doubtful = split_by_doubt(height_map, found, frame.robot_spheres_m)
        taken = height_map.occluders.copy()
        for entity in entities:
            taken[entity.mask.window] |= entity.mask.inside
        doubtful |= find_holes(height_map)
        if doubtful.any():
            doubtful &= within_reach(height_map) & ~taken
        things = self._things_in(frame, height_map, doubtful, taken)
        drawn = [thing for mask in things if (thing := measure_mask(height_map, mask))]
        flat = [each for each in drawn if each.is_flat]
        entities += [each for each in drawn if not each.is_flat]
        entities += find_thin_entities(height_map, entities + flat)
        cards = [
            card
            for card in find_flat_entities(height_map, entities)
            if not any(_is_part_of(card, each) for each in drawn)
            # Among real shadows and wood grain, some pass for rectangles.
            and (marks is None or masks.values_in(marks, card.mask).mean() > _MIN_PRINT_FRACTION)
        ]
        # A card's straight edges give a better outline than SAM's mask of it or of its print.
        entities += cards + [x for x in flat if not any(_overlap(x, card) for card in cards)]
        return [InstanceMask(entity.mask, entity) for entity in entities]

    def _things_in(
        self, frame: PosedFrame, height_map: HeightMap, doubtful: BoolImage, taken: BoolImage
    ) -> list[Mask]:
        """The masks for the doubtful pixels: the last frame's where possible, and else new ones."""
        memory = self._memories.pop(frame.name, None)
        if not doubtful.any():
            return []
        current = Frame(frame.rgb, frame.depth_m, Lens(frame.camera.intrinsics))
        things: list[Mask] = []
        settled = np.zeros_like(doubtful)
        if memory and memory.reference.lens == current.lens:
            things, settled = _unchanged(memory, current, height_map, taken)
            # Keep the old pixels as the reference, so that slow changes add up until they count.
            rgb = np.where(settled[..., None], memory.reference.rgb, frame.rgb)
            depth_m = np.where(settled, memory.reference.depth_m, frame.depth_m)
            current = Frame(rgb, depth_m, current.lens)
        wanted = np.zeros_like(doubtful)
        for patch in masks.components(
            doubtful & ~settled, _MIN_NEW_AREA_M2 / height_map.pixel_m**2
        ):
            wanted[patch.window] |= patch.inside
        if masks.erode(wanted).any():
            taken = taken.copy()
            for mask in things:
                taken[mask.window] |= mask.inside
            things += draw_masks(_load_sam(), height_map, wanted, taken)
        examined = settled | masks.dilate(wanted, round(_SURROUNDINGS_M / height_map.pixel_m))
        for mask in things:
            examined[mask.window] |= mask.inside
        self._memories[frame.name] = _Memory(current, things, examined)
        return things


def _is_part_of(card: Entity, thing: Entity) -> bool:
    """Whether a rectangle is a print on a flat thing, or a thing that only lacks depth."""
    if thing.is_flat:
        return _overlap(card, thing) and card.outline.area < 0.6 * thing.outline.area
    rows, columns = np.nonzero(card.mask.inside)
    offset = np.subtract(card.mask.origin, thing.mask.origin)
    pixels = np.array([rows + offset[1], columns + offset[0]])
    return bool(ndimage.map_coordinates(thing.mask.inside, pixels, order=0).mean() > 0.5)


def _overlap(one: Entity, other: Entity) -> bool:
    shared_m2 = one.outline.intersection(other.outline).area
    return bool(shared_m2 > 0.3 * min(one.outline.area, other.outline.area))


def _unchanged(
    memory: _Memory, frame: Frame, height_map: HeightMap, taken: BoolImage
) -> tuple[list[Mask], BoolImage]:
    """The remembered masks that still hold, and all the pixels that need no new look."""
    changed = ChangeDetector(memory.reference, height_map.pixel_m).changed_pixels(frame)
    margin_px = round(_SURROUNDINGS_M / height_map.pixel_m)
    things, settled, kept = [], memory.examined & ~changed, np.zeros_like(changed)
    for mask in memory.things:
        inside = mask.in_image(*changed.shape[::-1])
        around = masks.dilate(inside, margin_px)
        is_alike = max(changed[around].mean(), taken[inside].mean()) < _MAX_CHANGED_FRACTION
        # A die on a plate changes only a small fraction of the plate.
        patches = masks.components(changed & inside, _MIN_NEW_AREA_M2 / height_map.pixel_m**2)
        if is_alike and next(patches, None) is None:
            things.append(mask)
            kept |= inside
        else:
            settled &= ~around
    return things, settled | kept


@cache
def _load_sam() -> "Sam":
    """The model, which all segmenters of a process share."""
    from edge_vla_perception.segmentation.learned.sam import Sam  # It imports torch.

    return Sam(require_weights())
