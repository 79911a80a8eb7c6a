"""Rewrites English idioms that need more logic than the rules in ``en.rules.txt`` can express.

Each rule gets the tokens already rewritten (``preceding``) and the next few (``ahead``).
Adding a boolean to an offset skips an optional word if that word is present.
"""

from collections.abc import Callable, Sequence
from string import ascii_uppercase

from edge_vla_reasoning.interpreters.grammar.clauses import VERBS
from edge_vla_reasoning.interpreters.grammar.tokens import (
    Lexicon,
    Tag,
    Token,
    join_tokens,
    tag_words,
)
from edge_vla_reasoning.spelling import fold

_Rewording = tuple[int, list[Token]] | None
"""How many tokens ahead to replace and with what, or None if the rule does not apply."""

_END = Token("", {Tag.FULL_STOP: ""})
_LOOKAHEAD = 12
_IT = Token("it", {Tag.IT: ""})
_TO = Token("to", {Tag.LINK: "to"})
_THAT = Token("that", {Tag.RELATIVE: ""})
_LETTER = Token("letter", {Tag.LETTER: ""})


def rewrite_idioms(tokens: Sequence[Token], lexicon: Lexicon) -> list[Token]:
    """Replace each known idiom with simpler tokens of the same meaning."""
    rules: tuple[Callable[[Sequence[Token], Sequence[Token]], _Rewording], ...] = (
        _letter_by_position,
        _number_by_comparison,
        _headless_clause,
        _implied_pronoun,
        _possessive_side,
        lambda _, ahead: _one_of_several(ahead, lexicon),
    )
    preceding: list[Token] = []
    start = 0
    while start < len(tokens):
        ahead = [*tokens[start : start + _LOOKAHEAD], *[_END] * _LOOKAHEAD]
        found = next(filter(None, (rule(preceding, ahead) for rule in rules)), None)
        length, replacement = found or (1, [tokens[start]])
        preceding += replacement
        start += length
    return preceding


def _possessive_side(_: Sequence[Token], ahead: Sequence[Token]) -> _Rewording:
    """Turn "to the cup's left" into "left of the cup"."""
    offset = next((i for i, token in enumerate(ahead[:5]) if token.text.endswith("'")), 0)
    side = ahead[offset + 2].tags.get(Tag.SIDE)
    is_possessive = (
        offset and fold(ahead[offset + 1].text) == "s"
    )  # Require the "s", because French elisions also end in an apostrophe.
    if not is_possessive or ahead[0].link not in ("to", "on") or side not in ("left", "right"):
        return None
    owner = [*ahead[1:offset], Token(ahead[offset].text[:-1])]
    link = Token(f"{side} of", {Tag.LINK: f"{side}_of"})
    return offset + 3 + ahead[offset + 3].has(Tag.SIDE_NOUN), [link, *owner]


def _alphabet_index(token: Token) -> int | None:
    letter = token.text.upper()
    return ascii_uppercase.index(letter) if len(letter) == 1 and letter in ascii_uppercase else None


def _ends_phrase(token: Token) -> bool:
    return token.has(Tag.FULL_STOP, Tag.COMMA, Tag.COURTESY, Tag.THEN, Tag.AND, Tag.LINK)


def _letter_by_position(_: Sequence[Token], ahead: Sequence[Token]) -> _Rewording:
    """Resolve "the letter after B", "the letter between A and C" or "the last letter of 'dog'"."""
    first, letters = ahead[0], ascii_uppercase
    if first.has(Tag.LETTER_STEP):
        offset = 1 + (fold(ahead[1].text) == "the")
        offset += ahead[offset].has(Tag.LETTER)
        if (index := _alphabet_index(ahead[offset])) is None:
            return None
        length, index = offset + 1, index + int(first.tags[Tag.LETTER_STEP])
        length += 3 * (fold(join_tokens(ahead[length : length + 3])) == "in the alphabet")
    elif first.has(Tag.LETTER) and ahead[1].link == "between" and ahead[3].has(Tag.AND):
        low, high = _alphabet_index(ahead[2]), _alphabet_index(ahead[4])
        if low is None or high is None or abs(high - low) != 2:
            return None
        length, index = 5, (low + high) // 2
    elif first.has(Tag.ORDINAL) and ahead[1].has(Tag.LETTER):
        offset = 3 + ahead[3].has(Tag.DET)
        offset += ahead[offset].has(Tag.WRITTEN)
        word = ahead[offset].text
        if fold(word) != "alphabet":
            is_cited = (
                offset == 3 or ahead[offset - 1].has(Tag.WRITTEN) or ahead[offset].has(Tag.QUOTED)
            )
            letters = word.upper() if is_cited and word.isalpha() else ""
        if not (ahead[2].has(Tag.OF) or ahead[2].link == "in") or not _ends_phrase(
            ahead[offset + 1]
        ):
            return None
        position = int(first.tags[Tag.ORDINAL])
        length, index = offset + 1, position - 1 if position > 0 else len(letters) + position
    else:
        return None
    return (length, [_LETTER, Token(letters[index])]) if 0 <= index < len(letters) else None


