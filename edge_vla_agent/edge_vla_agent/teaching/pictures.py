"""Cuts a thing out of a photograph, and brings pictures of things into a comparable form."""

import io

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps, UnidentifiedImageError

from edge_vla_common.errors import InputError
from edge_vla_common.geometry.transforms import FloatArray
from edge_vla_common.types.scene import Picture

PICTURE_PX = 224
"""The side of a stored picture, which is that of an entity's."""

_PHOTO_PX, _MIN_PHOTO_PX = 640, 32
_CUT_PX = 192  # GrabCut runs at this size.
_BORDER = 0.03  # This fraction of each side of a photograph is taken to be background.
_MIN_SHARE = 0.01  # Of a photograph's area, that the thing must cover.
_MARGIN = 1.16  # A picture's side, over the thing's longer one.
_BACKDROP = 128
_LIGHTNESS_WEIGHT = 0.5  # Lighting changes a thing's lightness more than its hue.
_DARK_LEVEL = 10.0  # Added to each channel, since the hue of a black pixel is noise.
_SAME_HUE, _PLAIN_SHARE = 0.08, 0.8  # In a channel's share of the light, and of the pixels.
# The directions in Lab space, and the quantiles along each, that describe a set of colours.
_AXES = np.array([(1, 0, 0), (0, 1, 0), (0, 0, 1), (0, 1, 1), (0, 1, -1), (1, 1, 1), (1, -1, -1)])
_QUANTILES = np.linspace(0.05, 0.95, 10)


def decode_photo(data: bytes, what: str = "the picture") -> Picture:
    """A photograph as upright RGBA of a moderate size, or `InputError`."""
    try:
        with Image.open(io.BytesIO(data), formats=("PNG", "JPEG", "WEBP")) as file:
            file.draft("RGB", (_PHOTO_PX, _PHOTO_PX))
            image = ImageOps.exif_transpose(file) or file
            if image.mode.startswith("I"):  # Pillow would clip 16-bit grey instead of scaling it.
                image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
            image = image.convert("RGBA")
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        cause = "it is in another format" if isinstance(error, UnidentifiedImageError) else error
        raise InputError(f"Cannot read {what} as PNG, JPEG or WebP: {cause}.") from error
    image.thumbnail((_PHOTO_PX, _PHOTO_PX))
    if min(image.size) < _MIN_PHOTO_PX:
        raise InputError(f"Cannot use {what}: it is too small or too narrow to show a thing.")
    return np.array(image)


def cut_out(photo: Picture, what: str = "the picture") -> Picture:
    """A square picture that is opaque on the thing. Transparency in ``photo`` marks it already."""
    is_opaque = photo[..., 3] > 127
    mask = is_opaque if is_opaque.mean() < 1 - _MIN_SHARE else _foreground(photo[..., :3])
    if mask.mean() < _MIN_SHARE:
        raise InputError(
            f"I cannot tell a thing from its background in {what}. Photograph it from close by, "
            "alone and whole, on a plain surface of another colour."
        )
    left, top, width, height = cv2.boundingRect(mask.astype(np.uint8))
    center_px = (left + (width - 1) / 2, top + (height - 1) / 2)
    marked = np.dstack([photo[..., :3], mask * np.uint8(255)])
    return _resampled(marked, center_px, max(width, height), 0.0)


def upright(picture: Picture) -> Picture:
    """The thing alone on grey, as RGB, with its long side level. That leaves only quarter turns."""
    points_px = cv2.findNonZero((picture[..., 3] > 127).astype(np.uint8))
    if points_px is not None:
        center_px, (width, height), angle_deg = cv2.minAreaRect(points_px)
        angle_deg += 90 * (height > width)
        picture = _resampled(
            picture, (center_px[0], center_px[1]), max(width, height, 1), angle_deg
        )
    alpha = picture[..., 3:] / 255
    return np.asarray(picture[..., :3] * alpha + _BACKDROP * (1 - alpha) + 0.5, np.uint8)


