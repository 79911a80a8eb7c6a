"""Parses a chain: a noun phrase, and the modifiers that follow it."""

from dataclasses import replace
from typing import Any

from edge_vla_reasoning.interpreters.grammar.chain_state import ChainState, Mode, starts_clause
from edge_vla_reasoning.interpreters.grammar.complements import (
    same_colour,
    says,
    stack_layer,
    trait,
    with_phrase,
)
from edge_vla_reasoning.interpreters.grammar.continuations import with_next
from edge_vla_reasoning.interpreters.grammar.cursor import Cursor
from edge_vla_reasoning.interpreters.grammar.descriptions import describe, lacks_noun
from edge_vla_reasoning.interpreters.grammar.free_clauses import follows_pick, free_clause
from edge_vla_reasoning.interpreters.grammar.locations import anywhere_but, location
from edge_vla_reasoning.interpreters.grammar.measures import measure, turn
from edge_vla_reasoning.interpreters.grammar.memberships import is_within_formation, membership
from edge_vla_reasoning.interpreters.grammar.nouns import ends_phrase, noun
from edge_vla_reasoning.interpreters.grammar.superlatives import nearest
from edge_vla_reasoning.interpreters.grammar.syntax import Chain, Modifier, Noun, Zone
from edge_vla_reasoning.interpreters.grammar.tags import Tag
from edge_vla_reasoning.interpreters.grammar.words import starts_name
from edge_vla_reasoning.refusals import not_understood

PREDICATES = (Tag.COPULA, Tag.GOES, Tag.NEEDS, Tag.MUST_NOT, Tag.STAYS)
"""The verbs that make a clause of the noun before them."""

_MAX_MODIFIERS = 20
_ONE_LANDMARK = ("to", "at", "on", "in", "from", "above", "place_of")
_ENDS_CHAIN = (Tag.NEVER, Tag.PROVISO, Tag.CORRECTION, Tag.REMARK, Tag.NEEDS)


def chain(c: Cursor, mode: Mode) -> Chain | None:
    rejected = c.attempt(_rejected_noun)
    start = c.at
    if not (head := noun(c)):
        return None
    found = modifiers(c, mode, head)
    return Chain(head, (*filter(None, [rejected]), *found)) if c.at > start else None


def modifiers(
    c: Cursor, mode: Mode, head: Noun, *, opens_clause: bool = False
) -> tuple[Modifier, ...]:
    """The modifiers here. With ``opens_clause``, the first is a predicate, such as "is red"."""
    state = ChainState(mode, head)
    while found := c.attempt(_modifier, state, opens_clause and not state.found):
        state.found = with_next(state, found)
        if len(state.found) > _MAX_MODIFIERS:
            raise not_understood("That sentence is too long for me.")
    return tuple(state.found)


def _rejected_noun(c: Cursor) -> Modifier | None:
    """The "not A but" of "not A but B"."""
    start = c.at
    if not (c.take(Tag.NOT) and c.peek(Tag.DET) and (rejected := noun(c))):
        return None
    words = c.since(start)
    is_replaced = c.skip(Tag.COMMA, Tag.BUT) and c.peek(Tag.DET)
    return Modifier("except", words, "first", (rejected,)) if is_replaced else None


