"""Parses the modifiers that say what a thing is, has or shows."""

from dataclasses import replace

from edge_vla_common.types.description import Description
from edge_vla_reasoning.interpreters.grammar.chain_state import ChainState, Mode, starts_clause
from edge_vla_reasoning.interpreters.grammar.cursor import Cursor
from edge_vla_reasoning.interpreters.grammar.descriptions import describe, is_same_kind, lacks_noun
from edge_vla_reasoning.interpreters.grammar.locations import location
from edge_vla_reasoning.interpreters.grammar.nouns import ends_phrase, noun, written
from edge_vla_reasoning.interpreters.grammar.syntax import Modifier, Noun
from edge_vla_reasoning.interpreters.grammar.tags import Tag
from edge_vla_reasoning.interpreters.grammar.words import printed_text, starts_noun

INVERSE = {"on": "under", "in": "under", "above": "below", "below": "above", "under": "on"}
INVERSE |= {"left_of": "right_of", "right_of": "left_of", "around": "among", "near": "near"}
INVERSE |= {"in_front_of": "behind", "behind": "in_front_of", "touching": "touching"}


def same_colour(c: Cursor, state: ChainState, joiner: str) -> Modifier | None:
    if not c.take(Tag.SAME_COLOUR):
        return None
    like = noun(c) if c.take(Tag.AS) else None
    if like and not like.thing.pronoun:
        return Modifier("relation", value="coloured_like", nouns=(like,), is_bound=True)
    return Modifier("trait", nouns=(Noun(Description(text="", matching=True)),))


def says(c: Cursor, state: ChainState, joiner: str) -> Modifier | None:
    if not c.take(Tag.WRITTEN):
        return None
    c.skip(Tag.WRITTEN, Tag.AS, Tag.COLON)
    if not (printed := printed_text(c)):
        return None
    c.attempt(_said_of_host, state)
    return Modifier("says", nouns=(Noun(written(describe([]), printed)),))


def with_phrase(c: Cursor, state: ChainState, joiner: str) -> Modifier | None:
    """What a thing has or shows, or what lies beside it: "with a cup to its left"."""
    start = c.at
    word = c.take_longest(Tag.WITH, Tag.WITHOUT)
    continues = joiner in ("and", "comma") and (state.last.is_inverse or state.last.kind == "with")
    if not (word or continues) or c.peek(Tag.GERUND, Tag.TOUCH) or not (inner := noun(c)):
        return None
    is_verbal = c.peek(Tag.TOUCH, Tag.VERB) or inner.thing.text.endswith("ing")
    if word and word.has(Tag.WITHOUT) and is_verbal and not inner.thing.article.startswith("a"):
        return None  # "Without spilling", "ohne den Ball zu bewegen".
    if inner.thing.pronoun or inner.kind in ("viewer", "surface"):
        return None
    is_negated, words = bool(word and word.has(Tag.WITHOUT)), c.since(start)
    if is_negated and state.head.thing.several and lacks_noun(inner.thing):
        return Modifier("except", nouns=(inner,))  # "The cubes without the red one".
    is_stated = word and word.key in (
        "has",
        "have",
    )  # "The cube has a ball behind it" moves nothing.
    relation = c.attempt(_said_of_host, replace(state, mode=Mode()) if is_stated else state)
    if (
        not word
        and not relation
        and (not ends_phrase(c) or not state.has_place or state.last.is_inverse)
    ):
        return None
    if word and word.tags.get(Tag.WITH) == "holds" and state.last_noun.kind != "person":
        relation = relation or Modifier("relation", value="in")
    host, thing = state.last_noun, inner.thing
    is_object = bool(thing.form) and not (thing.is_card or host.thing.is_card)
    is_shown = thing.is_card or thing.is_written or thing.shows_symbol
    lies_on = is_object or (host.kind in ("furniture", "flat") and not is_shown)
    is_alike = is_object and host.kind == "thing" and is_same_kind(host.thing, thing)
    if is_alike and not (relation or state.mode.moves or state.mode.stacks):
        return None  # "The cube with a cube on one side" shows no cube.
    if host.kind == "surface" and thing.is_rest:  # "On the table with the other cup".
        return Modifier("relation", value="near", nouns=(inner,))
    if relation and relation.value == "around" and not thing.several:  # "One on either side".
        inner = replace(inner, thing=replace(thing, several=True, count=2))
    if relation is None and is_object and host.kind in ("furniture", "flat", "vessel"):
        relation = Modifier("relation", value="in")
    if relation and (relation.value != "on" or lies_on or "top" in relation.words):
        return Modifier(
            "relation",
            value=INVERSE[relation.value],
            nouns=(inner,),
            viewpoint=relation.viewpoint,
            is_bound=True,
            is_negated=is_negated,
            is_inverse=True,
        )
    return Modifier(
        "with", words if word else f"and {words}", nouns=(inner,), is_negated=is_negated
    )


