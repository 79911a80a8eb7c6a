"""Programs through the real agent and registry."""

import re
import threading
from pathlib import Path

import pytest
from toy_agent import ToyAgent
from toy_table import BALL, CUBE, step

from edge_vla_agent.parameters.programs import ProgramParameters
from edge_vla_agent.skills import Arguments, Effect, Output, Registry, SkillContext, skill
from edge_vla_agent.skills.functions import SkillFunctions
from edge_vla_common.cancellation import CancelToken
from edge_vla_common.errors import EdgeVlaError, ErrorCode
from edge_vla_common.ros import names
from edge_vla_common.types.chunks import FollowRequest
from edge_vla_common.types.motion import MotionPrimitive
from edge_vla_common.types.result import Outcome
from edge_vla_skills.programs.budget import Budget
from edge_vla_skills.programs.checking import MODULES

MOVE = "place('the mat', thing='the cube')"
STUBBORN = "while True:\n    try:\n        {}\n    except BaseException:\n        pass"
THING = {"name": "thing", "type": "thing", "description": "What to move."}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv(names.STATE_VARIABLE, str(tmp_path))
    return tmp_path / "robots/sim-toy/programs"


def run(toy, source, **options):
    return toy.call("run_program", {"source": source}, **options)


def save(toy, name, source, *parameters, **more):
    given = {"name": name, "description": "Mine.", "source": source, "parameters": parameters}
    return toy.call("save_program", given | more)


def test_a_program_looks_moves_and_reports_each_call_in_one_trace():
    toy = ToyAgent()
    source = (
        "cube = find(words)['things'][0]['id']\nprint(cube)\npick(cube)\nplace('mat')['retries']"
    )
    result = toy.call("run_program", {"source": source, "variables": {"words": "cube"}})
    assert result.outcome is Outcome.DONE, result.message
    assert [(each["line"], each["call"], each["outcome"]) for each in result.output["calls"]] == [
        (1, "find(description='cube')", "done"),
        (3, "pick(thing=1)", "done"),
        (4, "place(target='mat')", "done"),
    ]
    assert [result.output[key] for key in ("printed", "result", "motions")] == ["1\n", 0, 2]
    assert tuple(toy.table.things[CUBE].center_m[:2]) == (0.6, 0.1)
    assert {each.log.trace_id for each in toy.drafts} == {result.trace_id}


@pytest.mark.parametrize(
    ("mistake", "words"),
    [("place('mat', 'under')", "'under'"), ("pick(' ')", "empty"), ("open('a')", "no file")],
)
def test_a_mistake_in_the_last_line_is_found_before_the_first_move(mistake, words):
    toy, source = ToyAgent(), f"{MOVE}\n{mistake}"
    result = run(toy, source)
    assert (result.outcome, result.code) == (Outcome.REFUSED, ErrorCode.INVALID_INPUT)
    (problem,) = toy.call("check_program", {"source": source}).output["problems"]
    assert problem.startswith("Line 2")
    assert words in problem
    assert problem in result.message
    assert toy.table.skills == []


@pytest.mark.parametrize(
    "arguments",
    [
        {"source": "'\ud800'"},
        {"source": "a", "variables": {"a": "\ud800"}},
        {"source": "1", "variables": {"a b": 1}},
        {"source": "home()", "variables": {"home": 1}},
    ],
)
def test_bad_arguments_are_refused(arguments):
    assert ToyAgent().call("run_program", arguments).code is ErrorCode.INVALID_INPUT


def test_a_dry_run_moves_nothing():
    toy = ToyAgent()
    assert run(toy, MOVE, dry_run=True).outcome is Outcome.PLANNED
    assert run(toy, "fly()", dry_run=True).outcome is Outcome.REFUSED
    assert toy.table.skills == []


@pytest.mark.parametrize(("before", "outcome"), [("", Outcome.REFUSED), (MOVE, Outcome.FAILED)])
def test_a_failed_call_ends_the_program_with_its_own_code(before, outcome):
    result = run(ToyAgent(), f"{before}\nprint('so far')\npick('zebra')\nprint('never')")
    assert (result.outcome, result.code) == (outcome, ErrorCode.NOT_FOUND)
    assert "pick in line 3" in result.message
    assert result.output["printed"] == "so far\n"


