"""Sample collection, solving and assessment, on rendered images of a marker over a table."""

from dataclasses import dataclass, field, replace

import cv2
import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from edge_vla_common.errors import EdgeVlaError, ErrorCode
from edge_vla_common.geometry.transforms import (
    invert,
    make_transform,
    transform_from_rpy,
    transform_points,
)
from edge_vla_common.types.camera import Camera, Intrinsics
from edge_vla_perception.cameras.frame import make_frame
from edge_vla_perception.cameras.lens import Lens
from edge_vla_perception.cameras.table_plane import correct_pose, find_planes
from edge_vla_perception.parameters import CameraPoseParameters, TableParameters
from edge_vla_sim.worlds.scene_file import load_scene
from edge_vla_tools.calibration.assessment import assess, describe
from edge_vla_tools.calibration.collection import SampleCollector
from edge_vla_tools.calibration.marker import CORNERS_M, SIDE_M, draw_marker, find_marker
from edge_vla_tools.calibration.poses import CLEARANCE_M
from edge_vla_tools.calibration.solver import Sample

LENS = Intrinsics(640, 480, 660.0, 660.0, 322.0, 236.0)
RAYS = LENS.backproject(np.dstack(np.mgrid[0:480, 0:640][::-1]), np.ones((480, 640)))
HOME = transform_from_rpy((0.2, 0.7, 0.4), (np.pi, 0, 0))
TABLE_M = np.array([(0.25, -0.35), (0.8, 0.4)])
EXPECTED = TableParameters()
FACING_UP = transform_from_rpy((0.1, 0.02, -0.08), (np.pi + 0.1, -0.15, 0.7))
FACING_SIDEWAYS = transform_from_rpy((0.04, 0.0, -0.09), (0, np.pi / 2, 0))
POSES = 12

cv2.setNumThreads(1)


def looking_from(*position_m, roll_deg=0):
    forward = np.subtract((0.5, 0.0, 0.1), position_m)
    forward /= np.linalg.norm(forward)
    right = np.cross(forward, (0, 0, 1))
    right /= np.linalg.norm(right)
    rotation = np.column_stack([right, np.cross(forward, right), forward])
    roll = Rotation.from_euler("z", roll_deg, degrees=True).as_matrix()
    return make_transform(rotation @ roll, position_m)


