"""Tables of the ways in which people say the same thing."""

import pytest

from edge_vla_common.errors import EdgeVlaError
from edge_vla_common.types.description import NumberTest, Ranking
from edge_vla_reasoning.interpreters.grammar.parser import parse_instruction


def reading(instruction):
    (command,) = parse_instruction(instruction).commands
    (only,) = command.readings
    return only


def target(phrase):
    return reading(f"move the mug to {phrase}").target


@pytest.mark.parametrize(
    "instruction",
    [
        "box to fox",
        "give the box to Fox",
        "robot: the box onto the fox, please",
        "box -> fox",
        "move the box so that it is on the fox",
        "make sure the box ends up on the fox",
        "I want the box to be on the fox",
        "I need the box moved to the fox",
        "the box should end up on the fox",
        "pick up the box and place on the fox",
        "lift the box and lower it onto the fox",
        "move the box neatly onto the fox",
        "would it be possible to move the box to the fox?",
        "Good morning! Please move the box to the fox on the table.",
        "find the fox and move the box there",
        "put the box where the fox is",
        "mvoe box to fox",
        "go put the box on the fox",
        "move the box to the card displaying a fox",
        "move the box to the card with a picture of a fox",
        "move the box to the card that is showing a fox",
    ],
)
def test_ways_to_put_a_box_on_a_fox(instruction):
    found = reading(instruction)
    assert (found.object.name, found.target.name, found.target.anchors) == ("box", "fox", ())
    assert found.relation in ("to", "on")


@pytest.mark.parametrize(
    "instruction",
    [
        "the box is on the fox",
        "box on the fox?",
        "is the box on the fox",
        "I moved the box to the fox",
        "no box on the fox",
        "the box doesn't go to the fox",
        "admire box on fox",
        "kick box to fox",
        "box to fox if it rains",
        "go to the fox",
        "welcome to the lab",
        "nice to meet you",
        "leave the box where it is",
        "how do I move the box to the fox?",
        "should I put the box on the fox?",
        "pretend to move the box to the fox",
        "move the box to the fox tonight",
        "move the box to the fox, maybe not",
        "move the box to the letter after Z",
    ],
)
def test_wordings_that_give_no_step(instruction):
    with pytest.raises(EdgeVlaError):
        parse_instruction(instruction)


def test_whoever_is_a_person():
    assert target("whoever has a beard") == target("the person who has a beard")


@pytest.mark.parametrize(
    ("phrase", "value"),
    [
        ("one hundred and five", 105),
        ("the sum of one hundred and five", 105),
        ("the product of one hundred and five", 500),
        ("two thousand", 2000),
        ("1,000", 1000),
        ("#7", 7),
        ("the card that has a 7 written on it", 7),
        ("what you get when you add 4 to 5", 9),
        ("what you get when you multiply 3 by 4", 12),
        ("what you get if you subtract 2 from 9", 7),
        ("the number you get when you divide 12 by 4", 3),
        ("what you get when you double 4", 8),
        ("what 3 plus 4 equals", 7),
        ("3+4=?", 7),
        ("the correct answer to 3+4", 7),
        ("the average of 4 and 8", 6),
        ("the larger of 3 and 8", 8),
        ("half a dozen", 6),
        ("ten halved", 5),
        ("nine less two", 7),
        ("two times as much as four", 8),
        ("the number right after 6", 7),
        ("the number just before 6", 5),
    ],
)
def test_ways_to_say_a_number(phrase, value):
    found = target(phrase)
    assert (found.number, found.name) == (value, "")


@pytest.mark.parametrize(
    ("phrase", "letters"),
    [
        ("the uppercase B", "b"),
        ("the letter after A", "b"),
        ("the letter that comes before the letter D in the alphabet", "c"),
        ("the letter between A and C", "b"),
        ("the third letter of the alphabet", "c"),
        ("the last letter of the alphabet", "z"),
        ('the first letter of the word "fox"', "f"),
        ("the vowel", "aeiou"),
    ],
)
def test_ways_to_say_a_letter(phrase, letters):
    found = target(phrase)
    assert (found.letter, found.name) == (letters, "")


@pytest.mark.parametrize(
    ("phrase", "name"),
    [
        ("a place to live", "place to live"),
        ("somewhere to sleep", "place to sleep"),
        ("where a bee lives", "place where a bee lives"),
        ("what a monkey eats", "something that a monkey eats"),
        ("an app for listening to music", "app for listening to music"),
        ("the vehicle that goes to space", "vehicle that goes to space"),
        ("the food from italy", "food from italy"),
        ("the four leaf clover", "four leaf clover"),
        ("the first aid kit", "first aid kit"),
        ("the arrow pointing left", "arrow pointing left"),
        ("the picture frame", "picture frame"),
        ("somewhere you can sleep", "place you can sleep"),
        ("the thing you'd use in the rain", "thing you'd use in the rain"),
        ("Will Wright", "will wright"),
    ],
)
def test_descriptions_reach_the_model_whole(phrase, name):
    found = target(phrase)
    assert (found.name, found.number, found.rankings, found.anchors) == (name, None, (), ())


@pytest.mark.parametrize(
    ("instruction", "moved"),
    [
        ("put something to eat in the bin", "something to eat"),
        ("put the thing you drink from in the bin", "thing you drink from"),
        ("put the box with a picture of a cat on it in the bin", "box cat"),
        ("move the cube from the mat to bin", "cube"),
        ("move the cube near the cup to bin", "cube"),
    ],
)
def test_a_preposition_inside_the_object_is_not_the_destination(instruction, moved):
    found = parse_instruction(instruction).commands[0].readings[-1]
    assert (found.object.name, found.target.name) == (moved, "bin")


def test_numbers_by_comparison():
    for phrase in ("whichever number is largest", "the largest number you can see"):
        assert (target(phrase).name, target(phrase).rankings) == ("", (Ranking("most"),))
    assert target("the smallest of the three numbers").rankings == (Ranking("least"),)
    assert target("the smallest of the three numbers").number is None
    assert target("the number closest to 10").number_tests == (NumberTest("nearest", 10),)
    assert target("the number above 10").number_tests == (NumberTest(">", 10),)
    assert target("the two-digit number").number is None


def test_printed_text_is_separated_from_its_carrier():
    found = target("the can that says cola")
    assert (found.name, found.is_written, found.carrier.name) == ("cola", True, "can")


def test_a_second_destination_keeps_the_object():
    _, second = parse_instruction("move the box to A and then to B").commands
    assert second.readings[0].object.pronoun
    assert second.readings[0].target.letter == "b"


def test_a_french_elision_is_no_possessive():
    found = reading("pose la tasse sur l'avion de gauche")
    assert (found.relation, found.target.name) == ("on", "avion")
    assert found.target.rankings == (Ranking("left"),)
