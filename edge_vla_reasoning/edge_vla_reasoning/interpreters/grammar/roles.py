"""Gives each token of a clause its role, which is a terminal of ``clause.lark``.

A word such as "to" or "a" has several possible roles, and its neighbours decide. Throughout,
``preceding`` is the tokens before it with their roles, and ``rest`` is the tokens after it.
"""

from collections.abc import Sequence

from edge_vla_reasoning.interpreters.grammar.clauses import VERBS
from edge_vla_reasoning.interpreters.grammar.tokens import Lexicon, Tag, Token

_ATTRIBUTES = (Tag.COLOUR, Tag.FORM, Tag.EXTREME, Tag.SIDE, Tag.NUMBER, Tag.PROPERTY)
_ENDS_PHRASE = (Tag.LINK, Tag.COMMA, Tag.AND, Tag.NOT, Tag.GOES)


def assign_roles(clause: Sequence[Token], lexicon: Lexicon) -> list[tuple[str, Token]]:
    """The tokens with their roles. Those that carry no meaning are left out."""
    tokens = _move_nearest_after_noun(list(clause))
    verb = _find_verb(tokens, lexicon)
    preceding: list[tuple[str, Token]] = []
    for index, token in enumerate(tokens):
        if index == verb:
            preceding.append(("VERB", token))
            if token.has(Tag.MOVE_IT):
                preceding.append(("IT", Token(token.text, {Tag.IT: ""})))
            continue
        rest = [each for i, each in enumerate(tokens) if i > index and i != verb]
        if role := _role(token, preceding, rest):
            # A letter on a card loses its tags, so that "A" is not read as an article later.
            is_letter = role == "WORD" and len(token.text) == 1 and token.text.isalpha()
            preceding.append((role, Token(token.text) if is_letter else token))
    return preceding


def _find_verb(tokens: Sequence[Token], lexicon: Lexicon) -> int | None:
    """The index of the clause's verb. In any other position, "set" and "drop" are nouns."""
    verb_positions = [0]
    if tokens[0].link:
        verb_positions += [i for i in range(2, len(tokens) - 1) if not tokens[i - 1].has(Tag.DET)]
    if lexicon.verb_may_end_clause:
        verb_positions.append(len(tokens) - 1)
    return next((index for index in verb_positions if tokens[index].has(*VERBS)), None)


def _move_nearest_after_noun(tokens: list[Token]) -> list[Token]:
    """Turn "the nearest cube to the cup" into "the cube nearest the cup"."""
    for index, token in enumerate(tokens[1:], 1):
        if token.link == "nearest" and tokens[index - 1].has(Tag.DET):
            later = next((i for i in range(index + 1, len(tokens)) if tokens[i].link), None)
            if later is not None and tokens[later].link == "to":
                return [*tokens[:index], *tokens[index + 1 : later], token, *tokens[later + 1 :]]
    return tokens


def _role(token: Token, preceding: Sequence[tuple[str, Token]], rest: Sequence[Token]) -> str:
    """The token's role, or "" if it carries no meaning."""
    previous = preceding[-1][0] if preceding else ""
    following = rest[0] if rest else Token("", {Tag.COMMA: ""})
    at_phrase_end = following.has(*_ENDS_PHRASE) and not _is_lone_letter(rest)
    expects_phrase = previous in ("VERB", "LINK", "DET", "INNER", "NOT", "AND")
    if token.has(Tag.COMMA):
        return "AND" if previous == "WORD" and _comma_means_and(preceding, rest) else ""
    if token.has(Tag.MANNER):
        return "STRAY"
    if token.has(Tag.OPEN, Tag.CLOSE):
        return ""
    if len(token.text) == 1 and token.text.isalpha():
        if _names_letter(token, preceding, at_phrase_end, expects_phrase):
            return "WORD"
    elif token.has(Tag.PARTICLE) and _is_particle(token, preceding, rest):
        return ""
    if token.has(Tag.IT) and not (token.has(Tag.DET) and not at_phrase_end):
        return "WORD" if _in_relative(preceding) else "IT"
    if token.has(Tag.RELATIVE) and previous == "WORD":
        return "" if following.link or following.has(Tag.NOT) else "RELATIVE"
    if token.has(Tag.DET) and not (token.has(Tag.NUMBER) and at_phrase_end):
        return "DET"
    if token.link:
        return _link_role(token, preceding, rest)
    if token.has(Tag.AND):
        return _and_role(preceding, rest)
    if token.has(Tag.NOT, Tag.WITHOUT):
        return "NOT"
    if token.has(Tag.WITH, Tag.OF):
        return "INNER"
    if token.has(Tag.GOES):
        return "WORD" if previous == "RELATIVE" else "GOES"
    if token.has(Tag.REPORT) and not _in_relative(preceding) and previous != "DET":
        return "STRAY"
    if token.has(Tag.STRAY) and not (_in_relative(preceding) and not at_phrase_end):
        return "STRAY"
    return "WORD"


def _comma_means_and(preceding: Sequence[tuple[str, Token]], rest: Sequence[Token]) -> bool:
    """Whether a comma acts as "and": "put A, the B and C in the bin", "put A on B, C on D"."""
    if not rest or rest[0].link or rest[0].has(Tag.NOT, Tag.RELATIVE, Tag.AND, Tag.WITH, Tag.THING):
        return False
    has_preposition = preceding[0][0] == "VERB" and any(role == "LINK" for role, _ in preceding)
    if has_preposition and any(token.link for token in rest) and not _is_apposition(rest):
        return True
    is_list = preceding[0][1].has(Tag.ARRANGE) and not _is_apposition(rest)
    return rest[0].has(Tag.DET) and (is_list or any(token.has(Tag.AND) for token in rest))


