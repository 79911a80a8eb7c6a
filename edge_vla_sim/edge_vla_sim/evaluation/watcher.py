"""Record a task's ground truth from Gazebo, in any process with the same ``GZ_PARTITION``."""

import itertools
import math
import threading
import time
import xml.etree.ElementTree as ET
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from edge_vla_common.errors import EdgeVlaError, ErrorCode
from edge_vla_common.geometry.transforms import (
    Transform,
    transform_from_quaternion,
    transform_from_rpy,
)
from edge_vla_description.profile import RobotProfile
from edge_vla_sim.evaluation.record import Contact, Intervention, Moment, TrialRecord
from edge_vla_sim.evaluation.verdict import REST_WINDOW_S, Verdict, judge, moving_things
from edge_vla_sim.gazebo import topics
from edge_vla_sim.gazebo.models import BLOCK_MODEL, thing_index
from edge_vla_sim.gazebo.robot import contact_topic
from edge_vla_sim.gazebo.transport import GazeboNode, seconds_of
from edge_vla_sim.worlds.body import Body
from edge_vla_sim.worlds.layout import lay_out
from edge_vla_sim.worlds.scene import SimScene
from edge_vla_sim.worlds.tasks import SceneTask

_MAX_SILENCE_S = 30.0  # The longest wait for any message from Gazebo.
_TIMEOUT_S = 180.0
_MAX_SETTLING_S = 2.0
_JOINT_HZ = 10
_LANDED_STEP_M = 0.001  # A teleported body has landed once it moves less than this per sample.
_CONTACT_HZ = 100  # Gazebo would report a grasp's contacts at every physics step.


