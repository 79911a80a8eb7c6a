"""The whole stack picks a curved, textured mesh in Gazebo, and the judge confirms it."""

import sys
from pathlib import Path

from simulated_cell import running_cell

from edge_vla_agent.client import Outcome
from edge_vla_sim.evaluation.watcher import TaskWatcher
from edge_vla_sim.worlds.scene_file import load_scene

sys.path.append(str(Path(__file__).parents[1] / "edge_vla_sim" / "test"))

from generated_meshes import arc, write_textured

SCENE = """
format: 1
objects:
  - {name: banana, mesh: my scans/textured.obj, at: [0.45, -0.15], yaw_deg: 30, mass: 0.07}
  - {name: bin, shape: bin, size: [0.24, 0.24, 0.06], at: [0.58, 0.23], color: [0.2, 0.2, 0.3]}
tasks:
  - instruction: put the yellow object in the bin
    goals: [{object: banana, relation: in, target: bin}]
"""


def test_a_curved_mesh_is_put_in_a_bin(tmp_path):
    off_centre = arc().apply_translation((0.3, -0.2, 0.1))
    write_textured(off_centre, tmp_path / "my scans", color=(235, 205, 30))
    path = tmp_path / "scene.yaml"
    path.write_text(SCENE)
    scene = load_scene(path)
    (task,) = scene.tasks
    with (
        running_cell(tmp_path / "logs", scene=str(path)) as cell,
        TaskWatcher(scene, task, cell.simulator.status().robot) as watcher,
    ):
        result = cell.client.execute(task.instruction)
        verdict = watcher.verdict()
    assert result.outcome is Outcome.DONE, result.message
    assert verdict.success, verdict.causes
