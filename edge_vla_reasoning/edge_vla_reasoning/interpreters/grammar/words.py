"""Decides which words belong to a noun phrase, and where the phrase ends."""

import re
from dataclasses import replace
from fractions import Fraction

from edge_vla_reasoning.interpreters.grammar.arithmetic import computed_letter, expression, number
from edge_vla_reasoning.interpreters.grammar.cursor import Cursor
from edge_vla_reasoning.interpreters.grammar.descriptions import ATTRIBUTES, is_letter, is_noun
from edge_vla_reasoning.interpreters.grammar.free_clauses import follows_pick
from edge_vla_reasoning.interpreters.grammar.tags import ESSENTIAL, PUNCTUATION, Tag
from edge_vla_reasoning.interpreters.grammar.tokens import Token, join_tokens
from edge_vla_reasoning.refusals import not_understood

_NOUNS = (
    *(Tag.FORM, Tag.CARD, Tag.NUMERAL, Tag.LETTER, Tag.TABLE, Tag.SUPPORT, Tag.STACK, Tag.MAT),
    *(Tag.GROUP, Tag.THING, Tag.PERSON, Tag.PLURAL, Tag.CODE, Tag.CATEGORY, Tag.MARKED),
)
_ADJECTIVES = (
    *(each for each in ATTRIBUTES if each is not Tag.AND),
    Tag.ADJECTIVE,
)
_FUNCTION_WORDS = (
    *ESSENTIAL,
    *PUNCTUATION,
    *(Tag.STRAY, Tag.AND, Tag.BUT, Tag.THEN, Tag.CORRECTION, Tag.NO, Tag.TOO, Tag.INSTEAD),
    *(Tag.DET, Tag.EVERY, Tag.IT, Tag.THERE, Tag.VIEWER, Tag.RECIPROCAL, Tag.WHAT, Tag.RELATIVE),
    *(Tag.WITH, Tag.OF, Tag.FOR, Tag.LINK, Tag.COPULA, Tag.GOES, Tag.SAME_COLOUR, Tag.MANNER),
    *(Tag.PARTICLE, Tag.DIRECTION, Tag.SLIGHT, Tag.SPIN, Tag.TURN, Tag.RESULTING, Tag.REASON),
    *(Tag.SEQUENCE, Tag.AS, Tag.AGAIN, Tag.WANTED, Tag.MUST_NOT, Tag.FEW, Tag.UTMOST),
)
# These may start a name, as in "stop sign", but end one that has its noun.
_AFTER_NOUN = (
    *(Tag.TRAILER, Tag.HEDGE, Tag.POSTURE, Tag.WRITTEN, Tag.NEEDS, Tag.STOOD, Tag.UNMOVED),
    *(Tag.STAYS, Tag.LAYER, Tag.SPATIAL, Tag.NEAREST, Tag.HELPER, Tag.EXISTS, Tag.PAIR, Tag.SHARE),
)
_AFTER_LETTER = (*PUNCTUATION, Tag.LINK, Tag.AND, Tag.THEN, Tag.NEEDS, Tag.GOES, Tag.COPULA)
_PARTICIPLE = re.compile(r"[a-z]{2,}[^e]ed")
_ADVERB = re.compile(r"[a-z]{4,}[^fb]ly")  # Words in "-ly", except "butterfly" and "assembly".
_MAX_WORDS = 12
_NUMBER_TESTS = {"above": ">", "below": "<", "under": "<"}


def starts_name(c: Cursor, ahead: int = 0) -> bool:
    """Whether a word of a noun phrase comes next, once its article has been read."""
    with c.looking_ahead(ahead):
        return _word(c, [], has_article=True) is not None


def continues_name(c: Cursor) -> bool:
    """Whether the next word would belong to a phrase that has its noun already."""
    with c.looking_ahead():
        return _word(c, [Token("noun")], has_article=True) is not None


def starts_noun(c: Cursor, ahead: int = 0) -> bool:
    """Whether a whole noun phrase could start next."""
    starters = (Tag.DET, Tag.IT, Tag.EVERY, Tag.ANY, Tag.SHARE, Tag.VIEWER, Tag.WHAT, Tag.FEW)
    with c.looking_ahead(ahead):
        return bool(c.peek(*starters) or _word(c, [], has_article=False))