def _modifier(c: Cursor, state: ChainState, opens_clause: bool) -> Modifier | None:
    """One modifier, with whatever joins it to the chain."""
    if state.mode.stacks and (layer := c.attempt(stack_layer, state)):
        return layer
    if state.needs_place and (barred := c.attempt(anywhere_but)):
        return barred
    if (joiner := _joiner(c, state, opens_clause)) is None:
        return None
    start = c.at
    if state.last.nouns and state.last_noun.opens_clause and not joiner:
        opens_clause = bool(c.take(Tag.WHAT) or c.peek(Tag.COPULA, Tag.WITH, Tag.WRITTEN))
    relative = c.take_longest(Tag.RELATIVE) if not c.peek(Tag.WANTED) else None
    is_joined = joiner in ("and", "but")
    is_bound = bool(relative) or opens_clause or (is_joined and state.last.is_bound)
    is_modal = relative and c.word().key in ("would", "should") and c.word(1).key == "be"
    c.at += 2 * bool(is_modal and follows_pick(c))
    has_copula = is_bound and bool(c.take(Tag.COPULA) or c.word(-1).key == "be")
    if has_copula and relative and not c.lexicon.verb_may_end_clause:
        c.skip(Tag.COMMA)  # Left by an aside: "that is, as I see it, ...".
    is_result = not is_bound and not c.peek(Tag.SLIGHT) and c.take(Tag.RESULTING) is not None
    if not (found := c.attempt(_predicate, state, joiner, is_bound, has_copula)):
        is_article = relative and relative.has(Tag.DET) and joiner  # "... and that ball".
        is_marked = has_copula or (relative and not is_article)
        goes_on = is_marked or (is_bound and c.peek(Tag.SPATIAL, Tag.LINK))
        if is_result or ((is_joined or is_article) and not goes_on):
            return None
        c.at, is_clause = start, bool(is_marked or opens_clause)
        found = free_clause(c, state.last_noun, is_clause, state.needs_place, state.has_place)
    if found is None:
        return None
    if relative and c.lexicon.verb_may_end_clause:
        c.take(Tag.COPULA)
    is_motion = (found.is_motion and not relative) or (is_result and found.is_place)
    return replace(
        found,
        words=found.words or c.since(start),
        joiner=joiner,
        is_bound=found.is_bound or (is_bound and not is_motion),
        is_motion=is_motion,
    )


def _joiner(c: Cursor, state: ChainState, opens_clause: bool) -> Any:
    """Read the comma, "and" or "but" before a modifier. Return None if the chain ends here."""
    joiner = "comma" if c.skip(Tag.COMMA) else ""
    is_rejection = c.word(1).has(Tag.NOT) and c.word(2).tags.get(Tag.DET) == ""
    is_late = state.has_place and (is_rejection or c.peek(Tag.EXCEPT, ahead=1))
    if is_late and (c.take(Tag.FULL_STOP) or (joiner and c.take(Tag.EVERY))):
        joiner = "comma"  # "... in the bin. Not the red one."
    if c.peek(*state.mode.stops) or c.longest().has(*_ENDS_CHAIN):
        return None
    if not c.peek(Tag.EXCEPT) and (word := c.take_longest(Tag.AND, Tag.BUT)):
        joiner = "but" if word.has(Tag.BUT) else "and"
        c.take(Tag.TOO)
    is_subject = state.head.thing.pronoun and not (state.found or opens_clause)
    is_seen = c.longest().has(Tag.EXISTS) and c.word().key in ("you", "you'll")
    starts_next = (
        (is_subject and c.peek(Tag.WITH))  # "It has ...".
        or (is_seen and not c.longest().has(Tag.WANTED))  # "... you will see ...".
        or (c.peek(Tag.ASKING) and c.peek(Tag.GERUND, ahead=1))  # "Tidy up by putting ...".
        or (joiner and starts_clause(c) and not c.link())
    )
    return None if starts_next or c.word().has(Tag.QUOTED) else joiner


