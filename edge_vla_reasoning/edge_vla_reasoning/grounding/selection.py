"""Narrows a table down to the things that a description fits."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import product
from math import inf

from edge_vla_common.geometry.stacking import carrier_of, covers_of
from edge_vla_common.types.scene import Entity, EntityKind, Scene
from edge_vla_reasoning.backends.embedded.recognition import Recogniser, words_of
from edge_vla_reasoning.backends.embedded.settings import EmbeddedSettings
from edge_vla_reasoning.backends.embedded.vocabulary import GLYPH
from edge_vla_reasoning.grounding import places
from edge_vla_reasoning.grounding.forms import as_seen, fits_form, solid_of
from edge_vla_reasoning.grounding.number_tests import passes
from edge_vla_reasoning.interpreters.grammar.commands import Anchor, Description, Ranking
from edge_vla_reasoning.interpreters.grammar.tokens import not_understood

_MIN_COLOUR_SHARE = {EntityKind.CARD: 0.1, EntityKind.OBJECT: 0.25, EntityKind.CONTAINER: 0.25}
_BLANK_SPREAD = 22.0  # Of 255. A shadow across a mat stays below it.
_RIVAL_COLOUR_RATIO = 0.5
_GLYPH_DOUBT = 2.5  # In logits: look-alike characters closer than this cannot be told apart.
_HINT_LENIENCY = 1.5  # A hint fits less well than a name, even when nothing else comes near.
_FORM_CREDIT = 2.0  # In logits, for a thing whose measured shape is the one named.


class Selector:
    """Applies descriptions to one scene."""

    def __init__(self, scene: Scene, recogniser: Recogniser, settings: EmbeddedSettings) -> None:
        self._scene, self._recogniser, self._settings = scene, recogniser, settings

    def select(
        self, wanted: Description, among: Sequence[Entity], *, to_lift: bool = False
    ) -> list[Entity]:
        """Every thing that fits about as well as the best. ``to_lift`` favours raised things."""
        if wanted.ordinal:
            raise not_understood(f'I do not know where to count "{wanted.text}" from.')
        by_place = [each for each in wanted.excluded if each.rankings and not each.has_noun]
        if by_place:  # In "the cube, not the left one", the left one is a cube too.
            rest = tuple(each for each in wanted.excluded if each not in by_place)
            found = self.select(replace(wanted, excluded=rest), among, to_lift=to_lift)
            return [e for e in found if not any(e in self.select(x, found) for x in by_place)]
        for excluded in wanted.excluded:
            ruled_out = self.select(excluded, self._scene.entities)
            among = [entity for entity in among if entity not in ruled_out]
        if wanted.is_stack and (tops := self._tops_of_stacks(among)):
            return self._select(replace(wanted, name="", is_stack=False), tops)
        if wanted.is_card:
            among = _cards(among)
        elif to_lift and wanted.several:
            among = [entity for entity in among if entity.is_solid]
        elif to_lift:
            raised = [entity for entity in among if not entity.is_flat]
            if found := self._select(wanted, raised):
                is_sure = wanted.form or not self._recogniser.reads_words
                return found if is_sure else self._unless_a_card_is_meant(wanted, found, among)
        return self._select(wanted, among)

    def _tops_of_stacks(self, among: Sequence[Entity]) -> list[Entity]:
        scene = self._scene
        return [each for each in among if carrier_of(each, scene) and not covers_of(each, scene)]

    def _unless_a_card_is_meant(
        self, wanted: Description, found: list[Entity], among: Sequence[Entity]
    ) -> list[Entity]:
        """A thing that barely fits is not moved in place of a card that fits well."""
        if wanted.name and min(self._shortfalls(wanted, found)) > self._settings.ambiguity_margin:
            return self._select(wanted, among)
        return found

    def _select(self, wanted: Description, among: Sequence[Entity]) -> list[Entity]:
        if len(words_of(wanted.text)) > 1 and wanted.name != wanted.text.lower() and wanted.name:
            # In a printed name such as "Red Square" or "Route 66", no word is an attribute.
            named = [e for e in _cards(among) if self._recogniser.share_read(wanted.text, e) == 1]
            if named and not wanted.anchors:
                return named
        found = self._recogniser.pick_out(wanted, among)
        if found is None:
            found = self._by_looks(wanted, self._by_print(wanted, among))
        for anchor in wanted.anchors:
            found = self._by_anchor(anchor, found, every=wanted.several)
        rankings = list(wanted.rankings)
        for ranking in (each for each in wanted.rankings if each.order in ("least", "most")):
            if (by_value := self._by_value(ranking, wanted, found)) is not None:
                found = by_value
                rankings.remove(ranking)
            elif not (wanted.name or wanted.is_card):
                found = [entity for entity in found if not entity.is_flat] or found
        if wanted.several and len(rankings) == 1 and rankings[0].place == 1:
            return places.leading(rankings[0].order, found, wanted.count, self._scene)
        return places.ranked(rankings, found, self._scene)

    def _by_print(self, wanted: Description, among: Sequence[Entity]) -> list[Entity]:
        read = self._recogniser
        if len(wanted.letter) == 1:
            return self._by_glyph(wanted.letter, among)
        if wanted.letter:
            return _cards_first([e for e in among if read.glyph(e) in set(wanted.letter)])
        if wanted.number is not None and wanted.name and not wanted.only_form:
            digits = str(wanted.number)
            return [entity for entity in among if digits in words_of(read.printed(entity))]
        if wanted.number is None and not wanted.is_number:
            return list(among)
        if wanted.name and not wanted.only_form:
            raise not_understood(f'I cannot work out "{wanted.text}".')
        if wanted.number in range(10) and not wanted.number_tests and not wanted.form:
            return self._by_glyph(str(wanted.number), among)
        numbers = {
            entity: number
            for entity in among
            if (number := read.number(entity)) is not None
            and wanted.number in (None, number)
            and all(passes(number, test) for test in wanted.number_tests)
        }
        found = list(numbers) if wanted.form else _cards_first(list(numbers))
        for test in wanted.number_tests:
            if test.test == "nearest" and found:
                gaps = {entity: abs(numbers[entity] - test.operand) for entity in found}
                found = [entity for entity in found if gaps[entity] == min(gaps.values())]
        return found

    def _by_glyph(self, glyph: str, among: Sequence[Entity]) -> list[Entity]:
        """The things that may show the character. Of an O and a 0 too alike to tell, both."""
        leads = {entity: self._recogniser.lead(glyph, entity) for entity in among}
        found = _cards_first([entity for entity in among if leads[entity] > -_GLYPH_DOUBT])
        best = max((leads[entity] for entity in found), default=0.0)
        return [e for e in found if leads[e] > min(best - _GLYPH_DOUBT, 0.0)]

    def _by_looks(self, wanted: Description, among: Sequence[Entity]) -> list[Entity]:
        coloured = [entity for entity in among if self._colour_share(wanted, entity) > 0]
        found = self._by_name(wanted, coloured) if wanted.name and coloured else coloured
        if wanted.rankings or wanted.anchors or wanted.several:
            return found
        best = max((self._colour_share(wanted, entity) for entity in found), default=0.0)
        return [e for e in found if self._colour_share(wanted, e) >= _RIVAL_COLOUR_RATIO * best]

    def _colour_share(self, wanted: Description, entity: Entity) -> float:
        """How much of the thing has the colours asked for, or 0 if that is too little."""
        if not wanted.colours:
            return 1.0
        shares = self._recogniser.colours(entity)
        share = min(shares[colour] for colour in wanted.colours) * len(wanted.colours)
        if wanted.several:  # "The red and blue cubes" are each of one colour.
            share = max(shares[colour] for colour in wanted.colours)
        enough = _MIN_COLOUR_SHARE[entity.kind]
        if not entity.is_flat:
            enough = max(enough, 0.45 * max(shares.values()))
        return share if share >= enough else 0.0

    def _by_name(self, wanted: Description, among: Sequence[Entity]) -> list[Entity]:
        if wanted.is_written:
            if wanted.carrier is not None:
                marked = [e for e in among if self._recogniser.share_read(wanted.name, e)]
                among = self._select(wanted.carrier, marked)
            shares = [self._recogniser.share_read(wanted.name, entity) for entity in among]
            return [e for e, share in zip(among, shares, strict=True) if share == max(shares) > 0]
        if wanted.is_mat and (blank := list(filter(self._is_blank, _cards(among)))):
            return blank
        if wanted.only_form and wanted.form == "can":  # Not every cylinder is one, if any is.
            cans = self._by_name(replace(wanted, only_form=False), among)
            return cans or [entity for entity in among if fits_form(entity, "can")]
        if wanted.only_form:
            exact = "box" if wanted.form == "block" else wanted.form
            seen = {entity: as_seen(entity, self._scene) for entity in among}
            solids = [entity for entity in among if fits_form(seen[entity], wanted.form)]
            if wanted.form == "box":
                solids = [entity for entity in solids if solid_of(seen[entity]) == exact] or solids
            if solids:
                return solids
            # Depth may show too little of a thing, but a thing of another plain form is not it.
            among = [e for e in among if solid_of(e) in ("", "container") or wanted.form != "cube"]
        if not among:
            return []
        shortfalls = self._shortfalls(wanted, among)
        limit = min(shortfalls, default=0.0) + self._settings.ambiguity_margin
        if wanted.rankings or wanted.anchors or wanted.several:  # These need all that it fits.
            limit = max(limit, self._settings.absence_margin / 2)
        best, second = [*sorted(shortfalls), inf, inf][:2]
        stands_out = bool(wanted.clues) and second - best >= 2 * self._settings.ambiguity_margin
        limit = min(limit, self._settings.absence_margin * (_HINT_LENIENCY if stands_out else 1))
        found = [e for e, shortfall in zip(among, shortfalls, strict=True) if shortfall <= limit]
        listed_names = self._recogniser.senses.vocabulary.names
        if found and (len(wanted.name.split()) == 1 or wanted.name in listed_names):
            # Of two dogs, one always fits "dog" better. That is no reason to take it.
            kin = {wanted.name, *map(self._recogniser.listed_name, found)}
            found = [
                entity
                for entity, shortfall in zip(among, shortfalls, strict=True)
                if entity in found
                or shortfall <= 0
                or (
                    shortfall <= self._settings.absence_margin / 2
                    and self._recogniser.listed_name(entity) in kin
                    and self._recogniser.kind(entity) not in ("person", GLYPH)
                )
            ]
        return found

    def _is_blank(self, card: Entity) -> bool:
        rows, columns = card.picture.shape[:2]
        middle = card.picture[rows // 5 : -rows // 5, columns // 5 : -columns // 5]
        colours = middle[middle[..., 3] > 127][:, :3]
        return len(colours) > 0 and bool(colours.std(axis=0).max() < _BLANK_SPREAD)

    def _shortfalls(self, wanted: Description, among: Sequence[Entity]) -> list[float]:
        read = self._recogniser
        name = read.respell(wanted.name)
        # On a "tea box", the picture or the print says "tea" and the shape says "box".
        label = " ".join(word for word in name.split() if word != wanted.form).removeprefix("of ")
        # With no rival, all that counts is whether a thing is within the margins.
        margin = min(self._settings.ambiguity_margin, self._settings.absence_margin)
        enough = margin if len(among) == 1 else -inf
        shortfalls = []
        for entity, vector in zip(among, read.vectors(among), strict=True):
            shaped = bool(wanted.form) and fits_form(entity, wanted.form)
            names = {name, label or name} if shaped else {name}
            if wanted.colours:
                names.add(f"{' and '.join(wanted.colours)} {name}")
            hollow = entity.is_hollow
            for_form = 0.0
            if wanted.form:
                for_form = -_FORM_CREDIT if shaped else _FORM_CREDIT * bool(solid_of(entity))
            shortfall = read.judge.least_shortfall(
                names, vector, is_hollow=hollow, enough=enough - for_form
            )
            share = max(read.share_read(each, entity) for each in {wanted.name, *names})
            if share == 1 or (share > 0 and not entity.is_flat):
                shortfall = min(max(shortfall, -3.0), -1.0)
            elif share > 0:
                shortfall = 0.7 * self._settings.absence_margin
            elif read.names_another(name, entity):
                shortfall = inf
            if self._is_only_mentioned(wanted, entity):
                shortfall = inf
            shortfalls.append(shortfall + for_form)
        return shortfalls

    def _is_only_mentioned(self, wanted: Description, entity: Entity) -> bool:
        """A rabbit is not "what a rabbit eats". But a drink is pictured by what holds it."""
        if len(wanted.clues) < 2 or self._recogniser.kind(entity) == "drink":
            return False
        listed = self._recogniser.listed_name(entity)
        return listed in wanted.clues or f"{listed}s" in wanted.clues

    def _by_anchor(self, anchor: Anchor, among: Sequence[Entity], *, every: bool) -> list[Entity]:
        if anchor.landmark.is_pronoun:
            raise not_understood('I cannot tell what "it" is there.')
        landmarks = self.select(anchor.landmark, self._scene.entities) if among else []
        if anchor.link == "coloured_like":
            colours = set(map(self._recogniser.main_colour, landmarks))
            others = (entity for entity in among if entity not in landmarks)
            return [e for e in others if self._recogniser.main_colour(e) in colours]
        if every and anchor.link in ("near", "left_of", "right_of", "above", "below"):
            return places.related(among, anchor.link, landmarks, self._scene)
        if anchor.link == "below" and len(landmarks) == 1:
            carrier = carrier_of(landmarks[0], self._scene)
            if carrier and carrier in among:  # Of all that is under it, the one that it touches.
                return [carrier]
        if anchor.second_landmark is None:
            return places.anchored(among, anchor.link, landmarks, self._scene)
        ends = list(product(landmarks, self.select(anchor.second_landmark, self._scene.entities)))
        return [e for e in among if any(places.is_between(e, *pair) for pair in ends)]

    def _by_value(
        self, ranking: Ranking, wanted: Description, among: Sequence[Entity]
    ) -> list[Entity] | None:
        """The things with the least or the greatest numbers, or None if a size is meant."""
        if wanted.name and not wanted.is_number:
            return None
        numbered = {e: n for e in among if (n := self._recogniser.number(e)) is not None}
        if not (wanted.is_number or 1 < len(numbered) == len(_cards(among))):
            return None
        values = sorted(set(numbered.values()), reverse=ranking.order == "most")
        chosen = values[ranking.place - 1 :][: wanted.count or 1]
        return [entity for entity, number in numbered.items() if number in chosen]


def _cards(entities: Sequence[Entity]) -> list[Entity]:
    return [entity for entity in entities if entity.is_flat]


def _cards_first(entities: list[Entity]) -> list[Entity]:
    return _cards(entities) or entities
