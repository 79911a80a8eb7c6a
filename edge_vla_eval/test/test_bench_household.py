"""The trials of the suite `household`, the causes of failures, and how a report shows them."""

import re
from argparse import Namespace
from dataclasses import replace

import numpy as np
import pytest
from bench_records import FALSE_DONE, record

from edge_vla_common.errors import ErrorCode, InputError
from edge_vla_common.types.plan import Relation, Step, Task
from edge_vla_common.types.result import InstructionResult, Outcome, outcome_of
from edge_vla_common.types.scene import CameraView, Entity, Mask, Scene, SupportSurface
from edge_vla_eval.bench.diagnosis import Stage, diagnose
from edge_vla_eval.bench.household import household_trials
from edge_vla_eval.bench.report.page import render_page
from edge_vla_eval.bench.report.publishing import results_table
from edge_vla_eval.bench.report.summary import summarise
from edge_vla_sim.evaluation.record import Contact, Moment, TrialRecord
from edge_vla_sim.evaluation.verdict import judge
from edge_vla_sim.worlds.cell import View, camera_at
from edge_vla_sim.worlds.layout import lay_out, stand
from edge_vla_sim.worlds.scene import SimScene
from edge_vla_sim.worlds.world_setup import WorldSetup

CUBE = {"shape": "box", "size": (0.04, 0.04, 0.04)}
SCENE = SimScene(
    format=1,
    objects=[
        {"name": "cube", "at": (0.5, -0.25), **CUBE},
        {"name": "neighbour", "at": (0.56, -0.25), **CUBE},
        {"name": "far", "at": (0.35, -0.05), **CUBE},
        {"name": "bin", "at": (0.5, 0.25), "shape": "bin", "size": (0.15, 0.15, 0.05)},
    ],
    tasks=[{"instruction": "go", "goals": [{"object": "cube", "relation": "in", "target": "bin"}]}],
)
BODIES, CAMERA = lay_out(SCENE), camera_at(View.OVERHEAD.optical_to_base)
APART = (["cube"], ["neighbour"], ["far"], ["bin"])
# Where the cube's bottom is, and whether the gripper holds it.
START, OVER_BIN = (0.5, -0.25, 0.0, False), (0.5, 0.25, 0.01, True)
IN_BIN, BESIDE_BIN = (0.5, 0.25, 0.005, False), (0.5, 0.14, 0.0, False)


def trials(only=None, condition=None, repeats=1):
    pattern = only and re.compile(only)
    return household_trials(
        Namespace(condition=condition, method=None, repeats=repeats, only=pattern, shard=(1, 1))
    )


def test_the_camera_changes_once_and_only_selects_each_part():
    views = [each.scene.camera.view for each in trials(repeats=2)]
    assert views == [View.OVERHEAD] * 100 + [View.OBLIQUE] * 100
    counts = {"apart": 50, "clutter": 50, "piled": 25, "oblique": 50, "piled-oblique": 13}
    assert {only: len(trials(only)) for only in counts} == counts
    assert len({each.groups for each in trials("5$")}) == 6
    with pytest.raises(InputError, match="--condition"):
        trials(condition=["tilt"])


def seen(masks):
    """A scene with one entity, numbered from 1, over the image of each list of things."""
    entities = []
    for number, names in enumerate(masks, 1):
        pixels = CAMERA.project(np.vstack([BODIES[name].hull_m for name in names])).astype(int)
        mask = Mask(tuple(pixels.min(axis=0)), np.ones(np.ptp(pixels, axis=0)[::-1], bool))
        geometry = dict.fromkeys(("center_m", "size_m", "footprint_m", "points_m", "picture"))
        entities.append(Entity(id=number, pixel=mask.origin, mask=mask, **geometry))
    views, surfaces = (CameraView(camera=CAMERA),), (SupportSurface(z_m=0),)
    return Scene(stamp_s=0, frame_id="", views=views, surfaces=surfaces, entities=tuple(entities))


