"""Carries out a step by pushing: push, look, and push again until the camera shows the result."""

from collections.abc import Callable
from dataclasses import replace

from edge_vla_agent.executive import disturbance
from edge_vla_agent.executive.disturbance import DisturbanceError
from edge_vla_agent.executive.robot_session import RobotSession
from edge_vla_agent.wording import quoted
from edge_vla_common.errors import EdgeVlaError, ErrorCode
from edge_vla_common.scene_analysis.sliding import why_not_a_slide
from edge_vla_common.types.motion import MotionPrimitive
from edge_vla_common.types.plan import Relation, Step, Task
from edge_vla_common.types.result import Phase, is_declined
from edge_vla_common.types.scene import Scene

MAX_PUSHES = 6
"""For one step: two legs, and their corrections."""

_STUCK_M = 0.0015  # A thing that has moved less than this has not followed the fingers.
_TOPPLED_FRACTION = 0.3  # The change of height, beyond the camera's error, that shows a fall.
_HEIGHT_ERROR_M = 0.005


class PushError(EdgeVlaError):
    """Pushing has not worked, and more of it would not help."""

    def __init__(self, message: str) -> None:
        super().__init__(ErrorCode.NOT_VERIFIED, message)


def push_instead(session: RobotSession, step: Step, scene: Scene) -> Step | None:
    """The push to make if a step's object cannot be gripped, or None if none is possible.

    A push with the task ``PICK`` only makes room for the fingers. Any other carries out the step.
    """
    if step.task is Task.POINT or (step.note and step.relation is Relation.ASIDE):
        return None  # The robot lifts such a thing of its own accord, to look at it.
    if step.object_id in step.protected_ids:
        return None  # The instruction forbids pushing.
    options = [replace(step, task=Task.PICK, push=True)]
    if not why_not_a_slide(step, scene):
        options.append(replace(step, push=True))
    for option in options:
        try:
            session.check_feasible(MotionPrimitive.PUSH, option, scene)
        except EdgeVlaError as error:
            if not (is_declined(error.code) or error.code is ErrorCode.NO_PATH):
                raise
        else:
            return option
    return None


def remark_on(push: Step, *, is_done: bool) -> str:
    """A sentence that owns up to a push that the user did not ask for."""
    name, pushed = quoted(push.object_name), "pushed" if is_done else "would push"
    if push.task is Task.PICK:
        return f"The fingers had no room around {name}, so I {pushed} it clear first."
    return f"I cannot grip {name}, so I {pushed} it."


def push_once(session: RobotSession, step: Step, check: Callable[[Step, Scene], None]) -> None:
    """Push, go home and look. ``check`` gets the step and the scene from before the push."""
    before, name = session.scene, quoted(step.object_name)
    earlier = before.entity(step.object_id)
    session.run(MotionPrimitive.PUSH, step)
    session.go_home_and_observe(Phase.VERIFYING)
    check(step, before)
    thing = session.scene.find(step.object_id)
    if thing is None or thing.visible_fraction == 0:
        raise DisturbanceError(f"I pushed {name}, and can no longer see it. Check where it is.")
    change_m = abs(thing.height_m - earlier.height_m) - _HEIGHT_ERROR_M
    if change_m > _TOPPLED_FRACTION * earlier.height_m:
        raise DisturbanceError(f"{name} fell over as I pushed it. Check the table.")
    if disturbance.displacement_m(earlier, thing) < _STUCK_M:
        raise PushError(f"I pushed {name}, but it has not moved.")
