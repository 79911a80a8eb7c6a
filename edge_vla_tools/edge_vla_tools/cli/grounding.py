"""Implements ``edge-vla ground``: perception and reasoning in this process, with no robot."""

import argparse
import contextlib
import functools
import shlex
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from edge_vla_agent.records import GoalLog, Record, RecordStore
from edge_vla_agent.teaching.models import TaughtModels
from edge_vla_agent.teaching.store import TaughtThings
from edge_vla_agent.wording import describe_plan
from edge_vla_bringup.parameter_files import validate_parameters
from edge_vla_common.cancellation import CancelToken
from edge_vla_common.errors import EdgeVlaError, ErrorCode, InputError
from edge_vla_common.geometry.transforms import Pixel
from edge_vla_common.ros import names
from edge_vla_common.terminal import printable_line
from edge_vla_common.types.motion import ArmState
from edge_vla_common.types.plan import Step, check_instruction
from edge_vla_common.types.result import InstructionResult, Outcome, Timings
from edge_vla_common.types.scene import Scene
from edge_vla_perception.cameras.frame import Frame
from edge_vla_perception.cameras.frame_files import read_frame
from edge_vla_perception.cameras.lens import Lens
from edge_vla_perception.parameters import PerceptionParameters
from edge_vla_perception.perceiver import Perceiver
from edge_vla_perception.visualization.annotation import annotate, save_picture
from edge_vla_reasoning.factory import create_reasoner, describe_model
from edge_vla_reasoning.parameters import ReasoningParameters
from edge_vla_reasoning.reasoner import Reasoner
from edge_vla_tools.cli.explanation.record_lookup import find_record
from edge_vla_tools.cli.local_models import LocalModels
from edge_vla_tools.output import Results, note
from edge_vla_tools.stack import NODE_PARAMETERS, stack_options

_MAX_EARLIER_TURNS = 8
_MAX_SIZES_SHOWN = 12
_CONVERSATION_LIFETIME_S = 300.0  # The reasoning node's default.
# Ignore these in a record, so an untrusted one cannot choose files to load or where frames go.
_UNTRUSTED_PARAMETERS = ("model", "endpoint", "manual", "generative.prompt_folder")


def ground_files(arguments: argparse.Namespace, results: Results) -> None:
    """Ground the instructions in a frame that is read from image and calibration files."""
    parameters = validate_parameters(stack_options(arguments), NODE_PARAMETERS)
    with lazily_loaded(parameters[names.REASONING_NODE]) as reasoner:
        perception = parameters[names.PERCEPTION_NODE]
        scale_m = arguments.depth_scale or perception.camera.depth_scale_m
        frame = read_frame(arguments.rgb, arguments.depth, arguments.camera, scale_m)
        perceiver, things = Perceiver(perception), TaughtThings(parameters[names.AGENT_NODE])
        taught = TaughtModels(LocalModels(reasoner), lambda: things)

        def get_scene() -> Scene:
            scene = perceiver.perceive(frame)
            note(_describe_scale(scene))
            return taught.annotate(scene, " ".join(arguments.instructions), CancelToken())

        _ground_all(arguments, get_scene, reasoner, results, frame.lens)


def _describe_scale(scene: Scene) -> str:
    """Describe the measured distance and sizes, so that the user can spot a wrong depth unit."""
    distance_m = scene.camera.optical_to_base[2, 3] - scene.table_z_m
    sizes = [" x ".join(f"{1000 * m:.0f}" for m in each.size_m) for each in scene.entities]
    shown = ", ".join(sizes[:_MAX_SIZES_SHOWN]) + ", ..." * (len(sizes) > _MAX_SIZES_SHOWN)
    things = f"{len(sizes)} thing(s) of {shown} mm" if sizes else "nothing on it"
    return (
        f"The table is {distance_m:.2f} m from the camera, with {things}. "
        "If that is out of scale, give --depth-scale."
    )


def ground_record(arguments: argparse.Namespace, results: Results) -> None:
    """Ground the recorded instruction, or new ones, in the scene that a goal's model was shown."""
    record = find_record(arguments.record, arguments.records)
    is_replay = not arguments.instructions
    if is_replay:
        arguments.instructions.append(record.log.instruction)
    observation = _grounded_observation(record)
    recorded = {
        node: {name: value for name, value in values.items() if name not in _UNTRUSTED_PARAMETERS}
        for node, values in record.log.parameters.items()
        if node in (names.PERCEPTION_NODE, names.REASONING_NODE)
    }
    parameters = validate_parameters(stack_options(arguments), NODE_PARAMETERS, recorded)
    reasoning = parameters[names.REASONING_NODE]
    _warn_of_another_model(record.log, reasoning)
    # Earlier turns refer to entity ids, which would change if perception ran again.
    earlier_turns = _earlier_turns(record) if is_replay and not arguments.perceive else []

    def get_scene() -> Scene:
        if arguments.perceive:
            return _perceive_again(record, observation, parameters[names.PERCEPTION_NODE])
        return record.scene(observation)

    with lazily_loaded(reasoning) as reasoner:
        for turn in earlier_turns:
            note(f"Replaying an earlier turn of the conversation: {turn.log.instruction!r}")
            scene = turn.scene(_grounded_observation(turn))
            ground_instruction(turn.log.instruction, "0", scene, reasoner, perception_s=0.0)
        answers = _ground_all(arguments, get_scene, reasoner, results)
    if is_replay:
        note(_compare(record, answers[0]))


