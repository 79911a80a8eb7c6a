"""Resolves "it", "the one" and "that block" to the things that earlier clauses introduced."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, get_args

from edge_vla_common.types.description import Description, Ranking, Side
from edge_vla_common.types.task import Command, Reading
from edge_vla_reasoning.interpreters.grammar.complements import INVERSE
from edge_vla_reasoning.interpreters.grammar.descriptions import (
    as_one,
    is_same_kind,
    lacks_noun,
    merged,
    with_landmarks,
)
from edge_vla_reasoning.interpreters.grammar.ellipsis import like
from edge_vla_reasoning.interpreters.grammar.syntax import Zone
from edge_vla_reasoning.interpreters.grammar.zones import region_of
from edge_vla_reasoning.refusals import not_understood


@dataclass(eq=False)
class Topic:
    """A thing that a clause introduces for a later one to refer to.

    Attributes:
        thing: What is known of it.
        words: The clause.
        need: What follows if nothing refers to it. A "fact" is then a remark, a "hint" locates the
            object, and an "order" is not understood. A "ban" is only there for pronouns.
    """

    thing: Description
    words: str
    need: str
    is_used: bool = False


class References:
    """The things that an instruction has mentioned so far."""

    def __init__(self) -> None:
        self.topics: list[Topic] = []
        self.last: Description | None = None  # Its noun serves a later "the blue one".
        self._fresh: list[Topic] = []  # The topics since the last order.

    def introduce(self, thing: Description, words: str, need: str) -> Description:
        """Add a topic. If it only says more of a known one, that one takes its place."""
        thing = with_landmarks(
            replace(thing, any_will_do=False, count=thing.count * thing.several), self._landmark
        )
        if known := self._fitting(thing):
            thing, known.is_used = _narrowed(thing, known), True
        elif self.last:
            thing = like(thing, replace(self.last, colours=self.last.colours * thing.is_rest))
        self.topics.append(Topic(thing, words, need))
        self._fresh.append(self.topics[-1])
        self.last = thing if thing.has_noun and not thing.pronoun else self.last
        return thing

    def unused(self) -> list[Topic]:
        return [each for each in self.topics if not each.is_used and each.need != "ban"]

    @property
    def latest(self) -> Topic | None:
        return self._fresh[-1] if self._fresh else None

    def objects(self, thing: Description) -> list[Description]:
        """What an order's object stands for. "Them" may be the several things of one clause."""
        thing = with_landmarks(replace(thing, each=False), self._landmark)
        if thing.pronoun and (topic := self.latest):
            listed = [
                each for each in self._fresh if each.words == topic.words and not each.is_used
            ]
            topics = listed if thing.pronoun == "them" and listed else [topic]
            for each in topics:
                each.is_used = True
            return [_in_place_of(thing, each.thing) for each in topics]
        if self.latest and (located := _as_landmark_of(thing, self.latest.thing)):
            self.latest.is_used = True
            return [located]
        if (topic := self._fitting(thing)) and topic.thing.several and not thing.several:
            is_in_set = [a.relation == "in" and a.landmark == topic.thing for a in thing.anchors]
            if is_in_set == [True] and topic.thing.form in ("cube", "block", "ball", "cylinder"):
                thing = replace(thing, anchors=())  # "See the group? Take the red one in it".
        is_landmark = any(each.landmark in (t.thing for t in self._fresh) for each in thing.anchors)
        if (topic := self._fitting(thing)) and not (is_landmark and not topic.thing.several):
            topic.is_used = True
            return [_narrowed(thing, topic)]
        is_kind = thing.colours or thing.rankings or thing.is_rest or not thing.several
        if self.last and lacks_noun(thing) and is_kind:
            is_alike = thing.any_will_do or (thing.several and thing.is_rest)
            return [like(thing, replace(self.last, colours=self.last.colours * is_alike))]
        is_bare_count = (
            lacks_noun(thing) and thing.any_will_do and not (thing.colours or thing.anchors)
        )
        return [replace(thing, is_rest=True) if is_bare_count else thing]

    def with_pronouns(self, reading: Reading, earlier: Sequence[Command]) -> Reading:
        """The reading with "it" and its target resolved, as far as the words alone settle them."""
        target, thing = reading.target, reading.object
        if thing.pronoun and earlier and earlier[-1].readings:
            moved = earlier[-1].things[0]
            if thing.pronoun == "it" or (moved.several and not earlier[-1].is_joined):
                reading = replace(reading, object=_worded_as(thing, moved))
        if target is None:
            return reading
        if not target.pronoun:
            target = with_landmarks(target, self._landmark)
            topic = self._fitting(target, exact=True)
            if topic and topic.thing != reading.object and not topic.is_used:
                topic.is_used = True
                target = _narrowed(target, topic)
            return replace(reading, target=target)
        others = [each for each in self._fresh if not _is_same(each.thing, reading.object)]
        if others:
            others[-1].is_used = True
            return replace(reading, target=replace(others[-1].thing, count=0))
        sources = [reading.object] if not earlier else []
        before = earlier[-1].readings[0] if earlier and earlier[-1].readings else None
        if before and before.relation == "aside" and reading.relation == "in":
            sources.append(before.object)  # "Take the ball out of the bin and put the cube in it".
        if anchors := [each for source in sources for each in source.anchors]:
            return replace(reading, target=anchors[-1].landmark)
        if not earlier and target.pronoun != "there" and (target.text == "there" or thing.pronoun):
            raise not_understood(f'I do not know where "{target.text}" is.')
        is_there = target.pronoun == "there" or (
            before and before.relation == reading.relation == "in"
        )
        named = before and (before.target if is_there else before.object)
        return replace(reading, target=_worded_as(target, named) if named else target)

    def end_order(self, commands: Sequence[Command]) -> None:
        named = [each for command in commands for each in command.things if not each.pronoun]
        self.last = next((each for each in reversed(named) if each.has_noun), self.last)
        self._fresh = []

    def _landmark(self, landmark: Description) -> Description:
        topic = self.latest if landmark.pronoun else self._fitting(landmark, exact=True)
        if topic is None or landmark.is_rest or landmark.any_will_do:
            return landmark
        topic.is_used = True
        if landmark.pronoun:
            return replace(topic.thing, count=0) if topic.thing.count == 2 else topic.thing
        return _narrowed(landmark, topic)

    def _fitting(self, thing: Description, *, exact: bool = False) -> Topic | None:
        """The latest topic that the description could be, or could be one of."""
        for topic in reversed(self._fresh):
            known = topic.thing
            if topic.need == "ban" or thing.pronoun or (thing.is_rest and not known.several):
                continue
            if thing.any_will_do and not known.several:  # "The red cube is mine. Take a cube."
                continue
            is_open = not exact and (not thing.has_noun or not known.has_noun)
            is_kind = is_open or (thing.has_noun and known.has_noun and is_same_kind(thing, known))
            is_colour = set(thing.colours) <= set(known.colours) or (
                not known.colours and not exact
            )
            if is_kind and is_colour and (known.several or not thing.several or not known.has_noun):
                return topic
        return None


