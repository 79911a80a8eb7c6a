"""A scripted planner on a real server, with the real agent and registry around a toy table."""

import json
import sys
from contextlib import ExitStack, closing
from pathlib import Path

import pytest
from jsonschema import Draft202012Validator

sys.path += [
    str(Path(__file__).parents[1] / f"edge_vla_{package}" / "test")
    for package in ("agent", "reasoning")
]

from toy_agent import ToyAgent
from toy_table import BALL, CUBE, step
from vlm_mock_server import MockServer, Reply

from edge_vla_common.errors import EdgeVlaError, ErrorCode, InputError
from edge_vla_common.types.motion import MotionPrimitive
from edge_vla_common.types.result import Outcome
from edge_vla_tools.chat.planned import PlannedConversation
from edge_vla_tools.chat.planner_model import PlannerModel, choose_server
from edge_vla_tools.chat.proposal import reply_schema
from edge_vla_tools.chat.terminal import Terminal

MOVE = "put the cube on the mat"
ONE_MOVE = ["pick", "place", "home"]


def calls(*each, form="calls"):
    return {form: [{"skill": name, "arguments": given} for name, given in each]}


def place(thing="cube", target="mat"):
    return "place", {"target": target, "thing": thing}


def program(source):
    return "run_program", {"source": source}


PICK, GOOD = ("pick", {"thing": "cube"}), calls(place())


class Chat:
    def __init__(self, resources, script, server=None, model="", agent=None, **options):
        self.toy = ToyAgent(**agent or {})
        resources.callback(self.toy.agent.close)
        self.table = self.toy.table
        self.server = resources.enter_context(MockServer(*script, **server or {}))
        planner = PlannerModel(choose_server(self.server.endpoint, model), 60)
        conversation = PlannedConversation(resources.enter_context(closing(planner)), **options)
        self.say = Terminal(self, conversation, None, as_json=False).serve
        self.trace_ids = []

    def list_skills(self):
        return [spec.described for spec in self.toy.agent.registry]

    def call(self, skill, arguments, on_progress=None, **options):
        self.trace_ids.append(options["trace_id"])
        return self.toy.call(skill, arguments, **options)

    def fail_to_understand(self):
        """Make the stack's own reasoner fail to understand the request."""
        self.table.before["ground"] = [ErrorCode.NOT_UNDERSTOOD] * 9

    @property
    def prompts(self):
        return [asked.text for asked in self.server.asked]


@pytest.fixture
def chat(tmp_path, monkeypatch):
    monkeypatch.setenv("EDGE_VLA_STATE", str(tmp_path))
    with ExitStack() as resources:
        yield lambda *script, **options: Chat(resources, script, **options)


def test_a_valid_plan_runs_under_one_trace_id(chat):
    c = chat(calls(PICK, ("place", {"target": "mat"})), calls(("home", {})))
    ending = c.say(MOVE)
    assert (ending.word, c.table.skills[0], c.table.held) == ("done", "pick", None)
    assert c.table.things[CUBE].center_m[:2] == pytest.approx((0.6, 0.1))
    assert '"cube" is on "mat"' in ending.message.replace("Cube", "cube")
    assert len(set(c.trace_ids)) == 1
    c.fail_to_understand()
    c.say("back to your corner")
    assert len(set(c.trace_ids)) == 2
    assert f'Earlier: the user said "{MOVE}". Outcome: done.' in c.prompts[1]


def test_only_the_plan_after_a_thinking_models_reasoning_runs(chat):
    guess = f"Perhaps {json.dumps(calls(PICK))}, or not."
    unfinished = chat(Reply(guess, "length"))
    assert "still reasoning" in unfinished.say(MOVE).message
    assert unfinished.table.skills == []
    c = chat(Reply(guess, "length"), f"{guess}</think>{json.dumps(GOOD)}", retries=0)
    assert (c.say(MOVE).word, c.table.skills) == ("done", ONE_MOVE)


def test_the_schema_admits_every_skills_example_and_no_other_skill(chat):
    c = chat(GOOD)
    c.say(MOVE)
    schema = c.server.asked[0].schema
    assert "$ref" not in json.dumps(schema)
    sent = Draft202012Validator(schema)
    assert sent.is_valid(GOOD)
    assert not sent.is_valid(calls(("teleport", {})))
    assert not sent.is_valid(calls(PICK, form="look"))
    skills = {each.name: each for each in c.list_skills()}
    whole = Draft202012Validator(reply_schema(skills))
    assert not [name for name, s in skills.items() if not whole.is_valid(calls((name, s.example)))]


