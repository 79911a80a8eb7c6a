"""Parses an instruction into clauses: orders, prohibitions, and what leads up to them."""

from dataclasses import replace

from edge_vla_reasoning.interpreters.grammar.approaches import approach, on_approached_surface
from edge_vla_reasoning.interpreters.grammar.bans import ban
from edge_vla_reasoning.interpreters.grammar.chain_state import Mode
from edge_vla_reasoning.interpreters.grammar.cursor import Cursor
from edge_vla_reasoning.interpreters.grammar.free_clauses import is_locating, starts_order
from edge_vla_reasoning.interpreters.grammar.imperatives import imperative, parts, verb_last
from edge_vla_reasoning.interpreters.grammar.modifiers import chain, modifiers
from edge_vla_reasoning.interpreters.grammar.nouns import ends_phrase, noun
from edge_vla_reasoning.interpreters.grammar.statements import inverted, statement, topic
from edge_vla_reasoning.interpreters.grammar.syntax import IMPLIED, Chain, Clause
from edge_vla_reasoning.interpreters.grammar.tags import ESSENTIAL, PUNCTUATION, Tag
from edge_vla_reasoning.interpreters.grammar.tokens import Token
from edge_vla_reasoning.interpreters.grammar.words import starts_name

_MAX_CLAUSES = 30
_JOINERS = {Tag.FULL_STOP: "stop", Tag.THEN: "then", Tag.BUT: "but", Tag.COLON: "colon"}
_JOINERS |= {Tag.AND: "and", Tag.COMMA: "comma"}
_STRENGTH = ("", "comma", "and", "colon", "but", "stop", "then", "correction")
_NEXT_CLAUSE = (Tag.VERB, Tag.DONT, Tag.KEEP, Tag.REASON, Tag.SEQUENCE, Tag.EXISTS, Tag.WITHOUT)
_NOT_SHORTHAND = (Tag.PARTICIPLE, Tag.POSTURE, Tag.RESULTING, Tag.OWNS)


def parse_clauses(c: Cursor) -> list[Clause] | None:
    """Every clause of the text, or None if one does not parse. The cursor is then at its start."""
    clauses: list[Clause] = []
    while len(clauses) <= _MAX_CLAUSES:
        joiner, timing, is_request = _between_clauses(c, clauses)
        if c.at_end:
            return None if joiner == "correction" or timing else clauses
        start = c.at
        has_order = any(each.kind == "order" for each in clauses)
        # "Move the pen to the desk, placing it beside the cup".
        is_request |= has_order and joiner == "comma" and _continues_order(c)
        for rule in (
            _remark,
            *[approach] * (not has_order),
            ban,
            _order,
            topic,
            statement,
            _fragment,
            _hint,
        ):
            c.at = start
            clause = _order(c, is_request or bool(timing)) if rule is _order else rule(c)  # type: ignore[operator]
            if clause and c.at > start and _ends_clause(c, clause):
                break
        else:
            c.at = start
            return None
        words, clause = c.since(start), on_approached_surface(clause, clauses)
        if not clauses:
            joiner = max(joiner, _opening_joiner(c, clause, start), key=_STRENGTH.index)
        is_first = (
            c.peek(Tag.TRAILER) and c.longest().tags[Tag.TRAILER] == "first"
            if c.longest().has(Tag.TRAILER)
            else False
        )
        has_tag = c.skip(Tag.TRAILER) or (c.word().has(Tag.COMMA) and c.peek(Tag.TRAILER, ahead=1))
        is_question = "?" in c.word().text and not has_tag
        timing = timing or "first" * bool(is_first)
        clauses.append(
            replace(clause, words=words, joiner=joiner, timing=timing, is_question=is_question)
        )
    return None


def _opening_joiner(c: Cursor, clause: Clause, start: int) -> str:
    """What links a first clause to the last instruction: "... instead", "the ball next"."""
    if clause.kind == "order":
        return "correction" * c.word(-1).has(Tag.INSTEAD)
    is_next = any(each.key == "next" for each in (*c.words[:start], c.word()))
    return "and" * (is_next and clause.kind == "fragment")


def _between_clauses(c: Cursor, clauses: list[Clause]) -> tuple[str, str, bool]:
    """Read up to the next clause. Return its joiner and timing, and whether a request led to it."""
    joiner, timing, is_request = "", "", False
    while not c.at_end:
        token, found = c.longest(), ""
        if token.has(Tag.REMARK, Tag.REASON, Tag.SAME) or c.word().has(Tag.QUOTED):
            break
        if c.attempt(_correction, clauses):
            found = "correction"
        elif token.has(Tag.SEQUENCE):
            timing = c.advance(token).tags[Tag.SEQUENCE]
        elif c.attempt(_request):
            is_request = True
        elif tag := next((each for each in _JOINERS if token.has(each)), None):
            found = _JOINERS[tag]
            c.advance(token)
        elif token.has(Tag.OPENER) and not (token.has(Tag.ORDINAL, Tag.SIDE) and _is_adjective(c)):
            found = token.tags[Tag.OPENER]
            c.advance(token)
        else:
            break
        joiner = max(joiner, found, key=_STRENGTH.index)
    return joiner, timing, is_request


