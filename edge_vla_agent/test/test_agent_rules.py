from dataclasses import replace

import pytest
from toy_agent import ToyAgent, ToyModels
from toy_table import BALL, CUBE, step, thing

from edge_vla_common.errors import ConfigurationError, EdgeVlaError, ErrorCode
from edge_vla_common.types.motion import MotionPrimitive
from edge_vla_common.types.plan import Task
from edge_vla_common.types.result import Outcome

BALL_RULE = "never_move: [{name: keepsake, reason: It is a gift, thing: the ball}]"
DO = ("execute_instruction", {"instruction": "do it"})


class CountingModels(ToyModels):
    def __init__(self):
        super().__init__()
        self.finds, self.fault, self.doubtful_ids = 0, None, ()

    def find(self, description, scene, cancel):
        self.finds += 1
        if self.fault:
            raise EdgeVlaError(self.fault, "The server is down.")
        return replace(super().find(description, scene, cancel), doubtful_ids=self.doubtful_ids)


@pytest.fixture
def agent_with(tmp_path, monkeypatch):
    monkeypatch.setenv("EDGE_VLA_STATE", str(tmp_path))

    def make(rules=BALL_RULE, **parameters):
        (tmp_path / "rules.yaml").write_text(f"format: 1\n{rules}")
        return ToyAgent(models=CountingModels(), rules=str(tmp_path / "rules.yaml"), **parameters)

    return make


def assert_refused(toy, result, words="Rule 'keepsake' in "):
    assert (result.outcome, result.code) == (Outcome.REFUSED, ErrorCode.RULE_VIOLATED), result
    assert words in result.message
    assert not toy.table.skills


def test_a_goal_is_refused_whole_for_its_last_step_under_any_name(agent_with):
    toy = agent_with()
    toy.table.steps = (step(), replace(step(object_id=BALL), object_name="round one"))
    assert_refused(toy, toy.call(*DO))
    assert_refused(toy, toy.call(*DO, dry_run=True))
    assert_refused(toy, toy.call("pick", {"thing": BALL}), "rules.yaml: It is a gift.")


def test_what_carries_a_protected_thing_is_neither_moved_nor_uncovered(agent_with):
    toy = agent_with()
    toy.table.things[BALL] = thing(BALL, 0.4, -0.2, bottom=0.04, support_id=CUBE)
    assert_refused(toy, toy.call(*DO), "since what it carries")


def test_other_work_is_done_and_an_unchanged_table_is_searched_once(agent_with):
    toy = agent_with()
    assert toy.call("point", {"thing": BALL}).outcome is Outcome.DONE
    assert toy.call(*DO).outcome is Outcome.DONE
    assert toy.agent.taught.plain.finds == 1


@pytest.mark.parametrize("fault", [ErrorCode.MODEL_UNAVAILABLE, ErrorCode.NOT_UNDERSTOOD])
def test_without_recognition_the_arm_may_only_withdraw(agent_with, fault):
    toy = agent_with()
    toy.agent.taught.plain.fault = fault
    for call in (DO, ("close_gripper",), ("move_to_pose", {"position_m": [0.5, 0, 0.2]})):
        assert_refused(toy, toy.call(*call), fault.name)
    assert toy.call("home").outcome is Outcome.DONE


def test_a_thing_stays_protected_if_the_model_later_misses_it(agent_with):
    toy = agent_with()
    assert_refused(toy, toy.call("pick", {"thing": BALL}))
    toy.agent.taught.plain.labels[BALL] = "orange"
    toy.table.put(CUBE, 0.45, -0.25)
    assert_refused(toy, toy.call("pick", {"thing": BALL}))
    assert toy.agent.taught.plain.finds == 2


def test_a_rules_own_words_are_refused_even_if_the_search_misses(agent_with):
    toy = agent_with()
    toy.agent.taught.plain.labels[BALL] = "orange"
    toy.table.steps = (replace(step(Task.PICK, BALL), object_name="Ball"),)
    assert_refused(toy, toy.call(*DO))


@pytest.mark.parametrize("fault", [ErrorCode.RULE_VIOLATED, ErrorCode.NOT_GRASPABLE])
def test_control_is_asked_about_later_steps_before_the_first(agent_with, fault):
    toy = agent_with("keep_out: [{name: a, reason: b, zone: {min_m: [1, 1, 0], max_m: [2, 2, 1]}}]")
    toy.table.steps = (step(), step(Task.POINT, BALL))
    toy.table.before[MotionPrimitive.POINT] = [fault]
    if fault is ErrorCode.RULE_VIOLATED:
        assert_refused(toy, toy.call(*DO), "Injected")
    else:
        assert toy.call(*DO).outcome is Outcome.DONE


