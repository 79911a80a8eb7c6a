"""Parses a noun phrase, up to the first modifier that follows its noun.

Names are not in the lexicon. A name is a run of words that have no other job where they stand.
"""

import re
from dataclasses import replace
from fractions import Fraction
from typing import Any

from edge_vla_common.types.description import Description
from edge_vla_reasoning.interpreters.grammar import descriptions
from edge_vla_reasoning.interpreters.grammar.arithmetic import expression, number
from edge_vla_reasoning.interpreters.grammar.cursor import Cursor
from edge_vla_reasoning.interpreters.grammar.descriptions import describe, is_noun
from edge_vla_reasoning.interpreters.grammar.syntax import Noun
from edge_vla_reasoning.interpreters.grammar.tags import PUNCTUATION, Tag
from edge_vla_reasoning.interpreters.grammar.tokens import Token, join_tokens
from edge_vla_reasoning.interpreters.grammar.words import (
    noun_words,
    printed_text,
    starts_name,
    starts_noun,
)
from edge_vla_reasoning.refusals import doubt, not_understood, prohibited

_MAX_COUNT = 99


def noun(c: Cursor) -> Noun | None:
    """The noun phrase here. Several rules try the same place, so the result is kept."""
    start = c.at
    if start not in c.nouns:
        found = c.attempt(_pronoun) or c.attempt(_headless) or c.attempt(_described)
        c.nouns[start] = found, c.at
    found, c.at = c.nouns[start]
    return found  # type: ignore[no-any-return]


def viewer(c: Cursor) -> Noun | None:
    """A person or the robot. Only some relations ask for one: "the robot" may also be a toy."""
    token = c.peek(Tag.VIEWER)
    if token is None or (token.length > 1 and starts_name(c, token.length)):
        return None
    return Noun(Description(text=c.advance(token).text), "viewer", token.tags[Tag.VIEWER])


def _pronoun(c: Cursor) -> Noun | None:
    if c.peek(Tag.RESULT, ahead=1):  # "The answer to 2 + 2".
        return None
    if not c.word().has(Tag.DET) and (person := viewer(c)):
        return person
    if not (token := c.take(Tag.RECIPROCAL, Tag.IT)):
        return None
    if token.has(Tag.RECIPROCAL):
        return Noun(Description(text=token.text), "reciprocal")
    is_elliptic = (
        token.tags.get(Tag.DET) == ""
        and c.peek(Tag.OF, Tag.RELATIVE)
        and not c.peek(Tag.NUMBER, ahead=1)
    )
    if (token.has(Tag.DET) or token.length > 1) and (starts_name(c) or is_elliptic):
        return None
    pronoun: Any = token.tags[Tag.IT] or "it"
    if pronoun == "them":
        c.take(Tag.EVERY)
    return Noun(Description(text=pronoun, pronoun=pronoun))


def _headless(c: Cursor) -> Noun | None:
    """A relative pronoun that is its own noun. The cursor stays on it, for the clause to read."""
    if not (token := c.peek(Tag.WHAT)) or c.peek(Tag.RESULT):
        return None
    with c.looking_ahead(token.length):
        value, end = expression(c), c.at + 1
        equals = c.take_value(Tag.COMPARE, "=") or c.take(Tag.COPULA)
        is_set = value is None and bool(equals) and c.peek(Tag.EXTREME, Tag.NEAREST) is None
        is_set = is_set and c.link() in ("", "in", "on")
    if value and equals:  # "What 3 plus 4 equals".
        c.at = end
        return Noun(describe([value]))
    name = token.tags[Tag.WHAT]
    return Noun(Description(text=name or "something", name=name, several=is_set), opens_clause=True)