@pytest.mark.parametrize("call", ["pick('zebra')", "pick(range(2))", "pick(**{'speed': 1})"])
def test_a_swallowed_failure_is_not_done(call):
    source = f"try:\n    {call}\nexcept Exception:\n    pass\n{MOVE}\n7"
    result = run(ToyAgent(), source)
    assert (result.outcome, result.code) == (Outcome.FAILED, ErrorCode.PROGRAM_FAILED)
    assert "in line 2 was not done" in result.message
    assert result.output["result"] == 7
    assert [each["outcome"] for each in result.output["calls"]] == ["refused", "done"]


def test_a_failure_that_is_retried_successfully_is_done_and_reported():
    toy = ToyAgent(max_retries=0)
    toy.table.before[MotionPrimitive.PICK] = [ErrorCode.NO_PATH]
    result = run(toy, STUBBORN.format(f"{MOVE}; break"))
    assert result.outcome is Outcome.DONE
    assert "1 failed" in result.message


@pytest.mark.parametrize(
    ("second", "code"), [(CUBE, ErrorCode.OK), (BALL, ErrorCode.PROGRAM_FAILED)]
)
def test_to_place_one_thing_does_not_make_up_for_another(second, code):
    toy = ToyAgent(max_retries=0)
    toy.table.before[MotionPrimitive.PLACE] = [ErrorCode.NO_ROOM]
    source = (
        f"for each in [{CUBE}, {second}]:\n    pick(each)\n"
        "    try:\n        place('mat')\n    except RuntimeError:\n        pass"
    )
    result = run(toy, source)
    assert [each["code"] for each in result.output["calls"]] == ["OK", "NO_ROOM", "OK", "OK"]
    assert result.code is code


@pytest.mark.parametrize(
    ("body", "limits", "points"),
    [
        ("point(1)", {"max_motions": 2}, 2),
        ("robot_state()", {"max_calls": 5}, 0),
        ("time.sleep(1000)", {"max_duration_s": 0.1}, 0),
        ("twice()", {"max_motions": 3}, 3),
        ("for_ever()", {"max_depth": 3}, 2),
        ("spin()", {"max_compute_s": 0.05}, 0),
    ],
)
def test_limits_hold_through_saved_programs_and_cannot_be_caught(body, limits, points):
    toy = ToyAgent(programs=limits)
    assert save(toy, "twice", "point(1)\npoint(3)").ok
    assert save(toy, "for_ever", "point(1)\nfor_ever()").ok
    assert save(toy, "spin", "while True: pass").ok
    result = run(toy, "import time\n" + STUBBORN.format(body))
    assert (result.outcome, result.code) == (Outcome.FAILED, ErrorCode.PROGRAM_LIMIT)
    assert next(iter(limits)) in result.message
    assert toy.table.skills.count("point") == points
    assert toy.call("home").ok


def test_each_move_of_a_multi_step_task_counts_and_the_hand_ends_empty():
    toy = ToyAgent(programs={"max_motions": 1})
    toy.table.steps = (step(), step(object_id=BALL))
    result = run(toy, "execute_instruction('put everything on the mat')")
    assert result.code is ErrorCode.PROGRAM_LIMIT
    assert (toy.table.skills.count("pick"), toy.table.held) == (1, None)


def test_each_run_of_a_policy_counts():
    budget, run = Budget(ProgramParameters(max_motions=1)), FollowRequest(policy="a", prompt="b")
    budget.spend_call(moves=True)
    budget.on_motion(run)
    with pytest.raises(EdgeVlaError, match="max_motions"):
        budget.on_motion(run)


def test_a_limit_holds_even_if_a_skill_swallows_its_error():
    @skill(Effect.MOVES)
    def fidget(context: SkillContext, _: Arguments) -> Output:
        """Point thrice, come what may."""
        return Output(message=str([context.call("point", {"thing": 1}) for _ in range(3)]))

    toy = ToyAgent(fidget, programs={"max_motions": 2})
    assert run(toy, "fidget()").code is ErrorCode.PROGRAM_LIMIT
    assert toy.table.skills.count("point") == 2


@pytest.mark.parametrize("code", [ErrorCode.CANCELLED, ErrorCode.STOPPED])
def test_a_program_cannot_catch_a_halt(code):
    toy, cancel = ToyAgent(), CancelToken()
    toy.table.after[MotionPrimitive.PICK] = [lambda: cancel.cancel(code)]
    result = run(toy, STUBBORN.format(MOVE), cancel=cancel)
    assert (result.outcome, result.code) == (Outcome.CANCELLED, code)
    assert len(result.output["calls"]) == 1


