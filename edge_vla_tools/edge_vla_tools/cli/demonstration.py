"""Implements ``edge-vla demo``: runs one instruction in Gazebo, and saves a picture and a video."""

import argparse
import contextlib
import os
import shlex
from pathlib import Path

from edge_vla_agent.records import RecordStore
from edge_vla_agent.state import copy_taught_things
from edge_vla_bringup.domain import private_domain
from edge_vla_bringup.options import StackOptions
from edge_vla_bringup.parameter_files import validate_parameters
from edge_vla_bringup.runner import PortableStack
from edge_vla_common.errors import InputError
from edge_vla_common.privacy import make_private, make_private_folder
from edge_vla_common.ros import names
from edge_vla_common.types.plan import check_instruction
from edge_vla_perception.visualization.annotation import annotate, save_picture
from edge_vla_sim.client import SimulatorClient
from edge_vla_sim.evaluation.watcher import TaskWatcher
from edge_vla_sim.recorder import SideRecorder
from edge_vla_sim.worlds.scene_file import SHOWCASE, find_built_in_task, load_scene
from edge_vla_tools.cli.video import save_videos
from edge_vla_tools.connection import connect, follow_goal
from edge_vla_tools.output import Results, note
from edge_vla_tools.stack import NODE_PARAMETERS, check_stack, stack_options

_STATE_DIR = Path("state")


def demonstrate(arguments: argparse.Namespace, results: Results) -> None:
    """Start a private stack, run the instruction, and add its result to ``results``."""
    instruction, scene_name = _choose_task(arguments.instruction, arguments.scene)
    options = stack_options(arguments, scene=scene_name)
    note(f"Scene: {scene_name}. {check_stack(options)}")
    folder = _make_folder(arguments.out)
    make_private(folder / "logs")
    _bring_taught_things(options, folder / "logs" / _STATE_DIR)

    with (
        private_domain(),
        PortableStack(
            options, folder / "logs", note, user_records=True, state_dir=_STATE_DIR
        ) as stack,
        connect() as client,
        SimulatorClient() as simulator,
        contextlib.ExitStack() as exit_stack,
    ):
        world = simulator.status()
        watcher = None
        task = world.setup.scene.task_for(instruction)
        if task and not task.follow_ups:  # Its goals would hold only after the follow-ups.
            watcher = exit_stack.enter_context(TaskWatcher(world.setup.scene, task, world.robot))
        first_scene = client.observe()
        note(f"> {instruction}")
        recorder = SideRecorder() if options.video else None
        with recorder or contextlib.nullcontext():
            result = follow_goal(client, instruction, check_stack=stack.check)
            stack.check()
        verdict = watcher.verdict() if watcher else None

    if verdict:
        causes = [cause.message for cause in verdict.causes]
        judge = {"success": verdict.success, **({"causes": causes} if causes else {})}
        results.add(result, judge=judge)
        finding = f"failure. {' '.join(causes)}" if causes else "success."
        note(f"The judge's verdict, from the simulator's ground truth: {finding}")
    else:
        results.add(result)
        note("The scene lists no task of just this instruction, so the judge gives no verdict.")
    saved_files = [folder / "picture.png"]
    save_picture(saved_files[0], annotate(first_scene, result.steps, instruction))
    if recorder:
        inset = annotate(first_scene, result.steps)
        saved_files += save_videos(folder / "video", recorder.frames, inset, instruction)
    for each in saved_files:  # An existing folder may be readable by other users.
        make_private(each)
    note(f"Saved {', '.join(map(str, saved_files))}")
    _suggest_explain(options, result.goal_id)


def _bring_taught_things(options: StackOptions, state: Path) -> None:
    try:
        copy_taught_things(validate_parameters(options, NODE_PARAMETERS)[names.AGENT_NODE], state)
    except OSError as error:
        raise InputError(f"Cannot copy the taught things to {state}: {error}.") from error


def _suggest_explain(options: StackOptions, goal_id: str) -> None:
    """Print the ``explain`` command for the goal, if the agent kept a record of it."""
    store = RecordStore.of(validate_parameters(options, NODE_PARAMETERS)[names.AGENT_NODE])
    is_custom_folder = store.folder != RecordStore().folder
    records_option = f" --records {shlex.quote(str(store.folder))}" if is_custom_folder else ""
    with contextlib.suppress(InputError):
        store.find(goal_id)
        note(f"For details: edge-vla explain {goal_id[:8]}{records_option}")


def _choose_task(instruction: str | None, scene_name: str | None) -> tuple[str, str]:
    """Return the instruction and the scene's name, choosing whichever was not given."""
    if instruction is None:
        scene_name = SHOWCASE if scene_name is None else scene_name
        tasks = load_scene(scene_name).tasks
        if not tasks:
            raise InputError(f"The scene {scene_name} lists no task. Give an instruction.")
        return tasks[0].instruction, scene_name
    check_instruction(instruction)
    if scene_name is None:
        built_in_task = find_built_in_task(instruction)
        scene_name = built_in_task[0].name if built_in_task else SHOWCASE
    return instruction, scene_name


def _make_folder(folder: Path) -> Path:
    remedy = "Give another folder with --out."
    try:
        make_private_folder(folder)
    except OSError as error:
        raise InputError(f"Cannot make the folder {folder}: {error.strerror}. {remedy}") from error
    if not os.access(folder, os.W_OK):
        raise InputError(f"Cannot write in the folder {folder}. {remedy}")
    return folder
