"""Turns the words of a noun phrase into a `Description`, and combines descriptions.

Each attribute that can be measured, such as a colour, a number or a rank, gets its own field. The
remaining words become the name, which a recognition model compares with each entity's picture.
"""

import re
from collections.abc import Callable, Sequence
from dataclasses import fields, replace
from fractions import Fraction
from typing import Any

from edge_vla_common.types.description import Description, NumberTest, Ranking
from edge_vla_reasoning.interpreters.grammar.tags import Tag
from edge_vla_reasoning.interpreters.grammar.tokens import Token, join_tokens
from edge_vla_reasoning.refusals import not_understood

ATTRIBUTES = (
    *(Tag.COLOUR, Tag.SHADE, Tag.SIDE, Tag.EXTREME, Tag.NEAREST, Tag.ORDINAL, Tag.STATE),
    *(Tag.MATCHING, Tag.REST, Tag.PROPERTY, Tag.COMPARE, Tag.MARKED, Tag.AND, Tag.UNCHECKED),
)
"""The words of a noun phrase that are no noun, and that need no recognition model."""

_GENERIC = (Tag.CARD, Tag.NUMERAL, Tag.LETTER, Tag.THING)
_RANKED = {"nearest": "inner", "farthest": "outer"}
_DIGIT_CODE = re.compile(r"[0-9]+([-/x][0-9]+)+|0[0-9]+|[0-9]{3,}")
_BLOCKS = {"cube", "block", "box"}  # People use these for one another.
_PARTS = ("edge", "end", "side", "corner", "border", "rim", "tip", "apex")
_QUANTITY = ("any_will_do", "several", "may_be_plural", "count", "share", "all_but", "each")
_BLANK = Description(text="")


def describe(words: Sequence[Token]) -> Description:
    """The description that the words give. They include no determiner and no quantity."""
    text = join_tokens(words)
    words = [
        Token(t.text, glue=t.glue) if _is_in_name(words, i) else t for i, t in enumerate(words)
    ]
    if coded := _with_code(words):
        return replace(coded, text=text)

    def values(tag: Tag) -> tuple[Any, ...]:
        return tuple(token.tags[tag] for token in words if token.has(tag))

    names = [token for token in words if not token.has(*ATTRIBUTES, *_GENERIC, Tag.NUMBER)]
    colours = values(Tag.COLOUR)
    if not names and colours[-1:] == ("orange",) and _ends_in_fruit(words):
        names, colours = [words[-1]], colours[:-1]
    if names and words[-1].has(Tag.THING) and words[-1].has(Tag.CATEGORY):  # "Puzzle piece".
        names.append(words[-1])
    forms = [token for token in names if token.has(Tag.FORM) and not values(Tag.CARD)]
    others = [token for token in names if token not in forms]
    letter = "".join(values(Tag.LETTER)) if not names else ""
    if len(others) == 1 and is_letter(others[0]):
        letter, names, others = others[0].text.lower(), forms, []
    elif not (names or letter):
        names = others = [token for token in words if token.has(Tag.LETTER)]
    numbers = [t for t in words if t.has(Tag.NUMBER) and not t.has(Tag.THING, Tag.COMPARE)]
    if len(numbers) > 1:
        raise not_understood(f'I cannot work out "{text}".')
    tests = [NumberTest(each) for each in values(Tag.PROPERTY)]
    tests += [
        NumberTest(t.tags[Tag.COMPARE], Fraction(t.tags[Tag.NUMBER]))
        for t in words
        if t.has(Tag.COMPARE)
    ]
    rankings, ordinal = _rankings(words)
    is_alone = len(names) == 1 and not values(Tag.CARD)
    return Description(
        text=text,
        name=" ".join(token.text for token in names).lower(),
        qualities=tuple(
            t.text.lower() for t in names if t.has(Tag.ADJECTIVE) and not t.has(Tag.FORM)
        )
        * (len(names) > 1),
        colours=colours,
        form=forms[-1].tags[Tag.FORM] if forms else "",
        only_form=len(forms) == 1 and not others,
        is_card=bool(values(Tag.CARD)),
        is_raised="raised" in values(Tag.THING) and not names,
        is_number=bool(tests or values(Tag.NUMERAL)),
        number=Fraction(numbers[0].tags[Tag.NUMBER]) if numbers else None,
        letter=letter,
        number_tests=tuple(tests),
        rankings=rankings,
        ordinal=ordinal,
        states=values(Tag.STATE),
        excluded=tuple(  # "Non-red".
            Description(text=each, colours=(each,), several=True, noun_omitted=True)
            for each in values(Tag.NOT)
        ),
        unchecked=tuple(token.text for token in words if token.has(Tag.UNCHECKED)),
        matching=bool(values(Tag.MATCHING)),
        noun_omitted="one" in values(Tag.THING) or not (names or any(map(is_noun, words))),
        is_rest=bool(values(Tag.REST)),
        is_mat=len(names) == 1 and names[0].has(Tag.MAT),
        is_stack=is_alone and names[0].has(Tag.STACK),
    )