def _number_by_comparison(preceding: Sequence[Token], ahead: Sequence[Token]) -> _Rewording:
    """Tag "the number closest to 10" and "the larger of 3 and 8". Drop the "=" of "3 + 4 =?"."""
    first, last = ahead[0], preceding[-1] if preceding else _END
    test = {"above": ">", "below": "<", "nearest": "nearest"}.get(first.link)
    if test and last.has(Tag.NUMERAL) and ahead[1].has(Tag.NUMBER):
        return 1, [Token(first.text, {Tag.COMPARE: test})]
    if first.tags.get(Tag.COMPARE) == "=" and last.has(Tag.NUMBER) and _ends_phrase(ahead[1]):
        return 1, []
    order = first.tags.get(Tag.EXTREME, "")
    lists_numbers = ahead[2].has(Tag.NUMBER) and ahead[3].has(Tag.AND, Tag.COMMA)
    if order in ("least", "most") and ahead[1].has(Tag.OF) and lists_numbers:
        return 2, [Token(join_tokens(ahead[:2]), {Tag.COMBINE: order})]
    return None


def _one_of_several(ahead: Sequence[Token], lexicon: Lexicon) -> _Rewording:
    """Turn "largest of the three cubes" into "largest cube"."""
    if not (ahead[0].has(Tag.EXTREME, Tag.SIDE) and ahead[1].has(Tag.OF)):
        return None
    offset = 2 + (fold(ahead[2].text) == "all")
    offset += ahead[offset].has(Tag.DET) or fold(ahead[offset].text) in ("these", "those")
    offset += ahead[offset].has(Tag.NUMBER)
    plural = ahead[offset].text
    if not plural.lower().endswith("s") or (
        ahead[offset].tags and not ahead[offset].has(Tag.PLURAL)
    ):
        return None
    singulars = [tag_words([Token(plural[:end])], lexicon)[0] for end in (-1, -2)]
    return offset + 1, [ahead[0], next((t for t in singulars if t.has(Tag.FORM)), singulars[0])]


def _headless_clause(preceding: Sequence[Token], ahead: Sequence[Token]) -> _Rewording:
    """Add a noun to clauses such as "what a cow eats". Turn "where the cup is" into "the cup"."""
    word, last = fold(ahead[0].text), preceding[-1] if preceding else _END
    if word == "you" and last.has(Tag.THING) and not last.has(Tag.NUMBER):
        return 1, [Token(ahead[0].text, {Tag.RELATIVE: ""})]
    if last.has(Tag.NUMERAL, Tag.CARD) and word in ("you", "you can"):
        return (2, []) if fold(ahead[1].text) == "see" and _ends_phrase(ahead[2]) else None
    if (
        word == "where"
        and ahead[1].has(Tag.DET)
        and any(token.has(Tag.MOVE) for token in preceding)
    ):
        end = next(i for i, token in enumerate(ahead) if _ends_phrase(token))
        if fold(ahead[end - 1].text) == "is" and end < _LOOKAHEAD:
            return end, [*([] if last.link else [_TO]), *ahead[1 : end - 1]]
    if not (last.link or last.has(Tag.POINT, Tag.PICK)):
        return None
    if word == "what":
        return 1, [Token("something", {Tag.THING: ""}), _THAT]
    if word == "somewhere" and ahead[1].link == "to" and not ahead[2].tags:
        return 2, [Token("place"), Token("to", {Tag.RELATIVE: ""})]
    if word == "somewhere" and fold(ahead[1].text).startswith(("you", "where")):
        return 1, [Token("place")]
    if word in ("where", "where you"):
        return 1, [Token("place"), Token(ahead[0].text, {Tag.RELATIVE: ""})]
    return None


def _follows_a_move(preceding: Sequence[Token]) -> bool:
    """Whether an earlier clause has a target, and the current one has none yet."""
    ends = [
        i for i, t in enumerate(preceding) if t.has(Tag.THEN, Tag.AND, Tag.FULL_STOP, Tag.COMMA)
    ]
    start = max(ends, default=0)
    return any(t.link for t in preceding[:start]) and not any(t.link for t in preceding[start:-1])


def _implied_pronoun(preceding: Sequence[Token], ahead: Sequence[Token]) -> _Rewording:
    """Insert the pronoun in "lift A and place on B", "to A, then to B" or "find A, put B there"."""
    first = ahead[0]
    if fold(first.text) == "there" and any(token.has(Tag.FIND) for token in preceding):
        return (1, [_TO, _IT]) if _ends_phrase(ahead[1]) else None
    if fold(first.text) == "there" and _ends_phrase(ahead[1]) and _follows_a_move(preceding):
        there = Token("there", {Tag.IT: "there"})
        return 1, [there] if preceding[-1].link else [_TO, there]
    if fold(join_tokens(ahead[:2])) in ("the answer", "the result") and _ends_phrase(ahead[2]):
        return (2, [_IT]) if any(token.has(Tag.FIND) for token in preceding) else None
    if not preceding or not preceding[-1].has(Tag.AND, Tag.THEN, Tag.COMMA):
        return None
    if (
        first.has(Tag.MOVE)
        and ahead[1].link
        and any(t.has(Tag.PICK, Tag.ARRANGE) for t in preceding)
    ):
        return 1, [first, _IT]
    continues_move = preceding[-1].has(Tag.THEN) and any(token.has(Tag.MOVE) for token in preceding)
    if continues_move and first.link and not any(token.has(*VERBS) for token in ahead):
        return 1, [Token("move", {Tag.MOVE: ""}), _IT, first]
    return None