def noun_words(c: Cursor, *, has_article: bool) -> tuple[list[Token], int]:
    """The words of a noun phrase after its determiners, and the count of an "x2" after them."""
    words: list[Token] = []
    while len(words) < _MAX_WORDS and (found := c.attempt(_word, words, has_article)):
        words += found
    is_counted = words and c.word().key in ("x", "\u00d7") and c.word(1).text.isdigit()
    if is_counted:
        c.at += 2
    return words, int(c.word(-1).text) if is_counted else 0


def printed_text(c: Cursor) -> list[Token] | None:
    """The text after a word such as "labelled", taken literally."""
    start = c.at
    if c.word().has(Tag.QUOTED):
        while c.word().has(Tag.QUOTED):
            c.advance(c.word())
        return list(c.words[start : c.at])
    if (value := c.attempt(expression)) and not starts_name(c):
        return [value]
    c.at = start
    if c.word().text.isalpha() and c.peek(Tag.FULL_STOP, ahead=1):  # "The card that says no".
        return [c.advance(c.word())]
    while (is_letter(c.word()) and c.at == start) or _is_letter_here(c, has_noun=True):
        c.advance(c.word())
    while not c.peek(*_FUNCTION_WORDS, Tag.NEEDS, Tag.MARKED) or _is_letter_here(c, has_noun=True):
        if c.at > start and (_starts_order(c) or c.peek(Tag.TRAILER)):
            break
        c.advance(c.word())
    return list(c.words[start : c.at]) or None


def distance(c: Cursor) -> Fraction | None:
    """A length with its unit, in metres: "5 cm", "half an inch", "3/8 inch"."""
    value = c.attempt(_amount)
    if value is None or not (unit := c.take(Tag.UNIT)):
        return None
    return value * Fraction(unit.tags[Tag.UNIT])


def _amount(c: Cursor) -> Fraction | None:
    if share := c.take(Tag.SHARE):
        c.take(Tag.DET)
        return Fraction(share.tags[Tag.SHARE])
    if c.take_value(Tag.DET, "a") and not c.peek(Tag.NUMBER):
        return Fraction(1)
    value = number(c)
    if value is not None and c.word().text == "/" and c.word(1).text.isdigit():
        c.at += 1
        return value / (number(c) or 1)
    return value


def _word(c: Cursor, words: list[Token], has_article: bool) -> list[Token] | None:
    """The next word of the phrase, or None if the phrase ends before it."""
    word, has_noun = c.word(), any(map(is_noun, words))
    if word.has(Tag.QUOTED):
        return [replace(c.advance(word), tags={t: "" for t in word.tags if t >= Tag.QUOTED})]
    if found := c.attempt(_number_word, words, has_article) or c.attempt(_joined_colour, words):
        return found
    if word.key == "non" and c.lexicon.language == "en" and c.word(1).has(Tag.COLOUR):
        c.at += 2
        tags = {Tag.MARKED: "", Tag.NOT: c.word(-1).tags[Tag.COLOUR]}
        return [Token(c.since(c.at - 2), tags, word.glue)]
    if c.peek(Tag.LETTER_STEP, Tag.ORDINAL, Tag.LETTER) and (letter := c.attempt(computed_letter)):
        return [Token("letter", {Tag.LETTER: ""}), letter]
    if c.peek(Tag.LETTER_STEP):
        raise not_understood(f'I cannot work out which letter is "{c.longest().text} ...".')
    if (c.longest().has(Tag.NUMBER) and not word.has(Tag.THING)) or (
        c.word().key in ("x", "\u00d7") and has_noun and c.word(1).text.isdigit()
    ):
        return None
    if has_article and not has_noun and _is_phrasal_adjective(c):
        c.at += 2
        return [Token(c.since(c.at - 2), glue=word.glue)]
    if words and not has_noun and (counted := c.attempt(_counted_from, words[-1])):
        return counted
    if word.key == "only" and not words and c.word(-1).has(Tag.WITH):  # "Has only cubes near it".
        return [Token(c.advance(word).text, {Tag.UNCHECKED: ""}, word.glue)]
    is_hue = word.key in ("colour", "color") and bool(words) and words[-1].has(Tag.COLOUR)
    if is_hue or (word.key == "now" and has_article and not words):  # "The now clean spoon".
        return [Token(c.advance(word).text, {Tag.MARKED: ""}, word.glue)]
    if word.has(Tag.OWNS):  # "The cat's toy", but not "the cup's left".
        is_in_name = not c.peek(Tag.SIDE, Tag.LINK, ahead=1) or c.peek(Tag.SIDE_OF, ahead=2)
        if words and is_in_name:
            words[-1] = Token(words[-1].text + c.advance(word).text, glue=words[-1].glue)
            return _word(c, words, has_article) or [Token("", {Tag.MARKED: ""}, "")]
        return None
    after_marker = (has_article and not words) or (bool(words) and words[-1].has(Tag.LETTER))
    if _is_letter_here(c, has_noun=bool(words), after_marker=after_marker):
        return [Token(c.advance(word).text, glue=word.glue)]
    token = c.peek(*_NOUNS, *_ADJECTIVES, *_FUNCTION_WORDS, *(_AFTER_NOUN * has_noun)) or word
    if has_noun and token.has(Tag.REST) and token.has(Tag.VERB):  # "The arm rest".
        token = Token(token.text)
    if token.has(*_NOUNS) and not (has_noun and _ends_name(c, token, words)):
        return [c.advance(token)]
    if token.has(*_ADJECTIVES) and not token.has(Tag.COMPARE, *ESSENTIAL):
        return _adjective(c, token, words)
    if token.has(*_FUNCTION_WORDS, *_NOUNS) or not token.text[0].isalnum():
        return None
    if has_noun and (token.has(*_AFTER_NOUN) or _ends_name(c, token, words)):
        return None
    if not words and not has_article and _starts_order(c):
        return None
    return [_plain(c, c.advance(word))]


