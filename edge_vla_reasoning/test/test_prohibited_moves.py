"""No plan breaks a prohibition or a count, whichever interpreter wrote the task."""

import random
from collections import Counter

import pytest
from kitting_bench import (
    EVERYTHING,
    IT,
    OTHER,
    Bench,
    every,
    follow,
    hands_off,
    not_at,
    put,
    some,
    the,
)

from edge_vla_common.errors import EdgeVlaError, ErrorCode
from edge_vla_common.types.description import Anchor, Ranking
from edge_vla_common.types.plan import Task
from edge_vla_common.types.task import Arrangement, Command

BLUE, YELLOW, BALL = the("blue bin"), the("yellow bin"), the("ball")
BINS = ("blue bin", "yellow bin")
LEFT = (Ranking("left"),)


def arrange(kind, *things, **fields):
    return Command(Task.PLACE, arrangement=Arrangement(kind, things, **fields))


@pytest.mark.parametrize(
    ("command", "protected", "moved"),
    [
        (put(EVERYTHING, BLUE), BALL, ["green cube", "red cube"]),
        (put(some(1, "cube"), BLUE), the("green cube"), ["red cube"]),
        (put(some(1, "cube"), BLUE), the("red cube"), ["green cube"]),
        (put(the("cube"), BLUE), the("red one"), ["green cube"]),
        (put(every("cube"), BLUE), the("cube", rankings=LEFT), ["green cube"]),
        (put(every("cube"), BLUE), None, ["green cube", "red cube"]),
        (arrange("sort", EVERYTHING, by="shape"), BALL, ["green cube", "red cube"]),
        # A thing that is not there stops nothing if it cannot be one of those that are moved.
        (put(every("cube"), BLUE), the("vase"), ["green cube", "red cube"]),
        (put(every("cube"), BLUE), the("purple cube"), ["green cube", "red cube"]),
        (put(BALL, BLUE), every("one", anchors=(Anchor("in", YELLOW),)), ["green ball"]),
    ],
)
def test_a_protected_thing_is_left_out(command, protected, moved):
    bench = Bench("red cube", "green cube", "green ball", *BINS)
    bench.say(command, hands_off(protected))
    assert bench.displaced() == moved


@pytest.mark.parametrize(
    "parts",
    [
        (put(BALL, BLUE), hands_off(BALL)),
        (put(the("red cube"), BLUE), hands_off(BALL)),  # The ball lies on it.
        (put(the("red cube"), BLUE), hands_off()),
        (put(every("cube"), BLUE), hands_off(BALL)),
        (put(some(3, "cube"), BLUE), hands_off(the("green cube"))),
        (put(every("cube", count=3), BLUE), hands_off(the("green cube"))),
        (put(the("green cube"), BLUE), put(BALL, BLUE), hands_off(BALL)),
        (put(the("green cube"), the("red cube")), hands_off(BALL)),  # It would have to be cleared.
        (put(the("green cube"), BLUE), hands_off(BLUE)),
        (put(the("green cube"), BLUE), not_at("in", BLUE)),
        (put(the("green cube"), the("purple cube"), "near"), not_at("near", the("purple cube"))),
        (arrange("swap", the("red cube"), the("green cube")), hands_off(BALL)),
        (arrange("unstack", the("red cube")), hands_off(BALL)),
    ],
)
def test_an_order_that_needs_a_forbidden_move_moves_nothing(parts):
    bench = Bench("red cube", "green ball on red cube", "green cube", "purple cube", *BINS)
    assert bench.refusal(*parts).startswith("PROHIBITED")


def test_a_thing_that_must_not_be_moved_can_still_be_a_target():
    bench = Bench("red cube", *BINS)
    assert bench.say(put(the("cube"), BLUE), hands_off(BLUE, "move")) == ["red cube in blue bin"]
    assert bench.steps[0].protected_ids == (bench.entity("blue bin").id,)


def test_a_missing_protected_thing_stops_a_goal_that_could_move_it():
    bench = Bench("red cube", "green ball", *BINS)
    assert "NOT_FOUND: You said" in bench.refusal(put(EVERYTHING, BLUE), hands_off(the("vase")))


def test_a_look_alike_is_protected_and_named():
    bench = Bench("red cube", "#ff5000 cube", "green cube", *BINS)
    bench.say(put(every("cube"), BLUE), hands_off(every("red cube")))
    assert bench.on("blue bin") == ["green cube"]
    assert "which may be what you said not to move" in bench.remark


@pytest.mark.parametrize("target", [the("bin"), some(1, "bin"), the("bin", each=True)])
@pytest.mark.parametrize(("banned", "allowed"), [BINS, BINS[::-1]])
def test_a_forbidden_place_is_left_out_of_the_targets(target, banned, allowed):
    bench = Bench("red cube 1", "red cube 2", *BINS)
    (move,) = bench.say(put(some(1, "cube"), target), not_at("in", the(banned)))
    assert move.endswith(allowed)


