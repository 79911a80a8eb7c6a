"""Follow-ups build on what the scene shows of the conversation's last instruction."""

from dataclasses import replace

import pytest
from kitting_bench import IT, OTHER, THEM, THERE, Bench, every, follow, pick, put, some, the

from edge_vla_common.types.description import Ranking
from edge_vla_common.types.plan import Task
from edge_vla_common.types.task import Arrangement, Command
from edge_vla_reasoning.conversations import Conversations

BLUE, YELLOW, MAT, BALL = the("blue bin"), the("yellow bin"), the("mat"), the("ball")
ANOTHER, AGAIN, THE_OTHER = follow("more", count=1), follow("more"), follow("instead", OTHER)
LEFT_CUBE = the("red cube", rankings=(Ranking("left"),))
ONE_OF_THEM = replace(THEM, count=1, any_will_do=True)


@pytest.fixture
def bench():
    reds = [f"red cube {number}" for number in range(1, 5)]
    others = ["green cube 1", "green cube 2", "green cylinder", "purple ball", "black mat"]
    return Bench(*reds, *others, "blue bin", "yellow bin")


def kinds(names):
    return [name.rstrip(" 1234") for name in names]


def test_more_of_the_same_kind_until_there_is_none(bench):
    bench.say(put(LEFT_CUBE, BLUE))
    bench.say(ANOTHER)
    assert "need 3" in bench.refusal(follow("more", count=3))
    bench.say(follow("more", count=2))
    assert kinds(bench.on("blue bin")) == ["red cube"] * 4


def test_another_one_after_it_is_of_the_kind_that_was_picked(bench):
    bench.say(pick(some(1, "green cube")))
    bench.say(put(IT, BLUE))
    bench.say(ANOTHER)
    assert kinds(bench.on("blue bin")) == ["green cube"] * 2


def test_another_one_as_an_object_and_for_a_stack(bench):
    bench.say(put(some(1, "green cube"), BLUE))
    bench.say(put(replace(OTHER, any_will_do=True), YELLOW))
    assert kinds(bench.on("yellow bin")) == ["green cube"]
    (first,) = bench.say(
        Command(Task.PLACE, arrangement=Arrangement("stack", (some(2, "red cube"),)))
    )
    (second,) = bench.say(ANOTHER)
    assert second.split(" on ")[1] == first.split(" on ")[0]


def test_again_repeats_a_finished_goal_and_finishes_a_cancelled_one(bench):
    bench.say(put(some(2, "red cube"), BLUE), max_steps=1)
    assert len(bench.say(AGAIN)) == 1
    assert len(bench.say(AGAIN)) == 2
    nudge = put(some(1, "green cube"), relation="direction", directions=("front",), distance_m=0.02)
    assert bench.say(nudge) == bench.say(AGAIN)


def test_a_kit_grows_and_is_made_again_elsewhere(bench):
    bench.say(put(some(2, "red cube"), MAT), put(some(1, "green cube"), MAT, joined=True))
    assert "Which do you mean" in bench.refusal(ANOTHER)
    bench.say(follow("same", YELLOW))
    assert kinds(bench.on("yellow bin")) == kinds(bench.on("black mat"))
    assert bench.say(follow("also", some(1, "cylinder"))) == ["green cylinder in yellow bin"]
    assert "I need 1" in bench.refusal(follow("same", BLUE))


@pytest.mark.parametrize("things", [every("green cube"), every("green one")])
def test_the_same_for_other_things_keeps_the_count(bench, things):
    bench.say(put(some(1, "red cube"), BLUE))
    bench.say(follow("same", things))
    assert kinds(bench.on("blue bin")) == ["green cube", "red cube"]


def test_the_wrong_thing_goes_back_first(bench):
    bench.say(put(the("green cube", rankings=(Ranking("right"),)), BLUE))
    assert bench.say(THE_OTHER) == ["green cube 1 at_place_of", "green cube 2 in blue bin"]
    bench.say(follow("instead", the("cylinder")))
    assert bench.displaced() == ["green cylinder"]
    assert bench.say(follow("instead", replace(the("bin"), is_rest=True))) == [
        "green cylinder in yellow bin"
    ]
    bench.say(follow("instead", BALL))
    assert (bench.displaced(), bench.on("yellow bin")) == (["purple ball"], ["purple ball"])


def test_one_of_a_counted_set_is_exchanged_and_the_set_stays_whole(bench):
    bench.say(put(some(2, "red cube"), BLUE))
    back, other = bench.say(THE_OTHER)
    assert back.split(" at_")[0] != other.split(" in ")[0]
    assert bench.displaced() == bench.on("blue bin")
    assert len(bench.displaced()) == 2
    bench.say(follow("instead", every("green cube")))
    assert bench.displaced() == bench.on("blue bin") == ["green cube 1", "green cube 2"]


def test_a_correction_can_keep_one_of_several_targets(bench):
    bench.say(put(some(1, "red cube"), the("bin", each=True)))
    bench.say(follow("instead", BLUE, role="target"))
    assert bench.displaced() == bench.on("blue bin")
    assert len(bench.displaced()) == 1