def _counted_from(c: Cursor, rank: Token) -> list[Token] | None:
    """The rest of a rank before its noun: "(second) from the left cube"."""
    start = c.at
    if not (follows_pick(c) and c.take_value(Tag.LINK, "from", "to")):
        return None
    has_end = rank.has(Tag.NEAREST) and c.take_value(Tag.VIEWER, "robot")
    has_end = has_end or (rank.has(Tag.ORDINAL) and c.take_value(Tag.DET, ""))
    ahead = int(rank.has(Tag.ORDINAL))
    if not has_end or (ahead and not c.word().has(Tag.SIDE)):
        return None
    form = c.word(ahead + c.word(ahead).has(Tag.COLOUR)).tags.get(Tag.FORM)
    return [Token(c.since(start), {Tag.MARKED: ""})] if form in ("cube", "block") else None


def _is_phrasal_adjective(c: Cursor) -> bool:
    """Whether a verb and its particle start a name: "the cut up apple", "the take away box"."""
    verb, particle = c.word(), c.word(1)
    if not particle.has(Tag.PARTICLE) or verb.has(Tag.ALSO_NOUN, *_NOUNS, *_ADJECTIVES):
        return False
    is_verb = verb.has(Tag.VERB) or bool(_PARTICIPLE.fullmatch(verb.key))
    is_verb = is_verb or (verb.has(Tag.UNSUPPORTED) and particle.key == "up")
    is_name = c.word(2).has(*_NOUNS) or not c.word(2).tags
    return bool(is_verb and is_name and c.lexicon.language == "en")


def _plain(c: Cursor, word: Token) -> Token:
    """A word of a name. An English participle before the noun is a quality, as in "striped"."""
    is_participle = c.lexicon.language == "en" and _PARTICIPLE.fullmatch(word.key)
    if is_participle and not c.peek(*_FUNCTION_WORDS):
        is_compound = word.key in ("eyed", "haired", "handled", "pointed", "sided", "legged")
        return Token(
            word.text, {Tag.ADJECTIVE: "", Tag.PARTICIPLE: "compound" * is_compound}, word.glue
        )
    return Token(word.text, glue=word.glue)


