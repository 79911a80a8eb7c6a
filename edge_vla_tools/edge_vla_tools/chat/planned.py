"""The chat with a language model, the "planner": it proposes skill calls, and `Critic` checks them.

Outcomes come only from the skills' results, never from the model's own words.
"""

import re
from collections import deque
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace

from edge_vla_agent.skills import Effect
from edge_vla_agent.skills.registry import unknown_skill
from edge_vla_common.errors import EdgeVlaError, ErrorCode
from edge_vla_common.types.plan import Task
from edge_vla_common.types.result import Outcome, outcome_of
from edge_vla_reasoning.backends.engines.engine import UnusableReplyError
from edge_vla_reasoning.interpreters.request_kind import classify, read_request
from edge_vla_tools.chat import prompts
from edge_vla_tools.chat.critic import RUN_PROGRAM, Critic, check_schemas, effects_of, moves_of
from edge_vla_tools.chat.planner_model import PlannerModel
from edge_vla_tools.chat.proposal import PlannedCall, Proposal, read_proposal, reply_schema
from edge_vla_tools.chat.situation import Situation
from edge_vla_tools.chat.turn import Response, Skills, Turn

MAX_LOOKS = 2
"""How often, for one request, the model may ask for the results of read-only calls first."""

_REMEMBERED_TURNS = 4
_MAX_QUOTED_CHARACTERS = 400
# These codes mean that the stack's reasoner could not interpret the request at all.
_NOT_INTERPRETED_CODES = (ErrorCode.NOT_UNDERSTOOD, ErrorCode.UNSUPPORTED)
_VERB_AND_CODE = {
    "ask": ("asks", ErrorCode.NOT_UNDERSTOOD),
    "refuse": ("declines", ErrorCode.UNSUPPORTED),
}
_EFFECTS_NEEDING_APPROVAL: dict[str, set[Effect]] = {
    "none": set(),
    "stores": {Effect.STORES},
    "all": {Effect.STORES, Effect.MOVES},
}


