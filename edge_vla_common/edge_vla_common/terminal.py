"""Makes text from users, OCR, files and models safe to print on a terminal or in a log."""

import json
import re

# Matches control codes (except tab and line feed), bidirectional controls, Unicode line separators
# and lone surrogates. Zero-width joiners are allowed, since Persian and emoji need them.
_UNSAFE = re.compile(
    r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u206f\ud800-\udfff]"
)


def printable(text: str) -> str:
    """Escape each character that could control a terminal or reorder the displayed text.

    Single-line JSON keeps its meaning, because the characters that it may contain get JSON escapes.
    """
    return _UNSAFE.sub(_escaped, text)


def printable_line(text: str) -> str:
    """As `printable`, and with line feeds escaped too, so that the text cannot fake a log line."""
    return printable(text).replace("\n", r"\n")


def _escaped(match: re.Match[str]) -> str:
    quoted = ascii(match[0]) if match[0] < " " else json.dumps(match[0])
    return quoted[1:-1]
