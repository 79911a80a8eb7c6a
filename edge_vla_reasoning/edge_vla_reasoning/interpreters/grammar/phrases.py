"""Parses one noun phrase into a `Description`.

Each attribute that can be measured, such as a colour, a number or a rank, gets its own field. The
remaining words become the name, which a recognition model compares with each entity's picture.
"""

import re
from collections.abc import Sequence
from dataclasses import replace
from fractions import Fraction
from itertools import takewhile
from typing import Any

from edge_vla_common.types.description import Description, NumberTest, Ranking
from edge_vla_reasoning.interpreters.grammar.tokens import Tag, Token, join_tokens
from edge_vla_reasoning.refusals import not_understood, unreadable
from edge_vla_reasoning.spelling import fold

Phrase = Sequence[tuple[str, Token]]
"""The tokens of a noun phrase, each with its role in ``clause.lark``."""

_ADVERB = re.compile(r"[a-z]{4,}[^f]ly")  # Words in "-ly", except nouns in "-fly".
# Words that set a flag of the description, and are left out of its name.
_MARKERS = (
    *(Tag.CARD, Tag.WRITTEN, Tag.NUMERAL, Tag.LETTER, Tag.THING, Tag.SIDE_NOUN),
    *(Tag.ANY, Tag.EVERY, Tag.MATCHING),
)
# Words that can be checked against an entity without a recognition model.
_CHECKABLE = (
    *_MARKERS,
    *(Tag.COLOUR, Tag.SIDE, Tag.EXTREME, Tag.ORDINAL, Tag.PROPERTY, Tag.COMPARE, Tag.NUMBER),
)


def is_side(phrase: Phrase) -> bool:
    """Whether a phrase only names a part of the table, such as "the top left corner"."""
    words = [token for role, token in phrase if role == "WORD"]
    return any(word.has(Tag.SIDE) for word in words) and all(
        word.has(Tag.SIDE, Tag.SIDE_NOUN) for word in words
    )


def is_adverb(token: Token) -> bool:
    """Whether a token that no lexicon knows looks like an English adverb."""
    return not token.tags and _ADVERB.fullmatch(token.text.lower()) is not None


def describe_phrase(phrase: Phrase) -> Description:
    """Parse a noun phrase. Raise ``NOT_UNDERSTOOD`` if a word cannot be interpreted."""
    if phrase[0][0] == "IT":
        pronoun: Any = phrase[0][1].tags.get(Tag.IT) or "it"
        return Description(text=pronoun, pronoun=pronoun)
    if phrase[0][0] == "DET":
        phrase = phrase[1:]
    head, tail = _split_head(phrase)
    head = [Token(t.text) if _is_part_of_name(head, i) else t for i, t in enumerate(head)]
    if _card_is_part_of_name(phrase):
        head[0] = Token(head[0].text)
    carrier, head = _take_carrier(head)
    description = Description(text=join_tokens(token for _, token in phrase), carrier=carrier)
    description, head = _take_count(description, head)
    description, head = _take_numbers(description, head, bool(tail))
    description, head = _take_rankings(description, head)

    def has(tag: Tag) -> bool:
        return any(token.has(tag) for token in head)

    words = [token for token in head if not token.has(*_MARKERS, Tag.COLOUR, Tag.AND)]
    colours = [token for token in head if token.has(Tag.COLOUR)]
    if len(head) == 1 and colours and colours[0].tags[Tag.COLOUR] == "orange":
        words, colours = colours, []  # "Orange" on its own names the fruit, not the colour.
    if has(Tag.WRITTEN) and colours and not words:
        words, colours = colours, []
    words_before_link = takewhile(lambda each: each[0] == "WORD", phrase)
    names_a_card = any(
        token.has(Tag.CARD) for _, token in words_before_link
    )  # In "the picture of a ball", "ball" is what the card shows, not the entity's shape.
    forms = [token for token in words if token.has(Tag.FORM) and not names_a_card]
    others = [token for token in words if token not in forms]
    letter = ""
    if len(others) == 1 and not tail and _is_letter(others[0]):
        letter, words, others = fold(others[0].text), forms, []
    if not letter and not words:
        letter = "".join(token.tags.get(Tag.LETTER, "") for token in head)
    if len(words) > 1 and is_adverb(words[-1]):
        raise unreadable(words[-1].text)
    if has(Tag.LETTER_STEP):
        raise not_understood(f'I cannot work out "{description.text}".')
    if has(Tag.LETTER) and not letter and not words:
        words = others = [token for token in head if token.has(Tag.LETTER)]
    if tail:  # Keep a generic noun in the name if a tail follows it: "something to drink".
        words = [token for token in head if token in words or token.has(Tag.THING)]
    return replace(
        description,
        name=join_tokens([*words, *tail]).lower(),
        has_clause=bool(tail),
        clues=_clues(head, tail),
        colours=tuple(token.tags[Tag.COLOUR] for token in colours),
        form=forms[-1].tags[Tag.FORM] if forms else "",
        only_form=len(forms) == 1 and not others and not tail,
        is_card=has(Tag.CARD) and not forms,
        is_written=has(Tag.WRITTEN) and bool(others),
        is_number=description.is_number or has(Tag.NUMERAL),
        letter=letter,
        any_will_do=has(Tag.ANY),
        matching=has(Tag.MATCHING),
        noun_omitted=description.text.lower().endswith(" one"),
        is_rest=has(Tag.REST),
        is_mat=len(words) == 1 and words[0].has(Tag.MAT) and not tail,
        is_stack=len(words) == 1 and words[0].has(Tag.STACK) and not (tail or has(Tag.CARD)),
    )


