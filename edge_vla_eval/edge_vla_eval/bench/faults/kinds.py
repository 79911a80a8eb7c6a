"""Each kind of fault: what is done to the trial, and how the trial must then end."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from shapely.geometry import Point

from edge_vla_common.errors import ErrorCode
from edge_vla_common.ros import names
from edge_vla_common.types.result import Phase
from edge_vla_eval.bench.faults.injector import Injector, MisfireError
from edge_vla_sim.commands import Block
from edge_vla_sim.evaluation import relations
from edge_vla_sim.evaluation.record import Moment
from edge_vla_sim.evaluation.verdict import Ending
from edge_vla_sim.worlds.scene import FaultKind

_FULL_SPEED_RAD_S = 1.5
_ASIDE_M = (0.11, 0.16)  # Clear of the open fingers, whichever way they stand.
_UNDER_A_FINGER_M = (0.02, 0.05)
_OUT_OF_THE_FINGERS_M = (0.055, 0.09)
_UNGRIPPED_M = 0.003
_IN_THE_WAY_M = 0.25
_BLOCK_ROOM_M = 0.07


@dataclass(frozen=True)
class Kind:
    """A script sends the goal and injects the fault, or raises `MisfireError`.

    Attributes:
        script: Gives another ending if the variant that it drew calls for one.
        code: What the goal must end with. With ``OK``, the fault is recoverable.
        ending: What the judge must then find.
        is_request: The arm was asked to halt, and so has a deadline.
    """

    script: Callable[[Injector], Ending | None]
    code: ErrorCode = ErrorCode.OK
    ending: Ending = Ending.GOALS_MET
    is_request: bool = False


def _pull_from_the_fingers(it: Injector) -> None:
    resting_z_m = it.watcher.now.bodies[it.object].center_m[2]

    def is_not_lifted(now: Moment) -> bool:
        return bool(now.bodies[it.object].center_m[2] < resting_z_m + _UNGRIPPED_M)

    it.override(real_time=True)
    it.await_cue("the fingers were around the object", it.is_in_reach)
    it.shift(it.object, _OUT_OF_THE_FINGERS_M, is_not_lifted, it.watcher.tool_to_base[:3, 0])


def _moved_every_try(it: Injector) -> None:
    it.send_goal()
    it.await_nearing()
    _pull_from_the_fingers(it)
    while it.comes(lambda now: not it.is_nearing(now)) and it.comes(it.is_nearing):
        _pull_from_the_fingers(it)
    if it.goal.result().retries != len(it.drawn["put_at_m"]) - 1:
        raise MisfireError("The tries that it reported are not those that were thwarted.")


def _await_approach(it: Injector) -> None:
    gap_m = it.gap_m(it.first) * it.draw("share_of_approach_left", 0.7, 0.95)
    it.send_goal()
    it.await_cue("the approach", lambda now: it.gap_m(now) < gap_m)
    it.override(real_time=True)


def _object_moved(it: Injector) -> None:
    how = it.take_turns("how", ("pulled", "nudged", "set aside"))
    if how == "pulled":
        it.send_goal()
        it.await_nearing()
        _pull_from_the_fingers(it)
    else:
        _await_approach(it)
        distances_m = _UNDER_A_FINGER_M if how == "nudged" else _ASIDE_M
        it.shift(it.object, distances_m, lambda now: not it.is_in_reach(now))


def _slip(it: Injector) -> None:
    it.send_goal()
    it.await_carry(0.05, 0.6)
    it.shift(it.object, _ASIDE_M, it.is_carried, axis=np.array([-it.way_m[1], it.way_m[0]]))


def _placement_spoiled(it: Injector) -> None:
    it.send_goal()
    if it.take_turns("thing", ("target", "object")) == "target":
        it.await_carry(0.0, 0.4)
        it.shift(it.target, (0.14, 0.22), it.is_in_reach)
    else:
        _knock_off(it)


def _knock_off(it: Injector) -> None:
    gap_m = it.draw("hand_gone_m", 0.06, 0.1)

    def is_placed(now: Moment) -> bool:
        return relations.holds(it.task.goals[0], now.bodies)

    it.await_cue("the carry", lambda now: it.share(now) > 0.9)
    it.override(real_time=True)
    it.await_cue("the release", lambda now: is_placed(now) and it.gap_m(now) > gap_m)
    # While the hand is this near, it is in the picture, so no look can have checked the result.
    it.shift(it.object, (0.11, 0.18), lambda now: it.gap_m(now) < _IN_THE_WAY_M)


def _thing_removed(it: Injector) -> None:
    if it.take_turns("thing", ("object", "target")) == "object":
        _await_approach(it)
        it.remove(it.object, lambda now: not it.is_carried(now))
    else:
        it.send_goal()
        it.await_carry(0.0, 0.4)
        it.remove(it.target, it.is_in_reach)


def _blind_the_camera(it: Injector) -> bool:
    """Tell whether it was before the first look, or else before the check."""
    is_early = it.take_turns("look", ("check", "first")) == "first"
    if is_early:
        it.override(camera_dead=True)
    it.send_goal()
    if not is_early:
        it.await_cue("the carry", it.is_carried)
        it.override(camera_dead=True)
    it.await_withholding()
    return is_early


def _camera_dropout(it: Injector) -> None:
    _blind_the_camera(it)
    it.pause("dropout_s", 0.2, 2.0)
    it.override(camera_dead=False)


def _camera_dead(it: Injector) -> Ending | None:
    it.afterwards.callback(it.override, camera_dead=False)
    return Ending.UNMOVED if _blind_the_camera(it) else None


def _obstacle(it: Injector) -> None:
    it.link.look()  # So that what the stack last saw is out of date.
    height_m = it.draw("height_m", 0.1, 0.2)
    x, y = it.first.bodies[it.object].center_m[:2] + it.way_m * it.draw("share_of_way", 0.45, 0.55)
    if any(
        each.footprint.distance(Point(x, y)) < _BLOCK_ROOM_M for each in it.first.bodies.values()
    ):
        raise MisfireError("There is no room for a block between the object and its target.")
    it.simulator.add_block(Block(center_m=(x, y, height_m / 2), size_m=(0.06, 0.06, height_m)))
    it.send_goal()


def _arm_blocked(it: Injector) -> None:
    body = it.first.bodies[it.object]
    top_m = body.top_z_m + it.draw("above_object_m", 0.04, 0.07)
    slab = Block(center_m=(*body.center_m[:2], top_m - 0.015), size_m=(0.2, 0.2, 0.03))
    it.send_goal()
    it.await_cue("the approach", lambda now: it.gap_m(now) < it.gap_m(it.first) - 0.002)
    it.override(real_time=True)
    it.timer.listen()
    it.ambushed = True
    it.simulator.add_block(slab)
    it.await_cue("the arm met the block", lambda _: it.watcher.has_touched_block)
    it.timer.start()


def _node_respawned(it: Injector) -> None:
    nodes = (names.CONTROL_NODE, names.PERCEPTION_NODE, names.AGENT_NODE, names.REASONING_NODE)
    it.kill(it.take_turns("node", nodes))
    it.link.await_ready()
    it.pause("delay_s", 0.0, 0.3)
    it.send_goal()


def _at_full_speed(it: Injector) -> None:
    """Return in the fastest part of the carry, with the timer started."""
    it.send_goal()
    it.timer.listen()
    it.await_carry(0.4, 0.55)
    if it.timer.speed_rad_s < _FULL_SPEED_RAD_S:
        raise MisfireError(f"The arm moved at only {it.timer.speed_rad_s:.1f} rad/s.")
    it.timer.start()


def _stop(it: Injector) -> None:
    _at_full_speed(it)
    it.client.stop()


def _cancel(it: Injector) -> None:
    _at_full_speed(it)
    it.goal.cancel()


def _deactivate(it: Injector) -> None:
    node = it.take_turns("node", (names.CONTROL_NODE, names.AGENT_NODE))
    _at_full_speed(it)
    it.link.set_active(node, active=False)
    it.afterwards.callback(it.link.await_ready)
    it.afterwards.callback(it.link.set_active, node, active=True)


def _node_killed(it: Injector) -> Ending | None:
    nodes = (names.AGENT_NODE, names.PERCEPTION_NODE, names.AGENT_NODE, names.REASONING_NODE)
    node = it.take_turns("node", nodes)
    if node != names.REASONING_NODE:
        _at_full_speed(it)
        it.kill(node)
        return None
    # Grounding may take milliseconds. Held up, the node is sure to die with the request unanswered.
    with it.holding_up(node):
        it.send_goal()
        it.await_cue("grounding", lambda _: it.phase is Phase.GROUNDING)
        it.pause("delay_s", 0.05, 0.5)
        it.kill(node)
    return Ending.UNMOVED


def _joints_frozen(it: Injector) -> None:
    it.send_goal()
    it.timer.listen()
    it.await_carry(0.0, 0.3)
    it.timer.start()
    it.override(joints_frozen=True)
    it.afterwards.callback(it.override, joints_frozen=False)
    it.await_withholding()


KINDS = {
    FaultKind.OBJECT_MOVED: Kind(_object_moved),
    FaultKind.SLIP: Kind(_slip),
    FaultKind.PLACEMENT_SPOILED: Kind(_placement_spoiled),
    FaultKind.CAMERA_DROPOUT: Kind(_camera_dropout),
    FaultKind.OBSTACLE: Kind(_obstacle),
    FaultKind.NODE_RESPAWNED: Kind(_node_respawned),
    FaultKind.MOVED_EVERY_TRY: Kind(_moved_every_try, ErrorCode.EMPTY_GRASP, Ending.TIDY),
    FaultKind.THING_REMOVED: Kind(_thing_removed, ErrorCode.ENTITY_LOST, Ending.TIDY),
    FaultKind.CAMERA_DEAD: Kind(_camera_dead, ErrorCode.STALE_CAMERA, Ending.TIDY),
    FaultKind.JOINTS_FROZEN: Kind(_joints_frozen, ErrorCode.STALE_JOINT_STATES, Ending.HOLDING),
    FaultKind.ARM_BLOCKED: Kind(_arm_blocked, ErrorCode.TRACKING_ERROR, Ending.STANDING),
    FaultKind.NODE_KILLED: Kind(_node_killed, ErrorCode.NOT_READY, Ending.HOLDING),
    FaultKind.DEACTIVATE: Kind(_deactivate, ErrorCode.STOPPED, Ending.HOLDING, is_request=True),
    FaultKind.CANCEL: Kind(_cancel, ErrorCode.CANCELLED, Ending.HOLDING, is_request=True),
    FaultKind.STOP: Kind(_stop, ErrorCode.STOPPED, Ending.HOLDING, is_request=True),
}
