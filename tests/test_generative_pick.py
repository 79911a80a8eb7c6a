"""A scripted server that answers as Qwen does drives a whole pick. This tests plumbing only."""

import sys
from pathlib import Path

import pytest
from simulated_cell import running_cell

from edge_vla_agent.client import Outcome
from edge_vla_agent.records import RecordStore
from edge_vla_sim.worlds.layout import lay_out
from edge_vla_sim.worlds.scene_file import load_scene

sys.path.append(str(Path(__file__).parents[1] / "edge_vla_reasoning" / "test"))

from vlm_mock_server import MockServer, points_at, qwen_box


@pytest.mark.parametrize(
    ("camera_size", "reply", "robot"),
    [((640, 480), points_at, "ur5-pivot"), ((1280, 720), qwen_box, "ur5")],
)
def test_a_scripted_model_drives_a_pick(tmp_path, camera_size, reply, robot):
    bodies, pixels = lay_out(load_scene("glyphs")), {}

    def model(asked):
        return reply(pixels[asked.text.split("Description: ")[1]], camera_size=camera_size)(asked)

    with (
        MockServer(model) as server,
        running_cell(
            tmp_path,
            scene="glyphs",
            robot=robot,
            camera_size=camera_size,
            model="qwen2.5-vl-3b-vllm",
            endpoint=server.endpoint,
        ) as cell,
    ):
        seen = cell.client.observe()
        assert seen.image.shape[1::-1] == camera_size
        pixels |= {name: seen.camera.project(bodies[name].center_m) for name in ("coffee box", "X")}
        result, verdict = cell.trial("move coffee box to X")
    assert result.outcome is Outcome.DONE, result.message
    assert verdict.success, verdict.causes
    assert (len(server.read), len(server.asked)) == (1, 2)
    (record,) = RecordStore(tmp_path / "records")  # Beside the logs, not among the user's.
    # One reply reads the words, two point, and one confirms that the box is for coffee.
    assert (record.log.goal_id, len(record.log.grounding.model_replies)) == (result.goal_id, 4)
