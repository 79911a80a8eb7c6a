"""Draws the masks of the things in some pixels of a frame, with one pass of SAM's encoder."""

from typing import TYPE_CHECKING

import cv2
import numpy as np

from edge_vla_common.types.scene import Mask
from edge_vla_perception.imaging import masks
from edge_vla_perception.imaging.masks import BoolImage
from edge_vla_perception.measurement.height_map import HeightMap
from edge_vla_perception.segmentation.learned.evidence import Evidence, Window
from edge_vla_perception.segmentation.learned.plausibility import (
    find_walls,
    is_on_table,
    is_plausible,
)
from edge_vla_perception.segmentation.learned.proposals import Proposal, Proposer
from edge_vla_perception.segmentation.learned.selection import Labels, select, tile
from edge_vla_perception.segmentation.raised import grow_labels

if TYPE_CHECKING:
    from edge_vla_perception.segmentation.learned.sam import Sam

# The most prompts on raised surfaces, on marks and holes, and on what the masks then leave out.
_SURFACE_PROMPTS, _LOW_PROMPTS, _LEFTOVER_PROMPTS = 56, 12, 16
_TABLE_PROMPTS = 4
_MARGIN_M = 0.04  # SAM sees this much around the wanted pixels.
_MIN_CROP_M = 0.3  # With less context, SAM takes a thing's parts for things.
_CROP_STEP_PX = 16  # Crops lie on a lattice, so that noise seldom changes what SAM sees.
_MIN_AREA_M2, _MIN_MISSED_AREA_M2 = 1.2e-4, 4e-4


def draw_masks(
    sam: "Sam", height_map: HeightMap, wanted: BoolImage, taken: BoolImage
) -> list[Mask]:
    """One mask for each thing that has ``wanted`` pixels. None covers ``taken`` pixels."""
    evidence = Evidence(height_map, _crop(height_map, wanted), wanted, taken)
    proposer = Proposer(sam, evidence)
    table = _find_table(evidence, proposer)
    labels = select(evidence, _propose(evidence, proposer, table))
    for label in np.unique(labels[labels > 0]):
        mask = masks.cropped(labels == label)
        # What one proposal adds to another may be bare table, though both are plausible.
        is_low = masks.values_in(evidence.raised, mask).mean() < 0.4
        is_table = is_low and not is_plausible(evidence, Proposal(mask, 1.0, None), table)
        is_wanted = masks.values_in(evidence.wanted, mask).any()
        if is_table or not is_wanted or not is_on_table(evidence, mask):
            labels[labels == label] = 0
    labels = _in_image(evidence, labels) * ~taken
    if not height_map.blurs_edges:
        labels = _snap_to_depth(height_map, labels, wanted)
    things = (masks.cropped(labels == each) for each in np.unique(labels[labels > 0]))
    return [each for each in things if each.inside.sum() * height_map.pixel_m**2 > _MIN_AREA_M2]


def _find_table(evidence: Evidence, proposer: Proposer) -> BoolImage:
    """SAM's mask of the table, if the depth is of the kind that raises parts of it."""
    table = np.zeros_like(evidence.level)
    if evidence.height_map.blurs_edges:
        bare = evidence.level & evidence.before_table & ~evidence.wanted
        for each in proposer.at_points(bare, _TABLE_PROMPTS):
            if each.quality > 0.5 and masks.values_in(~evidence.raised, each.mask).mean() > 0.7:
                table[each.mask.window] |= each.mask.inside
    return table