def test_a_lift_that_uncovers_a_thing_keeps_clear_of_a_forbidden_place():
    bench = Bench("red cube", "green ball on red cube", "green cylinder", "green mat", *BINS)
    moves = bench.say(put(the("cube"), YELLOW), not_at("near", the("cylinder"), BALL))
    assert moves == ["green ball aside", "red cube in yellow bin"]
    assert [bool(step.avoid_m) for step in bench.steps] == [True, False]


def test_a_prohibition_outlasts_replies_and_follow_ups_but_not_a_new_instruction():
    bench = Bench("red cube 1", "red cube 2", "green ball", *BINS)
    left = the("cube", rankings=LEFT)
    assert "AMBIGUOUS" in bench.refusal(put(some(1, "cube"), the("bin")), hands_off(left))
    assert bench.say(reply=the("blue one")) == ["red cube 2 in blue bin"]
    assert "PROHIBITED" in bench.refusal(follow("more", count=1))
    assert "PROHIBITED" in bench.refusal(follow("instead", OTHER, role="object"))
    assert bench.say(follow("also", BALL)) == ["green ball in blue bin"]
    assert "PROHIBITED" in bench.refusal(put(IT, left))
    assert bench.say(put(left, YELLOW)) == ["red cube 1 in yellow bin"]


def test_a_prohibition_outlasts_a_yes():
    bench = Bench("red cube", "green ball on red cube", "green cube", "purple cube", *BINS)
    command = put(the("green cube"), the("red cube"))
    assert "NEEDS_CONFIRMATION" in bench.refusal(command, hands_off(the("purple cube")))
    bench.say("yes")
    assert "PROHIBITED" in bench.refusal(follow("same", the("purple cube"), role="object"))


def test_a_protected_thing_that_lands_on_a_later_object_ends_the_plan():
    bench = Bench("red cube", "green cube", "green ball", *BINS)
    with pytest.raises(EdgeVlaError) as caught:
        bench.say(
            put(the("red cube"), BLUE),
            put(the("green cube"), BLUE),
            hands_off(BALL),
            after_step=lambda: bench.lay("green ball", "green cube"),
        )
    assert (caught.value.code, len(bench.moves)) == (ErrorCode.PROHIBITED, 1)


def random_trial(rng):
    """Carry out a random kit list with a random prohibition, check the table, and name the end."""
    colours, nouns = ("red", "green"), ("cube", "cylinder")
    parts = [f"{rng.choice(colours)} {rng.choice(nouns)} {number}" for number in range(8)]
    supports = [rng.choice([*BINS, parts[-1 - i], "", "", ""]) for i in range(3)] + [""] * 5
    bench = Bench(*(f"{p} on {s}" if s else p for p, s in zip(parts, supports, strict=True)), *BINS)
    bench.ungraspable = set(rng.sample(parts, rng.randrange(2)))

    def kind():
        return f"{rng.choice([*colours, '', ''])} {rng.choice(nouns)}".strip()

    lines = [(rng.randint(1, 2), kind(), name) for name in rng.sample(BINS, rng.randint(1, 2))]
    protected, banned = f"{rng.choice(colours)} {rng.choice(nouns)}", rng.choice(BINS)
    is_place_ban = rng.random() < 0.4
    ban = (
        not_at("in", the(banned), every(protected)) if is_place_ban else hands_off(every(protected))
    )
    before = {name: bench.on(name) for name in BINS}
    is_joined = rng.random() < 0.5
    commands = [
        put(some(count, words), the(name), joined=is_joined and index > 0)
        for index, (count, words, name) in enumerate(lines)
    ]
    end = "done"
    try:
        bench.say(*commands, ban)
    except EdgeVlaError as error:
        end = error.code.name
        assert not bench.moves or bench.ungraspable
    added = {name: sorted(set(bench.on(name)) - set(before[name])) for name in BINS}
    assert all(set(before[name]) <= set(bench.on(name)) for name in BINS)
    assert not any(
        protected in each for each in (added[banned] if is_place_ban else bench.displaced())
    )
    for count, words, name in lines:
        assert all(words in each for each in added[name])
        assert len(added[name]) == count if end == "done" else len(added[name]) <= count
    return end


@pytest.mark.slow
def test_no_plan_breaks_a_prohibition_or_a_count():
    ends = Counter(random_trial(random.Random(seed)) for seed in range(120))
    assert set(ends) == {"done", "NOT_FOUND", "PROHIBITED"}
    assert ends["done"] >= 30
