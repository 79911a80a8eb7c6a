"""From an instruction to commands. Every word gets a place, or the instruction is turned down."""

import contextlib
import functools
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from edge_vla_common.errors import EdgeVlaError, ErrorCode
from edge_vla_common.plan import Task
from edge_vla_reasoning.language import chains
from edge_vla_reasoning.language.arithmetic import work_out
from edge_vla_reasoning.language.chains import Segment
from edge_vla_reasoning.language.clauses import (
    ABILITIES,
    VERBS,
    refuse_prohibitions,
    refuse_unsupported,
    split_clauses,
)
from edge_vla_reasoning.language.commands import Command, Description, Reading
from edge_vla_reasoning.language.grammars import UnexpectedTokenError, index_of, parse_roles
from edge_vla_reasoning.language.idioms import reword
from edge_vla_reasoning.language.roles import assign_roles
from edge_vla_reasoning.language.spelling import one_slip_away
from edge_vla_reasoning.language.tokens import (
    LANGUAGES,
    Lexicon,
    Tag,
    Token,
    fold,
    load_lexicon,
    not_understood,
    spell,
    split_words,
    tag_words,
)

MAX_STEPS = 12
_MAX_CLAUSE_TOKENS = 60
_MAX_REPAIRS = 24
_MAX_SHORTHAND_WORDS = 4


def refuse_prohibition(instruction: str) -> None:
    """Raise ``PROHIBITED`` if the instruction forbids something. It need not be parsable."""
    words = split_words(instruction)
    refuse_prohibitions(split_clauses(tag_words(words, _language_of(words))))


def parse_instruction(instruction: str) -> tuple[Command, ...]:
    """The steps asked for, in order.

    Raises:
        EdgeVlaError: ``NOT_UNDERSTOOD``, ``UNSUPPORTED`` or ``PROHIBITED``.
    """
    words = split_words(instruction)
    lexicon = _language_of(words)
    try:
        return _parse(_repair_certain_typos(words, lexicon), lexicon)
    except EdgeVlaError as error:
        if error.code is ErrorCode.PROHIBITED:
            raise
        for repaired in _with_one_typo_repaired(words, lexicon):
            try:
                return _parse(repaired, lexicon)
            except EdgeVlaError as other:
                if other.code is ErrorCode.PROHIBITED:
                    raise other from error
        if commands := _parse_shorthand(_repair_certain_typos(words, lexicon), lexicon):
            return commands
        raise


def parse_answer(text: str) -> Description | None:
    """A bare noun phrase such as "the left one", or None if the text is anything else."""
    words = split_words(text)
    lexicon = _language_of(words)
    try:
        clauses = split_clauses(work_out(reword(tag_words(words, lexicon), lexicon)))
        if len(clauses) != 1 or clauses[0][0].has(*VERBS):
            return None
        clause = clauses[0]
        if clause[0].link in ("to", "on", "in"):
            clause = clause[1:]
        elif clause[0].link or clause[0].has(Tag.NOT):  # "Next to the cup", "not the red one".
            clause = [Token("thing", {Tag.THING: ""}), *clause]
        refuse_prohibitions([[Token("", {Tag.PICK: ""}), *clause]])
        refuse_unsupported(clauses)
        tree, roles = _parse_clause(clause or clauses[0], lexicon)
        if tree.data != "verbless":
            return None
        return chains.describe_chain(chains.tidy(_chain(tree.children[0], roles), False))
    except EdgeVlaError:
        return None


def _language_of(words: Sequence[Token]) -> Lexicon:
    """The language that knows most of the words, and English in a tie."""

    def known_letters(lexicon: Lexicon) -> int:
        return sum(len(token.text) for token in tag_words(words, lexicon) if token.tags)

    def evidence(lexicon: Lexicon) -> tuple[bool, int]:
        tokens = tag_words(words, lexicon)
        return any(token.has(*VERBS, Tag.GOES) for token in tokens), known_letters(lexicon)

    return max(map(load_lexicon, LANGUAGES), key=evidence)


@functools.cache
def _structural_words(lexicon: Lexicon, *tags: Tag) -> frozenset[str]:
    listed = (key for key, entry in lexicon.entries.items() if any(tag in entry for tag in tags))
    return frozenset(word for key in listed for word in key if word.isalpha())


