"""Full-text search in a site's operating manual, with an in-memory index that updates on edits.

The manual only advises a language model. Enforced rules are in `config.site_rules`.
"""

import contextlib
import os
import re
import sqlite3
import textwrap
import threading
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from edge_vla_common.config.files import MAX_TEXT_BYTES, read_text
from edge_vla_common.errors import ConfigurationError, InputError

SUFFIXES = (".md", ".markdown", ".txt")

_TOKENIZER = "porter unicode61 remove_diacritics 2"
_CREATE = f"CREATE VIRTUAL TABLE passages USING fts5(heading, text, tokenize='{_TOKENIZER}')"
_INSERT = "INSERT INTO passages (rowid, heading, text) VALUES (?, ?, ?)"
_SEARCH = "SELECT rowid FROM passages WHERE passages MATCH ? ORDER BY bm25(passages, 2.0, 1.0)"
_MAX_ENTRIES = 20_000  # More files and folders suggest a wrong path, such as the home folder.
_MAX_TERMS = 40
# A passage must contain this fraction of the query's terms, unless its heading contains one.
_MIN_TERM_FRACTION = 0.25
_FUNCTION_WORDS = """
    a about above after again all also am an and another any anything are as at be because been
    before being below between both but by can could d did do does doing don down each else every
    everything for from had has have he her here him his how i if in into is it its just let ll m
    may me might more most much must my near need next no not nothing now of off on one only onto
    or other our out over please re s shall she should so some something such t than that the their
    them then there these they thing things this those through to today too under until up us ve
    very want was we were what when where which while who whom why will with would you your
"""
# These words occur in nearly every instruction, so they do not help to rank passages.
_TASK_WORDS = "bring get give go make manual move pick place point put robot say says set take tell"
_STOP_WORDS = frozenset(_FUNCTION_WORDS.split())
_COMMON_WORDS = frozenset(_TASK_WORDS.split())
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


class Manual:
    """A manual in one file or a folder tree. An empty path is an empty manual. Thread-safe."""

    def __init__(self, path: str) -> None:
        """Read and index the manual, or raise `ConfigurationError`."""
        self._root = Path(path).expanduser() if path else None
        self._lock = threading.Lock()
        self._file_versions: object = None  # The sizes and times of the indexed files.
        self._passages: list[Passage] = []
        self._index = sqlite3.connect(":memory:", check_same_thread=False)
        try:
            if self._root:
                self._index.execute(_CREATE)
                self._refresh(self._root)
        except sqlite3.Error as error:
            self.close()
            raise ConfigurationError(f"A manual needs SQLite with FTS5: {error}.") from error
        except ConfigurationError:
            self.close()
            raise

    def close(self) -> None:
        with self._lock:
            self._index.close()

    def search(self, query: str, limit: int = 3, *, or_last_read: bool = False) -> list[Passage]:
        """The passages that match a query, best first.

        Changed files are read again first. If that fails, `ConfigurationError` is raised, or with
        ``or_last_read`` the previous content is searched.
        """
        if self._root is None:
            return []
        with self._lock:
            with contextlib.suppress(*([ConfigurationError] if or_last_read else [])):
                self._refresh(self._root)
            terms = _terms_of(query)
            term_counts = Counter(row for term in terms for row in self._matching_rows(term))
            if not term_counts:
                return []
            any_term = " OR ".join(terms)
            heading_matches = set(self._matching_rows(f"heading: ({any_term})"))
            min_term_count = min(_MIN_TERM_FRACTION * len(terms), 3)
            rows = [
                row
                for row in self._matching_rows(any_term)
                if row in heading_matches or term_counts[row] >= min_term_count
            ]
            return [self._passages[row] for row in rows[:limit]]

    def _matching_rows(self, match: str) -> list[int]:
        return [row for (row,) in self._index.execute(_SEARCH, (match,))]

    def _refresh(self, root: Path) -> None:
        try:
            stats = {file: file.stat() for file in _files_of(root)}
            file_versions = [(f, s.st_size, s.st_mtime_ns, s.st_ctime_ns) for f, s in stats.items()]
            if file_versions == self._file_versions:
                return
            if sum(each.st_size for each in stats.values()) > MAX_TEXT_BYTES:
                raise InputError(f"The manual {root} is over {MAX_TEXT_BYTES >> 20} MB. Trim it.")
            passages = [
                passage
                for file in stats
                for passage in passages_of(read_text(file, "manual"), _name_of(file, root))
            ]
        except InputError as error:
            raise ConfigurationError(error.message) from error
        except OSError as error:
            raise ConfigurationError(
                f"Cannot read the manual {error.filename}: {error.strerror}. Check the path."
            ) from error
        # Only the innermost heading is indexed. A title would match for every passage under it.
        rows = ((n, p.heading.rpartition(" > ")[2], p.text) for n, p in enumerate(passages))
        with self._index:
            self._index.execute("DELETE FROM passages")
            self._index.executemany(_INSERT, rows)
        self._file_versions, self._passages = file_versions, passages


