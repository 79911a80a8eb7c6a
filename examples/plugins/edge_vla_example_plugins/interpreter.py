"""An example interpreter that accepts three fixed sentences, for a site that wants no guessing.

They are "pick up the THING", "point at the THING" and "put the THING in|on the THING", where
THING is one noun with an optional colour. Sentences may be joined by semicolons.
"""

import re
from typing import Any, get_args

from edge_vla_common.protocols.interpreter import Interpreter
from edge_vla_common.types.description import Colour, Description, Form
from edge_vla_common.types.plan import Task
from edge_vla_common.types.task import Command, Outcome, Reading, TaskSpec

_THING = rf"the ((?:(?:{'|'.join(get_args(Colour))}) )?[a-z]+)"
_SENTENCES = {
    Task.PICK: re.compile(f"pick up {_THING}"),
    Task.POINT: re.compile(f"point at {_THING}"),
    Task.PLACE: re.compile(f"put {_THING} (in|on) {_THING}"),
}
_PROHIBITION = re.compile(r"\b(no|not|never|don'?t)\b")


class ExampleInterpreter(Interpreter):
    """Reads only instructions. For replies and queries it inherits "not understood"."""

    def interpret(self, instruction: str) -> TaskSpec:
        text = instruction.lower()
        if _PROHIBITION.search(text):
            message = "That forbids something, so I do nothing."
            return TaskSpec(outcome=Outcome.REFUSED, message=message, forbids="part")
        commands = [_read_sentence(each.strip(" .")) for each in text.split(";")]
        if not all(commands):
            message = 'Could you say that like "pick up the ball" or "put the ball in the bin"?'
            return TaskSpec(outcome=Outcome.QUESTION, message=message)
        return TaskSpec(commands=tuple(filter(None, commands)))


def _read_sentence(sentence: str) -> Command | None:
    for task, pattern in _SENTENCES.items():
        if match := pattern.fullmatch(sentence):
            parts: tuple[Any, ...] = match.groups()
            if task is Task.PLACE:
                return Command(task, (Reading(_describe(parts[0]), parts[1], _describe(parts[2])),))
            return Command(task, (Reading(_describe(parts[0])),))
    return None


def _describe(words: str) -> Description:
    parts: list[Any] = words.split()
    *colours, noun = parts
    form: Any = "container" if noun == "bin" else noun if noun in get_args(Form) else ""
    return Description(
        text=words, name=noun, colours=tuple(colours), form=form, only_form=bool(form)
    )
