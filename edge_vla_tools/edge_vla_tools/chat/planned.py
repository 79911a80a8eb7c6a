"""The chat with a planner model: the model proposes skill calls, and the critic checks them.

Outcomes come only from the skills' results, never from the model's own words.
"""

import re
from collections import deque
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import Any, Protocol

from edge_vla_agent.skills import Effect
from edge_vla_agent.skills.registry import unknown_skill
from edge_vla_common.errors import EdgeVlaError, ErrorCode
from edge_vla_common.types.plan import Task
from edge_vla_common.types.result import Outcome, outcome_of
from edge_vla_reasoning.backends.engines.engine import Completion
from edge_vla_reasoning.backends.json_reply import BadJsonError
from edge_vla_reasoning.interpreters.request_kind import classify
from edge_vla_skills.memory.phrases import read_question as read_memory_question
from edge_vla_tools.chat import prompts
from edge_vla_tools.chat.critic import Critic, Review, check_schemas, moves_of
from edge_vla_tools.chat.program_analysis import RUN_PROGRAM, effects_of
from edge_vla_tools.chat.proposal import PlannedCall, Proposal, read_proposal, reply_schema
from edge_vla_tools.chat.situation import Situation, gather_situation
from edge_vla_tools.chat.turn import Response, Skills, Turn

MAX_LOOKS = 2
"""How often, for one request, the planner may ask for the results of read-only calls."""

_REMEMBERED_TURNS = 4
_MAX_QUOTED_CHARACTERS = 400
_YES = re.compile(r"(y|yes|ok|okay|go ahead|do it)(,? please)?[.!]*", re.IGNORECASE)
_NO = re.compile(r"(n|no|cancel)(,? thanks)?[.!]*", re.IGNORECASE)
_NO_SECOND_OPINION_CODES = (ErrorCode.NOT_UNDERSTOOD, ErrorCode.UNSUPPORTED)
_EFFECTS_NEEDING_APPROVAL: dict[str, set[Effect]] = {
    "none": set(),
    "stores": {Effect.STORES},
    "all": {Effect.STORES, Effect.MOVES},
}


class Planner(Protocol):
    """A language model."""

    def complete(self, rules: str, message: str, schema: dict[str, Any]) -> Completion:
        """The model's reply to a system prompt and a message. It may not follow the schema."""


@dataclass(frozen=True, kw_only=True)
class PlanningOptions:
    """How far the planner is trusted.

    Attributes:
        retries: How often the planner may correct a rejected reply, for one request.
        skills: The skills that it may call. Empty for all.
        approve: Which plans wait for the user's "yes": ``all`` that move or store, those that
            store (``stores``), or ``none``. A plan that may not match the request always waits.
    """

    retries: int = 2
    skills: Collection[str] = ()
    approve: str = "stores"


