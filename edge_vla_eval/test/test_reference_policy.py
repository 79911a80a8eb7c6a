"""The reference policy and its server, with colours in place of SigLIP2 and an ideal arm."""

import threading
from urllib.request import ProxyHandler, build_opener

import numpy as np
import pytest
from websockets.exceptions import ConnectionClosed, InvalidStatus
from websockets.sync.client import connect

from edge_vla_common.cancellation import CancelToken
from edge_vla_common.errors import InputError
from edge_vla_common.geometry.transforms import transform_from_rpy
from edge_vla_control.model.kinematics import Kinematics
from edge_vla_control.model.limits import Limits
from edge_vla_description.profile import load_robot_profile
from edge_vla_eval.reference_policy.action_selection import ActionSelector
from edge_vla_eval.reference_policy.observation import KEYS, read_observation
from edge_vla_eval.reference_policy.policy import HORIZON, ReferencePolicy, Session
from edge_vla_eval.reference_policy.scripted_motion import RATE_HZ
from edge_vla_eval.reference_policy.server import address_of, listening
from edge_vla_skills.policy.client import PolicyClient
from edge_vla_skills.policy.codec import pack, unpack
from edge_vla_skills.policy.mapping import load_policy

ROBOT = load_robot_profile("ur5")
KINEMATICS = Kinematics(ROBOT)
HOME = np.array(ROBOT.home_rad)
FOCAL_PX, SIDE_M = 330.0, 0.05
COLOURS = ("red", "green", "blue")
TABLE = {"red": (0.45, -0.2), "green": (0.6, 0.0), "blue": (0.42, 0.2)}