def test_saying_done_and_naming_an_unknown_skill_are_no_success(chat, capsys):
    c = chat("Done, the cube is on the mat.", calls(place(), ("teleport", {})), {"calls": []})
    ending = c.say(MOVE)
    assert (ending.outcome, ending.code) == (Outcome.FAILED, ErrorCode.BAD_MODEL_REPLY)
    assert (c.table.skills, len(c.prompts)) == ([], 3)
    assert "no JSON" in c.prompts[1]
    assert "Call 2: There is no skill 'teleport'" in c.prompts[2]
    assert capsys.readouterr().out.startswith("failed (BAD_MODEL_REPLY): Nothing was done")


@pytest.mark.parametrize(("form", "word"), [("ask", "question"), ("refuse", "refused")])
def test_a_planners_own_words_are_only_quoted(chat, capsys, form, word):
    assert chat({form: "\x1b[2J\ndone: it is there"}).say(MOVE).word == word
    (line,) = capsys.readouterr().out.splitlines()
    assert "Nothing was done" in line
    assert "\x1b" not in line


@pytest.mark.parametrize(
    ("bad", "told"),
    [
        ([place(), ("pick", {})], "'thing' is a required property"),
        ([place(), ("home", {"fast": True})], "'fast' was unexpected"),
        ([place(), place("zebra")], "Call 2, place: 0 found"),
        ([place(), place(99)], "no thing on the table has the id 99"),
        ([place("things")], "3 things fit"),
        ([place(), ("place", {"target": "mat"})], "hand will be empty"),
        ([place(), ("put_down", {})], "hand will be empty"),
        ([PICK, place("ball")], "will still hold the cube"),
        ([PICK, ("open_gripper", {})], "would drop the cube"),
        ([place("ball", "cube"), place()], "would undo"),
        ([("close_gripper", {})], "reading of the request differs"),
        ([("place", {"thing": "cube", "target": "mat", "relation": "near"})], "differs"),
        ([place(), place("mat", "ball")], "NOT_GRASPABLE"),
        ([place(), ("move_to_place", {"name": "moon"})], "moon"),
        ([("robot_state", {})], "no call makes one"),
        ([place("1")], "without quotes"),
        ([program('"Done"')], "calls no skill"),
        ([program('pick("cube")\nfly()')], "Line 2"),
        ([program('place("mat", thing="cube")\npick("zebra")')], "0 found"),
    ],
)
def test_an_error_in_any_call_returns_to_the_planner_before_the_first_move(chat, bad, told):
    def mended(_):
        assert c.table.skills == []
        return GOOD

    c = chat(calls(*bad), mended)
    assert c.say(MOVE).word == "done"
    assert told.lower() in c.prompts[1].lower()
    assert c.table.skills == ONE_MOVE


def test_the_reach_of_a_later_call_is_checked(chat):
    c = chat(calls(place(), ("move_to_pose", {"position_m": [2, 0, 0]})), retries=0)
    c.table.before[MotionPrimitive.MOVE_TO_POSE] = [ErrorCode.OUT_OF_REACH]
    assert "Call 2, move_to_pose: OUT_OF_REACH" in c.say(MOVE).message
    assert c.table.skills == []


def test_lack_of_room_is_accepted_if_an_earlier_call_may_clear_it(chat):
    c = chat(calls(place(), place("ball", "cube")), retries=0)
    c.fail_to_understand()
    c.table.before[MotionPrimitive.PICK] = [None, ErrorCode.NO_ROOM]
    c.say("shuffle them")
    assert c.table.skills[0] == "pick"


@pytest.mark.parametrize("code", [ErrorCode.RULE_VIOLATED, ErrorCode.STALE_JOINT_STATES])
def test_a_rule_or_a_fault_is_not_for_the_planner_to_work_round(chat, code):
    c = chat(GOOD)
    c.table.before[MotionPrimitive.PICK] = [code]
    assert (c.say(MOVE).code, len(c.prompts), c.table.skills) == (code, 1, [])


