"""Model-written sentences, each with its whole reading in a short notation.

The grammar was developed on sentences like these, so they guard against regressions and measure
nothing.
"""

import json
from pathlib import Path

import pytest

from edge_vla_reasoning.interpreters.grammar.interpreter import GrammarInterpreter

GRAMMAR = GrammarInterpreter()
# These follow from the name, or are the user's own words.
UNSHOWN = {"text", "article", "form", "only_form", "has_clause", "noun_omitted", "place_words"}
UNSHOWN |= {"surface"}
UNNAMED = {"name", "colours", "states", "relation", "order", "kind", "action", "part", "sides"}
UNNAMED |= {"commands", "readings", "arrangement", "things", "anchors", "landmark", "object"}
UNNAMED |= {"target", "second_target", "second_landmark", "region", "regions", "rankings", "place"}


def notation(value):
    """A task's JSON in short: a description is in brackets, and a flag is just its name."""
    if isinstance(value, list):
        return " ".join(map(notation, value))
    if not isinstance(value, dict):
        return str(value)
    value = {**value, "readings": value.get("readings", [])[:1]}
    words = [
        key if each is True else notation(each) if key in UNNAMED else f"{key}={notation(each)}"
        for key, each in value.items()
        if key not in UNSHOWN and each not in ("PLACE", [])
    ]
    is_description = "text" in value and "action" not in value
    return f"[{' '.join(words)}]" if is_description else " ".join(words)


def reading(sentence):
    task = GRAMMAR.interpret(sentence)
    if task.message:
        return "PROHIBITED" if task.forbids != "nothing" else task.outcome.name
    return notation(json.loads(task.to_json()))


def groups():
    text = Path(__file__).with_name("language_readings.txt").read_text(encoding="utf-8")
    found = [group.strip().splitlines() for group in text.split("\n= ")[1:]]
    return [pytest.param(expected, lines, id=lines[0]) for expected, *lines in found]


@pytest.mark.parametrize(("expected", "sentences"), groups())
def test_sentences_have_their_reading(expected, sentences):
    assert {each: reading(each) for each in sentences} == dict.fromkeys(sentences, expected)


@pytest.mark.parametrize(
    "words",
    ["another one", "no, the other one", "and a ball too", "take the ball out of the bin", "again"],
)
def test_a_follow_up_or_an_order_is_no_reply(words):
    assert GRAMMAR.read_noun_phrase(words) is None


def test_the_likeliest_reading_comes_first():
    (command,) = GRAMMAR.interpret("put the nut in the cup on the tray").commands
    assert [(r.relation, r.target.name) for r in command.readings] == [
        ("in", "cup"),
        ("on", "tray"),
    ]


def test_a_pronoun_after_a_move_keeps_the_words_of_its_thing():
    first, second = GRAMMAR.interpret("put the nut in the cup, then move it to the mat").commands
    assert (second.things[0].pronoun, second.things[0].text) == ("it", first.things[0].text)


@pytest.mark.parametrize("part", ["near the cup in the bin ", "(", "2+", "striped "])
def test_an_endless_sentence_is_declined(part):
    assert GRAMMAR.interpret(("put the cube on " + part * 1000)[:1000]).message
