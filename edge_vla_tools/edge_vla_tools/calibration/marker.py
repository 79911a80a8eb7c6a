"""Draws and detects the calibration marker: four ArUco squares on one card.

The marker's frame has its origin in the middle, x rightwards, y upwards and z out of the paper.
"""

from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image

from edge_vla_common.errors import InputError
from edge_vla_common.geometry.transforms import FloatArray, Transform, make_transform
from edge_vla_perception.cameras.frame import Frame

SIDE_M = 0.1
"""The side of the card, when it is printed at 100%."""
_DICTIONARY = cv2.aruco.getPredefinedDictionary(cv2.aruco.DICT_4X4_50)
_CARD_CELLS, _SQUARE_CELLS = 16, 6  # The side of the card and of one square, in ArUco cells.
# Each square's id, and the column and row of its top left cell.
_SQUARES = {20: (1, 1), 21: (9, 1), 22: (1, 9), 23: (9, 9)}
_UNIT_SQUARE_CORNERS = np.array([(0, 0), (1, 0), (1, 1), (0, 1)])
_CORNER_CELLS = np.vstack([at + _SQUARE_CELLS * _UNIT_SQUARE_CORNERS for at in _SQUARES.values()])
CORNERS_M = np.column_stack(
    [(_CORNER_CELLS / _CARD_CELLS - 0.5) * (SIDE_M, -SIDE_M), np.zeros(len(_CORNER_CELLS))]
)
"""The squares' corners in the marker's frame, if it is printed at its true size."""

_MIN_SQUARES = 3
_MAX_BEND_CELLS = 0.25  # A larger homography residual means that the card is bent.
_PAGE_MM, _PX_PER_MM = (210, 297), 16
_PNG_CELL_PX = 16
_PAGE_TEXT = (
    "Edge-VLA calibration marker",
    "Cut along the line, and glue the marker to flat, stiff card.",
    "Fix it to the gripper so that it cannot shift, facing the camera.",
    "The size need not be exact. At 100%, the bar is 100 mm long.",
)


@dataclass(frozen=True, eq=False)
class Detection:
    """The marker in one frame."""

    corners_px: FloatArray  # In the order of `CORNERS_M`, and NaN where hidden.
    marker_to_optical: Transform  # A first guess, from this frame alone.
    depth_m: float  # What the depth image gives for the marker's middle, or NaN.


def draw_marker(cell_px: int) -> NDArray[np.uint8]:
    """The card in grey levels, with its white margin."""
    cells = np.full((_CARD_CELLS, _CARD_CELLS), 255, np.uint8)
    for square_id, (x, y) in _SQUARES.items():
        square = cv2.aruco.generateImageMarker(_DICTIONARY, square_id, _SQUARE_CELLS * 8)
        cells[y : y + _SQUARE_CELLS, x : x + _SQUARE_CELLS] = square[4::8, 4::8]  # Cell centres.
    return cells.repeat(cell_px, axis=0).repeat(cell_px, axis=1)


def save_marker(path: Path) -> None:
    """Write a new file: an A4 page at true size as PDF, or the card alone as PNG."""
    kind = path.suffix.lower()
    if kind not in (".pdf", ".png"):
        raise InputError(f"Cannot write the marker as {path}. End the name in .pdf or .png.")
    picture = Image.fromarray(_draw_page() > 127 if kind == ".pdf" else draw_marker(_PNG_CELL_PX))
    try:
        with path.open("xb") as file:
            picture.save(file, kind[1:], resolution=_PX_PER_MM * 25.4)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}. Choose another name.") from error