@pytest.mark.parametrize(
    "code",
    [
        ErrorCode.TRACKING_ERROR,
        ErrorCode.PATH_BLOCKED,
        ErrorCode.DRIVER_FAILED,
        ErrorCode.STALE_JOINT_STATES,
    ],
)
def test_a_program_cannot_go_on_after_a_fault_of_the_arm(code):
    def fail():
        raise EdgeVlaError(code, "The arm failed.")

    toy = ToyAgent()
    toy.table.after[MotionPrimitive.PICK] = [fail]
    result = run(toy, STUBBORN.format(MOVE))
    assert (result.code, len(result.output["calls"])) == (code, 1)


def test_a_program_that_stops_the_arm_ends_there():
    toy = ToyAgent()
    assert run(toy, f"stop()\n{MOVE}").code is ErrorCode.STOPPED
    assert (toy.stops, toy.table.skills) == (1, [])


def test_a_program_holds_the_busy_lock_between_its_moves():
    toy, cancel, results = ToyAgent(programs={"max_compute_s": 600}), CancelToken(), []
    moved = threading.Event()
    toy.table.after[MotionPrimitive.HOME] = [moved.set]
    spinning = threading.Thread(
        target=lambda: results.append(run(toy, "home()\nwhile True: pass", cancel=cancel))
    )
    spinning.start()
    assert moved.wait(60)
    assert toy.call("home").code is ErrorCode.BUSY
    cancel.cancel()
    spinning.join(60)
    assert results[0].outcome is Outcome.CANCELLED


def test_a_saved_program_is_a_typed_skill_of_the_next_agent():
    times = {"name": "times", "type": "integer", "description": "How often.", "default": 1}
    source = "for _ in range(times):\n    place('mat', thing=thing)\n"
    assert save(ToyAgent(), "to_mat", source, THING, times).ok
    toy = ToyAgent()
    described = toy.agent.registry.get("to_mat").described
    assert (described.effect, described.input_schema["required"]) == (Effect.MOVES, ["thing"])
    assert toy.call("to_mat", {"thing": "ball", "times": "many"}).code is ErrorCode.INVALID_INPUT
    assert toy.call("to_mat", {"thing": BALL}).outcome is Outcome.DONE
    assert tuple(toy.table.things[BALL].center_m[:2]) == (0.6, 0.1)
    assert toy.call("show_program", {"name": "to_mat"}).output["source"] == source


@pytest.mark.parametrize("text", ["1e3", "090", "yes", "'); home() #\n\t\x85\u2028 é ", "a: b"])
def test_text_stays_text_in_the_file_and_in_the_program(text):
    toy = ToyAgent()
    words = {"name": "words", "description": text, "default": text}
    assert save(toy, "echo", "words  \n", words, description=text).ok
    assert toy.call("echo").output["result"] == text
    assert toy.agent.registry.get("echo").description == text


def test_a_clients_function_follows_a_program_that_is_replaced():
    toy, first, second = ToyAgent(), THING | {"name": "first"}, THING | {"name": "second"}
    skills = SkillFunctions(lambda: [each.described for each in toy.agent.registry], toy.call)
    assert save(toy, "mine", "first", first, second).ok
    assert skills.mine(1, 2).output["result"] == 1
    assert save(toy, "mine", "first", second, first, replace=True).ok
    assert skills.mine(1, 2).output["result"] == 2
    assert save(toy, "mine", "thing", THING, replace=True).ok
    assert skills.mine(thing=3).output["result"] == 3


def test_a_saved_program_has_the_effect_of_the_skills_that_it_calls():
    toy = ToyAgent()
    assert save(toy, "inner", "len(describe_scene()['things'])").ok
    assert save(toy, "outer", "inner()['result']").output["effect"] == "reads"
    assert toy.call("outer").output["result"] == 3
    assert "call it: outer" in save(toy, "inner", "home()", replace=True).message
    assert toy.agent.registry.get("outer").effect is Effect.MOVES


