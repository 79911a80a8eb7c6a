"""Works through tables in Gazebo, restarts the stack, and scores what the agent then recalls."""

import base64
import contextlib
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
from edge_vla_bringup.parameter_files import validate_parameters
from edge_vla_common.config.files import StrictModel, read_yaml, validate
from edge_vla_common.errors import EdgeVlaError, InputError
from edge_vla_common.ros.names import CONTROL_NODE
from edge_vla_description.profile import load_robot_profile
from edge_vla_eval.bench.choices import Pace
from edge_vla_eval.bench.folder import replace_text
from edge_vla_eval.bench.testbed import BREAKDOWNS, Testbed, start_testbed
from edge_vla_sim.assets.art.pictures import check_picture
from edge_vla_sim.assets.art.textures import draw_face
from edge_vla_sim.evaluation.watcher import TaskWatcher
from edge_vla_sim.worlds.layout import Body
from edge_vla_sim.worlds.rearranging import shuffle_layout
from edge_vla_sim.worlds.scene import SimScene, Thing
from edge_vla_sim.worlds.scene_file import BUILT_IN_FOLDER, load_scene
from edge_vla_sim.worlds.world_setup import WorldSetup
from edge_vla_tools.cli.output import note
from edge_vla_tools.cli.stack import NODE_PARAMETERS

PLACE_TOLERANCE_M = 0.02

_VISITS_FILE = "visits.json"
_GOAL_S = 300.0
_PICTURE_PX = 300


class QuestionSet(StrictModel):
    """Questions with the names of their things, and things to be searched for by their art."""

    words: dict[str, str | None]
    pictures: tuple[str, ...] = ()
    unseen_pictures: tuple[dict[str, Any], ...] = ()


class Course(StrictModel):
    """A file of questions. Scenes are built-in ones, or paths relative to the file."""

    format: Literal[1]
    scenes: tuple[str, ...]
    sets: dict[str, QuestionSet]


class Place(BaseModel):
    """Where the simulator had a thing when its table was last seen."""

    center_m: tuple[float, float, float]
    support: str | None


class Visit(BaseModel):
    """One table. Its things can have been seen from ``from_s`` until the next one is ready."""

    scene: str
    instruction: str
    outcome: str
    from_s: float
    ready_s: float
    places: dict[str, Place]


class Diary(StrictModel):
    """The tables done so far."""

    format: Literal[1] = 1
    seed: int
    visits: list[Visit]


def bench_recall(
    out: Path, options: StackOptions, questions: Path, sets: Sequence[str], seed: int
) -> dict[str, Any]:
    """Run what is missing in a folder, ask afresh, and return the figures by set."""
    scenes, things, chosen = load_course(questions, sets)
    diary = _open_diary(out, seed, scenes)
    if len(diary.visits) < len(scenes):
        with _stack(out, options) as testbed:
            for number, scene in list(enumerate(scenes))[len(diary.visits) :]:
                shuffled = shuffle_layout(scene, np.random.default_rng([seed, number]))
                diary.visits.append(visit := _visit(testbed, shuffled))
                replace_text(out / _VISITS_FILE, diary.model_dump_json())
                note(f"{number + 1} of {len(scenes)}: {visit.instruction}: {visit.outcome}")
    note("Restarting the stack, with an empty table.")
    with _stack(out, options) as testbed:
        status = testbed.client.call("memory_status").require_ok()
        answers = [
            {"set": name, **answer}
            for name, each in chosen.items()
            for answer in _ask(testbed.client, each, things, diary.visits)
        ]
    lines = (json.dumps(each, ensure_ascii=False) + "\n" for each in answers)
    replace_text(out / "answers.jsonl", "".join(lines))
    summary = {"format": 1, "scenes": len(scenes), "memory": status, "results": tally(answers)}
    replace_text(out / "summary.json", json.dumps(summary, indent=2))
    return summary


def load_course(
    questions: Path, sets: Sequence[str]
) -> tuple[list[SimScene], dict[str, Thing], dict[str, QuestionSet]]:
    """A file's tables, their things by name, and those sets or else all, or `InputError`."""
    course = validate(Course, read_yaml(questions, "file of questions"), f"questions {questions}")
    scenes = [_load(name, questions.parent) for name in course.scenes]
    things: dict[str, Thing] = {name: each for one in scenes for name, each in one.things.items()}
    for name in sets:
        if name not in course.sets:
            raise InputError(f"There is no set '{name}'. Use one of {', '.join(course.sets)}.")
    chosen = {name: course.sets[name] for name in sets or course.sets}
    for each in chosen.values():
        if unknown := {*filter(None, each.words.values()), *each.pictures} - set(things):
            raise InputError(f"No scene in {questions} has a thing named '{unknown.pop()}'.")
        for art in each.unseen_pictures:
            check_picture(_unseen(art))
    return scenes, things, chosen


