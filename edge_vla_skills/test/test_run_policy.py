"""The skill around a scripted rollout on the toy table. The real one runs in tests/."""

from dataclasses import replace
from functools import partial
from types import SimpleNamespace

import pytest
from acted_episodes import BALL_AT, CUBE_AT, MAT_AT, arm_at, carry, ended, frame, lift
from toy_agent import ToyAgent, ToyModels
from toy_table import BALL, CUBE, scene_of

from edge_vla_common.errors import EdgeVlaError, ErrorCode
from edge_vla_common.ros import names
from edge_vla_common.types.result import Outcome
from edge_vla_skills.policy.feedback import attempt, episode_files, supervisor
from edge_vla_skills.policy.rollout import StopReason

MOVE = "put the cube on the mat"
LIMIT_S = 30
ASTRAY = (0.6, -0.1)


class Models(ToyModels):
    reply = None

    def consult(self, parts, cancel, schema=None, max_tokens=0):
        if self.reply is None:
            raise EdgeVlaError(ErrorCode.UNSUPPORTED, "This model generates no text.")
        return self.reply


class Stage:
    """Each rollout plays the next act, which changes the table and gives the arm's states."""

    def __init__(self, monkeypatch, **parameters):
        self.models = Models()
        self.toy = ToyAgent(models=self.models, feedback={"period_s": 0.01, **parameters})
        self.table, self.prompts, self.remembered = self.toy.table, [], []
        self.wordings, self.awaits_stop = ["cube to mat"], False
        monkeypatch.setattr(attempt, "Rollout", self._rollout)
        monkeypatch.setattr(supervisor, "reword", self._reword)
        monkeypatch.setattr(supervisor, "remember", self._remember)

    def play(self, *acts, dry_run=False, **arguments):
        self._acts = list(acts)
        arguments = {"instruction": MOVE, "reword_first": False, **arguments}
        result = self.toy.call("run_policy", arguments, dry_run=dry_run)
        assert not self._acts, result.message
        return result

    def _rollout(self, context, policy, prompt, **options):
        rollout = SimpleNamespace(run=lambda: self._roll_out(rollout, prompt, **options))
        return rollout

    def _roll_out(self, rollout, prompt, *, on_frame, on_arm, stop, **limits):
        self.prompts.append(prompt)
        self.table.at_home, arms = False, []
        act = self._acts.pop(0)
        error = EdgeVlaError(act, "Injected.") if isinstance(act, ErrorCode) else None
        if act is ErrorCode.STOPPED:
            raise error
        arms = [arm_at((0.4, 0.3, 0.3))] if error else act(self.table)
        for number, arm in enumerate(arms):
            on_arm(number / 2, arm)
        scene = scene_of(*self.table.things.values()).with_image(frame(9))
        last = SimpleNamespace(elapsed_s=len(arms) / 2, arm=arms[-1], scene=scene)
        on_frame(last)
        is_stopped = self.awaits_stop and stop.wait(LIMIT_S)
        ending = (
            StopReason.FAULT
            if error
            else StopReason.REQUESTED
            if is_stopped
            else StopReason.SETTLED
        )
        rollout.error, rollout.last = error, last
        return ending

    def _reword(self, context, instruction, steps, scene, tried, policy):
        return next((each for each in self.wordings if each not in tried), None)

    def _remember(self, context, prompt, steps, scene, succeeded, policy):
        self.remembered.append((prompt, succeeded))


@pytest.fixture
def stage(monkeypatch, tmp_path):
    monkeypatch.setenv(names.STATE_VARIABLE, str(tmp_path))
    return Stage(monkeypatch)


def moves(thing, to, release_z_m=0.02):
    def act(table):
        start = tuple(table.things[thing].center_m[:2])
        table.put(thing, *to)
        return carry(start, to, release_z_m)

    return act


def takes_the_ball(table):
    table.held = table.things.pop(BALL)
    return lift(BALL_AT)


def idles(table):
    return [arm_at((0.4, 0.3, 0.3))]


SUCCEEDS = moves(CUBE, MAT_AT)


def course(result):
    return [(each["method"], each["cause"] or each["status"]) for each in result.output["attempts"]]


