"""Rendered depth of a moving arm goes through perception's filter into control's executor.

The camera is tilted and late, and its depth has noise, holes and flying pixels.
"""

import re
from collections import deque
from dataclasses import replace

import mock_cell  # noqa: F401  # Puts the packages' test helpers on the path.
import numpy as np
import pytest
from control_rig import Rig
from control_scenes import card, scene_of, step_of, thing
from synthetic_table import Solid, pitched, render
from test_control_following import follow, turning

from edge_vla_common.errors import EdgeVlaError, ErrorCode
from edge_vla_common.types.camera import Camera, Intrinsics
from edge_vla_common.types.motion import MotionPrimitive
from edge_vla_control.execution import path_monitor
from edge_vla_control.model.robot_boxes import RobotBoxes
from edge_vla_perception.cameras.lens import Lens
from edge_vla_perception.cameras.obstacle_points import obstacle_points

LENS, POSE = Lens(Intrinsics(160, 120, 165.5, 165.5, 79.5, 59.5)), pitched(6)
BOX_AT, CARD_AT, SIZE = (0.4, 0.3), (0.45, -0.25), (0.05, 0.07, 0.06)
NEIGHBOUR = (0.5, -0.15), (0.05, 0.05, 0.1)
SCENE = scene_of(thing(1, BOX_AT, SIZE), card(2, CARD_AT), thing(3, *NEIGHBOUR))
HAND = Solid(CARD_AT, (0.18, 0.09, 0.03), bottom=0.2)


def as_solid(pose, size_m):
    solid = Solid((0, 0), tuple(size_m))
    solid.to_base = pose
    return solid


class Cell(Rig):
    """An arm under a camera. The box is drawn in the fingers, or else where they left it."""

    def __init__(self, latency_s=0.08, stamp_error_s=0.0, **parameters):
        self._in_flight, self.extra, self.camera_runs = deque(), [], True
        super().__init__(**parameters)
        self.box, self._boxes = Solid(BOX_AT, SIZE), RobotBoxes(self.profile)
        self._latency_s, self._stamp_error_s, self.frames = latency_s, stamp_error_s, 0
        self.executor.path_monitor.send_request = self._shoot

    def _shoot(self):
        if self.camera_runs:
            poses, halves_m = self._boxes.boxes(self.robot.joints[None], self.robot.opening_m, ())
            arm = [as_solid(*each) for each in zip(poses[0, :-1], 2 * halves_m, strict=False)]
            solids, self.frames = [*arm, self.box, Solid(*NEIGHBOUR), *self.extra], self.frames + 1
            depth_m = render(solids, POSE, noise_seed=self.frames, lens=LENS).depth_m
            points_m = obstacle_points(depth_m, Camera(LENS.intrinsics, POSE), 0.0)
            self._in_flight.append((self.robot.time_s, points_m))
        return True

    def step(self):
        super().step()
        if held := self.arm.held:
            tool_to_base = self.arm.kinematics.tool_pose(self.robot.joints)
            self.box = as_solid(tool_to_base @ held.solids[0].solid_to_parent, SIZE)
        while self._in_flight and self._in_flight[0][0] + self._latency_s <= self.robot.time_s:
            stamp_s, points_m = self._in_flight.popleft()
            self.executor.path_monitor.update(stamp_s + self._stamp_error_s, points_m)

    def pick(self):
        return self.run(MotionPrimitive.PICK, SCENE, step_of(), continues=True)

    def place(self):
        return self.run(MotionPrimitive.PLACE, SCENE, step_of(), continues=True)

    def gap_m(self, solid):
        """The distance from a rendered solid to the robot or its load."""
        other = replace(
            self.arm.held.solids[0], size_m=np.array(solid.size), solid_to_parent=solid.to_base
        )
        joints_rad, opening_m = self.robot.joints[None], self.robot.opening_m
        return self._boxes.gaps_m(joints_rad, opening_m, self.arm.held.solids, [other]).min()


def failure_of(action):
    with pytest.raises(EdgeVlaError) as caught:
        action()
    return caught.value


