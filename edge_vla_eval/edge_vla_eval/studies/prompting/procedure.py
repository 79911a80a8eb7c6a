"""Runs the four rows of Table 2 in "VLA as Tools" (Goetting) as trials in the simulator.

1. The policy gets each task's original instruction.
2. It gets a fixed rewording of that instruction.
3. The agent rewrites that rewording, from the other scenes' results in rows 1 and 2.
4. The agent rewrites it from its own exploration, labelled by its own success detector.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from pydantic import BaseModel

from edge_vla_common.config.files import StrictModel, read_yaml, validate
from edge_vla_common.errors import InputError
from edge_vla_common.types.plan import Task, check_instruction
from edge_vla_eval.harness.run_folder import RunFolder
from edge_vla_eval.studies.success_detectors.recording import plain_tasks
from edge_vla_eval.studies.success_detectors.trajectories import PolicyTrial, Trajectory
from edge_vla_sim.assets.art.appearance import Name
from edge_vla_sim.worlds.layout import lay_out
from edge_vla_sim.worlds.scene import SimScene
from edge_vla_sim.worlds.scene_file import load_suite
from edge_vla_sim.worlds.tasks import Goal, GoalRelation, SceneTask
from edge_vla_sim.worlds.world_setup import WorldSetup
from edge_vla_tools.output import note

if TYPE_CHECKING:  # It loads ROS.
    from edge_vla_eval.studies.success_detectors.harness import PolicyBench

ORIGINAL, REWORDED = "original", "reworded"
WITH_EXAMPLES, AFTER_EXPLORATION = "reworded with examples", "after exploration"
EXPLORATION = "exploration"

_DEFAULT_REWORDINGS = Path(__file__).with_name("rewordings.yaml")
_JOURNAL_FILE = "prompts.json"
_Examples = list[tuple[SimScene, list[tuple[str, bool]]]]
"""For each scene, prompts and whether they succeeded."""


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


class _JournalFile(BaseModel):
    format: Literal[1] = 1
    settings: dict[str, Any]
    chosen: dict[str, list[Any]] = {}


class Journal:
    """Stores the prompts that the agent chose, so that a resumed study tries the same ones."""

    def __init__(self, folder: RunFolder, settings: dict[str, Any]) -> None:
        self._folder = folder
        self._data = folder.read_journal(_JOURNAL_FILE, _JournalFile(settings=settings))
        if changed := [key for key in settings if settings[key] != self._data.settings.get(key)]:
            raise folder.settings_mismatch(", ".join(changed))
        self._save()

    def once(self, key: str, choose: Callable[[], list[Any]]) -> list[Any]:
        """Return the stored choice for a key, or else make the choice and store it."""
        if key not in self._data.chosen:
            self._data.chosen[key] = choose()
            self._save()
        return self._data.chosen[key]

    def _save(self) -> None:
        self._folder.write_json(_JOURNAL_FILE, self._data.model_dump(mode="json"))


@dataclass(frozen=True)
class Study:
    """One run of the study. The agent makes up ``explorations`` tasks for each scene."""

    bench: "PolicyBench"
    journal: Journal
    cases: Sequence[Case]
    explorations: int
    seed: int
    policy: str = ""  # Empty for the agent's first policy.

    def rows(self) -> Iterator[tuple[str, list[Trajectory]]]:
        """Yield each row's name and trajectories as it ends, with the exploration before row 4."""
        original = self._run_row(ORIGINAL, [case.task.instruction for case in self.cases])
        yield ORIGINAL, original
        reworded = self._run_row(REWORDED, [case.reworded for case in self.cases])
        yield REWORDED, reworded

        results = list(zip([*self.cases, *self.cases], original + reworded, strict=True))
        judge_labelled = [
            (scene, [(t.prompt, t.success) for c, t in results if c.scene is scene and t.prompt])
            for scene in self._scenes
        ]
        prompts = self._rewrite(
            WITH_EXAMPLES, lambda own_scene: [e for e in judge_labelled if e[0] is not own_scene]
        )
        yield WITH_EXAMPLES, self._run_row(WITH_EXAMPLES, prompts)

        explored = [(scene, self._explore(scene)) for scene in self._scenes]
        yield EXPLORATION, [each for _, attempts in explored for each in attempts]
        self_labelled = [
            (scene, [(each.instruction, each.judged_success) for each in attempts])
            for scene, attempts in explored
        ]
        prompts = self._rewrite(AFTER_EXPLORATION, lambda _: self_labelled)
        yield AFTER_EXPLORATION, self._run_row(AFTER_EXPLORATION, prompts)

    @property
    def _scenes(self) -> list[SimScene]:
        return list({id(case.scene): case.scene for case in self.cases}.values())

    def _run_row(self, row: str, prompts: Sequence[str]) -> list[Trajectory]:
        pairs = zip(self.cases, prompts, strict=True)
        return self._run(row, [(case.scene, case.task, prompt) for case, prompt in pairs])

    def _run(self, row: str, trials: Sequence[tuple[SimScene, SceneTask, str]]) -> list[Trajectory]:
        trajectories = []
        for number, (scene, task, prompt) in enumerate(trials, 1):
            trial = PolicyTrial(
                # The key leaves out the row, so a prompt that several rows share runs only once.
                key=f"study/{scene.name}/{task.instruction}/{prompt}",
                setup=WorldSetup(scene=scene),
                task=task,
                arguments={"prompt": prompt},
                tags={"row": row},
            )
            trajectories.append(trajectory := self.bench.run(trial))
            progress = f"{row} {number}/{len(trials)} in {scene.name}"
            note(f"{progress}  {prompt}: {trajectory.verdict_text}")
        return trajectories

    def _rewrite(self, row: str, examples_for: Callable[[SimScene], _Examples]) -> list[str]:
        """Have the agent rewrite each reworded instruction, without seeing the original one."""

        def choose(scene: SimScene) -> list[str]:
            self._teach(examples_for(scene))
            rewordings = [case.reworded for case in self.cases if case.scene is scene]
            # Only the first call loads the scene. The later ones reuse it.
            return [
                self._call(None if index else scene, "reword", instruction=text)["prompt"]
                for index, text in enumerate(rewordings)
            ]

        return [
            prompt
            for scene in self._scenes
            for prompt in self.journal.once(f"{row}/{scene.name}", partial(choose, scene))
        ]

    def _teach(self, examples: _Examples) -> None:
        """Replace the prompt examples in the agent's memory with these."""
        for index, (scene, pairs) in enumerate(examples):
            prompt_examples = [
                {"prompt": prompt, "succeeded": succeeded} for prompt, succeeded in pairs
            ]
            self._call(scene, "teach_prompts", examples=prompt_examples, replace=index == 0)

    def _explore(self, scene: SimScene) -> list[Trajectory]:
        def propose() -> list[Any]:
            self._teach([(scene, [])])
            arguments = {"policy": self.policy, "count": self.explorations, "seed": self.seed}
            result = self.bench.call(None, "explore", arguments, dry_run=True)
            return list(result.require_ok()["tasks"])

        proposals = self.journal.once(f"{EXPLORATION}/{scene.name}", propose)
        tasks = [task_of(proposal, scene) for proposal in proposals]
        return self._run(EXPLORATION, [(scene, task, task.instruction) for task in tasks])

    def _call(self, scene: SimScene | None, skill: str, **arguments: Any) -> dict[str, Any]:
        """Call a skill on a fresh copy of a scene, or in the current world if it is None."""
        setup = WorldSetup(scene=scene) if scene else None
        return self.bench.call(setup, skill, {"policy": self.policy, **arguments}).require_ok()


def task_of(proposal: Mapping[str, Any], scene: SimScene) -> SceneTask:
    """Express a task that ``explore`` proposed as a goal that the simulator's judge can check.

    The verdict only measures how accurate the agent's own labels are. The agent never sees it.
    """
    bodies = lay_out(scene)

    def name_at(position_m: Sequence[float]) -> str:
        return min(bodies, key=lambda name: np.linalg.norm(bodies[name].center_m - position_m))

    is_pick = proposal["action"] == Task.PICK.value
    goal = Goal(
        object=name_at(proposal["object_m"]),
        relation=GoalRelation.HELD if is_pick else GoalRelation(proposal["action"]),
        target=None if is_pick else name_at(proposal["target_m"]),
    )
    return SceneTask(instruction=proposal["instruction"], goals=(goal,))
