"""Builds the prompts for a generative model, from template files that a user can replace."""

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
    "reading.txt": (),
    "question.txt": ("instruction",),
    "translation.txt": ("text",),
    "pointing.txt": ("coordinates",),
    "pixels.txt": ("width", "height"),
    "thousandths.txt": ("width", "height"),
    "manual.txt": ("passage",),
    "retry.txt": ("problem",),
}
_REQUIRED = {"question.txt": "instruction", "translation.txt": "text"}
# Templates of version 0.1.0, which ask for a reply that cannot be read.
_RETIRED = ("rules.txt", "relations.txt", "numbered.txt", "answer.txt")


class Prompts:
    """The prompt templates. A file in ``folder`` replaces the built-in one of the same name.

    ``manual`` is the path of the site's manual, from which relevant passages are quoted.
    """

    def __init__(self, folder: str = "", manual: str = "") -> None:
        own = Path(folder) if folder else _BUILT_IN
        if retired := [name for name in _RETIRED if (own / name).is_file()]:
            raise ConfigurationError(
                f"The prompt folder {own} holds {', '.join(retired)}, which no request uses. Move "
                f"your changes to copies of reading.txt and pointing.txt from {_BUILT_IN}."
            )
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

    def reading_rules(self) -> str:
        """The system prompt of both reading and translating, so that a server caches only one."""
        return self._fill("reading")

    def question(self, instruction: str) -> str:
        return self.advice(instruction) + self._fill(
            "question", instruction=as_prompt_text(instruction)
        )

    def translation(self, text: str) -> str:
        return self._fill("translation", text=as_prompt_text(text))

    def pointing_rules(self, coordinates: Coordinates, width: int, height: int) -> str:
        """The system prompt that asks for points in an image of this size."""
        name = "pixels" if coordinates is Coordinates.PIXELS else "thousandths"
        return self._fill("pointing", coordinates=self._fill(name, width=width, height=height))

    def advice(self, words: str) -> str:
        """A line for each passage of the site's manual that bears on the words."""
        found = self._manual.search(words, _MAX_PASSAGES, or_last_read=True)
        passages = (": ".join(filter(None, (each.heading, each.text))) for each in found)
        return "".join(self._fill("manual", passage=as_prompt_text(x)) + "\n" for x in passages)

    def retry(self, problem: str) -> str:
        return self._fill("retry", problem=as_prompt_text(problem))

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
    if path.name in _REQUIRED and "\0" not in filled:
        raise ConfigurationError(f"The prompt template {path} must hold ${_REQUIRED[path.name]}.")
    return template
