"""What a rehearsal copies, from a real perceiver's view of a table whose geometry is known."""

import sys
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import pytest
from PIL import Image

from edge_vla_agent.parameters import AgentParameters
from edge_vla_agent.skills.places import Places
from edge_vla_agent.skills.things import ToolPose
from edge_vla_common.config.parameters import parse_parameters
from edge_vla_common.geometry.transforms import transform_from_rpy
from edge_vla_common.ros import names
from edge_vla_common.types.camera import Camera
from edge_vla_common.types.scene import CameraView, SupportSurface
from edge_vla_perception.perceiver import Perceiver
from edge_vla_sim.worlds.body import Body
from edge_vla_sim.worlds.cell import WORK_AREA_M, camera_at
from edge_vla_sim.worlds.layout import lay_out, stand
from edge_vla_sim.worlds.scene_file import load_scene
from edge_vla_skills.programs.store import ProgramStore, SavedProgram
from edge_vla_tools.rehearsal.final_poses import describe_final_poses, final_poses_of
from edge_vla_tools.rehearsal.replica import build_replica
from edge_vla_tools.rehearsal.supervisor import copy_state, rehearsal_parameters
from edge_vla_tools.stack import NODE_PARAMETERS

sys.path.append(str(Path(__file__).parents[1] / "edge_vla_perception" / "test"))

from synthetic_table import BLUE, GREEN, OVERHEAD, Solid, card, glyph, open_bin, photograph, render

THINGS = {
    "card": card((0.38, -0.25), glyph("R"), yaw_deg=10),
    "base": Solid((0.55, -0.2), (0.08, 0.08, 0.03), yaw_deg=20),
    "top": Solid((0.55, -0.2), (0.04, 0.04, 0.04), BLUE, bottom=0.03),
    "can": Solid((0.4, 0.0), (0.05, 0.05, 0.07), GREEN, shape="cylinder"),
    "packet": Solid((0.62, 0.0), (0.05, 0.07, 0.04), photograph(1), yaw_deg=-25),
    "ball": Solid((0.58, 0.23), (0.05,) * 3, (220, 200, 30), shape="sphere", bottom=0.005),
}
FRAME = [*THINGS.values(), *open_bin((0.6, 0.25))]


@pytest.fixture(scope="module")
def seen():
    return Perceiver().perceive(render(FRAME), OVERHEAD)


@pytest.fixture(scope="module")
def replica(seen, tmp_path_factory):
    file = tmp_path_factory.mktemp("copy") / "copy.yaml"
    made = build_replica(seen, file)
    return replace(made, scene=load_scene(file))


def copy_of(replica, name):
    center_m = THINGS[name].to_base[:3, 3]
    bodies = lay_out(replica.scene).values()
    return min(bodies, key=lambda each: np.linalg.norm(each.center_m - center_m))


@pytest.mark.parametrize("name", [each for each in THINGS if each != "card"])
def test_shape_size_and_place_are_kept(replica, name):
    body, real = copy_of(replica, name), THINGS[name]
    assert body.thing.shape.value == real.shape
    assert body.size_m == pytest.approx(real.size, abs=0.004)
    assert body.center_m == pytest.approx(real.to_base[:3, 3], abs=0.004)
    assert (body.thing.image is not None) is (name == "packet")
    assert replica.differences == ()


@pytest.mark.parametrize("name", ["card", "packet"])
def test_a_texture_keeps_its_orientation(replica, name):
    thing, real = copy_of(replica, name).thing, THINGS[name]
    printed = np.asarray(Image.open(thing.image).resize((128, 128)))
    assert np.corrcoef(printed.ravel(), real.look.ravel())[0, 1] > 0.9
    assert thing.yaw_deg == pytest.approx(real.yaw_deg, abs=2)


