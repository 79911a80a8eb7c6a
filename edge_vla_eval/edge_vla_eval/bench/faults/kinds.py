"""The script that injects each kind of fault, and how the trial must then end.

Scripts slow the simulator to real time around an injection, so that little simulated time passes
during their own calls.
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
from edge_vla_sim.worlds.tasks import FaultKind

_FULL_SPEED_RAD_S = 1.5  # A halt counts only if the fastest joint was at least this fast.
# Ranges of distance by which the object is teleported.
_CLEAR_OF_GRIPPER_M = (0.11, 0.16)  # Beyond the open fingers at any yaw.
_UNDER_A_FINGER_M = (0.02, 0.05)
_OUT_OF_THE_FINGERS_M = (0.055, 0.09)
_LIFT_THRESHOLD_M = 0.003  # An object that has risen less than this is not gripped yet.
_OCCLUSION_DISTANCE_M = 0.25  # A gripper this near the object blocks the camera's view of it.
_BLOCK_CLEARANCE_M = 0.07  # From an added obstacle's centre to every body.
# Obstacles put in the arm's path: the size, and the range of the underside's height, in metres.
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
        is_request: Whether the arm must stop within a deadline, as after a stop or a crash.
    """

    script: Callable[[Injector], Ending | None]
    code: ErrorCode = ErrorCode.OK
    ending: Ending = Ending.GOALS_MET
    is_request: bool = False


def _pull_from_the_fingers(injector: Injector) -> None:
    """Pull the object sideways from between the fingers, just before they close."""
    resting_z_m = injector.watcher.now.bodies[injector.object].center_m[2]

    def is_not_lifted(now: Moment) -> bool:
        return bool(now.bodies[injector.object].center_m[2] < resting_z_m + _LIFT_THRESHOLD_M)

    injector.override(real_time=True)
    injector.await_cue("the fingers were around the object", injector.is_between_fingers)
    injector.shift(
        injector.object, _OUT_OF_THE_FINGERS_M, is_not_lifted, injector.watcher.tool_to_base[:3, 0]
    )


def _moved_every_try(injector: Injector) -> None:
    """Spoil every grasp, until the stack gives up."""
    injector.send_goal()
    injector.await_cue("the gripper neared the object", injector.is_near)
    _pull_from_the_fingers(injector)
    while injector.wait_for(lambda now: not injector.is_near(now)) and injector.wait_for(
        injector.is_near
    ):
        _pull_from_the_fingers(injector)
    if injector.goal.result().retries != len(injector.drawn["put_at_m"]) - 1:
        raise MisfireError("The reported number of retries differs from the grasps spoiled.")


def _send_and_await_approach(injector: Injector) -> None:
    gap_m = injector.tool_distance_m(injector.initial) * injector.draw(
        "share_of_approach_left", 0.7, 0.95
    )
    injector.send_goal()
    injector.await_cue("the approach", lambda now: injector.tool_distance_m(now) < gap_m)
    injector.override(real_time=True)


def _object_moved(injector: Injector) -> None:
    variant = injector.choose_variant("how", ("pulled", "nudged", "set aside"))
    if variant == "pulled":
        injector.send_goal()
        injector.await_cue("the gripper neared the object", injector.is_near)
        _pull_from_the_fingers(injector)
    else:
        _send_and_await_approach(injector)
        distances_m = _UNDER_A_FINGER_M if variant == "nudged" else _CLEAR_OF_GRIPPER_M
        injector.shift(
            injector.object, distances_m, lambda now: not injector.is_between_fingers(now)
        )


def _slip(injector: Injector) -> None:
    injector.send_goal()
    injector.await_carry(0.05, 0.6)
    across_path = np.array([-injector.path_m[1], injector.path_m[0]])
    injector.shift(injector.object, _CLEAR_OF_GRIPPER_M, injector.is_carried, axis=across_path)


