"""What holds for every reply, whatever a model writes."""

import json
from math import isfinite

import pytest

pytest.importorskip("hypothesis")

from hypothesis import given, settings
from hypothesis import strategies as st

from edge_vla_reasoning.backends.engines.engine import UnusableReplyError
from edge_vla_reasoning.backends.generative.reply import parse_detections

seeded = settings(derandomize=True, deadline=None, database=None, max_examples=150)

KEYS = st.sampled_from(["things", "point_2d", "bbox_2d", "label", "name", "x", "y"])
LEAVES = st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=6)
VALUES = st.recursive(
    LEAVES | st.sampled_from(["1, 2", [3, 4]]),
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(KEYS, inner, max_size=5),
    max_leaves=12,
)
POINTS = st.tuples(st.integers(0, 2000), st.integers(0, 2000))
THINGS = st.lists(
    st.fixed_dictionaries({"label": st.text(), "point_2d": POINTS}), min_size=1, max_size=3
)


@seeded
@given(VALUES.map(json.dumps) | st.dictionaries(KEYS, VALUES).map(json.dumps) | st.text())
def test_any_reply_gives_finite_places_or_a_printable_cause(text):
    try:
        found = parse_detections(text)
    except UnusableReplyError as error:
        assert str(error).isprintable()  # noqa: PT017
        return
    for each in found:
        assert all(map(isfinite, each.place))
        assert each.name.isprintable()


@seeded
@given(THINGS, st.booleans())
def test_text_in_a_name_cannot_change_the_coordinates(things, ascii_only):
    found = parse_detections(json.dumps({"things": things}, ensure_ascii=ascii_only))
    assert [each.place for each in found] == [each["point_2d"] for each in things]


@seeded
@given(THINGS, st.integers(1, 400))
def test_a_reply_that_lacks_its_end_gives_no_place(things, missing):
    with pytest.raises(UnusableReplyError):
        parse_detections(json.dumps({"things": things})[:-missing])
