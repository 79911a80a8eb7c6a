"""The embedded `Recogniser`, which matches descriptions by SigLIP2, OCR, colour and shape.

Names are scored by their *shortfall*, in logits: 0 or less for a good fit. See `calibration`.
The `PhotoMatcher` scores real things, and the `ArtworkMatcher` all others.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from fractions import Fraction
from functools import cached_property

from edge_vla_common.protocols.interpreter import Interpreter
from edge_vla_common.types.description import Colour, Description
from edge_vla_common.types.scene import Entity, Scene
from edge_vla_reasoning.backends.embedded.artwork_matcher import ArtworkMatcher
from edge_vla_reasoning.backends.embedded.entity_reader import EntityReader
from edge_vla_reasoning.backends.embedded.name_check import check_names
from edge_vla_reasoning.backends.embedded.photo_matcher import PhotoMatcher
from edge_vla_reasoning.backends.embedded.quality_check import judge_quality
from edge_vla_reasoning.backends.embedded.symbols import match_symbols
from edge_vla_reasoning.backends.embedded.vocabulary import GLYPH, LOGO
from edge_vla_reasoning.backends.embedded.word_check import refuse_unexplained_words
from edge_vla_reasoning.backends.profile import EmbeddedSettings
from edge_vla_reasoning.grounding.appearance import colour_fit, is_plain
from edge_vla_reasoning.grounding.forms import (
    SHAPE_NOUNS,
    fits_form,
    has_cup_shape,
    is_rounded,
    nearly_fits_form,
    solid_of,
    specific_noun,
    without_hidden_support,
)
from edge_vla_reasoning.grounding.labels import is_code, spells, terms_of
from edge_vla_reasoning.grounding.look_alikes import is_confirmed, name_by_print, without_form
from edge_vla_reasoning.grounding.qualities import without_measured_words
from edge_vla_reasoning.grounding.recogniser import Matches, Recogniser, needs_every_match
from edge_vla_reasoning.spelling import words_of
from edge_vla_reasoning.wordlists import BIN_NOUNS, is_broad, singulars

_ONE_COLOUR_SHARE = 0.9  # An entity is single-coloured if one colour covers this fraction.
_MAIN_COLOUR_SHARE = 0.6  # A label includes a colour that covers at least this fraction.
_BLANK_SPREAD = 22.0  # Largest standard deviation on a blank card, out of 255. Allows a shadow.
_GOOD_PHOTO_SHORTFALL = 1.5
_NAMELESS_CATEGORIES = ("solid", "shape", "symbol", GLYPH, LOGO)
_MAX_LABEL_CHARACTERS = 24  # Of the print that a label quotes.


@dataclass
class EmbeddedRecogniser(Recogniser):
    """Serves one goal. The name "letter" matches every entity that shows a letter."""

    _reader: EntityReader
    _interpreter: Interpreter
    _settings: EmbeddedSettings
    _for_query: bool
    _scores: dict[tuple[str, int], dict[str, float]] = field(default_factory=dict)
    _among_real_things: set[Entity] = field(default_factory=set)  # Plain solids that lie there.

    def match(self, wanted: Description, among: Sequence[Entity], scene: Scene) -> Matches:
        reader = self._reader
        if wanted.name == "letter" and not (wanted.shows_symbol or wanted.is_written):
            letters = [entity for entity in among if reader.glyph(entity).isalpha()]
            if letters or self._for_query:
                among, wanted = letters, replace(wanted, name="")
        # Try the whole phrase as printed text first: on a "Red Square" card, red is no colour.
        has_attributes = wanted.name not in ("", wanted.text.lower())
        if has_attributes and len(words_of(wanted.text)) > 1 and not wanted.anchors:
            cards = (entity for entity in among if entity.is_flat)
            named = [card for card in cards if reader.share_read(wanted.text, card) == 1]
            if named and (wanted.carrier or wanted).form != "container":
                return Matches(named, is_ranked=True)
        if not (wanted.is_card or wanted.is_written) and singulars(wanted.name) & BIN_NOUNS:
            wanted = replace(wanted, form="container", only_form=True)
        if any(map(reader.is_photo, scene.entities)):
            self._among_real_things |= {e for e in among if e.is_solid and not reader.is_photo(e)}
        coloured = [each for each in among if self._has_colours(wanted, each)]
        candidates = [each for each in match_symbols(wanted, among, reader) if each in coloured]
        shaped = self._best_coloured(wanted, self._by_shape_noun(wanted, candidates))
        if shaped and " " not in wanted.name:
            return Matches(shaped)
        photos = [each for each in candidates if self._goes_by_photo(wanted, each)]
        found = [each for each in candidates if each not in photos]
        found = self._by_name(wanted, found, scene) if wanted.name and found else found
        if wanted.is_written and found:
            return self._on_carriers(wanted, found, scene)
        matches = Matches(self._best_coloured(wanted, found))
        if photos:
            matches = self._with_photos(wanted, matches.entities, photos, scene)
        if matches.entities or not matches.look_alikes:
            if all(each in photos and not reader.is_photo(each) for each in matches.entities):
                coloured = [each for each in coloured if each not in matches.entities]
            matches = check_names(wanted, matches.entities, coloured, reader)
        if not (matches.entities or shaped):
            matches = self._as_real_things(wanted, candidates) or matches
        # With no chocolate bar in view, a plain bar is a candidate whose quality is then checked.
        return Matches(shaped) if shaped and not matches.entities else matches

    def shows(self, quality: str, wanted: Description, entity: Entity) -> bool | None:
        answer, gain = judge_quality(
            quality,
            wanted,
            entity,
            self._reader,
            is_photo=self._reader.is_photo(entity) or self._goes_by_photo(wanted, entity),
        )
        if gain is not None:
            self._scores.setdefault((wanted.text, entity.id), {})[f'gain of "{quality}"'] = gain
        return answer

    def scores(self, wanted: Description, entity: Entity) -> str:
        logits = self._scores.get((wanted.text, entity.id), {})
        listed = [f"{name} {value:.1f}" for name, value in logits.items()]
        return ", ".join(filter(None, [super().scores(wanted, entity), *listed]))

    def is_close_match(self, wanted: Description, found: Sequence[Entity]) -> bool:
        photos = [each for each in found if self._goes_by_photo(wanted, each)]
        others = self._artwork.shortfalls(wanted, [each for each in found if each not in photos])
        best = min((others | self._photos.shortfalls(wanted, photos)).values())
        return best <= self._settings.ambiguity_margin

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
        by_colour = plain and self._is_one_colour(entity)
        if by_colour and solid and not entity.is_hollow:
            return f"{colour} {specific_noun(entity) or solid}"
        name, category = self._reader.listed_name(entity), self._reader.category(entity)
        if entity.is_flat:
            label = self._card_label(entity, name, category)
            return f"{colour} {label}" if by_colour and category in ("solid", "shape") else label
        if (noun := specific_noun(entity)) and is_plain(entity):
            return f"{colour} {noun}"
        has_main_colour = self.colours(entity)[colour] >= _MAIN_COLOUR_SHARE
        if self._reader.is_photo(entity) and category not in _NAMELESS_CATEGORIES:
            return f"{colour} {name}" if has_main_colour else name
        text = self._reader.printed(entity)[:_MAX_LABEL_CHARACTERS]
        if entity.is_hollow and not is_rounded(entity):
            name = f'"{text}" bin' if text else "bin"
        elif solid and (category in _NAMELESS_CATEGORIES or (len(text) > 1 and is_code(text))):
            name = f'"{text}" {solid}' if len(text) > 1 else solid
        elif solid in ("box", "cube") and category in ("food", "drink"):
            name += " box"
        elif solid in ("box", "cube") and category == "packaging" and " " in name:
            name = f"{name.split()[0]} box"  # Its print suggests the contents, as in "butter tub".
        return f"{colour} {name}" if has_main_colour else name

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

    def _summary(self, entity: Entity) -> str:
        text = self._reader.features.known_text(entity)
        return (
            "card" if entity.is_flat else super()._summary(entity)
        ) + f', printed "{text}"' * bool(text)

    @cached_property
    def _photos(self) -> PhotoMatcher:
        return PhotoMatcher(self._reader, self._settings, self._for_query)

    @cached_property
    def _artwork(self) -> ArtworkMatcher:
        return ArtworkMatcher(self._reader, self._settings)

    def _noted(self, wanted: Description, shortfalls: dict[Entity, float]) -> dict[Entity, float]:
        """Keep the shortfalls for `scores`, and return them."""
        for entity, shortfall in shortfalls.items():
            self._scores.setdefault((wanted.text, entity.id), {})["name shortfall"] = shortfall
        return shortfalls

    def _goes_by_photo(self, wanted: Description, entity: Entity) -> bool:
        """Whether the entity is a real thing, and the words name it rather than its print.

        A dark or smooth thing passes for a painted solid. So among real things, a solid with no
        print counts as one too, if the words are an everyday thing's name.
        """
        reader = self._reader
        if not _names_a_thing(wanted):
            return False
        return reader.is_photo(entity) or (
            entity in self._among_real_things
            and not wanted.only_form
            and reader.photos.is_listed(wanted.name)
            and not reader.printed(entity)
        )

    def _as_real_things(self, wanted: Description, among: Sequence[Entity]) -> Matches | None:
        """The evenly painted boxes that are clearly the thing named, as an eraser may be."""
        reader, name = self._reader, wanted.name
        if wanted.only_form or not _names_a_thing(wanted):
            return None
        found = [
            each
            for each in among
            if solid_of(each) == "box"
            and not (reader.is_photo(each) or reader.printed(each))
            and reader.photos.shortfall(name, reader.sighting(each)) <= _GOOD_PHOTO_SHORTFALL
        ]
        return Matches(self._best_coloured(wanted, found)) if found else None

    def _has_colours(self, wanted: Description, entity: Entity) -> bool:
        if wanted.colours and self._goes_by_photo(wanted, entity):
            return self._photos.has_colours(wanted, entity)
        return not wanted.colours or bool(colour_fit(wanted, entity, self.colours(entity)))

    def _with_photos(
        self, wanted: Description, artwork: list[Entity], photos: list[Entity], scene: Scene
    ) -> Matches:
        """The matches among real things and artwork together. A good fit displaces a poor one."""
        shortfalls = self._noted(wanted, self._photos.shortfalls(wanted, photos))
        matches = self._photos.select(wanted, shortfalls)
        found = self._best_coloured(wanted, matches.entities) or matches.entities
        if artwork and found and not needs_every_match(wanted):
            is_good = min(shortfalls.values()) <= self._settings.ambiguity_margin
            has_form = wanted.only_form and any(
                fits_form(without_hidden_support(each, scene), wanted.form) for each in artwork
            )
            if is_good != (has_form or self.is_close_match(wanted, artwork)):
                return Matches(found if is_good else artwork)
        if artwork or found:
            return Matches([*artwork, *found])
        if wanted.only_form and wanted.form not in ("can", "ball"):  # An apple is not "the ball".
            solids = [e for e in photos if fits_form(without_hidden_support(e, scene), wanted.form)]
            if wanted.colours and not solids:  # Depth measures a small thing only roughly.
                solids = [e for e in photos if is_plain(e) and nearly_fits_form(e, wanted.form)]
            return Matches(self._best_coloured(wanted, solids)) if solids else matches
        return matches

    def _is_one_colour(self, entity: Entity) -> bool:
        return max(self.colours(entity).values()) >= _ONE_COLOUR_SHARE

    def _card_label(self, card: Entity, name: str, category: str) -> str:
        if category != LOGO and (glyph := self._reader.glyph(card)):
            return f'"{glyph.upper()}" card'
        if len(text := self._reader.printed(card)) > 1 and is_code(text):
            return f'"{text[:_MAX_LABEL_CHARACTERS]}" card'
        if len(printed := " ".join(words_of(text))) > 2:
            return f'"{printed[:_MAX_LABEL_CHARACTERS]}" card'
        return name if name.endswith("card") else f"{name} card"

    def _by_name(self, wanted: Description, among: Sequence[Entity], scene: Scene) -> list[Entity]:
        """Match the name by text, blankness or shape where that applies, or else by SigLIP2."""
        if wanted.is_written:
            return [each for each in among if self._is_written_on(wanted.name, each)]
        if wanted.is_mat and (blank := list(filter(_is_blank_card, among))):
            return blank
        if wanted.only_form and wanted.form == "can":  # Prefer cylinders that look like cans.
            cans = self._by_name(replace(wanted, only_form=False), among, scene)
            return cans or [entity for entity in among if fits_form(entity, "can")]
        if wanted.only_form:
            without_support = {entity: without_hidden_support(entity, scene) for entity in among}
            solids = [entity for entity in among if fits_form(without_support[entity], wanted.form)]
            if wanted.form == "box":  # A cube is "the box" only if there is no other box.
                solids = [
                    entity for entity in solids if solid_of(without_support[entity]) == "box"
                ] or solids
            if not wanted.name.startswith("container"):  # Prefer non-cups for "the bin".
                solids = [entity for entity in solids if not has_cup_shape(entity)] or solids
            if not solids and wanted.form == "box" and not self._for_query:
                solids = [each for each in among if each.is_hollow and not is_rounded(each)]
            if solids:
                return solids
            # Fall back to SigLIP2, as depth may be poor. For "cube", omit other known shapes.
            among = [e for e in among if solid_of(e) in ("", "container") or wanted.form != "cube"]
        # SigLIP2 scores KIT B much like KIT A, so where a code is printed, only the print counts.
        words = without_form(wanted)
        printed = [each for each in among if words and self._reader.share_read(words, each)]
        if printed and (is_code(words) or is_code(self._reader.printed(printed[0]))):
            is_whole = any(self._reader.share_read(words, each) == 1 for each in printed)
            among = printed if is_whole or is_code(words) else among
        if not among:
            return []
        shortfalls = self._noted(wanted, self._artwork.shortfalls(wanted, among))
        return self._artwork.select(wanted, shortfalls)

    def _by_shape_noun(self, wanted: Description, among: Sequence[Entity]) -> list[Entity]:
        """The entities that depth shows to be a bar, a disc or the like, if that is the noun."""
        nouns = singulars(wanted.name.rpartition(" ")[2]) & SHAPE_NOUNS.keys()
        if wanted.is_written or wanted.has_clause or not nouns:
            return []
        # A picture or a print makes it something else, such as a coin or a chocolate bar.
        found = filter(SHAPE_NOUNS[min(nouns)], among)
        return [each for each in found if is_plain(each) or not self.category(each)]

    def _is_written_on(self, name: str, entity: Entity) -> bool:
        """Whether the name is printed. Only a real word may be misspelt, as XKRT is not XKRP."""
        reader = self._reader
        if not reader.share_read(name, entity):
            return False
        text = reader.printed(entity)
        is_exact = is_code(name) or all(spells(term, text) for term in terms_of(name))
        return is_exact or any(all(map(reader.is_word, words_of(each))) for each in (name, text))

    def _on_carriers(self, wanted: Description, printed: list[Entity], scene: Scene) -> Matches:
        """Of the entities with the right print, those of the right kind: boxes for "the M6 box"."""
        carrier, found, reader = wanted.carrier, printed, self._reader
        if (
            carrier and carrier.form == "box" and carrier.only_form
        ):  # A cube or an open box will do.
            found = [each for each in found if each.is_hollow or nearly_fits_form(each, "box")]
            found = self._best_coloured(carrier, found)
        elif carrier:
            if carrier.is_card or carrier.is_raised:
                found = [each for each in found if each.is_flat == carrier.is_card]
            looks = replace(without_measured_words(carrier), several=True)
            found = self.match(looks, found, scene).entities
        if not found:
            return Matches(
                [], look_alikes={e: name_by_print(reader.printed(e), e) for e in printed}
            )
        if not needs_every_match(wanted):
            found = [each for each in found if reader.share_read(wanted.name, each) == 1] or found
        return Matches(self._best_coloured(wanted, found))


def _names_a_thing(wanted: Description) -> bool:
    is_other = wanted.is_written or wanted.shows_symbol or wanted.clues or wanted.is_mat
    return bool(wanted.name) and not is_other


def _is_blank_card(entity: Entity) -> bool:
    rows, columns = entity.picture.shape[:2]
    middle = entity.picture[rows // 5 : -rows // 5, columns // 5 : -columns // 5]
    colours = middle[middle[..., 3] > 127][:, :3]
    return entity.is_flat and len(colours) > 0 and bool(colours.std(axis=0).max() < _BLANK_SPREAD)