def test_a_finished_kit_on_a_mat_is_not_raided(bench):
    bench.say(put(some(1, "green cube"), MAT))
    bench.say(ANOTHER)
    bench.say(put(BALL, YELLOW))
    assert "2 are where an earlier" in bench.refusal(put(some(1, "green cube"), BLUE))


def test_the_rest_is_what_the_last_goal_left(bench):
    bench.say(put(some(1, "red cube"), BLUE))
    assert len(bench.say(put(every("red cube", is_rest=True), YELLOW))) == 3


def test_a_thing_from_a_bin_goes_back_into_it(bench):
    bench.say(put(every("green cube"), BLUE))
    bench.say(put(ONE_OF_THEM, MAT))
    bench.say(follow("instead", BALL))
    assert (len(bench.on("blue bin")), bench.on("black mat")) == (2, ["purple ball"])


def test_the_other_one_is_the_target_if_the_object_has_no_other(bench):
    bench.say(put(BALL, BLUE))
    assert bench.say(THE_OTHER) == ["purple ball in yellow bin"]
    moves = bench.say(follow("instead", the("cylinder"), role="target", relation="near"))
    assert moves == ["purple ball near green cylinder"]
    assert "no other" in bench.refusal(THE_OTHER)


def test_the_other_one_among_several_asks_before_anything_goes_back(bench):
    bench.say(put(LEFT_CUBE, BLUE))
    assert "AMBIGUOUS: 3 things" in bench.refusal(THE_OTHER)
    moves = bench.say(reply=the("one", rankings=(Ranking("right"),)))
    assert moves == ["red cube 1 at_place_of", "red cube 4 in blue bin"]


def test_a_wrong_pick_is_put_down_first(bench):
    bench.say(pick(BALL))
    moves = bench.say(follow("instead", the("cylinder")))
    assert moves == ["purple ball at_place_of", "green cylinder pick"]
    bench.say(put(IT, BLUE))
    bench.say(follow("instead", BALL))
    assert bench.displaced() == ["purple ball"]


def test_only_what_was_really_moved_is_taken_back(bench):
    bench.say(put(BALL, BLUE), max_steps=0)
    assert bench.say(follow("instead", the("cylinder"))) == ["green cylinder in blue bin"]
    bench.say(follow("instead", BALL), max_steps=0)
    assert "NOT_FOUND" in bench.refusal(follow("instead", the("vase")))
    bench.say(follow("instead", BALL))
    assert bench.displaced() == ["purple ball"]


def test_a_correction_mends_an_instruction_that_failed(bench):
    assert "NOT_FOUND" in bench.refusal(put(the("vase"), BLUE), put(BALL, YELLOW))
    moves = bench.say(follow("instead", the("cylinder")))
    assert moves == ["green cylinder in blue bin", "purple ball in yellow bin"]


def test_a_correction_redoes_what_depended_on_the_wrong_thing(bench):
    bench.say(put(LEFT_CUBE, MAT), put(BALL, IT))
    bench.say(follow("instead", some(1, "green cube")))
    (cube,) = bench.on("black mat")
    assert (bench.displaced(), bench.on(cube)) == ([cube, "purple ball"], ["purple ball"])


def test_them_and_there_reach_across_goals(bench):
    bench.say(put(some(1, "red cube"), BLUE))
    bench.say(follow("more", count=2))
    bench.say(put(ONE_OF_THEM))
    bench.say(ANOTHER)
    assert kinds(bench.on("blue bin")) == ["red cube"]
    bench.say(put(every("green cube"), MAT))
    bench.say(put(THEM, YELLOW))
    bench.say(put(BALL, THERE))
    assert kinds(bench.on("yellow bin")) == ["green cube", "green cube", "purple ball"]
    bench.say(put(LEFT_CUBE, MAT, "near"))
    assert bench.say(put(the("cylinder"), THERE)) == ["green cylinder near black mat"]


def test_nothing_is_taken_out_after_a_dry_run(bench):
    bench.say(put(some(2, "red cube"), BLUE), max_steps=0)
    assert "on the bare table already" in bench.refusal(put(ONE_OF_THEM))


def test_with_a_question_open_a_reply_wins_and_a_follow_up_still_works(bench):
    right, unclear = the("one", rankings=(Ranking("right"),)), put(the("green cube"), BLUE)
    bench.refusal(unclear)
    assert bench.say(follow("instead", right), reply=right) == ["green cube 1 in blue bin"]
    bench.refusal(put(the("red cube"), BLUE))
    assert bench.say(follow("instead", BALL), reply=BALL) == ["purple ball in blue bin"]
    bench.refusal(put(the("red cube"), YELLOW))
    assert "AMBIGUOUS" in bench.refusal(follow("also", the("cylinder")))
    bench.say(reply=right)
    assert bench.on("yellow bin") == ["green cylinder", "red cube 4"]


def test_with_nothing_recent_to_follow_it_asks(bench):
    now_s = [0.0]
    bench.reasoner._conversations = Conversations(60.0, lambda: now_s[0])
    assert "NOT_UNDERSTOOD: I have no recent" in bench.refusal(ANOTHER)
    bench.say(put(LEFT_CUBE, BLUE))
    now_s[0] = 61.0
    assert "NOT_UNDERSTOOD: I have no recent" in bench.refusal(ANOTHER)