def _described(c: Cursor) -> Noun | None:
    start = c.at
    quantity, article = _quantity(c)
    if quantity and not c.peek(Tag.RELATIVE) and (pronoun := c.attempt(_pronoun)):  # "One of them".
        quantity = {} if quantity == {"several": True} else quantity
        return Noun(replace(pronoun.thing, text=c.since(start), **quantity))
    lead, begin = c.since(start), c.at
    if c.take_value(Tag.WRITTEN, "noun") and (printed := printed_text(c)):
        return Noun(replace(written(describe([]), printed), text=c.since(begin), **quantity))
    c.at = begin
    words, count = noun_words(c, has_article=c.at > start)
    if words[1:] and words[0].has(Tag.REST) and words[1].key in ("way", "direction"):
        raise doubt(f'Which way is "{c.since(start)}"? Give the direction, or the angle.')
    if article and _is_lid(c, words):
        words = [Token(words[0].text)]
    is_elliptic = article and (c.peek(Tag.OF, Tag.RELATIVE) and c.lexicon.adjectives_follow)
    if not (words or is_elliptic or quantity.keys() - {"any_will_do"} or "is_rest" in quantity):
        return None
    if count:
        quantity |= _counted(count)
    if article and article.tags[Tag.DET] == "some" and words and _is_plural(c, words):
        with c.looking_ahead(start - c.at):
            is_lead_in = _follows_lead_in(c)
        if not is_lead_in:
            raise not_understood(f'How many is "{c.since(start)}"? Give a number, or say "all".')
    if "share" in quantity and words and not _is_plural(c, words) and c.lexicon.language == "en":
        raise not_understood(f'I can take "{lead}" only several things.')
    found = _with_quantity(c, words, quantity, article, lead)
    found = c.attempt(_with_of, found, start) or found
    return replace(found, opens_clause=bool(article and article.tags[Tag.DET] == "which"))


def _is_lid(c: Cursor, words: list[Token]) -> bool:
    """Whether "the top" is a thing, as in "put the top on the jar", and no layer or side."""
    is_moved = c.link() in ("on", "in", "from") or c.peek(Tag.PARTICLE)
    is_object = c.word(-3).has(Tag.VERB, Tag.PARTICLE) and c.word(-1).key == "top"
    has_stack = any(c.word(index - c.at).has(Tag.STACK) for index in range(len(c.words)))
    return bool(len(words) == 1 and is_object and is_moved and not has_stack)


def _quantity(c: Cursor) -> tuple[dict[str, Any], Token | None]:
    """Read the determiners. Return the fields that they set, and the article."""
    quantity: dict[str, Any] = {}
    article = None
    while not c.word().has(Tag.QUOTED):
        with c.looking_ahead():
            value = expression(c)
        if value and value.length > 1 and not c.peek(Tag.NUMBER):
            break  # "Half of six".
        if c.word().key in ("only", "just", "exactly") and c.peek(Tag.NUMBER, ahead=1):
            c.at += c.word(-1).has(Tag.WITH)  # "With only one cube beside it".
        if c.peek(Tag.FEW) and _follows_lead_in(c):  # "There are a few cubes".
            c.take(Tag.FEW)
            quantity["several"] = True
            continue
        if c.peek(Tag.FEW):
            raise not_understood(f'How many is "{c.longest().text}"? Give a number, or say "all".')
        if c.longest().has(Tag.THING) and c.longest().has(Tag.EVERY, Tag.REST):
            break  # "Everything", "the rest".
        if share := c.take(Tag.SHARE):
            quantity |= {"several": True, "any_will_do": True}
            quantity["share"] = Fraction(share.tags[Tag.SHARE])
        elif every := c.take(Tag.EVERY):
            quantity |= {"each": True} if every.tags[Tag.EVERY] == "each" else {}
            quantity |= {"count": 2} if every.tags[Tag.EVERY] == "both" else {}
            quantity["several"] = True
            if spared := c.attempt(_all_but):
                quantity |= {"all_but": spared, "any_will_do": True}
        elif c.take(Tag.ANY):
            quantity |= {"any_will_do": True, "several": False}
        elif count := c.attempt(_count, article is not None):
            is_definite = bool(article or quantity.get("several"))
            if "count" not in quantity and "share" not in quantity and "all_but" not in quantity:
                is_chosen = quantity.get("any_will_do") and not article  # "Any two".
                quantity |= {"any_will_do": not is_definite or bool(is_chosen)}
                if not (article and quantity.get("several") is False):  # "Either of the two".
                    quantity |= {"count": count * (count > 1 or not article), "several": count > 1}
                else:
                    quantity["any_will_do"] = True
        elif not article and (article := c.attempt(_article)):
            kind = article.tags[Tag.DET]
            quantity |= {"any_will_do": True} if kind in ("a", "some", "another") else {}
            quantity |= {"is_rest": True} if kind == "another" else {}
            if kind != "another":
                continue
        else:
            break
        if c.take(Tag.MORE):
            quantity["is_rest"] = True
        if not article and c.peek(Tag.DET, Tag.IT, ahead=1):
            c.take(Tag.OF)
    return quantity, article


