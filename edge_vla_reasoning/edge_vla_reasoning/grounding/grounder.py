"""Finds the entities of a scene that a `Description` refers to, with any recognition model.

Every constraint is checked. An entity that fits all but words which cannot be confirmed is not a
match. It is recorded as a `LookAlike`, which the user is asked about if nothing else matches.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import product
from typing import Any

from edge_vla_common.types.description import Anchor, Description
from edge_vla_common.types.scene import Entity, Scene
from edge_vla_reasoning.grounding import locating, spatial, surfaces
from edge_vla_reasoning.grounding.look_alikes import LookAlike, require_confirmation
from edge_vla_reasoning.grounding.phrase_search import PhraseSearch, not_of_its_class, without
from edge_vla_reasoning.grounding.phrasing import full_text
from edge_vla_reasoning.grounding.qualities import with_loose_state
from edge_vla_reasoning.grounding.recogniser import Recogniser
from edge_vla_reasoning.refusals import not_understood


class UnknownPronounError(Exception):
    """A query uses a pronoun that refers to no entity."""


def entities_with(scene: Scene, ids: Iterable[int]) -> list[Entity]:
    """The entities with these ids, in that order, except any that have left the scene."""
    return [entity for entity in map(scene.find, ids) if entity]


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
        wanted = with_loose_state(_with_carriers_constraints(wanted))
        wanted, among = surfaces.narrowed_to_surface(wanted, among, self._scene, to_lift=to_lift)
        search = PhraseSearch(
            scene=self._scene,
            recogniser=self._recogniser,
            anchored=self._anchored,
            as_container=as_container,
            takes_look_alikes=self._takes_look_alikes,
            look_alikes=self.look_alikes,
            unsure=self.unsure,
        )
        keep, doubts = search.verdicts.keep, []
        for excluded in (each for each in wanted.excluded if not _is_only_a_rank(each)):
            known = len(self.look_alikes)
            ruled_out = self.select(excluded, self._scene.entities)
            doubts += [each for each in self.look_alikes[known:] if each.unconfirmed]
            among = keep(among, without(among, ruled_out), f'"not {full_text(excluded)}"')
        found = search.candidates(wanted, list(among), to_lift)
        for excluded in filter(_is_only_a_rank, wanted.excluded if found else ()):
            # "A cube, not the left one" omits the left cube.
            rest = without(found, self.select(excluded, found))
            found = keep(found, rest, f'"not {excluded.text}"')
        found = search.without_doubts(wanted, found)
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
        allowed = without(among, not_of_its_class(wanted, among))
        by_distance = [each for each in wanted.anchors if each.relation in locating.BY_DISTANCE]
        for region in wanted.regions:
            allowed = [e for e in allowed if not locating.gap_to_region_m(e, region, scene)]
        for anchor in (each for each in wanted.anchors if each not in by_distance):
            allowed = self._anchored(anchor, allowed, allowed, "all")
        for excluded in (each for each in wanted.excluded if not _is_only_a_rank(each)):
            if self._takes_look_alikes:  # What may be an exception may also be a match.
                grounder = Grounder(scene, self._recogniser, pronouns=self._pronouns)
                allowed = without(allowed, grounder.select_all(excluded, scene.entities))
            else:
                allowed = without(allowed, self.select_all(excluded, scene.entities))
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
            found = without(found, self.select_all(excluded, found))
        return found

    def select_option(self, reply: Description, option_ids: Sequence[int]) -> list[Entity]:
        """The options of a "which one?" question that a reply selects. The ids are as listed."""
        if reply.ordinal:  # "The second", or with -1 "the last".
            return entities_with(self._scene, option_ids[max(reply.ordinal - 1, -1) :][:1])
        options = entities_with(self._scene, option_ids)
        are_bins = all(each.is_hollow for each in options)
        return [] if reply.pronoun else self.select(reply, options, as_container=are_bins)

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
        if places := surfaces.surfaces_meant(anchor.landmark, scene, self._recogniser.consent):
            return surfaces.related_to_surfaces(among, anchor, places, scene)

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
            more := relate(without(among, found), anchor, landmarks, scene)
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


def _is_only_a_rank(wanted: Description) -> bool:
    return bool(wanted.rankings) and not wanted.has_noun