def _files_of(root: Path) -> list[Path]:
    if not root.is_dir():
        if root.exists() and (not root.is_file() or root.suffix.lower() == ".pdf"):
            raise InputError(f"The manual {root} is not a text file. Give Markdown or plain text.")
        return [root]
    files, entries = [], 0
    for folder, subfolders, names in os.walk(root):
        subfolders[:] = [name for name in subfolders if not name.startswith(".")]
        entries += len(subfolders) + len(names)
        if entries > _MAX_ENTRIES:
            raise InputError(f"The manual {root} holds over {_MAX_ENTRIES} files. Check the path.")
        wanted = (name for name in names if name.lower().endswith(SUFFIXES) and name[0] != ".")
        files += [file for name in wanted if (file := Path(folder, name)).is_file()]
    if not files:
        raise InputError(f"The manual {root} holds no {', '.join(SUFFIXES)} file. Check the path.")
    return sorted(files)


def _name_of(file: Path, root: Path) -> str:
    name = file.name if file == root else file.relative_to(root).as_posix()
    return name.encode(errors="replace").decode()


def _terms_of(query: str) -> list[str]:
    """The query's search terms, each quoted so that it cannot be read as FTS5 syntax."""
    words = [each for each in re.findall(r"[^\W_]+", query.lower()) if each not in _STOP_WORDS]
    distinctive = [each for each in words if each not in _COMMON_WORDS] or words
    return [f'"{word}"' for word in dict.fromkeys(distinctive)][:_MAX_TERMS]


def passages_of(text: str, source: str) -> list[Passage]:
    """Split text into paragraphs. Keep a list with its introduction, and split long paragraphs."""
    passages: list[Passage] = []
    for start, heading, lines in _paragraphs(text):
        # Append to the previous passage only if the whole paragraph fits.
        last, paragraph = passages[-1] if passages else None, "\n".join(lines)
        extends_previous = bool(
            last
            and last.heading == heading
            and (last.text.endswith(":") or _LIST_ITEM.match(paragraph))
            and len(last.text) + len(paragraph) < MAX_PASSAGE_CHARACTERS
        )
        for number, line in enumerate(lines, start):
            is_long = len(line) > MAX_PASSAGE_CHARACTERS
            for piece in textwrap.wrap(line, MAX_PASSAGE_CHARACTERS) if is_long else [line]:
                if (
                    extends_previous
                    and len(passages[-1].text) + len(piece) < MAX_PASSAGE_CHARACTERS
                ):
                    passages[-1] = replace(passages[-1], text=f"{passages[-1].text}\n{piece}")
                else:
                    passages.append(Passage(source, number, heading, piece))
                extends_previous = True
    return passages


def _paragraphs(text: str) -> Iterator[tuple[int, str, list[str]]]:
    """The first line's number, the headings and the lines of each paragraph or code block."""
    titles: dict[int, str] = {}  # By heading level.
    lines: list[str] = []
    fence = ""  # The mark that opened the current code block.
    all_lines = text.split("\n")
    for number, line in enumerate([*all_lines, ""], 1):
        if mark := _FENCE.match(line):
            fence = "" if fence and mark[1].startswith(fence) else fence or mark[1]
        level, title, is_code = 0, "", fence and number <= len(all_lines)
        if not is_code and (heading := _HEADING.fullmatch(line)):
            level, title = len(heading[1]), heading[2].rstrip("# \t")
        elif not is_code and len(lines) == 1 and _UNDERLINE.fullmatch(line):
            level, title = 1 if "=" in line else 2, lines.pop().strip()
        elif is_code or line.strip():
            lines.append(line.rstrip())
            continue
        if any(character.isalnum() for each in lines for character in each):
            yield number - len(lines), " > ".join(filter(None, titles.values())), lines
        lines = []
        if level:
            titles = {outer: name for outer, name in titles.items() if outer < level}
            titles[level] = title[:_MAX_HEADING_CHARACTERS]
