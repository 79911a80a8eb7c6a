"""The four rows of Table 2 in "VLA as Tools" (Goetting), as trials in the simulator."""

import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from edge_vla_agent.skills import CallResult
from edge_vla_common.config.files import read_text
from edge_vla_common.errors import InputError
from edge_vla_common.types.plan import Task
from edge_vla_eval.bench.folder import replace_text
from edge_vla_eval.studies.prompting.material import Case
from edge_vla_eval.studies.success_detectors.trajectories import PolicyTrial, Trajectory
from edge_vla_sim.worlds.layout import lay_out
from edge_vla_sim.worlds.scene import Goal, GoalRelation, SceneTask, SimScene
from edge_vla_sim.worlds.world_setup import WorldSetup
from edge_vla_tools.cli.output import note

ORIGINAL, REWORDED = "original", "reworded"
WITH_EXAMPLES, AFTER_EXPLORATION = "reworded with examples", "after exploration"
EXPLORATION = "exploration"

_FORMAT = 1
_Examples = list[tuple[SimScene, list[tuple[str, bool]]]]


class Bench(Protocol):
    """What the study needs of a `PolicyBench`."""

    def run(self, trial: PolicyTrial) -> Trajectory: ...

    def call(
        self,
        setup: WorldSetup | None,
        skill: str,
        arguments: Mapping[str, Any],
        *,
        dry_run: bool = False,
    ) -> CallResult: ...


@dataclass(frozen=True)
class Row:
    """One trajectory for each case, or in the exploration for each task that was made up."""

    name: str
    trajectories: list[Trajectory]


class Journal:
    """The prompts that the agent has chosen so far, so that a resumed run tries the same."""

    def __init__(self, path: Path, settings: Mapping[str, Any]) -> None:
        self._path = path
        self._data: dict[str, Any] = {"format": _FORMAT, "settings": settings, "chosen": {}}
        if not path.exists():
            return
        try:
            stored = json.loads(read_text(path, "study's journal"))
            is_same = (stored["format"], stored["settings"]) == (_FORMAT, settings)
            self._data["chosen"] = dict(stored["chosen"])
        except (ValueError, KeyError, TypeError) as error:
            raise InputError(f"The journal {path} is damaged. Give another --out.") from error
        if not is_same:
            raise InputError(
                f"The folder {path.parent} holds a study with other settings, or from another "
                "release. Repeat those, or give another --out."
            )

    def once(self, key: str, choose: Callable[[], list[Any]]) -> list[Any]:
        if key not in self._data["chosen"]:
            self._data["chosen"][key] = choose()
            self.save()
        return list(self._data["chosen"][key])

    def save(self) -> None:
        replace_text(self._path, json.dumps(self._data, indent=1))


@dataclass(frozen=True, kw_only=True)
class Study:
    """``explorations`` is for each table. An empty ``policy`` is the agent's first."""

    bench: Bench
    journal: Journal
    cases: Sequence[Case]
    explorations: int
    seed: int
    policy: str = ""

    def rows(self) -> Iterator[Row]:
        """Each row as it is finished. The exploration comes before the row that it serves."""
        cases = self.cases
        yield (original := self._row(ORIGINAL, [each.task.instruction for each in cases]))
        yield (reworded := self._row(REWORDED, [each.reworded for each in cases]))

        known = [
            (case.scene, (each.prompt, each.success))
            for row in (original, reworded)
            for case, each in zip(cases, row.trajectories, strict=True)
        ]
        labelled = [(s, [pair for of, pair in known if of is s and pair[0]]) for s in self._scenes]
        prompts = self._reworded(WITH_EXAMPLES, lambda s: [e for e in labelled if e[0] is not s])
        yield self._row(WITH_EXAMPLES, prompts)

        explored = [(scene, self._explore(scene)) for scene in self._scenes]
        yield Row(EXPLORATION, [each for _, tried in explored for each in tried])
        judged = [(s, [(e.instruction, e.judged_success) for e in tried]) for s, tried in explored]
        yield self._row(AFTER_EXPLORATION, self._reworded(AFTER_EXPLORATION, lambda _: judged))

    @property
    def _scenes(self) -> list[SimScene]:
        return list({id(each.scene): each.scene for each in self.cases}.values())

    def _row(self, name: str, prompts: Sequence[str]) -> Row:
        trials = [
            self._trial(name, case.scene, case.task, prompt)
            for case, prompt in zip(self.cases, prompts, strict=True)
        ]
        return Row(name, self._run(name, trials))

    def _trial(self, row: str, scene: SimScene, task: SceneTask, prompt: str) -> PolicyTrial:
        """The key leaves out the row: the same words for the same task are tried only once."""
        return PolicyTrial(
            key=f"study/{scene.name}/{task.instruction}/{prompt}",
            setup=WorldSetup(scene=scene),
            task=task,
            arguments={"prompt": prompt},
            tags={"row": row},
        )

    def _run(self, name: str, trials: Sequence[PolicyTrial]) -> list[Trajectory]:
        trajectories = []
        for number, trial in enumerate(trials, 1):
            trajectories.append(done := self.bench.run(trial))
            verdict = "Success." if done.success else " ".join(done.causes)
            note(f"{name} {number}/{len(trials)}  {trial.arguments['prompt']}: {verdict}")
        return trajectories

    def _reworded(self, row: str, examples_for: Callable[[SimScene], _Examples]) -> list[str]:
        """What the agent makes of each case's rewording. It is not shown the original."""

        def choose(scene: SimScene) -> list[str]:
            self._teach(examples_for(scene))
            asked = [each.reworded for each in self.cases if each.scene is scene]
            return [
                self._call(None if index else scene, "reword", instruction=words)["prompt"]
                for index, words in enumerate(asked)
            ]

        return [
            prompt
            for scene in self._scenes
            for prompt in self.journal.once(f"{row}/{scene.name}", partial(choose, scene))
        ]

    def _teach(self, examples: _Examples) -> None:
        """Leave these in the agent's memory, and nothing else."""
        for index, (scene, pairs) in enumerate(examples):
            listed = [{"prompt": prompt, "succeeded": succeeded} for prompt, succeeded in pairs]
            self._call(scene, "teach_prompts", examples=listed, replace=index == 0)

    def _explore(self, scene: SimScene) -> list[Trajectory]:
        def propose() -> list[Any]:
            self._teach([(scene, [])])
            arguments = {"policy": self.policy, "count": self.explorations, "seed": self.seed}
            result = self.bench.call(None, "explore", arguments, dry_run=True)
            return list(result.require_ok()["tasks"])

        proposed = self.journal.once(f"{EXPLORATION}/{scene.name}", propose)
        tasks = [task_of(each, scene) for each in proposed]
        trials = [self._trial(EXPLORATION, scene, task, task.instruction) for task in tasks]
        return self._run(f"{EXPLORATION} of {scene.name}", trials)

    def _call(self, scene: SimScene | None, skill: str, **arguments: Any) -> dict[str, Any]:
        setup = WorldSetup(scene=scene) if scene else None
        return self.bench.call(setup, skill, {"policy": self.policy, **arguments}).require_ok()


def task_of(proposal: Mapping[str, Any], scene: SimScene) -> SceneTask:
    """A made-up task in the simulator's terms. Its verdict only ever checks the agent's label."""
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
