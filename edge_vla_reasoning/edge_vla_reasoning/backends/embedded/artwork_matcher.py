"""Chooses among cards and painted solids by name, from their pictures, print and shapes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import inf

from edge_vla_common.types.description import Description
from edge_vla_common.types.scene import Entity
from edge_vla_reasoning.backends.embedded.entity_reader import EntityReader
from edge_vla_reasoning.backends.embedded.vocabulary import GLYPH, LOGO
from edge_vla_reasoning.backends.profile import EmbeddedSettings
from edge_vla_reasoning.grounding.appearance import is_plain
from edge_vla_reasoning.grounding.forms import (
    fits_form,
    solid_of,
)
from edge_vla_reasoning.grounding.look_alikes import without_form
from edge_vla_reasoning.grounding.recogniser import needs_every_match

_HINT_LENIENCY = 1.5  # Factor on the absence margin for hints, which score lower than names.
_FORM_CREDIT = 2.0  # In logits, for an entity whose measured shape is the one named.


@dataclass(frozen=True)
class ArtworkMatcher:
    """Serves one goal."""

    _reader: EntityReader
    _settings: EmbeddedSettings

    def select(self, wanted: Description, shortfalls: dict[Entity, float]) -> list[Entity]:
        """The entities whose shortfall is within the absence margin, and close to the best."""
        reader, settings = self._reader, self._settings
        good_fit = settings.absence_margin / 2
        among = list(shortfalls)
        best, second = [*sorted(shortfalls.values()), inf][:2]
        limit = best + settings.ambiguity_margin
        if needs_every_match(wanted):
            limit = max(limit, good_fit)
        stands_out = bool(wanted.clues) and second - best >= 2 * settings.ambiguity_margin
        # A letter or a digit is not what a vague hint means.
        stands_out = stands_out and reader.category(min(among, key=shortfalls.__getitem__)) != GLYPH
        limit = min(limit, settings.absence_margin * (_HINT_LENIENCY if stands_out else 1))
        found = [entity for entity in among if shortfalls[entity] <= limit]
        is_simple_name = len(wanted.name.split()) == 1 or wanted.name in reader.vocabulary.names
        if not (found and is_simple_name):
            return found
        # Also keep entities recognised as the same kind, so that two dogs lead to a question.
        same_names = {wanted.name, *map(reader.listed_name, found)}
        # A brand's name also fits the mark of a related brand, but far less than its own logo.
        is_brand = all(reader.category(each) == LOGO for each in found)
        mark_limit = min(best + 2 * settings.ambiguity_margin, 0.0) if is_brand else 0.0
        return [
            entity
            for entity, shortfall in shortfalls.items()
            if entity in found
            or shortfall <= (mark_limit if reader.category(entity) in (LOGO, GLYPH) else 0.0)
            or (
                shortfall <= good_fit
                and reader.listed_name(entity) in same_names
                and reader.category(entity) not in ("person", GLYPH)
            )
        ]

    def shortfalls(self, wanted: Description, among: Sequence[Entity]) -> dict[Entity, float]:
        """The name's shortfall for each entity, adjusted for its shape and its print."""
        reader = self._reader
        name = reader.correct_spelling(wanted.name)
        # For "tea box", also score "tea" alone, since the shape accounts for "box".
        contents = without_form(replace(wanted, name=name, only_form=False))
        # With one candidate, scoring can stop at the first wording that is within the margins.
        margin = min(self._settings.ambiguity_margin, self._settings.absence_margin)
        enough = margin if len(among) == 1 else -inf
        # SigLIP2 scores M8 much like M6, so only OCR can match a code.
        has_code = any(character.isdigit() for character in name) and not wanted.has_clause
        shortfalls = {}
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
            elif reader.shows_other_name(name, entity) or has_code:
                shortfall = inf
            elif not has_form and shortfall <= _HINT_LENIENCY * self._settings.absence_margin:
                shortfall = max(shortfall, self._as_bare_solid(name, entity))
            if self._is_only_mentioned(wanted, entity):
                shortfall = inf
            shortfalls[entity] = shortfall + form_penalty
        return shortfalls

    def _as_bare_solid(self, name: str, entity: Entity) -> float:
        """A second opinion on a solid with no print, whose blank picture suits many names."""
        reader = self._reader
        if entity.is_flat or not (is_plain(entity) or entity.is_hollow) or reader.printed(entity):
            return -inf
        return reader.photos.shortfall(name, reader.sighting(entity))

    def _is_only_mentioned(self, wanted: Description, entity: Entity) -> bool:
        """Whether the hint merely mentions the entity, as "what a rabbit eats" mentions a rabbit.

        Drinks are exempt, since a drink is pictured as the cup or glass that holds it.
        """
        if len(wanted.clues) < 2 or self._reader.category(entity) == "drink":
            return False
        listed = self._reader.listed_name(entity)
        return listed in wanted.clues or f"{listed}s" in wanted.clues