def _repair_certain_typos(words: Sequence[Token], lexicon: Lexicon) -> list[Token]:
    """Mend jumbled structural words ("teh", "nxet"), which would otherwise pass for names."""
    tags = (Tag.DET, Tag.LINK, Tag.NOT, Tag.NEVER, Tag.SIDE, Tag.EXTREME, Tag.NUMERAL, Tag.COLOUR)
    known = _structural_words(lexicon, *tags, Tag.COURTESY, Tag.PLUS, Tag.MINUS, Tag.TIMES)
    listed = lexicon.words
    repaired = []
    for word in words:
        typed = fold(word.text)
        near = [] if word.tags or typed in listed else one_slip_away(typed, known)
        certain = [each for each in near if sorted(each) == sorted(typed) or len(each) >= 7]
        repaired.append(Token(certain[0]) if certain else word)
    return repaired


def _with_one_typo_repaired(words: Sequence[Token], lexicon: Lexicon) -> Iterator[list[Token]]:
    words = _repair_certain_typos(words, lexicon)
    known = _structural_words(lexicon, *VERBS, Tag.LINK, Tag.NEVER, Tag.COURTESY, Tag.NUMBER)
    known |= _structural_words(lexicon, Tag.PLUS, Tag.MINUS, Tag.TIMES, Tag.DIVIDE)
    listed = lexicon.words
    unknown = [i for i, word in enumerate(words) if not word.tags and fold(word.text) not in listed]
    for index in unknown[:_MAX_REPAIRS]:
        typed = fold(words[index].text)
        for repair in one_slip_away(typed, known):
            # "Shove" is no slip for "move": a typo seldom hits a word's first letter.
            if repair[0] in typed[:2]:
                yield [*words[:index], Token(repair), *words[index + 1 :]]


def _parse(words: Sequence[Token], lexicon: Lexicon) -> tuple[Command, ...]:
    tokens = tag_words(words, lexicon)
    refuse_prohibitions(split_clauses(tokens))
    clauses = split_clauses(work_out(reword(tokens, lexicon)))
    refuse_unsupported(clauses)
    if not any(token.has(*VERBS, Tag.GOES) for token in tokens):
        raise EdgeVlaError(ErrorCode.UNSUPPORTED, f"That asks for nothing I can do. {ABILITIES}")
    commands: list[Command] = []
    found: Description | None = None
    for clause in clauses:
        if len(clause) == 1 and clause[0].has(Tag.PICK) and clause is not clauses[-1]:
            continue  # "Pick up and move the cube ...".
        verb, new = _commands(clause, lexicon)
        if found is not None:
            new, found = [_with_found(new[0], found), *new[1:]], None
        if verb.has(Tag.FIND) and clause is not clauses[-1]:
            found = new[0].readings[0].object
            continue
        for command in new:
            _append(commands, command)
    if not commands:
        raise not_understood("I found nothing to do in that.")
    if len(commands) > MAX_STEPS:
        raise EdgeVlaError(
            ErrorCode.UNSUPPORTED, f"That is more than {MAX_STEPS} steps. Send them in parts."
        )
    return tuple(commands)


def _parse_shorthand(words: Sequence[Token], lexicon: Lexicon) -> tuple[Command, ...]:
    """The step in a verbless "cube to X". A statement or a question gives none."""
    tokens = tag_words(words, lexicon)
    if any("?" in token.text or token.has(*VERBS, Tag.GOES) for token in tokens):
        return ()
    with contextlib.suppress(EdgeVlaError):
        clauses = split_clauses(work_out(reword(tokens, lexicon)))
        refuse_unsupported(clauses)
        clause = clauses[0] if len(clauses) == 1 else []
        cut = next((i for i, token in enumerate(clause) if token.link), 0)
        moved = clause[:cut]
        if not 0 < cut <= _MAX_SHORTHAND_WORDS or any(t.has(Tag.STRAY, Tag.IT) for t in moved):
            return ()
        # In "admire cube on mat", the first word could be a verb and the rest a thing.
        is_noun = cut == 1 or moved[0].has(Tag.DET, Tag.COLOUR, Tag.EXTREME, Tag.SIDE)
        if is_noun or clause[cut].link == "to" or fold(clause[cut].text) in ("onto", "into"):
            return tuple(_commands([Token("move", {Tag.MOVE: ""}), *clause], lexicon)[1])
    return ()