def _adjective(c: Cursor, token: Token, words: list[Token]) -> list[Token] | None:
    """An adjective, unless it stands after the noun and starts a modifier there."""
    has_noun, following = any(map(is_noun, words)), token.length
    previous = words[-1] if words else Token("")
    if has_noun and c.peek(Tag.UNMOVED) and not starts_name(c, following):  # "Keep the mat clear".
        return None
    if (previous.key, token.key) == ("top", "back") and c.link(following):  # "Put the top back on".
        return None
    if previous.key in ("pointing", "facing") or (has_noun and token.key == "top"):
        is_place = c.peek(Tag.SIDE, Tag.SIDE_NOUN, Tag.SIDE_OF, ahead=1)
        return None if is_place else [Token(c.advance(token).text)]
    is_modifier = previous.has(Tag.COLOUR) or (has_noun and c.peek(Tag.SIDE_OF, ahead=following))
    if token.has(Tag.SIDE) and is_modifier and not starts_name(c, following):
        return None
    if token.has(Tag.LINK, Tag.PARTICLE, Tag.DIRECTION) and not starts_name(c, following):
        return None if has_noun or not words or not token.has(Tag.SIDE) else [c.advance(token)]
    may_follow = token.has(Tag.COLOUR, Tag.SHADE, Tag.ADJECTIVE, Tag.REST) or (
        c.lexicon.adjectives_follow and not token.has(Tag.NEAREST)
    )
    is_inside_name = token.has(Tag.EXTREME, Tag.STATE, Tag.MATCHING) and starts_name(c, following)
    is_unknown = not any(each.tags for each in words if is_noun(each))
    if has_noun and not (may_follow or (is_inside_name and is_unknown)):
        return None
    is_unnamed = c.link(following) == "to" or c.peek(Tag.DET, Tag.VIEWER, ahead=following)
    if token.has(Tag.NEAREST) and words and is_unnamed and not previous.has(Tag.ORDINAL):
        return None
    if token.has(Tag.MATCHING):
        return [
            replace(
                c.advance(token), text="matching" * (not token.tags[Tag.MATCHING]) or token.text
            )
        ]
    return [c.advance(token)]


def _ends_name(c: Cursor, token: Token, words: list[Token]) -> bool:
    """Whether a word after the noun starts something else, such as the next order."""
    if token.has(Tag.MARKED):
        return bool(c.peek(Tag.WRITTEN))
    if token.has(Tag.THING) and token.has(Tag.NUMBER, Tag.EVERY):  # "The cube one at ...".
        return any(each.has(Tag.FORM, Tag.THING, Tag.PLURAL) for each in words)
    if c.lexicon.verb_may_end_clause and c.peek(Tag.VERB, Tag.PARTICIPLE, Tag.TOUCH):
        return not token.has(*_NOUNS)
    is_verbal = c.peek(Tag.PARTICIPLE, Tag.GERUND) or token.key.endswith(("ed", "ing"))
    takes_complement: object = c.peek(
        Tag.DET, Tag.IT, Tag.RECIPROCAL, Tag.VIEWER, ahead=token.length
    )
    if is_verbal and not token.has(*_NOUNS) and c.lexicon.language == "en":
        takes_complement = takes_complement or (
            _PARTICIPLE.fullmatch(token.key) and c.peek(Tag.LINK, ahead=1)
        )
        is_participle = c.peek(Tag.PARTICIPLE) and not c.peek(Tag.ALSO_NOUN)
        if (takes_complement and not c.peek(Tag.RELATIVE, ahead=token.length)) or (
            is_participle and not starts_name(c, 1)
        ):
            return True
    return _starts_order(c) or (not token.tags and _ADVERB.fullmatch(token.text) is not None)


def _starts_order(c: Cursor) -> bool:
    """Whether the word here is a verb, and not a noun such as the "set" of "chess set"."""
    if not (verb := c.peek(Tag.VERB, Tag.UNSUPPORTED, Tag.GERUND)):
        return False
    if c.peek(Tag.DET, Tag.IT, Tag.EVERY, ahead=verb.length):
        return not c.peek(Tag.RELATIVE, ahead=verb.length) or not c.word().has(Tag.ALSO_NOUN)
    is_last = (verb.length == 1 and c.peek(*PUNCTUATION, ahead=1)) or c.peek(Tag.SUPPORT, Tag.MAT)
    is_sure = verb.has(Tag.VERB) and not c.word().has(Tag.ALSO_NOUN)
    return is_sure and not (is_last and c.lexicon.language == "en")


def _is_letter_here(c: Cursor, *, has_noun: bool, after_marker: bool = False) -> bool:
    """Whether a one-letter word is a letter, and not an article or a preposition."""
    word = c.word()
    if not (is_letter(word) and word.text.isascii()):
        return False
    is_last = c.peek(*PUNCTUATION, ahead=1) is not None
    if not c.peek(*_FUNCTION_WORDS) or is_last or (after_marker and not c.longest().length > 1):
        return True
    is_capital = word.text.isupper() and not c.word(-1).text.isupper() and word.text != "I"
    is_capital = is_capital and not all(each.text.istitle() for each in c.words[:3])
    if has_noun and (is_capital or word.has(Tag.AND, Tag.LINK)):
        return is_capital
    return c.peek(*_AFTER_LETTER, ahead=1) is not None


