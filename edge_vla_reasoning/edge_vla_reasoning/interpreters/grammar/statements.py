"""Parses clauses that have a subject: goals such as "the cube goes in the bin", and lead-ins."""

from dataclasses import replace

from edge_vla_reasoning.interpreters.grammar.chain_state import Mode
from edge_vla_reasoning.interpreters.grammar.cursor import Cursor
from edge_vla_reasoning.interpreters.grammar.imperatives import action_of, mode_of, parts
from edge_vla_reasoning.interpreters.grammar.modifiers import chain, modifiers
from edge_vla_reasoning.interpreters.grammar.syntax import IMPLIED, Chain, Clause, Modifier
from edge_vla_reasoning.interpreters.grammar.tags import Tag

_MOVES = Mode(moves=True)


def topic(c: Cursor) -> Clause | None:
    """A clause that introduces things: "there are two cubes", "of those two", "see the owl?"."""
    word = c.take_longest(Tag.EXISTS)
    if word is None and c.word().tags.get(Tag.DET) != "which":
        return None
    listed = (c.attempt(_part_of_table) if word else None) or c.attempt(parts, Mode())
    if listed is None and word and (located := modifiers(c, Mode(), IMPLIED)):  # "Look left".
        listed = (Chain(IMPLIED, located),)
    return (
        Clause("topic", action=word.tags[Tag.EXISTS] if word else "find", parts=listed)
        if listed
        else None
    )


def _part_of_table(c: Cursor) -> tuple[Chain, ...] | None:
    """The place of "go to the left side of the table", whose preposition was read with the verb."""
    c.at -= 1
    located = modifiers(c, Mode(), IMPLIED) if c.link() in ("to", "at", "in", "on") else ()
    return (Chain(IMPLIED, located),) if located and located[0].kind == "zone" else None


def inverted(c: Cursor) -> Clause | None:
    """The rest of a clause that starts with its place: "(into the bin) goes the ball"."""
    if c.take(Tag.EXISTS):
        listed = parts(c, Mode())
        return Clause("topic", parts=listed) if listed else None
    if c.take(Tag.COPULA):
        if c.peek(Tag.WHAT):
            listed = _where_it_goes(c)
            return Clause("order", action="put", parts=listed) if listed else None
        listed = parts(c, Mode())
        return Clause("topic", parts=listed) if listed else None
    has_verb = c.take(Tag.GOES) is not None
    is_set_off = c.word(-1).has(Tag.COMMA, Tag.COLON)
    listed = parts(c, Mode()) if has_verb or is_set_off else None
    if listed is None or (not has_verb and (listed[-1].modifiers or not c.peek(Tag.FULL_STOP))):
        return None
    return Clause("order", action="put", parts=listed, is_terse=not has_verb)


def _where_it_goes(c: Cursor) -> tuple[Chain, ...] | None:
    """The things of "where the cube goes", or of "where I want the cube"."""
    if not c.take_value(Tag.WHAT, "place"):
        return None
    is_wanted = c.take(Tag.WISH) is not None
    listed = parts(c, Mode(), is_subject=True)
    has_verb = c.take(Tag.GOES, Tag.RESULTING) is not None
    c.skip(Tag.HELPER)
    return listed if is_wanted or has_verb else None


def statement(c: Cursor) -> Clause | None:
    """A subject, and where it must go, what it must be given, or what is true of it."""
    if ensured := c.attempt(_ensured):
        return ensured
    is_asked = c.take(Tag.MAY) is not None and c.peek(Tag.DET, Tag.IT) is not None
    if c.longest().has(Tag.GERUND, Tag.SPATIAL) and not c.link():
        return None
    subject = parts(c, Mode(stops=(Tag.RESULTING,)), is_subject=True)
    if subject is None or subject[0].head.kind == "viewer":
        return None
    if needs := c.take_longest(Tag.NEEDS):
        if found := c.attempt(_needs, subject, needs.tags[Tag.NEEDS] == "top up"):
            return found
        c.at -= needs.length
    if c.peek(Tag.COLON) and c.peek(Tag.NUMBER, ahead=1 + c.word(1).has(Tag.COMMA)):
        return _needs(c, subject, False)
    if (goes := c.take_longest(Tag.GOES)) or (is_asked and c.peek(Tag.HELPER, Tag.GOES, Tag.VERB)):
        found = _goal(c, subject)
        is_doubtful = "?" in c.word().text and not is_asked
        return None if is_doubtful or not (goes or found) else found
    if not c.peek(Tag.COPULA, Tag.WITH, Tag.WRITTEN):
        return None
    if c.peek(Tag.WHAT, ahead=c.longest().length) and c.take(Tag.COPULA):
        return _placed(_where_it_goes(c), subject, "on")
    return _fact(c, subject)


