"""Which things words fit. The model judges their looks, and depth their places and sizes."""

import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import product

from edge_vla_common.types.scene import Entity, Scene
from edge_vla_reasoning.grounding import places
from edge_vla_reasoning.grounding.queries.backend import VisualQueryBackend
from edge_vla_reasoning.grounding.queries.noun_phrases import read_noun_phrase, tokens_of
from edge_vla_reasoning.grounding.queries.phrasing import colours_of
from edge_vla_reasoning.grounding.queries.questions import cannot_answer
from edge_vla_reasoning.interpreters.grammar.commands import Anchor, Description
from edge_vla_reasoning.interpreters.grammar.tokens import Tag, Token

_HALF = re.compile(
    r"(?:on|at|in|to) the (left|right|top|bottom)(?: hand)?(?: side| half)?"
    r"(?: of the (?:table|image))?"
)
_COMPARISON = re.compile(r"(\w+) than (.+)")
_SHOWING = re.compile(r"(show|say|read|ha)(?:s|ve)? (.+)")


class UnreadableError(Exception):
    """The grammar has no place for some of these words."""


def first_token(words: str) -> Token:
    if not (tokens := tokens_of(words)):
        raise UnreadableError(words)
    return tokens[0]


class Matcher:
    """Unlike grounding, it wants every thing that fits, and never asks which one."""

    def __init__(self, scene: Scene, sight: VisualQueryBackend, it: Entity | None = None) -> None:
        self._scene, self._sight, self._it = scene, sight, it

    def read(self, words: str) -> Description:
        wanted = read_noun_phrase(words, self._sight.knows)
        if wanted is None:
            raise UnreadableError(words)
        return wanted

    def named(self, words: str) -> list[Entity]:
        """The things that a noun phrase fits. With no words, everything."""
        if not words:
            return list(self._scene.entities)
        return self._fitting(self.read(words), self._scene.entities, words)

    def satisfying(self, predicate: str, among: Sequence[Entity], leading: int = 0) -> list[Entity]:
        """Those of which "it is PREDICATE" is true.

        "The largest" is so among them, or with ``leading``, one of that many.
        """
        # In an order, "closer to" only means "near".
        predicate = re.sub(r"(?i)^closer to\b", "closest to", predicate)
        lower = predicate.lower()
        if lower in ("", "on the table"):
            return list(among)
        if half := _HALF.fullmatch(lower):
            return [entity for entity in among if self._is_in_half(entity, half[1])]
        if lower in ("empty", "free", "clear"):
            return [entity for entity in among if not self.resting_on(entity)]
        if (comparison := _COMPARISON.fullmatch(lower)) and not comparison[2][0].isdigit():
            return self._exceeding(comparison[1], comparison[2], among)
        if showing := _SHOWING.fullmatch(lower):
            verb = "says" if showing[1] in ("say", "read") else "shows"
            noun = "thing" if verb == "says" else "card"
            return self._fitting(self.read(f"the {noun} that {verb} {showing[2]}"), among, lower)
        first = first_token(predicate)
        is_noun_phrase = first.has(Tag.DET) or bool(first.link)
        wanted = self.read(predicate if is_noun_phrase else f"the {predicate} thing")
        # No picture shows what is heavy or the oldest, though a model would pick something.
        is_superlative = wanted.name.endswith("est") and not self._sight.knows(wanted.name)
        if wanted.name and (is_superlative or not is_noun_phrase):
            raise UnreadableError(predicate)
        if leading > 1 and wanted.rankings:
            wanted = replace(wanted, count=leading, several=True)
        return self._fitting(wanted, among, predicate)

    def resting_on(self, support: Entity) -> list[Entity]:
        return [e for e in self._scene.entities if self._is_related(e, "on", support)]

    def supports(self, entity: Entity) -> list[Entity]:
        """What it rests on or in, from the top down."""
        below = [e for e in self._scene.entities if self._is_related(entity, "on", e)]
        return sorted(below, key=lambda each: (each.id != entity.support_id, -each.bottom_z_m))

    def _fitting(self, wanted: Description, among: Sequence[Entity], words: str) -> list[Entity]:
        if wanted.is_pronoun:
            if self._it is None or "them" in words.lower().split():
                raise cannot_answer('I do not know what "it" is.')
            return [entity for entity in among if entity is self._it]
        allowed = list(among)
        if not wanted.has_noun and re.search(r"\bobjects?\b", wanted.text.lower()):
            allowed = [entity for entity in allowed if not entity.is_flat]
        for anchor in wanted.anchors:
            allowed = self._anchored(anchor, allowed, words)
        for excluded in wanted.excluded:
            if excluded.has_noun or not excluded.rankings:
                ruled_out = self._fitting(excluded, self._scene.entities, words)
                allowed = [entity for entity in allowed if entity not in ruled_out]
        if not allowed:
            return []
        # `several` would make each of two colours enough, and "the largest" mean "the large".
        several = wanted.several or (len(wanted.colours) < 2 and not wanted.rankings)
        looks = replace(wanted, anchors=(), excluded=(), several=several)
        # A name is judged against all its rivals, lest the best of a few be taken for it.
        pool = allowed if wanted.rankings else self._scene.entities
        found = [entity for entity in self._sight.select(looks, pool) if entity in allowed]
        for anchor in wanted.anchors:
            if anchor.link in ("nearest", "farthest"):
                marks = self._fitting(anchor.landmark, self._scene.entities, words)
                found = places.anchored(found, anchor.link, marks, self._scene)
        for excluded in wanted.excluded:
            if excluded.rankings and not excluded.has_noun:  # "The cubes, not the left one".
                ruled_out = self._fitting(excluded, found, words)
                found = [entity for entity in found if entity not in ruled_out]
        return found

    def _anchored(self, anchor: Anchor, among: Sequence[Entity], words: str) -> list[Entity]:
        if anchor.link in ("nearest", "farthest"):
            return list(among)
        marks = self._fitting(anchor.landmark, self._scene.entities, words)
        if anchor.link == "coloured_like":
            colours = {colours_of(mark)[0] for mark in marks}
            return [e for e in among if e not in marks and colours_of(e)[0] in colours]
        if anchor.second_landmark is not None:
            others = self._fitting(anchor.second_landmark, self._scene.entities, words)
            ends = list(product(marks, others))
            return [e for e in among if any(places.is_between(e, *pair) for pair in ends)]
        if (
            anchor.link == "below" and "below" not in words.lower()
        ):  # "Under" is not down the image.
            return [e for e in among if any(self._is_related(mark, "on", e) for mark in marks)]
        return [e for e in among if any(self._is_related(e, anchor.link, mark) for mark in marks)]

    def _is_related(self, entity: Entity, link: str, landmark: Entity) -> bool:
        if entity is landmark:
            return False
        if link in ("near", "left_of", "right_of") and (
            self._is_related(entity, "on", landmark) or self._is_related(landmark, "on", entity)
        ):
            return False
        return places.is_related(entity, link, landmark, self._scene)

    def _is_in_half(self, entity: Entity, side: str) -> bool:
        (x, y), image = entity.pixel, self._scene.camera.intrinsics
        if side in ("left", "right"):
            return (x < image.width / 2) == (side == "left")
        return (y < image.height / 2) == (side == "top")

    def _exceeding(self, comparative: str, rival: str, among: Sequence[Entity]) -> list[Entity]:
        order = tokens_of(comparative)[0].tags.get(Tag.EXTREME)
        if not order:
            raise UnreadableError(comparative)
        rivals = self.named(rival)
        ranking = self.read(f"the {comparative} thing")
        return [
            entity
            for entity in among
            if rivals
            and entity not in rivals
            and self._sight.select(ranking, [entity, *rivals]) == [entity]
        ]