def _follows_lead_in(c: Cursor) -> bool:
    """Whether words like "there are" end here, and no later order means the whole set."""
    is_introduced = any(
        each.length == back and each.tags.get(Tag.EXISTS) == ""
        for back in (1, 2, 3)
        for each in c.entries(-back)
    )
    later = [c.word(ahead) for ahead in range(len(c.words) - c.at)]
    return is_introduced and not any(each.tags.get(Tag.IT) == "them" for each in later)


def _article(c: Cursor) -> Token | None:
    """An article. With no noun after it, "a" is a letter and "that" starts a clause."""
    token = c.take(Tag.DET)
    is_other = (
        token
        and (len(token.text) == 1 or token.has(Tag.RELATIVE))
        and not (starts_noun(c) or (starts_name(c) and not c.peek(Tag.NEEDS, Tag.TRAILER)))
    )
    return None if is_other and not (token and c.lexicon.verb_may_end_clause) else token


def _all_but(c: Cursor) -> int | None:
    spared = c.take(Tag.BUT, Tag.EXCEPT) and number(c)
    return int(spared) if spared else None


def _count(c: Cursor, has_article: bool) -> int | None:
    """A number that counts things, unlike those of "the 4 card", "12 V" and "2 x 3"."""
    with c.looking_ahead():
        whole = expression(c)
    if not c.longest().has(Tag.NUMBER):  # "Two-digit".
        return None
    start, value = c.at, number(c)
    if not (value and whole and whole.length == c.at - start and value.denominator == 1):
        return None
    if value > _MAX_COUNT or c.peek(Tag.UNIT, Tag.ANGLE) or c.words[start].has(Tag.DET):
        return None
    if (c.word().key in ("x", "\u00d7", "*") and starts_name(c, 1)) or c.word().key in (
        "pcs",
        "pc",
    ):
        c.at += 1
        return int(value)
    if c.peek(Tag.MORE) or (
        c.peek(Tag.OF) and c.peek(Tag.DET, Tag.IT, ahead=1) and not has_article
    ):
        return int(value)
    with c.looking_ahead():
        words, _ = noun_words(c, has_article=True)
    if not words or (has_article and value == 1 and not any(map(is_noun, words))):
        is_elliptic = c.word(start - c.at - 1).has(Tag.IT) or c.word(start - c.at - 2).has(
            Tag.EXISTS
        )
        is_fronted = c.word(start - c.at - 1).has(Tag.IT) or c.peek(
            Tag.FULL_STOP, ahead=start - c.at - 3
        )
        return int(value) if has_article and is_elliptic and is_fronted else None  # "Of the two".
    if descriptions.is_letter(words[0]) and words[0].text.isupper() and len(words) > 1:
        return None if value > 1 and not _is_plural(c, words) else int(value)
    shows_it = len(words) == 1 and words[0].has(Tag.CARD) and (has_article or value > 1)
    is_plural = _is_plural(c, words) or words[-1].has(Tag.FORM) * c.lexicon.verb_may_end_clause
    return int(value) if is_plural or not (shows_it or (has_article and value > 1)) else None


def _counted(count: int) -> dict[str, Any]:
    return {"count": count, "several": count > 1, "any_will_do": True}


