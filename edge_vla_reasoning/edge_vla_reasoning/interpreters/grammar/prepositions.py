"""Parses a preposition with its landmark, a part of the table or of a landmark, or a way."""

from dataclasses import replace
from typing import Any

from edge_vla_common.types.description import Description, Viewpoint
from edge_vla_reasoning.interpreters.grammar.cursor import Cursor
from edge_vla_reasoning.interpreters.grammar.nouns import ends_phrase, noun, viewer
from edge_vla_reasoning.interpreters.grammar.syntax import Modifier, Noun, Zone
from edge_vla_reasoning.interpreters.grammar.tags import Tag
from edge_vla_reasoning.interpreters.grammar.tokens import Token
from edge_vla_reasoning.interpreters.grammar.words import continues_name, starts_noun

OPPOSITE = {"left": "right", "right": "left", "front": "back", "back": "front"}
OPPOSITE |= {"top": "bottom", "bottom": "top"}
AS_SIDE = {"top": "back", "bottom": "front"}
BESIDE_ON = {"left": "left_of", "right": "right_of", "front": "in_front_of", "back": "behind"}
ON_SURFACE = {"above": "behind", "under": "in_front_of"}  # "On the desk, above the box".
SIDEWAYS = ("left_of", "right_of")
DEPTHWAYS = ("in_front_of", "behind", "above", "below")
_ZONE_LINKS = ("", "to", "at", "towards", "on", "in", "from", "near", "closer", "along")
_CONTACT = ("touching", "against")
_VIEWER_SIDES = dict.fromkeys(("near", "in_front_of", "closer", "towards"), "front")
_VIEWER_SIDES |= {"apart_from": "back", "farther": "back"}
_SUPPORTS = ("furniture", "flat", "vessel")
_ON = Token("", {Tag.LINK: "on"})
_IT = Noun(Description(text="it", pronoun="it"))


def is_stove(landmark: Noun) -> bool:
    """Whether it is a work surface that can also be a landmark on another one."""
    return landmark.kind == "surface" and any(w in landmark.thing.name for w in ("stove", "cook"))


def skip_degree(c: Cursor) -> None:
    while not c.peek(Tag.SIDE, Tag.LINK) and c.take(Tag.HEDGE, Tag.SLIGHT):
        pass


def preposition(c: Cursor) -> Modifier | None:
    start = c.at
    is_locator = c.lexicon.adjectives_follow and c.take(Tag.OF) is not None  # "El de arriba".
    is_utmost = not c.longest().has(Tag.SIDE) and c.take(Tag.UTMOST) is not None
    if way := c.take_longest(Tag.DIRECTION):
        sides = Zone((way.tags[Tag.DIRECTION],), is_utmost=is_utmost)
        return Modifier("direction", zone=sides, place_words=way.text, viewpoint=c.viewpoint)
    if c.link() in SIDEWAYS and (found := c.attempt(_side_of_table)):
        return found
    link = _short_link(c) or c.take(Tag.LINK) or Token("")
    if link.link in (*_ZONE_LINKS, *_CONTACT) and (
        found := c.attempt(zone_phrase, _ON if is_locator and not link.link else link)
    ):
        zone = found.zone and replace(found.zone, is_utmost=found.zone.is_utmost or is_utmost)
        return replace(found, zone=zone, is_bound=is_locator and found.kind == "zone")
    if c.peek(Tag.DET, ahead=1):
        c.take_value(Tag.EVERY, "both")
    is_negated = c.word().has(Tag.HALT) and c.word().has(Tag.NO) and bool(link.link)
    c.at += is_negated and starts_noun(c, 1) and not c.peek(Tag.DET, ahead=1)  # "Near no cube".
    begin = c.at
    if is_locator and not link.link and c.peek(Tag.DET):  # "La pelota de la caja".
        link, is_locator = Token("", {Tag.LINK: "from"}), False
    person = viewer(c) if link.link in _VIEWER_SIDES and not _is_beside_a_camera(c, link) else None
    if not link.link or is_locator or not (landmark := person or _whole(c, link) or _landmark(c)):
        return None
    if c.word().has(Tag.OWNS):  # "To the cup's left".
        c.at += 1
        owned = _zone(c)
        return owned and _of_landmark(c, link, owned[0], owned[1], landmark, c.since(begin))
    modifier = Modifier(
        "surface" if landmark.kind == "surface" else "relation",
        value=link.link,
        nouns=(landmark,),
        place_words=c.since(begin),
        viewpoint=c.viewpoint,
        is_motion=link.has(Tag.MOTION),
        is_exit=link.has(Tag.EXIT),
        is_negated=is_negated,
    )
    if landmark.kind == "viewer":
        return _from_viewer(replace(modifier, place_words=c.since(start)), landmark.viewpoint)
    if landmark.kind == "surface" and link.link not in ("on", "in", "to", "at", "from", "above"):
        kind: Any = "furniture" if is_stove(landmark) else "surface"
        return replace(modifier, kind="relation", nouns=(replace(landmark, kind=kind),))
    return modifier


