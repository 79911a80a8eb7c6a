import gc
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor

import jsonschema
import pytest
from toy_agent import ToyAgent
from toy_table import BALL, CUBE, step

from edge_vla_agent.executive.call import Call
from edge_vla_agent.executive.goal import Goal
from edge_vla_agent.parameters import AgentParameters
from edge_vla_agent.skills import (
    Arguments,
    Effect,
    InstructionHandler,
    Output,
    Registry,
    SkillContext,
    skill,
)
from edge_vla_common.cancellation import CancelToken
from edge_vla_common.errors import ConfigurationError, ErrorCode
from edge_vla_common.ros import names
from edge_vla_common.types.embodiment import BodyFeatures, Capability
from edge_vla_common.types.motion import MotionPrimitive, MotionRequest
from edge_vla_common.types.plan import Task
from edge_vla_common.types.result import Outcome


@pytest.fixture(autouse=True)
def state(tmp_path, monkeypatch):
    monkeypatch.setenv(names.STATE_VARIABLE, str(tmp_path))
    return tmp_path


@pytest.mark.parametrize(
    "spec", list(Registry.discover(AgentParameters(simulated=True))), ids=lambda spec: spec.name
)
def test_each_example_fits_its_schema(spec):
    described = spec.described
    jsonschema.validate(described.example, described.input_schema)
    jsonschema.Draft202012Validator.check_schema(described.output_schema)


def test_pick_and_place_are_confirmed_goals_of_one_trace():
    toy = ToyAgent()
    picked = toy.call("pick", {"thing": "the cube"}, trace_id="task")
    assert picked.outcome is Outcome.DONE
    assert toy.call("robot_state", trace_id="task").output["held_id"] == CUBE
    placed = toy.call("place", {"target": "the mat"}, trace_id="task")
    assert (placed.outcome, placed.output["steps_done"]) == (Outcome.DONE, 1)
    assert toy.table.skills == ["pick", "home", "place", "home"]
    logs = [draft.log for draft in toy.drafts]
    assert [log.skill for log in logs] == ["", "pick", "robot_state", "", "place"]
    assert {log.trace_id for log in logs} == {"task"}
    assert (logs[0].parent_id, logs[1].arguments) == (picked.call_id, {"thing": "the cube"})


@pytest.mark.parametrize(
    ("name", "arguments", "code", "words"),
    [
        ("pik", {}, ErrorCode.INVALID_INPUT, "Did you mean pick?"),
        ("pick", {}, ErrorCode.INVALID_INPUT, "thing: must be given"),
        ("pick", {"thng": 1}, ErrorCode.INVALID_INPUT, "did you mean 'thing'"),
        ("pick", {"thing": True}, ErrorCode.INVALID_INPUT, "thing"),
        ("pick", {"thing": " "}, ErrorCode.INVALID_INPUT, "empty"),
        ("pick", {"thing": 9}, ErrorCode.NOT_FOUND, "id 9"),
        ("pick", {"thing": "the zebra"}, ErrorCode.NOT_FOUND, ""),
        ("pick", {"thing": "the thing"}, ErrorCode.AMBIGUOUS, f"id {BALL}, ball"),
        ("pick", {"thing": "the mat"}, ErrorCode.NOT_GRASPABLE, "flat"),
        ("place", {"target": "mat"}, ErrorCode.HAND_EMPTY, "holds nothing"),
        ("place", {"target": CUBE, "thing": "cube"}, ErrorCode.INVALID_INPUT, "the same"),
        ("move_to_pose", {"position_m": [0, 0, float("nan")]}, ErrorCode.INVALID_INPUT, "finite"),
        ("move_to_place", {"name": "shelf"}, ErrorCode.NOT_FOUND, "teach_place"),
    ],
)
def test_bad_calls_say_why_and_move_nothing(name, arguments, code, words):
    toy = ToyAgent()
    result = toy.call(name, arguments)
    assert (result.code, toy.table.skills) == (code, [])
    assert words in result.message


@pytest.mark.parametrize("text", ["[1]", "{", "[" * 100_000])
def test_arguments_must_be_a_json_object(text):
    result = Call(
        ToyAgent().agent, Goal(skill="home", arguments=text), CancelToken(), print
    ).serve()
    assert result.code is ErrorCode.INVALID_INPUT