def _is_plural(c: Cursor, words: list[Token]) -> bool:
    return any(each.has(Tag.PLURAL) for each in words) or _looks_plural(c, words)


def _looks_plural(c: Cursor, words: list[Token]) -> bool:
    """Whether the noun ends like a plural. A name with a capital, as of a brand, does not."""
    nouns = [each for each in words if is_noun(each) and not each.has(Tag.CODE, Tag.QUOTED)]
    text = nouns[0 if c.lexicon.adjectives_follow else -1].text if nouns else ""
    is_name = text.istitle() and not all(each.text.istitle() for each in c.words[:2])
    return descriptions.singular(text.lower()) != text.lower() and not is_name


def _with_quantity(
    c: Cursor, words: list[Token], quantity: dict[str, Any], article: Token | None, lead: str
) -> Noun:
    thing = describe(words)
    is_counted = words and words[0].has(Tag.NUMBER) and not lead and words[-1].has(Tag.PLURAL)
    if is_counted and thing.number == 0:
        raise prohibited(f'"{thing.text}" tells me what not to do')
    if is_counted and thing.number_tests:
        raise not_understood(f'How many is "{thing.text}"? Give a number, or say "all".')
    several = (
        any(each.has(Tag.PLURAL, Tag.EVERY) for each in words)
        and not any(
            each.has(Tag.PLURAL) and each is not words[-1] and not words[-1].tags
            for each in words[-2:]
        )
    ) or (c.lexicon.adjectives_follow and any(each.has(Tag.PLURAL) for each in words))
    several = several or any(t.tags.get(Tag.PLURAL_AFTER) == lead.lower() for t in words)
    fields = {"several": several, "may_be_plural": not several and _looks_plural(c, words)}
    fields |= quantity | ({"may_be_plural": False} if "several" in quantity else {})
    if any(each.tags.get(Tag.THING) == "any" for each in words):
        fields["any_will_do"] = True
    is_article = article is not None and lead.startswith(article.text)
    said = lead.removeprefix(article.text) if article and is_article else lead
    thing = replace(
        thing,
        text=f"{said} {thing.text}".strip() or lead,
        article=article.text if article and is_article else "",
        **fields,  # type: ignore[arg-type]
    )
    if several and not thing.several:  # "One of the cubes".
        thing = replace(thing, name=descriptions.as_one(thing).name)
    if article and article.tags[Tag.DET] in ("robot", "picture"):  # "Your left cube".
        viewed = (replace(each, viewpoint=article.tags[Tag.DET]) for each in thing.rankings)
        thing = replace(thing, rankings=tuple(viewed))
    elif c.viewpoint != "picture":
        viewed = (replace(each, viewpoint=c.viewpoint) for each in thing.rankings)
        thing = replace(thing, rankings=tuple(viewed))
    is_own = bool(article and article.tags[Tag.DET] == "its") and bool(thing.form or thing.is_mat)
    nouns = [each for each in words if is_noun(each)]
    head = nouns[0 if c.lexicon.adjectives_follow else -1] if nouns else Token("")
    return Noun(replace(thing, matching=True) if is_own else thing, _kind(head, thing))


def _kind(head: Token, thing: Description) -> Any:
    """The `Noun.kind` that a phrase's noun gives it."""
    for tag, kind in ((Tag.TABLE, "surface"), (Tag.PERSON, "person"), (Tag.GROUP, "group")):
        if head.has(tag):
            return kind
    is_container = (thing.carrier or thing).form == "container"
    return head.tags.get(
        Tag.SUPPORT, "vessel" if is_container else "flat" * thing.is_mat or "thing"
    )