def test_the_manual_can_be_searched_but_is_not_enforced(agent_with, tmp_path):
    (tmp_path / "manual.md").write_text("# Cubes\n\nNever move the cube.\n")
    toy = agent_with(manual=str(tmp_path / "manual.md"))
    assert toy.call("search_manual", {"query": "put the cube on the mat"}).output["passages"] == [
        {"source": "manual.md", "line": 3, "heading": "Cubes", "text": "Never move the cube."}
    ]
    assert toy.call("search_manual", {"query": "lift the ball"}).output["passages"] == []
    assert toy.call(*DO).outcome is Outcome.DONE


def test_rules_and_a_manual_are_optional(tmp_path, monkeypatch):
    monkeypatch.setenv("EDGE_VLA_STATE", str(tmp_path))
    toy = ToyAgent()
    assert toy.call("list_rules").message == "This site has no hard rules."
    assert toy.call("search_manual", {"query": "cube"}).message == "There is no manual."


def test_a_bad_file_stops_the_configuration(agent_with, tmp_path):
    with pytest.raises(ConfigurationError, match="never_moves"):
        agent_with("never_moves: []")
    with pytest.raises(ConfigurationError, match="Cannot read the manual"):
        agent_with(manual=str(tmp_path / "missing.md"))


def say(toy, words, conversation_id="a", **fields):
    return toy.call(DO[0], {"instruction": words}, conversation_id=conversation_id, **fields)


@pytest.fixture
def unsure(agent_with):
    """An agent whose model takes the cube and the ball for things that its rule might mean."""
    toy = agent_with("never_move: [{name: keepsake, reason: It is a gift, thing: the gauge}]")
    toy.agent.taught.plain.doubtful_ids = (CUBE, BALL)
    return toy


def assert_asks(toy, result, skills=()):
    assert (result.outcome, result.code) == (Outcome.QUESTION, ErrorCode.NEEDS_CONFIRMATION), result
    assert "Rule 'keepsake' forbids moving" in result.message
    assert toy.table.skills == list(skills)


@pytest.mark.parametrize(
    "call",
    [DO, ("pick", {"thing": CUBE}), ("run_program", {"source": "place('mat', thing='cube')"})],
)
def test_every_caller_is_asked_about_a_doubtful_thing_and_a_yes_moves_it(unsure, call):
    assert_asks(unsure, unsure.call(*call, conversation_id="a"))
    unsure.table.steps = (step(Task.POINT),)  # Reasoning plays no part in the answer.
    result = say(unsure, "Yes, please.")
    assert (result.outcome, result.output["moved"] != []) == (Outcome.DONE, True)


def test_a_yes_holds_for_one_thing_and_one_conversation(unsure):
    assert_asks(unsure, say(unsure, "move the cube"))
    assert_asks(unsure, say(unsure, "yes", "b"))
    assert say(unsure, "yes", dry_run=True).outcome is Outcome.PLANNED
    assert_asks(unsure, say(unsure, "move the cube"))
    assert say(unsure, "yes").outcome is Outcome.DONE
    unsure.table.skills.clear()
    assert_asks(unsure, unsure.call("pick", {"thing": CUBE}, conversation_id="b"))
    assert_asks(unsure, unsure.call("pick", {"thing": BALL}, conversation_id="a"))
    assert unsure.call("pick", {"thing": CUBE}, conversation_id="a").outcome is Outcome.DONE


def test_a_no_or_a_changed_table_moves_nothing(unsure):
    say(unsure, "move the cube")
    assert say(unsure, "no").code is ErrorCode.PROHIBITED
    assert_asks(unsure, say(unsure, "yes"))
    unsure.table.put(CUBE, 0.3, -0.3)
    assert (say(unsure, "yes").outcome, unsure.table.skills) == (Outcome.REFUSED, [])


def test_control_is_told_to_protect_a_doubtful_thing(unsure):
    scenes, run = [], unsure.table.run
    unsure.table.run = lambda request, *rest: (scenes.append(request.scene), run(request, *rest))[1]
    unsure.call("home")
    assert scenes[0].recognitions == {"the gauge": (CUBE, BALL)}