def _predicate(
    c: Cursor, state: ChainState, joiner: str, is_bound: bool, has_copula: bool
) -> Modifier | None:
    """What a modifier says, after any "that is"."""
    if c.longest().has(Tag.SLIGHT) and c.longest().length > 1:
        return measure(c)
    if c.take(Tag.WANTED):
        return Modifier("trait", value="wanted")
    if manner := c.take_longest(Tag.MANNER):
        value = manner.tags[Tag.MANNER]
        has_type = not is_bound or state.mode.stacks or value == "together"
        return Modifier("manner", value=value) if has_type else None
    _skip_hedges(c, state)
    is_over = c.word().key in ("over", "off") and c.longest().length == 1
    if is_over and c.link(1) in ("on", "in", "at", "near") and (is_bound or follows_pick(c)):
        c.at += 1  # "Over on the left".
    word = c.longest()
    if (
        word.has(Tag.UNCHECKED)
        and c.link()
        and not c.peek(Tag.OF, ahead=word.length)
        and not (state.needs_place and ends_phrase(c, word.length))
    ):
        return Modifier("unchecked", c.advance(word).text, is_bound=True)  # "By its handle".
    if word.link == "from" and c.word(1).key == "there" and not state.head.thing.pronoun:
        c.at += 2
        return Modifier("trait")
    if not word.has(Tag.STATE) and (found := c.attempt(_exception, state, joiner, is_bound)):
        return found
    is_state = word.has(Tag.STATE) and (is_bound or word.length > 1 or word.has(Tag.UNMOVED))
    is_state |= word.key == "upright" and state.needs_place  # A thing keeps its pose.
    if is_state and not starts_name(c, word.length):
        return Modifier("trait", nouns=(Noun(replace(describe([c.advance(word)]), text="")),))
    for rule in (_completed_rank, _second_landmark, same_colour, _former_place, with_phrase, says):
        if found := c.attempt(rule, state, joiner):
            return found
    has_measure = any(each.kind == "measure" for each in state.found)
    if not (has_measure and joiner) and (found := c.attempt(turn) or c.attempt(measure)):
        return None if joiner and c.peek(Tag.VERB) else found  # "... and slightly move it".
    is_aside = c.longest().tags.get(Tag.PARTICLE) == "aside" and c.link()  # "Out of the way".
    if not is_aside and (found := c.attempt(_located, state, is_bound)):
        return found
    if not is_bound and not joiner and (particle := c.take(Tag.PARTICLE)):
        return Modifier("particle", value=particle.tags[Tag.PARTICLE])
    return trait(c, state, joiner, is_bound, has_copula)


def _skip_hedges(c: Cursor, state: ChainState) -> None:
    """Skip "directly" and "sitting". "Right" and "there" count only before a preposition."""
    if c.word().key == "to" and c.word(1).key in ("just", "directly", "immediately", "exactly"):
        c.at += bool(c.link(2))  # "To directly behind the cup".
    while token := c.peek(Tag.HEDGE, Tag.POSTURE, Tag.PARTICIPLE, Tag.THERE, Tag.TOO):
        link = c.link(token.length)
        if token.length < c.longest().length or token.has(Tag.WRITTEN, Tag.LINK):
            return
        if token.tags.get(Tag.HEDGE) == "moving":  # "Further to the left".
            is_hedge = state.needs_place
        elif token.has(Tag.SIDE):
            is_rest = state.last_noun.thing.several and link in ("on", "in")
            is_way = link in ("", "from") or c.peek(Tag.NUMBER, ahead=2)  # "Right by 5 cm".
            is_hedge = is_rest if token.has(Tag.POSTURE) else not is_way
        elif token.has(Tag.PARTICIPLE) and not token.has(Tag.POSTURE, Tag.HEDGE):
            is_hedge = token.tags[Tag.PARTICIPLE] in ("put", "move", "take", "stack", "drop")
            is_hedge = is_hedge and (
                not token.has(Tag.VERB) or c.word(-1).has(Tag.HELPER, Tag.COPULA)
            )
        else:
            is_hedge = bool(link) or not token.has(Tag.THERE)
        if not is_hedge:
            return
        c.advance(token)