def is_noun(token: Token) -> bool:
    return token.has(Tag.THING) or not token.has(*ATTRIBUTES, Tag.ADJECTIVE)


def is_letter(token: Token) -> bool:
    return len(token.text) == 1 and token.text.isalpha()


def _ends_in_fruit(words: Sequence[Token]) -> bool:
    """Whether "orange" is the noun of its phrase."""
    return words[-1].has(Tag.COLOUR) and not any(t.has(*_GENERIC, Tag.AND) for t in words)


def _is_in_name(words: Sequence[Token], index: int) -> bool:
    """Whether a word that looks like an attribute is part of the name.

    A "blue eyed" cat is not blue, a "four leaf" clover shows no 4, a "first aid" kit is not the
    first, a "picture frame" is no card, and an "odd sock" shows no number.
    """
    token, rest = words[index], words[index + 1 :]
    plain = [each for each in words if not each.tags or each.has(Tag.FORM)]
    if token.has(Tag.COLOUR, Tag.NUMBER) and len(rest) > 1 and rest[0].has(Tag.PARTICIPLE):
        return bool(rest[0].tags[Tag.PARTICIPLE] == "compound")
    if token.has(Tag.NUMBER) and token.text.isalpha() and not token.has(Tag.THING):
        return index == 0 and len(rest) > 1 and not any(each.tags for each in rest)
    if token.has(Tag.SHADE):
        return not any(each.has(Tag.COLOUR) for each in words[max(index - 1, 0) : index + 2])
    if token.has(Tag.CARD):
        return bool(rest) and not rest[-1].tags and len(rest[-1].text) > 1
    return token.has(Tag.PROPERTY, Tag.NUMERAL) and any(len(t.text) > 1 for t in rest if t in plain)


def _with_code(words: Sequence[Token]) -> Description | None:
    """The description of a phrase with a code in it, such as "M6 box" or "bin A", or else None."""
    marks = [i for i, t in enumerate(words) if t.has(Tag.CODE) or _may_be_code(t)]
    nouns = [
        i
        for i, t in enumerate(words)
        if i not in marks and is_noun(t) and not t.has(Tag.CARD, Tag.NUMERAL, Tag.LETTER)
    ]
    if not marks:
        return None
    first, last = words[marks[0]], words[marks[-1]]
    is_plain = not any(words[i].has(Tag.CODE) for i in marks)
    if is_plain:
        if (
            not nouns
            or len(marks) > 1
            or all(words[i].has(Tag.THING) for i in nouns[-1:]) * (marks[0] < nouns[-1])
        ):
            return None
        if marks[0] < nouns[0]:  # "The 4 cube" and "the K block" show a symbol.
            is_container = words[nouns[-1]].tags.get(Tag.FORM) == "container"
            if not (is_container or _DIGIT_CODE.fullmatch(first.text)):
                return None
        elif words[marks[0] - 1] is words[max(i for i in nouns if i < marks[0])]:
            before = words[marks[0] - 1]  # "Kit B" is all printed, and "bin B" is not.
            if not (before.has(Tag.FORM, Tag.THING) or len(last.text) > 2):
                marks, nouns = [marks[0] - 1, *marks], [i for i in nouns if i != marks[0] - 1]
    code = " ".join(
        words[i].tags[Tag.NUMBER]
        if words[i].text.isalpha() and words[i].has(Tag.NUMBER)
        else words[i].text
        for i in marks
    )
    rest = describe([t for i, t in enumerate(words) if i not in marks and not t.has(Tag.NUMERAL)])
    if not nouns:
        return replace(rest, name=code.lower(), noun_omitted=False)
    return with_print(rest, code)


def _may_be_code(token: Token) -> bool:
    if token.has(Tag.THING, Tag.COMPARE):
        return False
    is_number = token.has(Tag.NUMBER) and re.fullmatch(r"[-\w/]+", token.text) is not None
    return is_number or is_letter(token)


def _rankings(words: Sequence[Token]) -> tuple[tuple[Ranking, ...], int]:
    """The superlatives and sides. An ordinal counts in the next of them, or else stands alone."""
    orders: list[Any] = [
        t.tags.get(Tag.EXTREME) or t.tags.get(Tag.SIDE) or _RANKED.get(t.tags.get(Tag.NEAREST, ""))
        for t in words
    ]
    rankings = [Ranking(order) for order in orders if order]
    index = next((i for i, token in enumerate(words) if token.has(Tag.ORDINAL)), None)
    position = 0 if index is None else int(words[index].tags[Tag.ORDINAL])
    if not rankings or position == 0:
        return tuple(rankings), position
    counted = rankings.pop(min(sum(map(bool, orders[:index])), len(rankings) - 1))
    return (*rankings, Ranking(counted.order, max(position, 1))), 0