def colour_signature(picture: Picture) -> FloatArray:
    """Quantiles of the thing's colours. Their mean difference is a sliced Wasserstein distance."""
    opaque = (picture[..., 3] > 127).astype(np.uint8)
    inner = cv2.erode(opaque, np.ones((9, 9), np.uint8))
    pixels = picture[(inner if inner.any() else opaque if opaque.any() else opaque + 1) > 0]
    sample = pixels[:: max(len(pixels) // 2000, 1), None, :3].astype(np.float32) / 255
    lab = cv2.cvtColor(sample, cv2.COLOR_RGB2Lab)[:, 0] * (_LIGHTNESS_WEIGHT, 1.0, 1.0)
    return np.asarray(np.quantile(lab @ (_AXES.T / np.linalg.norm(_AXES, axis=1)), _QUANTILES, 0))


def is_plain(picture: Picture) -> bool:
    """Whether the thing has one hue all over, however it is shaded."""
    pixels = picture[picture[..., 3] > 127][:, :3] + _DARK_LEVEL
    if not len(pixels):
        return True
    hues = pixels / pixels.sum(axis=1, keepdims=True)
    is_alike = np.abs(hues - np.median(hues, axis=0)).max(axis=1) < _SAME_HUE
    return bool(is_alike.mean() > _PLAIN_SHARE)


def layouts(picture: Picture, turns: int) -> FloatArray:
    """Coarse maps of the thing's colours in Lab units, one for each of several even turns."""
    small = cv2.resize(upright(picture), (48, 48), interpolation=cv2.INTER_AREA)
    lab = cv2.cvtColor(small.astype(np.float32) / 255, cv2.COLOR_RGB2Lab)
    maps = []
    for turn in range(turns):
        matrix = cv2.getRotationMatrix2D((23.5, 23.5), 360 * turn / turns, 1)
        turned = cv2.warpAffine(lab, matrix, (48, 48), borderMode=cv2.BORDER_REPLICATE)
        maps.append(cv2.resize(turned, (8, 8), interpolation=cv2.INTER_AREA).reshape(-1, 3))
    return np.asarray(np.array(maps) * (_LIGHTNESS_WEIGHT, 1.0, 1.0))


def _resampled(
    picture: Picture, center_px: tuple[float, float], side_px: float, angle_deg: float
) -> Picture:
    """An RGBA picture of the standard size around a point, turned by an angle."""
    if (shrink := PICTURE_PX / (_MARGIN * side_px)) < 0.7:  # Warping alone would alias.
        picture = np.asarray(cv2.GaussianBlur(picture, (0, 0), 0.4 / shrink), np.uint8)
    matrix = cv2.getRotationMatrix2D(center_px, angle_deg, shrink)
    matrix[:, 2] += (PICTURE_PX - 1) / 2 - np.array(center_px)
    return np.asarray(cv2.warpAffine(picture, matrix, (PICTURE_PX, PICTURE_PX)), np.uint8)


def _foreground(rgb: Picture) -> NDArray[np.bool_]:
    """The largest, most central region that GrabCut sets apart from the photograph's border."""
    scale = _CUT_PX / max(rgb.shape)
    small = cv2.resize(
        np.ascontiguousarray(rgb), None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA
    )
    rows, columns = small.shape[:2]
    border = round(_BORDER * _CUT_PX)
    if min(rows, columns) <= 3 * border or small.std(axis=(0, 1)).max() < 2:
        return np.zeros(rgb.shape[:2], bool)
    labels, box = (
        np.zeros((rows, columns), np.uint8),
        (border, border, columns - 2 * border, rows - 2 * border),
    )
    cv2.setRNGSeed(0)
    cv2.grabCut(small, labels, box, np.zeros((1, 65)), np.zeros((1, 65)), 4, cv2.GC_INIT_WITH_RECT)
    outlines, _ = cv2.findContours(labels & 1, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)

    def prominence(outline: NDArray[np.int32]) -> float:
        off_centre = np.abs(outline.mean(axis=(0, 1)) / (columns, rows) - 0.5).max()
        return float(cv2.contourArea(outline) * (0.6 - off_centre))

    mask = np.zeros((rows, columns), np.uint8)
    if outlines:
        cv2.drawContours(mask, [max(outlines, key=prominence)], -1, 255, cv2.FILLED)
    return np.asarray(cv2.resize(mask * (labels & 1), rgb.shape[1::-1]) > 127)
