"""Build a `WorldSetup` in a running Gazebo: spawn the robot and the scene, and set the conditions.

Gazebo acknowledges a request before executing it, even one that then fails. So each step waits
until the world's state shows the result.
"""

import contextlib
import itertools
import math
import time
import xml.etree.ElementTree as ET
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from edge_vla_common.errors import EdgeVlaError, ErrorCode, InputError
from edge_vla_common.geometry.transforms import Transform, quaternion_of
from edge_vla_description.profile import RobotProfile
from edge_vla_sim.commands import Block, Move
from edge_vla_sim.gazebo import topics
from edge_vla_sim.gazebo.models import BLOCK_MODEL, block_model, model_name, thing_model
from edge_vla_sim.gazebo.relay import Relay
from edge_vla_sim.gazebo.robot import ROBOT_MODEL, robot_model
from edge_vla_sim.gazebo.sdf import document
from edge_vla_sim.gazebo.services import ServiceClient
from edge_vla_sim.gazebo.transport import GazeboNode, message, seconds_of
from edge_vla_sim.gazebo.world import (
    CAMERA_MODEL,
    TABLE_MODEL,
    Light,
    camera_model_pose,
    lights,
    table_model,
)
from edge_vla_sim.worlds.body import Body
from edge_vla_sim.worlds.cell import TABLE_AREA_M
from edge_vla_sim.worlds.layout import lay_out, stand
from edge_vla_sim.worlds.scene import GripperCard
from edge_vla_sim.worlds.world_setup import GripperScales, WorldSetup

_STEP_TIMEOUT_S = 120.0
_POLL_S = 0.02
_RETRIGGER_S = 2.0
_HOME_TOLERANCE = 0.002  # Radians, or metres for a prismatic finger.
_REST_WINDOW_S = 0.1  # A body is at rest if it travels less than _REST_TRAVEL_M in this time.
_REST_TRAVEL_M = 0.0003
_MESH_REST_WINDOWS = 3  # Several, since a rocking mesh seems at rest when it reverses direction.
# A pile can creep and then collapse, so it must stay within _REST_TRAVEL_M over all these windows.
_PILE_REST_WINDOWS = 8
_MAX_SETTLING_S = 5.0
_TELEPORT_WAIT_S = 0.05


