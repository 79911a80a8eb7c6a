from typing import Annotated, Literal

import pytest
from pydantic import Field

from edge_vla_common.config.files import (
    MAX_TEXT_BYTES,
    StrictModel,
    parse_yaml,
    read_yaml,
    validate,
)
from edge_vla_common.errors import InputError


class Card(StrictModel):
    name: str
    size: float = 0.1


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
def test_reads_what_editors_save(tmp_path, encoding):
    path = tmp_path / "a.yaml"
    path.write_bytes("name: café\r\nsize: 1e-2\r\n---\r\n".encode(encoding))
    assert read_yaml(path, "card") == {"name": "café", "size": 0.01}


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"a: 1\nb: [1\n", "line 3"),
        (b"a: 1\na: 2\n", "'a' is given twice"),
        (b"```yaml\na: 1\n```\n", "line 1: found character '`'"),
        (b"", "one YAML document"),
        (b"- 1\n", "one YAML document"),
        (b"\x89PNG\0\0", "not a text file"),
    ],
)
def test_names_the_file_and_the_cause(tmp_path, content, cause):
    path = tmp_path / "a.yaml"
    path.write_bytes(content)
    with pytest.raises(InputError, match=cause) as raised:
        read_yaml(path, "card")
    assert str(path) in raised.value.message


@pytest.mark.parametrize("encoding", ["utf-16", "cp1252"])
def test_another_encoding_is_refused_with_the_remedy(tmp_path, encoding):
    (tmp_path / "a.yaml").write_bytes("name: café\n".encode(encoding))
    with pytest.raises(InputError, match="save it as UTF-8"):
        read_yaml(tmp_path / "a.yaml", "card")


def test_numbers_are_read_as_decimal():
    numbers = parse_yaml("a: [045, -090, 0, 0x10, -.5, 1e3, '007']", "file")["a"]
    assert numbers == [45, -90, 0, 16, -0.5, 1000.0, "007"]


def test_a_huge_file_is_refused_unread(tmp_path):
    with (tmp_path / "a.yaml").open("wb") as file:
        file.truncate(MAX_TEXT_BYTES + 1)
    with pytest.raises(InputError, match="over 1 MB"):
        read_yaml(tmp_path / "a.yaml", "card")


def test_a_missing_file(tmp_path):
    with pytest.raises(InputError, match="No such file"):
        read_yaml(tmp_path / "a.yaml", "card")


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        ({"name": "a", "sise": 1}, "did you mean 'size'"),
        ({"name": "a", "size": float("nan")}, "size: must be a finite number"),
        ({}, "name: must be given"),
    ],
)
def test_validation_names_the_key(data, cause):
    with pytest.raises(InputError, match=cause):
        validate(Card, data, "card")


@pytest.mark.parametrize(
    ("text", "hint"),
    [("a:\n\tb: 1\n", r"line 2: found character '\\t'"), ("a:\xa01\nb: 2\n", "line 2")],
)
def test_an_invisible_character_is_refused_with_a_line_number(tmp_path, text, hint):
    (tmp_path / "a.yaml").write_text(text, encoding="utf-8")
    with pytest.raises(InputError, match=hint):
        read_yaml(tmp_path / "a.yaml", "file")


def nested_aliases(form):
    rows = [f"a{n}: &a{n} " + form.format(", ".join([f"*a{n - 1}"] * 9)) for n in range(1, 12)]
    return "\n".join(["a0: &a0 {x: 1}", *rows])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (nested_aliases("[{}]"), "over 10,000 values"),
        (nested_aliases("{{<<: [{}]}}"), "over 10,000 values"),
        ("a: &a [*a]", "over 10,000 values"),
        (f"a: &a {'x' * 100_000}\nb: [{'*a, ' * 100}]", "over 10,000 values"),
        ("a:\n" + "- {name: cube, at: [0, 0]}\n" * 10_000, "over 10,000 values"),
        ("a: " + "[" * 100_000, "nested over 50 deep"),
        ("a: 1" + ":1" * 1000, "a number is too long"),
        ("a: 1\n" + "#" * 2**20, "over 1 MB"),
    ],
    ids=range(8),
)
def test_yaml_that_would_take_long_to_build_is_refused(text, cause):
    with pytest.raises(InputError, match=cause):
        parse_yaml(text, "file")


def test_ordinary_aliases_and_merges_work():
    data = parse_yaml("a: &a {size: &s [1, 2]}\nb: {<<: *a, at: *s}", "file")
    assert data["b"] == {"size": [1, 2], "at": [1, 2]}


class Shelf(StrictModel):
    cards: tuple[Card, ...] = Field(default=(), min_length=1, max_length=2)
    at: tuple[float, float] = (0, 0)
    label: Annotated[str, Field(max_length=3)] | tuple[int, ...] = ""
    side: Literal["left", "right"] = "left"
    count: int = Field(default=1, ge=1)
    fixed: bool = False


@pytest.mark.parametrize(
    ("data", "problem"),
    [
        ({"cards": [{"name": "a", "size": "big"}]}, "cards[0].size: must be a number (got 'big')"),
        ({"cards": ["a"]}, "cards[0]: must be keys with values (got 'a')"),
        ({"at": [1]}, "at: must have more values (got [1])"),
        ({"at": [1, 2, 3]}, "at: must have at most 2 value(s) (got [1, 2, 3])"),
        ({"at": None}, "at: must be a list (got nothing)"),
        ({"label": 1.5}, "label: must be text, or be a list (got 1.5)"),
        ({"label": [1.5]}, "label[0]: must be a whole number (got 1.5)"),
        ({"side": "up"}, "side: must be 'left' or 'right' (got 'up')"),
        ({"count": 0}, "count: must be 1 or more (got 0)"),
        ({"fixed": "maybe"}, "fixed: must be true or false (got 'maybe')"),
    ],
)
def test_a_wrong_value_is_described_in_plain_words(data, problem):
    with pytest.raises(InputError) as raised:
        validate(Shelf, data, "shelf")
    assert raised.value.message == f"Bad shelf: {problem}"
