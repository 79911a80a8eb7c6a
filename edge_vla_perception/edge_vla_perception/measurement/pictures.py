"""Cuts an entity's picture out of the camera image, as RGBA that is opaque on the entity."""

from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from edge_vla_common.geometry.transforms import FloatArray
from edge_vla_common.types.scene import Mask, Picture
from edge_vla_perception.imaging.masks import BoolImage

_SIDE_PX = 224  # The longer side of a picture, which is the input size of the image encoder.
_CROP_MARGIN = 0.08  # On each side of the mask, as a fraction of its size.


def crop(rgb: Picture, mask: Mask) -> Picture:
    """A square picture around a mask."""
    rows, columns = mask.inside.shape
    scale = _SIDE_PX / (max(rows, columns) * (1 + 2 * _CROP_MARGIN))
    shift = (_SIDE_PX - 1) / 2 - scale * (np.array([columns, rows]) - 1) / 2
    from_mask = np.column_stack([np.eye(2) * scale, shift])
    from_image = np.column_stack([np.eye(2) * scale, shift - scale * np.array(mask.origin)])
    size = (_SIDE_PX, _SIDE_PX)
    colors = cv2.warpAffine(rgb, from_image, size, borderMode=cv2.BORDER_REPLICATE)
    alpha = cv2.warpAffine(mask.inside * np.uint8(255), from_mask, size)
    return _with_alpha(colors, alpha > 127)


def rectify(rgb: Picture, mask: Mask, corners_px: FloatArray, size_m: FloatArray) -> Picture:
    """A flat rectangle as seen from straight above, with its x axis pointing down the picture.

    ``corners_px`` are the rectangle's corners in the image, in the order of `box_corners`.
    """
    rows, columns = np.maximum(np.round(_SIDE_PX * size_m[:2] / size_m[:2].max()), 8).astype(int)
    target = np.array([(0, 0), (0, rows), (columns, rows), (columns, 0)], np.float32) - 0.5
    from_image, from_mask = (
        cv2.getPerspectiveTransform((corners_px - origin).astype(np.float32), target)
        for origin in ((0, 0), mask.origin)
    )
    size = (int(columns), int(rows))
    colors = cv2.warpPerspective(
        rgb, from_image, size, flags=cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE
    )
    alpha = cv2.warpPerspective(mask.inside * np.uint8(255), from_mask, size)
    return _with_alpha(colors, alpha > 0)


def _with_alpha(colors: NDArray[Any], opaque: BoolImage) -> Picture:
    picture = np.asarray(cv2.cvtColor(colors, cv2.COLOR_RGB2RGBA), np.uint8)
    picture[..., 3] = opaque * np.uint8(255)
    return picture
