"""What every installed grasp generator must do, alone and behind the real planner."""

import numpy as np
import pytest
from control_rig import Rig, profile_of
from control_scenes import (
    arc,
    box_and_card,
    card,
    grasp_request,
    on_surface,
    scene_of,
    step_of,
    thing,
)

from edge_vla_common.config.plugins import load_plugin, plugin_names
from edge_vla_common.errors import EdgeVlaError, ErrorCode
from edge_vla_common.geometry.transforms import invert, transform_points
from edge_vla_common.protocols.grasp_generator import ENTRY_POINT_GROUP
from edge_vla_common.types.motion import MotionPrimitive
from edge_vla_common.types.scene import SupportSurface
from edge_vla_control.grasping.proposals import propose_grasps
from edge_vla_control.parameters import installed_planner

HERE = (0.45, -0.2)
SHELF = SupportSurface(name="shelf", z_m=0.15)
ENTITIES = {
    "box": thing(1, HERE, yaw=0.4),
    "can": thing(1, HERE, (0.06, 0.06, 0.1), "cylinder"),
    "banana": arc(1, (0.4, -0.2), yaw=0.5),
    "box on a shelf": on_surface(thing(1, HERE), SHELF),
}


@pytest.fixture(scope="module", params=plugin_names(ENTRY_POINT_GROUP))
def name(request):
    return request.param


@pytest.fixture(scope="module")
def generator(name):
    return load_plugin(ENTRY_POINT_GROUP, name)()


def request_for(entity, robot="ur5"):
    return grasp_request(scene_of(entity, surfaces=[SHELF]), entity, profile_of(robot).gripper)


@pytest.fixture(
    params=[(kind, robot) for kind in ENTITIES for robot in ("ur5", "ur5-pivot")], ids=str
)
def asked(request):
    kind, robot = request.param
    return request_for(ENTITIES[kind], robot)


def test_grasps_are_valid_and_ranked(generator, asked):
    scores = [grasp.score for grasp in propose_grasps(generator, asked)]
    assert scores == sorted(scores, reverse=True)


def test_the_fingers_close_on_the_entitys_points_at_the_stated_width(generator, asked):
    finger = asked.gripper.finger
    for grasp in generator.generate(asked):
        x, y, z = transform_points(invert(grasp.tool_to_base), asked.entity.points_m).T
        between = y[(np.abs(x) < finger.width_m / 2) & (z > -finger.length_m) & (z < 0.005)]
        assert np.ptp(between) == pytest.approx(grasp.width_m, abs=0.012)
        assert np.abs(between).max() < grasp.opening_m / 2


def test_the_gripper_meets_neither_the_entity_nor_its_surface_on_the_way_in(generator, asked):
    finger, palm_m = asked.gripper.finger, np.array(asked.gripper.palm_size_m)
    for grasp in generator.generate(asked):
        for back_m in np.linspace(0, 0.1, 11):
            points_m = asked.entity.points_m + back_m * grasp.approach
            x, y, z = np.abs(local := transform_points(invert(grasp.tool_to_base), points_m)).T
            in_fingers = (x < finger.width_m / 2) & (z < finger.length_m) & (local[:, 2] < 0)
            in_fingers &= (
                np.abs(y - (grasp.opening_m + finger.thickness_m) / 2) < finger.thickness_m / 2
            )
            palm_center_m = (0, 0, -finger.length_m - palm_m[2] / 2)
            assert not in_fingers.any()
            assert not (np.abs(local - palm_center_m) < palm_m / 2).all(axis=1).any()
        assert grasp.tip_m[2] >= asked.entity.bottom_z_m + asked.fingertip_clearance_m - 1e-9


@pytest.mark.parametrize("entity", [thing(1, HERE, (0.2, 0.2, 0.2)), card(1, HERE)])
def test_what_the_gripper_cannot_hold_is_refused_by_name(generator, entity):
    with pytest.raises(EdgeVlaError, match=r"\bit\b") as caught:
        generator.generate(request_for(entity))
    assert caught.value.code is ErrorCode.NOT_GRASPABLE


def test_the_node_picks_with_the_generator_that_its_parameter_names(name, generator):
    pytest.importorskip("rclpy")
    pytest.importorskip(installed_planner())
    from control_bench import running_bench

    from edge_vla_common.ros import conversions, primitives

    scene = box_and_card()
    grasps = generator.generate(grasp_request(scene, scene.entity(1), profile_of("ur5").gripper))
    goal = {
        "scene": conversions.scene_to_message(scene),
        "step": conversions.step_to_message(step_of()),
    }
    for bench in running_bench(grasp_generator=name):
        result = bench.run("pick", dry_run=True, **goal)
    assert result.code == ErrorCode.OK, result.message
    planned = primitives.pose_from_message(result.planned_tool_pose[0])
    assert any(np.allclose(planned, grasp.tool_to_base, atol=1e-4) for grasp in grasps)


def test_a_box_is_moved_onto_a_card_with_its_grasp(name):
    pytest.importorskip(installed_planner())
    rig, scene = Rig(grasp_generator=name), box_and_card()
    pick, place = (
        rig.run(each, scene, step_of()) for each in (MotionPrimitive.PICK, MotionPrimitive.PLACE)
    )
    motion = place.reached_tool_to_base @ invert(pick.reached_tool_to_base)
    moved = scene.entity(1).moved(motion)
    assert moved.center_m == pytest.approx((0.55, 0.25, 0.033), abs=0.004)
    assert moved.rotation[2, 2] == pytest.approx(1, abs=1e-3)