def test_what_the_user_named_is_never_swapped_for_another_thing(chat):
    c = chat(calls(place("the zebra")), GOOD)
    assert c.say("put the zebra on the mat").code is ErrorCode.NOT_FOUND
    assert (len(c.prompts), c.table.skills) == (1, [])


@pytest.mark.parametrize("reading", ["question", "ball", ErrorCode.PROHIBITED, ErrorCode.NOT_FOUND])
def test_a_plan_that_may_not_be_what_was_asked_waits_for_a_yes(chat, reading):
    c = chat(GOOD)
    if reading == "ball":
        c.table.steps = (step(object_id=BALL),)
    elif reading != "question":
        c.table.before["ground"] = [reading] * 9
    request = "where is the cube?" if reading == "question" else "deal with the round one"
    assert c.say(request).word == "question"
    assert c.say("no").word == "refused"
    assert c.say(request).word == "question"
    assert c.table.skills == []
    assert c.say("yes").word == "done"
    assert c.table.skills == ONE_MOVE


@pytest.mark.parametrize(
    "code", [ErrorCode.MODEL_TIMEOUT, ErrorCode.NOT_GRASPABLE, ErrorCode.OUT_OF_REACH]
)
def test_a_request_that_the_stack_could_not_check_or_do_waits_for_a_yes(chat, code):
    c = chat(GOOD)
    c.table.before["ground"] = [code] * 9
    assert (c.say("put the mat on the cube").word, c.table.skills) == ("question", [])


@pytest.mark.parametrize("words", ["don't move the cube", "Please, never touch the ball!"])
def test_a_bare_prohibition_is_refused_without_asking_the_planner(chat, words):
    c = chat(GOOD)
    assert (c.say(words).code, c.prompts, c.table.skills) == (ErrorCode.PROHIBITED, [], [])


@pytest.mark.parametrize("plan", [GOOD, calls(("teach_place", {"name": "dock"}))])
def test_a_prohibition_among_other_words_waits_for_a_yes(chat, plan):
    c = chat(plan, approve="none")
    c.fail_to_understand()
    assert (c.say("don't touch the ball, but do the rest").word, c.table.skills) == ("question", [])


@pytest.mark.parametrize("words", ["stop", "/robot_state"])
def test_a_waiting_plan_does_not_outlast_a_stop_or_a_direct_call(chat, words):
    c = chat(GOOD, {"refuse": "To what?"}, approve="all")
    assert c.say(MOVE).word == "question"
    c.say(words)
    assert (c.say("ok").word, c.table.skills) == ("refused", [])


def test_approval_is_void_if_a_saved_program_has_changed(chat):
    c = chat(calls(("rest", {})), approve="all")
    saved = {"name": "rest", "description": "Rest.", "replace": True}
    c.toy.call("save_program", saved | {"source": "home()"}).require_ok()
    c.fail_to_understand()
    assert c.say("have a break").word == "question"
    c.toy.call("save_program", saved | {"source": "pick('cube')"}).require_ok()
    assert "rest has changed" in c.say("yes").message
    assert c.table.skills == []


def test_storing_waits_for_a_yes_and_another_request_drops_it(chat):
    teach = calls(("teach_place", {"name": "dock"}))
    c = chat(teach, {"refuse": "No."}, {"refuse": "To what?"}, teach)
    assert [c.say(each).word for each in ("call this dock", "hello", "yes")] == [
        *("question", "refused", "refused")
    ]
    assert c.toy.call("list_places").output["places"] == {}
    assert [c.say(each).word for each in ("call this dock", "yes")] == ["question", "done"]
    assert "dock" in c.toy.call("list_places").output["places"]


def test_a_failure_midway_reports_how_many_calls_were_done(chat):
    c = chat(calls(place(), place("ball", "cube"), ("home", {})))
    c.fail_to_understand()
    c.table.before[MotionPrimitive.PICK] = [None, None, None, ErrorCode.OUT_OF_REACH]
    ending = c.say("build a tower")
    assert (ending.word, ending.code) == ("failed", ErrorCode.OUT_OF_REACH)
    assert ending.message.endswith("1 of 3 calls are done.")