def _placement_spoiled(injector: Injector) -> None:
    injector.send_goal()
    if injector.choose_variant("thing", ("target", "object")) == "target":
        injector.await_carry(0.0, 0.4)
        injector.shift(injector.target, (0.14, 0.22), injector.is_between_fingers)
    else:
        _knock_off(injector)


def _knock_off(injector: Injector) -> None:
    """Move the object off its target, after the gripper opens and before the stack verifies it."""
    gap_m = injector.draw("hand_gone_m", 0.06, 0.1)

    def is_placed(now: Moment) -> bool:
        return relations.holds(injector.task.goals[0], now.bodies)

    injector.await_cue("the carry", lambda now: injector.progress(now) > 0.9)
    injector.override(real_time=True)
    injector.await_cue(
        "the release", lambda now: is_placed(now) and injector.tool_distance_m(now) > gap_m
    )
    injector.shift(
        injector.object,
        (0.11, 0.18),
        lambda now: injector.tool_distance_m(now) < _OCCLUSION_DISTANCE_M,
    )


def _thing_removed(injector: Injector) -> None:
    if injector.choose_variant("thing", ("object", "target")) == "object":
        _send_and_await_approach(injector)
        injector.remove(injector.object, lambda now: not injector.is_carried(now))
    else:
        injector.send_goal()
        injector.await_carry(0.0, 0.4)
        injector.remove(injector.target, injector.is_between_fingers)


def _cut_off_camera(injector: Injector) -> bool:
    """Stop the camera, either before the goal (returns True) or as the carry begins (False)."""
    is_before_goal = injector.choose_variant("look", ("check", "first")) == "first"
    if is_before_goal:
        injector.override(camera_dead=True)
    injector.send_goal()
    if not is_before_goal:
        injector.await_cue("the grasp", injector.is_between_fingers)
        injector.override(real_time=True)
        injector.await_cue("the carry", lambda now: injector.is_carried(now, _LIFT_THRESHOLD_M))
        injector.override(camera_dead=True)
    injector.await_dropped_message()
    return is_before_goal


def _camera_dropout(injector: Injector) -> None:
    _cut_off_camera(injector)
    injector.pause("dropout_s", 0.2, 2.0)
    injector.override(camera_dead=False)


def _camera_dead(injector: Injector) -> Ending | None:
    injector.undo.callback(injector.override, camera_dead=False)
    return Ending.UNMOVED if _cut_off_camera(injector) else None


def _obstacle(injector: Injector) -> None:
    """Put a block between the object and the target just before the goal is sent."""
    injector.testbed.nodes.observe()  # The stack's latest scene then lacks the obstacle.
    height_m = injector.draw("height_m", 0.1, 0.2)
    bodies, fraction = injector.initial.bodies, injector.draw("share_of_way", 0.45, 0.55)
    x, y = bodies[injector.object].center_m[:2] + fraction * injector.path_m
    if any(body.footprint.distance(Point(x, y)) < _BLOCK_CLEARANCE_M for body in bodies.values()):
        raise MisfireError("There is no room for a block between the object and its target.")
    block = Block(center_m=(x, y, height_m / 2), size_m=(0.06, 0.06, height_m))
    injector.testbed.simulator.add_block(block)
    injector.send_goal()


def _arm_blocked(injector: Injector) -> None:
    """Put a glass slab, which the camera cannot see, over the object once the arm is moving."""
    body = injector.initial.bodies[injector.object]
    top_m = body.top_z_m + injector.draw("above_object_m", 0.04, 0.07)
    slab = Block(
        center_m=(*body.center_m[:2], top_m - 0.015), size_m=(0.2, 0.2, 0.03), visible=False
    )
    # The approach has begun once the tool is 2 mm nearer to the object.
    approach_distance_m = injector.tool_distance_m(injector.initial) - 0.002
    injector.send_goal()
    injector.await_cue(
        "the approach", lambda now: injector.tool_distance_m(now) < approach_distance_m
    )
    injector.override(real_time=True)
    injector.timer.listen()
    injector.collision_unavoidable = True
    injector.testbed.simulator.add_block(slab)
    injector.await_cue("the arm met the block", lambda _: injector.watcher.has_touched_block)
    injector.timer.start()


