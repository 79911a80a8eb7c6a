"""Gives each token of a clause its role, which is a terminal of ``clause.lark``.

A word such as "to" or "a" has several possible roles, and its neighbours decide. Throughout,
``done`` is the tokens before it with their roles, and ``rest`` is the tokens after it.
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
    done: list[tuple[str, Token]] = []
    for index, token in enumerate(tokens):
        if index == verb:
            done.append(("VERB", token))
            if token.has(Tag.MOVE_IT):
                done.append(("IT", Token(token.text, {Tag.IT: ""})))
        elif role := _role(token, done, [t for i, t in enumerate(tokens) if index < i != verb]):
            is_letter = role == "WORD" and len(token.text) == 1 and token.text.isalpha()
            done.append((role, Token(token.text) if is_letter else token))
    return done


def _find_verb(tokens: Sequence[Token], lexicon: Lexicon) -> int | None:
    """The index of the clause's verb. In any other position, "set" and "drop" are nouns."""
    places = [0]
    if tokens[0].link:
        places += [i for i in range(2, len(tokens) - 1) if not tokens[i - 1].has(Tag.DET)]
    if lexicon.verb_may_end_clause:
        places.append(len(tokens) - 1)
    return next((index for index in places if tokens[index].has(*VERBS)), None)


def _move_nearest_after_noun(tokens: list[Token]) -> list[Token]:
    """Turn "the nearest cube to the cup" into "the cube nearest the cup"."""
    for index, token in enumerate(tokens[1:], 1):
        if token.link == "nearest" and tokens[index - 1].has(Tag.DET):
            later = next((i for i in range(index + 1, len(tokens)) if tokens[i].link), None)
            if later is not None and tokens[later].link == "to":
                return [*tokens[:index], *tokens[index + 1 : later], token, *tokens[later + 1 :]]
    return tokens


def _role(token: Token, done: Sequence[tuple[str, Token]], rest: Sequence[Token]) -> str:
    """The token's role, or "" if it carries no meaning."""
    previous = done[-1][0] if done else ""
    following = rest[0] if rest else Token("", {Tag.COMMA: ""})
    at_phrase_end = following.has(*_ENDS_PHRASE) and not _is_lone_letter(rest)
    expects_phrase = previous in ("VERB", "LINK", "DET", "INNER", "NOT", "AND")
    if token.has(Tag.COMMA):
        return "AND" if previous == "WORD" and _comma_lists(done, rest) else ""
    if token.has(Tag.MANNER):
        return "STRAY"
    if token.has(Tag.OPEN, Tag.CLOSE):
        return ""
    if len(token.text) == 1 and token.text.isalpha():
        if _names_letter(token, done, at_phrase_end, expects_phrase):
            return "WORD"
    elif token.has(Tag.PARTICLE) and _is_particle(token, done, rest):
        return ""
    if token.has(Tag.IT) and not (token.has(Tag.DET) and not at_phrase_end):
        return "WORD" if _in_relative(done) else "IT"
    if token.has(Tag.RELATIVE) and previous == "WORD":
        return "" if following.link or following.has(Tag.NOT) else "RELATIVE"
    if token.has(Tag.DET) and not (token.has(Tag.NUMBER) and at_phrase_end):
        return "DET"
    if token.link:
        return _link_role(token, done, rest)
    if token.has(Tag.AND):
        return _and_role(done, rest)
    if token.has(Tag.NOT, Tag.WITHOUT):
        return "NOT"
    if token.has(Tag.WITH, Tag.OF):
        return "INNER"
    if token.has(Tag.GOES):
        return "WORD" if previous == "RELATIVE" else "GOES"
    if token.has(Tag.REPORT) and not _in_relative(done) and previous != "DET":
        return "STRAY"
    if token.has(Tag.STRAY) and not (_in_relative(done) and not at_phrase_end):
        return "STRAY"
    return "WORD"


def _comma_lists(done: Sequence[tuple[str, Token]], rest: Sequence[Token]) -> bool:
    """Whether a comma acts as "and": "put A, the B and C in the bin", "put A on B, C on D"."""
    if not rest or rest[0].link or rest[0].has(Tag.NOT, Tag.RELATIVE, Tag.AND, Tag.WITH, Tag.THING):
        return False
    placed = done[0][0] == "VERB" and any(role == "LINK" for role, _ in done)
    if placed and any(token.link for token in rest) and not _is_apposition(rest):
        return True
    lists = done[0][1].has(Tag.ARRANGE) and not _is_apposition(rest)
    return rest[0].has(Tag.DET) and (lists or any(token.has(Tag.AND) for token in rest))


def _is_apposition(rest: Sequence[Token]) -> bool:
    """Whether the words after a comma restate a noun: "the cube, the one on the left"."""
    return len(rest) > 1 and rest[0].has(Tag.DET) and rest[1].has(Tag.THING)


def _is_lone_letter(rest: Sequence[Token]) -> bool:
    """Whether just one letter is left. Spanish "a" and "y" are then letters, not words."""
    return len(rest) == 1 and len(rest[0].text) == 1 and rest[0].text.isalpha()