def _continues_order(c: Cursor) -> bool:
    return c.word().tags.get(Tag.GERUND) == "put" and c.peek(Tag.IT, ahead=1) is not None


def _is_adjective(c: Cursor) -> bool:
    return (starts_name(c, 1) and not c.peek(Tag.VERB, ahead=1)) or c.peek(
        Tag.OF, ahead=1
    ) is not None


def _correction(c: Cursor, clauses: list[Clause]) -> bool | None:
    """A word that takes back a part of what was said. A "no" before a verb forbids instead."""
    if c.take_longest(Tag.CORRECTION):
        return True
    before = c.word(-1)
    if not (token := c.take_longest(Tag.NO)):
        return None
    if token.tags[Tag.NO] == "sorry":
        c.skip(Tag.COMMA)
        return True if clauses and not (c.peek(Tag.FULL_STOP, Tag.THEN)) else None
    has_place = any(each.has_place for clause in clauses[-1:] for each in clause.parts)
    is_set_off = before.has(*PUNCTUATION, Tag.NO, Tag.CORRECTION) or has_place
    is_followed = c.peek(*PUNCTUATION, Tag.DET, Tag.LINK, Tag.NO, Tag.CORRECTION)
    is_article_or_negation = token.has(Tag.NOT) and not c.peek(*PUNCTUATION, Tag.NO)
    can_correct = bool(clauses) or token.tags[Tag.NO] != "wait"
    return (
        True if is_set_off and is_followed and can_correct and not is_article_or_negation else None
    )


def _request(c: Cursor) -> bool | None:
    """The polite words before an order: "it would be great if you", "how about"."""
    is_polite = False
    while not (token := c.take_longest(Tag.REQUEST, Tag.ASKING)):
        if not c.take(Tag.POLITE):
            return None
        is_polite = True
    if token.tags.get(Tag.REQUEST) == "polite" and not is_polite:
        return None
    if token.tags.get(Tag.REQUEST) == "verb":
        return True if c.peek(Tag.VERB) else None
    c.skip(Tag.HEDGE)
    if token.has(Tag.ASKING):
        return (
            True
            if c.peek(Tag.GERUND) or (token.has(Tag.REQUEST) and not c.peek(Tag.FULL_STOP))
            else None
        )
    return (
        True
        if c.peek(
            Tag.VERB,
            Tag.PARTICIPLE,
            Tag.OPENER,
            Tag.DET,
            Tag.IT,
            Tag.EXISTS,
            Tag.UNSUPPORTED,
            Tag.LINK,
            Tag.EVERY,
            Tag.NUMBER,
        )
        else None
    )


def _ends_clause(c: Cursor, clause: Clause) -> bool:
    """Whether the clause can end here. Spoken orders may have no word between them."""
    with c.looking_ahead():
        c.skip(Tag.TRAILER)
        if ends_phrase(c) or c.peek(Tag.CORRECTION, Tag.NO):
            return True
        if c.peek(Tag.ASKING) and c.peek(Tag.GERUND, ahead=1):  # "Tidy up by putting ...".
            return True
    if clause.kind == "fragment":
        return False
    is_fact = c.peek(Tag.IT) and c.peek(Tag.COPULA, Tag.GOES, ahead=1)
    return bool(
        is_fact
        or c.peek(*_NEXT_CLAUSE, Tag.REMARK, Tag.SHUN)
        or (c.peek(Tag.TRAILER) and c.peek(Tag.VERB, ahead=1))
    )


def _remark(c: Cursor) -> Clause | None:
    """Small talk, a reason, or how to reach the thing."""
    if c.take_longest(Tag.REMARK):
        return Clause("remark")
    if not c.take_longest(Tag.REASON, Tag.REACH):
        is_polite = c.skip(Tag.POLITE) and c.word(-1).tags.get(Tag.POLITE) == "pleased"
        return Clause("remark") if is_polite and c.peek(*PUNCTUATION) else None
    start = c.at
    with c.looking_ahead():
        has_subject = c.word(-1).has(Tag.REASON) and not c.peek(Tag.STRAY, Tag.FEW)
        subject = noun(c) if has_subject else None
    while not (ends_phrase(c) or c.peek(*ESSENTIAL, Tag.CORRECTION, Tag.NO)):
        if (starts_order(c, 0) and not c.word(-1).has(Tag.STRAY, Tag.REASON)) or (
            c.peek(Tag.GOES) and c.peek(Tag.LINK, ahead=1)
        ):
            break
        c.advance(c.longest())
    return Clause("remark", parts=(Chain(subject),) if subject else ()) if c.at > start else None