def test_small_print_is_not_taken_for_a_shadow(tmp_path):
    label = np.full((128, 128, 3), (190, 215, 230), np.uint8)
    cv2.putText(label, "SOUP", (30, 72), cv2.FONT_HERSHEY_SIMPLEX, 0.8, (90, 100, 110), 2)
    can = Solid((0.5, 0.1), (0.065, 0.065, 0.04), label, shape="cylinder")
    made = build_replica(Perceiver().perceive(render([can]), OVERHEAD), tmp_path / "copy.yaml")
    assert made.scene.objects[0].image


def test_overlapping_objects_are_nudged_and_omissions_are_reported(seen, tmp_path):
    can = next(each for each in seen.entities if abs(each.center_m[0] - 0.4) < 0.01)

    def twin(number, shift_m):
        return replace(can, id=number, center_m=np.add(can.center_m, shift_m))

    entities = (can, twin(50, (0, 0.045, 0)), twin(51, (0.42, 0, 0)))
    entities += (replace(twin(52, (0.42, 0, 0.07)), support_id=51),)
    made = build_replica(replace(seen, entities=entities), tmp_path / "copy.yaml")
    assert sorted(made.ids.values()) == [can.id, 50]
    assert len(load_scene(tmp_path / "copy.yaml").objects) == 2
    assert [each.split(".")[0] for each in made.differences] == [
        "Thing 51 was left out",
        "Thing 52 was left out",
    ]


def test_a_box_on_its_side_or_tilted_is_copied_upright(seen, tmp_path):
    packet = next(each for each in seen.entities if abs(each.center_m[0] - 0.62) < 0.01)

    def copy_after_roll(roll_deg, size_m):
        roll = transform_from_rpy((0, 0, 0), np.radians((roll_deg, 0, 0)))[:3, :3]
        rolled = replace(packet, rotation=packet.rotation @ roll, size_m=size_m)
        return build_replica(replace(seen, entities=(rolled,)), tmp_path / "copy.yaml")

    on_its_side = copy_after_roll(90, packet.size_m[[0, 2, 1]])
    assert on_its_side.scene.objects[0].size == pytest.approx(THINGS["packet"].size, abs=0.004)
    assert on_its_side.differences == ()
    (difference,) = copy_after_roll(30, packet.size_m).differences
    assert "is tilted" in difference


def test_an_object_on_another_surface_is_left_out_and_reported(seen, tmp_path):
    can = next(each for each in seen.entities if abs(each.center_m[0] - 0.4) < 0.01)
    surfaces = (*seen.surfaces, SupportSurface(name="shelf", z_m=0.3))
    shelved = replace(can.moved(transform_from_rpy((0, 0, 0.3), (0, 0, 0))), surface="shelf")
    made = build_replica(replace(seen, surfaces=surfaces, entities=(shelved,)), tmp_path / "a.yaml")
    assert made.ids == {}
    assert "left out. It is on the shelf" in made.differences[0]


def parameters_for(live, replica):
    values = rehearsal_parameters({node: {} for node in NODE_PARAMETERS} | live, replica)
    return {node: parse_parameters(NODE_PARAMETERS[node], values[node], node) for node in values}


@pytest.mark.parametrize("yaw_deg", [0, 90, 180, -50])
def test_left_stays_left_and_the_whole_table_is_in_view(seen, tmp_path, yaw_deg):
    pose = transform_from_rpy((0.2, 0.1, 0.8), np.radians((170, 0, 90 + yaw_deg)))
    live = Camera(seen.camera.intrinsics, pose)
    made = build_replica(
        replace(seen, views=(CameraView(camera=live, image=seen.image),), entities=()),
        tmp_path / "copy.yaml",
    )
    camera = camera_at(made.scene.camera.optical_to_base)
    assert camera.rightward == pytest.approx(live.rightward, abs=0.01)
    x0, y0, x1, y1 = WORK_AREA_M
    pixels = camera.project([(x, y, 0.05) for x in (x0, x1) for y in (y0, y1)])
    assert ((pixels > 0) & (pixels < (640, 480))).all()
    configured = parameters_for({}, made)[names.PERCEPTION_NODE].camera_pose
    assert configured.optical_to_base == pytest.approx(camera.optical_to_base)