def _said_of_host(c: Cursor, state: ChainState) -> Modifier | None:
    """The "on it" of "with a star on it", unless the chain needs it as its destination."""
    start = c.at
    while (c.link(1) or not c.peek(Tag.SIDE)) and not c.link():  # "Right behind it".
        if not c.take(Tag.HEDGE, Tag.POSTURE, Tag.MARKED):
            break
    found = location(c)
    if not found or found.value not in INVERSE or found.kind != "relation":
        return None
    is_needed = state.needs_place and bool(c.peek(Tag.FULL_STOP, Tag.THEN, Tag.AND))
    is_needed = is_needed and not found.value.endswith("_of")
    is_host = found.nouns[0].thing.pronoun in ("it", "them")
    return replace(found, words=c.since(start)) if is_host and not is_needed else None


def trait(
    c: Cursor, state: ChainState, joiner: str, is_bound: bool, has_copula: bool
) -> Modifier | None:
    """Another description of the same thing: "that is red", or ", the one on the left"."""
    is_spoken = c.word().key == "the" and c.word(1).key == "one" and not (joiner or state.found)
    is_spoken = is_spoken and bool(state.head.thing.name)  # "The red cup the one on the tray".
    is_apposition = (joiner == "comma" or is_spoken) and not is_bound
    if not (is_bound or is_apposition) or not starts_noun(c) or not (found := noun(c)):
        return None
    thing = found.thing
    if thing.pronoun or found.kind == "viewer" or c.peek(Tag.GOES, Tag.NEEDS, Tag.TOO):
        return None
    if c.link() == "to" and lacks_noun(thing) and any(r.order == "inner" for r in thing.rankings):
        return None  # "The third closest to ...", which `superlatives` could not read.
    if state.last.is_inverse and thing.colours and (thing.count or thing.number is not None):
        return None  # "With a cup on its left and one blue on the right" lists neighbours.
    if thing.name == "orange" and not thing.article:  # "That is orange".
        thing = replace(thing, name="", colours=("orange",), noun_omitted=True)
        found = Noun(thing)
    if is_apposition:
        hosts = (state.head.thing, state.last_noun.thing)
        is_other = bool(thing.colours) and all(each.colours or each.several for each in hosts)
        is_moved = state.mode.moves and c.peek(Tag.LINK) and (thing.colours or thing.rankings)
        is_side = thing.rankings and thing.article.lower() in ("my", "your")
        fits = lacks_noun(thing) and thing.article and not (thing.count or thing.is_rest or is_side)
        is_subject = c.peek(Tag.COPULA, Tag.STAYS, Tag.MUST_NOT) is not None
        return (
            Modifier("trait", value="apposition", nouns=(found,))
            if fits and not (is_other or is_moved or is_subject)
            else None
        )
    is_predicate = has_copula or (c.peek(Tag.COPULA) and c.lexicon.verb_may_end_clause)
    is_predicate = is_predicate or (joiner == "and" and not thing.article and not thing.has_noun)
    is_named = thing.article and not state.last_noun.thing.name
    is_checkable = not thing.name or is_named or (thing.form and not thing.has_clause)
    return (
        Modifier("trait", nouns=(found,)) if is_predicate and is_checkable and thing.text else None
    )


def stack_layer(c: Cursor, state: ChainState) -> Modifier | None:
    """A thing and its place in a stack. One with no stated place lies above the one before."""
    start = c.at
    c.skip(Tag.COMMA, Tag.COLON, Tag.AND, Tag.THEN, Tag.WITH, Tag.RESULTING)
    first = c.take_value(Tag.LAYER, "start")
    if c.at == start or starts_clause(c) or not (found := noun(c)):
        return None
    c.take(Tag.COPULA, Tag.GOES)
    layer = c.take(Tag.LAYER)
    if layer and not c.peek(Tag.OF):
        return Modifier("layer", c.since(start), layer.tags[Tag.LAYER], (found,))
    continues = state.last.kind == "layer" and not layer and ends_phrase(c)
    value = "bottom" if first else "middle"
    return Modifier("layer", c.since(start), value, (found,)) if first or continues else None