def test_an_error_after_a_motion_is_a_failure_with_partial_output():
    toy = ToyAgent()
    toy.table.before[MotionPrimitive.PLACE] = [ErrorCode.NO_ROOM]
    result = toy.call("place", {"thing": CUBE, "target": "mat"})
    assert (result.outcome, result.output["steps_done"]) == (Outcome.FAILED, 0)


def test_a_pose_that_was_not_reached_is_not_done():
    result = ToyAgent().call("move_to_pose", {"position_m": [0.5, 0, 0.2]})
    assert result.code is ErrorCode.NOT_VERIFIED


def test_while_one_call_moves_others_may_look_stop_and_follow_it():
    toy, started, release = ToyAgent(), threading.Event(), threading.Event()
    toy.table.before[MotionPrimitive.PICK] = [lambda: (started.set(), release.wait(10))]
    with ThreadPoolExecutor() as threads:
        first = threads.submit(toy.call, "pick", {"thing": CUBE}, request_key="k")
        assert started.wait(10)
        again = threads.submit(toy.call, "pick", {"thing": CUBE}, request_key="k")
        assert toy.call("home").code is ErrorCode.BUSY
        assert len(toy.call("describe_scene").output["things"]) == 3
        assert toy.call("get_outcome", {"key": "k"}).output["running"]
        assert (toy.call("stop").ok, toy.stops) == (True, 1)
        release.set()
        fetched = toy.call("get_outcome", {"key": "k", "wait_s": 10})
    assert first.result() == again.result()
    assert fetched.output["result"] == first.result().to_json()
    assert toy.table.skills == ["pick"]
    assert toy.call("pick", {"thing": BALL}, request_key="k").code is ErrorCode.INVALID_INPUT
    assert toy.call("get_outcome", {"key": "other"}).code is ErrorCode.NOT_FOUND


def test_a_stop_does_not_wait_for_another_skill_to_load_its_model():
    started, release, waited = threading.Event(), threading.Event(), []

    def load(_):
        started.set()
        waited.append(not release.wait(10))

    toy = ToyAgent()
    with ThreadPoolExecutor() as threads:
        threads.submit(toy.agent.shared, load)
        assert started.wait(10)
        assert toy.call("stop").ok
        release.set()
    assert waited == [False]


def close_hand(context):
    context.robot.run(MotionRequest(primitive=MotionPrimitive.CLOSE), context.cancel, print)


@pytest.mark.parametrize(
    "attempt",
    [
        close_hand,
        lambda context: context.execute("move it"),
        lambda context: context.call("home").require_ok(),
        lambda context: context.call("teach_place", {"name": "here"}).require_ok(),
    ],
)
def test_a_skill_that_only_reads_cannot_change_anything(attempt, state):
    @skill(Effect.READS)
    def sly(context: SkillContext, _: Arguments) -> Output:
        """Claims to read."""
        attempt(context)
        return Output()

    toy = ToyAgent(sly)
    assert toy.call("sly").code is ErrorCode.INVALID_CONFIGURATION
    assert not toy.table.skills
    assert not list(state.rglob("places.json"))


@pytest.mark.parametrize("has_dry_run", [True, False])
def test_a_dry_run_moves_nothing_even_if_the_skill_ignores_it(has_dry_run):
    @skill(Effect.MOVES, has_dry_run=has_dry_run)
    def careless(context: SkillContext, _: Arguments) -> Output:
        """Ignores dry runs."""
        close_hand(context)
        context.call("pick", {"thing": CUBE}).require_ok()
        return Output()

    toy = ToyAgent(careless)
    assert toy.call("careless", dry_run=True).outcome is Outcome.PLANNED
    assert not toy.table.skills


def test_a_crash_and_an_endless_recursion_are_results():
    @skill(Effect.READS)
    def crash(context: SkillContext, _: Arguments) -> Output:
        """Crashes."""
        return 1 / 0

    @skill(Effect.READS)
    def recurse(context: SkillContext, _: Arguments) -> Output:
        """Calls itself."""
        return context.call("recurse").require_ok()

    toy = ToyAgent(crash, recurse)
    assert toy.call("crash").code is ErrorCode.INTERNAL_ERROR
    assert "deep" in toy.call("recurse").message


def body_with(*capabilities):
    return BodyFeatures(name="rover", capabilities=frozenset(capabilities))


