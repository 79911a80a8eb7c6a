"""Finds the entities of a scene that a `Description` refers to, with any recognition model."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from itertools import product

from edge_vla_common.scene_analysis.stacking import entities_on, object_below
from edge_vla_common.types.description import Anchor, Description, Ranking
from edge_vla_common.types.scene import Entity, Scene
from edge_vla_reasoning.grounding import spatial
from edge_vla_reasoning.grounding.look_alikes import LookAlike, is_confirmed
from edge_vla_reasoning.grounding.recogniser import Recogniser
from edge_vla_reasoning.refusals import not_understood

_Select = Callable[[Description, Sequence[Entity]], list[Entity]]
_Relate = Callable[[Sequence[Entity], str, Sequence[Entity], Scene], list[Entity]]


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
        takes_look_alikes: bool = False,
    ) -> None:
        """``it`` is the entity that the pronoun stands for in `select_all`.

        With ``takes_look_alikes``, a name that has no match selects its look-alikes instead.
        """
        self._scene, self._recogniser, self._it = scene, recogniser, it
        self._takes_look_alikes = takes_look_alikes
        self.look_alikes: list[LookAlike] = []  # Collected for each name that had no match.

    def look_alikes_behind(self, found: Sequence[Entity]) -> list[LookAlike]:
        """The look-alikes among ``found``, or else those used as landmarks to select it."""
        ids = {each.id for each in found}
        direct_matches = [each for each in self.look_alikes if each.entity_id in ids]
        return direct_matches or (list(self.look_alikes) if found else [])

    def select(
        self, wanted: Description, among: Sequence[Entity], *, to_lift: bool = False
    ) -> list[Entity]:
        """The best matches: several only if they fit about equally well, or if a set is meant.

        With ``to_lift``, entities that the gripper can lift are preferred to flat ones.
        """
        if wanted.ordinal:
            raise not_understood(f'I do not know where to count "{wanted.text}" from.')
        among = self._without_excluded(wanted, among, self.select)
        found = self._select_by_geometry(wanted, among, to_lift)
        return self._without_excluded_ranks(wanted, found, self.select)

    def select_all(self, wanted: Description, among: Sequence[Entity]) -> list[Entity]:
        """Every entity of which the description is true."""
        if wanted.pronoun:
            if self._it is None or wanted.pronoun == "them":
                raise UnknownPronounError
            return [entity for entity in among if entity is self._it]
        allowed = [each for each in among if not (wanted.is_raised and each.is_flat)]
        by_distance = [each for each in wanted.anchors if each.relation in ("nearest", "farthest")]
        for anchor in (each for each in wanted.anchors if each not in by_distance):
            allowed = self._anchored(anchor, allowed, self.select_all, spatial.strictly_related)
        if not (allowed := self._without_excluded(wanted, allowed, self.select_all)):
            return []
        # Ask for all matches, except where `several` would alter two colours or a superlative.
        several = wanted.several or (len(wanted.colours) < 2 and not wanted.rankings)
        appearance = replace(wanted, anchors=(), excluded=(), is_raised=False, several=several)
        # Match against the whole scene. In a small subset, even a poor match could be the best.
        pool = allowed if wanted.rankings else self._scene.entities
        found = [entity for entity in self.select(appearance, pool) if entity in allowed]
        for anchor in by_distance:
            found = self._anchored(anchor, found, self.select_all, spatial.best_related)
        return self._without_excluded_ranks(wanted, found, self.select_all)

    def select_option(self, reply: Description, option_ids: Sequence[int]) -> list[Entity]:
        """The options of a "which one?" question that a reply selects. The ids are as listed."""
        if reply.ordinal:  # "The second", or with -1 "the last".
            return entities_with(self._scene, option_ids[max(reply.ordinal - 1, -1) :][:1])
        return [] if reply.pronoun else self.select(reply, entities_with(self._scene, option_ids))

    def _without_excluded(
        self, wanted: Description, among: Sequence[Entity], select: _Select
    ) -> list[Entity]:
        """Apply exclusions that stand alone, such as "not the red one"."""
        excluded = (each for each in wanted.excluded if not _is_only_a_rank(each))
        ruled_out = {entity for each in excluded for entity in select(each, self._scene.entities)}
        return [entity for entity in among if entity not in ruled_out]

    def _without_excluded_ranks(
        self, wanted: Description, found: list[Entity], select: _Select
    ) -> list[Entity]:
        """Apply rank exclusions to the matches: "a cube, not the left one" omits the left cube."""
        excluded = filter(_is_only_a_rank, wanted.excluded if found else ())
        ruled_out = {entity for each in excluded for entity in select(each, found)}
        return [entity for entity in found if entity not in ruled_out]

    def _select_by_geometry(
        self, wanted: Description, among: list[Entity], to_lift: bool
    ) -> list[Entity]:
        """Choose which of the stacks, cards and raised entities are candidates, then match them."""
        if wanted.is_raised:
            among = [entity for entity in among if not entity.is_flat]
        if wanted.is_stack:
            scene = self._scene
            if tops := [e for e in among if object_below(e, scene) and not entities_on(e, scene)]:
                return self._match(replace(wanted, name="", is_stack=False), tops)
        if wanted.is_card:
            among = [entity for entity in among if entity.is_flat]
        elif to_lift and wanted.several:
            among = [entity for entity in among if entity.is_solid]
        elif to_lift:
            found = self._match(wanted, [entity for entity in among if not entity.is_flat])
            # An object that barely fits must not be moved when a card is what the name means.
            needs_no_check = wanted.form or not wanted.name
            if found and (needs_no_check or self._recogniser.is_close_match(wanted, found)):
                return found
        return self._match(wanted, among)

    def _match(self, wanted: Description, among: Sequence[Entity]) -> list[Entity]:
        """Filter by appearance, then by anchors (relations to landmarks), then by rankings."""
        matches = self._recogniser.match(wanted, among, self._scene)
        consent = self._recogniser.consent
        confirmed = [each for each in among if is_confirmed(wanted.text, each.id, consent)]
        found = confirmed or matches.entities
        if not found:
            alike = matches.look_alikes
            self.look_alikes += [LookAlike(wanted.text, e.id, seen) for e, seen in alike.items()]
            found = list(alike) if self._takes_look_alikes else []
        relate = spatial.related if wanted.several else spatial.best_related
        for anchor in wanted.anchors:
            if anchor.landmark.pronoun:
                raise not_understood('I cannot tell what "it" is there.')
            found = found and self._anchored(anchor, found, self.select, relate)
        if matches.is_ranked:
            return found
        rankings = list(wanted.rankings)
        for ranking in (each for each in wanted.rankings if each.order in ("least", "most")):
            if (by_value := self._rank_by_value(ranking, wanted, found)) is not None:
                found = by_value
                rankings.remove(ranking)
            elif not (wanted.name or wanted.is_card):
                found = [entity for entity in found if not entity.is_flat] or found
        if wanted.several and len(rankings) == 1 and rankings[0].place == 1:
            return spatial.leading(rankings[0].order, found, wanted.count, self._scene)
        return spatial.ranked(rankings, found, self._scene)

    def _anchored(
        self, anchor: Anchor, among: Sequence[Entity], select: _Select, relate: _Relate
    ) -> list[Entity]:
        """The entities that satisfy an anchor. ``select`` finds its landmarks."""
        landmarks = select(anchor.landmark, self._scene.entities)
        if anchor.relation == "coloured_like":
            colour_of = self._recogniser.main_colour
            colours = set(map(colour_of, landmarks))
            return [e for e in among if e not in landmarks and colour_of(e) in colours]
        if anchor.second_landmark is None:
            return relate(among, anchor.relation, landmarks, self._scene)
        landmark_pairs = list(
            product(landmarks, select(anchor.second_landmark, self._scene.entities))
        )
        return [e for e in among if any(spatial.is_between(e, *pair) for pair in landmark_pairs)]

    def _rank_by_value(
        self, ranking: Ranking, wanted: Description, among: Sequence[Entity]
    ) -> list[Entity] | None:
        """The entities that show the least or the greatest numbers, or None if a size is meant."""
        if wanted.name and not wanted.is_number:
            return None
        numbered = {e: n for e in among if (n := self._recogniser.number(e)) is not None}
        if not (wanted.is_number or 1 < len(numbered) == sum(each.is_flat for each in among)):
            return None
        values = sorted(set(numbered.values()), reverse=ranking.order == "most")
        chosen = values[ranking.place - 1 :][: wanted.count or 1]
        return [entity for entity, number in numbered.items() if number in chosen]


def _is_only_a_rank(wanted: Description) -> bool:
    return bool(wanted.rankings) and not wanted.has_noun