class TaskWatcher:
    """Records true poses, joint states and contacts, and passes them to the judge.

    Enter the context before the instruction is sent, and call `verdict` after the result arrives.
    """

    def __init__(self, scene: SimScene, task: SceneTask, robot: RobotProfile) -> None:
        self._task, self._robot = task, robot
        self._bodies = lay_out(scene)
        self._names = list(self._bodies)
        self._hand, self._tool_to_hand = _find_hand(robot)
        self._changed = threading.Condition()
        self._moments: list[Moment] = []
        self._contacts: set[Contact] = set()
        self._joints: list[dict[str, float]] = []
        self._last_poses: dict[str, tuple[float, ...]] = {}
        self._moved_static_bodies: dict[str, Body] = {}
        self._interventions: list[Intervention] = []
        self._node = GazeboNode()
        self.tool_to_base: Transform = np.eye(4)

    def __enter__(self) -> "TaskWatcher":
        for link in ET.fromstring(self._robot.urdf).findall("link"):
            name = link.attrib["name"]
            is_finger = name in self._robot.gripper.touch_links
            on_contacts = partial(self._on_contacts, name, is_finger)
            self._node.subscribe(contact_topic(name), "Contacts", on_contacts, _CONTACT_HZ)
        self._node.subscribe(topics.BLOCK_CONTACTS, "Contacts", self._on_block, _CONTACT_HZ)
        self._node.subscribe(topics.POSES, "Pose_V", self._on_poses)
        self._node.subscribe(topics.JOINT_STATES, "Model", self._on_joints, _JOINT_HZ)
        try:
            self._wait(lambda: bool(self._moments and self._joints))
        except BaseException:
            self._node.close()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self._node.close()

    @property
    def now(self) -> Moment:
        return self._moments[-1]

    @property
    def has_touched_block(self) -> bool:
        with self._changed:
            return any(each.is_block for each in self._contacts)

    def await_moment(self, is_wanted: Callable[[Moment], bool]) -> Moment:
        """Wait until the latest moment meets a condition, and return the latest."""
        self._wait(lambda: is_wanted(self.now))
        return self.now

    def record_intervention(self, moved: Body, since: Moment) -> Moment | None:
        """Record that the benchmark has teleported a body, and wait until the body is at rest.

        The judge does not blame the robot for that body's motion from ``since`` until then. Returns
        the last moment before the body left its place, or None if it was never seen to leave.
        """
        name = moved.thing.name
        if moved.is_static:  # Gazebo publishes no poses for static models.
            self._moved_static_bodies = {**self._moved_static_bodies, name: moved}
        reported_s = self.now.time_s

        def has_landed(now: Moment) -> bool:
            before = self._moments[-2] if len(self._moments) > 1 else now
            step_m = math.dist(before.bodies[name].center_m, now.bodies[name].center_m)
            is_late = now.time_s > reported_s + _MAX_SETTLING_S
            return is_late or (reported_s < before.time_s < now.time_s and step_m < _LANDED_STEP_M)

        landed = self.await_moment(has_landed)
        self._interventions.append(Intervention(name, since.time_s, landed.time_s))
        origin_m = since.bodies[name].center_m
        half_distance_m = math.dist(origin_m, moved.center_m) / 2
        later = (each for each in list(self._moments) if each.time_s >= since.time_s)
        for before, after in itertools.pairwise(later):
            if math.dist(after.bodies[name].center_m, origin_m) > half_distance_m:
                return before
        return None

    def verdict(self) -> Verdict:
        """Wait briefly for the bodies to come to rest, then judge the whole trial."""
        return judge(self._task, self.final_record())

    def final_record(self) -> TrialRecord:
        """Wait briefly for the bodies to come to rest, then return the record."""
        start_s, joints_seen = self._moments[-1].time_s, len(self._joints)

        def has_settled() -> bool:
            waited_s = self._moments[-1].time_s - start_s
            if waited_s < REST_WINDOW_S or len(self._joints) == joints_seen:
                return False
            return waited_s > _MAX_SETTLING_S or not moving_things(self._moments)

        self._wait(has_settled)
        return self.record()

    def record(self) -> TrialRecord:
        """The record of the trial so far."""
        with self._changed:
            moments, joints = list(self._moments), list(self._joints)
            contacts = set(self._contacts)
        arm, gripper = self._robot.joints, self._robot.gripper
        stroke = abs(gripper.position_for(gripper.max_opening_m) - gripper.position_for(0.0))

        def travel(name: str) -> float:
            return max(abs(each[name] - joints[0][name]) for each in joints)

        return TrialRecord(
            moments=moments,
            contacts=contacts,
            interventions=tuple(self._interventions),
            final_angle_rad=max(abs(joints[-1][each.name] - each.home_rad) for each in arm),
            widest_angle_rad=max(travel(each.name) for each in arm),
            finger_travel=max(map(travel, gripper.joints)) / stroke,
        )

    def _wait(self, is_done: Callable[[], bool]) -> None:
        with self._changed:
            deadline = time.monotonic() + _TIMEOUT_S
            while not is_done():
                if not self._changed.wait(_MAX_SILENCE_S) or time.monotonic() > deadline:
                    raise EdgeVlaError(
                        ErrorCode.TIMEOUT,
                        "The judge receives no poses from the simulator. "
                        "Check that it runs, unpaused, with the same GZ_PARTITION.",
                    )

    def _on_poses(self, poses: Any) -> None:
        bodies, hand_to_base = {**self._bodies, **self._moved_static_bodies}, None
        for pose in poses.pose:
            name = self._thing_named(pose.name)
            if name is None and pose.name != self._hand:
                continue
            position, orientation = pose.position, pose.orientation
            values = (
                position.x,
                position.y,
                position.z,
                orientation.x,
                orientation.y,
                orientation.z,
                orientation.w,
            )
            if name is None:  # The robot's model stands at the origin.
                hand_to_base = transform_from_quaternion(values[:3], values[3:])
            # Replace a body only if it has moved, to keep its cached footprint.
            elif math.dist(values, self._last_poses.get(name, (math.inf,) * 7)) > 1e-5:
                self._last_poses[name] = values
                to_base = transform_from_quaternion(values[:3], values[3:])
                bodies[name] = Body(bodies[name].thing, to_base)
        self._bodies = bodies
        if hand_to_base is not None:
            self.tool_to_base = hand_to_base @ self._tool_to_hand
            tool_point_m = self.tool_to_base[:3, 3]
            with self._changed:
                self._moments.append(Moment(seconds_of(poses.header.stamp), bodies, tool_point_m))
                self._changed.notify_all()

    def _on_joints(self, state: Any) -> None:
        positions = {joint.name: joint.axis1.position for joint in state.joint}
        with self._changed:
            self._joints.append(positions)
            self._changed.notify_all()

    def _on_contacts(self, link: str, is_finger: bool, contacts: Any) -> None:
        for contact in contacts.contact:
            models = [
                each.name.partition("::")[0] for each in (contact.collision1, contact.collision2)
            ]
            thing = next(filter(None, map(self._thing_named, models)), None)
            with self._changed:
                self._contacts.add(Contact(link, is_finger, thing, BLOCK_MODEL in models))

    def _on_block(self, contacts: Any) -> None:
        """Record an object's contact with the injected obstacle as a collision of the payload."""
        parts = (part for each in contacts.contact for part in (each.collision1, each.collision2))
        if any(self._thing_named(part.name.partition("::")[0]) for part in parts):
            with self._changed:
                self._contacts.add(Contact("load", is_finger=False, thing=None, is_block=True))

    def _thing_named(self, model: str) -> str | None:
        index = thing_index(model)
        return self._names[index] if index is not None and index < len(self._names) else None


def _find_hand(robot: RobotProfile) -> tuple[str, Transform]:
    """The arm's last moving link, whose pose Gazebo publishes, and the tool frame's pose in it."""
    joints = ET.fromstring(robot.urdf).findall("joint")
    by_child = {child.attrib["link"]: joint for joint in joints for child in joint.iter("child")}
    link, tool_to_link = robot.tool_frame, np.eye(4)
    while (joint := by_child[link]).get("type") == "fixed":
        for origin in joint.iter("origin"):
            xyz, rpy = ([float(v) for v in origin.get(k, "0 0 0").split()] for k in ("xyz", "rpy"))
            tool_to_link = transform_from_rpy(xyz, rpy) @ tool_to_link
        link = next(joint.iter("parent")).attrib["link"]
    return link, tool_to_link
