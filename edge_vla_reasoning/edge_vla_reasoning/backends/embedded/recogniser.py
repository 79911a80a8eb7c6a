"""The embedded `Recogniser`, which matches descriptions by SigLIP2, OCR, colour and shape.

Names are scored by their *shortfall*, in logits: 0 or less for a good fit. See `NameScorer`.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from math import inf, isqrt

from edge_vla_common.protocols.interpreter import Interpreter
from edge_vla_common.types.description import Colour, Description, NumberTest
from edge_vla_common.types.scene import Entity, Scene
from edge_vla_reasoning.backends.embedded.entity_reader import EntityReader
from edge_vla_reasoning.backends.embedded.name_check import check_names
from edge_vla_reasoning.backends.embedded.vocabulary import GLYPH, LOGO
from edge_vla_reasoning.backends.embedded.word_check import refuse_unexplained_words
from edge_vla_reasoning.backends.profile import EmbeddedSettings
from edge_vla_reasoning.grounding.appearance import largest_share
from edge_vla_reasoning.grounding.forms import (
    fits_form,
    has_cup_shape,
    has_rounded_rim,
    solid_of,
    without_hidden_support,
)
from edge_vla_reasoning.grounding.look_alikes import is_confirmed
from edge_vla_reasoning.grounding.recogniser import Matches, Recogniser
from edge_vla_reasoning.refusals import not_understood, unsupported
from edge_vla_reasoning.spelling import words_of
from edge_vla_reasoning.wordlists import is_broad, singulars

# The minimum fraction of a card, and of any other entity, that must have the requested colour.
_MIN_CARD_COLOUR_SHARE = 0.1
_MIN_COLOUR_SHARE = 0.25
_RIVAL_COLOUR_RATIO = 0.5  # Minimum colour fraction of a match, relative to the best match's.
_ONE_COLOUR_SHARE = 0.9  # An entity is single-coloured if one colour covers this fraction.
_MAIN_COLOUR_SHARE = 0.6  # A label includes a colour that covers at least this fraction.
_BLANK_SPREAD = 22.0  # Largest standard deviation on a blank card, out of 255. Allows a shadow.
_HINT_LENIENCY = 1.5  # Factor on the absence margin for hints, which score lower than names.
_FORM_CREDIT = 2.0  # In logits, for an entity whose measured shape is the one named.
_NAMELESS_CATEGORIES = ("solid", "shape", "symbol", GLYPH, LOGO)
_LOOK_ALIKE_MARGIN = 2.5  # In logits. Characters that score closer than this are not told apart.
_MAX_PRIME = 10**10


@dataclass
class EmbeddedRecogniser(Recogniser):
    """Serves one goal. In a query, the name "letter" matches every entity that shows a letter."""

    _reader: EntityReader
    _interpreter: Interpreter
    _settings: EmbeddedSettings
    _for_query: bool

    def match(self, wanted: Description, among: Sequence[Entity], scene: Scene) -> Matches:
        reader = self._reader
        if self._for_query and wanted.name == "letter":
            among = [entity for entity in among if reader.glyph(entity).isalpha()]
            wanted = replace(wanted, name="")
        # Try the whole phrase as printed text first: on a "Red Square" card, red is no colour.
        has_attributes = wanted.name not in ("", wanted.text.lower())
        if has_attributes and len(words_of(wanted.text)) > 1 and not wanted.anchors:
            cards = (entity for entity in among if entity.is_flat)
            if named := [card for card in cards if reader.share_read(wanted.text, card) == 1]:
                return Matches(named, is_ranked=True)
        candidates = _match_symbols(wanted, among, reader)
        shares = {entity: self._colour_share(wanted, entity) for entity in candidates}
        found = [entity for entity in candidates if shares[entity] > 0]
        if wanted.name and found:
            found = self._by_name(wanted, found, scene)
        if not _needs_every_match(wanted):
            best = max(map(shares.__getitem__, found), default=0.0)
            found = [entity for entity in found if shares[entity] >= _RIVAL_COLOUR_RATIO * best]
        coloured = [entity for entity in among if self._colour_share(wanted, entity) > 0]
        return check_names(wanted, found, coloured, scene, reader)

    def is_close_match(self, wanted: Description, found: Sequence[Entity]) -> bool:
        return min(self._shortfalls(wanted, found)) <= self._settings.ambiguity_margin

    def check_words(self, wanted: Description, found: Entity, *, may_hold_verb: bool) -> None:
        if not is_confirmed(wanted.text, found.id, self.consent):
            refuse_unexplained_words(wanted, found, self._reader, self._interpreter, may_hold_verb)

    def colours(self, entity: Entity) -> dict[Colour, float]:
        return self._reader.features.colours(entity)

    def number(self, entity: Entity) -> Fraction | None:
        return self._reader.number(entity)

    def category(self, entity: Entity) -> str:
        if solid_of(entity) and self._is_one_colour(entity):
            return ""
        category = self._reader.category(entity)
        return "" if solid_of(entity) and category in _NAMELESS_CATEGORIES else category

    def is_open_vessel(self, entity: Entity) -> bool:
        return self._reader.category(entity) == "tableware"

    def printed_classes(self, entity: Entity) -> list[str]:
        words = words_of(self._reader.printed(entity))
        meanings = zip(words, map(self._interpreter.look_up, words), strict=True)
        return [each.colour or each.form or word.removesuffix("s") for word, each in meanings]

    def label(self, entity: Entity, *, plain: bool = False) -> str:
        colour, solid = self.main_colour(entity), solid_of(entity)
        is_plain = plain and self._is_one_colour(entity)
        if is_plain and solid:
            return f"{colour} {solid}"
        name, category = self._reader.listed_name(entity), self._reader.category(entity)
        if entity.is_flat:
            label = self._card_label(entity, name, category)
            return f"{colour} {label}" if is_plain and category in ("solid", "shape") else label
        if solid and category in _NAMELESS_CATEGORIES:
            name = solid
        elif solid in ("box", "cube") and category in ("food", "drink"):
            name += " box"
        return f"{colour} {name}" if self.colours(entity)[colour] >= _MAIN_COLOUR_SHARE else name

    def labels(self, entities: Sequence[Entity]) -> list[str]:
        self._reader.vectors(entities)  # Encodes them in batches, if there is a GPU.
        return [self.label(entity) for entity in entities]

    def printed(self, entity: Entity) -> str:
        text = self._reader.printed(entity)
        if len(text) > 1:
            return text
        # Require SigLIP2 to confirm a single character, because OCR reads a wheel as O.
        return self._reader.glyph(entity).upper() if self._reader.category(entity) != LOGO else ""

    def knows(self, noun: str) -> bool:
        return self._reader.vocabulary.knows(noun)

    def is_unfamiliar(self, name: str) -> bool:
        noun = self._reader.correct_spelling(name).rpartition(" ")[2]
        return bool(noun) and not (is_broad(name) or any(map(self.knows, singulars(noun))))

    def _is_one_colour(self, entity: Entity) -> bool:
        return max(self.colours(entity).values()) >= _ONE_COLOUR_SHARE

    def _card_label(self, card: Entity, name: str, category: str) -> str:
        if category != LOGO and (glyph := self._reader.glyph(card)):
            return f'"{glyph.upper()}" card'
        if len(printed := " ".join(words_of(self._reader.printed(card)))) > 2:
            return f'"{printed[:24]}" card'
        return name if name.endswith("card") else f"{name} card"

    def _colour_share(self, wanted: Description, entity: Entity) -> float:
        """How much of the entity has the colours asked for, or 0 if that is too little."""
        if not wanted.colours:
            return 1.0
        shares = self.colours(entity)
        share = min(shares[colour] for colour in wanted.colours) * len(wanted.colours)
        if wanted.several:  # Each of "the red and blue cubes" has just one of the colours.
            share = largest_share(wanted.colours, shares)
        enough = max(_MIN_COLOUR_SHARE, 0.45 * max(shares.values()))
        return share if share >= (_MIN_CARD_COLOUR_SHARE if entity.is_flat else enough) else 0.0

    def _by_name(self, wanted: Description, among: Sequence[Entity], scene: Scene) -> list[Entity]:
        """Match the name by text, blankness or shape where that applies, or else by SigLIP2."""
        if wanted.is_written:
            shares = {entity: self._reader.share_read(wanted.name, entity) for entity in among}
            among = [entity for entity in among if shares[entity]]
            if wanted.carrier is not None:
                among = self.match(wanted.carrier, among, scene).entities
            return [e for e in among if shares[e] == max(map(shares.__getitem__, among))]
        if wanted.is_mat and (blank := list(filter(_is_blank_card, among))):
            return blank
        if wanted.only_form and wanted.form == "can":  # Prefer cylinders that look like cans.
            cans = self._by_name(replace(wanted, only_form=False), among, scene)
            return cans or [entity for entity in among if self._may_be_can(entity, scene)]
        if wanted.only_form:
            without_support = {entity: without_hidden_support(entity, scene) for entity in among}
            solids = [entity for entity in among if fits_form(without_support[entity], wanted.form)]
            if wanted.form == "box":  # A cube is "the box" only if there is no other box.
                solids = [
                    entity for entity in solids if solid_of(without_support[entity]) == "box"
                ] or solids
            if not wanted.name.startswith("container"):  # Prefer non-cups for "the bin".
                solids = [entity for entity in solids if not has_cup_shape(entity)] or solids
            if solids:
                return solids
            # Fall back to SigLIP2, as depth may be poor. For "cube", omit other known shapes.
            among = [e for e in among if solid_of(e) in ("", "container") or wanted.form != "cube"]
        if not among:
            return []
        return self._by_score(wanted, among) or self._by_top_view(wanted, among, scene)

    def _may_be_can(self, entity: Entity, scene: Scene) -> bool:
        """Whether the entity is a cylinder, unless both its rim and its picture rule out a can."""
        return fits_form(entity, "can") and not (
            has_rounded_rim(entity) and self._reader.is_something_else("can", entity, scene)
        )

    def _by_top_view(
        self, wanted: Description, among: Sequence[Entity], scene: Scene
    ) -> list[Entity]:
        # Skip names that are also colours: "orange" would match any object of that colour.
        if wanted.only_form or wanted.has_clause or self._interpreter.look_up(wanted.name).colour:
            return []
        name = self._reader.correct_spelling(wanted.name)
        return [each for each in among if self._reader.matches_from_above(name, each, scene)]

    def _by_score(self, wanted: Description, among: Sequence[Entity]) -> list[Entity]:
        """The entities whose shortfall is within the absence margin, and close to the best."""
        reader, settings = self._reader, self._settings
        good_fit = settings.absence_margin / 2
        shortfalls = dict(zip(among, self._shortfalls(wanted, among), strict=True))
        best, second = [*sorted(shortfalls.values()), inf][:2]
        limit = best + settings.ambiguity_margin
        if _needs_every_match(wanted):
            limit = max(limit, good_fit)
        stands_out = bool(wanted.clues) and second - best >= 2 * settings.ambiguity_margin
        limit = min(limit, settings.absence_margin * (_HINT_LENIENCY if stands_out else 1))
        found = [entity for entity in among if shortfalls[entity] <= limit]
        is_simple_name = len(wanted.name.split()) == 1 or wanted.name in reader.vocabulary.names
        if not (found and is_simple_name):
            return found
        # Also keep entities recognised as the same kind, so that two dogs lead to a question.
        same_names = {wanted.name, *map(reader.listed_name, found)}
        return [
            entity
            for entity, shortfall in shortfalls.items()
            if entity in found
            or shortfall <= 0
            or (
                shortfall <= good_fit
                and reader.listed_name(entity) in same_names
                and reader.category(entity) not in ("person", GLYPH)
            )
        ]

    def _shortfalls(self, wanted: Description, among: Sequence[Entity]) -> list[float]:
        """The name's shortfall for each entity, adjusted for its shape and its print."""
        reader = self._reader
        name = reader.correct_spelling(wanted.name)
        # For "tea box", also score "tea" alone, since the shape accounts for "box".
        contents = " ".join(w for w in name.split() if w != wanted.form).removeprefix("of ")
        # With one candidate, scoring can stop at the first wording that is within the margins.
        margin = min(self._settings.ambiguity_margin, self._settings.absence_margin)
        enough = margin if len(among) == 1 else -inf
        shortfalls = []
        for entity, vector in zip(among, reader.vectors(among), strict=True):
            has_form = bool(wanted.form) and fits_form(entity, wanted.form)
            wordings = {name, contents or name} if has_form else {name}
            if wanted.colours:
                wordings.add(f"{' and '.join(wanted.colours)} {name}")
            form_penalty = 0.0
            if wanted.form:
                form_penalty = -_FORM_CREDIT if has_form else _FORM_CREDIT * bool(solid_of(entity))
            shortfall = reader.scorer.least_shortfall(
                wordings, vector, is_hollow=entity.is_hollow, enough=enough - form_penalty
            )
            share = max(reader.share_read(each, entity) for each in {wanted.name, *wordings})
            if share == 1 or (
                share > 0 and not entity.is_flat
            ):  # The name is printed on it: a good fit.
                shortfall = min(max(shortfall, -3.0), -1.0)
            elif share > 0:  # The name is only a part of a card's text.
                shortfall = 0.7 * self._settings.absence_margin
            elif reader.shows_other_name(name, entity):
                shortfall = inf
            if self._is_only_mentioned(wanted, entity):
                shortfall = inf
            shortfalls.append(shortfall + form_penalty)
        return shortfalls

    def _is_only_mentioned(self, wanted: Description, entity: Entity) -> bool:
        """Whether the hint merely mentions the entity, as "what a rabbit eats" mentions a rabbit.

        Drinks are exempt, since a drink is pictured as the cup or glass that holds it.
        """
        if len(wanted.clues) < 2 or self._reader.category(entity) == "drink":
            return False
        listed = self._reader.listed_name(entity)
        return listed in wanted.clues or f"{listed}s" in wanted.clues


