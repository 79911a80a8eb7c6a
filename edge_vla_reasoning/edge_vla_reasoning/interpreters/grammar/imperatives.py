"""Parses an order from its verb on: the verb, and the list of things that it applies to."""

from dataclasses import replace

from edge_vla_reasoning.interpreters.grammar.chain_state import Mode, is_labelled, starts_clause
from edge_vla_reasoning.interpreters.grammar.cursor import Cursor
from edge_vla_reasoning.interpreters.grammar.modifiers import PREDICATES, chain, modifiers
from edge_vla_reasoning.interpreters.grammar.nouns import ends_phrase, noun
from edge_vla_reasoning.interpreters.grammar.syntax import IMPLIED, Chain, Clause, Modifier
from edge_vla_reasoning.interpreters.grammar.tags import Tag
from edge_vla_reasoning.interpreters.grammar.tokens import Token
from edge_vla_reasoning.interpreters.grammar.words import starts_noun

PUSHING = ("push", "nudge")
MOVING = ("put", "move", "drop", "leave", "add", "give", "wish", "fill", "gather", *PUSHING)
"""The actions that need a destination."""

PICKING = ("pick", "take", "get", "choose")
_PAIRING = ("swap", "replace", "cover", "fill", "match", "separate")
_STACKING = ("stack", "arrange", "row")


def imperative(c: Cursor, is_request: bool) -> Clause | None:
    """After a request such as "would you mind", the verb may have any form."""
    if covering := c.attempt(_covering):
        return covering
    forms = (Tag.VERB, Tag.GERUND, Tag.PARTICIPLE) if is_request else (Tag.VERB,)
    clitic = c.take(Tag.IT) if c.lexicon.adjectives_follow and c.peek(Tag.VERB, ahead=1) else None
    if is_labelled(c) or not (verb := c.take_longest(*forms, Tag.WISH)):
        return None
    action = "wish" if verb.has(Tag.WISH) and not verb.has(Tag.VERB) else action_of(verb)
    if c.peek(Tag.AND) and action in ("pick", "take") and c.peek(Tag.VERB, ahead=1):
        c.take(Tag.AND)  # "Pick up and place the cube ...".
        return imperative(c, is_request)
    if c.lexicon.verb_may_end_clause and c.peek(Tag.DET, Tag.IT, ahead=1):
        c.skip(Tag.TRAILER)  # "Leg jetzt den Ball ...".
    mode = mode_of(action)
    listed = _implied(c, mode) if clitic else complement(c, action, verb)
    if listed is None:
        return None
    if action == "wish" and (participle := c.take(Tag.PARTICIPLE)):  # "I want the cubes sorted".
        action, (*others, last) = participle.tags[Tag.PARTICIPLE], listed
        more = modifiers(c, mode_of(action), last.head)
        listed = (*others, last.plus(*more))
    c.take(Tag.TOO, Tag.INSTEAD)
    return Clause("order", action=action, parts=listed)


def _covering(c: Cursor) -> Clause | None:
    """Other ways to say "cover A with B": "close A with B", "use B to cover A"."""
    verb = c.word().key
    if verb not in ("close", "use") or not c.peek(Tag.DET, ahead=1):
        return None
    c.advance(c.word())
    if not (first := chain(c, mode_of("cover"))):
        return None
    if verb == "close":
        lid = chain(c, Mode()) if c.take(Tag.WITH) else None
        is_lid = lid and lid.head.thing.name.endswith(("lid", "cover", "cap", "top"))
        covered, cover = first, lid if is_lid else None
    else:
        is_cover = c.take_value(Tag.LINK, "to") and c.take_value(Tag.VERB, "cover")
        if not (is_cover and (second := chain(c, Mode()))):
            return None
        covered, cover = second, first
    if cover is None:
        return None
    return Clause("order", action="cover", parts=(covered, replace(cover, is_second=True)))


def action_of(verb: Token) -> str:
    """The action of a verb in any of its forms."""
    return str(next(verb.tags[t] for t in (Tag.VERB, Tag.GERUND, Tag.PARTICIPLE) if verb.has(t)))


def mode_of(action: str) -> Mode:
    stops = (Tag.PAIR,) if action in _PAIRING else ()
    return Mode(action in MOVING or action.startswith("put "), action in _STACKING, stops)


