"""Decides what each clause is for, where that depends on the clauses around it.

"Find the cup" is an order by itself, and only a lead-in before "and put the ball in it". "Cube to
K" is an order, "the cube that is nearest you" a pick, and "the cube" neither.
"""

from collections.abc import Sequence
from dataclasses import replace

from edge_vla_common.types.description import Description
from edge_vla_reasoning.interpreters.grammar.afterthoughts import bare_count, is_open
from edge_vla_reasoning.interpreters.grammar.attachment import attach
from edge_vla_reasoning.interpreters.grammar.descriptions import as_one, is_same_kind, lacks_noun
from edge_vla_reasoning.interpreters.grammar.imperatives import MOVING, PICKING, PUSHING
from edge_vla_reasoning.interpreters.grammar.syntax import IMPLIED, Chain, Clause, Modifier
from edge_vla_reasoning.refusals import doubt, nothing_to_do, unsupported

NEEDS_NO_OBJECT = ("stack", "sort", "clear", "tidy", "row", "arrange")
"""The actions that apply to everything if no thing is named."""

_MAX_SHORTHAND_WORDS = 6  # In the object of an order with no verb.


def with_intents(clauses: Sequence[Clause]) -> list[Clause]:
    """The clauses in the order of their actions. Only a fragment after an order stays one."""
    clauses = _with_fields_joined(_with_kept_last(_in_order(clauses)))
    found: list[Clause] = []
    for index, clause in enumerate(clauses):
        later = [each for each in clauses[index + 1 :] if each.kind != "remark"]
        if clause.kind == "order":
            clause = _order(clause, found, later)
        elif clause.kind == "fragment" and not any(each.kind == "order" for each in found):
            clause = _first_fragment(clause, found, later)
        found.append(clause)
    return found


def is_referring(thing: Description) -> bool:
    """Whether a phrase takes such pains to single out one thing that it must mean a pick."""
    places = (thing.rankings, thing.anchors, thing.regions, thing.states, thing.unchecked)
    located = sum(map(len, places)) + bool(thing.ordinal)
    is_named = thing.has_noun or bool(thing.anchors) or located > 1
    is_one_thing = is_named and bool(thing.form or thing.colours) and not thing.several
    is_one_thing = is_one_thing and (thing.has_clause or " " not in thing.name)
    return is_one_thing and located > 0 and located + bool(thing.colours) > 1


def _in_order(clauses: Sequence[Clause]) -> list[Clause]:
    """Reorder "before you do A, do B" and "do A, but first B"."""
    ordered = list(clauses)
    for index, clause in enumerate(clauses):
        is_fronted = index == 0 or clause.joiner in ("stop", "then", "and")
        other = index + 1 if is_fronted and clause.timing != "first" else index - 1
        is_paired = 0 <= other < len(clauses) and clauses[other].kind == clause.kind == "order"
        if clause.timing in ("before", "after") and not is_paired:
            raise unsupported(f'I cannot wait for "{clause.words}". Say only what to do now.')
        is_first = clause.timing == "first" and is_paired and clauses[other].parts[-1].has_place
        if is_first or clause.timing == ("before" if is_fronted else "after"):
            ordered[index], ordered[other] = ordered[other], ordered[index]
    return ordered


def kept_count(clause: Clause) -> int:
    """How many things "keep two on the table" or "hold one cube back" spares, or else 0."""
    is_held = clause.action == "pick" and "back" in clause.particles
    is_kept = is_held or (clause.kind, clause.action) in (("ban", "keep"), ("order", "leave"))
    if not is_kept or len(clause.parts) != 1:
        return 0
    thing = clause.parts[0].head.thing
    is_plain = all(each.kind in ("particle", "surface") for each in clause.modifiers)
    return (bare_count(thing) or (thing.count or 1) * thing.any_will_do) * is_plain


