"""Parses a chain: a noun phrase, and the modifiers that follow it."""

from dataclasses import dataclass, field, replace
from typing import Any

from edge_vla_common.types.description import Description
from edge_vla_reasoning.interpreters.grammar.cursor import Cursor
from edge_vla_reasoning.interpreters.grammar.descriptions import describe, lacks_noun
from edge_vla_reasoning.interpreters.grammar.free_clauses import free_clause
from edge_vla_reasoning.interpreters.grammar.locations import location, measure, nearest, turn
from edge_vla_reasoning.interpreters.grammar.nouns import ends_phrase, noun, written
from edge_vla_reasoning.interpreters.grammar.syntax import Chain, Modifier, Noun
from edge_vla_reasoning.interpreters.grammar.tags import Tag
from edge_vla_reasoning.interpreters.grammar.words import printed_text, starts_name, starts_noun
from edge_vla_reasoning.refusals import not_understood

PREDICATES = (Tag.COPULA, Tag.GOES, Tag.NEEDS, Tag.MUST_NOT, Tag.STAYS)
"""The verbs that make a clause of the noun before them."""

_MAX_MODIFIERS = 20
_ONE_LANDMARK = ("to", "at", "on", "in", "from", "above", "place_of")
_INVERSE = {"on": "under", "in": "under", "above": "below", "below": "above", "under": "on"}
_INVERSE |= {"left_of": "right_of", "right_of": "left_of", "around": "among", "near": "near"}
_INVERSE |= {"in_front_of": "behind", "behind": "in_front_of", "touching": "touching"}


@dataclass(frozen=True)
class Mode:
    """What the verb expects of a chain.

    Attributes:
        moves: A destination.
        stacks: Layers may be given: "with the red one on top".
        stops: Words that end the chain, since the verb reads them.
    """

    moves: bool = False
    stacks: bool = False
    stops: tuple[Tag, ...] = ()


@dataclass
class _Progress:
    """The part of a chain that has been read."""

    mode: Mode
    head: Noun
    found: list[Modifier] = field(default_factory=list)

    @property
    def last(self) -> Modifier:
        return self.found[-1] if self.found else Modifier("trait", nouns=(self.head,))

    @property
    def last_noun(self) -> Noun:
        return (self.last.nouns or (self.head,))[-1]

    @property
    def has_place(self) -> bool:
        return any(each.is_place for each in self.found)

    @property
    def needs_place(self) -> bool:
        return self.mode.moves and not self.has_place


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
    progress = _Progress(mode, head)
    while found := c.attempt(_modifier, progress, opens_clause and not progress.found):
        progress.found.append(found)
        if len(progress.found) > _MAX_MODIFIERS:
            raise not_understood("That sentence is too long for me.")
    return tuple(progress.found)


def starts_clause(c: Cursor) -> bool:
    """Whether the words after an "and" or a comma start with a verb, or otherwise cannot go on."""
    starters = (Tag.VERB, Tag.UNSUPPORTED, Tag.OPENER, Tag.EXISTS, Tag.KEEP, Tag.HALT, Tag.SHUN)
    token = c.longest()
    if is_labelled(c) or (token.has(Tag.HEDGE) and not c.peek(Tag.VERB, ahead=token.length)):
        return False
    is_adjective = token.has(Tag.STATE, Tag.SIDE, Tag.ORDINAL) and starts_name(c, token.length)
    return (
        token.has(*starters, Tag.SAME, Tag.REMARK, Tag.ROLE, Tag.WISH, Tag.REASON)
        and not is_adjective
    )


def is_labelled(c: Cursor) -> bool:
    """Whether "bin" is the noun of "bin A", and not the verb of "bin the ball"."""
    is_object = c.peek(Tag.DET, Tag.IT, Tag.EVERY, ahead=1) and c.word(1).text != "A"
    return c.word().has(Tag.FORM) and c.word().has(Tag.VERB) and not is_object


def _rejected_noun(c: Cursor) -> Modifier | None:
    """The "not A but" of "not A but B"."""
    start = c.at
    if not (c.take(Tag.NOT) and c.peek(Tag.DET) and (rejected := noun(c))):
        return None
    words = c.since(start)
    is_replaced = c.skip(Tag.COMMA, Tag.BUT) and c.peek(Tag.DET)
    return Modifier("except", words, "first", (rejected,)) if is_replaced else None


