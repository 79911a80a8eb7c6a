"""The chat with no language model: the interpreter's reading chooses one skill for each request."""

import uuid
from dataclasses import asdict
from typing import Any

from edge_vla_agent.skills import Effect
from edge_vla_common.errors import ErrorCode
from edge_vla_reasoning.interpreters.request_kind import (
    classify,
    could_answer_which_one,
    read_request,
)
from edge_vla_tools.chat.turn import Response, Skills, Turn


class DirectConversation:
    """Implements `Conversation`. The nodes keep the dialogue's context, under the id ``_id``."""

    def __init__(self) -> None:
        self._id = uuid.uuid4().hex
        self._awaits_choice = False  # True after the robot asks which object the user means.
        self._was_asked = False  # True if the last request only asked for information.

    def respond(self, turn: Turn) -> Response:
        skills = turn.skills()
        name, arguments = self._route(turn, skills)
        result = turn.run(name, arguments, self._id)
        has_effect = skills[name].effect is not Effect.READS
        self._was_asked = not has_effect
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
        words, request = turn.request, read_request(turn.request)
        for name in request.skill_names:
            skill = skills.get(name)
            needs_arguments = skill and skill.input_schema.get("required")
            if skill and skill.effect is not Effect.STORES and not needs_arguments:
                return name, {}
        if request.lesson:
            return "execute_instruction", {"instruction": words}
        if "put_back" in skills and request.put_back:
            return "put_back", {key: each for key, each in asdict(request.put_back).items() if each}
        about_past = request.memory_query and not request.memory_query.may_mean_now
        if "ask_memory" in skills and about_past:
            return "ask_memory", {"question": words}
        if request.place_name:
            for place_name in turn.dry_run("list_places").output.get("places", ()):
                if place_name.lower() == request.place_name:
                    return "move_to_place", {"name": place_name}
        kind = classify(words)
        # A reply to "Which one?" can look like a question, but it continues the instruction.
        is_choice = self._awaits_choice and could_answer_which_one(words)
        # After a question, "and the cylinders?" asks again, and must not repeat the last order.
        asks_again = kind.is_follow_up and request.is_question and self._was_asked
        if (kind.is_question or asks_again) and not is_choice:
            return "answer", {"question": words}
        return "execute_instruction", {"instruction": words}