def _is_beside_a_camera(c: Cursor, link: Token) -> bool:
    """Whether "the camera" is a thing on the table: "next to" it, unlike "towards" it."""
    token = c.peek(Tag.VIEWER)
    is_named = token is not None and token.tags[Tag.VIEWER] == "picture" and c.word().has(Tag.DET)
    return is_named and link.link in ("near", "in_front_of")


def _short_link(c: Cursor) -> Token | None:
    """The "of" of "the contents of", or an "on top" or a "next" that lacks its last word."""
    if c.longest().key == "on top" and c.word(2).key == "the":
        return c.advance(replace(c.longest(), tags={Tag.LINK: "on"}))
    if c.link():
        return None
    if c.word().has(Tag.OF) and c.word(-1).key == "contents":
        return c.advance(replace(c.word(), tags={Tag.LINK: "from"}))
    is_link = c.word().key == "next" and c.peek(Tag.DET, ahead=1) and not ends_phrase(c, -1)
    return c.advance(replace(c.word(), tags={Tag.LINK: "near"})) if is_link else None


def _side_of_table(c: Cursor) -> Modifier | None:
    """A "left of" that has no landmark: "left of the centre", "left of the table"."""
    found = zone_phrase(c, Token(""))
    return found if found and found.kind == "zone" and not found.nouns else None


def _whole(c: Cursor, link: Token) -> Noun | None:
    """The thing of "behind the left end of the box". No type holds the part, so the robot asks."""
    start = c.at
    found = _zone(c) if link.link in (*SIDEWAYS, "in_front_of", "behind", "near") else None
    part = c.since(start)
    owner = found and found[0].part not in ("", "row") and c.take(Tag.OF) and noun(c)
    if not owner or owner.kind in ("surface", "viewer", "group"):
        c.at = start
        return None
    return replace(owner, thing=replace(owner.thing, unchecked=(*owner.thing.unchecked, part)))


def _landmark(c: Cursor) -> Noun | None:
    """A noun, or that of the next preposition: "in front of and to the left of the cup"."""
    if not c.peek(Tag.AND):
        found = noun(c)
        if found and found.kind == "surface":
            c.take(Tag.HERE)
        return found
    shared = _next_relation(c)
    return shared.nouns[0] if shared else None


def _next_relation(c: Cursor) -> Modifier | None:
    """The relation after an "and", which is left to be read."""
    with c.looking_ahead():
        if not c.take(Tag.AND):
            return None
        skip_degree(c)
        found = preposition(c) if c.link() else None
    return found if found and found.kind == "relation" else None


def _shared_owner(c: Cursor, zone: Zone, link: Token) -> Noun | None:
    """The landmark of a side that makes a diagonal with the next: "in front and left of it"."""
    is_bare = len(zone.sides) == 1 and not (zone.part or zone.is_absolute or zone.is_utmost)
    if not is_bare or not (link.link in ("", "to") or c.word(-2).link == "in"):
        return None
    across = DEPTHWAYS if zone.sides[0] in ("left", "right") else SIDEWAYS
    shared = _next_relation(c) if zone.sides[0] in BESIDE_ON else None
    return shared.nouns[0] if shared and shared.value in across else None


