"""What grounding, queries and task planning need from a recognition model.

A recogniser judges only appearance: names, colours, shapes and text. Locations, sizes, counts and
relations are measured by the `Grounder`, in the same way for every model.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from fractions import Fraction

from edge_vla_common.types.description import Colour, Description
from edge_vla_common.types.scene import Entity, Scene
from edge_vla_reasoning.grounding.appearance import colour_shares, largest_share
from edge_vla_reasoning.grounding.consent import Consent
from edge_vla_reasoning.grounding.forms import fits_form, solid_of

_MIN_COLOUR_RATIO = 0.6  # Minimum fraction of a colour, relative to the main colour's.


@dataclass(frozen=True)
class Matches:
    """The entities whose appearance fits a description.

    ``is_ranked`` says that the description's rankings are accounted for, and must not be applied
    again. For example, "left" is not a position if a card reads "Left Bank".

    ``look_alikes`` maps each near match to what it really is or says, such as "the duck".
    """

    entities: list[Entity]
    is_ranked: bool = False
    look_alikes: Mapping[Entity, str] = field(default_factory=dict)


class Recogniser:
    """Recognises entities during one goal. The default implementations use no model."""

    consent = Consent()  # What the user has agreed to. The reasoner sets it before it plans.

    def match(self, wanted: Description, among: Sequence[Entity], scene: Scene) -> Matches:
        """The entities whose appearance fits about as well as the best. Anchors are ignored."""
        return Matches([each for each in among if self._has_form_and_colour(wanted, each)])

    def is_close_match(self, wanted: Description, found: Sequence[Entity]) -> bool:
        """Whether the name fits one of these matches well, and not just barely."""
        return True

    def check_words(self, wanted: Description, found: Entity, *, may_hold_verb: bool) -> None:
        """Raise ``NOT_UNDERSTOOD`` if a word of the name says nothing about the entity found."""

    def colours(self, entity: Entity) -> dict[Colour, float]:
        """The fraction of the entity that each colour covers."""
        return colour_shares(entity)

    def main_colour(self, entity: Entity) -> Colour:
        shares = self.colours(entity)
        return max(shares, key=shares.__getitem__)

    def number(self, entity: Entity) -> Fraction | None:
        """The number printed on the entity, if it can be read."""
        return None

    def category(self, entity: Entity) -> str:
        """The entity's broad class, such as "food". It is "" for a plain solid, or if unknown."""
        return ""

    def is_open_vessel(self, entity: Entity) -> bool:
        """Whether the entity looks like a cup, bowl or plate, even if depth shows no hollow."""
        return False

    def printed_classes(self, entity: Entity) -> list[str]:
        """The colour words, shape words and singular nouns printed on a bin or a card."""
        return []

    def label(self, entity: Entity, *, plain: bool = False) -> str:
        """The entity's name in messages. With ``plain``, prefer colour and shape: "yellow ball"."""
        return f"{self.main_colour(entity)} {solid_of(entity) or entity.kind.value}"

    def labels(self, entities: Sequence[Entity]) -> list[str]:
        """What to call each entity in the answer to a query."""
        return [self.label(entity) for entity in entities]

    def printed(self, entity: Entity) -> str:
        """The text on the entity, or ""."""
        return ""

    def knows(self, noun: str) -> bool:
        """Whether the model knows this noun as it is spelt."""
        return False

    def is_unfamiliar(self, name: str) -> bool:
        """Whether the model might fail to recognise the named object even if it is in view."""
        return False

    def find_freely(self, words: str) -> list[Entity] | None:
        """The matches for words that the interpreter could not read, or None if unsupported."""
        return None

    def answer_freely(self, question: str) -> tuple[str, list[Entity]] | None:
        """The model's answer to a free-form question and its entities, or None if it has none."""
        return None

    def _has_form_and_colour(self, wanted: Description, entity: Entity) -> bool:
        shares = self.colours(entity)
        min_share = _MIN_COLOUR_RATIO * max(shares.values())
        has_colour = largest_share(wanted.colours, shares) >= min_share
        return has_colour and (not wanted.form or fits_form(entity, wanted.form))
