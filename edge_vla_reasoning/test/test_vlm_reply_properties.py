"""What holds for every reply, whatever a model writes."""

import json
from math import isfinite

import pytest

pytest.importorskip("hypothesis")

from hypothesis import given, settings
from hypothesis import strategies as st

from edge_vla_reasoning.backends.engines.engine import UnusableReplyError
from edge_vla_reasoning.backends.generative.reply import parse_reply

seeded = settings(derandomize=True, deadline=None, database=None, max_examples=150)

KEYS = st.sampled_from(
    [
        *("steps", "task", "relation", "object", "target", "object_px", "target_px"),
        *("object_number", "point_2d", "bbox_2d", "label", "x", "y"),
    ]
)
LEAVES = st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=6)
VALUES = st.recursive(
    LEAVES | st.sampled_from(["PLACE", "pick", "ABSENT", "on", "1, 2", [3, 4]]),
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(KEYS, inner, max_size=5),
    max_leaves=12,
)
POINTS = st.tuples(st.integers(0, 2000), st.integers(0, 2000))
STEPS = st.lists(
    st.fixed_dictionaries(
        {"task": st.just("PLACE"), "object": st.text(), "object_px": POINTS, "target_px": POINTS}
    ),
    min_size=1,
    max_size=3,
)


@seeded
@given(VALUES.map(json.dumps) | st.dictionaries(KEYS, VALUES).map(json.dumps) | st.text())
def test_any_reply_gives_finite_places_or_a_printable_cause(text):
    try:
        moves = parse_reply(text)
    except UnusableReplyError as error:
        assert str(error).isprintable()  # noqa: PT017
        return
    for mention in (each for move in moves for each in (move.thing, move.target)):
        assert all(map(isfinite, mention.place or ()))
        assert mention.name.isprintable()


@seeded
@given(STEPS, st.booleans())
def test_text_in_a_name_cannot_change_the_coordinates(steps, ascii_only):
    moves = parse_reply(json.dumps({"steps": steps}, ensure_ascii=ascii_only))
    places = [(step["object_px"], step["target_px"]) for step in steps]
    assert [(move.thing.place, move.target.place) for move in moves] == places


@seeded
@given(STEPS, st.integers(1, 400))
def test_a_reply_that_lacks_its_end_gives_no_move(steps, missing):
    with pytest.raises(UnusableReplyError):
        parse_reply(json.dumps({"steps": steps})[:-missing])
