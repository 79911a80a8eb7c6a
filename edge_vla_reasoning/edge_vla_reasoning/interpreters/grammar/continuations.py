"""Joins a modifier to the one before it, where either is incomplete without the other."""

from dataclasses import replace

from edge_vla_common.types.description import Description
from edge_vla_reasoning.interpreters.grammar.chain_state import ChainState
from edge_vla_reasoning.interpreters.grammar.descriptions import lacks_noun
from edge_vla_reasoning.interpreters.grammar.syntax import Modifier, Noun, Zone

_IN_DEPTH = ("above", "below", "behind", "in_front_of")
_TABLE = Noun(Description(text="table"), "surface")
_ANYWHERE = Modifier(
    "surface", "anywhere", "on", (_TABLE,), place_words="the table", is_motion=True
)


def with_next(state: ChainState, found: Modifier) -> list[Modifier]:
    """The chain's modifiers once another has been read."""
    said, last = list(state.found), state.last
    if found.kind != "relation":
        return [*said, found]
    if found.place_words == "anywhere":  # The table serves for "anywhere but in the bin".
        return [*said, _ANYWHERE, found]
    found = _with_orange_as_colour(found)
    landmark = found.nouns[0]
    if landmark.kind == "viewer" and found.value == "from" and last.kind == "zone" and last.zone:
        is_opposite = last.zone.part == "other_side"
        zone = Zone(("back",), "side", is_absolute=True) if is_opposite else last.zone
        if {"front", "back"} & set(zone.sides):  # "The far side from you".
            return [*said[:-1], replace(last, zone=zone, viewpoint=landmark.viewpoint)]
    if state.mode.moves or not said:
        return [*said, found]
    is_named = last.kind == "relation" and not (last.is_inverse or last.nouns[0].thing.pronoun)
    if is_named and landmark.thing.pronoun == "it" and found.is_negated:  # "But not touching it".
        return [*said, Modifier("unchecked", found.words, joiner="but", is_bound=True)]
    if is_named and landmark.thing.pronoun == "it" and found.joiner in ("and", "but"):
        return [*said, replace(found, nouns=last.nouns)]  # "Near the cup and behind it".
    index = len(said) - 1 - (last.kind == "measure" and len(said) > 1)
    side, joiner = said[index], [*said, found][index + 1].joiner
    is_side = side.kind == "zone" and side.value == "to" and joiner == "and"
    if is_side and found.value in _IN_DEPTH and side.zone in (Zone(("left",)), Zone(("right",))):
        value = f"{side.zone.sides[0]}_of"  # "To the left and behind the cup".
        said[index] = replace(side, kind="relation", value=value, zone=None, nouns=found.nouns)
    return [*said, found]


def _with_orange_as_colour(found: Modifier) -> Modifier:
    """Beside a bare colour, "orange" is one too: "between the orange and the blue"."""
    things = [each.thing for each in found.nouns]
    if not any(lacks_noun(each) and each.text.lower() in each.colours for each in things):
        return found
    nouns = (
        replace(each, thing=replace(each.thing, name="", colours=("orange",), noun_omitted=True))
        if each.thing.name == "orange"
        else each
        for each in found.nouns
    )
    return replace(found, nouns=tuple(nouns))