def _append(commands: list[Command], command: Command) -> None:
    """Add a step. "Pick up the cube and put it on the mat" is a single one."""
    if not commands or commands[-1].task is not Task.PICK:
        commands.append(command)
        return
    held = commands[-1].readings[0].object
    same = all(r.object.is_pronoun or r.object.text == held.text for r in command.readings)
    if command.task is not Task.PLACE or not same:
        raise EdgeVlaError(
            ErrorCode.UNSUPPORTED,
            f'I have one hand, and it would still hold "{held.text}". Say where to put that first.',
        )
    commands[-1] = Command(Task.PLACE, tuple(replace(r, object=held) for r in command.readings))


def _with_found(command: Command, found: Description) -> Command:
    """Give the "it" after "find the cup" its meaning."""
    readings = [
        replace(each, object=found) if each.object.is_pronoun else replace(each, target=found)
        for each in command.readings
        if each.object.is_pronoun or (each.target and each.target.is_pronoun)
    ]
    if not readings:
        raise not_understood(f'I do not see what to do with "{found.text}".')
    return Command(command.task, tuple(readings))


def _parse_clause(clause: Sequence[Token], lexicon: Lexicon) -> tuple[Any, list[tuple[str, Token]]]:
    if len(clause) > _MAX_CLAUSE_TOKENS:
        raise not_understood("That sentence is too long for me.")
    roles = assign_roles(clause, lexicon)
    for role, token in roles:
        if role == "STRAY":
            raise not_understood(f'I could not place the word "{token.text}".')
    try:
        return parse_roles("clause", [role for role, _ in roles]), roles
    except UnexpectedTokenError as error:
        if error.index is None:
            raise not_understood(f'"{spell(clause)}" seems to be cut short.') from error
        rest = spell(token for _, token in roles[error.index :])
        raise not_understood(f'I could not place "{rest}".') from error


def _chain(tree: Any, roles: Sequence[tuple[str, Token]]) -> list[Segment]:
    chain: list[Segment] = []
    joint = ("", Token(""))
    for child in tree.children:
        if not isinstance(child, str):
            leaves = sorted(map(index_of, child.scan_values(lambda _: True)))
            chain.append((*joint, [roles[index] for index in leaves]))
            joint = ("", Token(""))
        elif joint[0] != "NOT":
            joint = roles[index_of(child)]
        else:  # "To A, not to B" repeats its link. Another link would say something else.
            link = roles[index_of(child)][1]
            if link.link not in ("to", "on", *(token.link for _, token, _ in chain)):
                raise not_understood(f'I could not place "{joint[1].text} {link.text}".')
    return chain


def _commands(clause: Sequence[Token], lexicon: Lexicon) -> tuple[Token, list[Command]]:
    tree, roles = _parse_clause(clause, lexicon)
    if tree.data == "verbless":
        raise not_understood(f'I do not see what to do with "{spell(clause)}".')
    parts = [_chain(child, roles) for child in tree.children if not isinstance(child, str)]
    leaves = [roles[index_of(child)] for child in tree.children if isinstance(child, str)]
    verb = next(token for role, token in leaves if role != "LINK")
    if len(parts) == 2:
        if not verb.has(Tag.MOVE, Tag.MOVE_IT, Tag.GOES):
            raise not_understood(f'I could not place "{clause[0].text}".')
        moved, target = parts if tree.data == "object_first" else reversed(parts)
        link = next(token for role, token in leaves if role == "LINK")
        target = chains.tidy(target, False)
        groups = chains.split_at_and(chains.tidy(moved, False))
        return verb, [Command(Task.PLACE, (chains.placement(g, link, target),)) for g in groups]
    moves = verb.has(Tag.MOVE, Tag.MOVE_IT)
    chain = chains.tidy(parts[0], moves)
    groups = chains.split_at_and(chain)
    carries = verb.has(Tag.PICK) and any(
        joint.link == "to" or fold(joint.text) in ("onto", "into") for _, joint, _ in chain
    )
    if not (moves or carries):
        task = Task.PICK if verb.has(Tag.PICK) else Task.POINT
        if verb.has(Tag.FIND) and len(groups) > 1:
            raise not_understood("I can look for one thing at a time.")
        return verb, [Command(task, (Reading(chains.describe_chain(g)),)) for g in groups]
    commands: list[Command] = []
    for group in reversed(groups):
        if commands and not chains.destinations(group):  # "Put A and B in the bin".
            moved_too = chains.describe_chain(group)
            readings = tuple(replace(each, object=moved_too) for each in commands[0].readings[:1])
        else:
            readings = chains.placements(group)
        commands.insert(0, Command(Task.PLACE, readings))
    return verb, commands
