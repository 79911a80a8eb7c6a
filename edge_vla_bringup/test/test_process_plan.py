import os

import pytest
import yaml
from pydantic import Field

from edge_vla_bringup.domain import claim_stack, current_domain, private_domain
from edge_vla_bringup.options import StackOptions
from edge_vla_bringup.parameter_files import validate_parameters
from edge_vla_bringup.processes import ProcessPlan
from edge_vla_common.config.files import validate
from edge_vla_common.config.parameters import Parameters
from edge_vla_common.errors import EdgeVlaError


class Control(Parameters):
    planner: str = Field(default="roboplan", description="Planner.")
    speed: float = Field(default=1.0, le=1, description="Speed.")


THIN_PARTS = {"gripper.empty_below_m": 0.0015, "planning.thin_part_clearance_fraction": 0.3}


def write(folder, text, name="a.yaml"):
    (folder / name).write_text(text)
    return folder / name


def given_to(node, folder, defaults=None, **options):
    ProcessPlan(StackOptions(**options), folder, defaults).processes()
    return yaml.safe_load((folder / f"{node}.params.yaml").read_text())["/**"]["ros__parameters"]


def test_arguments_beat_files_which_beat_defaults(tmp_path):
    first = write(tmp_path, "control: {ros__parameters: {planner: a, arm: {x: 1, y: 2}}}")
    second = write(tmp_path, "/**: {ros__parameters: {arm.y: 3}}", "b.yaml")
    defaults = {"control": {"planner": "moveit"}}
    assert given_to("control", tmp_path, defaults)["planner"] == "moveit"
    layered = given_to("control", tmp_path, defaults, params_file=f"{first},{second}")
    assert layered == {
        "planner": "a",
        "arm.x": 1,
        "arm.y": 3,
        "use_sim_time": True,
        "simulated": True,
        **THIN_PARTS,
    }
    argued = given_to("control", tmp_path, defaults, params_file=first, planner="roboplan")
    assert argued["planner"] == "roboplan"


def test_only_the_nodes_that_need_it_follow_the_simulated_clock(tmp_path):
    assert not given_to("reasoning", tmp_path, use_sim_time=True)["use_sim_time"]
    assert not given_to("control", tmp_path, sim=False)["use_sim_time"]
    assert given_to("control", tmp_path, sim=False, use_sim_time=True)["use_sim_time"]


def test_the_simulator_gets_the_robot_that_control_gets(tmp_path, monkeypatch):
    file = write(tmp_path, "control: {ros__parameters: {robot: ur5-pivot}}")
    (tmp_path / "-odd name.yaml").write_text("format: 1")
    monkeypatch.chdir(tmp_path)
    options = StackOptions(params_file=file, scene="-odd name.yaml")
    simulator = ProcessPlan(options, tmp_path).processes()[0]
    assert simulator.arguments == ("--scene=-odd name.yaml", "--robot=ur5-pivot")


def test_perception_and_control_get_the_same_surfaces(tmp_path):
    file = write(tmp_path, "perception: {ros__parameters: {surfaces: mine.yaml}}")
    for node in ("perception", "control"):
        assert given_to(node, tmp_path, scene="shelving")["surfaces"].endswith("tote.yaml")
        assert (
            given_to(node, tmp_path, scene="shelving", params_file=file)["surfaces"] == "mine.yaml"
        )
        assert "surfaces" not in given_to(node, tmp_path, scene="showcase")


def test_perception_is_told_of_a_scenes_oblique_camera_but_not_of_its_offset(tmp_path):
    scene = str(write(tmp_path, "{format: 1, camera: {view: oblique, pitch_deg: 5}}", "s.yaml"))
    assert given_to("perception", tmp_path, scene=scene)["camera_pose.rpy_deg"] == [-135, 0, 90]
    assert "camera_pose.rpy_deg" not in given_to("perception", tmp_path, scene="calibration")
    file = write(tmp_path, "perception: {ros__parameters: {camera_pose.rpy_deg: [1, 2, 3]}}")
    given = given_to("perception", tmp_path, scene=scene, params_file=file)
    assert given["camera_pose.rpy_deg"] == [1, 2, 3]


