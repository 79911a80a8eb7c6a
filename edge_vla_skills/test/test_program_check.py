from typing import Literal

import pytest
from pydantic import BaseModel, Field

from edge_vla_agent.parameters.programs import ProgramParameters
from edge_vla_common.cancellation import CancelToken
from edge_vla_skills.programs.checking import (
    BUILT_IN_NAMES,
    MAX_SOURCE_CHARACTERS,
    MODULES,
    check_program,
    skills_used,
)
from edge_vla_skills.programs.sandbox import Sandbox


class Spot(BaseModel):
    xy_m: tuple[float, float]


class Pick(BaseModel):
    thing: str = Field(min_length=1)


class Place(BaseModel):
    target: str
    relation: Literal["on", "in"] | None = None
    spot: Spot | None = None


SCHEMAS = {
    "pick": Pick.model_json_schema(),
    "place": Place.model_json_schema(),
    "home": {"type": "object"},
    "save_program": {"type": "object"},
}


@pytest.mark.parametrize(
    "source",
    [
        "pick('the cube')\nplace(target='the bin', relation='in')\nhome()",
        "place('the bin', None, {'xy_m': (0.5, -1)})",
        "for name in ['a', 'b']:\n    pick(f'the {name}')",
        "pick(**{'thing': 'a'})\nplace(*['a'])",
        "pick(given)",
        "import math\nfrom random import choice\nchoice([math.pi, len('a')])",
        "try:\n    home()\nexcept RuntimeError as error:\n    print(error)",
        "def pick(a, b):\n    return a + b\npick(1, 2)",
        "def main():\n    home()\nif __name__ == '__main__':\n    main()",
        "match given:\n    case {'a': [first, *others], **rest}:\n        first, others, rest",
        "while True:\n    pass",
        "work = pick('a')\nwork = work.get('message')\nwork.upper()",
        "def tell(place):\n    print(place)\n[tell(place) for place in 'ab']\nplace('a')",
    ],
)
def test_a_sound_program_passes(source):
    assert check_program(source, SCHEMAS, ["given"]) == []


@pytest.mark.parametrize(
    ("mistake", "words"),
    [
        ("pick('a'", "not Python"),
        ("```", "Remove the lines"),
        ("pikc('a')", "Did you mean pick?"),
        ("robot.grab('a')", "Skills: home, pick, place."),
        ("pick()", "pick(thing) needs 'thing'"),
        ("pick('a', speed=2)", "no argument 'speed'"),
        ("pick('a', 'b')", "too many"),
        ("pick('a', thing='b')", "'thing' twice"),
        ("pick(3)", "not of type 'string'"),
        ("pick('')", "Bad 'thing'"),
        ("pick({1, 2})", "more than text"),
        ("place('a', 'under')", "['on', 'in']"),
        ("place('a', spot={'xy_m': [1]})", "too short"),
        ("place('a', spot={'xy_m': [1, 1e999]})", "inf"),
        ("open('notes.txt')", "no file"),
        ("eval('home()')", "no eval()"),
        ("import socket", "cannot import 'socket'"),
        ("from os.path import exists", "cannot import 'os.path'"),
        ("from . import math", "cannot import '.'"),
        ("await home()", "Remove `async`"),
        ("save_program()", "cannot call save_program"),
        ("for place in 'ab': place(place)", "Rename the variable"),
        ("pick('a').steps", 'Write ["steps"]'),
        ("work = pick('a'); work.steps", 'Write ["steps"]'),
        ("from math import *", "in place of `*`"),
        ("def each(): yield 1", "yield"),
    ],
)
def test_a_mistake_is_named_with_its_line(mistake, words):
    (problem,) = check_program(f"home()\n{mistake}", SCHEMAS)
    assert problem.line == 2
    assert words in problem.message


@pytest.mark.parametrize(
    ("source", "words"),
    [
        ("# Nothing.", "empty"),
        ("def main():\n    home()", "never called"),
        ("1" * (MAX_SOURCE_CHARACTERS + 1), "limit"),
        ("-" * 19000 + "1", "too deeply"),
        ("home()\0", ""),
        ("'\ud800'", "not text"),
    ],
    ids=range(6),
)
def test_what_is_no_program_is_refused(source, words):
    (problem,) = check_program(source, SCHEMAS)
    assert words in problem.message


def test_all_mistakes_come_at_once_in_order():
    problems = check_program("pick()\nhome()\nplace(1)\nfly()", SCHEMAS)
    assert [each.line for each in problems] == [1, 3, 4]


def test_a_variable_named_like_a_skill_is_no_use_of_it():
    source = "for place in ['a']:\n    print(place)\ngo = home\npick = pick('a')"
    assert skills_used(source, SCHEMAS) == {"home", "pick"}


def test_the_sandbox_has_what_the_check_lets_pass():
    source = "".join(f"import {each}\n" for each in MODULES) + "sorted, sum, zip\n1"
    assert {"sorted", "sum", "zip"} <= BUILT_IN_NAMES
    assert Sandbox(ProgramParameters(), CancelToken(), (), print).run(source, {}) == 1
