"""Helpers for ``edge-vla ground --record``, which grounds a recorded goal again."""

import shlex
from typing import Any

import numpy as np

from edge_vla_agent.records import GoalLog, Record, RecordStore
from edge_vla_common.errors import InputError
from edge_vla_common.geometry.transforms import Pixel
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
from edge_vla_tools.cli.explanation.timeline import printable

_MAX_EARLIER_TURNS = 8
_CONVERSATION_LIFETIME_S = 300.0  # How long reasoning keeps a conversation, by default.
# A record may be untrusted, so it must not choose which files are loaded or where a frame is sent.
_NEVER_REPLAYED = ("model", "endpoint", "manual", "generative.prompt_folder")


def grounded_observation(record: Record) -> int:
    """The index of the observation that the model was shown."""
    if (grounding := record.log.grounding) is None:
        raise InputError(
            "That goal ended before the model was asked, so there is nothing to replay. It ended "
            f"with: {printable(record.log.result.message)}"
        )
    return grounding.look


def recorded_defaults(log: GoalLog) -> dict[str, dict[str, Any]]:
    """The recorded parameters of perception and reasoning, by node and dotted name."""
    return {
        node: {
            name: value
            for name, value in log.parameters.get(node, {}).items()
            if name not in _NEVER_REPLAYED
        }
        for node in (names.PERCEPTION_NODE, names.REASONING_NODE)
    }


def model_mismatch_hint(log: GoalLog, replayed: ReasoningParameters) -> str:
    """The options that would select the recorded model, or "" if the replay uses it already."""
    recorded = log.parameters.get(names.REASONING_NODE, {})
    if recorded.get("model", replayed.model) == replayed.model:
        return ""
    options = (
        f"--{key} {shlex.quote(str(recorded[key]))}"
        for key in ("model", "endpoint")
        if recorded.get(key)
    )
    return printable(
        f"The goal used another model. To replay with that one, add {' '.join(options)}"
    )


def earlier_turns(record: Record) -> list[Record]:
    """The earlier goals whose context this goal needs, oldest first.

    A goal may answer an earlier goal's question, or refer to that goal's object as "it".
    """
    store, turns = RecordStore(record.folder.absolute().parent), [record]
    while turns[0].log.follows and len(turns) <= _MAX_EARLIER_TURNS:
        try:
            turn = store.find(turns[0].log.follows)
        except InputError:
            break
        gap = turns[0].log.started_at - turn.log.ended_at
        if gap.total_seconds() > _CONVERSATION_LIFETIME_S:
            break
        turns.insert(0, turn)
        if turn.log.result.outcome != "question":
            break
    return turns[:-1]


def perceive_again(record: Record, index: int, parameters: PerceptionParameters) -> Scene:
    """Run perception on one recorded frame, with no tracking history from earlier frames."""
    scene, depth_m = record.scene(index), record.depth_m(index)
    size = scene.camera.intrinsics.height, scene.camera.intrinsics.width
    if scene.image is None or depth_m is None or not depth_m.shape == scene.image.shape[:2] == size:
        raise InputError(f"The record {record.folder} lacks the frame of observation {index}.")
    arm = None
    if entry := record.log.looks[index].arm:
        arrays: dict[str, Any] = {
            "tool_to_base": np.array(entry.tool_to_base),
            "body_spheres_m": np.array(entry.body_spheres_m).reshape(-1, 4),
        }
        arm = ArmState(moving=False, **dict(entry) | arrays)
    frame = Frame(scene.image, depth_m, Lens(scene.camera.intrinsics), scene.stamp_s)
    return Perceiver(parameters).perceive(frame, scene.camera.optical_to_base, arm)


def compare(record: Record, result: InstructionResult) -> str:
    """Say whether the replay chose the recorded steps. Entities are compared by pixel, not id."""
    grounding = record.log.grounding
    assert grounding
    scene = record.scene(grounding.look)

    def same_entity(entity_id: int, recorded: Pixel | None, replayed: Pixel | None) -> bool:
        if replayed == recorded or replayed is None or (entity := scene.find(entity_id)) is None:
            return replayed == recorded
        (x, y), lens = replayed, scene.view_of(entity).camera.intrinsics
        return bool(entity.mask.in_image(lens.width, lens.height)[y : y + 1, x : x + 1].any())

    def same_step(recorded: Step, replayed: Step) -> bool:
        return (
            (recorded.task, recorded.relation) == (replayed.task, replayed.relation)
            and same_entity(recorded.object_id, recorded.object_px, replayed.object_px)
            and same_entity(recorded.target_id, recorded.target_px, replayed.target_px)
        )

    steps = [each.to_step() for each in grounding.steps]
    alike = (grounding.code, len(steps)) == (result.code.name, len(result.steps))
    if alike and all(map(same_step, steps, result.steps)):
        return "The goal was decided the same way."
    return (
        f"The goal was decided another way ({printable(grounding.code)}, {len(steps)} step(s)). "
        "`edge-vla explain` shows how."
    )