@pytest.mark.parametrize(("latency_s", "stamp_error_s"), [(0.02, -0.03), (0.3, 0.03)])
def test_the_arm_its_load_and_things_off_the_path_halt_nothing(latency_s, stamp_error_s):
    cell = Cell(latency_s, stamp_error_s)
    off_the_path = [Solid((0.72, 0.0), (0.06, 0.06, 0.3)), Solid((0.7, -0.25), bottom=0.2)]
    cell.after(0.3, lambda: cell.extra.extend(off_the_path))
    cell.pick()
    cell.place()
    assert cell.run(MotionPrimitive.HOME, SCENE).arm.at_home
    assert cell.box.to_base[:2, 3] == pytest.approx(CARD_AT, abs=0.02)
    assert cell.frames > 20


@pytest.mark.parametrize(
    "intruder",
    [HAND, Solid(CARD_AT, (0.03, 0.03, 0.03)), Solid((0.5, -0.15), (0.06, 0.2, 0.55))],
    ids=["hovering hand", "small block", "tall box"],
)
def test_a_thing_that_enters_the_carry_halts_it_short_with_the_load_held(intruder):
    cell = Cell()
    cell.pick()
    cell.after(0.25, lambda: cell.extra.append(intruder))
    error = failure_of(cell.place)
    assert error.code is ErrorCode.PATH_BLOCKED
    assert cell.robot.last_moved_s() - cell.acted_s < 0.55
    assert (cell.state.holding, cell.state.moving) == (True, False)
    assert cell.gap_m(intruder) > 0.03
    said_m = np.array(re.search(r"\((.*)\) m", error.message)[1].split(","), dtype=float)
    assert (np.abs(said_m[:2] - intruder.at) < np.array(intruder.size[:2]) / 2 + 0.01).all()
    assert said_m[2] == pytest.approx(intruder.bottom + intruder.size[2], abs=0.02)


def test_a_thing_that_came_before_the_motion_keeps_it_from_starting_until_it_has_gone():
    cell = Cell()
    cell.pick()
    cell.extra.append(HAND)
    cell.wait(0.3)
    commands = len(cell.robot.commands)
    assert failure_of(cell.place).code is ErrorCode.PATH_BLOCKED
    assert len(cell.robot.commands) == commands
    cell.extra.clear()
    cell.wait(0.3)
    assert not cell.place().arm.holding


def test_a_shifted_object_is_a_miss_but_a_hand_on_it_blocks_the_path():
    cell = Cell()
    cell.box = Solid((BOX_AT[0] + 0.035, BOX_AT[1]), SIZE)
    assert failure_of(cell.pick).code is ErrorCode.EMPTY_GRASP
    cell.box, cell.extra = Solid(BOX_AT, SIZE), [Solid(BOX_AT, (0.1, 0.09, 0.025), bottom=0.06)]
    cell.wait(0.3)
    assert failure_of(cell.pick).code is ErrorCode.PATH_BLOCKED


def test_a_policy_s_chunks_are_halted_too():
    cell = Cell()
    cell.extra.append(Solid((0.55, -0.05), (0.06, 0.06, 0.4)))
    chunks = [lambda: turning(cell, -0.5)] * 3
    ending = follow(cell, *chunks, scene=SCENE, ahead_s=0.5)
    assert ending.code is ErrorCode.PATH_BLOCKED
    assert 0.1 < cell.profile.home_rad[0] - cell.robot.joints[0] < 0.8


def test_a_camera_that_falls_silent_halts_the_arm_and_keeps_it_from_starting(monkeypatch):
    monkeypatch.setattr(path_monitor, "_STALE_GRACE_S", 0.0)  # The rig outruns the wall clock.
    cell = Cell(speed_scale=0.3, path_monitor={"timeout_s": 0.05})
    cell.after(0.5, lambda: setattr(cell, "camera_runs", False))
    error = failure_of(cell.pick)
    assert (error.code, "halted" in error.message) == (ErrorCode.STALE_CAMERA, True)
    assert 0.3 < cell.robot.last_moved_s() - cell.acted_s < 0.7
    commands = len(cell.robot.commands)
    error = failure_of(lambda: cell.run(MotionPrimitive.HOME))
    assert (error.code, len(cell.robot.commands)) == (ErrorCode.STALE_CAMERA, commands)


def test_a_covered_camera_does_not_report_a_clear_path():
    covered_m = np.full((120, 160), np.nan, np.float32)
    error = failure_of(lambda: obstacle_points(covered_m, Camera(LENS.intrinsics, POSE), 0.0))
    assert error.code is ErrorCode.NO_DEPTH