class PlannedConversation:
    """Implements `Conversation`. It keeps the last few turns, and any plan awaiting approval."""

    def __init__(self, planner: Planner, options: PlanningOptions) -> None:
        self._planner, self._options = planner, options
        self._earlier: deque[str] = deque(maxlen=_REMEMBERED_TURNS)
        self._waiting: Sequence[PlannedCall] = ()
        self._waiting_revisions: tuple[str, ...] = ()

    def drop_plan(self) -> None:
        self._waiting = ()

    def respond(self, turn: Turn) -> Response:
        waiting, self._waiting = self._waiting, ()
        try:
            if waiting and _NO.fullmatch(turn.request):
                raise EdgeVlaError(
                    ErrorCode.PROHIBITED, "The plan is dropped, and nothing was done."
                )
            kind = classify(turn.request)
            if kind.only_forbids and kind.prohibition:
                raise kind.prohibition  # A small model would propose plans that must not run.
            skills = turn.skills()
            situation, offered = gather_situation(turn, skills), self._offered(skills)
            if waiting and _YES.fullmatch(turn.request):
                turn.revisions = self._waiting_revisions
                response = self._run_approved(turn, waiting, offered, situation)
            else:
                response = self._plan(turn, offered, situation)
        except EdgeVlaError as error:
            response = Response.of_error(error)
        quoted = response.message[:_MAX_QUOTED_CHARACTERS]
        self._earlier.append(f'the user said "{turn.request}". Outcome: {response.word}. {quoted}')
        return response

    def _offered(self, skills: Skills) -> Skills:
        for name in self._options.skills:
            if name not in skills:
                raise unknown_skill(name, skills)
        chosen = self._options.skills or skills.keys() - {"get_outcome"}
        return {name: skill for name, skill in skills.items() if name in chosen}

    def _plan(self, turn: Turn, skills: Skills, situation: Situation) -> Response:
        """Ask the planner until it gives a valid plan, asks, refuses, or runs out of retries."""
        rules, schema = prompts.system_prompt(skills), reply_schema(skills)
        notes: list[str] = []
        rejections = looks = 0
        has_objected = False
        while True:
            turn.inform("  planning")
            message = prompts.user_message(turn.request, situation, self._earlier, notes)
            reply = self._planner.complete(rules, message, schema)
            try:
                proposal = read_proposal(reply.text)
            except BadJsonError as error:
                problems = [
                    f"The reply is unusable: {'it is too long' if reply.cut_off else error}."
                ]
            else:
                if not proposal.calls:
                    return _question_or_refusal(proposal)
                if proposal.form == "look":
                    problems = _look_problems(proposal.calls, skills, looks)
                    if not problems:
                        looks += 1
                        notes += [_look(turn, call) for call in proposal.calls]
                        continue
                else:
                    review = Critic(turn, skills, situation).review(proposal.calls)
                    problems = review.problems or _relevance_problems(
                        turn.request, review.calls, skills
                    )
                    if not problems:
                        doubt = _cross_check(turn, review, skills, situation)
                        if not doubt or has_objected or rejections == self._options.retries:
                            return self._run_or_ask(turn, review.calls, skills, situation, doubt)
                        problems, has_objected = [doubt], True
            turn.inform(f"  rejected {reply.text[:_MAX_QUOTED_CHARACTERS]!r}: {' '.join(problems)}")
            rejections += 1
            if rejections > self._options.retries:
                raise EdgeVlaError(
                    ErrorCode.BAD_MODEL_REPLY,
                    f"Nothing was done: the planner gave no sound plan (attempts: {rejections}). "
                    + " ".join(problems),
                )
            notes.append(
                f"Your reply {reply.text[: 4 * _MAX_QUOTED_CHARACTERS]} was rejected, and nothing "
                f"has moved. {' '.join(problems)} Give another reply."
            )

    def _run_or_ask(
        self,
        turn: Turn,
        calls: Sequence[PlannedCall],
        skills: Skills,
        situation: Situation,
        doubt: str,
    ) -> Response:
        guarded = _EFFECTS_NEEDING_APPROVAL[self._options.approve]
        if not doubt and not any(effects_of(call, skills) & guarded for call in calls):
            return _run(turn, calls, skills, situation)
        self._waiting, self._waiting_revisions = calls, turn.revisions
        plan = "; ".join(_describe_call(call, situation) for call in calls)
        message = f"The plan is: {plan}. {doubt}{doubt and ' '}Shall I run it? Say yes or no."
        return Response(Outcome.QUESTION, ErrorCode.AMBIGUOUS, message)

    def _run_approved(
        self, turn: Turn, calls: Sequence[PlannedCall], skills: Skills, situation: Situation
    ) -> Response:
        """Check an approved plan again, since the scene may have changed meanwhile, and run it."""
        review = Critic(turn, skills, situation).review(calls)
        if review.problems:
            problems = " ".join(review.problems)
            raise EdgeVlaError(ErrorCode.UNSUPPORTED, f"The plan no longer holds. {problems}")
        return _run(turn, review.calls, skills, situation)


def _question_or_refusal(proposal: Proposal) -> Response:
    verb, code = (
        ("asks", ErrorCode.NOT_UNDERSTOOD)
        if proposal.form == "ask"
        else ("declines", ErrorCode.UNSUPPORTED)
    )
    words = " ".join(proposal.words.split())[:_MAX_QUOTED_CHARACTERS]
    return Response(outcome_of(code), code, f'Nothing was done. The planner {verb}: "{words}"')


