from fractions import Fraction

import pytest

from edge_vla_common.errors import EdgeVlaError, ErrorCode
from edge_vla_common.types.description import NumberTest, Ranking
from edge_vla_common.types.plan import Task
from edge_vla_reasoning.interpreters.grammar.parser import (
    parse_answer,
    parse_instruction,
)


def reading(instruction):
    (command,) = parse_instruction(instruction).commands
    (only,) = command.readings
    return only


def target(phrase):
    return reading(f"move the mug to {phrase}").target


def code_of(instruction):
    with pytest.raises(EdgeVlaError) as caught:
        parse_instruction(instruction)
    return caught.value.code


@pytest.mark.parametrize(
    ("instruction", "moved", "link", "onto"),
    [
        ("Could you PLEASE put the mug on the owl?", "mug", "on", "owl"),
        ("on the owl, put the mug", "mug", "on", "owl"),
        ("the mug goes in the bin", "mug", "in", "bin"),
        ("pick the mug up and set it down next to the owl", "mug", "near", "owl"),
        ("find the owl and put the mug on it", "mug", "on", "owl"),
        ("take the mug to the chess set", "mug", "to", "chess set"),
        ("mvoe teh mug nxet to the owl", "mug", "near", "owl"),
        ('"put the tin of beans to the left of the owl"', "tin of beans", "left_of", "owl"),
        ("put the mug on the card with an owl on it", "mug", "on", "owl"),
        ("put the mug on the boy in a hat", "mug", "on", "boy in a hat"),
        ("move the mug to something to wear", "mug", "to", "something to wear"),
        ('move the mug to the word "never"', "mug", "to", "never"),
        ("coge la taza y ponla junto al búho", "taza", "near", "búho"),
        ("Bitte die Tasse auf die Eule legen", "tasse", "on", "eule"),
        ("Prends la tasse et pose-la sur l'avion, s'il te plaît", "tasse", "on", "avion"),
    ],
)
def test_wordings(instruction, moved, link, onto):
    found = reading(instruction)
    assert (found.object.name, found.relation, found.target.name) == (moved, link, onto)


@pytest.mark.parametrize(
    ("phrase", "value"),
    [
        ("one", 1),
        ("4x2", 8),
        ("twenty-one", 21),
        ("the square root of (7 + 9)", 4),
        ("half of the sum of 2, 4 and 6", 6),
        ("the difference between four and nine", 5),
        ("two to the power of three", 8),
        ("two less than seven", 5),
        ("the result of ten divided by four", Fraction(5, 2)),
    ],
)
def test_arithmetic(phrase, value):
    assert target(phrase).number == value


@pytest.mark.parametrize(
    "instruction", ["move the mug to A", "move the mug to the letter a", "mueve la taza a la A"]
)
def test_the_article_a_can_be_a_letter(instruction):
    assert reading(instruction).target.letter == "a"


def test_selectors():
    assert target("the second largest number").rankings == (Ranking("most", 2),)
    assert target("the one on the left").rankings == (Ranking("left"),)
    assert target("the even number greater than five").number_tests == (
        NumberTest("even"),
        NumberTest(">", Fraction(5)),
    )
    assert [each.name for each in target("the bird, not the owl").excluded] == ["owl"]
    assert target("the cube nearest the cup").anchors[0].landmark.name == "cup"
    assert target("the cat with green eyes").colours == ()


def test_sequences_and_attachments():
    commands = parse_instruction(
        "put the mug and the cup in the bin, then point at the owl"
    ).commands
    assert [each.task for each in commands] == [Task.PLACE, Task.PLACE, Task.POINT]
    (command,) = parse_instruction("put the mug next to the cup in the bin").commands
    assert [each.target.name for each in command.readings] == ["cup", "bin"]


@pytest.mark.parametrize(
    "instruction",
    [
        "don't move the mug to the owl",
        "Do NOT put the mug on the owl",
        "move the mug to the owl. No, don't.",
        "I would rather you did not shove that mug about",
        "keep the mug away from the owl",
        "no muevas la taza",
        "Leg die Tasse nicht auf die Eule",
        "ne déplace pas la tasse",
    ],
)
def test_prohibitions(instruction):
    assert code_of(instruction) is ErrorCode.PROHIBITED


@pytest.mark.parametrize(
    ("instruction", "code"),
    [
        ("hello, how are you?", ErrorCode.UNSUPPORTED),
        ("throw the mug at the owl", ErrorCode.UNSUPPORTED),
        ("move the mug to the owl if it is red", ErrorCode.UNSUPPORTED),
        ("put the mug under the owl", ErrorCode.UNSUPPORTED),
        ("move the mug to 1/0", ErrorCode.UNSUPPORTED),
        ("move the mug to 9^9^9^9", ErrorCode.UNSUPPORTED),
        ("pick up the mug and the cup", ErrorCode.UNSUPPORTED),
        ("move the mug", ErrorCode.NOT_UNDERSTOOD),
        ("move the mug to", ErrorCode.NOT_UNDERSTOOD),
        ("move the mug to the owl tomorrow", ErrorCode.UNSUPPORTED),
        ("move the mug to the owl and the cat", ErrorCode.NOT_UNDERSTOOD),
        ("move the mug to the owl and then yodel", ErrorCode.NOT_UNDERSTOOD),
    ],
)
def test_declined_instructions_get_the_right_code(instruction, code):
    assert code_of(instruction) is code


def test_answers():
    assert parse_answer("the left one").rankings == (Ranking("left"),)
    assert parse_answer("red, please").colours == ("red",)
    assert parse_answer("the second one").ordinal == 2
    assert parse_answer("move the mug to the owl") is None


@pytest.mark.parametrize(
    ("typed", "colours"),
    [("tea box", ()), ("pin box", ()), ("blu box", ("blue",)), ("gry box", ("grey",))],
)
def test_a_short_word_is_not_corrected_to_a_colour(typed, colours):
    (command,) = parse_instruction(f"put the {typed} in the bin").commands
    assert command.readings[0].object.colours == colours
