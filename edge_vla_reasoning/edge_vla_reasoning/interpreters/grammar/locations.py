"""Parses words that say where: a preposition with its landmark, a part of the table, or a way."""

from dataclasses import replace
from typing import Any

from edge_vla_common.types.description import Description, Ranking, Viewpoint
from edge_vla_reasoning.interpreters.grammar.arithmetic import number
from edge_vla_reasoning.interpreters.grammar.cursor import Cursor
from edge_vla_reasoning.interpreters.grammar.nouns import ends_phrase, noun, viewer
from edge_vla_reasoning.interpreters.grammar.syntax import Modifier, Noun, Zone
from edge_vla_reasoning.interpreters.grammar.tags import Tag
from edge_vla_reasoning.interpreters.grammar.tokens import Token
from edge_vla_reasoning.interpreters.grammar.words import continues_name, distance, starts_noun

OPPOSITE = {"left": "right", "right": "left", "front": "back", "back": "front"}
OPPOSITE |= {"top": "bottom", "bottom": "top"}
AS_SIDE = {"top": "back", "bottom": "front"}
BESIDE_ON = {"left": "left_of", "right": "right_of", "front": "in_front_of", "back": "behind"}
ON_SURFACE = {"above": "behind", "under": "in_front_of"}  # "On the desk, above the box".
_SIDEWAYS = ("left_of", "right_of")
_DEPTHWAYS = ("in_front_of", "behind", "above", "below")
_ZONE_LINKS = ("", "to", "at", "towards", "on", "in", "from", "near", "closer", "along")
_CONTACT = ("touching", "against")
_VIEWER_SIDES = dict.fromkeys(("near", "in_front_of", "closer", "towards"), "front")
_VIEWER_SIDES |= {"apart_from": "back", "farther": "back"}
_SUPPORTS = ("furniture", "flat", "vessel")
_ON = Token("", {Tag.LINK: "on"})
_IT = Noun(Description(text="it", pronoun="it"))


def location(c: Cursor) -> Modifier | None:
    there = c.attempt(_there) if c.longest().has(Tag.THERE) and c.longest().length > 1 else None
    found = there or c.attempt(_superlative) or c.attempt(_spot)
    return found or c.attempt(_preposition) or c.attempt(_there)


def is_stove(landmark: Noun) -> bool:
    """Whether it is a work surface that can also be a landmark on another one."""
    return landmark.kind == "surface" and any(w in landmark.thing.name for w in ("stove", "cook"))


def measure(c: Cursor) -> Modifier | None:
    """How far: "by 5 cm", or with no amount "a little"."""
    c.take_value(Tag.PAIR, "by")
    c.skip(Tag.HEDGE)
    if slight := c.take_longest(Tag.SLIGHT):
        return Modifier("measure", amount=0.0 if slight.tags[Tag.SLIGHT] == "none" else None)
    length_m = distance(c)
    return None if length_m is None else Modifier("measure", amount=float(length_m))


def turn(c: Cursor) -> Modifier | None:
    """An angle or a sense of rotation. The value is the sign, or "" if none was said."""
    if c.peek(Tag.PARTICIPLE, Tag.GERUND) and "turn" in c.longest().tags.values():
        c.advance(c.longest())
        c.take(Tag.IT)
    c.take_value(Tag.PAIR, "by")
    c.skip(Tag.HEDGE)
    sign, degrees = c.take(Tag.SPIN), None
    if whole := c.take(Tag.TURN):
        degrees = float(whole.tags[Tag.TURN])
    elif (value := c.attempt(_signed_angle)) is not None:
        degrees = value
    sign = sign or c.take(Tag.SPIN)
    if sign is None and degrees is None:
        return None
    return Modifier("turn", value=sign.tags[Tag.SPIN] if sign else "", amount=degrees)


def _signed_angle(c: Cursor) -> float | None:
    sign = -1 if c.take(Tag.MINUS) else 1
    value, unit = number(c), c.take(Tag.ANGLE)
    return sign * float(value) * float(unit.tags[Tag.ANGLE]) if value is not None and unit else None


def _there(c: Cursor) -> Modifier | None:
    """A preposition whose landmark is implied: "on top", "inside", "there"."""
    token = c.take(Tag.THERE)
    if token is None or c.peek(Tag.OF, Tag.SIDE, Tag.SIDE_NOUN) or continues_name(c):
        return None
    if (token.link and starts_noun(c)) or (token.length == 1 and c.peek(Tag.COPULA)):
        return None
    pronoun: Any = "there" if token.tags[Tag.THERE] == "to" else "it"
    landmark = Noun(Description(text="there", pronoun=pronoun))
    return Modifier("relation", value=token.tags[Tag.THERE], nouns=(landmark,), place_words="there")