def _look_problems(calls: Sequence[PlannedCall], skills: Skills, looks: int) -> list[str]:
    if problems := check_schemas(calls, skills):
        return problems
    if any(skills[call.skill].effect is not Effect.READS for call in calls):
        return ['A "look" may only read. Put the whole plan under "calls".']
    return ['You have looked enough. Reply with "calls".'] if looks >= MAX_LOOKS else []


def _look(turn: Turn, call: PlannedCall) -> str:
    turn.inform(f"  looking: {call}")
    result = turn.dry_run(call.skill, call.arguments)
    outcome = prompts.output_for_prompt(result.output) if result.ok else result.message
    return f"Result of {call}: {outcome}"


def _moves(calls: Sequence[PlannedCall], skills: Skills) -> bool:
    return any(Effect.MOVES in effects_of(call, skills) for call in calls)


def _relevance_problems(request: str, calls: Sequence[PlannedCall], skills: Skills) -> list[str]:
    """Why a valid plan plainly does not address the request, if that is so."""
    if classify(request).tasks - {Task.POINT} and not _moves(calls, skills):
        return ["The request asks for a move, and no call makes one."]
    if [call.skill for call in calls] == ["ask_memory"] and "answer" in skills:
        question = calls[0].arguments["question"]
        if read_memory_question(question) is None and classify(question).is_question:
            return ["ask_memory is for the past. For the table as it is, call answer."]
    return []


def _cross_check(turn: Turn, review: Review, skills: Skills, situation: Situation) -> str:
    """Why the plan may not be what the user asked for, or "" if there is no such doubt.

    The stack's own reasoner interprets the request too, and its moves are compared with the plan's.
    """
    effects = {effect for call in review.calls for effect in effects_of(call, skills)}
    kind = classify(turn.request)
    if kind.prohibition and any(each.changes_things for each in effects):
        return f"The robot's own reading of the request is: {kind.prohibition.message}"
    if Effect.MOVES not in effects:
        return ""
    if kind.is_question:
        return "The request is a question, and the plan would move the arm."
    reading = turn.dry_run("execute_instruction", {"instruction": turn.request})
    # If the request is infeasible, a feasible plan probably does something else.
    if not reading.ok and reading.code not in _NO_SECOND_OPINION_CODES:
        return f"The robot's own reading of the request is: {reading.message}"
    expected = moves_of(reading)
    if reading.ok and expected and review.moves is not None and review.moves != expected:
        return f"The robot's own reading of the request differs: {reading.message}"
    return ""


def _run(
    turn: Turn, calls: Sequence[PlannedCall], skills: Skills, situation: Situation
) -> Response:
    """Run the calls in order, and stop at the first that fails."""
    messages, has_changed, has_moved = [], False, False
    for number, call in enumerate(calls, 1):
        turn.inform(f"{number}. {_describe_call(call, situation)}")
        result = turn.run(call.skill, call.arguments, turn.trace_id)
        messages.append(_with_labels(result.message, situation))
        if not result.ok:
            if len(calls) > 1:
                messages.append(f"{number - 1} of {len(calls)} calls are done.")
            outcome = outcome_of(result.code, moved=True) if has_moved else result.outcome
            return Response(outcome, result.code, " ".join(messages))
        effects = effects_of(call, skills)
        if call.skill == RUN_PROGRAM and not result.output.get("motions"):
            effects.discard(Effect.MOVES)
        has_changed |= bool(effects - {Effect.READS})
        has_moved |= Effect.MOVES in effects
    return replace(Response.of_call(result, changes_things=has_changed), message=" ".join(messages))


def _describe_call(call: PlannedCall, situation: Situation) -> str:
    labelled = {
        key: f"{situation.name(value)} (id {value})"
        for key, value in call.arguments.items()
        if key in ("thing", "target") and isinstance(value, int)
    }
    return str(PlannedCall(call.skill, {**call.arguments, **labelled}))


def _with_labels(message: str, situation: Situation) -> str:
    """Replace each "thing 7" in a skill's message by that object's label."""

    def label(match: re.Match[str]) -> str:
        return str(situation.things.get(int(match[1]), {}).get("label", match[0]))

    return re.sub(r"\bthing (\d+)\b", label, message)
