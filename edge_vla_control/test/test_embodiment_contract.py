"""What every installed embodiment must do. Each is selected by the control node's parameter."""

import pytest

from edge_vla_control.parameters import installed_planner

pytest.importorskip("rclpy")
pytest.importorskip(installed_planner())

from contextlib import contextmanager
from types import SimpleNamespace

import numpy as np
from control_bench import FAR_POSE, Bench
from control_rig import profile_of
from control_ros import DEADLINE_S, eventually, private_namespace
from control_scenes import box_and_card, step_of
from rclpy.node import Node
from std_srvs.srv import Trigger

from edge_vla_common.config.plugins import load_plugin, plugin_names
from edge_vla_common.errors import ErrorCode
from edge_vla_common.protocols.embodiment import ENTRY_POINT_GROUP, EmbodimentContext
from edge_vla_common.ros import conversions, names, primitives, qos
from edge_vla_common.ros.spinning import private_context, spinning
from edge_vla_common.ros.threads import on_executor
from edge_vla_common.types.embodiment import BodyFeatures, Capability
from edge_vla_control import node as control_node
from edge_vla_control.parameters import ControlParameters
from edge_vla_control.safety.interlock import Interlock
from edge_vla_interfaces import msg

PROFILE = profile_of("ur5")
NEEDS = {
    "home": {Capability.ARM},
    "open": {Capability.ARM, Capability.GRIPPER},
    "pick": {Capability.ARM, Capability.GRIPPER},
}


@pytest.fixture(scope="module", params=plugin_names(ENTRY_POINT_GROUP))
def name(request):
    return request.param


def create(name, node):
    context = EmbodimentContext(
        node=node,
        parameters=ControlParameters().model_dump(mode="json"),
        load_profile=lambda: PROFILE,
        safety=Interlock(lambda _: None),
    )
    return load_plugin(ENTRY_POINT_GROUP, name)(context)


@pytest.fixture
def node():
    with private_context() as context:
        node = Node("body", context=context, namespace=private_namespace())
        yield node
        node.destroy_node()


def test_it_supplies_a_driver_for_exactly_the_parts_that_it_declares(name, node):
    body = create(name, node)
    capabilities = body.features.capabilities
    assert body.features.name
    assert (body.arm is not None) is (Capability.ARM in capabilities)
    assert (body.gripper is not None) is (Capability.GRIPPER in capabilities)
    assert body.arm is None or body.features.joint_names == PROFILE.joint_names
    assert isinstance(body.waiting_for(), str)
    body.close()


def test_closing_leaves_nothing_on_the_node_so_that_it_can_be_configured_again(name, node):
    def handles():
        kinds = (node.publishers, node.subscriptions, node.timers, node.clients, node.waitables)
        return [len(list(each)) for each in kinds]

    before = handles()
    for _ in range(2):
        body = create(name, node)
        body.halt()
        body.close()
        assert handles() == before


@contextmanager
def running(**parameters):
    """The bench's arm only reports joint states to a body that listens on the standard topics."""
    with private_context() as context:
        bench = Bench(context, **{"workspace.max_m": [1.5, 1.5, 0.6], **parameters})
        control, bench.features = bench.control, []
        control.trigger_configure()
        control.trigger_activate()
        bench.has_arm = any("joint_trajectory" in each.topic for each in control.publishers)
        bench.create_subscription(
            msg.BodyFeatures, names.BODY_FEATURES_TOPIC, bench.features.append, qos.LATEST
        )
        with spinning(bench, control):
            yield bench
            on_executor(control, control.trigger_shutdown).result(DEADLINE_S)


@pytest.fixture(scope="module")
def bench(name):
    with running(embodiment=name) as bench:
        yield bench


def features_of(bench):
    return conversions.body_features_from_message(eventually(lambda: bench.features)[-1])


def test_the_node_publishes_its_features_to_a_late_subscriber(name, bench, node):
    body = create(name, node)
    assert features_of(bench) == body.features
    body.close()


def test_the_node_refuses_exactly_the_primitives_that_it_cannot_do(bench):
    goal = {
        "scene": conversions.scene_to_message(box_and_card()),
        "step": conversions.step_to_message(step_of()),
    }
    for primitive, needs in NEEDS.items():
        result = bench.run(primitive, dry_run=True, **goal)
        is_refused = result.code == ErrorCode.UNSUPPORTED
        assert is_refused is not (needs <= features_of(bench).capabilities), result.message


def test_its_arm_is_still_until_a_goal_and_then_moves_only_within_the_guards_limits(bench):
    if Capability.ARM not in features_of(bench).capabilities:
        pytest.skip("This body has no arm.")
    if not bench.has_arm and bench.control._body.waiting_for():
        pytest.skip("This body needs hardware.")
    eventually(lambda: bench.states and not bench.control.waiting_for())
    eventually(lambda: bench.states[-1].at_home)  # It is false while joint states are late.
    home_pose = bench.states[-1].tool_pose
    assert all(state.tool_pose == home_pose and not state.moving for state in bench.states)
    too_high = FAR_POSE.copy()
    too_high[2, 3] = 0.65
    assert bench.move(too_high).code == ErrorCode.OUT_OF_REACH
    result = bench.move()
    assert result.code == ErrorCode.OK, result.message
    assert primitives.pose_from_message(result.arm.tool_pose) == pytest.approx(FAR_POSE, abs=0.005)
    assert np.ptp(np.reshape(result.joint_trace.positions_rad, (-1, 6))[:, 0]) > 1
    assert bench.run("home").arm.at_home


def rover(halts, *capabilities):
    features = BodyFeatures(name="rover", capabilities=frozenset({Capability.BASE, *capabilities}))
    body = SimpleNamespace(features=features, arm=None, gripper=None, waiting_for=lambda: "")
    body.halt, body.close = lambda: halts.append(True), lambda: None
    return lambda *_: lambda _: body


def test_a_body_without_an_arm_needs_no_profile_and_is_halted_by_a_stop(monkeypatch):
    halts = []
    monkeypatch.setattr(control_node, "load_plugin", rover(halts))
    with running(robot="no such profile") as bench:
        assert features_of(bench).capabilities == {Capability.BASE}
        assert not bench.control.waiting_for()
        result = bench.run("home")
        assert (result.code, "has no arm" in result.message) == (ErrorCode.UNSUPPORTED, True)
        assert bench.stop.call(Trigger.Request(), DEADLINE_S).success
        assert halts


def test_a_body_that_declares_an_arm_without_its_driver_is_not_configured(monkeypatch):
    monkeypatch.setattr(control_node, "load_plugin", rover([], Capability.ARM))
    with private_context() as context:
        control = Bench(context).control
        control.trigger_configure()
        assert "capability 'arm'" in control._failure.message
