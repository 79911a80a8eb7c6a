"""Loads the prompting study's cases: a suite's tasks, each paired with a rewording."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from edge_vla_common.config.files import StrictModel, read_yaml, validate
from edge_vla_common.errors import InputError
from edge_vla_common.types.plan import check_instruction
from edge_vla_eval.studies.success_detectors.recording import plain_tasks
from edge_vla_sim.worlds.scene import Name, SceneTask, SimScene
from edge_vla_sim.worlds.scene_file import load_suite

_DEFAULT_REWORDINGS = Path(__file__).with_name("rewordings.yaml")


class _RewordingsFile(StrictModel):
    format: Literal[1]
    rewordings: dict[Name, Name]


@dataclass(frozen=True, eq=False)
class Case:
    """A task, its scene, and its instruction in other words."""

    scene: SimScene
    task: SceneTask
    reworded: str


def load_cases(suite: str, rewordings_file: Path | None) -> list[Case]:
    """Load the suite's tasks that the file rewords, or raise `InputError`."""
    path = rewordings_file or _DEFAULT_REWORDINGS
    data = read_yaml(path, "rewordings file")
    rewordings = validate(_RewordingsFile, data, f"rewordings file {path}").rewordings
    cases = [
        Case(scene, task, rewordings[task.instruction])
        for scene, task in plain_tasks(load_suite(suite))
        if task.instruction in rewordings
    ]
    if unused := rewordings.keys() - {case.task.instruction for case in cases}:
        raise InputError(
            f"The rewordings file {path} lists {min(unused)!r}, which is not a plain task of "
            f"the suite {suite}. Give --rewordings a file for that suite."
        )
    if len({case.scene.name for case in cases}) < 2:
        raise InputError(
            "A task's examples come from other scenes, so reword tasks of two scenes or more."
        )
    for case in cases:
        check_instruction(case.task.instruction)
        check_instruction(case.reworded)
    return cases