def _joined_colour(c: Cursor, words: list[Token]) -> list[Token] | None:
    """The "and" of "red and blue", or a comma between adjectives."""
    if not words or not words[-1].has(*_ADJECTIVES):
        return None
    start, has_noun = c.at, any(map(is_noun, words))
    c.skip(Tag.COMMA)
    is_list = c.take(Tag.AND) or (c.word().text == "/" and c.advance(c.word()))
    if c.at > start and words[-1].has(Tag.COLOUR) and c.peek(Tag.COLOUR, Tag.SHADE):
        return [Token(join_tokens(c.words[start : c.at]), {Tag.AND: ""}, c.words[start].glue)]
    is_before_noun = c.peek(Tag.COLOUR, Tag.ADJECTIVE, Tag.FORM) and not has_noun
    return _word(c, words, True) if c.at > start and is_before_noun and not is_list else None


def _number_word(c: Cursor, words: list[Token], has_article: bool) -> list[Token] | None:
    """A number, a size or a condition on a number, as a word of the phrase."""
    start, nouns = c.at, [each for each in words if is_noun(each)]
    glue, previous = c.word().glue, words[-1] if words else Token("")
    if c.peek(Tag.NUMBER) and c.attempt(distance) is not None:
        text = join_tokens(c.words[start : c.at])
        if (
            nouns
            or not (has_article or starts_name(c))
            or (c.peek(Tag.SIDE, Tag.LINK) and not has_article)
        ):
            return None
        return [
            Token(text, {Tag.UNCHECKED if " " in text and "/" not in text else Tag.CODE: ""}, glue)
        ]
    test = c.longest().tags.get(Tag.COMPARE)
    if previous.has(Tag.NUMERAL):
        test = test or _NUMBER_TESTS.get(c.link())
        if c.take_value(Tag.NEAREST, "nearest"):
            c.at, test = c.at - (c.link() != "to"), "nearest"
        elif c.take_value(Tag.LINK, "between"):
            low, _, high = c.attempt(expression), c.take(Tag.AND), c.attempt(expression)
            ends = sorted(filter(None, (low, high)), key=lambda end: Fraction(end.tags[Tag.NUMBER]))
            tests = [{**end.tags, Tag.COMPARE: sign} for end, sign in zip(ends, "><", strict=False)]
            return [Token(c.since(start), tests[0]), Token("", tests[1], "")] if ends[1:] else None
    if test:
        c.advance(c.longest())
        if value := c.attempt(expression):
            return [Token(c.since(start), {**value.tags, Tag.COMPARE: test})]
        is_trailing = test == "=" and previous.has(Tag.NUMBER)  # "3 + 4 = ?".
        return [Token("", {Tag.MARKED: ""}, "")] if is_trailing else None
    is_pronoun = c.word().has(Tag.THING) and not previous.has(Tag.NUMERAL, Tag.CARD, Tag.FORM)
    if (
        c.longest().has(Tag.PROPERTY, Tag.SLIGHT, Tag.MANNER, Tag.TURN, Tag.DET)
        and c.longest().length > 1
    ):
        return None
    if not (value := expression(c)) or c.peek(Tag.ANGLE, Tag.UNIT):
        return None
    if is_pronoun and value.length == 1 and (words or has_article or not c.peek(*PUNCTUATION)):
        return None
    if value.text.isdigit() and is_letter(c.word()) and c.word().text.isupper() and not nouns:
        return [Token(value.text + c.advance(c.word()).text, {Tag.CODE: ""}, glue)]  # "12 V".
    if previous.key == "em":
        words[-1] = previous = Token("M", glue=previous.glue)
    if is_letter(previous) and (previous.text.isupper() or len(words) == 1):  # "M 6", as spoken.
        return [Token(words.pop().text + value.tags[Tag.NUMBER], {Tag.CODE: ""}, previous.glue)]
    if (
        nouns
        and not previous.has(Tag.NUMERAL)
        and (
            (starts_name(c) and not c.peek(Tag.SIDE, Tag.MARKED, *_AFTER_NOUN, Tag.VERB))
            or previous.has(Tag.PLURAL)
        )
    ):
        return None  # It counts the next thing: "two cubes one ball".
    return [value]