def _propose(evidence: Evidence, proposer: Proposer, table: BoolImage) -> list[Proposal]:
    """The plausible masks from two rounds of prompts. The second is on what the first leaves."""
    raised = evidence.wanted & evidence.raised & ~find_walls(evidence)
    proposals: list[Proposal] = []

    def prompt(found: list[Proposal], surfaces: BoolImage, max_boxes: int) -> None:
        # A point's largest mask is usually the whole thing. Its box gives a cleaner mask of it.
        found = [each for each in found if is_plausible(evidence, each, table)]
        largest = {each.point: each.mask for each in sorted(found, key=lambda each: each.area)}
        regions = [*largest.values(), *masks.components(masks.opening(surfaces), min_pixels)]
        regions.sort(key=lambda each: -each.inside.sum())
        boxed = proposer.in_boxes(regions, max_boxes)
        proposals.extend(found + [each for each in boxed if is_plausible(evidence, each, table)])

    min_pixels = 3 * _MIN_AREA_M2 / evidence.pixel_m**2
    found = proposer.at_points(raised & ~evidence.seams, _SURFACE_PROMPTS)
    found += proposer.at_points(evidence.wanted & ~evidence.raised, _LOW_PROMPTS)
    prompt(found, raised & ~evidence.seams, _SURFACE_PROMPTS)
    leftover = raised & ~masks.dilate(tile(evidence, proposals) > 0, 2)
    found = proposer.at_points(leftover, _LEFTOVER_PROMPTS)
    prompt(found, leftover & ~evidence.seams, _LEFTOVER_PROMPTS)
    return proposals


def _crop(height_map: HeightMap, wanted: BoolImage) -> Window:
    left, top, columns, rows = cv2.boundingRect(wanted.view(np.uint8))
    margin, min_side = _MARGIN_M / height_map.pixel_m, _MIN_CROP_M / height_map.pixel_m
    min_side = max(min_side, max(rows, columns) / 2)  # Limits how far the crop is stretched.

    def span(start: int, length: int, limit: int) -> slice:
        side = min(max(length + 2 * margin, min_side), limit)
        low = np.clip(start + (length - side) / 2, 0, limit - side) / _CROP_STEP_PX
        high = int(np.ceil(low + side / _CROP_STEP_PX))
        return slice(int(low) * _CROP_STEP_PX, min(high * _CROP_STEP_PX, limit))

    return span(top, rows, wanted.shape[0]), span(left, columns, wanted.shape[1])


def _in_image(evidence: Evidence, labels: Labels) -> Labels:
    """Scale labels from the grid to the whole image, with smooth outlines."""
    result = np.zeros(evidence.height_map.depth_m.shape, np.int32)
    crop = result[evidence.window]
    for label in np.unique(labels[labels > 0]):
        crop[cv2.resize((labels == label) * np.uint8(255), crop.shape[::-1]) > 127] = label
    return result


def _snap_to_depth(height_map: HeightMap, labels: Labels, wanted: BoolImage) -> Labels:
    """Redraw the masks' edges along the steps of sharp depth, which is finer than SAM's masks."""
    cores = np.zeros_like(labels)
    for label in np.unique(labels[labels > 0]):
        mask = masks.cropped(labels == label)
        insets = masks.distance_to_edge(mask.inside)
        cores[mask.window][insets > min(2, insets.max() / 2)] = label
    raised = wanted & height_map.raised
    # A large raised part that no mask is near is kept as a thing, so that the arm knows of it.
    near_masks = masks.dilate(labels > 0, 3)
    missed = masks.opening(raised & ~near_masks, 2)
    parts = masks.components(missed, _MIN_MISSED_AREA_M2 / height_map.pixel_m**2)
    for label, part in enumerate(parts, labels.max() + 1):
        cores[part.window][part.inside] = label
    # A tool's low end has no step to follow, so it keeps the mask's own edge.
    at_step = masks.dilate(height_map.height_m > 2 * height_map.min_raised_m, 3)
    result = np.where(raised, 0, np.where(height_map.measured & at_step, cores, labels))
    nearest = masks.nearest_in(labels > 0, labels) * near_masks
    for blob in masks.components(raised):
        seeds = cores[blob.window] * blob.inside
        if not seeds.any():  # An island within a low thing's mask, or else a thing of its own.
            nearby = masks.values_in(nearest, blob)
            seeds[blob.inside] = nearby.max() or max(result.max(), cores.max()) + 1
        grown = grow_labels(height_map, blob, seeds)
        result[blob.window][blob.inside] = grown[blob.inside]
    return result