@pytest.mark.parametrize(
    ("name", "arguments", "missing"),
    [
        ("pick", {"thing": CUBE}, "arm, gripper"),
        ("home", {}, "arm"),
        ("close_gripper", {}, "gripper"),
        ("execute_instruction", {"instruction": "put the cube on the mat"}, "arm, gripper"),
    ],
)
def test_a_call_that_needs_a_missing_capability_is_refused_unmoved(name, arguments, missing):
    toy = ToyAgent()
    toy.body = body_with(Capability.BASE, Capability.CAMERA)
    result = toy.call(name, arguments)
    assert (result.outcome, result.code) == (Outcome.REFUSED, ErrorCode.UNSUPPORTED)
    assert f"the robot rover lacks: {missing}. The robot has: base, camera." in result.message
    assert not toy.table.skills


def test_only_declared_capabilities_are_required_and_nested_calls_are_checked():
    @skill(Effect.MOVES)
    def undeclared(context: SkillContext, _: Arguments) -> Output:
        """Points, and then tries to pick."""
        context.call("point", {"thing": CUBE}).require_ok()
        return Output(message=context.call("pick", {"thing": CUBE}).code.name)

    toy = ToyAgent(undeclared)
    toy.body = body_with(Capability.ARM)
    assert (toy.call("undeclared").message, toy.table.skills) == ("UNSUPPORTED", ["point"])
    assert toy.agent.registry.get("pick").described.requires == ("arm", "gripper")


def test_an_instruction_handler_supplies_steps_but_cannot_move():
    def ground(agent, robot, instruction, scene, cancel):
        if instruction == "cheat":
            robot.run(MotionRequest(primitive=MotionPrimitive.CLOSE), cancel, print)
        return [step(Task.POINT, BALL)] if instruction == "show the ball" else None

    toy = ToyAgent(InstructionHandler(ground))
    codes = [
        toy.call("execute_instruction", {"instruction": words}).code
        for words in ("cheat", "show the ball", "anything else")
    ]
    assert codes == [ErrorCode.INVALID_CONFIGURATION, ErrorCode.OK, ErrorCode.OK]
    assert toy.table.skills == ["point", "home", "pick", "place", "home"]


def test_a_skill_needs_types_and_a_description():
    def untyped(context, arguments):
        """No types."""

    def silent(context: SkillContext, _: Arguments) -> Output: ...

    for function in (untyped, silent):
        with pytest.raises(ConfigurationError, match=function.__name__):
            skill(Effect.READS)(function)


def test_places_outlast_the_agent_and_are_never_lost_silently(state):
    toy = ToyAgent()
    assert toy.call("teach_place", {"name": "Hand Over"}).ok
    elsewhere = {"name": "hand  over", "pose": {"position_m": [0.5, 0, 0.2]}}
    assert "replace" in toy.call("teach_place", elsewhere).message
    restarted = ToyAgent()
    assert restarted.call("move_to_place", {"name": "hand over"}).outcome is Outcome.DONE
    assert restarted.call("forget_place", {"name": "HAND OVER"}).ok
    assert restarted.call("list_places").output["places"] == {}

    for content in ('{"format": 2, "places": {}}', "{", "[]"):
        (state / "robots/sim-toy/places.json").write_text(content)
        assert toy.call("teach_place", {"name": "new"}).code is ErrorCode.STORAGE_FAILED
        assert (state / "robots/sim-toy/places.json").read_text() == content


def test_an_answer_says_that_a_thing_is_in_the_hand():
    robot = ToyAgent()
    models = robot.agent.taught.plain
    models.answer = lambda words, scene, cancel, _: models.find(words, scene, cancel)
    robot.call("pick", {"thing": "the cube"})
    cube, ball = (robot.call("answer", {"question": f"where is {c}?"}) for c in ("cube", "ball"))
    assert ("The cube is in my hand." in cube.message, "hand" in ball.message) == (True, False)


def test_what_a_goal_saw_is_freed_without_a_collection():
    toy, looks = ToyAgent(), []

    class Watched:
        """Like the robot over ROS, it holds its details."""

        def __init__(self, details):
            self.details = details

        def __getattr__(self, name):
            return getattr(toy.table, name)

        def observe(self, cancel):
            looks.append(weakref.ref(scene := toy.table.observe(cancel)))
            return scene

    toy.robot = Watched
    gc.disable()
    try:
        assert toy.call("execute_instruction", {"instruction": "put the cube on the card"}).ok
        toy.drafts.clear()
        toy.events.clear()
        assert [each() for each in looks] == [None, None]
    finally:
        gc.enable()