def stage_of(code="OK", path=(), masks=APART, ids=(1, 4), hit=None):
    moments = []
    for x, y, z, is_held in (START, *path):
        cube = stand(SCENE.objects[0], (x, y), z)
        tool_m = cube.center_m if is_held else np.array([0.3, 0.4, 0.3])
        for _ in range(20):
            moments.append(Moment(len(moments) / 30, BODIES | {"cube": cube}, tool_m))
    truth = TrialRecord(moments=moments, contacts=[Contact("palm", False, hit)] if hit else [])
    step = Step(task=Task.PLACE, object_id=ids[0], object_px=(0, 0), object_name="the cube")
    result = InstructionResult(
        instruction="go",
        outcome=Outcome.DONE if code == "OK" else outcome_of(ErrorCode[code]),
        code=ErrorCode[code],
        message="",
        steps=(replace(step, relation=Relation.IN, target_id=ids[1]),),
    )
    task = SCENE.tasks[0]
    return diagnose(task, WorldSetup(scene=SCENE), result, truth, judge(task, truth), seen(masks))[
        0
    ]


@pytest.mark.parametrize(
    ("trial", "stage"),
    [
        ({"code": "NOT_UNDERSTOOD"}, Stage.LANGUAGE),
        ({"code": "NOT_FOUND", "masks": [["cube", "neighbour"], ["bin"]]}, Stage.SEGMENTATION),
        ({"code": "NOT_FOUND", "masks": APART[:3]}, Stage.SEGMENTATION),
        ({"code": "NOT_FOUND"}, Stage.NAMING),
        ({"ids": (2, 4)}, Stage.NAMING),
        ({"ids": (1, 3)}, Stage.NAMING),
        ({"code": "EMPTY_GRASP"}, Stage.GRASP),
        ({"code": "NOT_VERIFIED"}, Stage.GRASP),
        ({"path": [OVER_BIN, IN_BIN], "hit": "neighbour"}, Stage.GRASP),
        ({"path": [OVER_BIN, IN_BIN], "hit": "far"}, Stage.MOTION_PLANNING),
        ({"code": "NO_PATH"}, Stage.MOTION_PLANNING),
        ({"path": [OVER_BIN, IN_BIN], "hit": "bin"}, Stage.PLACEMENT),
        ({"code": "NOT_VERIFIED", "path": [OVER_BIN, BESIDE_BIN]}, Stage.PLACEMENT),
        ({"path": [OVER_BIN, BESIDE_BIN]}, Stage.VERIFICATION),
        ({"code": "NO_ROOM", "path": [OVER_BIN, IN_BIN, OVER_BIN, START]}, Stage.VERIFICATION),
    ],
)
def test_a_failure_is_charged_to_the_first_stage_that_explains_it(trial, stage):
    assert stage_of(**trial) is stage


def test_the_summary_the_table_and_the_page_split_by_group_and_by_cause():
    failure = {"cause": "motion_planning", "reason": "It hit the mug.", "folder": "failures/2"}
    records = [
        record(scene="a", groups=("apart", "oblique"), rejections={"hidden": 2}),
        record(scene="b", groups=("clutter", "oblique"), verdict=FALSE_DONE, failure=failure),
    ]
    (result,) = summarise(records)["results"]
    assert result["failure_causes"] == {"motion_planning": 1}
    assert result["rejections"] == {"hidden": 2}
    rates = {name: (each["successes"], each["trials"]) for name, each in result["groups"].items()}
    assert rates == {"apart": (1, 1), "clutter": (0, 1), "oblique": (1, 2)}
    table, page = results_table(records), " ".join(render_page(records).split())
    assert re.search(r"clutter .* 0/1 +1 +1 +motion planning 1", table)
    assert "rejected draws: hidden 2" in table
    assert "motion planning</th><td>1</td><td>0</td><td>1</td><td>1</td>" in page
    assert "It hit the mug." in page
