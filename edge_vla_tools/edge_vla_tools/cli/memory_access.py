"""Implements the actions of ``edge-vla memory`` on a memory file, with no running stack."""

import argparse
from pathlib import Path

from edge_vla_agent.parameters import AgentParameters
from edge_vla_agent.records import RecordStore
from edge_vla_agent.skills import Output
from edge_vla_agent.state import (
    MEMORY_FILE,
    is_real,
    make_state_private,
    robot_folders,
    state_folder,
)
from edge_vla_bringup.parameter_files import validate_parameters
from edge_vla_common.cancellation import CancelToken
from edge_vla_common.errors import InputError
from edge_vla_common.ros import names
from edge_vla_common.types.plan import check_instruction
from edge_vla_common.types.scene import Picture
from edge_vla_skills.memory import MemoryStore
from edge_vla_skills.memory.intake import Intake
from edge_vla_skills.memory.operations import Filter
from edge_vla_skills.memory.queries import (
    MemorySearch,
    forget_older,
    history,
    read_picture,
    status,
)
from edge_vla_skills.memory.reports import counted
from edge_vla_tools.cli.grounding import lazily_loaded
from edge_vla_tools.cli.local_models import LocalModels
from edge_vla_tools.output import DECLINED, SUCCEEDED, note, show
from edge_vla_tools.stack import NODE_PARAMETERS, stack_options

_MAX_PICTURE_BYTES = 100_000_000


def run_memory_action(arguments: argparse.Namespace) -> int:
    """Run the action that the arguments name, print its output, and return the exit status."""
    parameters = validate_parameters(stack_options(arguments), NODE_PARAMETERS)
    agent = parameters[names.AGENT_NODE]
    make_state_private(agent, RecordStore.of(agent).folder)
    path = arguments.file or _default_memory(agent, arguments.action)
    if arguments.action != "import" and not path.is_file():
        raise InputError(
            f"There is no memory at {path}. `edge-vla up` makes one; or name another with --file."
        )
    with (
        MemoryStore(path, round(agent.memory.max_size_mb * 1e6)) as store,
        lazily_loaded(parameters[names.REASONING_NODE]) as reasoner,
    ):
        if not arguments.file and arguments.action != "import":
            Intake(store).import_records(RecordStore.of(agent).interrupted())
        search = MemorySearch(store, LocalModels(reasoner), CancelToken(), note)
        output = _run_action(arguments, agent, store, search)
    show(output.model_dump_json() if arguments.json else output.message)
    if (crop := getattr(output, "crop", None)) and arguments.crop:
        arguments.crop.write_bytes(crop.content)
        note(f"Saved {arguments.crop}")
    return DECLINED if getattr(output, "seen", None) is False else SUCCEEDED


def _default_memory(agent: AgentParameters, action: str) -> Path:
    """The memory of the robot used last. If there are several, say which was chosen."""
    paths = [folder / MEMORY_FILE for folder in robot_folders(agent)]
    robot_memories = [each for each in paths if each.is_file()]
    legacy_memory = state_folder(agent) / MEMORY_FILE
    if action == "forget" and len(robot_memories) > 1:
        choices = ", ".join(map(str, robot_memories))
        raise InputError(f"Several robots have a memory. Name one with --file: {choices}.")
    chosen = next(iter(paths if action == "import" else robot_memories), legacy_memory)
    # Offer version 0.1.0's memory only to a real robot, since a simulated one has a copy of it.
    others = [
        *robot_memories,
        *([legacy_memory] if is_real(chosen.parent.name) and legacy_memory.is_file() else []),
    ]
    if alternatives := ", ".join(str(each) for each in others if each != chosen):
        note(f"This is the memory of {chosen.parent.name}. --file opens another: {alternatives}.")
    return chosen


def _run_action(
    arguments: argparse.Namespace, agent: AgentParameters, store: MemoryStore, search: MemorySearch
) -> Output:
    action = arguments.action
    if (words := getattr(arguments, "words", None)) is not None:
        if not words.strip():
            raise InputError("The question or description is empty.")
        check_instruction(words)
    if action == "status":
        return status(store)
    if action == "ask":
        return search.answer(search.read_question(words or ""))
    if action == "search":
        return search.recall(words or _read_picture(arguments.picture), arguments.limit)
    if action == "history":
        wanted = Filter(
            outcomes=arguments.outcome,
            text=arguments.text,
            trace_id=arguments.trace,
            nested=bool(arguments.trace or arguments.text),
        )
        return history(store, wanted, arguments.limit)
    records = RecordStore(arguments.records) if arguments.records else RecordStore.of(agent)
    if action == "import":
        intake = Intake(store)
        message = f"Imported {counted(intake.import_records(records), 'record')}"
        message += f" from {records.folder}."
        if rejected_count := sum(not intake.accepts(each.log) for each in records):
            message += f" Left out {rejected_count}, which {store.owner} is not known to have run."
        return Output(message=message)
    records_to_delete = records if arguments.with_records else None
    if words:
        return search.forget_thing(words, records_to_delete)
    return forget_older(store, arguments.older_than, records_to_delete)


def _read_picture(path: Path) -> Picture:
    try:
        with path.open("rb") as file:
            return read_picture(file.read(_MAX_PICTURE_BYTES))
    except OSError as error:
        raise InputError(f"Cannot read the picture {path}: {error.strerror}.") from error