class ColourEncoder:
    """Three axes for the colours, and one for each kind of motion."""

    def __init__(self):
        self.pictures = 0

    def encode_pictures(self, pictures):
        self.pictures += len(pictures)
        colours = [each[each.shape[0] // 2, each.shape[1] // 2].argmax() for each in pictures]
        return np.eye(7, dtype=np.float32)[colours]

    def encode_phrases(self, phrases):
        words = (*COLOURS, "pick", "on", "in", "next")
        return np.array([[w in phrase.split() for w in words] for phrase in phrases], np.float32)


def observation(prompt, joints=HOME, opening_m=0.085, table=TABLE):
    image = np.full((240, 320, 3), (170, 150, 120), np.uint8)
    depth = np.ones((240, 320), np.float32)
    scale = FOCAL_PX / (1 - SIDE_M)
    for colour, (x, y) in table.items():
        row, column, half = round(120 + (x - 0.5) * scale), round(160 + y * scale), 9
        window = np.s_[row - half : row + half, column - half : column + half]
        image[window], depth[window] = 30 + 190 * np.eye(3)[COLOURS.index(colour)], 1 - SIDE_M
    return {
        "image": image,
        "depth": depth,
        "intrinsics": np.array([[FOCAL_PX, 0, 159.5], [0, FOCAL_PX, 119.5], [0, 0, 1]]),
        "camera_pose": transform_from_rpy((0.5, 0, 1), np.radians((180, 0, 90))),
        "joints": np.array(joints),
        "gripper": np.array([1 - opening_m / 0.085]),
        "prompt": prompt,
    }


@pytest.fixture(scope="module")
def reference():
    return ReferencePolicy(ROBOT, ActionSelector(ColourEncoder()))


class Arm:
    """Follows the first rows of each chunk, and records where its fingers close and open."""

    def __init__(self, reference, rows_used=HORIZON):
        self.session, self.rows_used = Session(reference), rows_used
        self.joints, self.closed, self.changes, self.path = HOME, False, [], [HOME]

    def step(self, prompt, table=TABLE):
        seen = observation(prompt, self.joints, SIDE_M if self.closed else 0.085, table)
        actions, self.note = self.session.act(read_observation(seen, ROBOT))
        assert actions.shape == (HORIZON, 7)
        before = self.joints, self.closed
        for *joints, gripper in actions[: self.rows_used]:
            self.joints = np.array(joints)
            self.path.append(self.joints)
            if (gripper > 0.5) != self.closed:
                self.closed = not self.closed
                self.changes.append(KINEMATICS.tool_pose(self.joints)[:3, 3])
        return not np.allclose(before[0], self.joints, atol=1e-6) or before[1] != self.closed

    def run(self, prompt, table=TABLE):
        assert not all(self.step(prompt, table) for _ in range(40))
        return self


@pytest.mark.parametrize("rows_used", [HORIZON, 3])
def test_the_policy_stacks_what_is_named_first_on_what_is_named_last_and_goes_home(
    reference, rows_used
):
    arm = Arm(reference, rows_used).run("put the blue thing on the red one")
    grasp, release = arm.changes
    assert grasp == pytest.approx((*TABLE["blue"], 0.02), abs=0.01)
    assert release == pytest.approx((*TABLE["red"], 0.07), abs=0.01)
    assert arm.joints == pytest.approx(HOME)
    speeds = np.abs(np.diff(arm.path, axis=0)) * RATE_HZ
    assert (speeds <= Limits.of(ROBOT).velocity_rad_s).all()


def test_a_pick_ends_with_the_thing_held_up(reference):
    arm = Arm(reference).run("pick up the green thing")
    tool_m = KINEMATICS.tool_pose(arm.joints)[:3, 3]
    assert arm.closed
    assert tool_m[:2] == pytest.approx(TABLE["green"], abs=0.01)
    assert tool_m[2] > 0.1


def test_a_new_prompt_an_arm_moved_or_a_changed_scene_starts_an_episode(reference):
    prompt, left = "put the red thing next to the green one", {**TABLE, "red": (0.55, -0.06)}
    arm = Arm(reference)
    for _ in range(3):
        arm.step(prompt)
    assert not arm.step(prompt, left)
    assert not arm.step(prompt, left)
    assert arm.step(prompt, TABLE)

    arm.joints, arm.closed, arm.changes = HOME, False, []
    for _ in range(2):
        arm.step(prompt, {**TABLE, "red": (0.35, -0.25)})
    assert arm.changes[0][:2] == pytest.approx((0.35, -0.25), abs=0.01)

    arm = Arm(reference, rows_used=2)
    arm.step("pick up the red thing")
    assert arm.run("pick up the blue thing").changes[0][:2] == pytest.approx(
        TABLE["blue"], abs=0.01
    )


def test_the_policy_stands_still_at_a_bare_table_and_never_drops_what_it_finds_in_its_hand(
    reference,
):
    arm = Arm(reference)
    assert not arm.step("pick up the red thing", {})
    assert "nothing to lift" in arm.note
    arm.closed = True
    assert not arm.step("pick up the blue thing")


def test_a_picture_is_encoded_once():
    encoder = ColourEncoder()
    reference = ReferencePolicy(ROBOT, ActionSelector(encoder))
    for prompt in ("put the red thing on the blue one", "put the blue thing on the green one"):
        Arm(reference).step(prompt)
    assert encoder.pictures <= len(TABLE)


@pytest.fixture(scope="module")
def address(reference):
    with listening(reference, 0) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield address_of(server)


def test_our_client_and_the_shipped_mapping_fit_the_server(address):
    mapping = load_policy([f"reference@{address}"], "")
    client = PolicyClient(mapping)
    reply = client.infer(observation("pick up the red thing"), CancelToken())
    client.close()
    assert set(mapping.observation) == set(KEYS)
    assert reply["actions"].shape == (mapping.actions.horizon, 7)
    assert client.metadata["rate_hz"] == mapping.actions.rate_hz
    assert reply["server_timing"]["infer_ms"] > 0


def test_the_policy_answers_a_health_check_but_no_web_page(address):
    url = f"{address.replace('ws', 'http', 1)}/healthz"
    with build_opener(ProxyHandler({})).open(url, timeout=10) as response:
        assert response.status == 200
    with pytest.raises(InvalidStatus, match="403"):
        connect(address, origin="https://example.com", proxy=None)


def test_a_port_in_use_is_named(reference, address):
    port = int(address.rsplit(":", 1)[1])
    with pytest.raises(InputError, match=f"{port}.*--port"), listening(reference, port):
        pass


@pytest.mark.parametrize(
    ("message", "complaint"),
    [
        ("hello", "binary frame"),
        (b"\xc1", ""),
        (pack({"prompt": "go"}), "lacks image, depth"),
        (pack({**observation("go"), "joints": np.full(6, np.nan)}), "'joints' must be 6 finite"),
        (pack({**observation("go"), "gripper": "wide"}), "'gripper' must be"),
        (pack({**observation("go"), "image": np.zeros((3, 240, 320), np.uint8)}), "'image' must"),
        (pack({**observation("go"), "depth": np.ones((224, 224))}), "aligned"),
        (pack({**observation("go"), "camera_pose": np.zeros((4, 4))}), "rigid"),
        (pack(observation(" ")), "empty"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_observation_gets_a_text_frame_and_code_1011(address, message, complaint):
    with connect(address, max_size=None, proxy=None) as connection:
        assert "observation_keys" in unpack(connection.recv(10))
        connection.send(message)
        assert complaint in connection.recv(10)
        with pytest.raises(ConnectionClosed, match="1011"):
            connection.recv(10)
