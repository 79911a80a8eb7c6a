"""Chores with a generative model: it says which things are meant, and code arranges them."""

from collections.abc import Sequence
from dataclasses import replace

from edge_vla_common.errors import EdgeVlaError
from edge_vla_common.types.scene import Entity
from edge_vla_reasoning.backends.embedded.recognition import Recogniser
from edge_vla_reasoning.backends.generative.query_backend import GenerativeQueryBackend
from edge_vla_reasoning.grounding.colours import colour_shares
from edge_vla_reasoning.grounding.forms import fits_form, solid_of
from edge_vla_reasoning.interpreters.grammar.commands import Command, Description
from edge_vla_reasoning.interpreters.grammar.parser import parse_instruction

_LINKS_OF_CHORES = ("aside", "away", "table", "place_of")


def is_chore(instruction: str) -> bool:
    """Whether it asks for what a reply's steps cannot say, or a model would have to work out."""
    try:
        return any(map(_needs_code, parse_instruction(instruction)))
    except EdgeVlaError:
        return False


def _needs_code(command: Command) -> bool:
    reading = command.readings[0]
    moved, aim = reading.object, reading.target
    is_everything = moved.several and not (moved.name or moved.colours)
    return bool(
        command.chore
        or reading.link in _LINKS_OF_CHORES
        or (aim and (aim.is_stack or (moved.several and aim.matching)))
        or (aim and aim.form == "container" and is_everything)
    )


class AskingRecogniser(Recogniser):
    """Measures colours and forms, and asks the model about names. It has no SigLIP2 and no OCR."""

    reads_words = False

    def __init__(self, sight: GenerativeQueryBackend) -> None:
        self._sight = sight

    def pick_out(self, wanted: Description, among: Sequence[Entity]) -> list[Entity]:
        shows = wanted.letter or wanted.is_number or wanted.number is not None or wanted.is_written
        if not shows and (wanted.only_form or not wanted.name):
            shaped = [each for each in among if not wanted.form or fits_form(each, wanted.form)]
            return [each for each in shaped if self._has_colour(each, wanted.colours)]
        asked = replace(wanted, rankings=(), text=wanted.name if wanted.rankings else wanted.text)
        # The model sees the image, in which nothing that is forecast has happened.
        found = {each.id for each in self._sight.select(asked, self._sight.entities)}
        return [each for each in among if each.id in found]

    def _has_colour(self, entity: Entity, colours: Sequence[str]) -> bool:
        shares = self.colours(entity)
        return not colours or max(shares[each] for each in colours) >= 0.6 * max(shares.values())

    def colours(self, entity: Entity) -> dict[str, float]:
        return colour_shares(entity.picture, is_card=entity.is_flat)

    def printed(self, entity: Entity) -> str:
        return ""

    def number(self, entity: Entity) -> None:
        return None

    def kind(self, entity: Entity) -> str:
        return solid_of(entity) or "other"

    def label(self, entity: Entity) -> str:
        return f"{self.main_colour(entity)} {solid_of(entity) or entity.kind.value}"