def _is_apposition(rest: Sequence[Token]) -> bool:
    """Whether the words after a comma restate a noun, as in "the cube, the one on the left"."""
    return len(rest) > 1 and rest[0].has(Tag.DET) and rest[1].has(Tag.THING)


def _is_lone_letter(rest: Sequence[Token]) -> bool:
    """Whether the only token left is one letter. Spanish "a" and "y" then name a card's letter."""
    return len(rest) == 1 and len(rest[0].text) == 1 and rest[0].text.isalpha()


def _names_letter(
    token: Token, preceding: Sequence[tuple[str, Token]], at_phrase_end: bool, expects_phrase: bool
) -> bool:
    """Whether a one-letter word is a letter on a card, and not an article or conjunction."""
    after_marker = bool(preceding) and (
        preceding[-1][0] == "DET" or preceding[-1][1].has(Tag.LETTER)
    )
    return after_marker or at_phrase_end or (expects_phrase and token.has(Tag.AND))


def _is_particle(
    token: Token, preceding: Sequence[tuple[str, Token]], rest: Sequence[Token]
) -> bool:
    """Whether a word such as "up" or "right" belongs to the verb or the preposition."""
    if not preceding or preceding[-1][0] in ("DET", "LINK"):
        return False
    if token.has(Tag.SIDE) and any(role == "LINK" for role, _ in preceding):
        return False
    if rest and rest[0].link:
        return True
    if not rest:
        return preceding[0][1].has(Tag.PICK)
    return preceding[-1][0] == "VERB" and rest[0].has(Tag.DET) and not token.link


def _in_relative(preceding: Sequence[tuple[str, Token]]) -> bool:
    return any(role == "RELATIVE" for role, _ in _current_phrase(preceding))


def _current_phrase(preceding: Sequence[tuple[str, Token]]) -> Sequence[tuple[str, Token]]:
    """The part of ``preceding`` that belongs to the noun phrase being read."""
    starts = [
        i + 1 for i, (role, _) in enumerate(preceding) if role in ("VERB", "LINK", "AND", "NOT")
    ]
    return preceding[max(starts, default=0) :]


def _link_role(token: Token, preceding: Sequence[tuple[str, Token]], rest: Sequence[Token]) -> str:
    """A preposition's role. It is part of a name only where it cannot start the target."""
    if not preceding or preceding[-1][0] != "WORD":
        follows_point_verb = len(preceding) == 1 and preceding[0][1].has(Tag.POINT)
        return "" if follows_point_verb and token.link in ("to", "on") else "LINK"
    last = preceding[-1][1]
    has_preposition = any(role == "LINK" for role, _ in preceding) or preceding[0][1].has(Tag.POINT)
    if token.link == "between" and rest and rest[0].has(Tag.NUMBER):
        return "WORD"
    if token.text.lower() == "to" and _starts_purpose(preceding, rest):
        return "RELATIVE"
    if _in_relative(preceding) and rest and rest[0].link and not _is_lone_letter(rest):
        return "WORD"  # "Put the thing you drink from on the mat".
    if not has_preposition or (rest and rest[0].has(Tag.IT)):
        return "LINK"
    if any(each.has(Tag.SIDE) for each in rest[:2]) or last.has(*_ATTRIBUTES):
        return "LINK"
    if token.link == "in" and last.has(Tag.PERSON):
        return "INNER"  # "The man in a hat".
    if token.link == "from" and rest and not rest[0].tags:
        return "INNER"  # "The food from Japan".
    if token.link == "to" and last.has(Tag.THING) and rest and not rest[0].has(Tag.DET):
        return "RELATIVE"  # "Something to drink".
    if _in_relative(preceding) and token.link in ("to", "in", "on", "from"):
        return "WORD"  # "The animal that lives in the sea".
    return "LINK"


def _starts_purpose(preceding: Sequence[tuple[str, Token]], rest: Sequence[Token]) -> bool:
    """Whether a "to" starts a purpose ("a place to live"), and not the target."""
    if not rest or len(rest[0].text) < 2:
        return False
    if rest[0].tags and not rest[0].has(*VERBS, Tag.UNSUPPORTED):
        return False
    links = [token.link for role, token in preceding if role == "LINK"]
    if "to" in links or preceding[0][1].has(Tag.POINT):
        return True
    opening = _current_phrase(preceding)[0][1].text.lower()
    is_vague = opening in ("a", "an", "something") or preceding[-1][1].text.lower() in (
        "place",
        "thing",
    )
    if any(link in ("on", "in", "near", "above") for link in links):
        return is_vague
    needs_no_target = preceding[0][1].has(Tag.PICK) or any(token.link for token in rest)
    return opening == "something" and needs_no_target


def _and_role(preceding: Sequence[tuple[str, Token]], rest: Sequence[Token]) -> str:
    """The role of "and", which may join colours, numbers, landmarks or whole phrases."""
    phrase = _current_phrase(preceding)
    if not phrase or not rest:
        return "STRAY"
    if phrase[-1][1].has(Tag.COLOUR) and rest[0].has(Tag.COLOUR):
        return "WORD"
    if phrase[-1][1].has(Tag.NUMBER) and any(token.link == "between" for _, token in phrase):
        return "WORD"
    if [token.link for role, token in preceding if role == "LINK"][-1:] == ["between"]:
        return "LINK"  # The second landmark follows.
    has_complement = any(token.has(Tag.WITH, Tag.RELATIVE) for role, token in phrase[1:])
    has_preposition = any(role == "LINK" for role, _ in preceding)
    if has_complement and has_preposition and not any(token.link for token in rest):
        return "INNER"  # "The man with a hat and a beard".
    return "AND"
