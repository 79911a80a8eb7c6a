"""Supplies the noun that a phrase leaves out: "the blue one", "the M6 and M8 boxes"."""

from collections.abc import Sequence
from dataclasses import replace

from edge_vla_common.types.description import Description
from edge_vla_reasoning.interpreters.grammar.descriptions import as_one, lacks_noun, with_noun_of


def like(thing: Description, other: Description) -> Description:
    """A phrase such as "the red one", with another's noun. "The other" gets its colour too."""
    if not lacks_noun(thing) or not other.has_noun or other.pronoun:
        return thing
    named = with_noun_of(thing, other if thing.several else as_one(other))
    is_alike = thing.is_rest or bool(thing.count) or not thing.any_will_do
    return replace(named, colours=thing.colours or other.colours * is_alike)


def with_shared_nouns(things: Sequence[Description]) -> list[Description]:
    """Complete a list that shares a noun: "the red and the blue cube", "bins A and B"."""
    listed = list(things)
    for index, thing in enumerate(listed):
        later = [i for i in range(index + 1, len(listed)) if listed[i].name][:1]
        earlier = [i for i in range(index) if listed[i].has_noun][-1:]
        is_bare = not thing.text.lower().endswith(("one", "ones"))
        if _is_code(thing):
            sources = [i for i in later if not listed[i].article] + earlier * (not thing.article)
            for source in [i for i in sources if listed[i].carrier][:1]:
                listed[index], listed[source] = _with_carrier(thing, listed[source])
        elif lacks_noun(thing) and is_bare and later:
            listed[index], listed[later[0]] = _with_later_noun(thing, listed[later[0]])
        elif lacks_noun(thing) and earlier:
            source_thing = listed[earlier[0]]
            is_set = is_bare and source_thing.several and not (source_thing.count or thing.count)
            listed[index] = like(replace(thing, several=thing.several or is_set), source_thing)
    return listed


def _is_code(thing: Description) -> bool:
    is_symbol = thing.letter or thing.number is not None or any(map(str.isdigit, thing.name))
    return bool(is_symbol) and not (thing.carrier or thing.form or thing.is_card)


def _with_carrier(code: Description, other: Description) -> tuple[Description, Description]:
    """A bare code with the other's carrier. Their shared plural does not make either a set."""
    carrier = as_one(other.carrier or other)
    other = replace(other, carrier=carrier)
    if not (other.count or code.count):
        other = replace(other, several=False, may_be_plural=other.several or other.may_be_plural)
    named = replace(code, name=code.text.split()[-1].lower(), letter="", number=None)
    named = replace(named, is_written=True, carrier=carrier, may_be_plural=other.may_be_plural)
    return replace(named, text=f"{code.text} {carrier.text}"), other


def _with_later_noun(thing: Description, other: Description) -> tuple[Description, Description]:
    """Both of "the red and the blue cubes", which are one cube each."""
    if other.article and not (other.count or thing.count):
        other = as_one(other)
    is_set = other.several and not (other.count or thing.count or thing.any_will_do)
    named = like(replace(thing, several=thing.several or is_set), replace(other, colours=()))
    noun = other.text if named.is_written else named.name
    return replace(named, text=f"{thing.text} {noun}"), other
