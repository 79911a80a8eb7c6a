"""A step's surface, and the well that a declared lower surface opens in the table."""

from dataclasses import replace

import numpy as np
import pytest
import shapely
from control_rig import Rig
from control_scenes import on_surface, scene_of, step_of, thing
from test_control_general_scenes import move

from edge_vla_common.config.surfaces import load_surfaces
from edge_vla_common.errors import ConfigurationError, EdgeVlaError, ErrorCode
from edge_vla_common.scene_analysis.surfaces import onto
from edge_vla_common.types.motion import MotionPrimitive
from edge_vla_control.grasping.top_down import pointing_down
from edge_vla_control.model.shapes import hull
from edge_vla_control.model.workspace import ToolWorkspace
from edge_vla_control.parameters import ControlParameters
from edge_vla_control.planning.planning_scene import PlanningScene

TOTE = "{name: tote, height: -0.1, at: [0.5, -0.25], size: [0.3, 0.3]}"
SHELF = "{name: shelf, height: 0.15, at: [0.5, -0.25], size: [0.2, 0.2], yaw_deg: 30}"
STEP = step_of(relation=None, target_id=0)


def declared(folder, *entries):
    path = folder / "surfaces.yaml"
    path.write_text(f"format: 1\nsurfaces: [{', '.join(entries)}]\n")
    return str(path), [each.surface for each in load_surfaces(str(path))]


@pytest.mark.parametrize("entry", [TOTE, SHELF])
def test_a_thing_goes_to_the_steps_surface_and_back(tmp_path, entry):
    path, (second,) = declared(tmp_path, entry)
    scene = scene_of(thing(1, (0.5, 0.15)), surfaces=[second])
    placed = move(Rig(surfaces=path), scene, onto(STEP, second, scene))
    assert placed.bottom_z_m == pytest.approx(second.z_m + 0.002, abs=0.003)
    assert all(map(second.covers, placed.footprint_m))

    scene = scene_of(on_surface(thing(1, (0.5, -0.25)), second), surfaces=[second])
    placed = move(Rig(surfaces=path), scene, onto(STEP, scene.surfaces[0], scene))
    assert placed.bottom_z_m == pytest.approx(0.002, abs=0.003)
    assert not any(map(second.covers, placed.footprint_m))


def test_a_step_to_a_surface_that_is_not_in_the_scene_is_refused(tmp_path):
    _, (shelf,) = declared(tmp_path, SHELF)
    scene = scene_of(thing(1, (0.5, 0.15)), surfaces=[shelf])
    step = replace(onto(STEP, shelf, scene), surface="rack")
    with pytest.raises(EdgeVlaError, match='cannot find "rack"'):
        Rig().run(MotionPrimitive.PICK, scene, step=step, dry_run=True)


def test_only_the_file_lowers_the_floor_and_only_within_the_outline(tmp_path):
    path, (tote,) = declared(tmp_path, TOTE)
    tips_m = np.array([(0.5, -0.25, -0.09), (0.5, -0.25, -0.15), (0.5, -0.09, -0.09)])
    workspace = ToolWorkspace(ControlParameters(surfaces=path))
    assert workspace.excess_m(tips_m) == pytest.approx([0, 0.03, 0.07])
    above_table = ControlParameters(surfaces=path, workspace={"min_m": (-1, -1, 0.01)})
    assert ToolWorkspace(above_table).excess_m(tips_m[0]) == pytest.approx(0.1)

    def code_of(rig, scene):
        pose = pointing_down(tips_m[0], 0.0)
        try:
            rig.run(MotionPrimitive.MOVE_TO_POSE, scene, tool_to_base=pose, dry_run=True)
        except EdgeVlaError as error:
            return error.code
        return ErrorCode.OK

    assert code_of(Rig(surfaces=path), scene_of(surfaces=[tote])) is ErrorCode.OK
    assert code_of(Rig(), scene_of(surfaces=[tote])) is ErrorCode.OUT_OF_REACH
    assert code_of(Rig(surfaces=path), scene_of()) is ErrorCode.NO_PATH  # The tote was not seen.


@pytest.mark.parametrize(
    ("entries", "problem"),
    [
        ([TOTE, TOTE], "two surfaces are named 'tote'"),
        ([TOTE, TOTE.replace("tote", "bin")], "overlap"),
        ([TOTE.replace("tote", "Table")], "the table needs no entry"),
        ([TOTE.replace("-0.1", "-100")], "height"),
        ([TOTE.replace("0.5, -0.25", "0, 0.1")], "covers the robot's base"),
        (["{name: tote, height: 0.1, at: [0.5, 0]}"], "either 'at' and 'size', or an 'outline'"),
        (["{name: x, height: 0.1, outline: [[1, 0], [2, 1], [2, 0], [1, 1]]}"], "not convex"),
        (["{name: x, height: 0.1, outline: [[1, 0], [2, 0], [2, 0.01]]}"], "under 0.05 m wide"),
    ],
)
def test_a_bad_surfaces_file_is_refused(tmp_path, entries, problem):
    with pytest.raises(ConfigurationError, match=problem):
        declared(tmp_path, *entries)


@pytest.mark.parametrize(
    "shape",
    [
        "at: [0.6, -0.3], size: [0.4, 0.3]",
        "at: [0.6, -0.3], size: [0.4, 0.3], yaw_deg: 45",
        "at: [0.6, -0.3], size: [0.7, 0.2], yaw_deg: 20",
        "outline: [[0.3, -0.6], [0.9, -0.5], [0.8, -0.2], [0.6, 0.0], [0.5, -0.1]]",
    ],
)
def test_the_table_is_solid_everywhere_but_in_a_well(tmp_path, shape):
    _, (tote,) = declared(tmp_path, f"{{name: tote, height: -0.1, {shape}}}")
    solids = PlanningScene((), None, 0.0, declared=(tote,)).fixed(0.0)
    boxes_m = [each.corners_m for each in solids]
    level = shapely.union_all([hull(each) for each in boxes_m if each[:, 2].max() > -0.001])
    well = shapely.Polygon(tote.outline_m)
    assert (shapely.box(-1, -1, 2, 1) - level - well).area < 1e-5
    assert not level.intersects(well.buffer(-1e-6))