def test_a_real_arm_is_never_started_beside_the_simulator(tmp_path):
    assert given_to("control", tmp_path, params_file="ur", sim=False)["arm.driver"] == "action"
    with pytest.raises(EdgeVlaError, match="real arm"):
        given_to("control", tmp_path, params_file="ur")


def test_only_the_simulator_grips_thin_parts_by_default(tmp_path):
    assert THIN_PARTS.items() <= given_to("control", tmp_path).items()
    assert THIN_PARTS.keys().isdisjoint(given_to("control", tmp_path, sim=False))
    file = write(tmp_path, "control: {ros__parameters: {gripper: {empty_below_m: 0.004}}}")
    assert given_to("control", tmp_path, params_file=file)["gripper.empty_below_m"] == 0.004


def test_a_real_arm_is_slow_until_a_file_says_otherwise(tmp_path):
    assert given_to("control", tmp_path, sim=False)["speed_scale"] == 0.1
    assert given_to("control", tmp_path, sim=False)["gripper.stall_time_s"] == 0.3
    assert "speed_scale" not in given_to("control", tmp_path)
    file = write(tmp_path, "control: {ros__parameters: {speed_scale: 1.0}}")
    assert given_to("control", tmp_path, sim=False, params_file=file)["speed_scale"] == 1.0


@pytest.mark.parametrize("key", ["control", "/cell/control", "/**/control", "/*/control", "/**"])
def test_node_names_match_as_in_ros(tmp_path, key):
    file = write(tmp_path, f"'{key}': {{ros__parameters: {{speed: 0.5}}}}")
    options = StackOptions(params_file=file, namespace="cell")
    assert validate_parameters(options, {"control": Control})["control"].speed == 0.5


def test_a_wildcard_may_hold_the_parameters_of_other_nodes(tmp_path):
    options = StackOptions(params_file=write(tmp_path, "/**: {ros__parameters: {other: 1}}"))
    assert validate_parameters(options, {"control": Control}) == {"control": Control()}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("speed: 0.5", "ros__parameters"),
        ("ros__parameters: {speed: 0.5}", "node's name"),
        ("control: {ros_parameters: {speed: 0.5}}", "two underscores"),
        ("control: {ros__parameters: {speed: }}", "'speed' in the parameter file"),
        ("control: {ros__parameters: {speed: [1, a]}}", "list of one of these"),
        ("control: {ros__parameters: {sped: 0.5}}", "did you mean 'speed'"),
        ("control: {ros__parameters: {speed: 2}}", "speed: must be 1 or less"),
        ("/other/control: {ros__parameters: {speed: 0.5}}", "is for /other/control"),
        ("agent: {ros__parameters: {}}\ncontrl: {ros__parameters: {a: 1}}", "mean 'control'"),
    ],
)
def test_a_bad_parameter_file_is_explained(tmp_path, text, message):
    options = StackOptions(params_file=write(tmp_path, text))
    with pytest.raises(EdgeVlaError, match=message):
        validate_parameters(options, {"control": Control})


@pytest.mark.parametrize(
    "arguments", [{"nodes": "reasonin"}, {"namespace": "a b"}, {"camera_size": "big"}, {"sim": "x"}]
)
def test_a_bad_argument_is_named(arguments):
    with pytest.raises(EdgeVlaError, match=next(iter(arguments))):
        validate(StackOptions, arguments, "launch argument")


def test_private_domains_differ_and_ignore_the_users_discovery_settings(monkeypatch):
    monkeypatch.setenv("ROS_STATIC_PEERS", "127.0.0.1")
    before = dict(os.environ)
    with private_domain() as first:
        partition = os.environ["GZ_PARTITION"]
        with private_domain() as second:
            assert current_domain() == second != first
            assert os.environ["GZ_PARTITION"] != partition
            assert "ROS_STATIC_PEERS" not in os.environ
    assert dict(os.environ) == before


def test_stacks_share_a_domain_only_if_their_names_differ():
    with private_domain():
        claims = claim_stack(StackOptions(nodes="control"))
        claims += claim_stack(StackOptions(nodes="reasoning", sim=False))
        claims += claim_stack(StackOptions(namespace="other", sim=False))
        with pytest.raises(EdgeVlaError, match="with the simulator"):
            claim_stack(StackOptions(namespace="third"))
        for claim in claims:
            claim.close()
        for claim in claim_stack(StackOptions()):
            claim.close()