def _needs_every_match(wanted: Description) -> bool:
    """Whether the description selects among the matches, or refers to all of them."""
    return bool(wanted.rankings or wanted.anchors or wanted.several)


def _is_blank_card(entity: Entity) -> bool:
    rows, columns = entity.picture.shape[:2]
    middle = entity.picture[rows // 5 : -rows // 5, columns // 5 : -columns // 5]
    colours = middle[middle[..., 3] > 127][:, :3]
    return entity.is_flat and len(colours) > 0 and bool(colours.std(axis=0).max() < _BLANK_SPREAD)


def _match_symbols(
    wanted: Description, among: Sequence[Entity], reader: EntityReader
) -> list[Entity]:
    """The entities that show the letter or number asked for. If none is asked for, all of them."""
    if not wanted.shows_symbol:
        return list(among)
    if len(wanted.letter) == 1:
        return _showing_character(wanted.letter, among, reader)
    if wanted.letter:
        return _cards_first([e for e in among if reader.glyph(e) in set(wanted.letter)])
    if wanted.name and not wanted.only_form:  # The number is a part of a name: "route 66".
        if wanted.number is None:
            raise not_understood(f'I cannot work out "{wanted.text}".')
        return [each for each in among if str(wanted.number) in words_of(reader.printed(each))]
    if wanted.number in range(10) and not wanted.number_tests and not wanted.form:
        return _showing_character(str(wanted.number), among, reader)
    numbers = {
        entity: number
        for entity in among
        if (number := reader.number(entity)) is not None
        and wanted.number in (None, number)
        and all(_passes(number, test) for test in wanted.number_tests)
    }
    found = list(numbers) if wanted.form else _cards_first(list(numbers))
    for test in wanted.number_tests:
        if test.test == "nearest" and found:
            gaps = {entity: abs(numbers[entity] - test.operand) for entity in found}
            found = [entity for entity in found if gaps[entity] == min(gaps.values())]
    return found


def _showing_character(wanted: str, among: Sequence[Entity], reader: EntityReader) -> list[Entity]:
    """The entities that may show a character. If an O and a 0 cannot be told apart, both match."""
    leads = {entity: reader.glyph_lead(wanted, entity) for entity in among}
    found = _cards_first([entity for entity in among if leads[entity] > -_LOOK_ALIKE_MARGIN])
    best = max((leads[entity] for entity in found), default=0.0)
    return [each for each in found if leads[each] > min(best - _LOOK_ALIKE_MARGIN, 0.0)]


def _passes(number: Fraction, test: NumberTest) -> bool:
    if test.test == "prime":
        if number > _MAX_PRIME:
            raise unsupported(f"I cannot tell whether {number} is prime.")
        is_integer_above_one = number.denominator == 1 and number > 1
        return is_integer_above_one and all(
            number % divisor for divisor in range(2, isqrt(int(number)) + 1)
        )
    if test.test.endswith(("digit", "digits")):
        return number.denominator == 1 and len(str(abs(number))) == int(test.test[0])
    return {
        "nearest": True,  # It is applied afterwards, to all the numbers that pass.
        "even": number % 2 == 0,
        "odd": number % 2 == 1,
        ">": number > test.operand,
        "<": number < test.operand,
        "=": number == test.operand,
        "multiple": test.operand != 0 and number % test.operand == 0,
    }[test.test]


def _cards_first(entities: list[Entity]) -> list[Entity]:
    """Only the flat entities, if there are any."""
    return [entity for entity in entities if entity.is_flat] or entities
