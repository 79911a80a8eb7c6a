"""The extension point that turns a user's words into a typed task, without seeing the scene.

Register a class that takes no arguments in the entry point group below, and select it with the
reasoning node's parameter ``interpreter``. Subclass `Interpreter` to inherit its defaults: then
only `Interpreter.interpret` has to be written.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol, runtime_checkable

from edge_vla_common.types.description import Colour, Description, Form
from edge_vla_common.types.queries import QueryKind
from edge_vla_common.types.request import Request
from edge_vla_common.types.scene_query import SceneQuery
from edge_vla_common.types.task import TaskSpec

ENTRY_POINT_GROUP = "edge_vla.interpreters"


@dataclass(frozen=True)
class WordMeaning:
    """What one word means by itself. The default is a word that the interpreter does not know.

    Attributes:
        colour: The colour that the word names. A bin with this label is for that colour.
        form: The shape that the word names. A bin with this label is for that shape.
        is_generic_noun: The word can follow a name and add nothing, like "box" in "tea box".
    """

    colour: Colour | None = None
    form: Form = ""
    is_generic_noun: bool = False


class Interpreter(Protocol):
    """Reads instructions, replies and queries. It is called by one thread at a time.

    It keeps no state between calls, since the reasoning node tracks the dialogue. It raises no
    error for any text: for text that it cannot parse, it returns a question, a refusal or None.
    Only a failure of its own, such as a model server that is down, is an `EdgeVlaError`.
    """

    def interpret(self, instruction: str) -> TaskSpec:
        """Read an instruction as commands, or answer with a question or a refusal.

        The instruction has at most 1,000 characters. The robot acts on the result, so never drop a
        word that could change the meaning, and never read a prohibition as a command. If in doubt,
        return a question with a ``proposal``. The node checks the result for lost prohibitions.
        """

    def read_noun_phrase(self, words: str) -> Description | None:
        """Read a reply to "which one?", such as "the left one".

        Return None for anything else. The words are then treated as a new instruction.
        """
        return None

    def read_yes_or_no(self, words: str) -> bool | None:
        """Read a reply to a yes-or-no question.

        Return None for anything else. The words are then treated as a new instruction.
        """
        return {"yes": True, "no": False}.get(words.lower().strip(" .!"))

    def read_query(
        self, kind: QueryKind, words: str, is_known_noun: Callable[[str], bool]
    ) -> SceneQuery:
        """Read a search (``FIND``) or a question (``ANSWER``) about the scene.

        ``is_known_noun`` says whether the recognition model knows a lower-case noun, which helps
        to tell a plural such as "foxes" from a singular such as "bus".
        """
        return SceneQuery()

    def look_up(self, word: str) -> WordMeaning:
        """The meaning of one lower-case word, from an object's name or a bin's printed label."""
        return WordMeaning()


@runtime_checkable
class RequestReader(Protocol):
    """An optional part of an `Interpreter`. Without it, the built-in grammar reads these words."""

    def read_request(self, words: str) -> Request:
        """Read words such as "stop", "put it back" or a question about the past.

        The caller fills in ``agrees`` and ``description`` from the interpreter's other methods.
        """