def _ensured(c: Cursor) -> Clause | None:
    """What a target must hold in the end: "make sure each bin has two cubes"."""
    if not c.take_value(Tag.MAY, "sure"):
        return None
    subject = parts(c, Mode(stops=(Tag.WITH,)), is_subject=True)
    verb = c.take_longest(Tag.WITH)
    if not (subject and verb and verb.key in ("has", "have", "holds", "contains")):
        return None
    return _needs(c, subject, True)


def _fact(c: Cursor, subject: tuple[Chain, ...]) -> Clause | None:
    *others, last = subject
    predicates = modifiers(c, Mode(), last.head, opens_clause=True)
    if not predicates:
        return None
    said = (replace(predicates[0], joiner="and"), *predicates[1:])
    return Clause("fact", parts=(*others, replace(last, modifiers=(*last.modifiers, *said))))


def _goal(c: Cursor, subject: tuple[Chain, ...]) -> Clause | None:
    """What follows "goes" or "should": a destination, or a verb as in "should be picked up"."""
    is_state = c.word(-1).key == "be" or c.word().key == "be"
    c.skip(Tag.HELPER)
    verb = c.take_longest(Tag.PARTICIPLE, Tag.GERUND, Tag.VERB) if not c.link() else None
    action = action_of(verb) if verb else "put"
    *others, last = subject
    if is_state and not verb and last.head.thing.pronoun:  # "It should be the third block".
        start = c.at
        if (fact := _fact(c, subject)) and not (
            fact.parts[-1].modifiers[0].kind == "relation"
            and fact.parts[-1].modifiers[0].value in ("on", "in")
        ):
            return fact
        c.at = start
    said = modifiers(c, mode_of(action), last.head)
    if c.lexicon.verb_may_end_clause:
        c.skip(Tag.HELPER, Tag.PARTICIPLE, Tag.COPULA)
    second = chain(c, Mode()) if action == "swap" and c.take(Tag.PAIR) else None
    if not (said or verb):
        return None
    located = tuple(replace(each, is_bound=True) for each in last.modifiers)
    listed = [*others, replace(last, modifiers=(*located, *said))]
    listed += [replace(second, is_second=True)] if second else []
    return Clause("order", action=action, parts=tuple(listed))


def _needs(c: Cursor, subject: tuple[Chain, ...], tops_up: bool) -> Clause | None:
    """The list of what a target must be given: "kit A needs two cubes and a ball"."""
    c.skip(Tag.COLON, Tag.COMMA)
    if c.peek(Tag.GERUND) or not (listed := parts(c, _MOVES)):
        return None
    *others, last = listed
    final = last.modifiers[-1] if last.modifiers else None
    relation = "to"
    if final and final.kind == "relation" and final.nouns[0].thing.pronoun:  # "... on it".
        relation, last = final.value, replace(last, modifiers=last.modifiers[:-1])
    found = _placed((*others, last), subject, relation)
    return found and replace(found, tops_up=tops_up, states_need=True)


def _placed(
    things: tuple[Chain, ...] | None, targets: tuple[Chain, ...], relation: str
) -> Clause | None:
    """The order to put the things at each of the targets."""
    if things is None:
        return None
    listed = []
    for target in targets:
        *others, last = things
        kind = "surface" if target.head.kind == "surface" else "relation"
        thing = target.head.thing
        words = f"{thing.article} {thing.text}".strip()
        place = Modifier(kind, words, relation, (target.head,), place_words=words, is_motion=True)  # type: ignore[arg-type]
        located = tuple(replace(each, is_bound=True) for each in target.modifiers)
        listed += [*others, replace(last, modifiers=(*last.modifiers, place, *located))]
    return Clause("order", action="put", parts=tuple(listed))
