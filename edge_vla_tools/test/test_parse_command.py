import copy
import json
from dataclasses import fields, is_dataclass
from enum import Enum
from fractions import Fraction
from typing import Literal, get_args, get_origin, get_type_hints

import pytest

from edge_vla_common.types.description import Anchor, Description, NumberTest, Ranking, Region
from edge_vla_common.types.plan import Task
from edge_vla_common.types.task import (
    Arrangement,
    Command,
    FollowUp,
    Outcome,
    Prohibition,
    Reading,
    TaskSpec,
)
from edge_vla_tools.cli.main import main
from edge_vla_tools.cli.readings.as_json import task_json
from edge_vla_tools.cli.readings.as_text import outline


def the(text, **details):
    return Description(text=text, article="the", name=text, **details)


NUT, CUP, BIN = the("nut"), the("cup"), the("bin", form="container")
IT = Description(text="it", pronoun="it")


def steps(*readings):
    commands = [Command(Task.PLACE if each.relation else Task.PICK, (each,)) for each in readings]
    return task_json("", TaskSpec(commands=tuple(commands)))["steps"]


def test_constraints_stand_beside_the_words():
    mug = the("mug", rankings=(Ranking("inner"),), anchors=(Anchor("near", CUP),))
    anchors = [{"relation": "near", "words": "the cup"}]
    assert steps(Reading(mug, "behind", the("plate"))) == [
        {
            "task": "PLACE",
            "object": {"words": "the mug", "nearest": "robot", "anchors": anchors},
            "relation": "behind",
            "target": {"words": "the plate"},
        }
    ]


@pytest.mark.parametrize(
    ("reading", "relation", "target"),
    [
        (Reading(NUT), None, None),
        (Reading(NUT, "table"), "on", "the table"),
        (Reading(NUT, "table", place_words="the bench"), "on", "the bench"),
        (Reading(NUT, "to", CUP), "in", "the cup"),
        (Reading(NUT, "to", the("book")), "on", "the book"),
        (Reading(NUT, "to", the("tray", form="container")), "on", "the tray"),
        (Reading(NUT, "to", BIN), "in", "the bin"),
        (Reading(NUT, "between", CUP, BIN), "between", "the cup and the bin"),
        (Reading(NUT, "direction", place_words="left", directions=("left",)), "direction", "left"),
        (Reading(NUT, "region", place_words="a side", region=Region("side")), "region", "a side"),
        (Reading(NUT, "aside"), "aside", None),
        (Reading(the("nut", anchors=(Anchor("from", BIN),)), "aside"), "out_of", None),
    ],
)
def test_each_placement_has_a_public_relation(reading, relation, target):
    (step,) = steps(reading)
    assert (step["relation"], step["target"] and step["target"]["words"]) == (relation, target)


@pytest.mark.parametrize(
    ("second", "role", "words"),
    [
        (Reading(IT, "on", CUP), "object", "the nut"),
        (Reading(CUP, "near", IT), "target", "the nut"),
        (Reading(CUP, "in", IT), "target", "the bin"),
        (Reading(CUP, "to", Description(text="there", pronoun="there")), "target", "the bin"),
    ],
)
def test_a_pronoun_shows_the_words_of_an_earlier_step(second, role, words):
    shown = steps(Reading(NUT, "in", BIN), second)[1][role]
    assert (shown["words"], "pronoun" in shown) == (words, True)


def test_a_proposal_has_steps_of_its_own_and_the_question_has_none():
    proposal = TaskSpec(commands=(Command(Task.PICK, (Reading(NUT),)),))
    shown = task_json("", TaskSpec(outcome=Outcome.QUESTION, message="So?", proposal=proposal))
    assert (shown["steps"], shown["proposal"]) == ([], {"steps": steps(Reading(NUT))})
    assert "question: So?\n  proposal:\n    1. PICK\n" in outline(shown)


