"""Real sentences at a kitting bench, from the words to where the things end."""

import re
from dataclasses import replace

import pytest
from kitting_bench import Bench, SpokenBench, every, not_at, put, some, the

from edge_vla_common.types.description import Ranking, Region
from edge_vla_reasoning.grounding.locating import gap_to_region_m

BINS = ("blue bin", "yellow bin", "grey bin")
CUBES = ("red cube 1", "red cube 2", "red cube 3", "red big")
PARTS = ("green cylinder 1", "green cylinder 2", "white washer", "white box", "black bar")
THINGS = (*CUBES, "purple ball", *PARTS, *BINS)

# The dialogue, what each bin then holds (blue / yellow / grey), and a pattern for how it ends.
DIALOGUES = [
    # Quantities.
    ("put two small cubes and a cylinder in the blue bin", "cube cube cylinder//", "done"),
    ("put a small cube in each bin", "cube/cube/cube", "done"),
    ("put two small cubes in the blue bin | no, only one", "cube//", "done"),
    ("put one small cube in the blue bin | no, two", "cube cube//", "done"),
    ("put one small cube in the blue bin | no, two | no, three", "cube cube//", "NOT_UND.* many"),
    ("put a cylinder in each bin", "//", "NOT_FOUND: I need 3 .* only 2"),
    ("put the cubes in the grey bin", "//big cube cube cube", "done I took .* for one piece"),
    ("put the cylinders in the grey bin", "//cylinder cylinder", "done I did not count a white"),
    ("put the three cylinders in the grey bin", "//cylinder cylinder washer", "done"),
    ("put the white cylinder in the grey bin", "//washer", "done"),
    ("put the boxes in the grey bin", "//box", "done I did not count"),
    (
        "put the red cubes in the blue bin and the big one in the grey bin",
        "cube cube cube//big",
        "done",
    ),
    (
        "put the big cube in the blue bin | put the loose cubes in the grey bin",
        "big//cube cube cube",
        "done",
    ),
    (
        "put the big cube in the blue bin | put the ball in the blue bin"
        " | put the remaining cubes in the grey bin",
        "ball big//cube cube cube",
        "done I left a red cube",
    ),
    (
        "put the cylinders in the blue bin | move a cylinder from the blue bin to the grey bin"
        " | put the remaining cylinders in the yellow bin",
        "/cylinder/cylinder",
        "done",
    ),
    (
        "put the big cube in the blue bin | put all the cubes on the table in the grey bin",
        "big//cube cube cube",
        "done",
    ),
    # Prohibitions and exceptions.
    ("put all the red cubes in the blue bin except the big one", "cube cube cube//", "done"),
    ("put the red cubes in the blue bin except the leftmost cube", "big cube cube//", "done"),
    ("put the red cubes in the blue bin, but don't touch the big one", "cube cube cube//", "done"),
    ("put the ball in a bin, but not in the orange bin", "//", "NEEDS_CONF.* no such place"),
    ("put the ball in the blue bin, not in the orange bin", "ball//", "done"),
    ("put the ball, not the cubes, in the blue bin", "ball//", "done"),
    ("don't touch the big cube", "//", "PROHIBITED.* not remember .* site rule"),
    (
        "put everything except the cubes, the cylinders and the boxes in the grey bin",
        "//ball",
        "done",
    ),
    # Remarks.
    ("The big cube is sticky. Put the red cubes in the blue bin.", "//", "NEEDS_CONF.*sticky"),
    (
        "The big cube is sticky. Put the red cubes in the blue bin. | yes",
        "big cube cube cube//",
        "done",
    ),
    ("The ball is scratched. Put the red cubes in the blue bin.", "big cube cube cube//", "done"),
    # Places.
    ("put the ball in the last bin", "//ball", "done"),
    ("put the red cube in the blue bin", "//", "AMBIGUOUS.* the big red cube on the right"),
    # Follow-ups.
    (
        "put a small cube in the blue bin | and a cylinder too | do the same for the yellow bin",
        "cube cylinder/cube cylinder/",
        "done",
    ),
    (
        "put a small cube in the blue bin | another one | do the same for the yellow bin",
        "cube cube//",
        "NOT_FOUND",
    ),
    (
        "put two small cubes in the blue bin | ?how many parts are left on the table?"
        " | take one of them back out",
        "cube//",
        "done",
    ),
    ("put a small cube in the blue bin | juggle | another one", "cube//", "NEEDS_CONF"),
    ("put a small cube in the blue bin | juggle | another one | yes", "cube cube//", "done"),
    # Replies that complete an instruction.
    ("put some small cubes in the blue bin | two", "cube cube//", "done"),
    ("put several small cubes in the blue bin | just one", "cube//", "done"),
    ("put six small cubes in the blue bin | ok, three then", "cube cube cube//", "done"),
    ("put the ball | in the yellow bin", "/ball/", "done"),
    ("put the ball | the yellow bin", "/ball/", "done"),
    ("put the ball | never mind | in the yellow bin", "//", "(?!done)"),
    ("put the ball | put the big cube in the grey bin", "//big", "done"),
    ("put some cubes in the blue bin | purple", "//", "NOT_UNDERSTOOD.* whole instruction"),
    # Questions.
    ("?how many cubes are not in the orange bin?", "//", "I see nothing that fits .orange bin"),
    ("?how many cylinders are there?", "//", "I count 2 green cylinders"),
]