def _located(c: Cursor, state: ChainState, is_bound: bool) -> Modifier | None:
    """A location, with any further landmarks. None if its words are better left in the name."""
    host, word = state.last_noun, c.word()
    is_vague = not host.thing.has_noun or host.thing.name == "place"
    is_purpose = word.key == "to" and not c.word(1).has(
        Tag.DET, Tag.FORM, Tag.NUMBER, Tag.SIDE, Tag.COLOUR
    )
    is_purpose = is_purpose and c.word(1).text.islower() and len(c.word(1).text) > 1
    if (
        is_purpose
        and (host.thing.any_will_do or host.opens_clause)
        and (is_vague or state.has_place)
    ):
        return None
    start = c.at
    if not (found := location(c)):
        return None
    if c.peek(Tag.THAN):
        return _compared(c, found)
    has_group = any(c.word(index - c.at).has(Tag.GROUP) for index in range(start, c.at))
    if found.kind == "zone" and found.zone and found.zone.part != "row" and has_group:
        return found if state.needs_place else Modifier("unchecked")  # "At the end of the row".
    if found.kind != "relation":
        return found
    if is_within_formation(found, c.since(start)):
        return Modifier("unchecked")
    is_block = {state.head.thing.form, found.nouns[0].thing.form} <= {"cube", "block"}
    if is_block and word.key == "to" and found.is_motion and state.found and follows_pick(c):
        return Modifier("unchecked", is_bound=True)  # It ends words that locate, and is no goal.
    if member := membership(found, state, word):
        return member
    if found.value == "from" and found.zone in (Zone(("left",)), Zone(("right",))):
        side = f"{found.zone.sides[0]}_of"  # "From the left of the pot".
        return replace(found, value=side, zone=None, is_bound=True)
    landmark = found.nouns[0].thing
    is_worn = host.kind == "person" and found.value == "in"
    is_origin = found.value == "from" and not (
        landmark.article or landmark.form or landmark.pronoun
    )
    is_origin = is_origin and not (found.nouns[0].kind == "viewer" and state.last.kind == "zone")
    if (is_worn or is_origin) and state.has_place and not is_bound:
        return None
    while found.value not in _ONE_LANDMARK and (
        more := c.attempt(_next_landmark, found, state.mode.moves and not is_bound)
    ):
        found = replace(found, nouns=(*found.nouns, more))
    return found


def _compared(c: Cursor, found: Modifier) -> Modifier | None:
    """A comparison. Only one with all the others has a type: "closer to you than the rest"."""
    c.take(Tag.THAN)
    rival = noun(c) if found.value in ("closer", "farther") else None
    c.take(Tag.COPULA)
    return replace(found, is_bound=True) if rival and rival.thing.is_rest else None


def _next_landmark(c: Cursor, found: Modifier, may_list_objects: bool) -> Noun | None:
    """A landmark after "and", unless it is the next thing to move: "A next to B and C on D"."""
    has_comma = c.skip(Tag.COMMA)
    has_and = c.take_longest(Tag.AND) is not None
    if not (has_comma or has_and) or starts_clause(c) or c.peek(Tag.THERE):
        return None
    with c.looking_ahead():
        is_modifier = c.peek(Tag.SLIGHT) or location(c)
    if is_modifier or not (landmark := noun(c)) or c.peek(*PREDICATES, Tag.TOO):
        return None
    first, other = found.nouns[0].thing, landmark.thing
    if found.nouns[0].kind == "reciprocal" or (
        first.article
        and not (
            other.article or other.count or other.form or other.colours or found.value == "between"
        )
    ):
        return None
    if found.value == "between" and len(found.nouns) == 1 and not found.nouns[0].thing.several:
        return landmark if has_and else None
    if landmark.thing.pronoun or not (
        has_and or (c.peek(Tag.COMMA, Tag.AND) and not lacks_noun(landmark.thing))
    ):
        return None
    return None if may_list_objects and not ends_phrase(c) else landmark


def _second_landmark(c: Cursor, state: ChainState, joiner: str) -> Modifier | None:
    """The B of "between A on the left and B"."""
    pairs = [each for each in state.found if each.value == "between"]
    is_open = len(pairs) == 1 and len(pairs[0].nouns) == 1 and not pairs[0].nouns[0].thing.several
    if is_open and joiner == "and" and (landmark := noun(c)):
        return Modifier(
            "relation", value="between", nouns=(landmark,), is_bound=True, completes_rank=True
        )
    return None


