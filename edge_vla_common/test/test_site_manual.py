import pytest

from edge_vla_common.errors import ConfigurationError
from edge_vla_common.manual import MAX_PASSAGE_CHARACTERS, Manual, passages_of

TEXT = """\
# Packing line

Put on a hairnet before you enter.

## Glassware ##

Glasses chip easily. Never stack them.

Sort them as follows:

- Clear ones go in the left bin.
- Tinted ones go in the right bin.

Batteries
---------

Leave them on the grey mat.

```sh
# not a heading

voltmeter --read
```
"""


@pytest.fixture
def file(tmp_path):
    (tmp_path / "line.md").write_text(TEXT)
    return tmp_path / "line.md"


def lines_for(query, path):
    return [each.line for each in Manual(str(path)).search(query)]


def test_passages_keep_their_headings_lists_and_lines():
    passages = passages_of(TEXT, "line.md")
    assert [(each.line, each.heading) for each in passages] == [
        (3, "Packing line"),
        (7, "Packing line > Glassware"),
        (9, "Packing line > Glassware"),
        (17, "Packing line > Batteries"),
        (19, "Packing line > Batteries"),
    ]
    assert passages[2].text.endswith("right bin.")
    assert passages[1].citation == "line.md, line 7 (Packing line > Glassware)"


def test_a_long_paragraph_is_cut_and_loses_no_word():
    words = [f"word{number}" for number in range(900)]
    passages = passages_of(" ".join(words), "a.txt")
    assert max(len(each.text) for each in passages) <= MAX_PASSAGE_CHARACTERS
    assert " ".join(each.text for each in passages).split() == words


@pytest.mark.parametrize(
    ("query", "lines"),
    [
        ("put the glass on the owl", [7]),
        ("move the tinted glass to the bin", [9, 7]),
        ("where do I put a BATTERY?", [17, 19]),
        ("put the red cube on the owl", []),
        ("what is the capital of France?", []),
        ("book a table for six people at a quiet restaurant and enter the date", []),
        ('glass" OR NEAR(*', [7]),
        ("?!", []),
    ],
)
def test_only_what_bears_on_a_task_is_found(file, query, lines):
    assert sorted(lines_for(query, file)) == sorted(lines)
    assert lines_for(query, file)[:1] == lines[:1]


def test_a_folder_is_followed_through_changes(file):
    manual, extra = Manual(str(file.parent)), file.parent / "more" / "Tea.TXT"
    assert not manual.search("tea")
    extra.parent.mkdir()
    extra.write_bytes("Thé: tea stays dry.\r\n".encode("utf-8-sig"))
    assert [(each.source, each.text) for each in manual.search("tea")] == [
        ("more/Tea.TXT", "Thé: tea stays dry.")
    ]
    file.write_text("Nothing here.")
    assert not manual.search("glass")
    extra.write_bytes(b"\0\1")
    with pytest.raises(ConfigurationError, match=r"Tea\.TXT is not a text file"):
        manual.search("tea")
    assert manual.search("tea", or_last_read=True)


@pytest.mark.parametrize(("name", "cause"), [("missing.md", "No such file"), (".", "holds no")])
def test_a_manual_that_is_not_there_is_a_bad_configuration(tmp_path, name, cause):
    with pytest.raises(ConfigurationError, match=cause):
        Manual(str(tmp_path / name))
