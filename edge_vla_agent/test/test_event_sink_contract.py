"""The contract of `EventSink`, checked for every installed plug-in."""

import gc
import threading
import time
import weakref
from dataclasses import dataclass, replace

import numpy as np
import pytest
from toy_agent import ToyAgent
from toy_table import ToyTable

from edge_vla_common.config.plugins import plugin_names
from edge_vla_common.errors import ErrorCode
from edge_vla_common.protocols.event_sink import ENTRY_POINT_GROUP
from edge_vla_common.ros import names
from edge_vla_common.types import events
from edge_vla_common.types.motion import MotionPrimitive

LIMIT_S = 60
DO = ("execute_instruction", {"instruction": "put the cube on the mat"})


class FilmedTable(ToyTable):
    """Gives each scene a fresh image. Arrays are read-only, so a sink that modifies one fails."""

    def __init__(self):
        super().__init__()
        self.images = []

    def observe(self, cancel):
        scene = super().observe(cancel).with_image(np.full((48, 64, 3), 128, np.uint8))
        self.images.append(weakref.ref(scene.image))
        scene.image.flags.writeable = False
        for entity in scene.entities:
            for array in (entity.center_m, entity.points_m, entity.picture, entity.mask.inside):
                array.flags.writeable = False
        return scene


@pytest.fixture(params=plugin_names(ENTRY_POINT_GROUP))
def name(request, tmp_path, monkeypatch):
    monkeypatch.setenv(names.STATE_VARIABLE, str(tmp_path / "state"))
    monkeypatch.setenv(names.RECORDS_VARIABLE, str(tmp_path / "records"))
    return request.param


@pytest.fixture
def toy(name):
    """An agent with the sink. The agent warns of each exception, so any of them fails the test."""
    toy = ToyAgent(table=FilmedTable(), sinks=[name])
    yield toy
    toy.agent.close()
    assert toy.warnings == []


def test_it_takes_goals_that_succeed_fail_or_are_refused(toy, name):
    toy.table.before["observe"] = [ErrorCode.STALE_CAMERA]
    toy.table.before["ground"] = [ErrorCode.AMBIGUOUS]
    toy.table.before[MotionPrimitive.PICK] = [ErrorCode.EMPTY_GRASP]
    outcomes = [toy.call(*call).outcome for call in (DO, DO, DO, ("no_such_skill",))]
    assert outcomes == ["failed", "question", "done", "refused"]
    assert toy.agent.events.flush(name, LIMIT_S)
    assert isinstance(toy.agent.events.sinks[name].wants_depth, bool)


def test_it_tolerates_unknown_events_and_goals_whose_start_was_dropped(toy, name):
    @dataclass(frozen=True, kw_only=True)
    class FutureEvent(events.Event):
        pass

    toy.call(*DO)
    orphans = [
        replace(each, goal_id="0" * 32)
        for each in toy.events
        if not isinstance(each, events.GoalStarted)
    ]
    for event in (FutureEvent(time_s=time.time()), events.EventsDropped(time_s=0.0), *orphans):
        toy.agent.events.publish(event)
    assert toy.agent.events.flush(name, LIMIT_S)


@pytest.mark.parametrize("ending", [events.GoalEnded, events.EventsDropped])
def test_it_releases_a_goals_images(toy, name, ending):
    source = ToyAgent(table=FilmedTable())
    source.call(*DO)
    stream = source.events
    if ending is events.EventsDropped:
        stream[-2:] = [events.EventsDropped(time_s=time.time())]
    gc.disable()  # Images must not wait for the cycle collector.
    try:
        while stream:
            toy.agent.events.publish(stream.pop(0))
        for collected in (source.drafts, toy.drafts, toy.events):  # The test's own copies.
            collected.clear()
        assert toy.agent.events.flush(name, LIMIT_S)
        assert [image() is None for image in source.table.images] == [True, True]
    finally:
        gc.enable()


def test_closing_ends_its_threads(name):
    before = set(threading.enumerate())
    toy = ToyAgent(sinks=[name])
    toy.call(*DO)
    toy.agent.close()
    for thread in set(threading.enumerate()) - before:
        thread.join(LIMIT_S)
        assert not thread.is_alive(), thread.name


def test_the_nodes_parameter_selects_it(name):
    pytest.importorskip("rclpy")
    from rclpy.node import Node
    from rclpy.parameter import Parameter

    from edge_vla_agent.node import AgentNode
    from edge_vla_common.cancellation import CancelToken
    from edge_vla_common.ros.calls import ActionCaller
    from edge_vla_common.ros.spinning import private_context, spinning
    from edge_vla_interfaces.action import ExecuteInstruction

    given = {"event_sinks": [name], "memory.enabled": name == "memory"}
    with private_context() as context:
        options = {"context": context, "namespace": f"sinks_{time.monotonic_ns()}"}
        overrides = [Parameter(key, value=value) for key, value in given.items()]
        node, caller = AgentNode(parameter_overrides=overrides, **options), Node("user", **options)
        action = ActionCaller(caller, ExecuteInstruction, names.EXECUTE_INSTRUCTION_ACTION)
        node.trigger_configure()
        node.trigger_activate()
        stream, handled = node._agent.events, []
        assert list(stream.sinks) == [name]
        handle = stream.sinks[name].handle
        stream.sinks[name].handle = lambda event: (handle(event), handled.append(event))
        with spinning(node, caller):
            result = action.call(ExecuteInstruction.Goal(instruction=""), LIMIT_S, CancelToken())
            assert stream.flush(name, LIMIT_S)
        node._agent.close()
    assert [(type(each), each.goal_id) for each in handled] == [
        (events.GoalStarted, result.goal_id),
        (events.GoalEnded, result.goal_id),
    ]
