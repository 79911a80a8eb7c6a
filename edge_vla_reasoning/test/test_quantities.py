"""Quantities of interchangeable things, for typed tasks from any interpreter."""

from dataclasses import replace
from fractions import Fraction

import pytest
from kitting_bench import EVERYTHING, IT, Bench, every, pick, put, some, the

from edge_vla_common.errors import EdgeVlaError
from edge_vla_common.types.description import Anchor, Ranking, Region
from edge_vla_common.types.plan import Task
from edge_vla_common.types.task import Arrangement, Command, Reading

BLUE, YELLOW, EACH_BIN = the("blue bin"), the("yellow bin"), the("bin", each=True)
BINS = ("blue bin", "yellow bin")
HALF = every("cube", share=Fraction(1, 2), any_will_do=True)


def cubes(count):
    return [f"red cube {number}" for number in range(1, count + 1)]


@pytest.mark.parametrize(
    ("wanted", "count"),
    [
        (the("red cube", any_will_do=True), 1),
        (some(3, "cube"), 3),
        (HALF, 2),
        (every("cube", all_but=1, any_will_do=True), 3),
    ],
)
def test_exactly_that_many_are_moved_and_no_leftover_is_asked_about(wanted, count):
    bench = Bench(*cubes(4), "green ball", *BINS)
    assert len(bench.say(put(wanted, BLUE))) == len(bench.on("blue bin")) == count


def test_the_choice_avoids_the_target_other_bins_and_covered_things():
    bench = Bench(
        "red cube 1 on blue bin", "red cube 2 on yellow bin", "red cube 3",
        "green ball on red cube 3", "red cube 4", *BINS,
    )  # fmt: skip
    assert bench.say(put(some(1, "cube"), BLUE)) == ["red cube 4 in blue bin"]
    message = bench.refusal(put(some(2, "cube"), BLUE))
    assert 'NOT_FOUND: I need 2 for "cube", but see only 1 to take.' in message
    assert "2 more are there already" in message
    assert "1 more is in a container" in message
    named = some(1, "cube", anchors=(Anchor("from", YELLOW),))
    assert bench.say(put(named, BLUE)) == ["red cube 2 in blue bin"]


def test_two_of_a_kind_are_a_matching_pair():
    bench = Bench("red cube 1", "blue bin", "red big", "yellow bin", "red cube 2")
    bench.say(put(some(2, "red cube"), BLUE))
    assert bench.on("blue bin") == ["red cube 1", "red cube 2"]


def test_a_general_line_leaves_what_a_later_line_needs():
    for later in (some(1, "red cube"), the("red cube")):
        bench = Bench("green cube 1", "green cube 2", "red cube", "blue bin", "yellow bin")
        bench.say(put(some(2, "cube"), BLUE), put(later, YELLOW, joined=True))
        assert bench.on("blue bin") == ["green cube 1", "green cube 2"]
        assert bench.on("yellow bin") == ["red cube"]


@pytest.mark.parametrize(
    ("commands", "message"),
    [
        ([put(some(2, "cube"), BLUE), put(some(2, "red cube"), YELLOW)], "need 4 .* only 3"),
        ([put(some(2, "cube"), EACH_BIN)], "need 4 .* only 3"),
        ([put(some(1, "cube"), BLUE), put(some(2, "ball"), BLUE)], 'need 2 for "ball".* only 1'),
        ([put(some(4, "cube"), BLUE), put(some(2, "ball"), BLUE)], "need 4 .* need 2"),
        ([put(some(10**9, "cube"), BLUE)], "need 1000000000 "),
        ([put(some(1, "cube"), BLUE), put(some(1, "cylinder"), BLUE)], 'find "cylinder"'),
        ([put(some(1, "cube"), BLUE), put(some(1, "ball"), the("red bin"))], 'find "red bin"'),
        ([put(HALF, BLUE)], "count 3 .* How many"),
        ([put(every("cube"), EACH_BIN)], "How many"),
        ([put(some(2, "cube"), some(2, "bin"))], "what goes to which"),
    ],
)
def test_what_cannot_be_met_is_reported_before_anything_moves(commands, message):
    bench = Bench(*cubes(3), "green ball", *BINS)
    with pytest.raises(EdgeVlaError, match=message):
        bench.say(*commands)
    assert not bench.moves


def test_one_in_each_bin_and_two_halves():
    bench = Bench(*cubes(3), *BINS)
    bench.say(put(some(1, "cube"), EACH_BIN))
    assert [len(bench.on(each)) for each in BINS] == [1, 1]
    for second in (HALF, every("cube", is_rest=True)):
        bench = Bench(*cubes(4), *BINS)
        bench.say(put(HALF, BLUE), put(second, YELLOW, joined=True))
        assert [len(bench.on(each)) for each in BINS] == [2, 2]


