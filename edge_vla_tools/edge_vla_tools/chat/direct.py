"""The chat with no language model: text patterns choose one skill for each request."""

import re
import uuid
from typing import Any

from edge_vla_agent.skills import Effect
from edge_vla_common.errors import ErrorCode
from edge_vla_reasoning.interpreters.request_kind import classify, could_answer_which_one
from edge_vla_skills.memory.phrases import is_memory_question, put_back_arguments
from edge_vla_tools.chat.turn import Response, Skills, Turn

_FILLER_WORDS = re.compile(r"\b(please|can|could|would|you|now|go|run|the|your|an?|it)\b(?!')")
# For each skill name, a pattern of the everyday requests that call that skill.
_SKILL_WORDINGS = {
    "robot_state": r"what are you holding|are you (holding (any|some)thing|home|moving)"
    r"|what(?: is|'s) in (your|the) (hand|gripper)|where(?: is|'s) (your|the) (arm|hand|gripper)",
    "get_image": r"(take a|show me (a|the)) (picture|photo|image|table)",
    "list_rules": r"what are (the|your) rules",
}


def as_skill_name(request: str) -> str:
    """Drop filler words, and join the rest: "please open the gripper" gives "open_gripper"."""
    return "_".join(re.findall(r"[\w']+", _FILLER_WORDS.sub("", request.lower())))


class DirectConversation:
    """Implements `Conversation`. The nodes keep the dialogue's context, under the id ``_id``."""

    def __init__(self) -> None:
        self._id = uuid.uuid4().hex
        self._awaits_choice = False  # True after the robot asks which object the user means.

    def respond(self, turn: Turn) -> Response:
        skills = turn.skills()
        name, arguments = self._route(turn, skills)
        result = turn.run(name, arguments, self._id)
        has_effect = skills[name].effect is not Effect.READS
        if has_effect:  # A read-only call leaves the robot's question open.
            self._awaits_choice = result.code is ErrorCode.AMBIGUOUS
        # If a question is not understood, look for an answer in the site's manual.
        is_unanswered = name == "answer" and result.code is ErrorCode.NOT_UNDERSTOOD
        if is_unanswered and "search_manual" in skills:
            found = turn.dry_run("search_manual", {"query": turn.request})
            if found.output.get("passages"):
                turn.results.append(found)
                result = found
        return Response.of_call(result, changes_things=has_effect)

    def drop_plan(self) -> None:
        """Do nothing, because this conversation runs each request at once and keeps no plan."""

    def _route(self, turn: Turn, skills: Skills) -> tuple[str, dict[str, Any]]:
        """Return the name and arguments of the skill to call. The first rule that matches wins."""
        request = turn.request
        normalised = request.lower().rstrip("?!. ")
        matching_skills = [
            name for name, wording in _SKILL_WORDINGS.items() if re.fullmatch(wording, normalised)
        ]
        # Try three candidate skill names: a pattern's, the request itself, and the request without
        # filler words. Accept only a skill that needs no arguments and changes no stored data.
        for name in (
            *matching_skills,
            "_".join(re.findall(r"[\w']+", normalised)),
            as_skill_name(normalised),
        ):
            skill = skills.get(name)
            needs_arguments = skill and skill.input_schema.get("required")
            if skill and skill.effect is not Effect.STORES and not needs_arguments:
                return name, {}
        if "put_back" in skills and (arguments := put_back_arguments(request)) is not None:
            return "put_back", dict(arguments)
        if "ask_memory" in skills and is_memory_question(request):
            return "ask_memory", {"question": request}
        if place_match := re.fullmatch(r"(?:go|move) to (?:the )?(.+)", normalised):
            for place_name in turn.dry_run("list_places").output.get("places", ()):
                if place_name.lower() == place_match[1]:
                    return "move_to_place", {"name": place_name}
        # A reply to "Which one?" can look like a question, but it continues the instruction.
        is_choice = self._awaits_choice and could_answer_which_one(request)
        if classify(request).is_question and not is_choice:
            return "answer", {"question": request}
        return "execute_instruction", {"instruction": request}
