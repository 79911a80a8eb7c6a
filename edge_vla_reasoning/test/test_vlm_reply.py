import json
import random

import pytest

from edge_vla_reasoning.backends.engines.engine import UnusableReplyError
from edge_vla_reasoning.backends.generative.reply import parse_detections
from edge_vla_reasoning.backends.generative.view import fitted_size
from edge_vla_reasoning.backends.profile import Vision

SEEDS = range(300)


def spell(rng, place):
    forms = [place, [str(v) for v in place], [", ".join(map(str, place))], [place]]
    return rng.choice([*forms, [float(v) for v in place], ",".join(map(str, place))])


def random_reply(rng):
    """JSON in one of the forms that models write, and the places that it holds."""
    places = [
        [rng.randrange(1000) for _ in range(rng.choice([2, 4]))] for _ in range(rng.randint(1, 3))
    ]
    things = []
    for place in places:
        key = rng.choice(["point_2d", "point"] if len(place) == 2 else ["bbox_2d", "bbox"])
        thing = {key: spell(rng, place), rng.choice(["label", "name"]): "a ]} "}
        things.append(dict(rng.sample(list(thing.items()), len(thing))))
    whole = rng.choice([things, {"things": things}, *(things if len(things) == 1 else [])])
    return json.dumps(whole, indent=rng.choice([None, "\t"])), places


def test_every_spelling_gives_the_same_places():
    for rng in map(random.Random, SEEDS):
        text, places = random_reply(rng)
        frame = rng.choice(["%s", "```json\n%s\n```", "Sure:\n```\n%s\n```\nThat is not all."])
        assert [list(each.place) for each in parse_detections(frame % text)] == places


def test_prose_around_a_fence_may_hold_brackets_but_no_second_answer():
    fence = '```json\n{"point_2d":[1,2]}\n```'
    (found,) = parse_detections(
        f'See [1]:\n{fence}\n[Note] It is at [3, 4], and "cup": {{it}} is red.'
    )
    assert found.place == (1, 2)
    for second in (fence, '{"point_2d":[3,4]}', '{"label":"cu'):
        for text in (f"{fence}\n{second}", f"{second}\n{fence}"):
            with pytest.raises(UnusableReplyError):
                parse_detections(text)


def test_a_point_may_name_its_axes():
    found = parse_detections('[{"point":{"y":2,"x":1}},{"x":"3","y":4}]')
    assert [each.place for each in found] == [(1, 2), (3, 4)]


def test_no_part_of_a_cut_reply_is_used():
    for rng in map(random.Random, SEEDS[:40]):
        text, _ = random_reply(rng)
        for length in range(len(text)):
            with pytest.raises(UnusableReplyError):
                parse_detections("```json\n" + text[:length])


def test_a_damaged_reply_is_read_or_refused_and_nothing_else():
    junk = [*'{}[]",:-\0\ud800', "null", "true", "NaN", "1e999", "9" * 400, "{}", "[]", '"x"']
    outcomes = set()
    for rng in map(random.Random, range(3000)):
        text, _ = random_reply(rng)
        start = rng.randrange(len(text))
        try:
            found = parse_detections(
                text[:start] + rng.choice(junk) + text[start + rng.randrange(9) :]
            )
        except UnusableReplyError as error:
            outcomes.add("refused")
            str(error).encode()
        else:
            outcomes.add("read")
            assert all(abs(v) < float("inf") for each in found for v in each.place)
    assert outcomes == {"read", "refused"}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('{"bbox":[281,287,355,35', "cut off"),
        ('{"bbox":[1,2,3,4],"bbox":[5,6,7,8]}', "repeats the key 'bbox'"),
        ('{"point_2d":[1,2]}\n{"point_2d":[3,4]}', "more than one"),
        ('{"point_2d":[true,2]}', "position"),
        ('{"point_2d":[NaN,2]}', "broken"),
        ('{"point_2d":[1,2,3]}', "position"),
        ('{"label":"cup"}', "position"),
        ("[1, 2]", "not JSON objects"),
        ("[" * 15000, "broken"),
        ("x" * 30000, "characters"),
    ],
    ids=lambda value: value[:30],
)
def test_the_cause_is_named(text, cause):
    with pytest.raises(UnusableReplyError, match=cause):
        parse_detections(text)


@pytest.mark.parametrize(
    ("size", "limits", "fitted"),
    [
        ((640, 480), (4, 1280), (644, 476)),
        ((640, 480), (1024, 1280), (1036, 784)),
        ((848, 480), (1024, 1280), (1204, 700)),
        ((1280, 720), (4, 1280), (1288, 728)),
        ((1280, 720), (4, 512), (840, 448)),
    ],
)
def test_images_are_resized_as_qwen_does_and_only_once(size, limits, fitted):
    vision = Vision(coordinates="pixels", token_px=28, min_tokens=limits[0], max_tokens=limits[1])
    assert fitted_size(*size, vision) == fitted_size(*fitted, vision) == fitted
