"""What a study starts from: tables, their tasks, and each task in other words."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from edge_vla_common.config.files import StrictModel, read_yaml, validate
from edge_vla_common.errors import InputError
from edge_vla_common.types.plan import check_instruction
from edge_vla_sim.worlds.scene import Name, SceneTask, SimScene
from edge_vla_sim.worlds.scene_file import load_suite

SHIPPED_REWORDINGS = Path(__file__).with_name("rewordings.yaml")


class _RewordingsFile(StrictModel):
    format: Literal[1]
    rewordings: dict[Name, Name]


@dataclass(frozen=True, eq=False)
class Case:
    """One task on its table."""

    scene: SimScene
    task: SceneTask
    reworded: str


def load_cases(suite: str, rewordings: Path | None) -> list[Case]:
    """The suite's tasks that the file rewords, or `InputError`."""
    path = rewordings or SHIPPED_REWORDINGS
    data = read_yaml(path, "rewordings file")
    words: Mapping[str, str] = validate(_RewordingsFile, data, f"rewordings file {path}").rewordings
    scenes = load_suite(suite)
    cases = [
        Case(scene, task, words[task.instruction])
        for scene in scenes
        for task in scene.tasks
        if task.instruction in words and task.goals and not (task.answers or task.inject)
    ]
    used = {each.task.instruction for each in cases}
    if unused := next((each for each in words if each not in used), None):
        raise InputError(
            f"The rewordings file {path} lists {unused!r}, which is no plain task of the suite "
            f"{suite}. Give --rewordings a file for that suite."
        )
    if len({each.scene.name for each in cases}) < 2:
        raise InputError(
            "A task's examples come from other tables, so reword tasks of two scenes or more."
        )
    for each in cases:
        check_instruction(each.task.instruction)
        check_instruction(each.reworded)
    return cases