def _spot(c: Cursor) -> Modifier | None:
    """A word for room, which only leads up to the place: "in the gap between the cups"."""
    link = c.take(Tag.LINK)
    start, _, spot = c.at, c.take(Tag.DET, Tag.ANY), c.take(Tag.SPOT)
    if not (link and spot and link.link in ("to", "at", "on", "in")):
        return None
    is_free, is_motion = spot.tags[Tag.SPOT] == "free", link.has(Tag.MOTION)
    if is_free and (ends_phrase(c) or (c.take(Tag.OF) and c.attempt(_surface))):
        table = Noun(Description(text=spot.text), "surface")
        return Modifier("surface", "", "on", (table,), None, c.since(start), is_motion=is_motion)
    if c.take(Tag.RELATIVE):
        c.take(Tag.COPULA)
    _skip_degree(c)
    if not (found := _preposition(c)):
        return None
    if found.kind == "zone" and found.zone:  # "The spot on the left" may be a marked one.
        return found if is_free or found.zone.is_absolute else None
    relation = ON_SURFACE.get(found.value, found.value)
    is_beside = relation in (*_SIDEWAYS, *_DEPTHWAYS, "near", "between")
    is_place = is_beside or found.kind == "surface" or (is_free and relation in ("on", "in"))
    return replace(found, value=relation, is_motion=is_motion) if is_place else None


def _surface(c: Cursor) -> Noun | None:
    found = noun(c)
    return found if found and found.kind == "surface" else None


def _skip_degree(c: Cursor) -> None:
    while not c.peek(Tag.SIDE, Tag.LINK) and c.take(Tag.HEDGE, Tag.SLIGHT):
        pass