def flaw_in(output: dict[str, Any], thing: str | None, visits: Sequence[Visit]) -> str:
    """What is wrong with a recall of a thing, or of one never seen, or ""."""
    if output.get("seen") is None:
        return "no answer"
    if thing is None or not output["seen"]:
        return "" if output["seen"] == (thing is not None) else "made up" if not thing else "missed"
    number = max(number for number, each in enumerate(visits) if thing in each.places)
    until_s = visits[number + 1].ready_s if number + 1 < len(visits) else math.inf
    sighting, place = output["sightings"][0], visits[number].places[thing]
    seen_s = datetime.fromisoformat(sighting["last_seen"].replace("Z", "+00:00")).timestamp()
    if not visits[number].from_s <= seen_s <= until_s:
        return "another table"
    if math.dist(sighting["position_m"], place.center_m) > PLACE_TOLERANCE_M:
        return "another place"
    return "another support" if (sighting["support"] is None) != (place.support is None) else ""


def tally(answers: Sequence[dict[str, Any]]) -> list[dict[str, Any]]:
    groups: dict[tuple[str, str, bool], list[dict[str, Any]]] = {}
    for each in answers:
        groups.setdefault((each["set"], each["by"], each["thing"] is not None), []).append(each)
    return [
        {
            "set": name,
            "by": by,
            "things": "seen" if was_seen else "never seen",
            "questions": len(group),
            "right": sum(not each["flaw"] for each in group),
            "median_s": round(statistics.median(each["time_s"] for each in group), 2),
        }
        for (name, by, was_seen), group in groups.items()
    ]


def art_of(thing: Thing) -> bytes:
    """The print that the simulator puts on a thing, as a PNG: no camera has taken it."""
    file = io.BytesIO()
    draw_face(thing, (_PICTURE_PX, _PICTURE_PX)).save(file, "PNG")
    return file.getvalue()


def _load(name: str, folder: Path) -> SimScene:
    built_in = BUILT_IN_FOLDER / f"{name}.yaml"
    scene = load_scene(built_in if built_in.is_file() else folder / name)
    if not scene.tasks:
        raise InputError(f"The scene {name} has no task, and its first is to be carried out.")
    return scene


def _unseen(art: dict[str, Any]) -> Thing:
    return validate(Thing, {"name": json.dumps(art), **art}, "unseen picture")


def _open_diary(out: Path, seed: int, scenes: Sequence[SimScene]) -> Diary:
    path = out / _VISITS_FILE
    if not path.exists():
        return Diary(seed=seed, visits=[])
    diary = validate(Diary, read_yaml(path, "list of visits"), f"list of visits {path}")
    done = [each.scene for each in diary.visits]
    if diary.seed != seed or done != [each.name for each in scenes[: len(done)]]:
        raise InputError(f"{out} holds a run with other scenes or another seed. Give another.")
    return diary


@contextlib.contextmanager
def _stack(out: Path, options: StackOptions) -> Iterator[Testbed]:
    """It starts with a bare table, or the memory would see the default scene too."""
    replace_text(bare := out.absolute() / "bare.yaml", "format: 1\n")
    options = options.model_copy(update={"scene": str(bare)})
    log_dir = out / "logs" / str(len(list(out.glob("logs/*"))) + 1)
    robot = load_robot_profile(validate_parameters(options, NODE_PARAMETERS)[CONTROL_NODE].robot)
    with start_testbed(options, robot, log_dir, out.absolute() / "state") as testbed:
        yield testbed


def _visit(testbed: Testbed, scene: SimScene) -> Visit:
    from_s, task = time.time(), scene.tasks[0]
    testbed.supervise("The set-up", lambda: testbed.set_up(WorldSetup(scene=scene), Pace.IDLE))
    ready_s = time.time()
    with TaskWatcher(scene, task, testbed.robot) as watcher:
        result = testbed.supervise(
            "The goal", lambda: testbed.client.execute(task.instruction), _GOAL_S
        )
        if result.code in BREAKDOWNS:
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
    below = [
        each for each in bodies if body.is_over(each) and each.surface_z_m < body.center_m[2] - 1e-3
    ]
    return max(below, key=lambda each: each.surface_z_m).thing.name if below else None


def _ask(
    client: Client, questions: QuestionSet, things: dict[str, Thing], visits: Sequence[Visit]
) -> Iterator[dict[str, Any]]:
    asked: list[tuple[str | Thing, str | None]] = [*questions.words.items()]
    asked += [(things[name], name) for name in questions.pictures]
    asked += [(_unseen(each), None) for each in questions.unseen_pictures]
    for question, thing in asked:
        started_s = time.monotonic()
        if isinstance(question, str):
            result = client.call("ask_memory", {"question": question})
        else:
            result = client.call("recall", {"picture": base64.b64encode(art_of(question)).decode()})
        flaw = flaw_in(result.output, thing, visits)
        words = question if isinstance(question, str) else f"picture of {question.name}"
        note(f"{flaw or 'right':15} {words}")
        yield {
            "by": "words" if isinstance(question, str) else "picture",
            "question": words,
            "thing": thing,
            "flaw": flaw,
            "message": result.message,
            "sightings": result.output.get("sightings", [])[:1],
            "time_s": round(time.monotonic() - started_s, 3),
        }