@dataclass
class PlannedConversation:
    """Implements `Conversation`. It keeps the last few turns, and any plan awaiting approval."""

    planner: PlannerModel
    retries: int = 2  # How often the model may correct a rejected reply, for one request.
    skills: Collection[str] = ()  # The skills that the model may call. Empty for all.
    approve: str = "stores"  # Which plans need approval, besides any that fail `_cross_check`.
    _earlier_turns: deque[str] = field(default_factory=lambda: deque(maxlen=_REMEMBERED_TURNS))
    _pending_calls: Sequence[PlannedCall] = ()
    _pending_revisions: tuple[str, ...] = ()
    _question_conversation_id: str = ""  # Set if the first pending call asked the user a question.

    def drop_plan(self) -> None:
        self._pending_calls = ()

    def respond(self, turn: Turn) -> Response:
        try:
            response = self._respond(turn)
        except EdgeVlaError as error:
            response = Response.of_error(error)
        quoted = response.message[:_MAX_QUOTED_CHARACTERS]
        self._earlier_turns.append(
            f'the user said "{turn.request}". Outcome: {response.word}. {quoted}'
        )
        return response

    def _respond(self, turn: Turn) -> Response:
        pending_calls, self._pending_calls = self._pending_calls, ()
        question_conversation_id, self._question_conversation_id = (
            self._question_conversation_id,
            "",
        )
        agrees = read_request(turn.request).agrees
        if pending_calls and agrees is False and not question_conversation_id:
            raise EdgeVlaError(ErrorCode.PROHIBITED, "The plan is dropped, and nothing was done.")
        request_kind = classify(turn.request)
        if request_kind.only_forbids and request_kind.prohibition:
            raise request_kind.prohibition  # Skip the model, which might plan the forbidden move.
        installed = turn.skills()
        for name in self.skills:
            if name not in installed:
                raise unknown_skill(name, installed)
        offered_names = self.skills or installed.keys() - {"get_outcome"}
        offered = {name: skill for name, skill in installed.items() if name in offered_names}
        situation = Situation(turn, installed, offered)
        if pending_calls and question_conversation_id and agrees is not None:
            turn.revisions = self._pending_revisions
            reply = PlannedCall("execute_instruction", {"instruction": turn.request})
            return self._run([reply, *pending_calls[1:]], situation, question_conversation_id)
        if not (pending_calls and agrees):
            return self._plan(situation)
        # The approved plan is checked again, since the scene may have changed meanwhile.
        turn.revisions, critic = self._pending_revisions, Critic(situation)
        if problems := " ".join(critic.review(pending_calls)):
            raise EdgeVlaError(ErrorCode.UNSUPPORTED, f"The plan is no longer valid. {problems}")
        return self._run(critic.calls, situation)

    def _plan(self, situation: Situation) -> Response:
        """Query the model until it gives a valid plan, a question or a refusal, or retries end."""
        turn, skills = situation.turn, situation.skills
        rules, schema = prompts.system_prompt(skills), reply_schema(skills)
        notes: list[str] = []
        rejections = look_count = 0
        was_doubt_reported = False
        while True:
            turn.inform("  planning")
            message = prompts.user_message(situation, self._earlier_turns, notes)
            reply = self.planner.complete(rules, message, schema)
            try:
                proposal = read_proposal(reply.answer())
            except UnusableReplyError as error:
                problems = [f"The reply is unusable: {error}."]
            else:
                if not proposal.calls:
                    return _question_or_refusal(proposal)
                if proposal.form == "look":
                    problems = _look_problems(proposal.calls, skills, look_count)
                    if not problems:
                        look_count += 1
                        notes += [_run_look_call(turn, call) for call in proposal.calls]
                        continue
                else:
                    critic = Critic(situation)
                    problems = critic.review(proposal.calls) or _mismatches(critic.calls, situation)
                    if not problems:
                        doubt = _cross_check(critic, situation)
                        if not doubt or was_doubt_reported or rejections == self.retries:
                            return self._run_or_ask(critic.calls, situation, doubt)
                        problems, was_doubt_reported = [doubt], True
            text = reply.final_text
            turn.inform(f"  rejected {text[:_MAX_QUOTED_CHARACTERS]!r}: {' '.join(problems)}")
            rejections += 1
            if rejections > self.retries:
                raise EdgeVlaError(
                    ErrorCode.BAD_MODEL_REPLY,
                    f"Nothing was done: the planner gave no valid plan (attempts: {rejections}). "
                    + " ".join(problems),
                )
            notes.append(
                f"Your reply {text[: 4 * _MAX_QUOTED_CHARACTERS]} was rejected, and nothing "
                f"has moved. {' '.join(problems)} Give another reply."
            )

    def _run_or_ask(self, calls: list[PlannedCall], situation: Situation, doubt: str) -> Response:
        if not doubt and not _effects(calls, situation) & _EFFECTS_NEEDING_APPROVAL[self.approve]:
            return self._run(calls, situation)
        self._pending_calls, self._pending_revisions = calls, situation.turn.revisions
        plan = "; ".join(_describe_call(call, situation) for call in calls)
        message = f"The plan is: {plan}. {doubt}{doubt and ' '}Shall I run it? Say yes or no."
        return Response(Outcome.QUESTION, ErrorCode.AMBIGUOUS, message)

    def _run(
        self, calls: Sequence[PlannedCall], situation: Situation, conversation_id: str = ""
    ) -> Response:
        """Run the calls in order, and stop at the first that fails."""
        turn, messages, has_changed, has_moved = situation.turn, [], False, False
        conversation_id = conversation_id or turn.trace_id
        for number, call in enumerate(calls, 1):
            turn.inform(f"{number}. {_describe_call(call, situation)}")
            result = turn.run(call.skill, call.arguments, conversation_id)
            messages.append(_with_labels(result.message, situation))
            if not result.ok:
                if len(calls) > 1:
                    messages.append(f"{number - 1} of {len(calls)} calls are done.")
                outcome = outcome_of(result.code, moved=True) if has_moved else result.outcome
                is_asking = result.code is ErrorCode.NEEDS_CONFIRMATION
                # Never keep a program for confirmation: "yes" would run one step, not the rest.
                if (
                    is_asking
                    and call.skill != RUN_PROGRAM
                    and not situation.skills[call.skill].revision
                ):
                    self._pending_calls, self._pending_revisions = (
                        calls[number - 1 :],
                        turn.revisions,
                    )
                    self._question_conversation_id, outcome = conversation_id, result.outcome
                return Response(outcome, result.code, " ".join(messages))
            effects = effects_of(call, situation.skills)
            if call.skill == RUN_PROGRAM and not result.output.get("motions"):
                effects.discard(Effect.MOVES)
            has_changed |= bool(effects - {Effect.READS})
            has_moved |= Effect.MOVES in effects
        return replace(
            Response.of_call(result, changes_things=has_changed), message=" ".join(messages)
        )