def _with_kept_last(clauses: list[Clause]) -> list[Clause]:
    """Read "keep one cube back and move the rest" as "move the cubes, but keep one back"."""
    if len(clauses) != 2 or not kept_count(clauses[0]) or clauses[1].kind != "order":
        return clauses
    kept, order = clauses
    (part, *others), kind = order.parts, kept.parts[0].head.thing
    things = part.head.thing
    if (
        others
        or not is_open(things)
        or (kind.name and things.name and not is_same_kind(kind, things))
    ):
        return clauses
    if things.is_rest and kind.name and not (things.name or things.colours):
        things = replace(as_one(kind), text=things.text, article=things.article, several=True)
    head = replace(part.head, thing=replace(things, is_rest=things.is_rest and not things.name))
    return [replace(order, parts=(replace(part, head=head),)), kept]


def _with_fields_joined(clauses: list[Clause]) -> list[Clause]:
    """Make one order of "object: cube, target: star", and of "not the owl: put ..."."""
    fields = {
        each.action: each.parts[0] for each in clauses if each.kind == "fragment" and each.parts
    }
    if len(clauses) == 2 and fields.keys() == {"object", "target"}:
        target = fields["target"]
        place = Modifier("relation", value="to", nouns=(target.head,), is_motion=True)
        return [
            Clause("order", action="put", parts=(fields["object"].plus(place, *target.modifiers),))
        ]
    if len(clauses) == 2 and clauses[0].action == "not" and clauses[1].kind == "order":
        rejected, (*others, last) = fields["not"], clauses[1].parts
        exception = Modifier("except", clauses[0].words, "not", (rejected.head,), joiner="comma")
        return [replace(clauses[1], parts=(*others, last.plus(exception, *rejected.modifiers)))]
    return clauses


def _order(clause: Clause, earlier: Sequence[Clause], later: Sequence[Clause]) -> Clause:
    action, part = clause.action, clause.parts[-1]
    next_order = next((each for each in later if each.kind == "order"), None)
    is_resumed = _awaits_pronoun(later)
    if part.head is IMPLIED and action == "move" and is_resumed and not earlier:
        way, *rest = part.modifiers or (Modifier("tail"),)
        if way.kind == "relation":  # "Move towards the cup and pick it up".
            return replace(
                clause, kind="topic", action="order", parts=(Chain(way.nouns[0], tuple(rest)),)
            )
    if _is_heading(clause, later):
        return replace(clause, kind="heading")
    is_holding = any(each.action == "pick" and not each.has_motion for each in earlier[-1:])
    if action == "cover" and is_holding and len(clause.parts) == 1:  # "... and cover the pot".
        return replace(clause, parts=(part, Chain(IMPLIED, is_second=True)))
    if clause.has_motion:
        return clause
    if next_order and action in ("find", "choose", "reach"):
        is_hint = action == "find" and next_order.action in PICKING
        return replace(clause, kind="topic", action="hint" if is_hint else "order")
    if action == "find" and any(m.value == "wanted" for each in later for m in each.modifiers):
        return replace(clause, kind="topic", action="hint")  # "... The one I want is behind it".
    if action == "wish" and later and not part.has_place:
        return replace(clause, kind="topic", action="order")
    is_lift = (
        is_resumed
        and not clause.particles - {"out", "off", "up"}
        and (
            action == "get"
            or (action in MOVING and action not in PUSHING and not part.has_place)
            or (action in ("take", "remove") and later[0].action in MOVING)
        )
    )
    if is_lift or action == "reach" or (action == "wish" and _is_wished_for(part, earlier)):
        return replace(clause, action="pick")
    return clause


def _awaits_pronoun(later: Sequence[Clause]) -> bool:
    """Whether the next order is about the thing just named."""
    return any(each.kind == "order" and each.parts[0].head.thing.pronoun for each in later[:1])


def _is_heading(clause: Clause, later: Sequence[Clause]) -> bool:
    """Whether the next clause spells this one out: "tidy up: the cubes go in the bin"."""
    first = clause.parts[0]
    is_bare = not any(each.kind in ("relation", "except") for each in first.modifiers)
    if not (clause.action in NEEDS_NO_OBJECT and is_bare and later and later[0].parts):
        return False
    following, thing = later[0], later[0].parts[0].head.thing
    gives_places = following.kind in ("order", "fragment") and following.parts[-1].has_place
    is_whole = first.head is IMPLIED or first.head.kind == "surface"
    is_restated = following.joiner == "stop" or (thing.several and not thing.has_noun)
    is_spelt_out = following.joiner in ("colon", "comma", "") or (is_whole and is_restated)
    return is_spelt_out and (gives_places or following.action == "sort")


