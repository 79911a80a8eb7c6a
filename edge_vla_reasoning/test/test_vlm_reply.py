import json
import random

import pytest

from edge_vla_common.types.plan import Relation, Task
from edge_vla_reasoning.backends.engines.engine import UnusableReplyError
from edge_vla_reasoning.backends.generative.reply import parse_reply
from edge_vla_reasoning.backends.generative.view import fitted_size
from edge_vla_reasoning.backends.profile import Vision

SEEDS = range(300)


def spell(rng, place):
    forms = [place, [str(v) for v in place], [", ".join(map(str, place))], [place]]
    return rng.choice([*forms, [float(v) for v in place], ",".join(map(str, place))])


def random_reply(rng):
    """JSON in one of the forms that models write, and the places that it holds."""
    places = [
        [[rng.randrange(1000) for _ in range(rng.choice([2, 4]))] for _ in range(2)]
        for _ in range(rng.randint(1, 3))
    ]
    steps = []
    for pair in places:
        step = {"task": rng.choice(["PLACE", "place"]), "relation": "left of"}
        for role, place in zip(("object", "target"), pair, strict=True):
            key, value = "point_2d" if len(place) == 2 else "bbox_2d", spell(rng, place)
            forms = [{f"{role}_px": value}, {role: {key: value, "label": "a ]} "}}]
            step.update(
                rng.choice([*forms, {f"{role}_{key}": value}, {f"{role}_px": {key: value}}])
            )
        steps.append(dict(rng.sample(list(step.items()), len(step))))
    whole = rng.choice([steps, {"steps": steps}, *(steps if len(steps) == 1 else [])])
    return json.dumps(whole, indent=rng.choice([None, "\t"])), places


def test_every_spelling_gives_the_same_moves():
    for rng in map(random.Random, SEEDS):
        text, places = random_reply(rng)
        frame = rng.choice(["%s", "```json\n%s\n```", "Sure:\n```\n%s\n```\nThat is not all."])
        moves = parse_reply(frame % text)
        assert [[list(m.thing.place), list(m.target.place)] for m in moves] == places
        assert {(m.task, m.relation) for m in moves} == {(Task.PLACE, Relation.LEFT_OF)}


def test_prose_around_a_fence_may_hold_brackets_but_no_second_answer():
    fence = '```json\n{"task":"PICK","object_px":[1,2]}\n```'
    (move,) = parse_reply(f'See [1]:\n{fence}\n[Note] It is at [3, 4], and "cup": {{it}} is red.')
    assert move.thing.place == (1, 2)
    for second in (fence, '{"task":"PICK","object_px":[3,4]}', '{"task":"PI'):
        for text in (f"{fence}\n{second}", f"{second}\n{fence}"):
            with pytest.raises(UnusableReplyError):
                parse_reply(text)


def test_a_point_may_name_its_axes():
    (move,) = parse_reply('{"task":"PLACE","object_px":{"y":2,"x":1},"target":{"x":"3","y":4}}')
    assert (move.thing.place, move.target.place) == ((1, 2), (3, 4))


def test_no_part_of_a_cut_reply_is_used():
    for rng in map(random.Random, SEEDS[:40]):
        text, _ = random_reply(rng)
        for length in range(len(text)):
            with pytest.raises(UnusableReplyError):
                parse_reply("```json\n" + text[:length])


def test_a_damaged_reply_is_read_or_refused_and_nothing_else():
    junk = [*'{}[]",:-\0\ud800', "null", "true", "NaN", "1e999", "9" * 400, "{}", "[]", '"x"']
    outcomes = set()
    for rng in map(random.Random, range(3000)):
        text, _ = random_reply(rng)
        start = rng.randrange(len(text))
        try:
            moves = parse_reply(text[:start] + rng.choice(junk) + text[start + rng.randrange(9) :])
        except UnusableReplyError as error:
            outcomes.add("refused")
            str(error).encode()
        else:
            outcomes.add("read")
            assert all(abs(v) < float("inf") for m in moves for v in m.thing.place or ())
    assert outcomes == {"read", "refused"}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('{"bbox":[281,287,355,35', "cut off"),
        ('{"bbox":[1,2,3,4],"bbox":[5,6,7,8]}', "repeats the key 'bbox'"),
        ('{"task":"PICK","object_px":[1,2]}\n{"task":"PICK","object_px":[3,4]}', "more than one"),
        ('{"task":"PICK","object_px":[true,2]}', "position"),
        ('{"task":"PICK","object_px":[NaN,2]}', "position"),
        ('{"task":"PICK","object_px":[1,2,3]}', "position"),
        ('{"task":"THROW","object_px":[1,2]}', "task 'THROW'"),
        ('{"task":"PLACE","relation":"under"}', "relation 'under'"),
        ("[1, 2]", "not JSON objects"),
        ("[" * 15000, "broken"),
        ("x" * 30000, "characters"),
    ],
    ids=lambda value: value[:30],
)
def test_the_cause_is_named(text, cause):
    with pytest.raises(UnusableReplyError, match=cause):
        parse_reply(text)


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
