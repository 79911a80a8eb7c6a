"""The conversation with no planner: each request is one call, which the stack's reasoner reads."""

import re
import uuid
from typing import Any

from edge_vla_agent.skills import Effect
from edge_vla_common.errors import EdgeVlaError, ErrorCode
from edge_vla_common.types.plan import Task
from edge_vla_reasoning.grounding.queries.noun_phrases import tokens_of
from edge_vla_reasoning.grounding.queries.questions import read_question
from edge_vla_reasoning.interpreters.grammar.parser import parse_answer, parse_instruction
from edge_vla_reasoning.interpreters.grammar.tokens import Tag
from edge_vla_skills.memory.phrases import is_memory_question, put_back_arguments
from edge_vla_tools.chat.turn import Ending, Skills, Turn

_FILLERS = frozenset(
    {"please", "can", "could", "would", "you", "now", "go", "run", "the", "your", "a", "an", "it"}
)
_WORDINGS = {
    "robot_state": r"what are you holding|are you (holding (any|some)thing|home|moving)"
    r"|what(?: is|'s) in (your|the) (hand|gripper)|where(?: is|'s) (your|the) (arm|hand|gripper)",
    "get_image": r"(take a|show me (a|the)) (picture|photo|image|table)",
    "list_rules": r"what are (the|your) rules",
}
_ASKS_FOR_WORK = re.compile(r"(please,? )?(can|could|would|will) you\b")
_ASKS = re.compile(r"(what|where|which|who|why|when|how)\b|.*\?$")
_TO_PLACE = re.compile(r"(?:go|move) to (?:the )?(.+)")


def tasks_in(request: str) -> set[Task]:
    """What the grammar reads it as asking for, if anything."""
    try:
        return {command.task for command in parse_instruction(request)}
    except EdgeVlaError:
        return set()


def is_question(request: str) -> bool:
    """Whether it asks for an answer, as "could you tidy up?" does not."""
    lower = request.lower()
    asks = read_question(request) or (_ASKS.match(lower) and not _ASKS_FOR_WORK.match(lower))
    return bool(asks) and not tasks_in(request)


def is_halt(request: str) -> bool:
    words = [word for word in re.findall(r"[\w']+", request.lower()) if word not in _FILLERS]
    return words in (["stop"], ["halt"])


def prohibition_in(request: str) -> EdgeVlaError | None:
    """The grammar's refusal, if any part of the request forbids something."""
    try:
        parse_instruction(request)
    except EdgeVlaError as error:
        return error if error.code is ErrorCode.PROHIBITED else None
    return None


def only_forbids(request: str) -> bool:
    """Whether it is one clause that starts as "don't" does, and so asks for nothing."""
    tokens = tokens_of(request)
    while tokens and tokens[0].has(Tag.COURTESY, Tag.OPENER, Tag.COMMA):
        tokens.pop(0)
    joins = (Tag.COMMA, Tag.FULL_STOP, Tag.AND, Tag.THEN)
    goes_on = any(each.has(*joins) or each.text.lower() == "but" for each in tokens[:-1])
    return bool(tokens) and tokens[0].has(Tag.NEVER) and not goes_on


class DirectConversation:
    """The stack keeps its open question and what "it" means, under this conversation's id."""

    def __init__(self) -> None:
        self._id = uuid.uuid4().hex
        self._is_asked_which = False

    def respond(self, turn: Turn) -> Ending:
        skills = turn.skills()
        name, arguments = self._route(turn, skills)
        result = turn.run(name, arguments, self._id)
        if skills[name].effect is not Effect.READS:
            self._is_asked_which = result.code is ErrorCode.AMBIGUOUS
        is_unanswered = name == "answer" and result.code is ErrorCode.NOT_UNDERSTOOD
        if is_unanswered and "search_manual" in skills:
            found = turn.probe("search_manual", {"query": turn.request})
            if found.output.get("passages"):
                turn.results.append(found)
                result = found
        return Ending.of_call(result, changes_things=skills[name].effect is not Effect.READS)

    def drop_plan(self) -> None:
        """Nothing here waits for a yes."""

    def _route(self, turn: Turn, skills: Skills) -> tuple[str, dict[str, Any]]:
        request = turn.request
        plain = request.lower().rstrip("?!. ")
        if name := _skill_named(plain, skills):
            return name, {}
        if "put_back" in skills and (arguments := put_back_arguments(request)) is not None:
            return "put_back", dict(arguments)
        if "ask_memory" in skills and is_memory_question(request):
            return "ask_memory", {"question": request}
        if place := _TO_PLACE.fullmatch(plain):
            for taught in turn.probe("list_places").output.get("places", ()):
                if taught.lower() == place[1]:
                    return "move_to_place", {"name": taught}
        chooses = self._is_asked_which and not read_question(request) and parse_answer(request)
        if is_question(request) and not chooses:  # "The left one?" is an answer.
            return "answer", {"question": request}
        return "execute_instruction", {"instruction": request}


def _skill_named(plain: str, skills: Skills) -> str | None:
    """As in "go home" and "open the gripper": one that needs no argument and stores nothing."""
    words = re.findall(r"[\w']+", plain)
    names = [name for name, form in _WORDINGS.items() if re.fullmatch(form, plain)]
    names += ["_".join(words), "_".join(word for word in words if word not in _FILLERS)]
    for name in names:
        skill = skills.get(name)
        if skill and skill.effect is not Effect.STORES and not skill.input_schema.get("required"):
            return name
    return None