def _modifier(c: Cursor, progress: _Progress, opens_clause: bool) -> Modifier | None:
    """One modifier, with whatever joins it to the chain."""
    start = c.at
    if progress.mode.stacks and (layer := c.attempt(_layer, progress)):
        return layer
    joiner: Any = "comma" if c.skip(Tag.COMMA) else ""
    if c.peek(*progress.mode.stops) or c.longest().has(
        Tag.NEVER, Tag.PROVISO, Tag.CORRECTION, Tag.REMARK, Tag.NEEDS
    ):
        return None
    if not c.peek(Tag.EXCEPT) and (word := c.take_longest(Tag.AND, Tag.BUT)):
        joiner = "but" if word.has(Tag.BUT) else "and"
        c.take(Tag.TOO)
    is_subject = progress.head.thing.pronoun and not (progress.found or opens_clause)
    is_seen = c.longest().has(Tag.EXISTS) and c.word().key in ("you", "you'll")
    if (is_subject and c.peek(Tag.WITH)) or (is_seen and not c.longest().has(Tag.WANTED)):
        return None  # "It has ...", "... you will see ...".
    if c.peek(Tag.ASKING) and c.peek(Tag.GERUND, ahead=1):  # "Tidy up by putting ...".
        return None
    if c.word().has(Tag.QUOTED) or (joiner and starts_clause(c) and not c.link()):
        return None
    start = c.at
    if progress.last.nouns and progress.last_noun.opens_clause and not joiner:
        opens_clause = bool(c.take(Tag.WHAT) or c.peek(Tag.COPULA, Tag.WITH, Tag.WRITTEN))
    relative = c.take_longest(Tag.RELATIVE) if not c.peek(Tag.WANTED) else None
    continues = joiner in ("and", "but") and progress.last.is_bound
    is_bound = bool(relative) or opens_clause or continues
    copula = c.take(Tag.COPULA) if is_bound else None
    is_result = not is_bound and not c.peek(Tag.SLIGHT) and c.take(Tag.RESULTING) is not None
    found = c.attempt(_predicate, progress, joiner, is_bound, bool(copula))
    if found is None:
        is_pronoun = relative is not None and relative.has(Tag.DET) and joiner and not copula
        if (
            is_result
            or is_pronoun
            or (
                joiner in ("and", "but")
                and not (relative or copula or (continues and c.peek(Tag.SPATIAL, Tag.LINK)))
            )
        ):
            return None
        c.at = start
        is_clause = bool(relative or copula or opens_clause)
        needs_place = progress.needs_place
        if not (
            found := free_clause(c, progress.last_noun, is_clause, needs_place, progress.has_place)
        ):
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


def _predicate(
    c: Cursor, progress: _Progress, joiner: str, is_bound: bool, has_copula: bool
) -> Modifier | None:
    """What a modifier says, after any "that is"."""
    if c.longest().has(Tag.SLIGHT) and c.longest().length > 1:
        return measure(c)
    if c.take(Tag.WANTED):
        return Modifier("trait", value="wanted")
    if manner := c.take_longest(Tag.MANNER):
        return (
            None
            if is_bound and not progress.mode.stacks and manner.tags[Tag.MANNER] != "together"
            else Modifier("manner", value=manner.tags[Tag.MANNER])
        )
    _skip_hedges(c, progress)
    if found := c.attempt(_exception, progress, joiner, is_bound):
        return found
    if (
        state := c.longest().has(Tag.STATE)
        and (is_bound or c.longest().length > 1 or c.peek(Tag.UNMOVED))
    ) and not starts_name(c, c.longest().length):
        return (
            Modifier("trait", nouns=(Noun(replace(describe([c.advance(c.longest())]), text="")),))
            if state
            else None
        )
    for rule in (_completed_rank, _second_landmark, _same_colour, _former_place, _with, _says):
        if found := c.attempt(rule, progress, joiner):
            return found
    has_measure = any(each.kind == "measure" for each in progress.found)
    if not (has_measure and joiner) and (found := c.attempt(turn) or c.attempt(measure)):
        return None if joiner and c.peek(Tag.VERB) else found  # "... and slightly move it".
    if found := c.attempt(_located, progress, is_bound):
        return found
    if not is_bound and not joiner and (particle := c.take(Tag.PARTICLE)):
        return Modifier("particle", value=particle.tags[Tag.PARTICLE])
    return _trait(c, progress, joiner, is_bound, has_copula)