@pytest.mark.parametrize(("article", "count"), [("the", 2), ("", 3)])
def test_the_rest_is_of_the_same_kind_and_everything_else_is_not(article, count):
    rest = put(replace(EVERYTHING, article=article, is_rest=True), YELLOW)
    for goals in ([[put(HALF, BLUE), rest]], [[put(HALF, BLUE)], [rest]]):
        bench = Bench(*cubes(4), "green ball", *BINS)
        for commands in goals:
            bench.say(*commands)
        assert len(bench.on("yellow bin")) == count


def test_a_kit_is_topped_up_and_a_surplus_is_asked_about():
    bench = Bench("red cube 0 on blue bin", *cubes(3), "green ball", *BINS)
    kit = [
        put(some(2, "cube"), BLUE, tops_up=True),
        put(some(1, "ball"), BLUE, tops_up=True, joined=True),
    ]
    assert len(bench.say(*kit)) == 2
    full = bench.on("blue bin")
    bench.say(*kit)
    assert len(full) == 3
    assert bench.on("blue bin") == full
    assert "1 too many" in bench.refusal(put(some(1, "cube"), BLUE, tops_up=True))
    bench.say("yes")
    assert len(bench.on("blue bin")) == 2


@pytest.mark.parametrize("target", [BLUE, EACH_BIN])
@pytest.mark.parametrize("stuck", cubes(3))
def test_a_thing_that_cannot_be_grasped_is_replaced(stuck, target):
    bench = Bench(*cubes(3), *BINS)
    bench.ungraspable = {stuck}
    bench.say(put(some(1 if target.each else 2, "cube"), target))
    assert [len(bench.on(each)) for each in BINS] == ([1, 1] if target.each else [2, 0])


def test_no_substitute_is_taken_from_a_later_line_or_for_one_that_arrived():
    bench = Bench(*cubes(3), *BINS)
    bench.say(put(some(1, "cube"), BLUE), put(some(2, "cube"), YELLOW), max_steps=0)
    with pytest.raises(EdgeVlaError, match="could not be moved"):
        bench._ground(bench.steps[0].fallback_id)
    bench.say(put(some(1, "cube"), BLUE), max_steps=0)
    bench.lay(bench.names[bench.steps[0].object_id - 1], "blue bin")
    with pytest.raises(EdgeVlaError, match="lost count"):
        bench._ground(bench.steps[0].fallback_id)


def test_a_chosen_thing_that_is_taken_away_meanwhile_is_replaced():
    bench = Bench(*cubes(3), *BINS)

    def steal():
        if len(bench.moves) == 1:
            bench.remove(bench.names[bench.steps[1].object_id - 1])

    bench.say(put(some(2, "cube"), BLUE), after_step=steal)
    assert len(bench.on("blue bin")) == 2


def test_the_two_cubes_among_three_asks_until_two_are_named():
    bench = Bench(*cubes(3), *BINS)
    assert "AMBIGUOUS: 3 things" in bench.refusal(put(every("cube", count=2), BLUE))
    assert "AMBIGUOUS" in bench.refusal(reply=the("one", rankings=(Ranking("left"),)))
    assert len(bench.say(reply=some(2, "one"))) == 2


def test_counts_work_for_stacks_places_picks_and_targets():
    bench = Bench(*cubes(4), "green ball on yellow bin", *BINS)
    assert bench.say(put(some(1, "cube"), some(1, "bin")))[0].endswith("in blue bin")
    stack = Command(Task.PLACE, arrangement=Arrangement("stack", (some(2, "cube"),)))
    assert len(bench.say(stack)) == 1
    bench = Bench(*cubes(4), *BINS)
    moves = bench.say(put(some(2, "cube"), relation="region", region=Region("side", ("front",))))
    assert len(set(moves)) == len(moves) == 2
    (held,) = bench.say(pick(some(1, "cube")))
    assert bench.say(put(some(1, "cube"), BLUE)) == [held.replace("pick", "in blue bin")]


def test_a_later_command_means_the_thing_that_was_chosen():
    for again in (IT, the("cube")):
        bench = Bench(*cubes(3), "green mat", *BINS)
        first, second = bench.say(put(some(1, "cube"), the("mat")), put(again, BLUE))
        assert first.split(" on ")[0] == second.split(" in ")[0]


def test_a_pronoun_in_a_landmark_means_a_thing_of_an_earlier_command():
    bench = Bench("red cube", "blue bin", "green ball", "green cube", "yellow bin")
    nearest = the("cube", anchors=(Anchor("nearest", IT),))
    point = Command(Task.POINT, (Reading(the("ball")),))
    assert bench.say(point, put(nearest, BLUE))[-1] == "green cube in blue bin"


def test_readings_cause_a_question_only_if_their_moves_differ():
    bench = Bench("red cube", "green ball", *BINS)
    first = put(the("cube"), BLUE)
    same, other = (Reading(the("red cube"), "in", each) for each in (BLUE, YELLOW))
    message = bench.refusal(replace(first, readings=(*first.readings, other)))
    assert "NOT_UNDERSTOOD" in message
    assert '"blue bin"' in message
    assert '"yellow bin"' in message
    assert bench.say(replace(first, readings=(*first.readings, same))) == ["red cube in blue bin"]
