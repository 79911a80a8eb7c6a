"""What ``ground --record`` takes from a record."""

import shlex
from typing import Any

import numpy as np

from edge_vla_agent.records import GoalLog, Record, RecordStore
from edge_vla_common.errors import InputError
from edge_vla_common.ros import names
from edge_vla_common.types.motion import ArmState
from edge_vla_common.types.plan import Step
from edge_vla_common.types.result import InstructionResult
from edge_vla_common.types.scene import Scene
from edge_vla_perception.cameras.frame import Frame
from edge_vla_perception.cameras.lens import Lens
from edge_vla_perception.parameters import PerceptionParameters
from edge_vla_perception.perceiver import Perceiver
from edge_vla_reasoning.parameters import ReasoningParameters
from edge_vla_tools.cli.explanation.story import printable

_MAX_EARLIER_TURNS = 8
_CONVERSATION_LIFETIME_S = 300.0  # The reasoners' default.
# A record may be someone else's, so it never chooses what is loaded or where a frame is sent.
_NEVER_REPLAYED = ("model", "endpoint", "manual", "generative.prompt_folder")


def look_to_replay(record: Record) -> int:
    """The number of the look that the model was shown."""
    if (grounding := record.log.grounding) is None:
        raise InputError(
            "That goal ended before the model was asked, so there is nothing to replay. It ended "
            f"with: {printable(record.log.result.message)}"
        )
    return grounding.look


def recorded_defaults(log: GoalLog) -> dict[str, dict[str, Any]]:
    """The parameters of perception and reasoning as they were, by node and dotted name."""
    return {
        node: {
            name: value
            for name, value in log.parameters.get(node, {}).items()
            if name not in _NEVER_REPLAYED
        }
        for node in (names.PERCEPTION_NODE, names.REASONING_NODE)
    }


def remark_on_model(log: GoalLog, now: ReasoningParameters) -> str:
    """How to get the goal's own model, if the replay has another."""
    then = log.parameters.get(names.REASONING_NODE, {})
    if then.get("model", now.model) == now.model:
        return ""
    options = (
        f"--{key} {shlex.quote(str(then[key]))}" for key in ("model", "endpoint") if then.get(key)
    )
    return printable(f"The goal had another model. For that one, add {' '.join(options)}")


def earlier_turns(record: Record) -> list[Record]:
    """The goals that this one may answer or refer to as "it", oldest first."""
    store, turns = RecordStore(record.folder.absolute().parent), [record]
    while turns[0].log.follows and len(turns) <= _MAX_EARLIER_TURNS:
        try:
            turn = store.find(turns[0].log.follows)
        except InputError:
            break
        silence = turns[0].log.started_at - turn.log.ended_at
        if silence.total_seconds() > _CONVERSATION_LIFETIME_S:
            break
        turns.insert(0, turn)
        if turn.log.result.outcome != "question":
            break
    return turns[:-1]


def perceive_again(record: Record, look: int, parameters: PerceptionParameters) -> Scene:
    """The scene in a look's frame alone, with nothing remembered from the frames before it."""
    scene, depth_m = record.scene(look), record.depth_m(look)
    size = scene.camera.intrinsics.height, scene.camera.intrinsics.width
    if scene.image is None or depth_m is None or not depth_m.shape == scene.image.shape[:2] == size:
        raise InputError(f"The record {record.folder} lacks the frame of look {look}.")
    arm = None
    if entry := record.log.looks[look].arm:
        arm = ArmState(
            moving=False,
            at_home=entry.at_home,
            holding=entry.holding,
            held_id=entry.held_id,
            gripper_width_m=entry.gripper_width_m,
            tool_to_base=np.array(entry.tool_to_base),
            body_spheres_m=np.array(entry.body_spheres_m).reshape(-1, 4),
        )
    frame = Frame(scene.image, depth_m, Lens(scene.camera.intrinsics), scene.stamp_s)
    return Perceiver(parameters).perceive(frame, scene.camera.optical_to_base, arm)


def compare(record: Record, result: InstructionResult) -> str:
    """Whether the replay decided as the goal did. Things are compared by place, not by id."""
    grounding = record.log.grounding
    assert grounding
    scene = record.scene(grounding.look)
    size = scene.camera.intrinsics.width, scene.camera.intrinsics.height

    def same_thing(
        entity_id: int, then: tuple[int, int] | None, now: tuple[int, int] | None
    ) -> bool:
        if now == then or now is None or (entity := scene.find(entity_id)) is None:
            return now == then
        return bool(entity.mask.in_image(*size)[now[1] : now[1] + 1, now[0] : now[0] + 1].any())

    def same_step(then: Step, now: Step) -> bool:
        return (
            (then.task, then.relation) == (now.task, now.relation)
            and same_thing(then.object_id, then.object_px, now.object_px)
            and same_thing(then.target_id, then.target_px, now.target_px)
        )

    steps = [each.to_step() for each in grounding.steps]
    alike = (grounding.code, len(steps)) == (result.code.name, len(result.steps))
    if alike and all(map(same_step, steps, result.steps)):
        return "The goal was decided the same way."
    return (
        f"The goal was decided another way ({printable(grounding.code)}, {len(steps)} step(s)). "
        "`edge-vla explain` shows how."
    )