def _skip_hedges(c: Cursor, progress: _Progress) -> None:
    """Skip "directly" and "sitting". "Right" and "there" count only before a preposition."""
    while token := c.peek(Tag.HEDGE, Tag.POSTURE, Tag.PARTICIPLE, Tag.THERE, Tag.TOO):
        link = c.link(token.length)
        if token.length < c.longest().length or token.has(Tag.WRITTEN, Tag.LINK):
            return
        if token.tags.get(Tag.HEDGE) == "moving":  # "Further to the left".
            is_hedge = progress.needs_place
        elif token.has(Tag.SIDE):
            is_rest = progress.last_noun.thing.several and link in ("on", "in")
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


def _located(c: Cursor, progress: _Progress, is_bound: bool) -> Modifier | None:
    """A location, with any further landmarks. None if its words are better left in the name."""
    host, word = progress.last_noun, c.word()
    is_vague = not host.thing.has_noun or host.thing.name == "place"
    is_purpose = word.key == "to" and not c.word(1).has(
        Tag.DET, Tag.FORM, Tag.NUMBER, Tag.SIDE, Tag.COLOUR
    )
    is_purpose = is_purpose and c.word(1).text.islower() and len(c.word(1).text) > 1
    if (
        is_purpose
        and (host.thing.any_will_do or host.opens_clause)
        and (is_vague or progress.has_place)
    ):
        return None
    if not (found := location(c)) or found.kind != "relation":
        return found
    landmark = found.nouns[0].thing
    is_worn = host.kind == "person" and found.value == "in"
    is_origin = found.value == "from" and not (
        landmark.article or landmark.form or landmark.pronoun
    )
    if (is_worn or is_origin) and progress.has_place and not is_bound:
        return None
    if found.value in ("closer", "farther") and c.take(Tag.THAN):  # "... than the others".
        rival = noun(c)
        return found if rival and rival.thing.is_rest else None
    while found.value not in _ONE_LANDMARK and (
        more := c.attempt(_next_landmark, found, progress.mode.moves and not is_bound)
    ):
        found = replace(found, nouns=(*found.nouns, more))
    return found


def _next_landmark(c: Cursor, found: Modifier, may_list_objects: bool) -> Noun | None:
    """A landmark after "and", unless it is the next thing to move: "A next to B and C on D"."""
    has_comma = c.skip(Tag.COMMA)
    has_and = c.take_longest(Tag.AND) is not None
    if not (has_comma or has_and) or starts_clause(c) or c.peek(Tag.THERE):
        return None
    with c.looking_ahead():
        is_modifier = location(c) is not None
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


def _second_landmark(c: Cursor, progress: _Progress, joiner: str) -> Modifier | None:
    """The B of "between A on the left and B"."""
    pairs = [each for each in progress.found if each.value == "between"]
    is_open = len(pairs) == 1 and len(pairs[0].nouns) == 1 and not pairs[0].nouns[0].thing.several
    if is_open and joiner == "and" and (landmark := noun(c)):
        return Modifier(
            "relation", value="between", nouns=(landmark,), is_bound=True, completes_rank=True
        )
    return None