@contextlib.contextmanager
def lazily_loaded(parameters: ReasoningParameters) -> Iterator[Callable[[], Reasoner]]:
    """Yield a function that loads the model on first use, so that bad input fails quickly."""
    model = describe_model(parameters)
    with contextlib.ExitStack() as resources:

        @functools.cache
        def reasoner() -> Reasoner:
            note(f"Loading {model}.")
            return resources.enter_context(contextlib.closing(create_reasoner(parameters)))

        yield reasoner


def _ground_all(
    arguments: argparse.Namespace,
    get_scene: Callable[[], Scene],
    reasoner: Callable[[], Reasoner],
    results: Results,
    lens: Lens | None = None,
) -> list[InstructionResult]:
    """Ground each instruction in a new conversation, so it is not read as a reply to another."""
    started_at = time.monotonic()
    try:
        scene = get_scene()
    except EdgeVlaError as error:
        raise InputError(error.message) from error
    perception_s = time.monotonic() - started_at
    for warning in scene.warnings:
        note(warning)
    if arguments.picture:  # Saved early, so that a bad path fails before the model loads.
        save_picture(arguments.picture, annotate(scene))

    answers = []
    for number, instruction in enumerate(arguments.instructions):
        answers.append(ground_instruction(instruction, str(number), scene, reasoner, perception_s))
        results.add(in_camera_pixels(answers[-1], lens) if lens else answers[-1])
    if arguments.picture:
        steps = [step for answer in answers for step in answer.steps]
        save_picture(arguments.picture, annotate(scene, steps, "; ".join(arguments.instructions)))
    return answers


def ground_instruction(
    instruction: str,
    conversation_id: str,
    scene: Scene,
    load_reasoner: Callable[[], Reasoner],
    perception_s: float,
) -> InstructionResult:
    """The plan, question or refusal for one instruction. A failure's findings go to stderr."""
    try:
        check_instruction(instruction)
    except InputError as error:
        return InstructionResult.of_error(instruction, error)
    reasoner = load_reasoner()
    started_at = time.monotonic()
    try:
        steps = reasoner.ground(instruction, scene, CancelToken(), conversation_id).steps
        result = InstructionResult(
            instruction=instruction,
            outcome=Outcome.PLANNED,
            code=ErrorCode.OK,
            message=describe_plan(steps),
            steps=steps,
        )
    except EdgeVlaError as error:
        result = InstructionResult.of_error(instruction, error)
        for line in error.findings:
            note(line)
    reasoning_s = time.monotonic() - started_at
    timings = Timings(
        perception_s=perception_s, reasoning_s=reasoning_s, total_s=perception_s + reasoning_s
    )
    return replace(result, timings=timings)


def in_camera_pixels(result: InstructionResult, lens: Lens) -> InstructionResult:
    """Convert the steps' pixels from the undistorted image to the user's original image."""
    steps = tuple(
        replace(
            step,
            object_px=lens.to_camera_pixel(step.object_px),
            target_px=lens.to_camera_pixel(step.target_px) if step.target_px else None,
        )
        for step in result.steps
    )
    return replace(result, steps=steps)


def _grounded_observation(record: Record) -> int:
    """The index of the observation that the model was shown."""
    if (grounding := record.log.grounding) is None:
        raise InputError(
            "That goal ended before the model was asked, so there is nothing to replay. It ended "
            f"with: {printable_line(record.log.result.message)}"
        )
    return grounding.look


def _warn_of_another_model(log: GoalLog, replayed: ReasoningParameters) -> None:
    """If the recorded goal used a different model, print the options that select that model."""
    recorded = log.parameters.get(names.REASONING_NODE, {})
    if recorded.get("model", replayed.model) != replayed.model:
        keys = filter(recorded.get, ("model", "endpoint"))
        options = " ".join(f"--{key} {shlex.quote(str(recorded[key]))}" for key in keys)
        note(printable_line(f"The goal used another model. To replay with that one, add {options}"))


def _earlier_turns(record: Record) -> list[Record]:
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


def _perceive_again(record: Record, index: int, parameters: PerceptionParameters) -> Scene:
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


def _compare(record: Record, result: InstructionResult) -> str:
    """Say whether the replay chose the recorded steps. Entities are compared by pixel, not id."""
    grounding = record.log.grounding
    assert grounding
    scene = record.scene(grounding.look)

    def same_entity(entity_id: int, recorded: Pixel | None, replayed: Pixel | None) -> bool:
        if replayed == recorded or replayed is None or (entity := scene.find(entity_id)) is None:
            return replayed == recorded
        (x, y), intrinsics = replayed, scene.view_of(entity).camera.intrinsics
        return bool(
            entity.mask.in_image(intrinsics.width, intrinsics.height)[y : y + 1, x : x + 1].any()
        )

    def same_step(recorded: Step, replayed: Step) -> bool:
        return (
            (recorded.task, recorded.relation) == (replayed.task, replayed.relation)
            and same_entity(recorded.object_id, recorded.object_px, replayed.object_px)
            and same_entity(recorded.target_id, recorded.target_px, replayed.target_px)
        )

    steps = [each.to_step() for each in grounding.steps]
    same_code_and_count = (grounding.code, len(steps)) == (result.code.name, len(result.steps))
    if same_code_and_count and all(map(same_step, steps, result.steps)):
        return "The goal was decided the same way."
    return (
        f"The goal was decided another way "
        f"({printable_line(grounding.code)}, {len(steps)} step(s)). "
        "`edge-vla explain` shows how."
    )