def _names_letter(
    token: Token, done: Sequence[tuple[str, Token]], at_phrase_end: bool, expects_phrase: bool
) -> bool:
    """Whether a one-letter word is a letter on a card, and no article or conjunction."""
    after_marker = bool(done) and (done[-1][0] == "DET" or done[-1][1].has(Tag.LETTER))
    return after_marker or at_phrase_end or (expects_phrase and token.has(Tag.AND))


def _is_particle(token: Token, done: Sequence[tuple[str, Token]], rest: Sequence[Token]) -> bool:
    """Whether a word such as "up" or "right" belongs to the verb or the preposition."""
    if not done or done[-1][0] in ("DET", "LINK"):
        return False
    if token.has(Tag.SIDE) and any(role == "LINK" for role, _ in done):
        return False
    if rest and rest[0].link:
        return True
    if not rest:
        return done[0][1].has(Tag.PICK)
    return done[-1][0] == "VERB" and rest[0].has(Tag.DET) and not token.link


def _in_relative(done: Sequence[tuple[str, Token]]) -> bool:
    return any(role == "RELATIVE" for role, _ in _open_phrase(done))


def _open_phrase(done: Sequence[tuple[str, Token]]) -> Sequence[tuple[str, Token]]:
    """The part of ``done`` that belongs to the noun phrase being read."""
    starts = [i + 1 for i, (role, _) in enumerate(done) if role in ("VERB", "LINK", "AND", "NOT")]
    return done[max(starts, default=0) :]


def _link_role(token: Token, done: Sequence[tuple[str, Token]], rest: Sequence[Token]) -> str:
    """A preposition's role. It is part of a name only where it cannot start the target."""
    if not done or done[-1][0] != "WORD":
        pointing = len(done) == 1 and done[0][1].has(Tag.POINT)
        return "" if pointing and token.link in ("to", "on") else "LINK"
    last = done[-1][1]
    placed = any(role == "LINK" for role, _ in done) or done[0][1].has(Tag.POINT)
    if token.link == "between" and rest and rest[0].has(Tag.NUMBER):
        return "WORD"
    if token.text.lower() == "to" and _starts_purpose(done, rest):
        return "RELATIVE"
    if _in_relative(done) and rest and rest[0].link and not _is_lone_letter(rest):
        return "WORD"  # "Put the thing you drink from on the mat".
    if not placed or (rest and rest[0].has(Tag.IT)):
        return "LINK"
    if any(each.has(Tag.SIDE) for each in rest[:2]) or last.has(*_ATTRIBUTES):
        return "LINK"
    if token.link == "in" and last.has(Tag.PERSON):
        return "INNER"  # "The man in a hat".
    if token.link == "from" and rest and not rest[0].tags:
        return "INNER"  # "The food from Japan".
    if token.link == "to" and last.has(Tag.THING) and rest and not rest[0].has(Tag.DET):
        return "RELATIVE"  # "Something to drink".
    if _in_relative(done) and token.link in ("to", "in", "on", "from"):
        return "WORD"  # "The animal that lives in the sea".
    return "LINK"


def _starts_purpose(done: Sequence[tuple[str, Token]], rest: Sequence[Token]) -> bool:
    """Whether a "to" starts a purpose ("a place to live"), and not the target."""
    if not rest or len(rest[0].text) < 2:
        return False
    if rest[0].tags and not rest[0].has(*VERBS, Tag.UNSUPPORTED):
        return False
    links = [token.link for role, token in done if role == "LINK"]
    if "to" in links or done[0][1].has(Tag.POINT):
        return True
    opening = _open_phrase(done)[0][1].text.lower()
    is_vague = opening in ("a", "an", "something") or done[-1][1].text.lower() in ("place", "thing")
    if any(link in ("on", "in", "near", "above") for link in links):
        return is_vague
    needs_no_more = done[0][1].has(Tag.PICK) or any(token.link for token in rest)
    return opening == "something" and needs_no_more


def _and_role(done: Sequence[tuple[str, Token]], rest: Sequence[Token]) -> str:
    """The role of "and", which may join colours, numbers, landmarks or whole phrases."""
    phrase = _open_phrase(done)
    if not phrase or not rest:
        return "STRAY"
    if phrase[-1][1].has(Tag.COLOUR) and rest[0].has(Tag.COLOUR):
        return "WORD"
    if phrase[-1][1].has(Tag.NUMBER) and any(token.link == "between" for _, token in phrase):
        return "WORD"
    if [token.link for role, token in done if role == "LINK"][-1:] == ["between"]:
        return "LINK"  # The second landmark follows.
    has_complement = any(token.has(Tag.WITH, Tag.RELATIVE) for role, token in phrase[1:])
    placed = any(role == "LINK" for role, _ in done)
    if has_complement and placed and not any(token.link for token in rest):
        return "INNER"  # "The man with a hat and a beard".
    return "AND"