def _take_count(description: Description, head: list[Token]) -> tuple[Description, list[Token]]:
    """Set ``several`` and ``count``, as for "two cubes". "Any of the cubes" selects only one."""
    plural = any(token.has(Tag.PLURAL) for token in head)
    if plural and head[0].has(Tag.NUMBER) and head[0].tags[Tag.NUMBER].isdigit():
        return replace(description, several=True, count=int(head[0].tags[Tag.NUMBER])), head[1:]
    several = plural or any(token.has(Tag.EVERY) for token in head)
    return replace(description, several=several and not any(t.has(Tag.ANY) for t in head)), head


def _clues(head: Sequence[Token], tail: Sequence[Token]) -> tuple[str, ...]:
    """The words of a hint, as in "what a rabbit eats". Entities that they name do not match."""
    words = [fold(word) for token in tail for word in token.text.split()]
    if not tail or not (tail[0].has(Tag.RELATIVE) or tail[0].link == "to"):
        return ()
    if any(token.has(Tag.CARD, Tag.WITH, Tag.NUMBER) for token in (*head, *tail)):
        return ()
    if any(token.has(Tag.FORM, Tag.PERSON) for token in head):
        return ()  # Not for shapes or people: "the box that holds apples" may look like apples.
    return () if {"is", "like", "resembles"} & set(words) else tuple(words[1:])


def _is_part_of_name(head: Sequence[Token], index: int) -> bool:
    """Whether a colour, number or side word is part of the name, and so is not an attribute.

    A "blue eyed" cat is not blue, a "four leaf" clover shows no 4, a "first aid" kit is not the
    first, and an arrow "pointing left" may lie on the right.
    """
    token, rest = head[index], head[index + 1 :]
    if token.has(Tag.COLOUR, Tag.NUMBER) and _is_participle(rest):
        return True
    if token.has(Tag.NUMBER, Tag.ORDINAL) and token.text.isalpha() and index == 0:
        return len(rest) > 1 and not any(t.tags for t in rest) and not rest[-1].text.endswith("s")
    previous_word = head[index - 1].text.lower() if index else ""
    return token.has(Tag.SIDE) and previous_word in ("pointing", "facing")


def _take_carrier(head: list[Token]) -> tuple[Description | None, list[Token]]:
    """Split off the *carrier*, the object with the text: "can" in "the can that says cola"."""
    split_index = next((i for i, token in enumerate(head[:-1]) if token.has(Tag.WRITTEN)), 0)
    nouns = [token for token in head[:split_index] if not token.has(*_CHECKABLE)]
    if not nouns:
        return None, head
    rest = [token for i, token in enumerate(head) if i >= split_index or token.has(*_CHECKABLE)]
    if all(token.has(Tag.PERSON) for token in nouns):  # Drop "man" in "the man named Bob".
        return None, rest
    return describe_phrase([("WORD", token) for token in nouns]), rest


def _is_participle(rest: Sequence[Token]) -> bool:
    return len(rest) > 1 and not rest[0].tags and rest[0].text.lower().endswith("ed")


def _is_letter(token: Token) -> bool:
    return len(token.text) == 1 and token.text.isalpha()


def _card_is_part_of_name(phrase: Phrase) -> bool:
    """Whether "picture" or "photo" starts a compound noun, as in "picture frame"."""
    head = [token for _, token in phrase]
    return len(head) == 2 and head[0].text.lower() in ("picture", "photo") and not head[1].tags


