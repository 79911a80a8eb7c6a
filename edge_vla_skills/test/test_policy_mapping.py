"""Mapping files, and what they make of observations and replies."""

import re
from pathlib import Path

import numpy as np
import pytest
from scripted_policy import write_mapping

from edge_vla_common.errors import ConfigurationError, EdgeVlaError, ErrorCode, InputError
from edge_vla_common.types.camera import Camera, Intrinsics
from edge_vla_common.types.chunks import FollowState
from edge_vla_common.types.motion import ArmState
from edge_vla_common.types.scene import CameraView, Scene, SupportSurface
from edge_vla_skills.policy.mapping import SHIPPED_FOLDER, load_mapping, load_policy, policy_name
from edge_vla_skills.policy.translation import Translator

JOINTS = load_policy(["openpi-ur5"], "").joints
STATE = FollowState(
    left_s=0.0,
    stamp_s=7.0,
    joint_names=JOINTS,
    joints_rad=np.arange(6.0),
    max_opening_m=0.08,
    arm=ArmState(
        moving=False,
        at_home=False,
        holding=False,
        gripper_width_m=0.06,
        tool_to_base=np.eye(4),
        body_spheres_m=np.empty((0, 4)),
    ),
)
SCENE = Scene(
    stamp_s=7.0,
    frame_id="base_link",
    views=(
        CameraView(
            camera=Camera(Intrinsics(640, 480, 600.0, 600.0, 319.5, 239.5), np.eye(4)),
            image=np.full((480, 640, 3), (200, 100, 50), np.uint8),
        ),
    ),
    surfaces=(SupportSurface(z_m=0.0),),
    entities=(),
)


def translator(folder, **changes):
    return Translator(load_mapping(write_mapping(folder, **changes)), JOINTS)


def test_a_caller_chooses_among_the_named_policies_and_gives_no_address(tmp_path):
    entries = [str(write_mapping(tmp_path)), "openpi-ur5@ws://127.0.0.1:9"]
    assert [policy_name(entries, each) for each in ("", "openpi-ur5")] == ["scripted", "openpi-ur5"]
    assert load_policy(entries, "").address == "ws://127.0.0.1:1"
    assert load_policy(entries, "openpi-ur5").address == "ws://127.0.0.1:9"
    for name in ("reference", entries[0], "scripted@ws://127.0.0.1:2", "ws://127.0.0.1:2"):
        with pytest.raises(InputError, match="Use scripted or openpi-ur5"):
            load_policy(entries, name)


@pytest.mark.parametrize(
    ("entries", "words"), [([""], "No policy"), (["a", "b/a.yaml"], "Two"), (["a"], "openpi-ur5")]
)
def test_a_bad_list_of_policies_is_explained(entries, words):
    with pytest.raises(ConfigurationError, match=words):
        load_policy(entries, "")


def test_the_shipped_mappings_and_the_manuals_example_load(tmp_path):
    page = (Path(__file__).parents[2] / "docs" / "models.md").read_text()
    (example := tmp_path / "example.yaml").write_text(
        re.findall(r"(?s)```yaml\n(format.*?)```", page)[0]
    )
    for path in (example, *SHIPPED_FOLDER.iterdir()):
        assert Translator(load_mapping(path), JOINTS).observation(
            "go", 0, SCENE, np.ones((480, 640), np.float32), STATE
        )


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"format": 2, "new": 1}, "Update Edge-VLA"),
        ({"address": "127.0.0.1:8000"}, "ws://HOST:PORT"),
        ({"address": "ws://127.0.0.1:port"}, "address"),
        ({"adress": "x"}, "did you mean 'address'"),
        ({"joints": ["a", "a"]}, "twice"),
        ({"joints": ["a", "b"]}, "the robot has shoulder_pan_joint"),
        ({"gripper": {"open": 1}}, "must differ"),
        ({"actions": {"rate_hz": 0}}, "rate_hz"),
        ({"observation": {"k": {"source": "constant"}}}, "needs a value"),
        ({"observation": {"k": {"source": "joints", "size": [8, 8]}}}, "takes no size"),
    ],
)
def test_a_bad_mapping_is_explained(tmp_path, changes, words):
    with pytest.raises(ConfigurationError, match=words):
        translator(tmp_path, **changes)


