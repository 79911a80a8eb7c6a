"""The requests with which an interpreter has a generative model read or translate words."""

from typing import Any

from edge_vla_reasoning.backends.engines.engine import UnusableReplyError, one_line
from edge_vla_reasoning.backends.generative.consultation import ModelClient
from edge_vla_reasoning.backends.generative.schema import choice, record
from edge_vla_reasoning.backends.json_reply import read_json
from edge_vla_reasoning.interpreters.language_model.steps import ACTIONS, MAX_STEPS, PlainStep

_MAX_REPLY_CHARACTERS = 5000
_TEXT = {"type": "string"}
_STEP = record({"do": choice(*ACTIONS), "what": _TEXT, "where": _TEXT}) | {
    "required": ["do", "what"]
}
READING_SCHEMA = record({"steps": {"type": "array", "items": _STEP, "minItems": 1}})
_TRANSLATION_SCHEMA = record({"english": _TEXT})


class TextModel:
    """A `LanguageModel`. Its requests have no image, and all start with the same system prompt."""

    def __init__(self, client: ModelClient) -> None:
        self._client, self._prompts = client, client.prompts
        self._rules = client.prompts.reading_rules()
        self._last_translation = ("", "")  # A reply is tried as a phrase, then as an instruction.

    def read(self, instruction: str) -> list[PlainStep]:
        question = self._prompts.question(instruction)
        return self._client.ask(
            self._rules, None, question, READING_SCHEMA, _parse_steps, _tokens_for(instruction)
        )

    def translate(self, text: str) -> str:
        if text != self._last_translation[0]:
            question = self._prompts.translation(text)
            english = self._client.ask(
                self._rules, None, question, _TRANSLATION_SCHEMA, _parse_english, _tokens_for(text)
            )
            self._last_translation = (text, english)
        return self._last_translation[1]


def _tokens_for(text: str) -> int:
    """Room for a reply that repeats a long text."""
    return len(text) // 2


def _parse_steps(text: str) -> list[PlainStep]:
    steps = _parse(text, READING_SCHEMA)["steps"]
    if len(steps) > MAX_STEPS:
        raise UnusableReplyError(f"it has over {MAX_STEPS} steps")
    return [PlainStep(x["do"], _phrase(x["what"]), _phrase(x.get("where", ""))) for x in steps]


def _parse_english(text: str) -> str:
    return _phrase(_parse(text, _TRANSLATION_SCHEMA)["english"])


def _parse(text: str, schema: dict[str, Any]) -> Any:
    if len(text) > _MAX_REPLY_CHARACTERS:
        raise UnusableReplyError(f"it is over {_MAX_REPLY_CHARACTERS} characters long")
    return read_json(text, schema)


def _phrase(text: str) -> str:
    return one_line(text, _MAX_REPLY_CHARACTERS).rstrip(" .")