def _is_wished_for(part: Chain, earlier: Sequence[Clause]) -> bool:
    """Whether "I want X" only says which thing is wanted: "I want the cube nearest you"."""
    thing, kinds = part.head.thing, {each.kind for each in part.modifiers}
    is_choice = any(p.head.thing.several for each in earlier for p in each.parts)
    is_choice = is_choice and all(each.kind != "order" for each in earlier)
    if is_choice and thing.text.lower() == "one" and thing.article and part.modifiers:
        return not any(each.is_place and each.value in ("on", "in") for each in part.modifiers[1:])
    if thing.pronoun or kinds & {"particle", "manner", "turn", "measure", "direction"}:
        return False
    places = [m for m in part.modifiers if m.is_place and m.value not in ("nearest", "farthest")]
    places = [m for m in places if (m.kind, m.viewpoint) != ("zone", "robot") or m.value == "to"]
    if lacks_noun(thing) and any(each.kind in ("topic", "fact") for each in earlier):
        return all(each.kind == "zone" for each in places)
    zone = places[0].zone if len(part.modifiers) == len(places) == 1 else None
    is_one = thing.article and not (thing.several or thing.may_be_plural or thing.any_will_do)
    if zone and is_one and places[0].kind == "zone" and places[0].value != "to" and not earlier:
        if places[0].is_bare_side and "middle" not in zone.sides:
            return True
        if zone.part in ("", "side") and not zone.is_absolute:
            raise doubt(f'Should I pick up "{thing.text}", or move it? Say "pick up" or "put".')
    return not places and is_referring(attach(part.head, part.modifiers))


def _first_fragment(clause: Clause, earlier: Sequence[Clause], later: Sequence[Clause]) -> Clause:
    """Before any order, words with no verb lead up to one, or are a short order themselves."""
    if not clause.parts or clause.action in ("not", "object", "target"):
        raise nothing_to_do()
    part, order = clause.parts[0], replace(clause, kind="order", action="move", is_terse=True)
    said = part.modifiers
    if part.head is IMPLIED:
        if any(each.kind == "topic" for each in earlier) and not later:  # "The cube? On the star".
            return replace(order, is_terse=False)
        if len(said) == 2 and said[1].words.lower().startswith("with "):  # "In the bin with it".
            return replace(order, parts=(Chain(said[1].nouns[0], said[:1]),))
        return replace(clause, kind="topic", action="hint")
    if later and (clause.is_question or _awaits_pronoun(later) or not clause.parts[-1].has_place):
        return replace(clause, kind="topic", action="order")
    if clause.is_question or part.head.thing.pronoun:
        raise nothing_to_do()
    if _is_shorthand(clause):
        return order
    if len(clause.parts) == 1 and is_referring(attach(part.head, said)):
        return replace(order, action="pick")
    raise nothing_to_do()


def _is_shorthand(clause: Clause) -> bool:
    """Whether words with no verb are an order like "cube to X", and not a description."""
    head, said = clause.parts[0].head, clause.parts[-1].modifiers
    places, kinds = [each for each in said if each.is_place], {each.kind for each in said}
    if not places or head.kind == "person" or len(head.thing.text.split()) > _MAX_SHORTHAND_WORDS:
        return False
    if clause.has_motion or clause.parts[1:] or kinds & {"direction", "turn"}:
        return True
    relations = [each for each in places if each.kind == "relation"]
    if not relations or kinds & {"trait", "unchecked"}:
        return "measure" in kinds and not kinds & {"trait", "unchecked"}
    landmark = relations[-1].nouns[0].thing
    if landmark.several and not landmark.each:
        return False
    is_alike = is_same_kind(head.thing, landmark) or not landmark.has_noun
    return relations[-1].value in ("on", "in", "to") or not (is_alike or head.thing.article)