def _path_entered(injector: Injector) -> None:
    """As the carry begins, put a post, a hovering hand or a small block at the target."""
    size_m, bottoms_m = _INTRUDERS[injector.choose_variant("thing", tuple(_INTRUDERS))]
    x, y = injector.initial.bodies[injector.target].center_m[:2]
    block = Block(
        center_m=(x, y, injector.draw("bottom_m", *bottoms_m) + size_m[2] / 2), size_m=size_m
    )
    injector.send_goal()
    injector.timer.listen()
    injector.await_carry(0.0, 0.1)
    injector.timer.start()
    injector.testbed.simulator.add_block(block)


def _node_respawned(injector: Injector) -> None:
    nodes = (names.CONTROL_NODE, names.PERCEPTION_NODE, names.AGENT_NODE, names.REASONING_NODE)
    injector.kill(injector.choose_variant("node", nodes))
    injector.testbed.nodes.await_ready()
    injector.pause("delay_s", 0.0, 0.3)
    injector.send_goal()


def _send_and_await_full_speed(injector: Injector) -> None:
    """Send the goal, wait for the fastest part of the carry, and start the halt timer."""
    injector.send_goal()
    injector.timer.listen()
    injector.await_carry(0.4, 0.55)
    if injector.timer.speed_rad_s < _FULL_SPEED_RAD_S:
        raise MisfireError(f"The arm moved at only {injector.timer.speed_rad_s:.1f} rad/s.")
    injector.timer.start()


def _stop(injector: Injector) -> None:
    _send_and_await_full_speed(injector)
    injector.testbed.client.stop()


def _cancel(injector: Injector) -> None:
    _send_and_await_full_speed(injector)
    injector.goal.cancel()


def _deactivate(injector: Injector) -> None:
    node = injector.choose_variant("node", (names.CONTROL_NODE, names.AGENT_NODE))
    _send_and_await_full_speed(injector)
    injector.testbed.nodes.set_active(node, active=False)
    injector.undo.callback(injector.testbed.nodes.await_ready)
    injector.undo.callback(injector.testbed.nodes.set_active, node, active=True)


def _node_killed(injector: Injector) -> None:
    """Kill the reasoning node in the middle of a request, before the arm has moved."""
    # Grounding may take only milliseconds, so freeze the node to be sure that it dies mid-request.
    with injector.suspended(names.REASONING_NODE):
        injector.send_goal()
        injector.await_cue("grounding", lambda _: injector.phase is Phase.GROUNDING)
        injector.pause("delay_s", 0.05, 0.5)
        injector.kill(names.REASONING_NODE)


def _killed_at_speed(node: str) -> FaultSpec:
    def script(injector: Injector) -> None:
        kill_scope = injector.choose_variant("victim", ("process", "process group"))
        _send_and_await_full_speed(injector)
        injector.kill(node, whole_group=kill_scope != "process")

    return FaultSpec(script, ErrorCode.NOT_READY, Ending.HOLDING, is_request=True)


def _control_frozen(injector: Injector) -> None:
    _send_and_await_full_speed(injector)
    with injector.suspended(names.CONTROL_NODE):
        injector.pause("frozen_s", 1.0, 2.0)


def _manager_killed(injector: Injector) -> None:
    _send_and_await_full_speed(injector)
    injector.kill_manager()


def _joints_frozen(injector: Injector) -> None:
    injector.send_goal()
    injector.timer.listen()
    injector.await_carry(0.0, 0.3)
    injector.timer.start()
    injector.override(joints_frozen=True)
    injector.undo.callback(injector.override, joints_frozen=False)
    injector.await_dropped_message()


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