def test_it_stops_a_policy_that_has_succeeded_and_then_looks(stage):
    stage.awaits_stop = True
    result = stage.play(SUCCEEDS)
    assert (result.outcome, result.message) == (Outcome.DONE, '"cube" is on "mat".')
    (only,) = result.output["attempts"]
    assert only["ended"] == "judge"
    assert [(e["status"], e["final"]) for e in only["reports"]][-2:] == [
        ("succeeded", False),
        ("succeeded", True),
    ]
    assert (stage.table.skills, stage.remembered) == (["home"], [(MOVE, True)])


def test_arm_states_alone_do_not_prove_success(stage):
    def seems_to_succeed(table):
        table.put(CUBE, *ASTRAY)
        return carry(CUBE_AT, MAT_AT)

    result = stage.play(seems_to_succeed, retries=0, rewordings=0, fall_back=False)
    assert (result.outcome, result.code) == (Outcome.FAILED, ErrorCode.NOT_VERIFIED)
    assert course(result) == [("policy", "goal_not_met")]


def test_a_thing_that_rolls_over_its_target_is_not_on_it(stage):
    def rolls(table):
        spots = [(0.6, 0.07 + 0.01 * look) for look in range(6)]
        table.before["observe"] = [partial(table.put, CUBE, *each) for each in spots]
        return carry(CUBE_AT, MAT_AT)

    result = stage.play(rolls, retries=0, rewordings=0, fall_back=False)
    assert (result.outcome, result.message) == (
        Outcome.FAILED,
        'The table has not come to rest. I handled "cube".',
    )


def test_the_wrong_thing_is_put_back_and_that_ends_it(stage):
    stage.awaits_stop = True
    result = stage.play(takes_the_ball)
    assert (result.code, course(result)) == (ErrorCode.NOT_VERIFIED, [("policy", "wrong_object")])
    assert stage.table.skills == ["home", "put_back", "home"]
    assert stage.remembered == [(MOVE, False)]


def test_a_drop_does_not_hide_that_a_wrong_thing_was_taken_next(stage):
    def drops_and_takes(table):
        return [*moves(CUBE, ASTRAY, 0.1)(table), *takes_the_ball(table)]

    result = stage.play(drops_and_takes)
    assert (result.code, course(result)) == (ErrorCode.NOT_VERIFIED, [("policy", "dropped")])


def test_after_another_failure_other_words_are_tried(stage):
    result = stage.play(idles, SUCCEEDS)
    assert course(result) == [("policy", "no_progress"), ("reworded", "succeeded")]
    assert "Before that: I looked, and" in result.message
    assert stage.remembered == [(MOVE, False), ("cube to mat", True)]


def test_after_a_drop_the_same_words_come_first(stage):
    result = stage.play(moves(CUBE, ASTRAY, 0.1), SUCCEEDS)
    assert course(result) == [("policy", "dropped"), ("retry", "succeeded")]
    assert stage.prompts == [MOVE, MOVE]
    assert [result.output[each] for each in ("moved", "touched", "drops")] == [["cube"], [], 1]
    assert 'I dropped "cube" once.' in result.message


def test_planned_motion_comes_last(stage):
    result = stage.play(idles, idles, idles)
    assert result.outcome is Outcome.DONE
    assert [method for method, _ in course(result)] == ["policy", "reworded", "retry", "planned"]
    assert stage.table.skills[-3:] == ["pick", "place", "home"]
    assert "planned motion" in result.message


@pytest.mark.parametrize(
    ("arguments", "methods"),
    [
        ({"retries": 0, "rewordings": 0}, ["policy", "planned"]),
        ({"retries": 2, "rewordings": 0, "fall_back": False}, ["policy", "retry", "retry"]),
        ({"retries": 0, "rewordings": 5, "fall_back": False}, ["policy", "reworded"]),
        ({"budget_s": 1e-9}, ["policy"]),
    ],
)
def test_each_remedy_can_be_switched_off(stage, arguments, methods):
    result = stage.play(*[idles for each in methods if each != "planned"], **arguments)
    assert [method for method, _ in course(result)] == methods
    assert result.ok == result.output["succeeded"] == ("planned" in methods)


def test_the_first_prompt_is_the_given_one_or_one_that_has_worked(stage):
    stage.play(idles, reword_first=True, budget_s=1e-9)
    stage.play(idles, reword_first=True, budget_s=1e-9, prompt="go", learn=False)
    assert (stage.prompts, stage.remembered) == (["cube to mat", "go"], [("cube to mat", False)])


def test_a_disturbed_scene_ends_the_call(stage):
    result = stage.play(moves(BALL, ASTRAY))
    assert (result.code, course(result)) == (ErrorCode.NOT_VERIFIED, [("policy", "wrong_object")])
    assert "Check the table" in result.message


