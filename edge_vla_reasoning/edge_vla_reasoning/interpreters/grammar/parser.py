"""Parses an instruction into commands, and declines it if any word cannot be interpreted."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from edge_vla_common.errors import EdgeVlaError, ErrorCode
from edge_vla_common.types.description import Description
from edge_vla_common.types.plan import Task
from edge_vla_common.types.task import Command, Reading
from edge_vla_reasoning.interpreters.grammar import chains, sequences
from edge_vla_reasoning.interpreters.grammar.arithmetic import evaluate_arithmetic
from edge_vla_reasoning.interpreters.grammar.arrangements import read_arrangement
from edge_vla_reasoning.interpreters.grammar.chains import Segment
from edge_vla_reasoning.interpreters.grammar.clauses import (
    VERBS,
    nothing_to_do,
    refuse_prohibitions,
    refuse_unsupported,
    split_clauses,
)
from edge_vla_reasoning.interpreters.grammar.corrections import apply_corrections
from edge_vla_reasoning.interpreters.grammar.idioms import rewrite_idioms
from edge_vla_reasoning.interpreters.grammar.lark_parser import (
    UnexpectedTokenError,
    index_of,
    parse_roles,
)
from edge_vla_reasoning.interpreters.grammar.rewrite_rules import apply_rewrite_rules
from edge_vla_reasoning.interpreters.grammar.roles import assign_roles
from edge_vla_reasoning.interpreters.grammar.tokens import (
    LANGUAGES,
    Lexicon,
    Tag,
    Token,
    join_tokens,
    load_lexicon,
    split_words,
    tag_words,
)
from edge_vla_reasoning.interpreters.grammar.typos import correct_certain_typos, typo_guesses
from edge_vla_reasoning.refusals import not_understood, unreadable, unsupported
from edge_vla_reasoning.spelling import fold

MAX_STEPS = 12
_MAX_CLAUSE_TOKENS = 60
_MAX_SHORTHAND_WORDS = 5  # Words before the preposition, in a command with no verb.
_VERB_EVIDENCE = 6  # When guessing the language, a known verb counts as this many letters.
_ANSWER_PREFIX_TAGS = (
    Tag.ANSWER,
    Tag.OPENER,
    Tag.COURTESY,
    Tag.CORRECTION,
    Tag.COMMA,
    Tag.FULL_STOP,
)


def read_clauses(instruction: str) -> list[list[Token]]:
    """The instruction's clauses after all rewriting, whether or not they can be parsed.

    Raises:
        EdgeVlaError: ``PROHIBITED`` if any clause forbids something.
    """
    words = split_words(instruction)
    lexicon = _language_of(words)
    return _clauses(correct_certain_typos(words, lexicon), lexicon)


def parse_instruction(instruction: str) -> tuple[Command, ...]:
    """The commands of an instruction, in order.

    Raises:
        EdgeVlaError: ``NOT_UNDERSTOOD``, ``UNSUPPORTED`` or ``PROHIBITED``.
    """
    words = split_words(instruction)
    lexicon = _language_of(words)
    words = correct_certain_typos(words, lexicon)
    try:
        commands = _parse(words, lexicon)
    except EdgeVlaError as error:
        if error.code is ErrorCode.PROHIBITED:
            raise
        if commands := _parse_with_typos(words, lexicon):
            return commands
        raise
    if commands[0].is_terse:  # The verb may just be misspelt: "mvoe cube to K".
        return _parse_with_typos(words, lexicon) or commands
    return commands


def _parse_with_typos(words: Sequence[Token], lexicon: Lexicon) -> tuple[Command, ...]:
    """The commands if one or two typos are corrected, or none if that does not help.

    If any correction turns the instruction into a prohibition, ``PROHIBITED`` is raised.
    """
    found: tuple[Command, ...] = ()
    for corrected in typo_guesses(words, lexicon):
        try:
            commands = _parse(corrected, lexicon)
        except EdgeVlaError as error:
            if error.code is ErrorCode.PROHIBITED:
                raise
        else:
            found = found or (() if commands[0].is_terse else commands)
    return found


def parse_answer(text: str) -> Description | None:
    """Parse a bare noun phrase such as "the left one". Return None for any other text."""
    words = split_words(text)
    lexicon = _language_of(words)
    tokens = tag_words(correct_certain_typos(words, lexicon), lexicon)
    if len(tokens) > 2 and tokens[0].has(Tag.HALT, Tag.NOT) and tokens[1].has(Tag.COMMA):
        tokens.pop(0)  # Drop the "no" of "no, the blue one".
    while (
        len(tokens) > 1 and tokens[0].has(*_ANSWER_PREFIX_TAGS) and not tokens[0].has(Tag.ORDINAL)
    ):
        tokens.pop(0)
    try:
        rewritten = tag_words(
            apply_rewrite_rules(split_words(join_tokens(tokens)), lexicon), lexicon
        )
        clause = evaluate_arithmetic(rewrite_idioms(rewritten, lexicon))
        while clause and clause[-1].has(Tag.FULL_STOP):
            clause.pop()
        if not clause or _has_verb(clause) or any(token.has(Tag.FULL_STOP) for token in clause):
            return None
        if clause[0].link in ("to", "on", "in") and len(clause) > 1:
            clause = clause[1:]
        elif clause[0].link or clause[0].has(Tag.NOT):  # "Next to the cup", "not the red one".
            clause = [Token("thing", {Tag.THING: ""}), *clause]
        # Prepend a dummy verb, because the meaning of "not" depends on its position in a command.
        refuse_prohibitions([[Token("", {Tag.PICK: ""}), *clause]])
        refuse_unsupported([clause])
        tree, roles = _parse_clause(clause, lexicon)
        if tree.data != "verbless":
            return None
        return chains.describe_chain(chains.attach_modifiers(_chain(tree.children[0], roles)))
    except EdgeVlaError:
        return None


def _language_of(words: Sequence[Token]) -> Lexicon:
    """The lexicon that covers most of the text. English wins a tie."""

    def evidence(lexicon: Lexicon) -> int:
        known = [token for token in tag_words(words, lexicon) if token.tags]
        has_verb = any(token.has(*VERBS, Tag.GOES) for token in known)
        return sum(len(token.text) for token in known) + _VERB_EVIDENCE * has_verb

    return max(map(load_lexicon, LANGUAGES), key=evidence)


def _clauses(words: Sequence[Token], lexicon: Lexicon) -> list[list[Token]]:
    tokens = tag_words(apply_rewrite_rules(words, lexicon), lexicon)
    refuse_prohibitions(split_clauses(tokens))
    return split_clauses(evaluate_arithmetic(rewrite_idioms(apply_corrections(tokens), lexicon)))


def _parse(words: Sequence[Token], lexicon: Lexicon) -> tuple[Command, ...]:
    """The commands for the words exactly as they are spelt."""
    clauses = _clauses(words, lexicon)
    refuse_unsupported(clauses)
    has_question_mark = any("?" in word.text for word in words)
    commands: list[Command] = []
    found: Description | None = None  # The object of a "find ..." clause, for the next "it".
    for clause in clauses:
        if len(clause) == 1 and clause[0].has(Tag.PICK) and clause is not clauses[-1]:
            continue  # Skip the "pick up" of "pick up and move the cube ...".
        if _has_verb(clause):
            verb, clause_commands = _commands(clause, lexicon)
            if verb.has(Tag.GOES) and clause is clauses[-1] and _ends_as_question(words, lexicon):
                raise nothing_to_do()
        elif not has_question_mark and _is_shorthand(clause):
            verb, clause_commands = _commands([Token("move", {Tag.MOVE: ""}), *clause], lexicon)
            clause_commands = [replace(command, is_terse=True) for command in clause_commands]
        elif any(map(_has_verb, clauses)):
            raise not_understood(f'I do not see what to do with "{join_tokens(clause)}".')
        else:
            raise nothing_to_do()
        if found is not None:
            clause_commands, found = (
                [_bind_pronoun(clause_commands[0], found), *clause_commands[1:]],
                None,
            )
        if verb.has(Tag.FIND) and clause is not clauses[-1]:
            found = clause_commands[0].things[0]
            continue
        clause_commands = [
            replace(command, unless_there=verb.has(Tag.LEAVE)) for command in clause_commands
        ]
        commands = sequences.append_clause(commands, clause_commands)
    if not commands:
        raise nothing_to_do()
    if len(commands) > MAX_STEPS:
        raise unsupported(f"That is more than {MAX_STEPS} steps. Send them in parts.")
    return sequences.finish(commands)


def _ends_as_question(words: Sequence[Token], lexicon: Lexicon) -> bool:
    """Whether the text ends as a real question. An ending such as ", okay?" does not count."""
    *_, before, last = [Token(""), *tag_words(words, lexicon)]
    return "?" in last.text and not before.has(Tag.OPENER, Tag.COURTESY)


def _has_verb(clause: Sequence[Token]) -> bool:
    """Whether a clause has a verb. After an article, preposition or colour, "set" is a noun."""
    return any(
        token.has(Tag.GOES) or (token.has(*VERBS) and not before.has(Tag.DET, Tag.LINK, Tag.COLOUR))
        for before, token in zip([Token(""), *clause], clause, strict=False)
    )


def _is_shorthand(clause: Sequence[Token]) -> bool:
    """Whether a clause with no verb is an order like "cube to X", and not a statement."""
    link_index = next((i for i, token in enumerate(clause) if token.link), 0)
    is_statement = any(token.has(Tag.STRAY, Tag.REPORT) for token in clause)
    has_subject = clause[0].has(Tag.IT, Tag.PERSON) and not clause[0].has(Tag.DET)
    return 0 < link_index <= _MAX_SHORTHAND_WORDS and not is_statement and not has_subject


def _bind_pronoun(command: Command, found: Description) -> Command:
    """Replace the "it" in a command with the object of the preceding "find" clause."""
    readings = [
        replace(each, object=found) if each.object.pronoun else replace(each, target=found)
        for each in command.readings
        if each.object.pronoun or (each.target and each.target.pronoun)
    ]
    if not readings or command.arrangement:
        raise not_understood(f'I do not see what to do with "{found.text}".')
    return replace(command, readings=tuple(readings))


def _parse_clause(clause: Sequence[Token], lexicon: Lexicon) -> tuple[Any, list[tuple[str, Token]]]:
    """The clause's parse tree, and the roles and tokens that the tree's leaves index."""
    if len(clause) > _MAX_CLAUSE_TOKENS:
        raise not_understood("That sentence is too long for me.")
    roles = assign_roles(clause, lexicon)
    for role, token in roles:
        if role == "STRAY":
            raise unreadable(token.text)
    try:
        return parse_roles("clause", [role for role, _ in roles]), roles
    except UnexpectedTokenError as error:
        if error.index is None:
            raise not_understood(f'"{join_tokens(clause)}" seems to be cut short.') from error
        rest = join_tokens(token for _, token in roles[error.index :])
        raise unreadable(rest) from error


def _chain(tree: Any, roles: Sequence[tuple[str, Token]]) -> list[Segment]:
    """Convert a ``chain`` node of the parse tree to segments."""
    chain: list[Segment] = []
    joiner = ("", Token(""))
    for child in tree.children:
        if not isinstance(child, str):
            leaves = sorted(map(index_of, child.scan_values(lambda _: True)))
            chain.append((*joiner, [roles[index] for index in leaves]))
            joiner = ("", Token(""))
        elif joiner[0] != "NOT":
            joiner = roles[index_of(child)]
        else:  # After "not", allow only a repeated preposition, as in "to A, not to B".
            link = roles[index_of(child)][1]
            if link.link not in ("to", "on", *(token.link for _, token, _ in chain)):
                raise unreadable(f"{joiner[1].text} {link.text}")
    return chain


def _commands(clause: Sequence[Token], lexicon: Lexicon) -> tuple[Token, list[Command]]:
    """The verb of one clause, and the commands that the clause gives."""

    def read_chain(words: Sequence[Token]) -> list[Segment]:
        tree, roles = _parse_clause([clause[0], *words], lexicon)
        return _chain(tree.children[1], roles)

    if clause[0].has(Tag.ARRANGE):
        if arrangement := read_arrangement(clause, read_chain):
            return clause[0], arrangement
        clause = [Token(clause[0].text, {Tag.MOVE: ""}), *clause[1:]]
    tree, roles = _parse_clause(clause, lexicon)
    if tree.data == "verbless":
        raise not_understood(f'I do not see what to do with "{join_tokens(clause)}".')
    parts = [_chain(child, roles) for child in tree.children if not isinstance(child, str)]
    leaves = [roles[index_of(child)] for child in tree.children if isinstance(child, str)]
    verb = next(token for role, token in leaves if role != "LINK")
    if verb.has(Tag.ARRANGE) and not verb.has(Tag.MOVE):
        raise unreadable(verb.text)
    if len(parts) == 2:  # The verb is between two chains: "on B, put A" or "A goes on B".
        if not verb.has(Tag.MOVE, Tag.MOVE_IT, Tag.GOES):
            raise unreadable(clause[0].text)
        moved, target = parts if tree.data == "object_first" else reversed(parts)
        link = next(token for role, token in leaves if role == "LINK")
        target = chains.attach_modifiers(target)
        groups = chains.split_at_and(chains.attach_modifiers(moved))
        return verb, [Command(Task.PLACE, (chains.placement(g, link, target),)) for g in groups]
    is_move_verb = verb.has(Tag.MOVE, Tag.MOVE_IT)
    chain = chains.attach_modifiers(parts[0], needs_destination=is_move_verb)
    groups = chains.split_at_and(chain)
    has_destination = verb.has(Tag.PICK) and any(
        joiner.link == "to" or fold(joiner.text) in ("onto", "into") for _, joiner, _ in chain
    )
    if not (is_move_verb or has_destination):
        task = Task.PICK if verb.has(Tag.PICK) else Task.POINT
        if verb.has(Tag.FIND) and len(groups) > 1:
            raise not_understood("I can look for one thing at a time.")
        return verb, [Command(task, (Reading(chains.describe_chain(g)),)) for g in groups]
    commands: list[Command] = []
    for group in reversed(groups):
        if commands and not chains.destinations(group):  # A shared target: "A and B in the bin".
            extra_object = chains.describe_chain(group)
            readings = tuple(
                replace(each, object=extra_object) for each in commands[0].readings[:1]
            )
        else:
            readings = chains.placements(group)
        commands.insert(0, Command(Task.PLACE, readings))
    return verb, commands