def _with_of(c: Cursor, outer: Noun, start: int) -> Noun | None:
    """The noun with an "of" phrase: a choice, a group, a picture's subject, or more of its name."""
    begin, thing = c.at, outer.thing
    is_formation = c.peek(Tag.SPATIAL, ahead=-1) is not None  # "The triangle of cubes".
    if c.peek(Tag.SAME_COLOUR, Tag.FOR) or not c.take_longest(Tag.OF) or outer.kind == "surface":
        return None
    is_zone = c.peek(Tag.SIDE, Tag.SIDE_NOUN, ahead=int(c.word().has(Tag.DET)))
    if (is_zone and c.lexicon.language != "en") or not (inner := noun(c)):
        return None
    if inner.kind in ("surface", "viewer") or thing.text.lower().endswith("contents"):
        return None
    is_source = inner.thing.article and (inner.kind != "thing" or inner.thing.form) and thing.name
    if is_source and c.lexicon.language != "en" and not (inner.thing.several or thing.is_card):
        return None
    other, text = inner.thing, c.since(start).removeprefix(thing.article).strip()
    if other.each and descriptions.lacks_noun(thing) and not thing.article:
        raise doubt(f'Which kinds are in "{text}"? List them, as in "a nut and a screw".')
    is_set = other.several or other.may_be_plural or other.pronoun == "them"
    is_count = not other.name and not other.is_card and bool(other.count or other.number)
    if outer.kind == "group" and is_count and not other.colours:  # "The group of three".
        count = other.count or int(other.number or 0)
        return Noun(replace(thing, text=text, name="", count=count, several=True), "group")
    is_member = (thing.form or thing.colours) and not thing.is_card and outer.kind == "thing"
    if is_member and ((is_count and other.article) or (inner.kind == "group" and not other.form)):
        # "The left cube of the two" says no more, unless a clause describes the two.
        return replace(outer, is_partitive=True) if is_count and ends_phrase(c) else None
    if (
        (outer.kind == "group" or (is_formation and other.form))
        and is_set
        and (other.form or not thing.name.endswith("pair"))
    ):
        count = other.count or 2 * thing.name.endswith("pair")
        group = replace(descriptions.merged(other, replace(thing, name="")), count=count)
        group = replace(group, any_will_do=group.any_will_do or bool(count and thing.any_will_do))
        return Noun(replace(group, text=text, article=thing.article, several=True), "group")
    if other.is_stack and (thing.rankings or not thing.name):  # "The top of the stack".
        return replace(outer, thing=replace(thing, noun_omitted=False))
    if is_set and (descriptions.lacks_noun(thing) or descriptions.is_same_kind(thing, other)):
        member = other if thing.several else descriptions.as_one(other)
        chosen = replace(descriptions.merged(thing, member), text=text, pronoun=other.pronoun)
        return Noun(chosen, inner.kind, is_partitive=True)
    if thing.is_rest and thing.several and not thing.name:  # "The rest of the fruit".
        return Noun(replace(descriptions.merged(thing, other), text=text))
    if thing.is_card:
        return Noun(replace(showing(thing, other), text=text))
    named = descriptions.with_tail(thing, c.since(begin))
    kind: Any = "thing" if outer.kind == "group" else outer.kind
    kind = (
        "group" if inner.kind == "group" and other.form else kind
    )  # "The tip of the row of cubes".
    return Noun(replace(named, text=text, is_stack=thing.is_stack and bool(other.form)), kind)


def showing(card: Description, shown: Description) -> Description:
    """A card with its picture. In "the picture of a ball", the ball is not the entity's shape."""
    return descriptions.merged(card, replace(shown, form="", only_form=False, is_mat=False))


def written(thing: Description, printed: list[Token]) -> Description:
    """The thing with a text on it. On a card, a single number or letter is a symbol."""
    text = join_tokens(printed)
    if len(printed) == 1 and not thing.name and not re.match(r"0\d", text):
        if printed[0].has(Tag.NUMBER):
            return replace(thing, number=Fraction(printed[0].tags[Tag.NUMBER]))
        if descriptions.is_letter(printed[0]):
            return replace(thing, letter=text.lower())
    return descriptions.with_print(thing, text)


def ends_phrase(c: Cursor, ahead: int = 0) -> bool:
    """Whether punctuation or a word between clauses comes next."""
    return c.peek(*PUNCTUATION, Tag.AND, Tag.THEN, Tag.BUT, ahead=ahead) is not None