def test_a_fresh_perceiver_gives_the_live_ids(seen, tmp_path):
    def renumbered(number):
        return 100 - number if number else 0

    entities = tuple(
        replace(each, id=renumbered(each.id), support_id=renumbered(each.support_id))
        for each in seen.entities
    )
    made = build_replica(replace(seen, entities=entities), tmp_path / "copy.yaml")
    perceiver = Perceiver(parameters_for({}, made)[names.PERCEPTION_NODE])
    again = perceiver.perceive(render([*FRAME, Solid((0.38, 0.25))]), OVERHEAD)
    assert {each.id for each in again.entities} == {each.id for each in entities} | {100}
    for each in entities:
        assert again.entity(each.id).center_m == pytest.approx(each.center_m, abs=0.002)


def test_the_site_is_copied_and_the_hardware_is_not(replica):
    live = {
        names.CONTROL_NODE: {
            "robot": "ur5-pivot",
            "cell": "walls.yaml",
            "embodiment": "my_robot",
            "arm.driver": "action",
            "gripper.driver": "action",
            "confirm": True,
            "use_sim_time": False,
        },
        names.PERCEPTION_NODE: {"camera.trigger_topic": "", "table.z_m": -0.1},
        names.AGENT_NODE: {
            "programs.max_motions": 3,
            "state_folder": "mine",
            "event_sinks": ["my_uploader"],
        },
    }
    copied = parameters_for(live, replica)
    for node, kept in {
        names.CONTROL_NODE: {"robot": "ur5-pivot", "cell": "walls.yaml"},
        names.AGENT_NODE: {"programs.max_motions": 3, "records.enabled": False},
    }.items():
        assert copied[node] == parse_parameters(NODE_PARAMETERS[node], kept, node)
    perception = copied[names.PERCEPTION_NODE]
    assert (bool(perception.camera.trigger_topic), perception.table.z_m) == (True, 0)


def test_places_and_programs_are_copied_and_cannot_be_changed_from_there(tmp_path, monkeypatch):
    monkeypatch.delenv(names.STATE_VARIABLE, raising=False)
    live, copy = (AgentParameters(state_folder=str(tmp_path / each)) for each in ("live", "copy"))
    program = SavedProgram(description="Mine.", source="home()")
    Places(live).teach("tray", ToolPose(position_m=(0.5, 0, 0.2)), replace=False)
    ProgramStore(live).save("rest", program, replace=False)
    copy_state(live, tmp_path / "copy")
    assert ProgramStore(copy).read("rest") == program
    Places(copy).forget("tray")
    assert list(Places(live).all()) == ["tray"]


def test_final_poses_report_what_moved_toppled_or_is_held(replica):
    before = lay_out(replica.scene)
    can, packet, top, ball = (copy_of(replica, each) for each in ("can", "packet", "top", "ball"))
    lifted = stand(top.thing, (0.5, 0.1), 0.2)
    after = before | {
        can.thing.name: Body(can.thing, transform_from_rpy((0.4, 0.05, 0.025), (1.57, 0, 0))),
        packet.thing.name: stand(packet.thing, THINGS["card"].at),
        top.thing.name: lifted,
    }
    final_poses = final_poses_of(before, after, replica.ids, lifted.center_m)
    told = describe_final_poses(final_poses)
    ids = {name: replica.ids[copy_of(replica, name).thing.name] for name in THINGS}
    assert f"Thing {ids['can']} ended toppled at" in told
    assert f"Thing {ids['packet']} ended on or in thing {ids['card']}." in told
    assert f"Thing {ids['top']} ended in the hand." in told
    assert told.count("Thing ") == 3
    (in_bin,) = (each for each in final_poses if each.id == ids["ball"])
    assert in_bin.rests_on == replica.ids[ball.thing.on_top_of]