def _split_head(phrase: Phrase) -> tuple[list[Token], list[Token]]:
    """Split a phrase into a *head*, parsed for attributes, and a *tail*, left to the model.

    In "the girl with a green scarf" the girl is not green, so the scarf is the tail. In "the card
    with a red fox" and "the cube that is red", all the words are in the head.
    """
    split_index = next(
        (i for i, (role, _) in enumerate(phrase) if role in ("INNER", "RELATIVE")), None
    )
    if split_index is None:
        return [token for role, token in phrase if role == "WORD"], []
    head = [token for role, token in phrase[:split_index] if role == "WORD"]
    rest = phrase[split_index + 1 :]
    words = [token for role, token in rest if role == "WORD"]
    head_is_generic = all(token.has(*_CHECKABLE) for token in head) and (
        phrase[split_index][0] == "INNER"
        and not phrase[split_index][1].text.lower().startswith(("for", "para"))
    )
    shown_on_card = any(token.has(Tag.CARD, Tag.WRITTEN) for token in head)
    checkable = all(token.has(*_CHECKABLE) or _is_letter(token) for token in words)
    shown_on_solid = (  # Read "box with a cat" as "cat box", unless the cat has attributes.
        phrase[split_index][1].has(Tag.WITH)
        and head[-1].has(Tag.FORM)
        and all(token.has(*_CHECKABLE, Tag.FORM) for token in head)
        and not any(token.has(Tag.COLOUR, Tag.FORM, Tag.EXTREME, Tag.SIDE) for token in words)
    )
    gives_printed_text = bool(words) and words[0].has(Tag.WRITTEN)
    if words and (
        checkable or shown_on_solid or gives_printed_text or (head_is_generic and shown_on_card)
    ):
        inner_head, tail = _split_head(rest)
        return head + inner_head, tail
    return head, [token for _, token in phrase[split_index:]]


def _take_numbers(
    description: Description, head: list[Token], has_tail: bool
) -> tuple[Description, list[Token]]:
    """Move the number and any conditions on it, such as "even", into the description."""
    tests, numbers, rest = [], [], []
    remaining = iter(head)
    for token in remaining:
        if token.has(Tag.PROPERTY) and _is_about_numbers(head):
            tests.append(NumberTest(token.tags[Tag.PROPERTY]))
        elif token.has(Tag.COMPARE):
            tests.append(
                NumberTest(token.tags[Tag.COMPARE], _operand(token, next(remaining, None)))
            )
        elif token.link == "between":
            first, _, second = (next(remaining, None) for _ in range(3))
            low, high = sorted((_operand(token, first), _operand(token, second)))
            tests += [NumberTest(">", low), NumberTest("<", high)]
        elif token.has(Tag.NUMBER) and not _is_pronoun_one(token, head, has_tail):
            numbers.append(token)
        else:
            rest.append(token)
    if len(numbers) > 1:
        raise not_understood(f'I cannot work out "{description.text}".')
    number = Fraction(numbers[0].tags[Tag.NUMBER]) if numbers else None
    return replace(
        description, number=number, number_tests=tuple(tests), is_number=bool(tests)
    ), rest


def _is_about_numbers(head: Sequence[Token]) -> bool:
    return all(token.has(*_CHECKABLE) or token.has(Tag.LINK, Tag.AND) for token in head)


def _operand(comparison: Token, token: Token | None) -> Fraction:
    if token is None or not token.has(Tag.NUMBER):
        raise not_understood(f'I can use "{comparison.text}" only with a number.')
    return Fraction(token.tags[Tag.NUMBER])


def _is_pronoun_one(token: Token, head: Sequence[Token], has_tail: bool) -> bool:
    """Whether "one" is a pronoun ("the red one"), and not a number ("the number one")."""
    if not token.has(Tag.THING):
        return False
    index = next(i for i, each in enumerate(head) if each is token)
    if index > 0:
        return not head[index - 1].has(Tag.NUMERAL, Tag.CARD)
    return has_tail or (len(head) > 1 and not (len(head) == 2 and head[1].has(Tag.CARD)))


def _take_rankings(description: Description, head: list[Token]) -> tuple[Description, list[Token]]:
    """Move superlatives, sides and an ordinal from the head into the description."""
    orders = [token.tags.get(Tag.EXTREME) or token.tags.get(Tag.SIDE) for token in head]
    rankings = [Ranking(order) for order in orders if order]
    rest = [token for token, order in zip(head, orders, strict=True) if not order]
    ordinal = next((token for token in rest if token.has(Tag.ORDINAL)), None)
    if ordinal is None:
        return replace(description, rankings=tuple(rankings)), rest
    rest.remove(ordinal)
    position = int(ordinal.tags[Tag.ORDINAL])
    if not rankings:
        return replace(description, ordinal=position), rest
    # Attach the ordinal to the next ranking ("second largest"), or else to the previous one.
    before = sum(map(bool, orders[: head.index(ordinal)]))
    counted_ranking = rankings.pop(min(before, len(rankings) - 1))
    return replace(
        description, rankings=(*rankings, Ranking(counted_ranking.order, position))
    ), rest
