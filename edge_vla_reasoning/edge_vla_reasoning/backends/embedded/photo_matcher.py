"""Chooses among real things by name, from their photos, print, colours and measured shapes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import inf, log

from edge_vla_common.types.description import Description
from edge_vla_common.types.scene import Entity
from edge_vla_reasoning.backends.embedded.entity_reader import EntityReader
from edge_vla_reasoning.backends.profile import EmbeddedSettings
from edge_vla_reasoning.grounding.appearance import colour_fit, is_plain, least_share
from edge_vla_reasoning.grounding.forms import fits_form
from edge_vla_reasoning.grounding.look_alikes import without_form
from edge_vla_reasoning.grounding.recogniser import Matches, needs_every_match

_FORM_CREDIT = 1.0  # In logits, for a thing whose measured shape is the one named.
_PRINTED_SHORTFALL = -1.0  # The most that a thing has if the name is printed on it.
# SigLIP2 may confirm a colour that covers too little. These are the least fraction, and how many
# logits the name must gain by the colour: for a patch, and for a borderline hue such as teal.
_PARTIAL_COLOUR, _NEAR_COLOUR = (0.1, 0.5), (0.25, 0.0)
_LIKELY_SHORTFALL = 2.0  # What fits a bare noun this well is a rival, however good the best.
_MAX_READ = 3  # OCR is slow, so it reads only this many things, those that look likeliest.
_USUAL_THINGS = 5  # The calibration's table. Among more things, a chance resemblance is likelier.
_SPECIFIC_MARGIN_RATIO = 2 / 3  # Of the ambiguity margin, for words that say more than a noun.
_SURE_PROBABILITY = 0.5  # From here on, the model is sure of a thing's listed name.
_MIN_CATEGORY_PROBABILITY = 0.2
_LISTED_STRICTNESS = 0.6  # In logits.
_PLAIN_FORMS = ("cube", "block", "box", "cylinder")  # Any plain solid of this shape is one.


@dataclass(frozen=True)
class PhotoMatcher:
    """Serves one goal."""

    _reader: EntityReader
    _settings: EmbeddedSettings
    _for_query: bool  # A site rule's query must miss nothing, while a move must take nothing wrong.

    def has_colours(self, wanted: Description, entity: Entity) -> bool:
        """Whether people would call it by these colours, though a lid or a label has others."""
        reader = self._reader
        shares = reader.features.colours(entity)
        if colour_fit(wanted, entity, shares):
            return True
        min_share, min_gain = _NEAR_COLOUR if is_plain(entity) else _PARTIAL_COLOUR
        if least_share(wanted, shares) < min_share:
            return False
        name = reader.correct_spelling(wanted.name)
        coloured = f"{' and '.join(wanted.colours)} {name}"
        return reader.photos.lead(coloured, name, reader.sighting(entity)) >= min_gain

    def shortfalls(self, wanted: Description, among: Sequence[Entity]) -> dict[Entity, float]:
        """The name's shortfall for each thing. Print is read unless a photo fits beyond doubt."""
        reader, name = self._reader, self._reader.correct_spelling(wanted.name)
        reader.vectors(among)  # Encodes them in batches, if there is a GPU.
        found = {each: self._by_looks(wanted, name, each) for each in among}
        if wanted.only_form:
            return found
        wordings = {name, without_form(replace(wanted, name=name))}
        if any(map(str.isdigit, name)):  # SigLIP2 scores M8 much like M6, so only OCR counts.
            printed = [e for e in among if any(reader.share_read(each, e) for each in wordings)]
            return {each: _PRINTED_SHORTFALL if each in printed else inf for each in among}
        absent, margin = self._settings.absence_margin, self._settings.ambiguity_margin
        # A soup can says "tomato", but is none. So such print only leads to a question.
        if_printed = (
            absent + margin if reader.vocabulary.is_unpackaged(name) else _PRINTED_SHORTFALL
        )
        for turned in (False, True):
            best, second = [*sorted(found.values()), inf, inf][:2]
            if best <= (absent if turned else min(0.0, second - margin)):
                break
            for entity in sorted(among, key=found.__getitem__)[:_MAX_READ]:
                may_gain = if_printed < found[entity]
                if may_gain and any(reader.is_printed(w, entity, turned=turned) for w in wordings):
                    found[entity] = if_printed
        return found

    def select(self, wanted: Description, shortfalls: dict[Entity, float]) -> Matches:
        """The things that fit about as well as the best. If none does, the one that nearly fits."""
        reader, margin = self._reader, self._settings.ambiguity_margin
        best, absent = min(shortfalls.values()), self._settings.absence_margin
        name, leader = (
            reader.correct_spelling(wanted.name),
            min(shortfalls, key=shortfalls.__getitem__),
        )
        enough = absent - log(max(len(shortfalls) / _USUAL_THINGS, 1))
        # Any box resembles "the pasta box" a little, and any knife "the fork".
        is_sibling = reader.photos.is_sibling(reader.listed_name(leader), name)
        # A name that the model knows well scores higher. A colour that fits is further evidence.
        if reader.photos.is_listed(name) and not (wanted.colours or self._for_query):
            enough -= _LISTED_STRICTNESS
        if is_sibling or self._is_something_else(name, leader):
            enough = min(enough, absent / 2)
        if best > enough:
            near = [e for e, x in shortfalls.items() if x == best and x <= absent + margin]
            return Matches([], look_alikes={e: f"the {reader.listed_name(e)}" for e in near})
        is_bare = not (wanted.colours or " " in wanted.name)
        margin *= 1 if is_bare else _SPECIFIC_MARGIN_RATIO
        limit = best + margin  # Even a poor fit is a rival, if the best is hardly better.
        if needs_every_match(wanted):
            limit = min(max(limit, margin), absent)
        elif is_bare and not wanted.only_form:
            limit = max(limit, _LIKELY_SHORTFALL)

        def is_one_too(entity: Entity) -> bool:
            """Two bowls lead to a question, however much clearer the photo of one is."""
            return self._is_plain_solid(wanted, entity) or reader.photos.is_kind(
                reader.listed_name(entity), name
            )

        return Matches(
            [e for e, x in shortfalls.items() if x <= limit or (x <= absent and is_one_too(e))]
        )

    def _is_something_else(self, name: str, entity: Entity) -> bool:
        """Whether the model is sure of another name. Of a blurred or hidden thing, it is not."""
        photos, thing = self._reader.photos, self._reader.sighting(entity)
        is_other_category = photos.category_probability(name, thing) < _MIN_CATEGORY_PROBABILITY
        if is_other_category and not self._for_query:
            return True
        return photos.is_listed(name) and photos.rival_probability(name, thing) >= _SURE_PROBABILITY

    def _by_looks(self, wanted: Description, name: str, entity: Entity) -> float:
        shortfall = self._reader.photos.shortfall(name, self._reader.sighting(entity))
        if wanted.form and fits_form(entity, wanted.form):
            shortfall -= _FORM_CREDIT
        return min(shortfall, 0.0) if self._is_plain_solid(wanted, entity) else shortfall

    @staticmethod
    def _is_plain_solid(wanted: Description, entity: Entity) -> bool:
        if wanted.only_form and wanted.name.startswith("container"):
            return entity.is_hollow and is_plain(entity)
        is_shape = wanted.only_form and wanted.form in _PLAIN_FORMS
        return is_shape and fits_form(entity, wanted.form) and is_plain(entity)