def contents(bench):
    return "/".join(" ".join(sorted(e.split()[1] for e in bench.on(name))) for name in BINS)


@pytest.mark.parametrize(("dialogue", "expected", "end"), DIALOGUES)
def test_dialogue(dialogue, expected, end):
    bench = SpokenBench(*THINGS)
    said = bench.talk(dialogue)
    assert re.match(end, said), said
    assert contents(bench) == expected


def test_a_thing_that_a_later_line_names_is_moved_once():
    bench = SpokenBench(*THINGS)
    bench.talk("put the red cubes in the blue bin and the big one in the grey bin")
    assert len(bench.moves) == 4


@pytest.mark.parametrize(
    ("ball", "words"),
    [
        ("purple ball on blue bin", "put the ball in the other bin"),
        ("purple ball", "The blue bin is dirty. Put the ball in the other bin."),
    ],
)
def test_the_other_bin(ball, words):
    bench = SpokenBench(ball, "blue bin", "grey bin")
    bench.talk(words)
    assert bench.moves == ["purple ball in grey bin"]


def test_the_middle_bin_is_not_on_the_left():
    bench = SpokenBench("blue bin", "purple ball", "yellow bin", "red cube", "grey bin")
    bench.talk("put the ball in the bin on my left")
    assert bench.moves == ["purple ball in blue bin"]


def test_a_row_along_an_edge():
    bench, edge = SpokenBench(*THINGS[:3]), Region("edge", ("front",))
    bench.say("line up the cubes along the front edge")
    assert [gap_to_region_m(each, edge, bench.scene) for each in bench.scene.entities] == [0] * 3


BIG = (Ranking("most"),)
BLUE = the("blue bin")


@pytest.mark.parametrize(
    "parts",
    [
        (put(the("ball"), some(1, "bin")), not_at("in", the("grey ball"))),
        (put(the("ball"), some(1, "bin", excluded=(the("grey ball"),))),),
        (put(the("ball", excluded=(the("grey bin"),)), some(1, "bin")),),
        (put(every("cube"), replace(BLUE, rankings=BIG)),),
        (put(some(1, "cube"), replace(BLUE, rankings=BIG)),),
        (
            put(every("cube"), BLUE),
            put(every("cylinder", excluded=(the("cube", rankings=BIG),)), BLUE, joined=True),
        ),
    ],
)
def test_a_restriction_that_an_interpreter_misplaces_leads_to_a_question(parts):
    assert Bench(*THINGS).refusal(*parts).startswith(("NOT_UNDERSTOOD", "NEEDS_CONFIRMATION"))
