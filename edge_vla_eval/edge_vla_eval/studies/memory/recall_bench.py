"""Measures how well the agent recalls what it saw, across many scenes and a restart.

The robot does one task in each scene. The stack then restarts on an empty table and is asked where
things were. Each answer is checked against the simulator's ground truth.
"""

import base64
import io
import json
import math
import statistics
import time
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from pathlib import Path
from typing import Any, Literal

import numpy as np
from pydantic import BaseModel

from edge_vla_agent.client import Client
from edge_vla_bringup.options import StackOptions
from edge_vla_common.config.files import StrictModel, read_yaml, validate
from edge_vla_common.errors import EdgeVlaError, InputError
from edge_vla_eval.harness.figures import group_by
from edge_vla_eval.harness.run_folder import RunFolder
from edge_vla_eval.harness.testbed import BREAKDOWN_CODES, Testbed, TestbedLauncher
from edge_vla_eval.options import Pace
from edge_vla_sim.assets.art.pictures import picture_of
from edge_vla_sim.assets.art.textures import draw_face
from edge_vla_sim.worlds.body import Body
from edge_vla_sim.worlds.randomization import shuffle_layout
from edge_vla_sim.worlds.scene import SimScene, Thing
from edge_vla_sim.worlds.scene_file import BUILT_IN_FOLDER, load_scene
from edge_vla_sim.worlds.world_setup import WorldSetup
from edge_vla_tools.output import note

DEFAULT_QUESTIONS = Path(__file__).with_name("questions.yaml")

_POSITION_TOLERANCE_M = 0.02
_JOURNAL_FILE = "visits.json"
_GOAL_TIMEOUT_S = 300.0
_PICTURE_SIZE_PX = (300, 300)


class QuestionSet(StrictModel):
    """One set of questions.

    Attributes:
        words: Each question, with the name of the object or card that it asks for, or None if no
            scene contains it.
        pictures: Names of objects or cards to search for by their artwork.
        unseen_pictures: Artwork that no scene holds, with the keys of a scene file's card.
    """

    words: dict[str, str | None]
    pictures: tuple[str, ...] = ()
    unseen_pictures: tuple[dict[str, Any], ...] = ()


class _QuestionsFile(StrictModel):
    format: Literal[1]
    scenes: tuple[str, ...]  # Built-in scenes, or paths relative to the file.
    sets: dict[str, QuestionSet]


class Place(BaseModel):
    """An object's true position at the end of a visit, and the name of what it rested on."""

    center_m: tuple[float, float, float]
    support: str | None


class Visit(BaseModel):
    """One scene's episode. Its set-up ran from ``from_s`` to ``ready_s``, in Unix time."""

    scene: str
    instruction: str
    outcome: str
    from_s: float
    ready_s: float
    places: dict[str, Place]


class _Journal(StrictModel):
    format: Literal[1] = 1
    seed: int
    visits: list[Visit]


def bench_recall(
    out: Path, options: StackOptions, questions: Path, set_names: Sequence[str], seed: int
) -> dict[str, Any]:
    """Visit the scenes that the folder does not hold yet, ask every question, and summarise."""
    scenes, things, sets = load_questions(questions, set_names)
    with RunFolder(out).locked() as folder:
        journal = folder.read_journal(_JOURNAL_FILE, _Journal(seed=seed, visits=[]))
        visits = journal.visits
        visited = [visit.scene for visit in visits]
        if journal.seed != seed or visited != [scene.name for scene in scenes[: len(visits)]]:
            raise folder.settings_mismatch("other scenes or another seed")
        # Start on an empty table, so that the default scene does not enter the agent's memory.
        folder.write_text("empty.yaml", "format: 1\n")
        options = options.model_copy(update={"scene": str(folder.path / "empty.yaml")})
        with TestbedLauncher(folder, options, keep_state=True) as launcher:
            for number in range(len(visits), len(scenes)):
                scene = shuffle_layout(scenes[number], np.random.default_rng([seed, number]))
                visits.append(visit := _visit(launcher.testbed(), scene))
                folder.write_text(_JOURNAL_FILE, journal.model_dump_json())
                note(f"{number + 1} of {len(scenes)}: {visit.instruction}: {visit.outcome}")
            launcher.stop()
            client = launcher.testbed().client
            status = client.call("memory_status").require_ok()
            answers = [
                {"set": name, **answer}
                for name, question_set in sets.items()
                for answer in _ask(client, question_set, things, visits)
            ]
        lines = (json.dumps(answer, ensure_ascii=False) + "\n" for answer in answers)
        folder.write_text("answers.jsonl", "".join(lines))
        summary = {"format": 1, "scenes": len(scenes), "memory": status, "results": _tally(answers)}
        folder.write_json("summary.json", summary)
    return summary


