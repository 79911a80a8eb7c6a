import pytest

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
    with pytest.raises(InputError, match="over 16 MB"):
        read_yaml(tmp_path / "a.yaml", "card")


def test_a_missing_file(tmp_path):
    with pytest.raises(InputError, match="No such file"):
        read_yaml(tmp_path / "a.yaml", "card")


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        ({"name": "a", "sise": 1}, "did you mean 'size'"),
        ({"name": "a", "size": float("nan")}, "size: Input should be a finite number"),
        ({}, "name: Field required"),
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