class SceneBuilder:
    """Spawns, moves and removes the robot, the cards and the objects.

    ``check`` is called during every wait, and must raise if Gazebo has failed.
    """

    def __init__(
        self,
        node: GazeboNode,
        services: ServiceClient,
        relay: Relay,
        profile: RobotProfile,
        converted_robot: ET.Element,
        cameras: Iterable[str],
        check: Callable[[], None],
    ) -> None:
        self._services, self._relay, self._check_gazebo = services, relay, check
        self._profile, self._converted_robot = profile, converted_robot
        self._trajectory = node.advertise(topics.JOINT_TRAJECTORY, "JointTrajectory")
        self._gripper = node.advertise(topics.GRIPPER_COMMAND, "Double")
        self._cameras = cameras
        self._generations = itertools.count()  # Keeps each build's model names unique.
        self._spawned_with: tuple[GripperScales, GripperCard | None] | None = None
        self._things: dict[str, tuple[str, Body]] = {}  # The model name and body, by scene name.
        self._blocks: list[str] = []
        self._table_area_m = TABLE_AREA_M
        self._open_position = profile.gripper.position_for(profile.gripper.max_opening_m)
        self._home_positions = {joint.name: joint.home_rad for joint in profile.joints}
        self._home_positions.update(dict.fromkeys(profile.gripper.joints, self._open_position))

    def build(self, setup: WorldSetup) -> dict[str, Transform]:
        """Build a setup, and wait until it is at rest with the arm home. Frames are held back.

        Returns the pose at which each card and object has come to rest.
        """
        generation = next(self._generations)
        things = {
            name: (model_name(index, generation), body)
            for index, (name, body) in enumerate(lay_out(setup.scene).items())
        }
        models = [thing_model(*each) for each in things.values()]
        self._relay.close_camera()
        self._remove([*self._blocks, *(model for model, _ in self._things.values())])
        self._things, self._blocks = things, []
        self._set_table(setup.scene.table)
        self._bring_robot_home(setup.gripper, setup.scene.gripper_card)
        self._spawn(models)
        self._place(CAMERA_MODEL, camera_model_pose(setup.camera.optical_to_base))
        for light in lights(setup.lighting):
            self._set_light(light)
        poses = self._wait_for_rest()
        if generation == 0:
            for camera in self._cameras:
                self._warm_up(camera)
        self._relay.open_camera(setup.depth_noise_seed)
        return poses

    def move(self, move: Move) -> None:
        if move.name not in self._things:
            known = ", ".join(self._things)
            raise InputError(f"Nothing is named '{move.name}'. Use one of: {known}.")
        model, body = self._things[move.name]
        rotated_thing = body.thing.model_copy(update={"yaw_deg": move.yaw_deg})
        moved_body = stand(rotated_thing, move.at_m, move.on_z_m)
        if body.is_static:
            self._place(model, moved_body.to_base)
            return
        # A teleported object keeps its velocity, so its state may never show the requested pose.
        self._request_pose(model, moved_body.to_base)
        self._run_for(_TELEPORT_WAIT_S)

    def add_block(self, block: Block) -> None:
        """Spawn an obstacle, replacing any earlier one."""
        self._remove(self._blocks)
        self._blocks = [BLOCK_MODEL]
        self._spawn([block_model(block)])

    def _set_table(self, area_m: tuple[float, float, float, float]) -> None:
        if area_m != self._table_area_m:
            self._remove([TABLE_MODEL])
            self._spawn([table_model(area_m)])
            self._table_area_m = area_m

    def _bring_robot_home(self, scales: GripperScales, card: GripperCard | None) -> None:
        is_same_robot = (scales, card) == self._spawned_with
        if is_same_robot and self._is_home():
            self._command_home()  # Pre-empts a trajectory that was about to start.
            return
        if not is_same_robot and self._spawned_with:
            self._remove([ROBOT_MODEL])
        self._services.call("control", message("WorldControl", pause=True))
        if not is_same_robot:
            self._spawn_robot(scales, card)
        self._command_home()
        joints = {
            joint.id: self._home_positions[joint.name] for joint in self._relay.joint_state.joint
        }
        self._services.set_joint_positions(joints)
        self._services.call("control", message("WorldControl", pause=False))
        self._wait("bring the arm home", self._is_home)

    def _spawn_robot(self, scales: GripperScales, card: GripperCard | None) -> None:
        """Spawn a new robot model, since Gazebo reads friction and gains only at spawn time."""
        old_state = self._relay.joint_state
        self._spawn([robot_model(self._converted_robot, self._profile, scales, card)])
        self._wait(
            "report the robot's joints",
            lambda: (
                (new := self._relay.joint_state) is not None
                and (not old_state or new.id != old_state.id)
            ),
        )
        self._spawned_with = scales, card

    def _command_home(self) -> None:
        point = {"positions": self._profile.home_rad, "velocities": [0] * len(self._profile.joints)}
        self._trajectory.publish(
            message("JointTrajectory", joint_names=self._profile.joint_names, points=[point])
        )
        self._gripper.publish(message("Double", data=self._open_position))

    def _is_home(self) -> bool:
        return all(
            abs(joint.axis1.position - self._home_positions[joint.name]) < _HOME_TOLERANCE
            and abs(joint.axis1.velocity) < 5 * _HOME_TOLERANCE
            for joint in self._relay.joint_state.joint
        )

    def _remove(self, models: Iterable[str]) -> None:
        names = set(models)
        for name in names:
            self._services.call("remove", message("Entity", name=name, type="MODEL"))
        if names:
            self._wait("remove a model", lambda: names.isdisjoint(self._services.state().models))
            # Run one more step. If paused now, Gazebo would crash on the removed model's contacts.
            removed_at = self._services.state().step_count
            self._wait("run", lambda: self._services.state().step_count > removed_at)

    def _spawn(self, models: list[ET.Element]) -> None:
        for model in models:
            self._services.call("create", message("EntityFactory", sdf=document(model)))
        names = {model.attrib["name"] for model in models}
        self._wait("create a model", lambda: names.issubset(self._services.state().models))

    def _request_pose(self, model: str, to_base: Transform) -> None:
        position = dict(zip("xyz", to_base[:3, 3], strict=True))
        orientation = dict(zip("xyzw", quaternion_of(to_base), strict=True))
        request = message("Pose", name=model, position=position, orientation=orientation)
        self._services.call("set_pose", request)

    def _place(self, model: str, to_base: Transform) -> None:
        self._request_pose(model, to_base)
        self._wait(
            f"move the {model}",
            lambda: np.allclose(self._services.state().models[model], to_base, atol=1e-3),
        )

    def _set_light(self, light: Light) -> None:
        def is_applied() -> bool:
            actual = self._services.state().lights[light.name]
            values = (actual.direction.x, actual.direction.y, actual.direction.z, actual.intensity)
            return np.allclose(values, (*light.direction, light.intensity), atol=1e-4)

        if not is_applied():
            request = self._services.state().lights[light.name]
            request.intensity = light.intensity
            request.direction.x, request.direction.y, request.direction.z = light.direction
            self._services.call("light_config", request)
            self._wait("set the lights", is_applied)

    def _wait_for_rest(self) -> dict[str, Transform]:
        """Wait until nothing moves, and return each thing's pose."""

        def poses() -> dict[str, Transform]:
            models = self._services.state().models
            return {name: models[model] for name, (model, _) in self._things.items()}

        bodies = [body for _, body in self._things.values()]
        is_pile = any(body.is_dropped for body in bodies)
        windows = _MESH_REST_WINDOWS if any(body.mesh for body in bodies) else 1
        deadline_s = self._now_s() + _MAX_SETTLING_S
        before, quiet_windows = poses(), 0
        while True:
            self._run_for(_REST_WINDOW_S)
            after = poses()
            moving = [
                name
                for name in after
                if math.dist(before[name][:3, 3], after[name][:3, 3]) > _REST_TRAVEL_M
            ]
            if moving and self._now_s() > deadline_s:
                raise InputError(f"'{moving[0]}' does not come to rest. Give it a steadier place.")
            quiet_windows = 0 if moving else quiet_windows + 1
            if quiet_windows == (_PILE_REST_WINDOWS if is_pile else windows):
                return after
            if moving or not is_pile:
                before = after

    def _warm_up(self, camera: str) -> None:
        """Render one frame now, since the first takes seconds and could miss a deadline."""
        frames: list[Any] = []
        asked_at = -math.inf

        def is_rendered() -> bool:
            nonlocal asked_at
            is_due = not frames and time.monotonic() - asked_at > _RETRIGGER_S
            if is_due and trigger.has_connections():
                asked_at = time.monotonic()
                trigger.publish(message("Boolean", data=True))
            return bool(frames)

        with contextlib.closing(GazeboNode()) as node:
            node.subscribe(f"{camera}/image", "Image", frames.append)
            trigger = node.advertise(f"{camera}/trigger", "Boolean")
            self._wait("render a frame", is_rendered)

    def _run_for(self, duration_s: float) -> None:
        until_s = self._now_s() + duration_s
        self._wait("run", lambda: self._now_s() >= until_s)

    def _now_s(self) -> float:
        return seconds_of(self._relay.joint_state.header.stamp)

    def _wait(self, action: str, is_done: Callable[[], bool]) -> None:
        deadline = time.monotonic() + _STEP_TIMEOUT_S
        while True:
            self._check_gazebo()
            if is_done():
                return
            if time.monotonic() > deadline:
                raise EdgeVlaError(
                    ErrorCode.TIMEOUT,
                    f"Gazebo did not {action} in {_STEP_TIMEOUT_S:.0f} s. Run `edge-vla doctor`.",
                )
            time.sleep(_POLL_S)