def with_print(thing: Description, printed: str) -> Description:
    """The thing with this text on it. Its own noun becomes the carrier."""
    carrier = thing.carrier
    if thing.name and not thing.is_written:
        carrier = with_noun_of(Description(text=thing.name), thing)
    name = f"{thing.name} {printed}" if thing.is_written else printed
    blank = with_noun_of(thing, _BLANK)
    return replace(blank, name=name.lower(), is_written=True, carrier=carrier, noun_omitted=False)


def with_tail(thing: Description, tail: str, *, is_quality: bool = False) -> Description:
    """The thing with words after its noun that only a recognition model can judge."""
    if thing.carrier:
        return replace(thing, carrier=with_tail(thing.carrier, tail, is_quality=is_quality))
    noun = thing.name or thing.text.rpartition(" ")[2] * (not thing.shows_symbol)
    return replace(
        thing,
        name=f"{noun} {tail}".lower().strip(),
        qualities=(*thing.qualities, *[tail.lower()] * is_quality),
        has_clause=True,
        only_form=False,
        is_mat=False,
        is_stack=False,
        is_raised=False,
    )


def with_noun_of(thing: Description, other: Description) -> Description:
    """The thing, with the noun of another: "the blue one" after "the red cube"."""
    return replace(
        thing,
        name=other.name,
        qualities=other.qualities,
        has_clause=other.has_clause,
        form=other.form,
        only_form=other.only_form,
        is_written=other.is_written,
        carrier=other.carrier,
        is_mat=other.is_mat,
        is_card=thing.is_card or other.is_card,
        is_number=thing.is_number or other.is_number,
    )


def lacks_noun(thing: Description) -> bool:
    """Whether the phrase leaves its noun to another, as "the blue one" does."""
    return thing.noun_omitted and not thing.has_noun


def is_mere_part(thing: Description) -> bool:
    """Whether a phrase names a part and not its whole, as "the tip" does. No entity is one."""
    return thing.name in _PARTS and bool(thing.article) and not (thing.colours or thing.is_written)


def merged(thing: Description, other: Description) -> Description:
    """What both descriptions say of one thing. Its words and its quantity are the first's."""
    changes: dict[str, Any] = {}
    for each in fields(Description):
        own, new = getattr(thing, each.name), getattr(other, each.name)
        if each.name in (*_QUANTITY, "text", "article", "noun_omitted", "pronoun") or own == new:
            continue
        if isinstance(own, tuple):
            changes[each.name] = (*own, *(value for value in new if value not in own))
        elif own == getattr(_BLANK, each.name):
            changes[each.name] = new
    if thing.name and other.name:
        changes |= _merged_names(thing, other)
    return replace(thing, **changes)


def _merged_names(thing: Description, other: Description) -> dict[str, Any]:
    if other.only_form and is_same_kind(thing, other):
        return {"only_form": thing.only_form}
    if thing.only_form and is_same_kind(thing, other):
        return {"name": other.name, "only_form": False}
    own = set(map(singular, thing.name.split()))
    extra = " ".join(word for word in other.name.split() if singular(word) not in own)
    return {"name": f"{extra} {thing.name}".strip(), "only_form": False}


def is_same_kind(one: Description, other: Description) -> bool:
    """Whether two descriptions have the same noun."""
    if {one.form, other.form} <= _BLOCKS or (one.form == other.form != "" and one.only_form):
        return True
    nouns = [singular(each.name.partition(" with ")[0].rpartition(" ")[2]) for each in (one, other)]
    return nouns[0] == nouns[1] and one.letter == other.letter and one.number == other.number


def singular(noun: str) -> str:
    """The singular of a regular English plural. Any other word is returned as it is."""
    if re.search(r"(ch|sh|x|ss)es$", noun):
        return noun[:-2]
    return re.sub(r"(?<=\w\w[^siu'])s$|(?<=\w[^aeiou]ie)s$", "", noun)


def as_one(thing: Description) -> Description:
    """One member of the set that a description names."""
    is_plain = not (thing.has_clause or thing.is_written)
    quantity = {name: getattr(_BLANK, name) for name in _QUANTITY}
    return replace(thing, name=singular(thing.name) if is_plain else thing.name, **quantity)


def as_plural(thing: Description) -> Description:
    """All things of the kind, which is what a noun means after a verb such as "sort"."""
    return thing if thing.pronoun or thing.count else replace(thing, several=True)


def with_landmarks(thing: Description, change: Callable[[Description], Description]) -> Description:
    """The description with a change made to each of its landmarks, at any depth."""

    def changed(landmark: Description) -> Description:
        return change(with_landmarks(landmark, change))

    anchors = tuple(
        replace(
            each,
            landmark=changed(each.landmark),
            second_landmark=each.second_landmark and changed(each.second_landmark),
        )
        for each in thing.anchors
    )
    return replace(thing, anchors=anchors) if anchors else thing
