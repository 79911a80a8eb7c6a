"""The work of ``edge-vla ground``."""

import argparse
import contextlib
import functools
import time
from collections.abc import Callable
from dataclasses import replace

from edge_vla_agent.wording import describe_plan
from edge_vla_bringup.parameter_files import validate_parameters
from edge_vla_common import names
from edge_vla_common.cancellation import CancelToken
from edge_vla_common.errors import EdgeVlaError, ErrorCode, InputError
from edge_vla_common.plan import Step, check_instruction
from edge_vla_common.result import InstructionResult, Outcome, Timings
from edge_vla_common.scene import Scene
from edge_vla_perception.annotation import annotate, save_picture
from edge_vla_perception.frame import Frame
from edge_vla_perception.frame_files import read_frame
from edge_vla_perception.perceiver import Perceiver
from edge_vla_reasoning.factory import create_reasoner, describe_model
from edge_vla_reasoning.reasoner import Reasoner
from edge_vla_tools.output import Results, note
from edge_vla_tools.stack import NODE_PARAMETERS, stack_options


def ground_files(arguments: argparse.Namespace, results: Results) -> None:
    """Answer each instruction on its own: none is taken as the answer to another's question."""
    parameters = validate_parameters(stack_options(arguments), NODE_PARAMETERS)
    model = describe_model(parameters[names.REASONING_NODE])
    frame = read_frame(arguments.rgb, arguments.depth, arguments.camera)
    started_at = time.monotonic()
    try:
        scene = Perceiver(parameters[names.PERCEPTION_NODE]).perceive(frame)
    except EdgeVlaError as error:
        raise InputError(error.message) from error
    perception_s = time.monotonic() - started_at
    for warning in scene.warnings:
        note(warning)
    if arguments.picture:  # Now, so that a bad path is found before the model loads.
        save_picture(arguments.picture, annotate(scene))

    with contextlib.ExitStack() as resources:

        @functools.cache
        def reasoner() -> Reasoner:
            note(f"Loading {model}.")
            loaded = create_reasoner(parameters[names.REASONING_NODE])
            return resources.enter_context(contextlib.closing(loaded))

        steps: list[Step] = []
        for number, instruction in enumerate(arguments.instructions):
            result = _ground(instruction, str(number), scene, reasoner, perception_s)
            steps += result.steps
            results.add(_in_camera_pixels(result, frame))
    if arguments.picture:
        caption = "; ".join(arguments.instructions)
        save_picture(arguments.picture, annotate(scene, steps, caption))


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


def _in_camera_pixels(result: InstructionResult, frame: Frame) -> InstructionResult:
    """Steps refer to the undistorted image, and the user has the camera's own."""
    steps = tuple(
        replace(
            step,
            object_px=frame.lens.to_camera_pixel(step.object_px),
            target_px=frame.lens.to_camera_pixel(step.target_px) if step.target_px else None,
        )
        for step in result.steps
    )
    return replace(result, steps=steps)