@dataclass
class DrawnCell:
    """An arm that reaches 0.8 m, and a camera that sees a table, a floor and the marker."""

    camera: np.ndarray = field(default_factory=lambda: looking_from(0.7, 0.1, 1.05))
    mount: np.ndarray = field(default_factory=FACING_UP.copy)
    table_z_m: float = 0.0
    print_scale: tuple = (1.0, 1.0)
    depth_scale: float = 1.0
    wobble_rad: float = 0.0
    marker_has_depth: bool = True

    def __post_init__(self):
        self.visited = [HOME]
        self._random = np.random.default_rng(1)
        self._mount = self.mount
        self._rays = RAYS @ self.camera[:3, :3].T
        table, floor = (
            (z - self.camera[2, 3]) / np.minimum(self._rays[..., 2], -1e-3)
            for z in (self.table_z_m, -0.7)
        )
        places = self.camera[:2, 3] + self._rays[..., :2] * table[..., None]
        on_table = ((places > TABLE_M[0]) & (places < TABLE_M[1])).all(axis=2)
        self._depth_m = np.where(on_table, table, floor)
        self._noise = self._random.normal(size=(2, 520, 640)).astype(np.float32)

    def move_to(self, tool_to_base):
        if np.linalg.norm(tool_to_base[:3, 3]) > 0.8:
            return False
        self.visited.append(tool_to_base)
        slip = transform_from_rpy((0, 0, 0), self._random.normal(0, self.wobble_rad, 3))
        self._mount = slip @ self.mount
        return True

    def go_home(self):
        self.visited.append(HOME)

    def tool_to_base(self):
        return self.visited[-1]

    def capture_frame(self):
        grey, depth_m = np.full((480, 640), 120, np.uint8), self._depth_m.copy()
        pose = invert(self.camera) @ self.visited[-1] @ self._mount
        if pose[:3, 2] @ pose[:3, 3] < 0 and pose[2, 3] > 0.1:
            outline = np.array([(-1, 1, 0), (1, 1, 0), (1, -1, 0), (-1, -1, 0)]) * SIDE_M / 2
            pixels = LENS.project(transform_points(pose, outline * (*self.print_scale, 1)))
            edges = np.float32([(0, 0), (1, 0), (1, 1), (0, 1)]) * 128 - 0.5
            warp = cv2.getPerspectiveTransform(edges, np.float32(pixels))
            card = cv2.GaussianBlur(draw_marker(8) // 4 * 3 + 30, (0, 0), 0.8)
            grey = cv2.warpPerspective(card, warp, (640, 480), borderValue=120)
            on_card = cv2.warpPerspective(np.ones_like(card), warp, (640, 480)) > 0
            on_plane_m = pose[:3, 2] @ pose[:3, 3] / (RAYS[on_card] @ pose[:3, 2])
            depth_m[on_card] = on_plane_m if self.marker_has_depth else np.nan
        top = self._random.integers(40)
        grain, roughness = self._noise[:, top : top + 480]
        rgb = cv2.cvtColor((grey + 2 * grain).astype(np.uint8), cv2.COLOR_GRAY2RGB)
        return make_frame(rgb, depth_m * self.depth_scale + 0.002 * roughness, Lens(LENS))


def collect(cell):
    return SampleCollector(cell, EXPECTED, lambda _: None).run(POSES)


def worst_error_m(cell, calibration):
    """How far the table's corners are from where the calibrated camera's depth puts them."""
    corners_m = [(x, y, cell.table_z_m) for x in TABLE_M[:, 0] for y in TABLE_M[:, 1]]
    seen_m = transform_points(invert(cell.camera), corners_m) * cell.depth_scale
    found_m = transform_points(calibration.table.optical_to_base, seen_m)
    return np.linalg.norm(found_m - corners_m, axis=1).max()


@pytest.fixture(scope="module")
def good_samples():
    cell = DrawnCell()
    return cell, *collect(cell)


@pytest.mark.parametrize(
    "options",
    [
        {"camera": looking_from(1.3, 0.0, 0.8), "mount": FACING_SIDEWAYS},
        {"camera": looking_from(0.3, -0.7, 0.9, roll_deg=170), "print_scale": (1.2, 1.17)},
        {"mount": FACING_SIDEWAYS, "table_z_m": -0.12, "print_scale": (0.9, 0.9)},
        {"camera": looking_from(0.1, 0.3, 1.1, roll_deg=80), "marker_has_depth": False},
    ],
    ids=["from the front", "from the side, upside down", "a low table", "no depth on the marker"],
)
def test_the_camera_and_the_table_are_found_from_any_side(options):
    cell = DrawnCell(**options)
    calibration = assess(*collect(cell), EXPECTED)
    assert not list(calibration.faults())
    assert worst_error_m(cell, calibration) < 0.003
    assert calibration.table.z_m == pytest.approx(cell.table_z_m, abs=0.002)
    assert calibration.solution.print_scale == pytest.approx(cell.print_scale, abs=0.01)
    assert calibration.solution.marker_to_tool == pytest.approx(cell.mount, abs=0.01)
    assert min(pose[2, 3] for pose in cell.visited) >= CLEARANCE_M
    assert cell.visited[-1] is HOME


def test_the_extent_is_the_table_without_the_floor(good_samples):
    table = assess(*good_samples[1:], EXPECTED).table
    assert np.array([table.min_xy_m, table.max_xy_m]) == pytest.approx(TABLE_M, abs=0.015)


def test_the_poses_rise_once_the_table_turns_out_higher():
    cell = DrawnCell(table_z_m=0.1)
    collect(cell)
    assert min(pose[2, 3] for pose in cell.visited[-6:]) > 0.1 + CLEARANCE_M - 0.01


def test_a_depth_scale_error_does_not_lower_the_table():
    cell = DrawnCell(depth_scale=1.015)
    samples, frame = collect(cell)
    calibration = assess(samples, frame, EXPECTED)
    table = calibration.table
    assert calibration.solution.depth_scale == pytest.approx(1.015, abs=0.003)
    assert table.z_m == pytest.approx(0, abs=0.003)
    pose, _, warnings = correct_pose(
        find_planes(frame), table.optical_to_base, table.z_m, CameraPoseParameters()
    )
    assert not warnings
    assert pose == pytest.approx(table.optical_to_base, abs=1e-4)


def test_one_bad_pose_is_left_out_and_reported(good_samples):
    cell, samples, frame = good_samples
    shifted = transform_from_rpy((0.02, 0, 0), (0, 0, 0)) @ samples[7].tool_to_base
    spoilt = [*samples[:7], replace(samples[7], tool_to_base=shifted), *samples[8:]]
    calibration = assess(spoilt, frame, EXPECTED)
    assert np.flatnonzero(~calibration.used).tolist() == [7]
    assert not list(calibration.faults())
    assert worst_error_m(cell, calibration) < 0.003
    (line,) = (each for each in describe(calibration).splitlines() if "outlier" in each)
    assert line.split()[0] == "8"
    assert float(line.split()[7]) == pytest.approx(20, abs=3)
    assert calibration.rms(calibration.held_out_errors) > calibration.rms(calibration.fitted_errors)


@pytest.mark.parametrize(
    ("options", "reason"),
    [({"wobble_rad": 0.03}, "disagree"), ({"depth_scale": 1.08}, "Depth reads")],
)
def test_a_poor_result_is_refused(options, reason):
    assert reason in next(assess(*collect(DrawnCell(**options)), EXPECTED).faults())


def test_a_table_that_is_not_level_is_refused(good_samples):
    _, samples, frame = good_samples
    lean = transform_from_rpy((0, 0, 0), (0.07, 0, 0))
    leaning = [replace(each, tool_to_base=lean @ each.tool_to_base) for each in samples]
    assert "4.0 degrees from level" in next(assess(leaning, frame, EXPECTED).faults())


def test_poses_that_turn_about_one_axis_are_refused():
    cell, samples = DrawnCell(), []
    for index in range(8):
        cell.move_to(transform_from_rpy((0.5, 0.03 * index - 0.1, 0.25), (np.pi, 0, index)))
        samples.append(Sample(cell.tool_to_base(), find_marker(cell.capture_frame())))
    assert "too much alike" in next(assess(samples, cell.capture_frame(), EXPECTED).faults())


def test_too_few_poses_are_refused(good_samples):
    with pytest.raises(EdgeVlaError, match="only 7 poses"):
        assess(good_samples[1][:7], good_samples[2], EXPECTED)


def test_without_a_marker_the_arm_goes_home_and_says_so():
    cell = DrawnCell(mount=transform_from_rpy((5, 0, 0), (0, 0, 0)))
    with pytest.raises(EdgeVlaError, match="saw the marker at none") as raised:
        collect(cell)
    assert raised.value.code is ErrorCode.NOT_FOUND
    assert cell.visited[-1] is HOME


def test_a_marker_that_does_not_move_with_the_tool_is_never_used_to_plan_poses(monkeypatch):
    cell = DrawnCell()
    cell.move_to(transform_from_rpy((0.45, 0, 0), (np.pi, 0, 0)))
    unchanging = cell.capture_frame()
    cell.go_home()
    monkeypatch.setattr(cell, "capture_frame", lambda: unchanging)
    cell.move_to(start := transform_from_rpy((0.5, 0, 0.3), (np.pi, 0, 0)))
    with pytest.raises(EdgeVlaError, match="fixed firmly to the gripper"):
        assess(*collect(cell), EXPECTED)
    assert max(np.linalg.norm((pose - start)[:3, 3]) for pose in cell.visited[3:-1]) < 0.05


def test_a_table_out_of_reach_is_named_as_the_cause():
    with pytest.raises(EdgeVlaError, match=r"table\.x_range_m"):
        SampleCollector(DrawnCell(), TableParameters(x_range_m=(2, 3)), print).run(POSES)


def test_corners_are_found_to_a_fraction_of_a_pixel_and_a_second_copy_is_not_trusted():
    cell = DrawnCell()
    cell.move_to(transform_from_rpy((0.45, -0.15, 0.25), (np.pi, 0.3, 0)))
    frame = cell.capture_frame()
    corners_m = transform_points(cell.tool_to_base() @ cell.mount, CORNERS_M)
    true_px = Camera(LENS, cell.camera).project(corners_m)
    assert find_marker(frame).corners_px == pytest.approx(true_px, abs=0.5)
    frame.rgb[-100:-4, -100:-4] = draw_marker(6)[..., None]
    assert find_marker(frame) is None


def test_the_simulated_marker_is_the_printed_one():
    pattern = load_scene("calibration").gripper_card.pattern
    assert np.array_equal([[cell == "#" for cell in row] for row in pattern], draw_marker(1) == 0)
