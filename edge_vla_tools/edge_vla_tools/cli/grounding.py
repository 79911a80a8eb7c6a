"""Implements ``edge-vla ground``: perception and reasoning in this process, with no robot."""

import argparse
import contextlib
import functools
import time
from collections.abc import Callable, Iterator
from dataclasses import replace

from edge_vla_agent.wording import describe_plan
from edge_vla_bringup.parameter_files import validate_parameters
from edge_vla_common.cancellation import CancelToken
from edge_vla_common.errors import EdgeVlaError, ErrorCode, InputError
from edge_vla_common.ros import names
from edge_vla_common.types.plan import check_instruction
from edge_vla_common.types.result import InstructionResult, Outcome, Timings
from edge_vla_common.types.scene import Scene
from edge_vla_perception.cameras.frame_files import read_frame
from edge_vla_perception.cameras.lens import Lens
from edge_vla_perception.perceiver import Perceiver
from edge_vla_perception.visualization.annotation import annotate, save_picture
from edge_vla_reasoning.factory import create_reasoner, describe_model
from edge_vla_reasoning.parameters import ReasoningParameters
from edge_vla_reasoning.reasoner import Reasoner
from edge_vla_tools.cli import replay
from edge_vla_tools.cli.explanation.record_lookup import find_record
from edge_vla_tools.output import Results, note
from edge_vla_tools.stack import NODE_PARAMETERS, stack_options


def ground_files(arguments: argparse.Namespace, results: Results) -> None:
    """Ground the instructions in a frame that is read from image and calibration files."""
    parameters = validate_parameters(stack_options(arguments), NODE_PARAMETERS)
    with lazily_loaded(parameters[names.REASONING_NODE]) as reasoner:
        frame = read_frame(arguments.rgb, arguments.depth, arguments.camera)
        perceiver = Perceiver(parameters[names.PERCEPTION_NODE])
        _ground_all(arguments, lambda: perceiver.perceive(frame), reasoner, results, frame.lens)


def ground_record(arguments: argparse.Namespace, results: Results) -> None:
    """Ground the recorded instruction, or new ones, in the scene that a goal's model was shown."""
    record = find_record(arguments.record, arguments.records)
    is_replay = not arguments.instructions
    if is_replay:
        arguments.instructions.append(record.log.instruction)
    observation = replay.grounded_observation(record)
    parameters = validate_parameters(
        stack_options(arguments), NODE_PARAMETERS, replay.recorded_defaults(record.log)
    )
    reasoning = parameters[names.REASONING_NODE]
    if hint := replay.model_mismatch_hint(record.log, reasoning):
        note(hint)
    # Earlier turns refer to entity ids, which would change if perception ran again.
    earlier = replay.earlier_turns(record) if is_replay and not arguments.perceive else []

    def get_scene() -> Scene:
        if arguments.perceive:
            return replay.perceive_again(record, observation, parameters[names.PERCEPTION_NODE])
        return record.scene(observation)

    with lazily_loaded(reasoning) as reasoner:
        for turn in earlier:
            note(f"Replaying an earlier turn of the conversation: {turn.log.instruction!r}")
            _ground(
                turn.log.instruction,
                "0",
                turn.scene(replay.grounded_observation(turn)),
                reasoner,
                0,
            )
        answers = _ground_all(arguments, get_scene, reasoner, results)
    if is_replay:
        note(replay.compare(record, answers[0]))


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
    """Ground each instruction in its own conversation, so that none answers another's question."""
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
        answers.append(_ground(instruction, str(number), scene, reasoner, perception_s))
        results.add(_in_camera_pixels(answers[-1], lens) if lens else answers[-1])
    if arguments.picture:
        steps = [step for answer in answers for step in answer.steps]
        save_picture(arguments.picture, annotate(scene, steps, "; ".join(arguments.instructions)))
    return answers


def _ground(
    instruction: str,
    conversation_id: str,
    scene: Scene,
    load_reasoner: Callable[[], Reasoner],
    perception_s: float,
) -> InstructionResult:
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
    reasoning_s = time.monotonic() - started_at
    timings = Timings(
        perception_s=perception_s, reasoning_s=reasoning_s, total_s=perception_s + reasoning_s
    )
    return replace(result, timings=timings)


def _in_camera_pixels(result: InstructionResult, lens: Lens) -> InstructionResult:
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
