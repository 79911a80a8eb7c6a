"""The single-shot baseline, on boxes and cards seen through the simulator's camera model."""

import numpy as np
import pytest
from shapely.affinity import translate

from edge_vla_common.errors import ErrorCode
from edge_vla_common.geometry.transforms import yaw_rotation
from edge_vla_common.types.plan import Relation, Step, Task
from edge_vla_common.types.result import Outcome
from edge_vla_common.types.scene import CameraView, Entity, Mask, Scene, SupportSurface
from edge_vla_eval.bench.single_shot import SingleShot
from edge_vla_sim.worlds.cell import camera_at
from edge_vla_sim.worlds.scene import CameraMount

CORNERS = np.array([(-0.5, -0.5), (0.5, -0.5), (0.5, 0.5), (-0.5, 0.5)])


def block(entity_id, xy_m, size_m, yaw_deg=0.0, bottom_z_m=0.0):
    rotation = yaw_rotation(np.radians(yaw_deg))
    return Entity(
        id=entity_id,
        center_m=np.array([*xy_m, bottom_z_m + size_m[2] / 2]),
        rotation=rotation,
        size_m=np.array(size_m),
        footprint_m=CORNERS * size_m[:2] @ rotation[:2, :2].T + xy_m,
        points_m=np.zeros((0, 3)),
        pixel=(0, 0),
        mask=Mask((0, 0), np.ones((1, 1), bool)),
        picture=np.zeros((1, 1, 4), np.uint8),
    )


BOX = block(1, (0.55, -0.1), (0.05, 0.07, 0.06))
CARD = block(2, (0.4, 0.2), (0.11, 0.11, 0.0))


class Nodes:
    """Grounds every instruction to two entities, and records the motions that it is sent."""

    def __init__(self, *entities, pitch_deg=0.0, relation=Relation.ON):
        self.camera = camera_at(CameraMount(pitch_deg=pitch_deg).optical_to_base)
        self.entities, self.relation = entities or (BOX, CARD), relation
        self.depth_m = np.full((480, 640), np.nan, np.float32)
        self.pixels, pose = [], self.camera.optical_to_base
        for entity in self.entities[:2]:
            top_m = np.append(entity.center_m[:2], entity.top_z_m)
            x, y = self.camera.project(top_m).round().astype(int)
            self.depth_m[y - 5 : y + 5, x - 5 : x + 5] = (top_m - pose[:3, 3]) @ pose[:3, 2]
            self.depth_m[y, x] = np.nan
            self.pixels.append((x, y))
        self.observations, self.requests, self.pose, self.poses = 0, [], None, {}

    def observe(self):
        self.observations += 1
        scene = Scene(
            stamp_s=1,
            frame_id="base_link",
            views=(CameraView(camera=self.camera),),
            surfaces=(SupportSurface(z_m=0),),
            entities=self.entities,
        )
        return scene, self.depth_m

    def ground(self, instruction, scene):
        pixels = dict(zip(("object_px", "target_px"), self.pixels, strict=True))
        ids = {"object_id": 1, "target_id": 2}
        return (Step(task=Task.PLACE, object_name="", relation=self.relation, **ids, **pixels),)

    def run(self, request):
        self.requests.append(request)
        if request.tool_to_base is not None:
            self.pose = request.tool_to_base
        self.poses[request.primitive.value] = self.pose
        return 0.0

    def grasp_and_release_m(self):
        assert SingleShot(self).execute("go").outcome is Outcome.DONE
        return self.poses["close"][:3, 3], self.poses["open"][:3, 3]


def test_it_is_accurate_with_the_nominal_camera_pose():
    nodes = Nodes()
    grasp_m, release_m = nodes.grasp_and_release_m()
    assert grasp_m == pytest.approx(BOX.center_m - (0, 0, 0.005), abs=0.002)
    assert release_m[:2] == pytest.approx(CARD.center_m[:2], abs=0.002)
    assert 0 < release_m[2] - grasp_m[2] < 0.006
    assert list(nodes.poses)[-1] == "home"


def test_it_is_open_loop_and_gives_the_planner_no_obstacles():
    nodes = Nodes()
    nodes.grasp_and_release_m()
    assert nodes.observations == 1
    assert not any(request.scene.entities for request in nodes.requests)


@pytest.mark.parametrize("yaw_deg", [0, 30, 90, 135, -170])
def test_the_fingers_close_across_the_narrow_side_at_any_yaw(yaw_deg):
    box = block(1, (0.55, -0.1), (0.05, 0.12, 0.06), yaw_deg)
    nodes = Nodes(box, CARD)
    nodes.grasp_and_release_m()
    closing_axis = nodes.poses["close"][:3, 1]
    assert abs(closing_axis @ box.rotation[:, 0]) > np.cos(np.radians(1))
    assert nodes.poses["open"][:3, :3] == pytest.approx(nodes.poses["close"][:3, :3])


@pytest.mark.parametrize(("height_m", "bottom_z_m"), [(0.015, 0.0), (0.15, 0.0), (0.04, 0.05)])
def test_low_tall_and_stacked_objects_are_gripped_and_set_down_gently(height_m, bottom_z_m):
    box = block(1, (0.55, -0.1), (0.04, 0.04, height_m), bottom_z_m=bottom_z_m)
    grasp_m, release_m = Nodes(box, CARD).grasp_and_release_m()
    assert box.bottom_z_m < grasp_m[2] < box.top_z_m - 0.008
    assert box.top_z_m - grasp_m[2] < 0.05
    assert 0 < release_m[2] - (grasp_m[2] - bottom_z_m) < 0.006


def test_the_object_is_carried_above_the_tallest_thing():
    tower = block(3, (0.48, 0.05), (0.04, 0.04, 0.15))
    nodes = Nodes(BOX, CARD, tower)
    grasp_m, _ = nodes.grasp_and_release_m()
    for request in nodes.requests[3:5]:
        assert request.tool_to_base[2, 3] - grasp_m[2] > tower.top_z_m


@pytest.mark.parametrize("target", [CARD, block(2, (0.4, 0.2), (0.03, 0.03, 0.03), 20)])
@pytest.mark.parametrize("relation", [Relation.NEAR, Relation.LEFT_OF, Relation.RIGHT_OF])
def test_beside_leaves_a_gap_that_the_judge_accepts(target, relation):
    grasp_m, release_m = Nodes(BOX, target, relation=relation).grasp_and_release_m()
    assert 0.01 < translate(BOX.outline, *(release_m - grasp_m)[:2]).distance(target.outline) < 0.03


def test_it_trusts_the_nominal_camera_pose_and_reports_done_regardless():
    grasp_m, _ = Nodes(pitch_deg=8).grasp_and_release_m()
    assert abs(grasp_m[0] - BOX.center_m[0]) > 0.1


def test_left_is_as_in_the_image():
    nodes = Nodes(relation=Relation.LEFT_OF)
    _, release_m = nodes.grasp_and_release_m()
    assert nodes.camera.project(release_m)[0] < nodes.pixels[1][0] - 40


def test_without_depth_it_does_not_move():
    nodes = Nodes()
    nodes.depth_m[:] = np.nan
    assert SingleShot(nodes).execute("go").code is ErrorCode.NO_DEPTH
    assert not nodes.requests