def test_the_ur5_outline_gets_its_keys():
    seen = Translator(load_policy(["openpi-ur5"], ""), JOINTS).observation(
        "go", 0, SCENE, None, STATE
    )
    assert list(seen) == ["base_rgb", "wrist_rgb", "joints", "gripper", "prompt"]
    assert (seen["base_rgb"][28:196] == (200, 100, 50)).all()
    assert not np.delete(seen["base_rgb"], np.s_[28:196], axis=0).any()
    assert (seen["wrist_rgb"].shape, seen["wrist_rgb"].any()) == ((224, 224, 3), False)
    assert (seen["gripper"].tolist(), seen["prompt"]) == ([0.25], "go")


def test_a_resized_view_keeps_its_geometry(tmp_path):
    keys = {name: {"source": name, "size": [200, 200]} for name in ("image", "depth", "intrinsics")}
    keys["image"]["channels_first"] = True
    image, depth_m = np.zeros_like(SCENE.image), np.ones((480, 640), np.float32)
    image[96:112, 480:496], depth_m[96:112, 480:496] = 255, 0.5
    seen = translator(tmp_path, observation=keys).observation(
        "", 0, SCENE.with_image(image), depth_m, STATE
    )
    x, y, z = seen["intrinsics"] @ SCENE.camera.intrinsics.backproject((487.5, 103.5), 0.5)
    for spot in (seen["image"][0] > 127, seen["depth"] == 0.5):
        assert np.argwhere(spot).mean(axis=0) == pytest.approx((y / z, x / z), abs=0.01)
    assert np.isnan(seen["depth"][:25]).all()


def test_joints_and_the_gripper_are_in_the_checkpoints_terms_both_ways(tmp_path):
    keys = {"state": {"source": "state"}, "mode": {"source": "constant", "value": [1, 2]}}
    order = [*JOINTS[1:], JOINTS[0]]
    other = translator(tmp_path, joints=order, observation=keys, gripper={"open": 1, "closed": -1})
    seen = other.observation("", 0, SCENE, None, STATE)
    assert (seen["state"].tolist(), seen["mode"].tolist()) == ([1, 2, 3, 4, 5, 0, 0.5], [1, 2])
    chunk = other.chunk({"actions": [seen["state"], seen["state"] * ([1] * 6 + [-1])]}, STATE)
    assert (chunk.positions_rad == STATE.joints_rad).all()
    assert chunk.grips.tolist() == [False, True]


@pytest.mark.parametrize(
    ("space", "wanted"),
    [("absolute", [2, 4]), ("delta", [7, 9]), ("increment", [7, 11]), ("velocity", [5.1, 5.3])],
)
def test_each_action_space_gives_positions(tmp_path, space, wanted):
    other = translator(tmp_path, actions={"space": space, "scale": 2, "horizon": 2})
    chunk = other.chunk({"actions": np.outer([1, 2, np.pi], np.ones(7))}, STATE)
    assert chunk.positions_rad[:, 5] == pytest.approx(wanted)
    assert (chunk.period_s, chunk.observed_s) == (0.05, 7.0)


@pytest.mark.parametrize(
    ("reply", "words"),
    [
        ({"action": 1}, "has no 'actions', but ['action']"),
        ({"actions": np.zeros((4, 32))}, "(4, 32)"),
        ({"actions": np.zeros((0, 7))}, "(0, 7)"),
        ({"actions": np.zeros((1, 4, 7))}, "(1, 4, 7)"),
        ({"actions": [[0] * 7, [0]]}, "unequal"),
        ({"actions": [["0"] * 7]}, "numbers"),
        ({"actions": None}, "numbers"),
        ({"actions": [[0] * 7, [0] * 6 + [np.inf]]}, "inf in row 1"),
    ],
)
def test_a_bad_reply_is_explained(tmp_path, reply, words):
    with pytest.raises(EdgeVlaError) as caught:
        translator(tmp_path).chunk(reply, STATE)
    assert caught.value.code is ErrorCode.BAD_POLICY_REPLY
    assert words in caught.value.message
