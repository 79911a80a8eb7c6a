"""Cutting Markdown or plain text into passages, each under its headings."""

import re
import textwrap
from collections.abc import Iterator
from dataclasses import dataclass, replace

MAX_PASSAGE_CHARACTERS = 800

_HEADING = re.compile(r" {0,3}(#{1,6})[ \t]+(.*)")
_UNDERLINE = re.compile(r" {0,3}(={3,}|-{3,})\s*")
_FENCE = re.compile(r"\s*(`{3,}|~{3,})")
_LIST_ITEM = re.compile(r"\s*([-*+]|\d+[.)])\s")
_MAX_HEADING_CHARACTERS = 120


@dataclass(frozen=True)
class Passage:
    """A paragraph of a manual.

    ``line`` counts from 1. ``heading`` joins the headings above it with " > ", outermost first.
    """

    source: str
    line: int
    heading: str
    text: str

    @property
    def citation(self) -> str:
        return f"{self.source}, line {self.line}" + (f" ({self.heading})" if self.heading else "")


def passages_of(text: str, source: str) -> list[Passage]:
    """Split text into paragraphs. A list stays with its lead-in, and long paragraphs are cut."""
    passages: list[Passage] = []
    for block in _blocks(text, source):
        last = passages[-1] if passages else None
        if (
            last
            and last.heading == block.heading
            and (last.text.endswith(":") or _LIST_ITEM.match(block.text))
            and len(last.text) + len(block.text) < MAX_PASSAGE_CHARACTERS
        ):
            passages[-1] = replace(last, text=f"{last.text}\n{block.text}")
        else:
            passages += _cut(block)
    return passages


def _blocks(text: str, source: str) -> Iterator[Passage]:
    titles: dict[int, str] = {}
    lines: list[str] = []
    fence = ""
    for number, line in enumerate([*text.split("\n"), None], 1):
        if line is not None and (mark := _FENCE.match(line)):
            fence = "" if fence and mark[1].startswith(fence) else fence or mark[1]
        level, title = 0, ""
        if line is not None and not fence:
            if heading := _HEADING.fullmatch(line):
                level, title = len(heading[1]), heading[2].rstrip("# \t")
            elif len(lines) == 1 and _UNDERLINE.fullmatch(line):
                level, title = 1 if "=" in line else 2, lines.pop().strip()
        if line is not None and (fence or (line.strip() and not level)):
            lines.append(line.rstrip())
            continue
        if any(character.isalnum() for each in lines for character in each):
            headings = " > ".join(filter(None, titles.values()))
            yield Passage(source, number - len(lines), headings, "\n".join(lines))
        lines = []
        if level:
            titles = {outer: name for outer, name in titles.items() if outer < level}
            titles[level] = title[:_MAX_HEADING_CHARACTERS]


def _cut(block: Passage) -> list[Passage]:
    parts: list[Passage] = []
    for number, line in enumerate(block.text.split("\n"), block.line):
        is_long = len(line) > MAX_PASSAGE_CHARACTERS
        for piece in textwrap.wrap(line, MAX_PASSAGE_CHARACTERS) if is_long else [line]:
            if parts and len(parts[-1].text) + len(piece) < MAX_PASSAGE_CHARACTERS:
                parts[-1] = replace(parts[-1], text=f"{parts[-1].text}\n{piece}")
            else:
                parts.append(replace(block, line=number, text=piece))
    return parts