def _preposition(c: Cursor) -> Modifier | None:
    start = c.at
    is_locator = c.lexicon.adjectives_follow and c.take(Tag.OF) is not None  # "El de arriba".
    is_utmost = not c.longest().has(Tag.SIDE) and c.take(Tag.UTMOST) is not None
    if way := c.take_longest(Tag.DIRECTION):
        sides = Zone((way.tags[Tag.DIRECTION],), is_utmost=is_utmost)
        return Modifier("direction", zone=sides, place_words=way.text, viewpoint=c.viewpoint)
    if c.link() in _SIDEWAYS and (found := c.attempt(_side_of_table)):
        return found
    link = c.take(Tag.LINK) or _short_link(c) or Token("")
    if link.link in (*_ZONE_LINKS, *_CONTACT) and (
        found := c.attempt(_zone_phrase, _ON if is_locator and not link.link else link)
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
    person = viewer(c) if link.link in _VIEWER_SIDES else None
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


def _short_link(c: Cursor) -> Token | None:
    """The "of" of "the contents of", or a "next" that lacks its "to" and starts no new step."""
    if c.word().has(Tag.OF) and c.word(-1).key == "contents":
        return c.advance(replace(c.word(), tags={Tag.LINK: "from"}))
    is_link = c.word().key == "next" and c.peek(Tag.DET, ahead=1) and not ends_phrase(c, -1)
    return c.advance(replace(c.word(), tags={Tag.LINK: "near"})) if is_link else None


def _side_of_table(c: Cursor) -> Modifier | None:
    """A "left of" that has no landmark: "left of the centre", "left of the table"."""
    found = _zone_phrase(c, Token(""))
    return found if found and found.kind == "zone" and not found.nouns else None


def _whole(c: Cursor, link: Token) -> Noun | None:
    """The thing of "behind the left end of the box". No type holds the part, so the robot asks."""
    start = c.at
    found = _zone(c) if link.link in (*_SIDEWAYS, "in_front_of", "behind", "near") else None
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
        _skip_degree(c)
        found = _preposition(c) if c.link() else None
    return found if found and found.kind == "relation" else None


def _shared_owner(c: Cursor, zone: Zone, link: Token) -> Noun | None:
    """The landmark of a side that makes a diagonal with the next: "in front and left of it"."""
    is_bare = len(zone.sides) == 1 and not (zone.part or zone.is_absolute or zone.is_utmost)
    if not is_bare or not (link.link in ("", "to") or c.word(-2).link == "in"):
        return None
    across = _DEPTHWAYS if zone.sides[0] in ("left", "right") else _SIDEWAYS
    shared = _next_relation(c) if zone.sides[0] in BESIDE_ON else None
    return shared.nouns[0] if shared and shared.value in across else None


def _from_viewer(modifier: Modifier, viewpoint: Viewpoint) -> Modifier | None:
    """A relation to "me" or "you" is a side of the table, or a way to move."""
    if modifier.value not in _VIEWER_SIDES:
        return modifier if modifier.value in ("to", "from") else None
    is_way = modifier.value in ("closer", "towards", "apart_from", "farther")
    zone = Zone((_VIEWER_SIDES[modifier.value],), is_absolute=not is_way)
    return replace(modifier, kind="direction" if is_way else "zone", zone=zone, viewpoint=viewpoint)


def _zone_phrase(c: Cursor, link: Token) -> Modifier | None:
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
    found = _zone_phrase(c, link) if c.take(Tag.OF) else None
    return found if found and found.zone else None


def _zone(c: Cursor) -> tuple[Zone, Viewpoint] | None:
    article = c.take(Tag.DET)
    if c.peek(Tag.FUNCTION) and c.peek(Tag.NUMBER, Tag.COMBINE, ahead=2 + c.word(2).has(Tag.DET)):
        return None  # "Half of ten".
    kind = article.tags[Tag.DET] if article else ""
    sides: list[str] = []
    part, is_utmost, is_other = "", False, kind == "another"
    is_absolute = kind in ("robot", "picture")
    while True:
        if side := c.take(Tag.SIDE):
            sides += side.tags[Tag.SIDE].split()
            is_utmost = is_utmost or side.has(Tag.UTMOST)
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
            return replace(relation, value="in")
        return replace(relation, value=BESIDE_ON[side])
    if zone.part == "other_side":  # It depends on where the thing lies.
        return replace(relation, value="other")
    if zone.part == "side" and not zone.sides and not is_within:
        return replace(relation, value="near")
    if link.link in ("near", "closer", "towards"):
        return None
    is_in = owner.kind == "vessel" and link.link != "on"
    return replace(relation, value="in" if is_in else "on", zone=zone)


def _superlative(c: Cursor) -> Modifier | None:
    """A rank by distance: "second closest to you", "third from the left", "first on the right"."""
    if c.link() in ("closer", "farther") or c.longest().has(Tag.DIRECTION):
        return None
    c.take_value(Tag.DET, "")
    ordinal = c.take(Tag.ORDINAL)
    place = int(ordinal.tags[Tag.ORDINAL]) if ordinal else 1
    if token := c.take(Tag.NEAREST):
        c.take_value(Tag.THING, "one")
        return nearest(c, token.tags[Tag.NEAREST], max(place, 1))
    if not ordinal:
        return None
    c.take_value(Tag.THING, "one")
    c.take(Tag.PARTICLE)
    is_counted = c.link() in ("from", "apart_from") or (abs(place) == 1 and c.peek(Tag.LINK))
    found = nearest(c, "nearest", max(place, 1)) if is_counted else None
    return found if found and found.kind == "trait" else None


def nearest(c: Cursor, relation: str, place: int) -> Modifier | None:
    """What follows "closest" or "farthest". A rank among the matches becomes a trait."""
    if not c.peek(Tag.LINK):
        c.take_value(Tag.PARTICLE, "away")
    link = c.take(Tag.LINK) or c.take(Tag.OF) or Token("")
    is_from = link.link in ("from", "apart_from") or link.has(Tag.OF)

    def ranked(*orders: Any, viewpoint: Viewpoint = "picture") -> Modifier:
        rankings = tuple(Ranking(order, place, viewpoint) for order in orders)
        return Modifier("trait", nouns=(Noun(Description(text="", rankings=rankings)),))

    if found := c.attempt(_zone_phrase, Token("", {Tag.LINK: "to"})):
        if found.kind != "zone" or found.zone is None:
            return None
        sides = found.zone.sides
        if relation == "farthest" and is_from:
            sides = tuple(OPPOSITE.get(each, "") for each in sides)
        if sides and all(each in OPPOSITE for each in sides):
            return ranked(*sides, viewpoint=found.viewpoint)
        return replace(found, is_bound=True) if relation == "nearest" and place == 1 else None
    if way := c.take(Tag.DIRECTION, Tag.PARTICLE):
        side = way.tags.get(Tag.DIRECTION) or {"up": "top", "down": "bottom"}.get(way.key)
        return ranked(side, viewpoint=c.viewpoint) if side in OPPOSITE else None
    if c.peek(Tag.DET, ahead=1):
        c.take_value(Tag.EVERY, "both")
    landmark = (
        None if not link.text and not c.peek(Tag.DET, Tag.VIEWER, Tag.IT) else viewer(c) or noun(c)
    )
    if landmark is None and (link.text or not (ends_phrase(c) or c.peek(Tag.LINK))):
        return None
    if landmark is None or (landmark.kind, landmark.viewpoint) == ("viewer", "robot"):
        return ranked("inner" if relation == "nearest" else "outer")
    if landmark.kind == "viewer":
        return ranked("front" if relation == "nearest" else "back")
    return (
        Modifier("relation", value=relation, nouns=(landmark,))
        if place == 1
        else Modifier("unchecked")
    )