def other_value(hint, current):
    """A value of the annotated type that differs from the current one."""
    options = get_args(hint)
    if get_origin(hint) is Literal or (isinstance(hint, type) and issubclass(hint, Enum)):
        return next(each for each in options or hint if each != current)
    if get_origin(hint) is tuple:
        return (*(current or ()), other_value(options[0], None))
    if options:
        return other_value(options[0], current)
    known = {
        Description: the("washer"),
        Anchor: Anchor("near", CUP),
        Command: Command(Task.PICK, (Reading(CUP),)),
        Prohibition: Prohibition("not the cup", "move", CUP),
        TaskSpec: TaskSpec(commands=(Command(Task.PICK, (Reading(CUP),)),)),
        str: "other",
        bool: not current,
    }
    if hint in known or not is_dataclass(hint):
        return known[hint] if hint in known else hint(7)
    hints = get_type_hints(hint)
    return hint(**{each.name: other_value(hints[each.name], None) for each in fields(hint)})


def variants(value):
    """Yield (field, copy) for each field at any depth, with only that field changed."""
    for name, hint in get_type_hints(type(value)).items():
        if name.startswith("_"):
            continue
        current = getattr(value, name)
        changes = [(f"{type(value).__name__}.{name}", other_value(hint, current))]
        if is_dataclass(current):
            changes += variants(current)
        elif isinstance(current, tuple):
            for index, item in enumerate(current):
                for field, new in variants(item) if is_dataclass(item) else ():
                    changes.append((field, (*current[:index], new, *current[index + 1 :])))
        for field, new in changes:
            changed = copy.copy(value)
            object.__setattr__(changed, name, new)  # Skips the checks that relate two fields.
            yield field, changed


def test_every_field_of_a_task_is_shown_in_both_forms():
    nut = the(
        "nut",
        rankings=(Ranking("left"),),
        anchors=(Anchor("near", CUP),),
        regions=(Region("edge"),),
        number_tests=(NumberTest(">", Fraction(2)),),
    )
    task = TaskSpec(
        commands=(
            Command(Task.PLACE, (Reading(nut, "near", BIN), Reading(CUP, "table"))),
            Command(Task.PLACE, arrangement=Arrangement("stack", (NUT,))),
        ),
        follow_up=FollowUp("also", (CUP,)),
        prohibitions=(Prohibition("not the cup", "move", CUP),),
    )
    before = outline(task_json("", task))
    shown = {}
    for field, changed in variants(task):
        if field not in shown:  # The first of each type is in a consistent place.
            shown[field] = outline(json.loads(json.dumps(task_json("", changed)))) != before
    assert {"Description.unchecked", "Reading.turn_deg", "Arrangement.order"} < set(shown)
    assert [field for field, is_shown in shown.items() if not is_shown] == []


def test_each_instruction_gets_one_line_and_the_worst_sets_the_status(capsys):
    good, forbidding = "put the red cube in the bin", "never touch the cube"
    assert main(["parse", "--json", good]) == 0
    assert main(["parse", "--json", forbidding, good]) == 3
    assert main(["parse", "--json", " ", "x" * 5000, "caf\udce9", good]) == 2
    lines = list(map(json.loads, capsys.readouterr().out.splitlines()))
    assert [each["outcome"][0] for each in lines] == list("ururrru")
    assert lines[0]["steps"][0]["object"]["colours"] == ["red"]
    for line, fault in zip(lines[3:], ("empty", "limit", "UTF-8"), strict=False):
        assert (line["code"], fault in line["message"]) == ("INVALID_INPUT", True)


def test_the_text_form_is_an_outline(capsys):
    assert main(["parse", "put the mug near the leftmost plate", ""]) == 2
    printed = capsys.readouterr()
    assert "  1. PLACE\n     object: " in printed.out
    assert 'mug"\n     relation: near\n' in printed.out
    assert "       side: left\n" in printed.out
    assert "empty" in printed.err
