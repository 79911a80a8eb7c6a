import numpy as np
import pytest

from edge_vla_common.errors import ErrorCode
from edge_vla_common.types.plan import Relation, Step, Task
from edge_vla_common.types.result import Outcome
from edge_vla_common.types.scene import CameraView, Scene, SupportSurface
from edge_vla_eval.bench.single_shot import SingleShot
from edge_vla_sim.worlds.cell import camera_at
from edge_vla_sim.worlds.world_setup import CameraMount

TOP_M, CARD_M = np.array([0.55, -0.1, 0.06]), np.array([0.4, 0.2, 0.0])


class Nodes:
    """Shows two points through a pitched camera, and notes where the fingers close and open."""

    def __init__(self, pitch_deg=0.0, relation=Relation.ON):
        self.camera = camera_at(CameraMount(pitch_deg=pitch_deg).optical_to_base)
        self.relation = relation
        self.depth_m = np.full((480, 640), np.nan, np.float32)
        self.pixels = [tuple(self.camera.project(p).round().astype(int)) for p in (TOP_M, CARD_M)]
        pose = self.camera.optical_to_base
        for (x, y), point in zip(self.pixels, (TOP_M, CARD_M), strict=True):
            self.depth_m[y - 5 : y + 5, x - 5 : x + 5] = (point - pose[:3, 3]) @ pose[:3, 2]
            self.depth_m[y, x] = np.nan
        self.tip_m, self.tips_m = None, {}

    def look(self):
        scene = Scene(
            stamp_s=1,
            frame_id="base_link",
            views=(CameraView(camera=self.camera),),
            surfaces=(SupportSurface(z_m=0),),
            entities=(),
        )
        return scene, self.depth_m

    def ground(self, instruction, scene):
        pixels = dict(zip(("object_px", "target_px"), self.pixels, strict=True))
        return (
            Step(task=Task.PLACE, object_id=1, object_name="", relation=self.relation, **pixels),
        )

    def run(self, request):
        if request.tool_to_base is not None:
            self.tip_m = request.tool_to_base[:3, 3]
        self.tips_m[request.primitive.value] = self.tip_m
        return 0.0


def test_with_the_camera_in_place_it_is_accurate():
    nodes = Nodes()
    assert SingleShot(nodes).execute("go").outcome is Outcome.DONE
    grasp_m, release_m = nodes.tips_m["close"], nodes.tips_m["open"]
    assert grasp_m == pytest.approx(TOP_M - (0, 0, 0.025), abs=0.002)
    assert release_m[:2] == pytest.approx(CARD_M[:2], abs=0.002)
    assert 0 < release_m[2] - grasp_m[2] < 0.006
    assert list(nodes.tips_m)[-1] == "home"


def test_it_trusts_the_nominal_pose_and_says_done_regardless():
    nodes = Nodes(pitch_deg=8)
    assert SingleShot(nodes).execute("go").outcome is Outcome.DONE
    assert abs(nodes.tips_m["close"][0] - TOP_M[0]) > 0.1


def test_left_is_as_in_the_image():
    nodes = Nodes(relation=Relation.LEFT_OF)
    SingleShot(nodes).execute("go")
    assert nodes.camera.project(nodes.tips_m["open"])[0] < nodes.pixels[1][0] - 40


def test_without_depth_it_does_not_move():
    nodes = Nodes()
    nodes.depth_m[:] = np.nan
    assert SingleShot(nodes).execute("go").code is ErrorCode.NO_DEPTH
    assert not nodes.tips_m