def test_a_dead_server_is_not_retried_and_no_prompt_is_stored(stage):
    result = stage.play(ErrorCode.POLICY_UNAVAILABLE)
    assert [each["ended"] for each in result.output["attempts"]] == ["POLICY_UNAVAILABLE", "OK"]
    assert (result.outcome, stage.remembered) == (Outcome.DONE, [])


@pytest.mark.parametrize("code", [ErrorCode.RULE_VIOLATED, ErrorCode.STOPPED])
def test_a_rule_or_a_stop_is_never_worked_round(stage, code):
    result = stage.play(code)
    assert (result.code, len(result.output["attempts"])) == (code, 1)
    assert stage.table.skills == ([] if code is ErrorCode.STOPPED else ["home"])


def test_a_vlm_can_stop_the_policy_but_not_make_it_done(stage):
    stage.models.reply, stage.awaits_stop = "Yes.", True
    result = stage.play(idles, judge="video", budget_s=1e-9)
    (only,) = result.output["attempts"]
    assert (result.outcome, only["ended"]) == (Outcome.FAILED, "judge")
    finals = {each["judge"]: each["status"] for each in only["reports"] if each["final"]}
    assert finals == {"geometric": "failed", "video": "succeeded"}


def test_what_cannot_be_grounded_runs_only_on_request_and_is_never_done(stage):
    stage.table.before["ground"] = [ErrorCode.UNSUPPORTED] * 2 + [ErrorCode.PROHIBITED]
    stage.models.reply = "Yes."
    assert stage.play().outcome is Outcome.REFUSED
    result = stage.play(SUCCEEDS, require_grounding=False, judge="last_frame")
    assert (result.outcome, course(result)) == (Outcome.FAILED, [("policy", "not_grounded")])
    assert stage.play(require_grounding=False).code is ErrorCode.PROHIBITED


def test_a_partial_plan_is_refused(stage):
    stage.table.steps = (replace(stage.table.steps[0], resume_id="more"),)
    assert (stage.play().code, stage.table.skills) == (ErrorCode.UNSUPPORTED, [])


@pytest.mark.parametrize(
    ("arguments", "code"),
    [
        ({"instruction": " "}, ErrorCode.INVALID_INPUT),
        ({"prompt": "x" * 2000}, ErrorCode.INVALID_INPUT),
        ({"policy": "nobody"}, ErrorCode.INVALID_INPUT),
        ({"judge": "oracle"}, ErrorCode.INVALID_INPUT),
        ({"judge": "video"}, ErrorCode.UNSUPPORTED),
        ({"judge": "video_examples"}, ErrorCode.INVALID_CONFIGURATION),
    ],
)
def test_bad_input_moves_nothing(stage, arguments, code):
    assert stage.play(**arguments).code is code
    assert stage.table.skills == []


def test_a_dry_run_and_a_goal_that_holds_move_nothing(stage):
    assert stage.play(dry_run=True).outcome is Outcome.PLANNED
    stage.table.put(CUBE, *MAT_AT)
    assert (stage.play().outcome, stage.table.skills) == (Outcome.DONE, [])


def test_examples_come_from_the_configured_folder(monkeypatch, tmp_path):
    for name in ("true", "false"):
        episode_files.save_episode(ended(name == "true"), tmp_path / name)
        (tmp_path / name / "label.json").write_text(f'{{"format": 1, "success": {name}}}')
    stage = Stage(monkeypatch, examples_folder=str(tmp_path), examples=2)
    stage.models.reply = "no"
    assert stage.play(SUCCEEDS, judge="video_examples").outcome is Outcome.DONE


def test_an_episode_is_saved_and_a_write_error_is_only_a_warning(stage, tmp_path):
    (tmp_path / "robots/sim-toy").mkdir(parents=True, exist_ok=True)
    (tmp_path / "robots/sim-toy/episodes").write_text("in the way")
    result = stage.play(idles, SUCCEEDS, keep_episodes=True)
    assert result.ok
    assert "Cannot write the episode" in result.message

    (tmp_path / "robots/sim-toy/episodes").unlink()
    stage.table.put(CUBE, *CUBE_AT)
    (only,) = stage.play(SUCCEEDS, keep_episodes=True).output["attempts"]
    assert episode_files.load_episode(tmp_path / only["episode"]).instruction == MOVE