def find_marker(frame: Frame) -> Detection | None:
    """Detect the marker. Return None unless most of exactly one flat marker is visible."""
    grey = cv2.cvtColor(frame.rgb, cv2.COLOR_RGB2GRAY)
    corners_px = _find_corners(grey)
    is_visible = np.isfinite(corners_px[:, 0])
    if is_visible.sum() < 4 * _MIN_SQUARES:
        return None
    squares = corners_px[is_visible].reshape(-1, 4, 2)
    sides_px = np.linalg.norm(squares - np.roll(squares, 1, axis=1), axis=2)
    cell_px = float(sides_px.min()) / _SQUARE_CELLS
    # Keep the refinement window under one cell, so that it excludes the pattern's inner corners.
    window_px = int(np.clip(0.7 * cell_px, 2, 8))
    stop_criteria = (cv2.TERM_CRITERIA_EPS | cv2.TERM_CRITERIA_COUNT, 40, 0.005)
    coarse_px = corners_px[is_visible].astype(np.float32).reshape(-1, 1, 2)
    refined_px = cv2.cornerSubPix(grey, coarse_px, (window_px, window_px), (-1, -1), stop_criteria)
    corners_px[is_visible] = refined_px.reshape(-1, 2)

    homography = cv2.findHomography(CORNERS_M[is_visible, :2], corners_px[is_visible])[0]
    if homography is None:
        return None
    planar_px = cv2.perspectiveTransform(CORNERS_M[None, is_visible, :2], homography)[0]
    if np.abs(planar_px - corners_px[is_visible]).max() > max(1.5, _MAX_BEND_CELLS * cell_px):
        return None
    intrinsics = frame.intrinsics
    matrix = np.array(
        [[intrinsics.fx, 0, intrinsics.cx], [0, intrinsics.fy, intrinsics.cy], [0, 0, 1]]
    )
    solved, rotation, translation = cv2.solvePnP(
        CORNERS_M[is_visible], corners_px[is_visible], matrix, np.zeros(5)
    )
    if not solved or translation.ravel()[2] <= 0:
        return None
    pose = make_transform(cv2.Rodrigues(rotation)[0], translation.ravel())
    return Detection(corners_px, pose, _center_depth_m(frame, corners_px[is_visible], pose))


def _find_corners(grey: NDArray[np.uint8]) -> FloatArray:
    settings = cv2.aruco.DetectorParameters()
    # Allow closer contours, or OpenCV drops the squares as duplicates of the card's outline.
    settings.minMarkerDistanceRate = 0.05
    outlines, ids, _ = cv2.aruco.ArucoDetector(_DICTIONARY, settings).detectMarkers(grey)
    found_ids = [] if ids is None else np.ravel(ids).tolist()
    corners_px = np.full((len(_SQUARES), 4, 2), np.nan)
    for index, square_id in enumerate(_SQUARES):
        if found_ids.count(square_id) == 1:  # Ignore an id that is seen twice, as it is ambiguous.
            corners_px[index] = np.reshape(outlines[found_ids.index(square_id)], (4, 2))
    return corners_px.reshape(-1, 2)


def _center_depth_m(frame: Frame, corners_px: FloatArray, marker_to_optical: Transform) -> float:
    """The depth of the marker's centre, on a plane fitted robustly to its depth pixels."""
    marker_mask = np.zeros(frame.depth_m.shape, np.uint8)
    cv2.fillConvexPoly(marker_mask, cv2.convexHull(corners_px.round().astype(np.int32)), 1)
    rows, columns = np.nonzero(marker_mask & np.isfinite(frame.depth_m))
    if len(rows) < 0.3 * marker_mask.sum():
        return float("nan")
    pixels = np.column_stack([columns, rows])
    points_m = frame.intrinsics.backproject(pixels, frame.depth_m[rows, columns])
    normal, center_m = marker_to_optical[:3, 2], marker_to_optical[:3, 3]
    return float(np.median(points_m @ normal) / (center_m @ normal) * center_m[2])


def _draw_page() -> NDArray[np.uint8]:
    def px(x_mm: float, y_mm: float) -> tuple[int, int]:
        return round(x_mm * _PX_PER_MM), round(y_mm * _PX_PER_MM)

    page = np.full(px(*_PAGE_MM)[::-1], 255, np.uint8)
    card = draw_marker(round(SIDE_M * 1000 * _PX_PER_MM / _CARD_CELLS))
    left, top = px(55, 40)
    page[top : top + len(card), left : left + len(card)] = card
    cv2.rectangle(page, px(53, 38), px(157, 142), 0, 2)
    cv2.rectangle(page, px(55, 160), px(155, 161), 0, cv2.FILLED)
    for x_mm in range(55, 156, 10):
        cv2.line(page, px(x_mm, 157), px(x_mm, 160), 0, 3)
    for row, line in enumerate(_PAGE_TEXT):
        cv2.putText(page, line, px(30, 180 + 9 * row), cv2.FONT_HERSHEY_SIMPLEX, 2.2, 0, 4)
    return page
