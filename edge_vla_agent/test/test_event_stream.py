"""What the agent's event stream carries, and that no sink can disturb a goal."""

import contextlib
import threading
from dataclasses import replace

import numpy as np
import pytest
from toy_agent import Collector, ToyAgent
from toy_table import CUBE, ToyTable, scene_of

from edge_vla_agent import event_stream
from edge_vla_agent.parameters import AgentParameters
from edge_vla_agent.skills import Arguments, Effect, Output, SkillContext, skill
from edge_vla_common.errors import ConfigurationError, ErrorCode
from edge_vla_common.types import events
from edge_vla_common.types.chunks import Chunk, FollowRequest
from edge_vla_common.types.motion import MotionPrimitive
from edge_vla_common.types.result import Outcome

LIMIT_S = 60
DO = ("execute_instruction", {"instruction": "put the cube on the mat"})


def names_of(stream):
    return [type(each).__name__ for each in stream if not isinstance(each, events.GoalProgressed)]


def test_a_goal_emits_its_requests_in_order_of_time():
    toy = ToyAgent()
    result = toy.call(*DO)
    stream = [each for each in toy.events if each.goal_id == result.output["goal_id"]]
    motion = ["MotionStarted", "MotionEnded"]
    expected = ["GoalStarted", "SceneObserved", "PlanGrounded", *motion * 3, "SceneObserved"]
    assert names_of(stream) == [*expected, "GoalEnded"]
    assert [each.time_s for each in stream] == sorted(each.time_s for each in stream)
    assert (stream[0].parent_id, stream[-1].result.outcome) == (result.call_id, Outcome.DONE)
    phases = [each.progress.phase for each in stream if isinstance(each, events.GoalProgressed)]
    assert phases == ["observing", "grounding", "picking", "placing", "homing", "verifying"]


def test_a_sink_learns_of_a_motion_while_the_goal_still_runs():
    toy, seen = ToyAgent(), []
    toy.table.before[MotionPrimitive.PICK] = [lambda: seen.extend(toy.events)]
    toy.call(*DO)
    assert names_of(seen)[-1] == "MotionStarted"


def test_a_refused_call_has_a_start_and_an_end_and_a_repeated_key_has_neither():
    toy = ToyAgent()
    toy.call("pick", {"thng": 1})
    start, end = toy.events
    assert (start.arguments, end.result.code) == ({"thng": 1}, ErrorCode.INVALID_INPUT)
    toy.call("pick", {"thing": CUBE}, request_key="k")
    count = len(toy.events)
    assert toy.call("pick", {"thing": CUBE}, request_key="k").ok
    assert len(toy.events) == count


def test_a_policys_frames_and_actions_are_in_the_stream():
    image = np.zeros((4, 4, 3), np.uint8)
    chunk = Chunk(
        observed_s=1.0,
        origin_rad=np.zeros(2),
        period_s=0.1,
        positions_rad=np.ones((3, 2)),
        grips=np.zeros(3, bool),
    )

    class SteeredTable(ToyTable):
        def follow(self, request, cancel, on_stage):
            return contextlib.nullcontext(self)

        def look(self, *, perceive, with_depth):
            return replace(scene_of(), stamp_s=1.0).with_image(image), None

        def send(self, chunk, scene):
            pass

    @skill(Effect.MOVES)
    def roll_out(context: SkillContext, _: Arguments) -> Output:
        """Send one chunk."""
        request = FollowRequest(policy="scripted", prompt="wave")
        with context.robot.follow(request, context.cancel, print) as steering:
            steering.look(perceive=False, with_depth=False)
            steering.send(chunk, None)
        return Output()

    toy = ToyAgent(roll_out, table=SteeredTable())
    assert toy.call("roll_out").ok
    _, started, frame, action, ended, _ = toy.events
    assert (started.request.prompt, frame.stamp_s, ended.code) == ("wave", 1.0, ErrorCode.OK)
    assert frame.view.image is image
    assert action.chunk is chunk
    assert toy.drafts[0].log.motions[0].policy.chunks == 1


def test_a_failing_sink_costs_one_warning_and_affects_no_goal_or_other_sink():
    class Failing(Collector):
        def handle(self, event):
            super().handle(event)
            raise RuntimeError("broken")

    toy, failing = ToyAgent(), Failing()
    toy.agent.events.attach("failing", failing)
    assert toy.call(*DO).outcome is Outcome.DONE
    assert toy.agent.events.flush("failing", LIMIT_S)
    assert failing.events == toy.events
    assert ["failing" in each and "broken" in each for each in toy.warnings] == [True]


@pytest.mark.parametrize(("limit", "value"), [("MAX_QUEUED_EVENTS", 5), ("MAX_QUEUED_BYTES", 1)])
def test_a_stuck_sink_delays_no_goal_and_is_told_of_the_gap(monkeypatch, limit, value):
    released = threading.Event()

    class Stuck(Collector):
        def handle(self, event):
            released.wait(LIMIT_S)
            super().handle(event)

    toy, stuck = ToyAgent(), Stuck()
    toy.agent.events.close()
    toy.agent.events.attach("stuck", stuck)
    with monkeypatch.context() as small_queue:
        small_queue.setattr(event_stream, limit, value)
        assert toy.call(*DO).outcome is Outcome.DONE
    assert (stuck.events, toy.agent.events.is_idle()) == ([], False)
    released.set()
    assert toy.agent.events.flush("stuck", LIMIT_S)
    assert len(stuck.events) <= 6
    assert isinstance(stuck.events[-1], events.EventsDropped)
    assert ["cannot keep up" in each for each in toy.warnings] == [True]

    whole = toy.call("robot_state")
    toy.agent.close()
    assert [each.log.goal_id for each in stuck.drafts] == [whole.call_id]


def test_the_parameters_choose_the_sinks():
    def chosen(**parameters):
        return event_stream.enabled_sinks(AgentParameters(memory={"enabled": False}, **parameters))

    assert chosen() == ["records"]
    assert chosen(event_sinks=["mine", "records", "mine"], records={"enabled": False}) == ["mine"]
    with pytest.raises(ConfigurationError, match=r"no plug-in 'mine'.*records"):
        ToyAgent(sinks=["mine"])
