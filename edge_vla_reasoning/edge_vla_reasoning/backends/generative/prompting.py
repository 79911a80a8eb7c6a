"""Builds the prompts for a vision-language model, from template files that a user can replace."""

from pathlib import Path
from string import Template

from edge_vla_common.config.files import read_text
from edge_vla_common.errors import ConfigurationError
from edge_vla_common.manual import Manual
from edge_vla_reasoning.backends.engines.engine import as_prompt_text
from edge_vla_reasoning.backends.profile import Coordinates

_BUILT_IN = Path(__file__).parent / "prompts"
_MAX_PASSAGES = 2  # From the site's manual, in one prompt.

# The template files, and the placeholders that each may use.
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
    """The prompt templates. A file in ``folder`` replaces the built-in one of the same name.

    ``manual`` is the path of the site's manual, from which relevant passages are quoted.
    """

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
        """The system prompt that asks for points. With ``relation``, each step must name one."""
        name = "pixels" if coordinates is Coordinates.PIXELS else "thousandths"
        return self._rules(self._fill(name, width=width, height=height), "px", "[x,y]", relation)

    def numbered_rules(self, count: int, *, relation: bool = True) -> str:
        """The system prompt that asks for the numbers of tags, from 1 to ``count``."""
        return self._rules(self._fill("numbered", count=count), "number", "N", relation)

    def question(self, instruction: str, answer: str = "", problem: str = "") -> str:
        """The user message: manual passages, the instruction, any answer, and any retry reason."""
        found = self._manual.search(instruction, _MAX_PASSAGES, or_last_read=True)
        passages = (": ".join(filter(None, (each.heading, each.text))) for each in found)
        lines = [self._fill("manual", passage=as_prompt_text(each)) for each in passages]
        lines.append(self._fill("question", instruction=as_prompt_text(instruction)))
        if answer:
            lines.append(self._fill("answer", answer=as_prompt_text(answer)))
        if problem:
            lines.append(self._fill("retry", problem=as_prompt_text(problem)))
        return "\n".join(lines)

    def _rules(self, coordinates: str, key: str, value: str, relation: bool) -> str:
        return self._fill(
            "rules",
            coordinates=coordinates,
            key=key,
            value=value,
            relation='"relation":R,' if relation else "",
            relations=f"{self._fill('relations')} " if relation else "",
        )

    def _fill(self, name: str, **values: object) -> str:
        return self._templates[f"{name}.txt"].substitute(values)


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
