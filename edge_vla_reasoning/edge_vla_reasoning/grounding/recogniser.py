"""What grounding, queries and task planning need from a recognition model.

A recogniser judges only appearance: names, colours, shapes and text. Locations, sizes, counts and
relations are measured by the `Grounder`, in the same way for every model.
"""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from fractions import Fraction
from functools import cached_property

from edge_vla_common.errors import EdgeVlaError
from edge_vla_common.types.description import Colour, Description
from edge_vla_common.types.scene import Entity, Scene
from edge_vla_reasoning.grounding.appearance import colour_fit, colour_shares, is_plain
from edge_vla_reasoning.grounding.consent import Consent
from edge_vla_reasoning.grounding.findings import Findings
from edge_vla_reasoning.grounding.forms import fits_form, solid_of
from edge_vla_reasoning.grounding.qualities import is_invisible, measure, qualities_of
from edge_vla_reasoning.wordlists import MARKINGS

_RIVAL_COLOUR_RATIO = 0.5  # Minimum colour fraction of a match, relative to the best match's.


@dataclass(frozen=True)
class Matches:
    """The entities whose appearance fits a description.

    ``is_ranked`` says that the description's rankings are accounted for, and must not be applied
    again. For example, "left" is not a position if a card reads "Left Bank".

    ``look_alikes`` maps each near match to what it really is or says, such as "the duck".
    ``by_label`` has the bins that match only through the label card beside them.
    """

    entities: list[Entity]
    is_ranked: bool = False
    look_alikes: Mapping[Entity, str] = field(default_factory=dict)
    by_label: frozenset[Entity] = frozenset()


class Recogniser:
    """Recognises entities during one goal. The default implementations use no model."""

    consent = Consent()  # What the user has agreed to. The reasoner sets it before it plans.

    def match(self, wanted: Description, among: Sequence[Entity], scene: Scene) -> Matches:
        """The entities whose appearance fits about as well as the best. Anchors are ignored."""
        found = [each for each in among if not wanted.form or fits_form(each, wanted.form)]
        return Matches(self._best_coloured(wanted, found))

    def check_qualities(self, wanted: Description, entity: Entity) -> dict[str, bool | None]:
        """Whether a match has each quality that the name mentions, with None for "cannot tell"."""
        answers: dict[str, bool | None] = {}
        for quality in qualities_of(wanted, self.knows):
            measured = measure(quality, wanted, entity, self.colours(entity))
            if measured or (measured is False and is_plain(entity)):
                answers[quality] = measured
            elif is_plain(entity) and not MARKINGS.isdisjoint(quality.split()):
                answers[quality] = quality.startswith(("without", "with no"))
            else:
                answers[quality] = self.shows(quality, wanted, entity)
        return answers

    def shows(self, quality: str, wanted: Description, entity: Entity) -> bool | None:
        """Whether the model sees a quality of a match, or None if it cannot tell.

        The default suits a model that has judged the whole name in `match`.
        """
        return None if is_invisible(quality) or quality not in wanted.name else True

    @cached_property
    def findings(self) -> Findings:
        """Why each entity did or did not match each phrase of this goal."""
        return Findings()

    def finding_lines(self) -> tuple[str, ...]:
        return self.findings.lines(self._summary)

    @contextmanager
    def explaining_errors(self) -> Iterator[None]:
        """Attach the findings to a question or a refusal that the block raises."""
        try:
            yield
        except EdgeVlaError as error:
            error.findings = self.finding_lines()
            raise

    def mismatch(self, wanted: Description, entity: Entity) -> str:
        """Which part of the description ruled out an entity that `match` did not return."""
        thing = wanted.carrier or wanted
        if not all(colour_fit(each, entity, self.colours(entity)) for each in (wanted, thing)):
            return "its colour"
        if thing.form and not fits_form(entity, thing.form):
            return "its shape"
        if wanted.is_written or wanted.shows_symbol:
            return "its print"
        return "its name" if wanted.name and not wanted.only_form else "a better match"

    def scores(self, wanted: Description, entity: Entity) -> str:
        """The scores that were computed for this phrase and entity. No model runs for this."""
        return ", ".join(f"{each} {self.colours(entity)[each]:.0%}" for each in wanted.colours)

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

    def _summary(self, entity: Entity) -> str:
        """What is known of an entity without running a model."""
        return Recogniser.label(self, entity)

    def _best_coloured(self, wanted: Description, among: Sequence[Entity]) -> list[Entity]:
        """The entities with the colours asked for. For one thing, those that have most of them."""
        if not wanted.colours:
            return list(among)
        fits = {each: colour_fit(wanted, each, self.colours(each)) for each in among}
        best = 0.0 if needs_every_match(wanted) else max(fits.values(), default=0.0)
        return [each for each in among if fits[each] and fits[each] >= _RIVAL_COLOUR_RATIO * best]


def needs_every_match(wanted: Description) -> bool:
    """Whether the description selects among the matches, or refers to all of them."""
    selects = wanted.rankings or wanted.anchors or wanted.regions or wanted.states or wanted.ordinal
    return bool(selects or wanted.several or wanted.each or wanted.unchecked)
