"""The words sent to a model, from template files that a user can replace."""

from pathlib import Path
from string import Template

from edge_vla_common.config.files import read_text
from edge_vla_common.errors import ConfigurationError
from edge_vla_common.manual import Manual
from edge_vla_reasoning.backends.profile import Coordinates

_BUILT_IN = Path(__file__).parent / "prompts"
_MAX_PASSAGES = 2

_PLACEHOLDERS = {
    "rules.txt": ("coordinates", "key", "value", "relation", "relations"),
    "relations.txt": (),
    "pixels.txt": ("width", "height"),
    "thousandths.txt": ("width", "height"),
    "numbered.txt": ("count",),
    "manual.txt": ("passage",),
    "question.txt": ("instruction",),
    "answer.txt": ("answer",),
    "retry.txt": ("problem",),
}


class Prompts:
    """The built-in templates, less those that a file in the user's folder replaces."""

    def __init__(self, folder: str = "", manual: str = "") -> None:
        own = Path(folder) if folder else _BUILT_IN
        if not any((own / name).is_file() for name in _PLACEHOLDERS):
            raise ConfigurationError(
                f"The prompt folder {own} has none of {', '.join(_PLACEHOLDERS)}. Copy those "
                f"that you want to change from {_BUILT_IN}."
            )
        self._templates = {
            name: _read_template(own / name if (own / name).is_file() else _BUILT_IN / name)
            for name in _PLACEHOLDERS
        }
        self._manual = Manual(manual)

    def pointing_rules(
        self, coordinates: Coordinates, width: int, height: int, *, relation: bool = True
    ) -> str:
        name = "pixels.txt" if coordinates is Coordinates.PIXELS else "thousandths.txt"
        axes = self._templates[name].substitute(width=width, height=height)
        return self._rules(axes, "px", "[x,y]", relation)

    def numbered_rules(self, count: int, *, relation: bool = True) -> str:
        tags = self._templates["numbered.txt"].substitute(count=count)
        return self._rules(tags, "number", "N", relation)

    def _rules(self, coordinates: str, key: str, value: str, relation: bool) -> str:
        return self._templates["rules.txt"].substitute(
            coordinates=coordinates,
            key=key,
            value=value,
            relation='"relation":R,' if relation else "",
            relations=f"{self._templates['relations.txt'].substitute()} " if relation else "",
        )

    def question(self, instruction: str, answer: str = "", problem: str = "") -> str:
        """The manual's advice, the instruction, any answer, and any fault of the last reply."""
        lines = [
            self._templates["manual.txt"].substitute(
                passage=_as_text(": ".join(filter(None, (each.heading, each.text))))
            )
            for each in self._manual.search(instruction, _MAX_PASSAGES, or_last_read=True)
        ]
        lines.append(self._templates["question.txt"].substitute(instruction=_as_text(instruction)))
        if answer:
            lines.append(self._templates["answer.txt"].substitute(answer=_as_text(answer)))
        if problem:
            lines.append(self._templates["retry.txt"].substitute(problem=_as_text(problem)))
        return "\n".join(lines)


def _as_text(words: str) -> str:
    """One line, in which nothing reads as a chat template's control token."""
    return " ".join(words.split()).replace("<|", "< |")


def _read_template(path: Path) -> Template:
    template = Template(read_text(path, "prompt template").strip())
    known = _PLACEHOLDERS[path.name]
    try:
        filled = template.substitute(dict.fromkeys(known, "\0"))
    except (KeyError, ValueError) as error:
        raise ConfigurationError(
            f"Bad placeholder in the prompt template {path}: {error}. Use "
            f"{', '.join('$' + name for name in known)}, and $$ for a dollar sign."
        ) from error
    if path.name == "question.txt" and "\0" not in filled:
        raise ConfigurationError(f"The prompt template {path} must hold $instruction.")
    return template
