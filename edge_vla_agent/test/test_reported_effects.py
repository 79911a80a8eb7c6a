"""A result says what was moved, touched and dropped, and claims no state that was not sensed."""

from dataclasses import replace

import pytest
from toy_agent import ToyAgent
from toy_table import BALL, CUBE, MAT, step, thing

from edge_vla_agent.skills import Arguments, Effect, Output, SkillContext, skill
from edge_vla_common.errors import EdgeVlaError, ErrorCode
from edge_vla_common.types.motion import MotionPrimitive
from edge_vla_common.types.plan import Relation
from edge_vla_common.types.result import Outcome

DO = ("execute_instruction", {"instruction": "do it"})
TWO = (step(), replace(step(object_id=BALL), object_name="ball"))


@skill(Effect.MOVES)
def fetch_twice(context: SkillContext, _: Arguments) -> Output:
    """Place the cube, pick the ball, and then fail."""
    context.call("place", {"thing": "cube", "target": "mat"}).require_ok()
    context.call("pick", {"thing": "ball"}).require_ok()
    raise EdgeVlaError(ErrorCode.NOT_FOUND, "There is no more.")


@pytest.fixture
def toy():
    return ToyAgent(fetch_twice)


def effects(result):
    return tuple(result.output[name] for name in ("moved", "touched", "drops"))


def drop(table):
    def slip():
        table.things[table.held.id], table.held = table.held, None
        raise EdgeVlaError(ErrorCode.OBJECT_DROPPED, "Slipped.")

    return slip


def test_things_of_one_name_are_counted_and_one_in_place_is_not(toy):
    toy.table.steps = (step(), step(object_id=BALL))
    result = toy.call(*DO)
    assert effects(result) == (["cube", "cube"], [], 0)
    assert result.message == '"cube" is on "mat". I moved 2 things as asked.'
    assert effects(toy.call(*DO)) == ([], [], 0)


def test_a_drop_is_reported_after_a_good_retry_and_recorded(toy):
    toy.table.before[MotionPrimitive.PLACE] = [drop(toy.table)]
    result = toy.call(*DO)
    assert (result.outcome, effects(result)) == (Outcome.DONE, (["cube"], [], 1))
    assert result.message.count('I moved 1 thing as asked. I dropped "cube" once.') == 1
    assert [(each.log.result.moved, each.log.result.drops) for each in toy.drafts] == [
        (["cube"], 1)
    ] * 2


def test_a_cover_is_touched_and_a_thing_that_was_to_go_aside_is_moved(toy):
    toy.table.things[4] = thing(4, 0.4, -0.2, bottom=0.04, support_id=CUBE)
    result = toy.call(*DO)
    assert effects(result) == (["cube"], ["what lay on cube"], 0)
    assert 'I set aside "what lay on cube".' in result.message
    toy.table.steps = (replace(TWO[1], relation=Relation.ASIDE, spot_m=(0.4, 0.0)),)
    assert effects(toy.call(*DO)) == (["ball"], [], 0)


def test_a_thing_that_was_put_back_is_touched(toy):
    toy.table.steps = TWO
    toy.table.before[MotionPrimitive.PLACE] = [None, ErrorCode.NO_ROOM]
    result = toy.call(*DO)
    assert (result.outcome, effects(result)) == (Outcome.FAILED, (["cube"], ["ball"], 0))
    assert 'I moved 1 thing as asked. I put back "ball".' in result.message


@pytest.mark.parametrize(("y", "outcome"), [(0.03, Outcome.FAILED), (-0.35, Outcome.DONE)])
def test_a_bystander_that_was_displaced_is_named(toy, y, outcome):
    toy.table.put(BALL, 0.62, y)
    toy.table.after[MotionPrimitive.PLACE] = [lambda: toy.table.put(BALL, 0.68, y)]
    result = toy.call(*DO)
    assert (result.outcome, result.output["touched"][-1]) == (outcome, "ball")
    assert 'I saw "ball" displaced.' in result.message


def test_a_neighbour_that_only_looks_larger_is_not_displaced(toy):
    merged = thing(BALL, 0.43, 0.03, side=0.1)
    toy.table.after[MotionPrimitive.PLACE] = [lambda: toy.table.things.update({BALL: merged})]
    assert effects(toy.call(*DO)) == (["cube"], [], 0)


def test_a_stop_reports_the_load_and_the_work_before_it(toy):
    toy.table.steps = TWO
    toy.table.before[MotionPrimitive.PLACE] = [None, ErrorCode.STOPPED]
    result = toy.call(*DO)
    assert (result.outcome, effects(result)) == (Outcome.CANCELLED, (["cube"], ["ball"], 0))


def test_a_late_question_through_a_skill_reports_the_work_and_ends_with_the_question(toy):
    toy.table.steps = (replace(step(), resume_id="again"),)
    toy.table.before["ground"] = [None, ErrorCode.NEEDS_CONFIRMATION]
    result = toy.call(*DO)
    assert (result.outcome, effects(result)) == (Outcome.QUESTION, (["cube"], [], 0))
    assert result.message.endswith("Injected NEEDS_CONFIRMATION.")


def test_any_skill_reports_the_work_of_its_calls_even_without_an_output(toy):
    result = toy.call("fetch_twice")
    assert (result.outcome, effects(result)) == (Outcome.FAILED, (["cube", "ball"], [], 0))
    assert result.message == "There is no more. I moved 2 things as asked."
    assert "drops" in toy.agent.registry.get("fetch_twice").described.output_schema["properties"]
    assert effects(toy.call("put_down")) == ([f"thing {BALL}"], [], 0)


def test_a_program_adds_up_its_calls(toy):
    toy.table.before[MotionPrimitive.PLACE] = [drop(toy.table)] * 2
    source = f"place({MAT}, thing='cube')\nplace({MAT}, thing='ball')"
    result = toy.call("run_program", {"source": source})
    assert (result.outcome, effects(result)) == (Outcome.DONE, (["cube", "ball"], [], 2))
    assert 'I dropped "cube" 2 times.' in result.message


def test_an_arm_that_is_not_sensed_is_not_said_to_be_home(toy):
    def die():
        last = replace(toy.table.arm_state(), is_current=False)
        toy.table.arm_state = lambda: last
        raise EdgeVlaError(ErrorCode.NOT_READY, "The control node has died.")

    toy.table.before[MotionPrimitive.PICK] = [die]
    result = toy.call(*DO)
    assert "is home" not in result.message
    assert "I cannot sense the arm" in result.message
    assert toy.drafts[0].log.motions[0].arm is None
    for call in (("robot_state",), ("teach_place", {"name": "here"})):
        result = toy.call(*call)
        assert (result.code, result.output) == (ErrorCode.NOT_READY, {})


def test_a_thing_that_lands_in_place_by_accident_is_not_moved_as_asked(toy):
    toy.table.put(BALL, 0.62, -0.35)
    toy.table.steps = TWO
    toy.table.after[MotionPrimitive.PLACE] = [lambda: toy.table.put(BALL, 0.63, 0.13)]
    assert effects(toy.call(*DO)) == (["cube"], ["ball"], 0)