def _order(c: Cursor, is_request: bool) -> Clause | None:
    """An order with its verb, and any words about the place that come before the verb."""
    if c.lexicon.verb_may_end_clause and (found := c.attempt(verb_last)):
        return found
    fronted = (
        ()
        if c.longest().has(Tag.VERB, Tag.PARTICIPLE, Tag.GERUND, Tag.WISH)
        else modifiers(c, Mode(), IMPLIED)
    )
    if any(each.kind in ("tail", "unchecked", "with", "says") for each in fronted[:1]):
        return None
    if (
        fronted
        and fronted[0].value in ("from", "amid")
        and any(n.thing.several for n in fronted[0].nouns)
    ):
        return None  # "Out of the two cubes, ..." is a topic.
    c.skip(Tag.COMMA, Tag.COLON)
    while fronted and c.take_longest(Tag.OPENER, Tag.REQUEST):
        pass
    clause = c.attempt(imperative, is_request) or (c.attempt(inverted) if fronted else None)
    if clause is None or not fronted:
        return clause
    *others, last = clause.parts
    marked = (replace(fronted[0], joiner="comma"), *fronted[1:])
    return replace(clause, parts=(*others, last.plus(*marked)))


def _fragment(c: Cursor) -> Clause | None:
    """Words with no verb: "cube to K", "and a ball too", "the same for the bin", "on the mat"."""
    start = c.at
    if c.take_longest(Tag.AGAIN):
        return Clause("fragment", action="more")
    if role := c.peek(Tag.COLON, ahead=1) and c.take(Tag.ROLE):
        c.at += 1
        named = chain(c, Mode())
        return Clause("fragment", action=role.tags[Tag.ROLE], parts=(named,)) if named else None
    action = "same" if c.take_longest(Tag.SAME) else ""
    if (
        not action
        and c.longest().has(Tag.UNSUPPORTED, Tag.HALT, Tag.GERUND, Tag.SPATIAL)
        and not c.link()
    ):
        return None
    if c.peek(Tag.NOT) and (rejected := c.attempt(_rejection)):
        return rejected
    listed = c.attempt(parts, Mode(moves=True))
    if listed is None:
        found = modifiers(c, Mode(moves=True), IMPLIED)
        if not found or found[0].kind not in (
            "relation",
            "zone",
            "surface",
            "direction",
            "measure",
            "turn",
        ):
            return None
        listed = (Chain(IMPLIED, found),)
    is_statement = any(
        c.word(index - c.at).has(*_NOT_SHORTHAND)
        and (index == start or c.peek(Tag.LINK, ahead=index - c.at + 1))
        for index in range(start, c.at)
    )
    if is_statement and not any(each.is_bound for each in listed[0].modifiers):
        return Clause("fact", parts=listed)
    if marker := c.take(Tag.TOO, Tag.INSTEAD):
        action = action or ("also" if marker.has(Tag.TOO) else "instead")
    return Clause("fragment", action=action, parts=listed)


def _rejection(c: Cursor) -> Clause | None:
    """The "not the owl" of "not the owl: put the cube on the dog"."""
    c.take(Tag.NOT)
    rejected = chain(c, Mode()) if c.peek(Tag.DET) else None
    return (
        Clause("fragment", action="not", parts=(rejected,))
        if rejected and c.peek(Tag.COLON)
        else None
    )


def _hint(c: Cursor) -> Clause | None:
    """A sentence that helps to locate a thing, in words that no other rule can parse."""
    first = c.longest()
    tokens: list[Token] = []
    after_and = c.word(-1).has(Tag.AND, Tag.THEN) and not first.has(Tag.DET, Tag.IT, Tag.SPATIAL)
    if after_and or (first.has(Tag.VERB, Tag.UNSUPPORTED, Tag.HALT) and not first.has(Tag.SPATIAL)):
        return None
    while not (token := c.longest()).has(*PUNCTUATION, Tag.THEN):
        is_next = token.has(Tag.AND) and c.peek(Tag.VERB, ahead=1)
        is_said_of = token.has(Tag.SPATIAL) or (c.word(-1).has(Tag.PLURAL) and token.length > 2)
        if is_next or (tokens and starts_order(c, 0) and not is_said_of):
            break
        if token.has(*ESSENTIAL, Tag.CORRECTION, Tag.NO) or (
            token.has(Tag.MOTION) and token.link != "to"
        ):
            return None
        tokens.append(c.advance(token))
    return Clause("hint") if len(tokens) > 2 and is_locating([*tokens, c.word(-1)]) else None
