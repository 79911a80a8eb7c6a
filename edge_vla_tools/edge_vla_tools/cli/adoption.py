"""Implements ``edge-vla adopt``. It is not a skill, so that only a person can confirm a copy."""

import argparse
from collections.abc import Sequence
from pathlib import Path

from edge_vla_agent import state
from edge_vla_agent.skills.places import Places
from edge_vla_agent.teaching.store import TaughtThings
from edge_vla_bringup.parameter_files import validate_parameters
from edge_vla_common.errors import InputError
from edge_vla_common.ros import names
from edge_vla_common.terminal import printable_line
from edge_vla_skills.memory.store import replace_memory
from edge_vla_skills.programs.store import ProgramStore
from edge_vla_tools.output import SUCCEEDED, note, require_yes, show
from edge_vla_tools.stack import NODE_PARAMETERS, stack_options


def adopt(arguments: argparse.Namespace) -> int:
    """Copy what the target robot lacks. Each copy is atomic, so it is safe to run this again."""
    parameters = validate_parameters(stack_options(arguments), NODE_PARAMETERS)[names.AGENT_NODE]
    root, robots = state.state_folder(parameters), state.robot_folders(parameters)
    if not robots:
        raise InputError(f"No robot has used {root} yet. Start the robot's stack first.")
    target = _folder_of(arguments.to, robots) if arguments.to else robots[0]
    source = _folder_of(arguments.source, robots) if arguments.source else root
    if source == target:
        raise InputError(
            f"Name another robot than {target.name} with --to. {_robots_sentence(robots)}"
        )
    target_places, target_programs = Places(parameters, target), ProgramStore(parameters, target)
    places = Places(parameters, source).all()
    programs, unusable = ProgramStore(parameters, source).read_all()
    new_places = {name: pose for name, pose in places.items() if not target_places.has(name)}
    new_programs = {
        name: each for name, each in programs.items() if name not in target_programs.names()
    }
    target_things = TaughtThings(parameters, target)
    new_things = [
        e for e in TaughtThings(parameters, source).all() if not target_things.find(e.name)
    ]
    source_memory = source / state.MEMORY_FILE
    copies_memory = arguments.memory and source_memory.is_file()

    for message in unusable.values():
        note(f"Left out: {message}")
    if conflicts := (places.keys() - new_places.keys()) | (programs.keys() - new_programs.keys()):
        note(printable_line(f"{target.name} keeps its own: {', '.join(sorted(conflicts))}."))
    if source_memory.is_file() and not copies_memory:
        note("To copy the memory too, give --memory.")
    lines = [f'place "{name}" at {list(pose.position_m)} m' for name, pose in new_places.items()]
    lines += [f"program {name}: {each.description}" for name, each in new_programs.items()]
    lines += [f'thing "{each.name}"' for each in new_things]
    lines += ["the memory"] if copies_memory else []
    origin = source.name if arguments.source else "version 0.1.0 (any robot, simulated or real)"
    if not lines:
        show(f"There is nothing to copy from {origin} to {target.name}. {_robots_sentence(robots)}")
        return SUCCEEDED
    note("\n  ".join([f"From {origin} to {target.name}:", *map(printable_line, lines)]))
    if not arguments.yes:
        require_yes(f"Are these right for {target.name}?", "nothing was copied")

    for name, pose in new_places.items():
        target_places.teach(name, pose, replace=False)
    for name, program in new_programs.items():
        target_programs.save(name, program, replace=False)
    for thing in new_things:
        target_things.teach(thing.name, thing.views)
    if copies_memory and (former := replace_memory(target / state.MEMORY_FILE, source_memory)):
        note(f"The robot's former memory is kept as {former}.")
    show(f"Copied to {target}.")
    return SUCCEEDED


def _folder_of(name: str, robots: Sequence[Path]) -> Path:
    for each in robots:
        if each.name == name:
            return each
    raise InputError(f"There is no robot {name!r:.200}. {_robots_sentence(robots)}")


def _robots_sentence(robots: Sequence[Path]) -> str:
    return f"The robots are: {', '.join(each.name for each in robots)}."
