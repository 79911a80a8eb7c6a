"""A multi-step task in which one object is hidden until the arm has moved another."""

import json

from simulated_cell import edge_vla

SCENE = """
format: 1
objects:
  - {name: cube, shape: box, size: [0.035, 0.035, 0.035], at: [0.5, -0.18], color: [0, 0.1, 0.8]}
  - {name: lid, shape: box, size: [0.065, 0.065, 0.03], on_top_of: cube, color: [0.8, 0.05, 0.05]}
  - {name: bin, shape: bin, size: [0.18, 0.18, 0.05], at: [0.6, 0.2], color: [0.2, 0.2, 0.2]}
tasks:
  - instruction: clean up the table
    goals: [{object: lid, relation: in, target: bin}, {object: cube, relation: in, target: bin}]
"""


def test_clearing_the_table_includes_an_uncovered_object(tmp_path):
    (scene := tmp_path / "covered.yaml").write_text(SCENE)
    run = edge_vla("bench", scene, "--repeats", 1, "--fast", "--out", tmp_path / "out")
    assert run.returncode == 0, run.stderr
    (result,) = json.loads((tmp_path / "out" / "summary.json").read_text())["results"]
    assert result["successes"] == 1, run.stderr
    trial = json.loads((tmp_path / "out" / "trials.jsonl").read_text())
    assert (trial["result"]["outcome"], len(trial["result"]["steps"])) == ("done", 2)