def _from_viewer(modifier: Modifier, viewpoint: Viewpoint) -> Modifier | None:
    """A relation to "me" or "you" is a side of the table, or a way to move."""
    if modifier.value not in _VIEWER_SIDES:
        return modifier if modifier.value in ("to", "from") else None
    is_way = modifier.value in ("closer", "towards", "apart_from", "farther")
    zone = Zone((_VIEWER_SIDES[modifier.value],), is_absolute=not is_way)
    return replace(modifier, kind="direction" if is_way else "zone", zone=zone, viewpoint=viewpoint)


def zone_phrase(c: Cursor, link: Token) -> Modifier | None:
    """A part of the table, or a part or a side of a landmark."""
    start, article = c.at, c.peek(Tag.DET)
    is_particle = c.longest().has(Tag.PARTICLE) and not c.peek(Tag.SIDE, Tag.OF, ahead=1)
    if not (found := _zone(c)) or (not link.link and is_particle):
        return None
    zone, viewpoint = found
    if (
        outer := c.attempt(_outer_zone, link)
    ) and outer.zone:  # "The edge of the left side of ...".
        whole = replace(
            outer.zone,
            sides=(*zone.sides, *outer.zone.sides),
            part="corner"
            if "corner" in (zone.part, outer.zone.part)
            else zone.part or outer.zone.part,
        )
        if outer.zone.sides == ("middle",) and zone.sides and not zone.part:  # "Left of centre".
            whole = replace(zone, is_absolute=True)
        return replace(outer, zone=whole, place_words=c.since(start))
    owner = _IT if article and article.tags[Tag.DET] == "its" else c.attempt(_owner, zone, link)
    owner = owner or _shared_owner(c, zone, link)
    if not link.link and not (owner or (zone.sides and (zone.is_absolute or not article))):
        return None
    return _of_landmark(c, link, zone, viewpoint, owner, c.since(start))


def _outer_zone(c: Cursor, link: Token) -> Modifier | None:
    found = zone_phrase(c, link) if c.take(Tag.OF) else None
    return found if found and found.zone else None


def _zone(c: Cursor) -> tuple[Zone, Viewpoint] | None:
    article = c.take(Tag.DET)
    if c.peek(Tag.FUNCTION) and c.peek(Tag.NUMBER, Tag.COMBINE, ahead=2 + c.word(2).has(Tag.DET)):
        return None  # "Half of ten".
    kind = article.tags[Tag.DET] if article else ""
    sides: list[str] = []
    part, is_utmost, is_other = "", False, kind == "another"
    is_absolute, is_far = kind in ("robot", "picture"), False
    while True:
        if side := c.take(Tag.SIDE):
            sides += side.tags[Tag.SIDE].split()
            is_utmost = is_utmost or side.has(Tag.UTMOST)
            is_far = is_far or side.key.startswith(("far", "furthest"))
        elif c.peek(Tag.SIDE_NOUN, Tag.SIDE, ahead=1) and (depth := c.take(Tag.DEPTH)):
            sides += (
                []
                if c.word().tags.get(Tag.SIDE) in ("front", "bottom")
                else [depth.tags[Tag.DEPTH]]
            )
        elif not part and (named := c.take(Tag.SIDE_NOUN)):
            part = named.tags[Tag.SIDE_NOUN]
        elif (len(sides) > 1 or c.peek(Tag.SIDE_NOUN, ahead=1)) and c.take(Tag.TABLE):
            is_absolute = True  # "The table edge", "the left front counter".
        elif c.peek(Tag.SIDE_NOUN, ahead=1) and c.take(Tag.REST):
            is_other = True
        elif not (c.peek(Tag.SIDE, Tag.SIDE_NOUN, ahead=1) and c.take(Tag.HEDGE, Tag.UTMOST)):
            break
    if not (sides or part) or continues_name(c) or (c.word(-1).has(Tag.PERSON) and not sides):
        return None
    if is_far and part == "corner" and sides in (["left"], ["right"]):  # "The far left corner".
        sides.insert(0, "back")
    if is_absolute and part == "side" and not sides:  # "Your side".
        sides = ["front"]
    part = "other_side" if is_other and not sides else part
    viewpoint: Any = kind if kind in ("robot", "picture") else c.viewpoint
    return Zone(tuple(dict.fromkeys(sides)), part, is_absolute, is_utmost), viewpoint


