"""Finds the entities of a scene that a `Description` refers to, with any recognition model.

Every constraint is checked. An entity that fits all but words which cannot be confirmed is not a
match. It is recorded as a `LookAlike`, which the user is asked about if nothing else matches.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import product
from typing import Any

from edge_vla_common.scene_analysis.stacking import entities_on, object_below
from edge_vla_common.types.description import Anchor, Description, Region
from edge_vla_common.types.scene import Entity, Scene
from edge_vla_reasoning.grounding import locating, ranking, spatial
from edge_vla_reasoning.grounding.findings import Verdicts
from edge_vla_reasoning.grounding.forms import is_rounded
from edge_vla_reasoning.grounding.labels import match_with_labels
from edge_vla_reasoning.grounding.look_alikes import LookAlike, is_confirmed, require_confirmation
from edge_vla_reasoning.grounding.phrasing import anchor_text, full_text, region_text
from edge_vla_reasoning.grounding.qualities import is_loose_part, without_measured_words
from edge_vla_reasoning.grounding.recogniser import Matches, Recogniser
from edge_vla_reasoning.refusals import not_understood

_NEARLY_IN_REGION_M = 0.08


class UnknownPronounError(Exception):
    """A query uses a pronoun that refers to no entity."""


def entities_with(scene: Scene, ids: Iterable[int]) -> list[Entity]:
    """The entities with these ids, in that order, except any that have left the scene."""
    return [entity for entity in map(scene.find, ids) if entity]


@dataclass
class _Search:
    """The state of the search for one phrase. ``unconfirmed`` has the words in doubt, by entity."""

    as_container: bool = False
    verdicts: Verdicts = field(default_factory=Verdicts)
    unconfirmed: dict[Entity, str] = field(default_factory=dict)


class Grounder:
    """Applies descriptions to one scene. The recogniser judges appearance, and geometry the rest.

    Instructions use `select`, which narrows the candidates as far as the words allow. Queries use
    `select_all`: "how many cubes are next to the bin?" must count more than the nearest one.
    """

    def __init__(
        self,
        scene: Scene,
        recogniser: Recogniser,
        it: Entity | None = None,
        *,
        pronouns: Mapping[str, Sequence[int]] | None = None,
        takes_look_alikes: bool = False,
    ) -> None:
        """``pronouns`` has the ids that "it", "them" and "there" stand for. ``it`` is a shorthand.

        With ``takes_look_alikes``, a name that has no match selects its look-alikes instead, and
        entities with unconfirmed qualities match.
        """
        self._scene, self._recogniser = scene, recogniser
        self._pronouns = {"it": [it.id] if it else [], **(pronouns or {})}
        self._takes_look_alikes = takes_look_alikes
        self.look_alikes: list[LookAlike] = []  # Collected for each phrase that had no match.
        self.unsure: list[Entity] = []  # What might match too, beside the matches of any phrase.

    def look_alikes_behind(self, found: Sequence[Entity]) -> list[LookAlike]:
        """The look-alikes among ``found``, or else those used as landmarks to select it."""
        ids = {each.id for each in found}
        direct_matches = [each for each in self.look_alikes if each.entity_id in ids]
        return direct_matches or (list(self.look_alikes) if found else [])

    def select(
        self,
        wanted: Description,
        among: Sequence[Entity],
        *,
        to_lift: bool = False,
        as_container: bool = False,
    ) -> list[Entity]:
        """The best matches: several only if they fit about equally well, or if a set is meant.

        With ``to_lift``, entities that the gripper can lift are preferred to flat ones. With
        ``as_container``, a label card stands for its bin, and a "box" is preferably an open one.
        """
        if wanted.pronoun:
            if not (found := self._referents(wanted, self._scene.entities)):
                raise not_understood(f'I cannot tell what "{wanted.pronoun}" is there.')
            return [entity for entity in found if entity in among]
        if wanted.ordinal and not wanted.has_noun:
            raise not_understood(f'I do not know where to count "{wanted.text}" from.')
        wanted, search = _with_carriers_constraints(wanted), _Search(as_container)
        keep, doubts = search.verdicts.keep, []
        for excluded in (each for each in wanted.excluded if not _is_only_a_rank(each)):
            known = len(self.look_alikes)
            ruled_out = self.select(excluded, self._scene.entities)
            doubts += [each for each in self.look_alikes[known:] if each.unconfirmed]
            among = keep(among, _without(among, ruled_out), f'"not {full_text(excluded)}"')
        found = self._select_by_geometry(wanted, list(among), to_lift, search)
        for excluded in filter(_is_only_a_rank, wanted.excluded if found else ()):
            # "A cube, not the left one" omits the left cube.
            rest = _without(found, self.select(excluded, found))
            found = keep(found, rest, f'"not {excluded.text}"')
        found = self._settle_doubts(wanted, found, search)
        if not self._takes_look_alikes:
            scores = self._recogniser.scores
            self._recogniser.findings.add(
                full_text(wanted), search.verdicts, lambda each: scores(wanted, each)
            )
            # A match that may be an exception must be neither taken nor left without asking.
            ids = {each.id for each in found}
            require_confirmation(
                [d for d in doubts if d.entity_id in ids], self._recogniser.consent
            )
        return found

    def select_all(self, wanted: Description, among: Sequence[Entity]) -> list[Entity]:
        """Every entity of which the description is true."""
        if wanted.pronoun:
            if not self._referents(wanted, self._scene.entities):
                raise UnknownPronounError
            return self._referents(wanted, among)
        wanted, scene = _with_carriers_constraints(wanted), self._scene
        allowed = _without(among, _not_of_its_class(wanted, among))
        by_distance = [each for each in wanted.anchors if each.relation in locating.BY_DISTANCE]
        for region in wanted.regions:
            allowed = [e for e in allowed if not locating.gap_to_region_m(e, region, scene)]
        for anchor in (each for each in wanted.anchors if each not in by_distance):
            allowed = self._anchored(anchor, allowed, allowed, "all")
        for excluded in (each for each in wanted.excluded if not _is_only_a_rank(each)):
            if self._takes_look_alikes:  # What may be an exception may also be a match.
                grounder = Grounder(scene, self._recogniser, pronouns=self._pronouns)
                allowed = _without(allowed, grounder.select_all(excluded, scene.entities))
            else:
                allowed = _without(allowed, self.select_all(excluded, scene.entities))
        if not allowed:
            return []
        # Ask for all matches, except where `several` would alter two colours or a superlative.
        is_ranked = bool(wanted.rankings or wanted.ordinal)
        several = wanted.several or (len(wanted.colours) < 2 and not is_ranked)
        looks = replace(
            wanted, anchors=(), regions=(), excluded=(), is_raised=False, several=several
        )
        # Match against the whole scene. In a small subset, even a poor match could be the best.
        found = [
            e for e in self.select(looks, allowed if is_ranked else scene.entities) if e in allowed
        ]
        for anchor in by_distance:
            found = self._anchored(anchor, found, found, "all")
        for excluded in filter(_is_only_a_rank, wanted.excluded if found else ()):
            found = _without(found, self.select_all(excluded, found))
        return found

    def select_option(self, reply: Description, option_ids: Sequence[int]) -> list[Entity]:
        """The options of a "which one?" question that a reply selects. The ids are as listed."""
        if reply.ordinal:  # "The second", or with -1 "the last".
            return entities_with(self._scene, option_ids[max(reply.ordinal - 1, -1) :][:1])
        return [] if reply.pronoun else self.select(reply, entities_with(self._scene, option_ids))

    def in_doubt(
        self, wanted: Description, among: Sequence[Entity], *, to_lift: bool = False
    ) -> tuple[str, list[Entity]] | None:
        """For a phrase with no match: the start of a "which one?" question, and its options.

        There is such a question if several entities fit all but words that cannot be confirmed.
        """
        lenient = Grounder(
            self._scene, self._recogniser, pronouns=self._pronouns, takes_look_alikes=True
        )
        found = lenient.select(wanted, among, to_lift=to_lift)
        words = {d.entity_id: d.unconfirmed for d in lenient.look_alikes if d.words == wanted.text}
        if len(found) < 2 or not all(words.get(each.id) for each in found):
            return None
        return f'I cannot tell which fits "{words[found[0].id]}"', found

    def _referents(self, wanted: Description, among: Sequence[Entity]) -> list[Entity]:
        return [each for each in among if each.id in self._pronouns.get(wanted.pronoun, ())]

    def _select_by_geometry(
        self, wanted: Description, among: list[Entity], to_lift: bool, search: _Search
    ) -> list[Entity]:
        """Choose which of the stacks, cards and raised entities are candidates, then match them."""
        scene, keep = self._scene, search.verdicts.keep
        among = keep(
            among, _without(among, _not_of_its_class(wanted, among)), "being flat or a bin"
        )
        raised = [entity for entity in among if not entity.is_flat]
        stacked = [each for each in among if wanted.is_stack and object_below(each, scene)]
        if tops := [each for each in stacked if not entities_on(each, scene)]:
            tops = keep(among, tops, "not topping a stack")
            return self._match(replace(wanted, name="", is_stack=False), tops, search)
        if wanted.is_card:
            among = keep(among, _without(among, raised), "not being a card")
        elif to_lift and wanted.several:
            among = keep(among, [each for each in among if each.is_solid], "not being a solid")
        elif to_lift:
            found = self._match(wanted, keep(among, raised, "being flat"), search)
            # An object that barely fits must not be moved when a card is what the name means.
            needs_no_check = wanted.form or not without_measured_words(wanted).name
            if found and (needs_no_check or self._recogniser.is_close_match(wanted, found)):
                return found
        return self._match(wanted, among, search)

    def _match(self, wanted: Description, among: Sequence[Entity], search: _Search) -> list[Entity]:
        """Filter by appearance and location, and then rank what is left."""
        scene, recogniser, keep = self._scene, self._recogniser, search.verdicts.keep
        matches = self._by_appearance(wanted, among, search)
        found = of_its_kind = matches.entities
        for state in wanted.states:
            found = keep(found, locating.in_state(found, state, scene), f'"{state}"')
        for region in wanted.regions:
            inside = self._in_region(wanted, region, found, search)
            found = keep(found, inside, f'"{region_text(region)}"')
        is_one = not (wanted.several or wanted.any_will_do or wanted.rankings or wanted.ordinal)
        by_distance = [each for each in wanted.anchors if each.relation in locating.BY_DISTANCE]
        for anchor in (each for each in wanted.anchors if each not in by_distance):
            is_last = anchor is wanted.anchors[-1] and is_one and not by_distance
            kept = found and self._anchored(
                anchor, found, of_its_kind, "best" if is_last else "set"
            )
            found = keep(found, kept, f'"{anchor_text(anchor)}"')
        found = self._with_qualities(wanted, found, matches, search)
        ranked = replace(wanted, rankings=()) if matches.is_ranked else wanted
        kept, positions = ranking.by_size(ranked, found, recogniser, scene)
        found = keep(found, kept, "its size or value")
        found = keep(found, ranking.by_position(wanted, positions, found, scene), "its position")
        for anchor in by_distance:
            kept = found and self._anchored(anchor, found, of_its_kind, "set", wanted.count)
            found = keep(found, kept, f'"{anchor_text(anchor)}"')
        if wanted.ordinal:
            counted = ranking.by_ordinal(wanted.ordinal, found, recogniser, scene)
            search.unconfirmed |= dict.fromkeys(found if counted is None else (), wanted.text)
            found = keep(found, found if counted is None else counted, "its place in the order")
        for entity in found if ranked.rankings and wanted.has_noun else ():
            # Rivals that were left out of ``among``, such as things already moved, still count.
            if ranking.contradicted_word(wanted, entity, of_its_kind, scene):
                kind = self._by_appearance(wanted, scene.entities, _Search()).entities
                if word := ranking.contradicted_word(wanted, entity, kind or [entity], scene):
                    search.unconfirmed.setdefault(entity, word)
        return found

    def _by_appearance(
        self, wanted: Description, among: Sequence[Entity], search: _Search
    ) -> Matches:
        """The matches by name, colour, shape and print, or what the user said the name means."""
        recogniser, looks = self._recogniser, without_measured_words(wanted)
        matches = match_with_labels(looks, among, self._scene, recogniser, search.as_container)
        confirmed = [e for e in among if is_confirmed(wanted.text, e.id, recogniser.consent)]
        found = confirmed + _without(matches.entities if wanted.several else [], confirmed)
        if not (found := found or matches.entities):
            alike = matches.look_alikes
            self.look_alikes += [LookAlike(wanted.text, e.id, seen) for e, seen in alike.items()]
            found = list(alike) if self._takes_look_alikes else []
        for entity in _without(among, found):
            search.verdicts.keep([entity], [], recogniser.mismatch(looks, entity))
        search.verdicts.by_entity |= {
            e: f"only like it: {x}" for e, x in matches.look_alikes.items()
        }
        return replace(matches, entities=found)

    def _with_qualities(
        self, wanted: Description, among: list[Entity], matches: Matches, search: _Search
    ) -> list[Entity]:
        """The entities whose qualities are confirmed, or if there are none, all of them."""
        recogniser, doubts, refuted = self._recogniser, {}, []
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
        if not (confirmed := _without(among, doubts)):
            search.unconfirmed |= doubts
            return _without(among, refuted) or among
        for entity, words in doubts.items():
            search.verdicts.keep([entity], [], f'"{words}"')
        unsure = _without(doubts, refuted)
        self.unsure += unsure
        return confirmed + unsure if self._takes_look_alikes and wanted.several else confirmed

    def _settle_doubts(
        self, wanted: Description, found: list[Entity], search: _Search
    ) -> list[Entity]:
        """The matches without those in doubt, which are recorded as look-alikes."""
        recogniser, sure = self._recogniser, []
        search.verdicts.by_entity |= {
            e: f'in doubt over "{w}"' for e, w in search.unconfirmed.items()
        }
        for entity in found:
            words = search.unconfirmed.get(entity)
            if words and not is_confirmed(wanted.text, entity.id, recogniser.consent):
                seen = f"the {recogniser.label(entity, plain=True)}"
                self.look_alikes.append(LookAlike(wanted.text, entity.id, seen, words))
            else:
                search.verdicts.by_entity[entity] = "matches"
                sure.append(entity)
        return found if self._takes_look_alikes else sure

    def _in_region(
        self, wanted: Description, region: Region, among: list[Entity], search: _Search
    ) -> list[Entity]:
        """The entities in a region. For one thing, the nearest that only just misses may do."""
        gaps_m = [locating.gap_to_region_m(each, region, self._scene) for each in among]
        if not among or min(gaps_m) == 0 or wanted.several or min(gaps_m) > _NEARLY_IN_REGION_M:
            return [entity for entity, gap_m in zip(among, gaps_m, strict=True) if not gap_m]
        nearest = spatial.at_rank(among, [each / (3 * spatial.TIE_M) for each in gaps_m], 1)
        # A corner has no sharp border, so the words may just tell this one from the others.
        if region.part == "side" or len(nearest) == len(among):
            search.unconfirmed |= dict.fromkeys(nearest, region_text(region))
        return nearest

    def _anchored(
        self,
        anchor: Anchor,
        among: Sequence[Entity],
        of_its_kind: Sequence[Entity],
        extent: str,
        count: int = 0,
    ) -> list[Entity]:
        """The entities that satisfy an anchor.

        ``extent`` is "all" in a query, "set" in an instruction, or "best" if one thing is meant.
        ``count`` is how many of the nearest or farthest are meant.
        """
        scene, relation = self._scene, anchor.relation

        def find(landmark: Description) -> list[Entity]:
            if landmark.is_rest and not (
                landmark.has_noun or landmark.colours or landmark.is_raised
            ):
                return list(of_its_kind)  # "The other one", "the others".
            if landmark.is_rest or (landmark.count and not landmark.rankings):
                landmark = replace(landmark, several=True, count=0)
            holds = relation in ("in", "from") and not landmark.is_card
            if extent == "all" and not (holds and landmark.form in ("", "box") and landmark.name):
                return self.select_all(landmark, scene.entities)
            landmark = replace(landmark, several=landmark.several or _is_any(landmark, extent))
            return self.select(landmark, scene.entities, as_container=holds)

        landmarks = find(anchor.landmark)
        if relation == "coloured_like":
            colour_of = self._recogniser.main_colour
            colours = set(map(colour_of, landmarks))
            return [e for e in among if e not in landmarks and colour_of(e) in colours]
        if anchor.second_landmark:
            pairs = list(product(landmarks, find(anchor.second_landmark)))
            return [e for e in among if any(spatial.is_between(e, *pair) for pair in pairs)]
        is_below = relation == "below" and extent != "all"
        relate = locating.stacked_below if is_below else locating.related
        found = relate(among, anchor, landmarks, scene)
        while len(found) < count and (
            more := relate(_without(among, found), anchor, landmarks, scene)
        ):
            found += more
        return locating.best_related(found, anchor, landmarks, scene) if extent == "best" else found


def _is_any(landmark: Description, extent: str) -> bool:
    """Whether every match of the landmark counts, and not only the one that fits best."""
    is_open = extent == "all" or landmark.any_will_do
    return is_open and len(landmark.colours) < 2 and not (landmark.rankings or landmark.ordinal)


def _with_carriers_constraints(wanted: Description) -> Description:
    """The description with its carrier's location: the bin is empty in "the empty bin marked A"."""
    if (carrier := wanted.carrier) is None:
        return wanted
    names = ("rankings", "anchors", "regions", "states", "unchecked", "excluded")
    cleared: dict[str, Any] = dict.fromkeys(names, ())
    merged: dict[str, Any] = {
        n: tuple(dict.fromkeys(getattr(wanted, n) + getattr(carrier, n))) for n in names
    }
    return replace(wanted, carrier=replace(carrier, **cleared), **merged)


def _not_of_its_class(wanted: Description, among: Sequence[Entity]) -> list[Entity]:
    """The cards if an object is meant, and for "a part" or "an item" the bins too."""
    is_loose = is_loose_part(wanted)
    return [
        each
        for each in among
        if (each.is_flat and (wanted.is_raised or is_loose))
        or (is_loose and each.is_hollow and not is_rounded(each))
    ]


def _without(entities: Iterable[Entity], others: Iterable[Entity]) -> list[Entity]:
    left_out = set(others)
    return [entity for entity in entities if entity not in left_out]


def _is_only_a_rank(wanted: Description) -> bool:
    return bool(wanted.rankings) and not wanted.has_noun