def _question_or_refusal(proposal: Proposal) -> Response:
    verb, code = _VERB_AND_CODE[proposal.form]
    quoted_text = " ".join(proposal.words.split())[:_MAX_QUOTED_CHARACTERS]
    return Response(
        outcome_of(code), code, f'Nothing was done. The planner {verb}: "{quoted_text}"'
    )


def _look_problems(calls: Sequence[PlannedCall], skills: Skills, look_count: int) -> list[str]:
    if problems := check_schemas(calls, skills):
        return problems
    if any(skills[call.skill].effect is not Effect.READS for call in calls):
        return ['A "look" may only read. Put the whole plan under "calls".']
    return ['You have looked enough. Reply with "calls".'] if look_count >= MAX_LOOKS else []


def _run_look_call(turn: Turn, call: PlannedCall) -> str:
    turn.inform(f"  looking: {call}")
    result = turn.dry_run(call.skill, call.arguments)
    outcome = prompts.output_for_prompt(result.output) if result.ok else result.message
    return f"Result of {call}: {outcome}"


def _effects(calls: Sequence[PlannedCall], situation: Situation) -> set[Effect]:
    return {effect for call in calls for effect in effects_of(call, situation.skills)}


def _mismatches(calls: Sequence[PlannedCall], situation: Situation) -> list[str]:
    """List the reasons why a valid plan does not fit the request. Empty if it fits."""
    asks_for_move = classify(situation.turn.request).tasks - {Task.POINT}
    if asks_for_move and Effect.MOVES not in _effects(calls, situation):
        return ["The request asks for a move, and no call makes one."]
    if [call.skill for call in calls] == ["ask_memory"] and "answer" in situation.skills:
        question = calls[0].arguments["question"]
        if read_request(question).memory_query is None and classify(question).is_question:
            return ["ask_memory is for the past. For the table as it is, call answer."]
    return []


def _cross_check(critic: Critic, situation: Situation) -> str:
    """Why the plan may not be what the user asked for, or "" if there is no such doubt.

    The reasoning node interprets the request too, and its moves are compared with the plan's.
    """
    turn, effects = situation.turn, _effects(critic.calls, situation)
    request_kind = classify(turn.request)
    if request_kind.prohibition and any(each.changes_things for each in effects):
        return f"The robot's own reading of the request is: {request_kind.prohibition.message}"
    if Effect.MOVES not in effects:
        return ""
    if request_kind.is_question:
        return "The request is a question, and the plan would move the arm."
    reasoner_result = turn.dry_run("execute_instruction", {"instruction": turn.request})
    # If the request is infeasible, a feasible plan probably does something else.
    if not reasoner_result.ok and reasoner_result.code not in _NOT_INTERPRETED_CODES:
        return f"The robot's own reading of the request is: {reasoner_result.message}"
    expected_moves = moves_of(reasoner_result)
    if (
        reasoner_result.ok
        and expected_moves
        and critic.moves is not None
        and critic.moves != expected_moves
    ):
        return f"The robot's own reading of the request differs: {reasoner_result.message}"
    return ""


def _describe_call(call: PlannedCall, situation: Situation) -> str:
    labelled = {
        key: f"{situation.name(value)} (id {value})"
        for key, value in call.arguments.items()
        if key in ("thing", "target", "second_target") and isinstance(value, int)
    }
    return str(PlannedCall(call.skill, {**call.arguments, **labelled}))


def _with_labels(message: str, situation: Situation) -> str:
    """Replace each "thing 7" in a skill's message by that object's label."""

    def label(match: re.Match[str]) -> str:
        return str(situation.things.get(int(match[1]), {}).get("label", match[0]))

    return re.sub(r"\bthing (\d+)\b", label, message)
