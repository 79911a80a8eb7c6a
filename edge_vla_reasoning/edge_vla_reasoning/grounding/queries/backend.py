"""The seam between a question and a model: the model says which thing, and code does the rest."""

from collections.abc import Sequence
from typing import Protocol

from edge_vla_common.types.scene import Entity
from edge_vla_reasoning.interpreters.grammar.commands import Description


class VisualQueryBackend(Protocol):
    """What a model makes of the entities of one scene. It lives for one query."""

    def select(self, wanted: Description, among: Sequence[Entity]) -> list[Entity]:
        """Every thing that fits a description which has no anchors and no exclusions."""

    def labels(self, entities: Sequence[Entity]) -> list[str]:
        """What to call each, such as "red cube"."""

    def printed(self, entity: Entity) -> str:
        """The text on it, or ""."""

    def knows(self, noun: str) -> bool:
        """Whether the word is a name as it stands, by which a plural is told from "bus"."""

    def find_freely(self, words: str) -> list[Entity] | None:
        """The things that fit words beyond the grammar, or None if the model cannot tell."""

    def answer_freely(self, question: str) -> tuple[str, list[Entity]] | None:
        """The answer to a question beyond the grammar and what it is about, or None."""