def load_questions(
    path: Path, set_names: Sequence[str]
) -> tuple[list[SimScene], dict[str, Thing], dict[str, QuestionSet]]:
    """Load a questions file's scenes, their things by name, and the named sets or else all."""
    file = validate(_QuestionsFile, read_yaml(path, "file of questions"), f"questions {path}")
    scenes = [_load_scene(name, path.parent) for name in file.scenes]
    things: dict[str, Thing] = {
        name: each for scene in scenes for name, each in scene.things.items()
    }
    if unknown := set(set_names) - file.sets.keys():
        raise InputError(f"There is no set '{unknown.pop()}'. Use one of {', '.join(file.sets)}.")
    sets = {name: file.sets[name] for name in set_names or file.sets}
    for each in sets.values():
        if unknown := {*filter(None, each.words.values()), *each.pictures} - things.keys():
            raise InputError(f"No scene in {path} has a thing named '{unknown.pop()}'.")
        for artwork in each.unseen_pictures:
            picture_of(_unseen_thing(artwork))
    return scenes, things, sets


def recall_error(output: dict[str, Any], thing: str | None, visits: Sequence[Visit]) -> str:
    """Name an answer's mistake; empty if it is right. ``thing`` is None if never seen."""
    if output.get("seen") is None:
        return "no answer"
    if thing is None:
        return "made up" if output["seen"] else ""
    if not output["seen"]:
        return "missed"
    last_visit = max(number for number, visit in enumerate(visits) if thing in visit.places)
    until_s = visits[last_visit + 1].ready_s if last_visit + 1 < len(visits) else math.inf
    sighting, place = output["sightings"][0], visits[last_visit].places[thing]
    seen_s = datetime.fromisoformat(sighting["last_seen"].replace("Z", "+00:00")).timestamp()
    if not visits[last_visit].from_s <= seen_s <= until_s:
        return "another table"
    if math.dist(sighting["position_m"], place.center_m) > _POSITION_TOLERANCE_M:
        return "another place"
    return "another support" if (sighting["support"] is None) != (place.support is None) else ""


def _tally(answers: Sequence[dict[str, Any]]) -> list[dict[str, Any]]:
    groups = group_by(answers, lambda each: (each["set"], each["by"], each["thing"] is not None))
    return [
        {
            "set": name,
            "by": query_type,
            "things": "seen" if was_seen else "never seen",
            "questions": len(group),
            "right": sum(not answer["flaw"] for answer in group),
            "median_s": round(statistics.median(answer["time_s"] for answer in group), 2),
        }
        for (name, query_type, was_seen), group in groups.items()
    ]


def _load_scene(name: str, folder: Path) -> SimScene:
    built_in = BUILT_IN_FOLDER / f"{name}.yaml"
    scene = load_scene(built_in if built_in.is_file() else folder / name)
    if not scene.tasks:
        raise InputError(f"The scene {name} has no task. Add one for the robot to do there.")
    return scene


def _unseen_thing(artwork: dict[str, Any]) -> Thing:
    return validate(Thing, {"name": json.dumps(artwork), **artwork}, "unseen picture")


def _visit(testbed: Testbed, scene: SimScene) -> Visit:
    """Set up a scene, do its first task, and note where everything ends up."""
    from_s, task = time.time(), scene.tasks[0]
    testbed.reset(WorldSetup(scene=scene), Pace.IDLE)
    ready_s = time.time()
    with testbed.watching(scene, task) as watcher:
        result = testbed.supervise(
            "The goal", lambda: testbed.client.execute(task.instruction), _GOAL_TIMEOUT_S
        )
        if result.code in BREAKDOWN_CODES:
            raise EdgeVlaError(result.code, f"{result.message} Run the command again to resume.")
        bodies = watcher.final_record().moments[-1].bodies
    return Visit(
        scene=scene.name,
        instruction=task.instruction,
        outcome=result.outcome.value,
        from_s=from_s,
        ready_s=ready_s,
        places={
            name: Place(center_m=body.center_m.tolist(), support=_support_of(body, bodies.values()))
            for name, body in bodies.items()
        },
    )


def _support_of(body: Body, bodies: Iterable[Body]) -> str | None:
    supports = [
        each for each in bodies if body.is_over(each) and each.surface_z_m < body.center_m[2] - 1e-3
    ]
    return max(supports, key=lambda each: each.surface_z_m).thing.name if supports else None


def _ask(
    client: Client, questions: QuestionSet, things: dict[str, Thing], visits: Sequence[Visit]
) -> Iterator[dict[str, Any]]:
    """Ask a set's questions, and yield one line of ``answers.jsonl`` for each."""
    queries: list[tuple[str | Thing, str | None]] = [*questions.words.items()]
    queries += [(things[name], name) for name in questions.pictures]
    queries += [(_unseen_thing(artwork), None) for artwork in questions.unseen_pictures]
    for question, thing in queries:
        started_s = time.monotonic()
        if isinstance(question, str):
            query_type, text, result = (
                "words",
                question,
                client.call("ask_memory", {"question": question}),
            )
        else:
            # The query is the thing's flat artwork, so it differs from any camera image.
            draw_face(question, _PICTURE_SIZE_PX).save(png := io.BytesIO(), "PNG")
            query_type, text = "picture", f"picture of {question.name}"
            result = client.call("recall", {"picture": base64.b64encode(png.getvalue()).decode()})
        error = recall_error(result.output, thing, visits)
        note(f"{error or 'right':15} {text}")
        yield {
            "by": query_type,
            "question": text,
            "thing": thing,
            "flaw": error,
            "message": result.message,
            "sightings": result.output.get("sightings", [])[:1],
            "time_s": round(time.monotonic() - started_s, 3),
        }
