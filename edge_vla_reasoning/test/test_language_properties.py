"""What holds for every instruction, on sentences put together from parts."""

from dataclasses import replace

import pytest

pytest.importorskip("hypothesis")

from hypothesis import given, settings
from hypothesis import strategies as st

from edge_vla_common.errors import EdgeVlaError, ErrorCode
from edge_vla_common.types.queries import QueryKind
from edge_vla_reasoning.interpreters import load_interpreter
from edge_vla_reasoning.interpreters.grammar.discourse import MAX_STEPS
from edge_vla_reasoning.interpreters.grammar.lexicon import LANGUAGES, load_lexicon
from edge_vla_reasoning.interpreters.grammar.parser import (
    parse_answer,
    parse_instruction,
)

seeded = settings(derandomize=True, deadline=None, database=None, max_examples=100)

INTERPRETER = load_interpreter()
REFUSALS = (ErrorCode.NOT_UNDERSTOOD, ErrorCode.UNSUPPORTED, ErrorCode.PROHIBITED)
NAMES = st.sampled_from(["mug", "owl", "toy train", "bag of beans", "flamingo"])
LINKS = {"onto": "on", "on top of": "on", "beside": "near", "next to": "near", "into": "in"}
FRAMES = [
    "{verb} the {moved} {link} the {target}",
    "{link} the {target}, {verb} the {moved}",
    "grab the {moved} and {verb} it {link} the {target}",
    "I want the {moved} {link} the {target}",
    "the {moved} should be moved {link} the {target}",
    "the {moved} belongs {link} the {target}",
    "{verb} the {moved} {link} the lamp, no wait, {link} the {target}",
]
STRUCTURAL_WORDS = sorted({word for each in LANGUAGES for word in load_lexicon(each).words})


@st.composite
def orders(draw):
    """A sentence, and the object, link and target that it means."""
    moved, target = draw(st.lists(NAMES, min_size=2, max_size=2, unique=True))
    link = draw(st.sampled_from(sorted(LINKS)))
    verb = draw(st.sampled_from(["move", "put", "place", "bring"]))
    text = draw(st.sampled_from(FRAMES)).format(verb=verb, moved=moved, link=link, target=target)
    text = draw(st.sampled_from(["", "please ", "hey robot, ", "OK. Now "])) + text
    text += draw(st.sampled_from(["", ".", ", thanks!", " please", "!!"]))
    case = draw(st.sampled_from([str.lower, str.upper, str.title]))
    return case(text), (moved, LINKS[link], target)


def with_word(text, word, place):
    words = text.split()
    words.insert(place % (len(words) + 1), word)
    return " ".join(words)


@seeded
@given(orders())
def test_wording_never_changes_the_meaning(order):
    text, meaning = order
    (command,) = parse_instruction(text).commands
    assert [(r.object.name, r.relation, r.target.name) for r in command.readings] == [meaning]


@seeded
@given(orders(), st.sampled_from(["never", "don't", "do not", "dont"]), st.integers(0, 30))
def test_a_negation_anywhere_stops_every_reasoner(order, negation, place):
    with pytest.raises(EdgeVlaError) as caught:
        parse_instruction(with_word(order[0], negation, place))
    assert caught.value.code is ErrorCode.PROHIBITED


@seeded
@given(orders().filter(lambda order: "lamp" not in order[0].lower()), st.integers(0, 30))
def test_an_unknown_word_is_never_dropped(order, place):
    try:
        commands = parse_instruction(with_word(order[0], "zorblat", place)).commands
    except EdgeVlaError:
        return
    assert all("zorblat" in repr(reading).lower() for reading in commands[0].readings)


# Words for a thing, each with the mark that it must leave in the task's JSON.
BEFORE_NOUN = {
    "purple": '"colours":["purple"]',
    "wooden": '"qualities":["wooden"',
    "empty": '"states":["empty"]',
    "tallest": '"order":"tallest"',
    "outermost": '"unchecked":["outermost"',
}
AFTER_NOUN = {
    "that is on your right": '"viewpoint":"robot"',
    "that is nearest you": '"order":"inner"',
    "that is behind the lamp": '"relation":"behind"',
    "that is not near the vase": '"relation":"apart_from"',
    "that is diagonal to the jug": "diagonal to the jug",
    "with a handle": '"with a handle"',
}


@seeded
@given(
    st.lists(st.sampled_from(sorted(BEFORE_NOUN)), max_size=2, unique=True),
    st.sampled_from(sorted(AFTER_NOUN)),
    st.sampled_from(
        [
            "pick up {}",
            "put {} into the bin",
            "put the nut into {}",
            "grab {} and put it on the mat",
            "find {}. Put the nut next to it",
            "put the nut on the mat, and don't touch {}",
        ]
    ),
)
def test_every_word_of_a_description_is_accounted_for(adjectives, clause, frame):
    task = parse_instruction(frame.format(" ".join(["the", *adjectives, "pot", clause])))
    marks = [AFTER_NOUN[clause], *map(BEFORE_NOUN.get, adjectives)]
    assert [each for each in marks if each not in replace(task, remarks=()).to_json()] == []


@seeded
@given(orders(), st.integers(0, 200))
def test_swapped_letters_never_change_the_link_or_swap_the_roles(order, place):
    text, (moved, link, target) = order
    at = place % (len(text) - 1)
    try:
        commands = parse_instruction(text[:at] + text[at + 1] + text[at] + text[at + 2 :]).commands
    except EdgeVlaError:
        return
    for reading in (each for command in commands for each in command.readings):
        if reading.target and (reading.object.name, reading.target.name) == (moved, target):
            assert reading.relation == link
        assert reading.object.name != target


SUMS = st.recursive(
    st.integers(0, 19).map(str),
    lambda inner: st.builds(
        str.format,
        st.sampled_from(["{} {} {}", "({} {} {})"]),
        inner,
        st.sampled_from("+-*"),
        inner,
    ),
    max_leaves=5,
)


@seeded
@given(SUMS)
def test_arithmetic_agrees_with_python(text):
    (command,) = parse_instruction(f"move the mug to {text}").commands
    assert command.readings[0].target.number == eval(text)


@settings(seeded, max_examples=250)
@given(
    st.sampled_from(["", "move ", "put the cube ", "put the cube on the ", "pon el ", "leg den "]),
    st.lists(
        st.sampled_from(STRUCTURAL_WORDS)
        | st.sampled_from([*"()\"',.?-3x", "the", "it", "on", "and", "not", "no", "one", "sorry"])
        | st.text(max_size=4),
        max_size=8,
    ),
)
@pytest.mark.slow
def test_any_text_gives_commands_or_a_clear_refusal(start, words):
    text = start + " ".join(words)
    parse_answer(text)
    INTERPRETER.interpret(text)  # Its commands must make a consistent task.
    for kind, lead in [
        (QueryKind.FIND, ""),
        (QueryKind.ANSWER, "what is "),
        (QueryKind.ANSWER, "is "),
    ]:
        INTERPRETER.read_query(kind, lead + " ".join(words), lambda _: False)
    try:
        result = parse_instruction(text)
    except EdgeVlaError as error:
        assert error.code in REFUSALS  # noqa: PT017
    else:
        assert result.follow_up or 0 < len(result.commands) <= MAX_STEPS