def _owner(c: Cursor, zone: Zone, link: Token) -> Noun | None:
    """What a zone is a part or a side of. "From" starts it only after a bare side."""
    is_misspelt = link.link == "to" and c.longest().key == "off" and starts_noun(c, 1)
    word = c.advance(c.word()) if is_misspelt else c.take(Tag.SIDE_OF)
    if word is None or (word.link == "from" and zone.part not in ("", "side")):
        return None
    if word.link == "from" and c.peek(Tag.SIDE, ahead=int(c.word().has(Tag.DET))):
        return None
    return viewer(c) or _landmark(c)


def _of_landmark(
    c: Cursor, link: Token, zone: Zone, viewpoint: Viewpoint, owner: Noun | None, words: str
) -> Modifier | None:
    """The modifier for a zone. It is a side of its owner, or a part of it if things lie on that."""
    modifier = Modifier("zone", value=link.link, zone=zone, place_words=words, viewpoint=viewpoint)
    if owner is None:
        return modifier
    is_top = link.link == "on" or (link.link == "to" and owner.thing.name.endswith("counter"))
    if owner.kind == "surface" and zone == Zone(("top",)) and is_top:
        words, is_motion = f"{owner.thing.article} {owner.thing.text}".strip(), link.has(Tag.MOTION)
        return Modifier("surface", "", link.link, (owner,), None, words, is_motion=is_motion)
    if is_stove(owner):
        modifier = replace(modifier, nouns=(owner,))
    if owner.kind in ("surface", "viewer") or owner.thing.text.lower() in (
        "image",
        "picture",
        "scene",
    ):
        viewpoint = owner.viewpoint if owner.kind == "viewer" else viewpoint
        return replace(modifier, zone=replace(zone, is_absolute=True), viewpoint=viewpoint)
    thing, is_side = owner.thing, zone.part in ("", "side")
    relation = replace(
        modifier, kind="relation", nouns=(owner,), zone=None, is_exit=link.has(Tag.EXIT)
    )
    if link.link in _CONTACT and len(zone.sides) == 1 and zone.sides != ("middle",):
        zone, is_side, link = Zone(zone.sides, "side"), True, Token("", {Tag.LINK: "to"})
    is_set = thing.several or thing.pronoun == "them" or owner.kind == "group"
    is_layer = zone.sides == ("bottom",) or (zone.sides == ("top",) and link.link != "on")
    if thing.is_stack and is_layer and link.link != "to":
        return replace(modifier, is_bound=True)
    if zone.sides == ("middle",) and (is_set or (c.peek(Tag.AND) and c.peek(Tag.DET, ahead=1))):
        return replace(relation, value="between")
    if link.link == "from":
        is_outside = owner.kind == "thing" or (not zone.part and owner.kind != "furniture")
        if is_side and is_outside and not is_set and zone.sides in (("left",), ("right",)):
            return replace(relation, value=BESIDE_ON[zone.sides[0]], is_bound=True, is_exit=False)
        return replace(relation, value="from", zone=None if zone.sides == ("top",) else zone)
    if is_side and zone.sides == ("top",) and not zone.part:
        return replace(relation, value="on")
    side = AS_SIDE.get(zone.sides[0], zone.sides[0]) if zone.sides else ""
    is_within = link.link == "in" or (link.link not in ("", "to") and owner.kind != "vessel")
    is_within = is_within and owner.kind in _SUPPORTS and (bool(zone.part) or side == "back")
    if is_side and len(zone.sides) == 1 and side in BESIDE_ON and not is_within:
        if zone.sides == ("bottom",) and owner.kind == "vessel":
            return replace(relation, value="near" if link.link == "near" else "in")
        return replace(relation, value=BESIDE_ON[side])
    if zone.part == "other_side":  # It depends on where the thing lies.
        return replace(relation, value="other")
    if zone.part == "side" and not zone.sides and not is_within:
        return replace(relation, value="near")
    if link.link in ("near", "closer", "towards"):
        return None
    is_in = owner.kind == "vessel" and link.link != "on"
    return replace(relation, value="in" if is_in else "on", zone=zone)
