"""The benchmark's bookkeeping for scenes whose objects are meshes."""

import json
import shutil

import numpy as np
import pytest
from PIL import Image

from edge_vla_bringup.options import StackOptions
from edge_vla_description.profile import load_robot_profile
from edge_vla_eval.bench.faults.free_spots import draw_free_spot
from edge_vla_eval.bench.identity import run_settings
from edge_vla_eval.bench.reference_cycle_times import ReferenceCycleTimes
from edge_vla_eval.bench.trials import list_trials, values_drawn
from edge_vla_eval.harness.digests import mesh_digests
from edge_vla_eval.options import Pace
from edge_vla_eval.studies.success_detectors.trajectories import PolicyTrial
from edge_vla_sim.worlds.layout import lay_out
from edge_vla_sim.worlds.scene_file import load_scene
from edge_vla_sim.worlds.world_setup import WorldSetup

trimesh = pytest.importorskip("trimesh")

ROBOT = load_robot_profile("ur5")
SCENE = """
format: 1
cards: [{name: X, text: X, at: [0.4, 0.2]}]
objects:
  - {name: sample, mesh: sample.obj, at: [0.55, -0.1], rpy_deg: [90, 0, 0]}
  - {name: cube, shape: box, size: [0.03, 0.03, 0.03], at: [0.65, 0.25]}
tasks:
  - instruction: put the sample on X
    goals: [{object: sample, relation: "on", target: X}]
  - instruction: put one thing on X
    goals: [{object: [sample, cube], count: 1, relation: "on", target: X}]
"""


def write_scene(folder, length_m=0.07, color="red"):
    """A textured OBJ sample, whose geometry and texture are in separate files."""
    folder.mkdir()
    sample = trimesh.creation.box((length_m, 0.05, 0.04))
    uv = np.linspace(0, 1, 2 * len(sample.vertices)).reshape(-1, 2)
    sample.visual = trimesh.visual.TextureVisuals(uv=uv, image=Image.new("RGB", (8, 8), color))
    sample.export(folder / "sample.obj")
    (folder / "scene.yaml").write_text(SCENE)
    return folder / "scene.yaml"


def digests(path):
    scene = load_scene(path)
    settings = run_settings(str(path), [scene], 0, Pace.FAST, StackOptions())
    trial = PolicyTrial(key="", setup=WorldSetup(scene=scene), task=scene.tasks[0])
    return settings.suite_digest, mesh_digests(scene)["sample"], trial.digest


@pytest.mark.parametrize("change", [{"length_m": 0.071}, {"color": "blue"}])
def test_every_digest_follows_a_meshs_geometry_and_texture_but_not_its_path(tmp_path, change):
    original = digests(write_scene(tmp_path / "original"))
    shutil.copytree(tmp_path / "original", tmp_path / "copy")
    assert digests(tmp_path / "copy" / "scene.yaml") == original
    assert not set(digests(write_scene(tmp_path / "changed", **change))) & set(original)


def test_a_mesh_can_be_drawn_recorded_and_moved_by_a_fault(tmp_path):
    scene = load_scene(write_scene(tmp_path / "scene"))
    trial = list_trials([scene], ["shuffled"], ["edge-vla"], 1)[0]
    drawn = values_drawn(scene, trial.draw(0, ROBOT.gripper).setup)
    assert set(json.loads(json.dumps(drawn))["moved"]["sample"]) == {"at", "yaw_deg"}
    bodies = lay_out(scene)
    moved = draw_free_spot("sample", bodies, (0.1, 0.15), np.random.default_rng(0))
    assert (moved.bottom_z_m, moved.top_z_m) == pytest.approx((0, 0.05), abs=1e-3)


def test_a_mesh_has_a_reference_cycle_time_and_a_counted_goal_has_none(tmp_path):
    pytest.importorskip("roboplan")
    scene, times = load_scene(write_scene(tmp_path / "scene")), ReferenceCycleTimes(ROBOT)
    assert 3 < times.duration_s(scene, scene.tasks[0]) < 6
    assert times.duration_s(scene, scene.tasks[1]) is None