def _completed_rank(c: Cursor, progress: _Progress, joiner: str) -> Modifier | None:
    """The "to the cup" of "the nearest cube to the cup", or the "from you" of "third from you"."""
    link = c.link()
    if link not in ("to", "from", "apart_from") or c.longest().has(Tag.EXIT):
        return None
    is_viewer = c.peek(Tag.VIEWER, ahead=c.longest().length) is not None
    for thing in (progress.last_noun.thing, *[progress.head.thing] * is_viewer):
        rank = next((each for each in thing.rankings if each.order in ("inner", "outer")), None)
        if rank and thing.text:
            is_last = sum(bool(token.link) for _, token in c.clause_ahead()) == 1
            if (
                link == "to"
                and not is_viewer
                and (rank.order == "outer" or (progress.needs_place and is_last))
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


def _same_colour(c: Cursor, progress: _Progress, joiner: str) -> Modifier | None:
    if not c.take(Tag.SAME_COLOUR):
        return None
    like = noun(c) if c.take(Tag.AS) else None
    if like and not like.thing.pronoun:
        return Modifier("relation", value="coloured_like", nouns=(like,), is_bound=True)
    return Modifier("trait", nouns=(Noun(Description(text="", matching=True)),))


def _former_place(c: Cursor, progress: _Progress, joiner: str) -> Modifier | None:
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


def _says(c: Cursor, progress: _Progress, joiner: str) -> Modifier | None:
    if not (
        c.take(Tag.WRITTEN)
        and (c.skip(Tag.WRITTEN, Tag.AS, Tag.COLON) or True)
        and (printed := printed_text(c))
    ):
        return None
    c.attempt(_said_of_host, progress)
    return Modifier("says", nouns=(Noun(written(describe([]), printed)),))


def _with(c: Cursor, progress: _Progress, joiner: str) -> Modifier | None:
    """What a thing has or shows, or what lies beside it: "with a cup to its left"."""
    start = c.at
    word = c.take_longest(Tag.WITH, Tag.WITHOUT)
    continues = joiner in ("and", "comma") and (
        progress.last.is_inverse or progress.last.kind == "with"
    )
    if not (word or continues) or c.peek(Tag.GERUND, Tag.TOUCH) or not (inner := noun(c)):
        return None
    is_verbal = c.peek(Tag.TOUCH, Tag.VERB) or inner.thing.text.endswith("ing")
    if word and word.has(Tag.WITHOUT) and is_verbal and not inner.thing.article.startswith("a"):
        return None  # "Without spilling", "ohne den Ball zu bewegen".
    if inner.thing.pronoun or inner.kind in ("viewer", "surface"):
        return None
    is_negated, words = bool(word and word.has(Tag.WITHOUT)), c.since(start)
    if is_negated and progress.head.thing.several and lacks_noun(inner.thing):
        return Modifier("except", nouns=(inner,))  # "The cubes without the red one".
    relation = c.attempt(_said_of_host, progress)
    if (
        not word
        and not relation
        and (not ends_phrase(c) or not progress.has_place or progress.last.is_inverse)
    ):
        return None
    if word and word.tags.get(Tag.WITH) == "holds" and progress.last_noun.kind != "person":
        relation = relation or Modifier("relation", value="in")
    host, thing = progress.last_noun, inner.thing
    is_object = bool(thing.form) and not (thing.is_card or host.thing.is_card)
    is_shown = thing.is_card or thing.is_written or thing.shows_symbol
    lies_on = is_object or (host.kind in ("furniture", "flat") and not is_shown)
    if host.kind == "surface" and thing.is_rest:  # "On the table with the other cup".
        return Modifier("relation", value="near", nouns=(inner,))
    if relation and relation.value == "around" and not thing.several:  # "One on either side".
        inner = replace(inner, thing=replace(thing, several=True, count=2))
    if relation is None and is_object and host.kind in ("furniture", "flat", "vessel"):
        relation = Modifier("relation", value="in")
    if relation and (relation.value != "on" or lies_on or "top" in relation.words):
        return Modifier(
            "relation",
            value=_INVERSE[relation.value],
            nouns=(inner,),
            viewpoint=relation.viewpoint,
            is_bound=True,
            is_negated=is_negated,
            is_inverse=True,
        )
    return Modifier(
        "with", words if word else f"and {words}", nouns=(inner,), is_negated=is_negated
    )


def _said_of_host(c: Cursor, progress: _Progress) -> Modifier | None:
    """The "on it" of "with a star on it", unless the chain needs it as its destination."""
    start = c.at
    while not c.peek(Tag.SIDE, Tag.LINK) and c.take(Tag.HEDGE, Tag.POSTURE, Tag.MARKED):
        pass
    found = location(c)
    if not found or found.value not in _INVERSE or found.kind != "relation":
        return None
    is_needed = progress.needs_place and c.peek(Tag.FULL_STOP, Tag.THEN, Tag.AND)
    is_host = found.nouns[0].thing.pronoun in ("it", "them")
    return replace(found, words=c.since(start)) if is_host and not is_needed else None


def _exception(c: Cursor, progress: _Progress, joiner: str, is_bound: bool) -> Modifier | None:
    """What is not meant: "except the ball", "not the red one", "not in the bin"."""
    is_set = progress.head.thing.several
    word = c.take_longest(Tag.EXCEPT, Tag.NOT, Tag.NOR)
    is_spared = word.has(Tag.EXCEPT) if word else joiner == "but"
    if is_set and is_spared and (count := c.attempt(_spared_count)):
        return Modifier("except", amount=count)
    if word is None and not (joiner == "but" and is_set and c.peek(Tag.DET)):
        return None
    value = word.tags.get(Tag.EXCEPT, "not") if word else ""
    _skip_hedges(c, progress)
    if word and (
        found := c.attempt(_with, progress, "") or c.attempt(_located, progress, is_bound)
    ):
        if value == "instead" and found.kind == "relation":
            return Modifier("except", value="target", nouns=found.nouns)
        return (
            None
            if found.kind == "direction"
            else replace(found, is_negated=not found.is_negated, is_motion=False)
        )
    nouns: list[Noun] = []
    while excluded := c.attempt(_excluded_noun, progress, bool(nouns)):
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


def _excluded_noun(c: Cursor, progress: _Progress, is_further: bool) -> Noun | None:
    """A noun of a list of exceptions. After "and", it is one only if a set is meant."""
    if not is_further:
        return noun(c)
    has_comma = c.skip(Tag.COMMA)
    if c.take(Tag.NOR) or c.take_value(Tag.CONDITION, "or"):
        c.take_value(Tag.LINK, "on", "in", "to")
        return noun(c)
    has_and = c.take(Tag.AND)
    if not ((has_and or has_comma) and progress.head.thing.several) or starts_clause(c):
        return None
    found = noun(c)
    is_next_object = progress.has_place and c.peek(Tag.LINK)
    return None if is_next_object or c.peek(*PREDICATES) else found


def _trait(
    c: Cursor, progress: _Progress, joiner: str, is_bound: bool, has_copula: bool
) -> Modifier | None:
    """Another description of the same thing: "that is red", or ", the one on the left"."""
    is_apposition = joiner == "comma" and not is_bound
    if not (is_bound or is_apposition) or not starts_noun(c) or not (found := noun(c)):
        return None
    thing = found.thing
    if thing.pronoun or found.kind == "viewer" or c.peek(Tag.GOES, Tag.NEEDS, Tag.TOO):
        return None
    if thing.name == "orange" and not thing.article:  # "That is orange".
        thing = replace(thing, name="", colours=("orange",), noun_omitted=True)
        found = Noun(thing)
    if is_apposition:
        hosts = (progress.head.thing, progress.last_noun.thing)
        is_other = bool(thing.colours) and all(each.colours or each.several for each in hosts)
        is_moved = progress.mode.moves and c.peek(Tag.LINK) and (thing.colours or thing.rankings)
        is_side = thing.rankings and thing.article.lower() in ("my", "your")
        fits = lacks_noun(thing) and thing.article and not (thing.count or thing.is_rest or is_side)
        is_subject = c.peek(Tag.COPULA) is not None
        return (
            Modifier("trait", value="apposition", nouns=(found,))
            if fits and not (is_other or is_moved or is_subject)
            else None
        )
    is_predicate = has_copula or (c.peek(Tag.COPULA) and c.lexicon.verb_may_end_clause)
    is_predicate = is_predicate or (joiner == "and" and not thing.article and not thing.has_noun)
    is_named = thing.article and not progress.last_noun.thing.name
    is_checkable = not thing.name or is_named or (thing.form and not thing.has_clause)
    return (
        Modifier("trait", nouns=(found,)) if is_predicate and is_checkable and thing.text else None
    )


def _layer(c: Cursor, progress: _Progress) -> Modifier | None:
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
    continues = progress.last.kind == "layer" and not layer and ends_phrase(c)
    value = "bottom" if first else "middle"
    return Modifier("layer", c.since(start), value, (found,)) if first or continues else None