def test_a_doubtful_cover_is_asked_about_before_it_is_lifted(unsure):
    unsure.agent.taught.plain.doubtful_ids = (BALL,)
    unsure.table.things[BALL] = thing(BALL, 0.4, -0.2, bottom=0.04, support_id=CUBE)
    assert_asks(unsure, say(unsure, "move the cube"))
    assert say(unsure, "yes").output["touched"] == ["what lay on cube"]


def test_a_rule_with_a_typo_still_asks_and_an_absent_thing_does_not(agent_with):
    toy = agent_with(BALL_RULE.replace("the ball", "the bal"))
    assert_asks(toy, toy.call("pick", {"thing": BALL}))
    toy = agent_with(BALL_RULE.replace("the ball", "the vase"))
    result = toy.call(*DO)
    assert result.message == '"cube" is on "mat". Rule \'keepsake\' matches nothing.'


def test_what_a_rule_matches_is_shown_at_start_on_request_and_in_results(agent_with):
    toy, logged = agent_with(), []
    toy.agent.hooks.inform = logged.append
    toy.agent.report_rules()
    listing = toy.call("list_rules")
    assert listing.output["matches"] == [{"rule": "keepsake", "ids": [BALL], "doubtful_ids": []}]
    for text in (logged[0], listing.message, toy.call(*DO).message):
        assert text.endswith("Rule 'keepsake' protects ball.")


def test_a_yes_does_not_answer_a_question_that_the_result_left_out(unsure):
    def fail_and_raise_doubt():
        unsure.agent.taught.plain.doubtful_ids = (BALL,)
        unsure.table.put(4, 0.7, -0.4)  # A changed scene makes the agent search again.
        raise EdgeVlaError(ErrorCode.OUT_OF_REACH, "Too far.")

    unsure.agent.taught.plain.doubtful_ids = ()
    unsure.table.steps = (replace(step(), batch=1), replace(step(object_id=BALL), batch=1))
    unsure.table.before[MotionPrimitive.PLACE] = [fail_and_raise_doubt]
    result = say(unsure, "move both")
    assert result.code is ErrorCode.OUT_OF_REACH
    assert "May I move it?" not in result.message
    unsure.table.skills.clear()
    assert_asks(unsure, say(unsure, "yes"))


@pytest.mark.parametrize(
    ("between", "is_open"),
    [
        (("robot_state", {}), True),
        (("point", {"thing": BALL}), False),
        (("run_program", {"source": "result = 1"}), False),
    ],
)
def test_a_yes_answers_only_the_latest_question(agent_with, between, is_open):
    toy = agent_with("")
    toy.table.before["ground"] = [ErrorCode.NEEDS_CONFIRMATION]
    assert say(toy, "move the cube").outcome is Outcome.QUESTION
    assert toy.call(*between, conversation_id="a").ok
    toy.table.skills.clear()
    assert say(toy, "yes").code is (ErrorCode.OK if is_open else ErrorCode.NOT_UNDERSTOOD)
    assert bool(toy.table.skills) == is_open


def test_a_superseded_question_is_declined_before_other_words_reach_reasoning(agent_with):
    toy = agent_with("")
    toy.table.before["ground"] = [ErrorCode.NEEDS_CONFIRMATION, ErrorCode.PROHIBITED]
    say(toy, "move the cube")
    assert toy.call("point", {"thing": BALL}, conversation_id="a").ok
    heard, ground = [], toy.table.ground
    toy.table.ground = lambda words, scene, conversation_id, cancel: (
        heard.append((words, conversation_id)),
        ground(words, scene, conversation_id, cancel),
    )[1]
    assert say(toy, "sure").code is ErrorCode.NOT_UNDERSTOOD
    say(toy, "va bene")
    assert heard == [("no", "a"), ("va bene", "a")]


def test_a_program_cannot_agree_to_a_question_of_reasoning(agent_with):
    toy = agent_with("")
    toy.table.before["ground"] = [ErrorCode.NEEDS_CONFIRMATION]
    source = (
        "try:\n    execute_instruction('go')\nexcept Exception:\n    execute_instruction('yes')"
    )
    assert not toy.call("run_program", {"source": source}).ok
    assert toy.table.skills == []


def test_a_program_cannot_answer_its_own_question(unsure):
    source = "try:\n    pick('cube')\nexcept Exception:\n    execute_instruction('yes')"
    assert not unsure.call("run_program", {"source": source}).ok
    assert unsure.table.skills == []
