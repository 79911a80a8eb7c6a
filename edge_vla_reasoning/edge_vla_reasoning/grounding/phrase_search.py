"""Narrows the entities down for one phrase, by appearance, location, qualities and rank."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace

from edge_vla_common.scene_analysis.stacking import entities_on, object_below
from edge_vla_common.types.description import Anchor, Description, Region
from edge_vla_common.types.scene import Entity, Scene
from edge_vla_reasoning.grounding import locating, ranking, spatial
from edge_vla_reasoning.grounding.findings import Verdicts
from edge_vla_reasoning.grounding.forms import is_rounded
from edge_vla_reasoning.grounding.labels import match_with_labels
from edge_vla_reasoning.grounding.look_alikes import LookAlike, is_confirmed
from edge_vla_reasoning.grounding.phrasing import anchor_text, region_text
from edge_vla_reasoning.grounding.qualities import (
    is_loose_part,
    typical_of_form,
    without_measured_words,
)
from edge_vla_reasoning.grounding.recogniser import Matches, Recogniser

_NEARLY_IN_REGION_M = 0.08


@dataclass(kw_only=True)
class PhraseSearch:
    """The search for one phrase. The `Grounder` sees to its exclusions and its landmarks."""

    scene: Scene
    recogniser: Recogniser
    anchored: Callable[[Anchor, Sequence[Entity], Sequence[Entity], str, int], list[Entity]]
    as_container: bool
    takes_look_alikes: bool
    look_alikes: list[LookAlike]  # The grounder's lists, which the search adds to.
    unsure: list[Entity]
    verdicts: Verdicts = field(default_factory=Verdicts)
    unconfirmed: dict[Entity, str] = field(default_factory=dict)  # The words in doubt.

    def candidates(self, wanted: Description, among: list[Entity], to_lift: bool) -> list[Entity]:
        """Choose which of the stacks, cards and raised entities are candidates, then match them."""
        scene, keep = self.scene, self.verdicts.keep
        among = keep(among, without(among, not_of_its_class(wanted, among)), "being flat or a bin")
        raised = [entity for entity in among if not entity.is_flat]
        stacked = [each for each in among if wanted.is_stack and object_below(each, scene)]
        if tops := [each for each in stacked if not entities_on(each, scene)]:
            tops = keep(among, tops, "not topping a stack")
            return self._match(replace(wanted, name="", is_stack=False), tops)
        if wanted.is_card:
            among = keep(among, without(among, raised), "not being a card")
        elif to_lift and wanted.several:
            among = keep(among, [each for each in among if each.is_solid], "not being a solid")
        elif to_lift:
            found = self._match(wanted, keep(among, raised, "being flat"))
            # An object that barely fits must not be moved when a card is what the name means.
            needs_no_check = wanted.form or not without_measured_words(wanted).name
            if found and (needs_no_check or self.recogniser.is_close_match(wanted, found)):
                return found
        return self._match(wanted, among)

    def _match(self, wanted: Description, among: Sequence[Entity]) -> list[Entity]:
        """Filter by appearance and location, and then rank what is left."""
        scene, recogniser, keep = self.scene, self.recogniser, self.verdicts.keep
        matches = self._by_appearance(wanted, among)
        found = of_its_kind = matches.entities
        for state in wanted.states:
            kept = locating.in_state(found, state, scene)
            if state == "loose" and not (kept or wanted.several):
                continue  # "The cup on the table" may stand in a tray, if there is no other cup.
            found = keep(found, kept, f'"{state}"')
        for region in wanted.regions:
            inside = self._in_region(wanted, region, found)
            found = keep(found, inside, f'"{region_text(region)}"')
        is_one = not (wanted.several or wanted.any_will_do or wanted.rankings or wanted.ordinal)
        by_distance = [each for each in wanted.anchors if each.relation in locating.BY_DISTANCE]
        for anchor in (each for each in wanted.anchors if each not in by_distance):
            is_last = anchor is wanted.anchors[-1] and is_one and not by_distance
            kept = found and self.anchored(
                anchor, found, of_its_kind, "best" if is_last else "set", 0
            )
            found = keep(found, kept, f'"{anchor_text(anchor)}"')
        found = self._with_qualities(wanted, found, matches)
        found = keep(found, typical_of_form(wanted, found), "having a name of its own")
        ranked = replace(wanted, rankings=()) if matches.is_ranked else wanted
        kept, positions = ranking.by_size(ranked, found, recogniser, scene)
        found = keep(found, kept, "its size or value")
        found = keep(found, ranking.by_position(wanted, positions, found, scene), "its position")
        for anchor in by_distance:
            kept = found and self.anchored(anchor, found, of_its_kind, "set", wanted.count)
            found = keep(found, kept, f'"{anchor_text(anchor)}"')
        if wanted.ordinal:
            counted = ranking.by_ordinal(wanted.ordinal, found, recogniser, scene)
            self.unconfirmed |= dict.fromkeys(found if counted is None else (), wanted.text)
            found = keep(found, found if counted is None else counted, "its place in the order")
        for entity in found if ranked.rankings and wanted.has_noun else ():
            # Rivals that were left out of ``among``, such as things already moved, still count.
            if ranking.contradicted_word(wanted, entity, of_its_kind, scene):
                kind = (
                    replace(self, verdicts=Verdicts())
                    ._by_appearance(wanted, scene.entities)
                    .entities
                )
                if word := ranking.contradicted_word(wanted, entity, kind or [entity], scene):
                    self.unconfirmed.setdefault(entity, word)
        return found

    def _by_appearance(self, wanted: Description, among: Sequence[Entity]) -> Matches:
        """The matches by name, colour, shape and print, or what the user said the name means."""
        recogniser, looks = self.recogniser, without_measured_words(wanted)
        matches = match_with_labels(looks, among, self.scene, recogniser, self.as_container)
        confirmed = [e for e in among if is_confirmed(wanted.text, e.id, recogniser.consent)]
        found = confirmed + without(matches.entities if wanted.several else [], confirmed)
        if not (found := found or matches.entities):
            alike = matches.look_alikes
            self.look_alikes += [LookAlike(wanted.text, e.id, seen) for e, seen in alike.items()]
            found = list(alike) if self.takes_look_alikes else []
        for entity in without(among, found):
            self.verdicts.keep([entity], [], recogniser.mismatch(looks, entity))
        self.verdicts.by_entity |= {e: f"only like it: {x}" for e, x in matches.look_alikes.items()}
        return replace(matches, entities=found)

    def _with_qualities(
        self, wanted: Description, among: list[Entity], matches: Matches
    ) -> list[Entity]:
        """The entities whose qualities are confirmed, or if there are none, all of them."""
        recogniser, doubts, refuted = self.recogniser, {}, []
        for entity in among:
            if is_confirmed(wanted.text, entity.id, recogniser.consent):
                continue
            answers: dict[str, bool | None] = dict.fromkeys(wanted.unchecked)
            named = [] if entity in matches.by_label or entity in matches.look_alikes else [wanted]
            for each in (*named, *filter(None, [wanted.carrier])):
                answers |= recogniser.check_qualities(each, entity)
            if open_words := [words for words, answer in answers.items() if not answer]:
                doubts[entity] = ", ".join(open_words)
                refuted += [entity] if False in answers.values() else []
        if not (confirmed := without(among, doubts)):
            self.unconfirmed |= doubts
            return without(among, refuted) or among
        for entity, words in doubts.items():
            self.verdicts.keep([entity], [], f'"{words}"')
        unsure = without(doubts, refuted)
        self.unsure += unsure
        return confirmed + unsure if self.takes_look_alikes and wanted.several else confirmed

    def without_doubts(self, wanted: Description, found: list[Entity]) -> list[Entity]:
        """The matches without those in doubt, which are recorded as look-alikes."""
        recogniser, sure = self.recogniser, []
        self.verdicts.by_entity |= {e: f'in doubt over "{w}"' for e, w in self.unconfirmed.items()}
        for entity in found:
            words = self.unconfirmed.get(entity)
            if words and not is_confirmed(wanted.text, entity.id, recogniser.consent):
                seen = f"the {recogniser.label(entity, plain=True)}"
                self.look_alikes.append(LookAlike(wanted.text, entity.id, seen, words))
            else:
                self.verdicts.by_entity[entity] = "matches"
                sure.append(entity)
        return found if self.takes_look_alikes else sure

    def _in_region(self, wanted: Description, region: Region, among: list[Entity]) -> list[Entity]:
        """The entities in a region. For one thing, the nearest that only just misses may do."""
        gaps_m = [locating.gap_to_region_m(each, region, self.scene) for each in among]
        if not among or min(gaps_m) == 0 or wanted.several or min(gaps_m) > _NEARLY_IN_REGION_M:
            inside = [entity for entity, gap_m in zip(among, gaps_m, strict=True) if not gap_m]
            if wanted.several:
                return inside
            # Of three bins in a row, the middle one is not "the bin on the left".
            return [e for e in inside if not locating.straddles(e, region, self.scene)] or inside
        nearest = spatial.at_rank(among, [each / (3 * spatial.TIE_M) for each in gaps_m], 1)
        # A corner has no sharp border, so the words may just tell this one from the others.
        if region.part == "side" or len(nearest) == len(among):
            self.unconfirmed |= dict.fromkeys(nearest, region_text(region))
        return nearest


def not_of_its_class(wanted: Description, among: Sequence[Entity]) -> list[Entity]:
    """The cards if an object is meant, and for "a part" or "an item" the bins too."""
    is_loose = is_loose_part(wanted)
    return [
        each
        for each in among
        if (each.is_flat and (wanted.is_raised or is_loose))
        or (is_loose and each.is_hollow and not is_rounded(each))
    ]


def without(entities: Iterable[Entity], others: Iterable[Entity]) -> list[Entity]:
    left_out = set(others)
    return [entity for entity in entities if entity not in left_out]
