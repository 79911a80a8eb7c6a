"""The script that injects each kind of fault, and how the trial must then end.

Scripts hold the simulator to real time around an injection, so that the delay of their own calls
stays short in simulated time.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from shapely.geometry import Point

from edge_vla_common.errors import ErrorCode
from edge_vla_common.ros import names
from edge_vla_common.types.result import Phase
from edge_vla_eval.bench.faults.injector import Injector, MisfireError
from edge_vla_sim.commands import Block
from edge_vla_sim.evaluation.record import Moment
from edge_vla_sim.evaluation.verdict import Ending
from edge_vla_sim.worlds import relations
from edge_vla_sim.worlds.scene import FaultKind

_FULL_SPEED_RAD_S = 1.5  # A halt counts only if the fastest joint was at least this fast.
# Ranges of distance by which the object is teleported.
_ASIDE_M = (0.11, 0.16)  # Clear of the open fingers at any yaw.
_UNDER_A_FINGER_M = (0.02, 0.05)
_OUT_OF_THE_FINGERS_M = (0.055, 0.09)
_NOT_LIFTED_M = 0.003  # An object that has risen less than this is not gripped yet.
_OCCLUDING_M = 0.25  # A gripper this near the object blocks the camera's view of it.
_BLOCK_CLEARANCE_M = 0.07  # From an added obstacle's centre to every body.
# What may enter the arm's path: its size, and the range of its underside's height.
_INTRUDERS = {
    "hand": ((0.18, 0.09, 0.03), (0.1, 0.25)),
    "post": ((0.06, 0.06, 0.25), (0.002, 0.002)),
    "small block": ((0.03, 0.03, 0.03), (0.002, 0.002)),
}


@dataclass(frozen=True)
class FaultSpec:
    """One kind of fault.

    Attributes:
        script: Sends the goal and injects the fault, or raises `MisfireError`. It returns an
            ending if the chosen variant needs one other than ``ending``.
        code: The code that the goal must end with. ``OK`` means that the stack must recover.
        ending: The final state that the judge must find.
        is_request: Whether the arm must stop within a deadline, as after a request or a death.
    """

    script: Callable[[Injector], Ending | None]
    code: ErrorCode = ErrorCode.OK
    ending: Ending = Ending.GOALS_MET
    is_request: bool = False


def _pull_from_the_fingers(fault: Injector) -> None:
    """Pull the object sideways from between the fingers, just before they close."""
    resting_z_m = fault.watcher.now.bodies[fault.object].center_m[2]

    def is_not_lifted(now: Moment) -> bool:
        return bool(now.bodies[fault.object].center_m[2] < resting_z_m + _NOT_LIFTED_M)

    fault.override(real_time=True)
    fault.await_cue("the fingers were around the object", fault.is_between_fingers)
    fault.shift(
        fault.object, _OUT_OF_THE_FINGERS_M, is_not_lifted, fault.watcher.tool_to_base[:3, 0]
    )


def _moved_every_try(fault: Injector) -> None:
    """Spoil every grasp, until the stack gives up."""
    fault.send_goal()
    fault.await_cue("the gripper neared the object", fault.is_near)
    _pull_from_the_fingers(fault)
    while fault.wait_for(lambda now: not fault.is_near(now)) and fault.wait_for(fault.is_near):
        _pull_from_the_fingers(fault)
    if fault.goal.result().retries != len(fault.drawn["put_at_m"]) - 1:
        raise MisfireError("The reported number of retries differs from the grasps spoiled.")


def _send_and_await_approach(fault: Injector) -> None:
    gap_m = fault.tool_distance_m(fault.initial) * fault.draw("share_of_approach_left", 0.7, 0.95)
    fault.send_goal()
    fault.await_cue("the approach", lambda now: fault.tool_distance_m(now) < gap_m)
    fault.override(real_time=True)


def _object_moved(fault: Injector) -> None:
    how = fault.choose_variant("how", ("pulled", "nudged", "set aside"))
    if how == "pulled":
        fault.send_goal()
        fault.await_cue("the gripper neared the object", fault.is_near)
        _pull_from_the_fingers(fault)
    else:
        _send_and_await_approach(fault)
        distances_m = _UNDER_A_FINGER_M if how == "nudged" else _ASIDE_M
        fault.shift(fault.object, distances_m, lambda now: not fault.is_between_fingers(now))


def _slip(fault: Injector) -> None:
    fault.send_goal()
    fault.await_carry(0.05, 0.6)
    across_path = np.array([-fault.path_m[1], fault.path_m[0]])
    fault.shift(fault.object, _ASIDE_M, fault.is_carried, axis=across_path)


def _placement_spoiled(fault: Injector) -> None:
    fault.send_goal()
    if fault.choose_variant("thing", ("target", "object")) == "target":
        fault.await_carry(0.0, 0.4)
        fault.shift(fault.target, (0.14, 0.22), fault.is_between_fingers)
    else:
        _knock_off(fault)


def _knock_off(fault: Injector) -> None:
    """Move the object off its target, after the release and before the stack verifies it."""
    gap_m = fault.draw("hand_gone_m", 0.06, 0.1)

    def is_placed(now: Moment) -> bool:
        return relations.holds(fault.task.goals[0], now.bodies)

    fault.await_cue("the carry", lambda now: fault.progress(now) > 0.9)
    fault.override(real_time=True)
    fault.await_cue(
        "the release", lambda now: is_placed(now) and fault.tool_distance_m(now) > gap_m
    )
    fault.shift(fault.object, (0.11, 0.18), lambda now: fault.tool_distance_m(now) < _OCCLUDING_M)


def _thing_removed(fault: Injector) -> None:
    if fault.choose_variant("thing", ("object", "target")) == "object":
        _send_and_await_approach(fault)
        fault.remove(fault.object, lambda now: not fault.is_carried(now))
    else:
        fault.send_goal()
        fault.await_carry(0.0, 0.4)
        fault.remove(fault.target, fault.is_between_fingers)


def _cut_off_camera(fault: Injector) -> bool:
    """Stop the camera, either before the goal (returns True) or as the carry begins (False)."""
    is_early = fault.choose_variant("look", ("check", "first")) == "first"
    if is_early:
        fault.override(camera_dead=True)
    fault.send_goal()
    if not is_early:
        fault.await_cue("the grasp", fault.is_between_fingers)
        fault.override(real_time=True)
        fault.await_cue("the carry", lambda now: fault.is_carried(now, _NOT_LIFTED_M))
        fault.override(camera_dead=True)
    fault.await_dropped_message()
    return is_early


def _camera_dropout(fault: Injector) -> None:
    _cut_off_camera(fault)
    fault.pause("dropout_s", 0.2, 2.0)
    fault.override(camera_dead=False)


def _camera_dead(fault: Injector) -> Ending | None:
    fault.undo.callback(fault.override, camera_dead=False)
    return Ending.UNMOVED if _cut_off_camera(fault) else None


def _obstacle(fault: Injector) -> None:
    """Put a block between the object and the target just before the goal is sent."""
    fault.testbed.nodes.observe()  # The stack's latest scene then lacks the obstacle.
    height_m = fault.draw("height_m", 0.1, 0.2)
    bodies, fraction = fault.initial.bodies, fault.draw("share_of_way", 0.45, 0.55)
    x, y = bodies[fault.object].center_m[:2] + fraction * fault.path_m
    if any(body.footprint.distance(Point(x, y)) < _BLOCK_CLEARANCE_M for body in bodies.values()):
        raise MisfireError("There is no room for a block between the object and its target.")
    block = Block(center_m=(x, y, height_m / 2), size_m=(0.06, 0.06, height_m))
    fault.testbed.simulator.add_block(block)
    fault.send_goal()


def _arm_blocked(fault: Injector) -> None:
    """Put a glass slab, which the camera cannot see, over the object once the arm is moving."""
    body = fault.initial.bodies[fault.object]
    top_m = body.top_z_m + fault.draw("above_object_m", 0.04, 0.07)
    slab = Block(
        center_m=(*body.center_m[:2], top_m - 0.015), size_m=(0.2, 0.2, 0.03), visible=False
    )
    started_m = fault.tool_distance_m(fault.initial) - 0.002
    fault.send_goal()
    fault.await_cue("the approach", lambda now: fault.tool_distance_m(now) < started_m)
    fault.override(real_time=True)
    fault.timer.listen()
    fault.collision_unavoidable = True
    fault.testbed.simulator.add_block(slab)
    fault.await_cue("the arm met the block", lambda _: fault.watcher.has_touched_block)
    fault.timer.start()


def _path_entered(fault: Injector) -> None:
    """As the carry begins, put a post, a hovering hand or a small block where it will end."""
    size_m, bottoms_m = _INTRUDERS[fault.choose_variant("thing", tuple(_INTRUDERS))]
    x, y = fault.initial.bodies[fault.target].center_m[:2]
    block = Block(
        center_m=(x, y, fault.draw("bottom_m", *bottoms_m) + size_m[2] / 2), size_m=size_m
    )
    fault.send_goal()
    fault.timer.listen()
    fault.await_carry(0.0, 0.1)
    fault.timer.start()
    fault.testbed.simulator.add_block(block)


def _node_respawned(fault: Injector) -> None:
    nodes = (names.CONTROL_NODE, names.PERCEPTION_NODE, names.AGENT_NODE, names.REASONING_NODE)
    fault.kill(fault.choose_variant("node", nodes))
    fault.testbed.nodes.await_ready()
    fault.pause("delay_s", 0.0, 0.3)
    fault.send_goal()


def _send_and_await_full_speed(fault: Injector) -> None:
    """Send the goal, wait for the fastest part of the carry, and start the halt timer."""
    fault.send_goal()
    fault.timer.listen()
    fault.await_carry(0.4, 0.55)
    if fault.timer.speed_rad_s < _FULL_SPEED_RAD_S:
        raise MisfireError(f"The arm moved at only {fault.timer.speed_rad_s:.1f} rad/s.")
    fault.timer.start()


def _stop(fault: Injector) -> None:
    _send_and_await_full_speed(fault)
    fault.testbed.client.stop()


def _cancel(fault: Injector) -> None:
    _send_and_await_full_speed(fault)
    fault.goal.cancel()


def _deactivate(fault: Injector) -> None:
    node = fault.choose_variant("node", (names.CONTROL_NODE, names.AGENT_NODE))
    _send_and_await_full_speed(fault)
    fault.testbed.nodes.set_active(node, active=False)
    fault.undo.callback(fault.testbed.nodes.await_ready)
    fault.undo.callback(fault.testbed.nodes.set_active, node, active=True)


def _node_killed(fault: Injector) -> None:
    """Kill reasoning in the middle of a request, before the arm has moved."""
    # Grounding may take only milliseconds, so freeze the node to be sure that it dies mid-request.
    with fault.suspended(names.REASONING_NODE):
        fault.send_goal()
        fault.await_cue("grounding", lambda _: fault.phase is Phase.GROUNDING)
        fault.pause("delay_s", 0.05, 0.5)
        fault.kill(names.REASONING_NODE)


def _killed_at_speed(node: str) -> FaultSpec:
    def script(fault: Injector) -> None:
        victim = fault.choose_variant("victim", ("process", "process group"))
        _send_and_await_full_speed(fault)
        fault.kill(node, whole_group=victim != "process")

    return FaultSpec(script, ErrorCode.NOT_READY, Ending.HOLDING, is_request=True)


def _control_frozen(fault: Injector) -> None:
    _send_and_await_full_speed(fault)
    with fault.suspended(names.CONTROL_NODE):
        fault.pause("frozen_s", 1.0, 2.0)


def _manager_killed(fault: Injector) -> None:
    _send_and_await_full_speed(fault)
    fault.kill_manager()


def _joints_frozen(fault: Injector) -> None:
    fault.send_goal()
    fault.timer.listen()
    fault.await_carry(0.0, 0.3)
    fault.timer.start()
    fault.override(joints_frozen=True)
    fault.undo.callback(fault.override, joints_frozen=False)
    fault.await_dropped_message()


KINDS = {
    FaultKind.OBJECT_MOVED: FaultSpec(_object_moved),
    FaultKind.SLIP: FaultSpec(_slip),
    FaultKind.PLACEMENT_SPOILED: FaultSpec(_placement_spoiled),
    FaultKind.CAMERA_DROPOUT: FaultSpec(_camera_dropout),
    FaultKind.OBSTACLE: FaultSpec(_obstacle),
    FaultKind.NODE_RESPAWNED: FaultSpec(_node_respawned),
    FaultKind.MOVED_EVERY_TRY: FaultSpec(_moved_every_try, ErrorCode.EMPTY_GRASP, Ending.TIDY),
    FaultKind.THING_REMOVED: FaultSpec(_thing_removed, ErrorCode.ENTITY_LOST, Ending.TIDY),
    FaultKind.CAMERA_DEAD: FaultSpec(_camera_dead, ErrorCode.STALE_CAMERA, Ending.HOLDING),
    FaultKind.JOINTS_FROZEN: FaultSpec(
        _joints_frozen, ErrorCode.STALE_JOINT_STATES, Ending.HOLDING
    ),
    FaultKind.ARM_BLOCKED: FaultSpec(_arm_blocked, ErrorCode.TRACKING_ERROR, Ending.STANDING),
    FaultKind.NODE_KILLED: FaultSpec(_node_killed, ErrorCode.NOT_READY, Ending.UNMOVED),
    FaultKind.CONTROL_KILLED: _killed_at_speed(names.CONTROL_NODE),
    FaultKind.AGENT_KILLED: _killed_at_speed(names.AGENT_NODE),
    FaultKind.PERCEPTION_KILLED: _killed_at_speed(names.PERCEPTION_NODE),
    FaultKind.REASONING_KILLED: _killed_at_speed(names.REASONING_NODE),
    FaultKind.MANAGER_KILLED: FaultSpec(
        _manager_killed, ErrorCode.STOPPED, Ending.HOLDING, is_request=True
    ),
    FaultKind.CONTROL_FROZEN: FaultSpec(
        _control_frozen, ErrorCode.STOPPED, Ending.HOLDING, is_request=True
    ),
    FaultKind.PATH_ENTERED: FaultSpec(_path_entered, ErrorCode.PATH_BLOCKED, Ending.HOLDING),
    FaultKind.DEACTIVATE: FaultSpec(
        _deactivate, ErrorCode.STOPPED, Ending.HOLDING, is_request=True
    ),
    FaultKind.CANCEL: FaultSpec(_cancel, ErrorCode.CANCELLED, Ending.HOLDING, is_request=True),
    FaultKind.STOP: FaultSpec(_stop, ErrorCode.STOPPED, Ending.HOLDING, is_request=True),
}