def complement(c: Cursor, action: str, verb: Token) -> tuple[Chain, ...] | None:
    """What follows a verb. The destination may come first: "put on the mat the red cube"."""
    mode = mode_of(action)
    if action == "point":
        c.take_value(Tag.LINK, "to", "at", "towards", "on")
        if shown := c.attempt(_where_it_is):
            return (shown,)
    if c.peek(Tag.DET, ahead=1) and action in ("put", "move", "pick", "take"):
        c.take(Tag.COMMA)
    if (only := c.peek(Tag.HEDGE)) and c.peek(Tag.DET, Tag.NUMBER, Tag.COLOUR, ahead=only.length):
        c.take_value(Tag.HEDGE, "only")
    particle = c.peek(Tag.PARTICLE)
    is_particle = particle and not c.link() and c.peek(Tag.DET, Tag.EVERY, Tag.NUMBER, ahead=1)
    before: tuple[Modifier, ...] = ()
    if particle and (is_particle or (particle.key in ("down", "away") and starts_noun(c, 1))):
        before = (Modifier("particle", c.advance(particle).text, particle.tags[Tag.PARTICLE]),)
    if mode.stacks and (layers := c.attempt(_only_layers, mode)):
        return layers
    if " " in verb.text and action in _STACKING:  # "Build a tower of ...".
        c.take(Tag.OF, Tag.WITH) or c.take_value(Tag.LINK, "from")
    hedge = c.longest()  # "... and place directly behind the cup".
    is_adverb = hedge.has(Tag.HEDGE) and hedge.key.endswith("ly") and c.link(hedge.length)
    listed = None if is_adverb else c.attempt(parts, mode)
    if listed is None:
        before += modifiers(c, replace(mode, stops=(Tag.WITH, Tag.OF) * mode.stacks), IMPLIED)
        has_noun = c.take(Tag.OF, Tag.WITH) if mode.stacks else c.peek(Tag.DET) and before
        listed = (c.attempt(parts, mode) if has_noun else None) or (Chain(IMPLIED),)
    *others, last = listed
    if before and before[0].kind == "particle":
        return (*others, replace(last, modifiers=(before[0], *last.modifiers, *before[1:])))
    return (*others, last.plus(*before))


def _implied(c: Cursor, mode: Mode) -> tuple[Chain, ...]:
    return (Chain(IMPLIED, modifiers(c, mode, IMPLIED)),)


def _only_layers(c: Cursor, mode: Mode) -> tuple[Chain, ...] | None:
    listed = _implied(c, mode)
    return listed if any(each.kind == "layer" for each in listed[0].modifiers[:1]) else None


def _where_it_is(c: Cursor) -> Chain | None:
    """The thing of "show me where the cup is"."""
    shown = noun(c) if c.take_value(Tag.WHAT, "place") else None
    return Chain(shown) if shown and c.take(Tag.COPULA) and ends_phrase(c) else None


def parts(c: Cursor, mode: Mode, *, is_subject: bool = False) -> tuple[Chain, ...] | None:
    """A list of chains: "A, B and C in the bin", or "A on B and C on D"."""
    if not (first := chain(c, mode)):
        return None
    listed = [first]
    while following := c.attempt(_next_part, mode, listed[-1], is_subject):
        listed.append(following)
    return tuple(listed)


def _next_part(c: Cursor, mode: Mode, previous: Chain, is_subject: bool) -> Chain | None:
    start = c.at
    is_second = Tag.PAIR in mode.stops and c.take(Tag.PAIR) is not None
    c.skip(Tag.COMMA)
    if not is_second:
        c.take_longest(
            Tag.AND,
            Tag.PLUS,
            *[Tag.THEN] * (not previous.has_place and (mode.moves or mode.stacks)),
        )
    if c.lexicon.adjectives_follow and c.word(-1).has(Tag.AND):
        c.take(Tag.OF)  # "A besoin de A et de B".
    is_counted = c.peek(Tag.NUMBER) and (
        previous.head.thing.count or previous.head.thing.any_will_do
    )
    is_noun = c.word().has(Tag.UNSUPPORTED) and bool(c.peek(Tag.LINK, Tag.AND, Tag.COMMA, ahead=1))
    is_noun = is_noun and mode.moves and not previous.has_place  # "The nut and screw in the bin".
    if (c.at == start and not is_counted) or (starts_clause(c) and not is_noun) or c.peek(Tag.NOT):
        return None
    is_comma = c.word(-1).has(Tag.COMMA)
    if (
        not (found := chain(c, mode))
        or found.head.kind == "viewer"
        or (found.head.thing.pronoun and previous.modifiers)
    ):
        return None
    is_next_subject = c.peek(*PREDICATES) and not is_subject
    is_afterthought = c.peek(Tag.TOO, Tag.INSTEAD) and previous.has_place
    is_listed = (mode.moves or mode.stacks) and (
        found.head.thing.article or found.head.thing.colours
    )
    is_aside = is_comma and not (is_listed or c.peek(Tag.COMMA, Tag.AND) or found.modifiers)
    if (
        is_next_subject
        or is_afterthought
        or (is_aside and not found.head.thing.count and not is_subject)
    ):
        return None
    return replace(found, is_second=is_second)


def verb_last(c: Cursor) -> Clause | None:
    """An order that ends with its verb, as in German: "den Ball in die Kiste legen"."""
    mode = Mode(moves=True, stops=(Tag.VERB,))
    with c.looking_ahead():
        if c.peek(Tag.VERB) or not any(each.has(Tag.VERB) for _, each in c.clause_ahead()):
            return None
    verbs = [each.tags[Tag.VERB] for _, each in c.clause_ahead() if each.has(Tag.VERB)]
    mode = replace(mode_of(verbs[0]), stops=(*mode_of(verbs[0]).stops, Tag.VERB))
    before = () if starts_noun(c) else modifiers(c, mode, IMPLIED)
    c.skip(Tag.COMMA)
    *others, last = c.attempt(parts, mode) or (Chain(IMPLIED),)
    if not (verb := c.take(Tag.VERB)):
        return None
    c.skip(Tag.HELPER)
    last = last.plus(*before)
    return Clause("order", action=verb.tags[Tag.VERB], parts=(*others, last))