def _completed_rank(c: Cursor, state: ChainState, joiner: str) -> Modifier | None:
    """The "to the cup" of "the nearest cube to the cup", or the "from you" of "third from you"."""
    link = c.link()
    if link not in ("to", "from", "apart_from") or c.longest().has(Tag.EXIT):
        return None
    is_viewer = c.peek(Tag.VIEWER, ahead=c.longest().length) is not None
    for thing in (state.last_noun.thing, *[state.head.thing] * is_viewer):
        rank = next((each for each in thing.rankings if each.order in ("inner", "outer")), None)
        if rank and thing.text:
            is_last = sum(bool(token.link) for _, token in c.clause_ahead()) == 1
            is_side = c.peek(Tag.SIDE, ahead=2) and c.word(3).key != "of" and not state.mode.moves
            if (
                link == "to"
                and not (is_viewer or is_side)
                and (rank.order == "outer" or (state.needs_place and is_last))
            ):
                return None
            found = nearest(c, "nearest" if rank.order == "inner" else "farthest", rank.place)
            return found and replace(found, completes_rank=True, is_bound=True)
        if thing.ordinal and link != "to":
            found = nearest(
                c, "nearest" if thing.ordinal > 0 else "farthest", max(thing.ordinal, 1)
            )
            return replace(found, completes_rank=True) if found and found.kind == "trait" else None
    return None


def _former_place(c: Cursor, state: ChainState, joiner: str) -> Modifier | None:
    """A place that is given by a thing: "where the cup is", "to where the cup was"."""
    if c.link() in ("to", "at", "in", "on"):
        c.advance(c.longest())
    if not (c.take_value(Tag.WHAT, "place") and (landmark := noun(c))):
        return None
    stood = c.take(Tag.STOOD)
    if not (stood or c.take(Tag.COPULA)) or not ends_phrase(c):
        return None
    return Modifier(
        "relation", value="place_of" if stood else "to", nouns=(landmark,), is_motion=True
    )


def _exception(c: Cursor, state: ChainState, joiner: str, is_bound: bool) -> Modifier | None:
    """What is not meant: "except the ball", "not the red one", "not in the bin"."""
    is_set = state.head.thing.several
    word = c.take_longest(Tag.EXCEPT, Tag.NOT, Tag.NOR)
    is_choice = is_set or state.last_noun.thing.any_will_do
    is_spared = word.has(Tag.EXCEPT) if word else joiner == "but"
    if is_set and is_spared and (count := c.attempt(_spared_count)):
        return Modifier("except", amount=count)
    if word is None and not (joiner == "but" and is_choice and c.peek(Tag.DET)):
        return None
    value = word.tags.get(Tag.EXCEPT, "not") if word else ""
    _skip_hedges(c, state)
    if word and (
        found := c.attempt(with_phrase, state, "") or c.attempt(_located, state, is_bound)
    ):
        if value == "instead" and found.kind == "relation":
            return Modifier("except", value="target", nouns=found.nouns)
        return (
            None
            if found.kind == "direction"
            else replace(found, is_negated=not found.is_negated, is_motion=False)
        )
    nouns: list[Noun] = []
    while excluded := c.attempt(_excluded_noun, state, bool(nouns)):
        nouns.append(excluded)
    first = nouns[0].thing if nouns else None
    is_named = first and (first.article or first.colours or first.shows_symbol or first.form)
    if not first or first.pronoun or not (is_named or is_bound or value != "not" or first.carrier):
        return None  # "Not now" and "not really" take the order back.
    return Modifier("except", value=value, nouns=tuple(nouns))


def _spared_count(c: Cursor) -> int | None:
    """The "one" of "all the cubes except one". In digits, it is a number on a card."""
    word = c.take(Tag.NUMBER) or c.take_value(Tag.DET, "a")
    is_count = word and word.text.isalpha() and not (starts_name(c) or c.peek(Tag.OF))
    return int(word.tags.get(Tag.NUMBER, 1)) if word and is_count else None


def _excluded_noun(c: Cursor, state: ChainState, is_further: bool) -> Noun | None:
    """A noun of a list of exceptions. After "and", it is one only if a set is meant."""
    if not is_further:
        return noun(c)
    has_comma = c.skip(Tag.COMMA)
    if c.take(Tag.NOR) or c.take_value(Tag.CONDITION, "or"):
        c.take_value(Tag.LINK, "on", "in", "to")
        return noun(c)
    has_and = c.take(Tag.AND)
    if not ((has_and or has_comma) and state.head.thing.several) or starts_clause(c):
        return None
    found = noun(c)
    is_next_object = state.has_place and c.peek(Tag.LINK)
    return None if is_next_object or c.peek(*PREDICATES) else found