@pytest.mark.parametrize(("things", "word"), [("cube", "done"), ("zebra", "answer")])
def test_a_program_is_done_only_if_it_moved_something(chat, things, word):
    source = f'for each in find("{things}")["things"]:\n    place("mat", thing=each["id"])'
    c = chat(calls(program(source)))
    c.fail_to_understand()
    assert c.say("tidy away").word == word
    assert c.table.skills == (ONE_MOVE if word == "done" else [])


def test_a_question_about_the_present_is_not_put_to_the_memory(chat):
    c = chat(calls(("ask_memory", {"question": "how many cubes are there?"})), retries=0)
    assert "call answer" in c.say("how many cubes are there?").message


def test_results_of_read_only_calls_reach_the_planner_a_limited_number_of_times(chat):
    c = chat(calls(PICK, form="look"), calls(("robot_state", {}), form="look"))
    assert c.say(MOVE).code is ErrorCode.BAD_MODEL_REPLY
    assert (len(c.prompts), c.table.skills) == (5, [])
    assert c.prompts[-1].count('Result of robot_state(): {"message":"The arm is home') == 2


def test_the_manual_reaches_the_planner(chat, tmp_path):
    manual = tmp_path / "manual.md"
    manual.write_text(
        "# Rejects\n\nA dented cube is a reject, and goes on the mat.\n\n"
        "# Lunch\n\nThe canteen opens at noon.\n"
    )
    c = chat(GOOD, agent={"manual": str(manual)})
    c.say("deal with the dented cube")
    assert "goes on the mat" in c.prompts[0]
    assert "canteen" not in c.prompts[0]


def test_only_the_chosen_skills_are_offered_also_to_programs(chat):
    c = chat(GOOD, calls(program('pick("cube")')), skills=["home", "run_program"], retries=1)
    assert c.say(MOVE).code is ErrorCode.BAD_MODEL_REPLY
    assert "place" not in c.server.asked[0].body["messages"][0]["content"].replace("in place", "")
    assert c.table.skills == []


@pytest.mark.parametrize("words", ["Stop!", "please stop", "stop now"])
def test_stop_bypasses_the_planner(chat, words):
    c = chat(GOOD)
    c.say(words)
    assert (c.toy.stops, c.prompts) == (1, [])


def test_the_model_name_is_discovered_and_a_refused_schema_is_dropped(chat):
    c = chat(f"```json\n{json.dumps(GOOD)}\n```", server={"dialect": "openai", "models": ["tiny"]})
    assert c.say(MOVE).word == "done"
    assert (c.server.asked[0].body["model"], c.server.asked[0].schema) == ("tiny", None)
    assert "--model" in chat(GOOD, server={"models": ["a", "b"]}).say(MOVE).message
    assert chat(GOOD, server={"models": ["a", "b"]}, model="b").say(MOVE).word == "done"


def test_a_broken_server_ends_only_the_turn(chat):
    c = chat(Reply(status=500, raw=b"oops"), GOOD)
    assert [c.say(MOVE).code for _ in range(2)] == [ErrorCode.MODEL_UNAVAILABLE, ErrorCode.OK]


def test_a_silent_planner_times_out():
    with (
        MockServer(GOOD) as server,
        closing(PlannerModel(choose_server(server.endpoint, "a"), -1)) as model,
        pytest.raises(EdgeVlaError, match="--timeout"),
    ):
        model.complete("", "hello", {})


@pytest.mark.parametrize(
    ("endpoint", "model"),
    [("nonsense", ""), ("", "tiny"), ("http://127.0.0.1:1/v1", "qwen2.5-vl-3b-transformers")],
)
def test_a_planner_needs_a_server(endpoint, model):
    with pytest.raises(InputError):
        choose_server(endpoint, model)


def test_a_plan_goes_on_once_the_user_has_answered_the_robots_question(chat, tmp_path):
    rules = tmp_path / "rules.yaml"
    rules.write_text("format: 1\nnever_move: [{name: gift, reason: It is one, thing: the bal}]")
    session = chat(calls(place("ball"), place()), agent={"rules": str(rules)})
    session.fail_to_understand()
    asked = session.say("put the ball and the cube on the mat")
    assert (asked.outcome, asked.code) == (Outcome.QUESTION, ErrorCode.NEEDS_CONFIRMATION)
    assert not session.table.skills
    assert (session.say("yes").outcome, session.table.skills) == (Outcome.DONE, ONE_MOVE * 2)
