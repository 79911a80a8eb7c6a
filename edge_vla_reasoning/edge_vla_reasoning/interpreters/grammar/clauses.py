"""Splits an instruction into clauses, and refuses those that must never lead to a move."""

from collections.abc import Sequence

from edge_vla_common.errors import EdgeVlaError
from edge_vla_reasoning.interpreters.grammar.tokens import Tag, Token
from edge_vla_reasoning.refusals import prohibited, unsupported

VERBS = (Tag.MOVE, Tag.MOVE_IT, Tag.PICK, Tag.POINT, Tag.FIND, Tag.ARRANGE)
ABILITIES = (
    "I can move things onto, into or next to others, stack, sort or swap them, pick one up, or "
    "point at it."
)


def split_clauses(tokens: Sequence[Token]) -> list[list[Token]]:
    """The clauses, without courtesies and without the conjunctions between them."""
    tokens = [token for token in tokens if not token.has(Tag.COURTESY)]
    clauses: list[list[Token]] = [[]]
    for index, token in enumerate(tokens):
        clause = clauses[-1]
        joins_clauses = token.has(Tag.AND, Tag.COMMA) and _starts_clause(tokens[index + 1 :])
        awaits_verb = clause and clause[0].link and not any(each.has(*VERBS) for each in clause)
        if token.has(Tag.THEN, Tag.FULL_STOP, Tag.CORRECTION) or (
            joins_clauses and not awaits_verb
        ):
            clauses.append([])
        elif clause or not token.has(Tag.OPENER, Tag.COMMA, Tag.AND):
            clause.append(token)
    for clause in clauses:
        while clause and _ends_in_filler(clause):
            clause.pop()
    return [clause for clause in clauses if clause]


def _starts_clause(tokens: Sequence[Token]) -> bool:
    first = next((token for token in tokens if not token.has(Tag.OPENER)), None)
    return first is not None and first.has(*VERBS, Tag.UNSUPPORTED, Tag.HALT, Tag.NEVER)


def _ends_in_filler(clause: Sequence[Token]) -> bool:
    """Whether the last token is a comma, or an "ok" or a "now" after a complete sentence."""
    if clause[-1].has(Tag.COMMA):
        return True
    return (
        len(clause) > 2
        and clause[-1].has(Tag.OPENER)
        and (clause[-2].has(Tag.COMMA) or clause[-1].text.lower() in ("now", "first", "next"))
        and not clause[-2].has(Tag.DET, Tag.LINK)
    )


def refuse_prohibitions(clauses: Sequence[Sequence[Token]]) -> None:
    """Raise ``PROHIBITED`` if any clause forbids something, whatever the others ask for."""
    for clause in clauses:
        for index, token in enumerate(clause):
            if (
                token.has(Tag.NEVER)
                or (token.has(Tag.HALT) and (index == 0 or clause[index - 1].has(*VERBS)))
                or (token.has(Tag.HALT) and index == len(clause) - 1 and clause[-2].has(Tag.COMMA))
                or (token.has(Tag.NOT) and not _is_exclusion(clause[:index], clause[index + 1 :]))
            ):
                raise prohibited(f'"{token.text}" tells me what not to do')


def _is_exclusion(before: Sequence[Token], after: Sequence[Token]) -> bool:
    """Whether a "not" between these tokens excludes an entity, and does not forbid the action."""
    if len(before) < 2 or not after or after[0].has(*VERBS, Tag.OPENER, Tag.STRAY, Tag.PARTICLE):
        return bool(after and after[0].link and any(token.link for token in before[1:]))
    if not any(token.has(*VERBS, Tag.GOES) or token.link for token in before):
        return after[0].has(Tag.DET) and any(token.has(Tag.GOES) for token in after)
    return not after[0].link or any(token.link for token in before)


def nothing_to_do() -> EdgeVlaError:
    return unsupported(f"That asks for nothing I can do. {ABILITIES}")


def refuse_unsupported(clauses: Sequence[Sequence[Token]]) -> None:
    """Raise ``UNSUPPORTED`` for a condition, a `Tag.PROVISO`, or an action that the robot lacks."""
    for clause in clauses:
        if clause[0].has(Tag.UNSUPPORTED) and not clause[0].link:
            raise unsupported(f'I cannot "{clause[0].text}". {ABILITIES}')
        for index, token in enumerate(clause):
            following = clause[index + 1].text if index + 1 < len(clause) else ""
            is_letter = len(token.text) == 1 and not following  # The letter O, not Spanish "or".
            forbids_action = token.has(Tag.WITHOUT) and following.endswith("ing")
            if (token.has(Tag.CONDITION) and not is_letter) or forbids_action:
                raise unsupported(
                    f'I cannot follow a condition or a choice ("{token.text}"). Say what to do now.'
                )
            is_name = index > 0 and clause[index - 1].has(Tag.DET, Tag.WRITTEN)
            if token.has(Tag.PROVISO) and not is_name:
                raise unsupported(
                    f'I cannot take "{token.text}" into account. Say only what to do now.',
                )