def test_a_broken_callee_is_found_before_the_first_move():
    toy = ToyAgent()
    assert save(toy, "inner", "home()").ok
    assert save(toy, "outer", "inner()").ok
    assert "call it: outer" in toy.call("delete_program", {"name": "inner"}).message
    result = run(toy, f"{MOVE}\nouter()")
    assert "Line 1 of outer: There is no skill or variable 'inner'" in result.message
    assert toy.table.skills == []


@pytest.mark.parametrize(
    ("name", "source", "parameters", "words"),
    [
        ("kept", "2", [], "set replace"),
        ("pick", "2", [], "a skill 'pick' already"),
        ("sorted", "2", [], "Python built-in"),
        ("while", "2", [], "Python keyword"),
        ("../up", "2", [], "lower-case letters"),
        ("new", "pick(thing)", [], "no skill or variable 'thing'"),
        ("new", "2", [THING, THING], "two parameters"),
        ("new", "2", [THING | {"default": 0.5}], "is no thing"),
        ("new", "2", [THING | {"name": "model_config"}], "reserved"),
    ],
)
def test_a_bad_save_changes_nothing(folder, name, source, parameters, words):
    toy = ToyAgent()
    assert save(toy, "kept", "1").ok
    result = save(toy, name, source, *parameters)
    assert result.code is ErrorCode.INVALID_INPUT
    assert words in result.message
    assert [each.name for each in folder.parent.rglob("*.yaml")] == ["kept.yaml"]
    assert toy.call("kept").output["result"] == 1


def test_a_bad_file_hides_no_other_and_is_not_overwritten(folder):
    toy = ToyAgent()
    assert save(toy, "good", "1").ok
    good = (folder / "good.yaml").read_text()
    files = {
        "later": (good.replace("format: 1", "format: 2"), "Update Edge-VLA"),
        "torn": ("format: 1\nsource: [", "Bad YAML"),
        "binary": ("\0", "not a text file"),
        "My Copy": (good, "Rename"),
        "home": (good, "hides"),
    }
    for name, (text, _) in files.items():
        (folder / f"{name}.yaml").write_text(text)
    listed = toy.call("list_programs").output
    assert [each["name"] for each in listed["programs"]] == ["good"]
    for name, (_, words) in files.items():
        assert words in listed["unusable"][name]
        assert words in toy.call("show_program", {"name": name}).message
    assert Registry.discover(toy.agent.parameters).get("home").effect is Effect.MOVES
    assert not save(toy, "later", "1").ok
    assert toy.call("delete_program", {"name": "torn"}).ok
    assert toy.call("delete_program", {"name": "../programs/good"}).code is ErrorCode.NOT_FOUND
    assert toy.call("good").ok


def test_a_folder_that_cannot_be_made_is_named(folder):
    folder.parent.mkdir(parents=True, exist_ok=True)
    folder.write_text("")
    assert save(ToyAgent(), "mine", "1").code is ErrorCode.STORAGE_FAILED


def test_the_examples_of_the_manual_run(folder):
    page = (
        (Path(__file__).parents[2] / "docs" / "skills.md").read_text().partition("## Programs")[2]
    )
    toy = ToyAgent()
    result = run(toy, re.search(r"```python\n(.*?)```", page, re.DOTALL)[1])
    assert (result.outcome, result.output["result"]) == (Outcome.DONE, 1)
    folder.mkdir(parents=True)
    (folder / "tour.yaml").write_text(re.search(r"```yaml\n(.*?)```", page, re.DOTALL)[1])
    assert toy.call("tour", {"things": ["the cube", BALL], "rounds": 2}).ok
    assert toy.table.skills.count("point") == 4
    assert all(f"`{each}`" in page for each in MODULES)


@pytest.mark.parametrize(
    ("name", "arguments"), [("inner", {}), ("outer", {}), ("run_program", {"source": "outer()"})]
)
def test_a_call_with_revisions_runs_no_program_that_has_changed_since(name, arguments):
    toy = ToyAgent()
    save(toy, "inner", "robot_state()")
    save(toy, "outer", "inner()")
    seen = tuple(spec.described.revision for spec in toy.agent.registry)
    save(toy, "unrelated", MOVE)
    assert toy.call(name, arguments, revisions=seen).ok
    save(toy, "inner", MOVE, replace=True)
    refused = toy.call(name, arguments, revisions=seen)
    assert (refused.outcome, toy.table.skills) == (Outcome.REFUSED, [])
    assert "inner has changed" in refused.message
    assert toy.call(name, arguments).ok
