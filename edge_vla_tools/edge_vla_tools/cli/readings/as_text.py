"""Formats the JSON of ``edge-vla parse`` as an indented outline for people."""

from collections.abc import Iterator
from typing import Any

from edge_vla_common.terminal import printable_line
from edge_vla_tools.cli.readings.as_json import Json


def outline(parsed: Json) -> str:
    """The instruction, its outcome, and each step with its constraints below it."""
    message = f": {parsed['message']}" if "message" in parsed else ""
    lines = [parsed["instruction"], f"  {parsed['outcome']}{message}"]
    lines += _lines(parsed, 2, "instruction", "outcome", "message")
    return "\n".join(map(printable_line, lines))


def _lines(shown: Json, indent: int, *omitted: str) -> Iterator[str]:
    for key, value in shown.items():
        if key in omitted or value is None:
            continue
        label = " " * indent + key.replace("_", " ")
        items = value if isinstance(value, list) else [value]
        if key == "steps":
            for number, step in enumerate(items, 1):
                yield f"{' ' * indent}{number}. {step['task']}"
                yield from _lines(step, indent + 3, "task")
        elif value is True:
            yield label
        elif not any(isinstance(each, dict) for each in items):
            yield f"{label}: {', '.join(map(str, items))}"
        else:
            for item in items:
                yield from _nested(label, item, indent + 2)


def _nested(label: str, item: dict[str, Any], indent: int) -> Iterator[str]:
    """A thing's words go on its label's line, after the relation if it is a landmark."""
    if "words" not in item:
        yield f"{label}:"
        yield from _lines(item, indent)
        return
    relation = f"{item['relation']} " if "relation" in item else ""
    yield f'{label}: {relation}"{item["words"]}"'
    yield from _lines(item, indent, "words", "relation")