def _as_landmark_of(thing: Description, topic: Description) -> Description | None:
    """The thing, if a topic was located by it: "A red cube is behind a blue one. Take the blue"."""
    if len(topic.anchors) != 1 or thing.anchors or not thing.colours:
        return None
    (anchor,) = topic.anchors
    known = anchor.landmark
    is_meant = thing.colours == known.colours != topic.colours and not known.several
    is_meant = is_meant and (lacks_noun(thing) or is_same_kind(thing, known))
    if not is_meant or anchor.relation not in INVERSE or anchor.relation in ("in", "on", "under"):
        return None
    relation: Any = INVERSE[anchor.relation]
    other = replace(topic, anchors=(), any_will_do=not (topic.several or topic.rankings))
    inverse = replace(anchor, relation=relation, landmark=other)
    return merged(replace(thing, anchors=(inverse,)), known)


def _worded_as(pronoun: Description, thing: Description) -> Description:
    """A pronoun with the words of what it stands for. The planner still goes by what was moved."""
    is_whole = pronoun.text in (pronoun.pronoun, "there")
    return replace(pronoun, text=thing.text, article=thing.article) if is_whole else pronoun


def _is_same(topic: Description, thing: Description) -> bool:
    return topic.text == thing.text or (topic.several and is_same_kind(topic, thing))


def _in_place_of(pronoun: Description, thing: Description) -> Description:
    """The thing, with whatever was said of the pronoun: "two of them", "it from the bin"."""
    if pronoun.count or pronoun.share or pronoun.all_but or pronoun.rankings or pronoun.any_will_do:
        return replace(merged(pronoun, thing if pronoun.several else as_one(thing)), pronoun="")
    return merged(thing, pronoun)


def _narrowed(thing: Description, topic: Topic) -> Description:
    """The thing, with what its topic says of it or of the set that it belongs to."""
    known = topic.thing
    if not known.several or thing.several:
        both = merged(thing, replace(known, colours=() if thing.colours else known.colours))
        is_bare = lacks_noun(thing) and not (thing.colours or thing.rankings or thing.anchors)
        quantity = {
            "several": known.several or thing.several,
            "count": thing.count or known.count * is_bare,
        }
        return replace(both, text=known.text if is_bare and known.text else both.text, **quantity)  # type: ignore[arg-type]
    # "The cubes on the left" is a part of the table. Any other rank would have to be applied first.
    sides = [r for r in known.rankings if r.order in (*get_args(Side), "middle") and r.place == 1]
    regions = tuple(region_of(Zone((each.order,)), each.viewpoint) for each in sides)
    is_ranked = len(sides) < len(known.rankings) or any(
        a.relation in ("nearest", "farthest") for a in known.anchors
    )
    halves = [each for each in thing.regions if each.part == "side" and each.sides]
    if halves and (regions or known.regions) and not thing.rankings:
        # Within a set that has its own place, "the one on your right" compares the members.
        ranks = tuple(Ranking(each.sides[0], viewpoint=each.viewpoint) for each in halves)
        others = tuple(each for each in thing.regions if each not in halves)
        thing = replace(thing, rankings=ranks, regions=others)
    member = replace(
        as_one(known),
        rankings=(),
        regions=known.regions + regions,
        colours=() if thing.colours else known.colours,
    )
    if "alone" in thing.states:  # "Two cubes are close together. Take the one by itself".
        member = replace(member, anchors=tuple(a for a in member.anchors if a.relation != "near"))
    if is_ranked:
        member = replace(member, anchors=(), unchecked=(*member.unchecked, topic.words))
    return merged(thing, member)
