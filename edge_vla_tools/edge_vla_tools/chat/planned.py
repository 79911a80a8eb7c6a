"""The conversation with a planner: it proposes, the critic checks, and only skills report."""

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
from edge_vla_skills.memory.phrases import read_question as read_memory_question
from edge_vla_tools.chat import prompts
from edge_vla_tools.chat.critic import Critic, Review, check_forms, moves_of
from edge_vla_tools.chat.direct import is_question, only_forbids, prohibition_in, tasks_in
from edge_vla_tools.chat.programs import RUN_PROGRAM, effects_of
from edge_vla_tools.chat.proposal import PlannedCall, Proposal, read_proposal, reply_schema
from edge_vla_tools.chat.situation import Situation, survey
from edge_vla_tools.chat.turn import Ending, Skills, Turn

MAX_LOOKS = 2

_REMEMBERED_TURNS = 4
_MAX_QUOTED_CHARACTERS = 400
_YES = re.compile(r"(y|yes|ok|okay|go ahead|do it)(,? please)?[.!]*", re.IGNORECASE)
_NO = re.compile(r"(n|no|cancel)(,? thanks)?[.!]*", re.IGNORECASE)
_BEYOND_THE_REASONER = (ErrorCode.NOT_UNDERSTOOD, ErrorCode.UNSUPPORTED)
_APPROVED_EFFECTS: dict[str, set[Effect]] = {
    "none": set(),
    "stores": {Effect.STORES},
    "all": {Effect.STORES, Effect.MOVES},
}


class Planner(Protocol):
    """A language model."""

    def complete(self, rules: str, message: str, schema: dict[str, Any]) -> Completion:
        """Its reply, which may or may not follow the schema."""


@dataclass(frozen=True, kw_only=True)
class PlanningOptions:
    """How far the planner is trusted.

    Attributes:
        retries: How often a faulty reply is handed back, for one request.
        skills: Those that it may call. Empty for all.
        approve: Which plans wait for a "yes": ``all`` that change things, those that change what
            is stored (``stores``), or ``none``. A plan in doubt always waits.
    """

    retries: int = 2
    skills: Collection[str] = ()
    approve: str = "stores"


class PlannedConversation:
    """Remembers the last few turns, and a plan that waits for approval."""

    def __init__(self, planner: Planner, options: PlanningOptions) -> None:
        self._planner, self._options = planner, options
        self._earlier: deque[str] = deque(maxlen=_REMEMBERED_TURNS)
        self._waiting: Sequence[PlannedCall] = ()
        self._waiting_revisions: tuple[str, ...] = ()

    def drop_plan(self) -> None:
        self._waiting = ()

    def respond(self, turn: Turn) -> Ending:
        waiting, self._waiting = self._waiting, ()
        try:
            if waiting and _NO.fullmatch(turn.request):
                raise EdgeVlaError(
                    ErrorCode.PROHIBITED, "The plan is dropped, and nothing was done."
                )
            if only_forbids(turn.request) and (refusal := prohibition_in(turn.request)):
                raise refusal  # A small model would spend its replies on plans that must not run.
            skills = turn.skills()
            situation, offered = survey(turn, skills), self._offered(skills)
            if waiting and _YES.fullmatch(turn.request):
                turn.revisions = self._waiting_revisions
                ending = self._run_approved(turn, waiting, offered, situation)
            else:
                ending = self._plan(turn, offered, situation)
        except EdgeVlaError as error:
            ending = Ending.of_error(error)
        told = ending.message[:_MAX_QUOTED_CHARACTERS]
        self._earlier.append(f'the user said "{turn.request}". Outcome: {ending.word}. {told}')
        return ending

    def _offered(self, skills: Skills) -> Skills:
        for name in self._options.skills:
            if name not in skills:
                raise unknown_skill(name, skills)
        chosen = self._options.skills or skills.keys() - {"get_outcome"}
        return {name: skill for name, skill in skills.items() if name in chosen}

    def _plan(self, turn: Turn, skills: Skills, situation: Situation) -> Ending:
        rules, schema = prompts.standing_rules(skills), reply_schema(skills)
        notes: list[str] = []
        faults = looks = 0
        has_objected = False
        while True:
            turn.inform("  planning")
            message = prompts.message(turn.request, situation, self._earlier, notes)
            reply = self._planner.complete(rules, message, schema)
            try:
                proposal = read_proposal(reply.text)
            except BadJsonError as error:
                problems = [
                    f"The reply is unusable: {'it is too long' if reply.cut_off else error}."
                ]
            else:
                if not proposal.calls:
                    return _without_calls(proposal)
                if proposal.form == "look":
                    problems = _look_problems(proposal.calls, skills, looks)
                    if not problems:
                        looks += 1
                        notes += [_look(turn, call) for call in proposal.calls]
                        continue
                else:
                    review = Critic(turn, skills, situation).review(proposal.calls)
                    problems = review.problems or _misses_the_point(
                        turn.request, review.calls, skills
                    )
                    if not problems:
                        doubt = _doubt(turn, review, skills, situation)
                        if not doubt or has_objected or faults == self._options.retries:
                            return self._start(turn, review.calls, skills, situation, doubt)
                        problems, has_objected = [doubt], True
            turn.inform(f"  rejected {reply.text[:_MAX_QUOTED_CHARACTERS]!r}: {' '.join(problems)}")
            faults += 1
            if faults > self._options.retries:
                raise EdgeVlaError(
                    ErrorCode.BAD_MODEL_REPLY,
                    f"Nothing was done: the planner gave no sound plan (attempts: {faults}). "
                    + " ".join(problems),
                )
            notes.append(
                f"Your reply {reply.text[: 4 * _MAX_QUOTED_CHARACTERS]} was rejected, and nothing "
                f"has moved. {' '.join(problems)} Give another reply."
            )

    def _start(
        self,
        turn: Turn,
        calls: Sequence[PlannedCall],
        skills: Skills,
        situation: Situation,
        doubt: str,
    ) -> Ending:
        guarded = _APPROVED_EFFECTS[self._options.approve]
        if not doubt and not any(effects_of(call, skills) & guarded for call in calls):
            return _run(turn, calls, skills, situation)
        self._waiting, self._waiting_revisions = calls, turn.revisions
        plan = "; ".join(_spelt_out(call, situation) for call in calls)
        message = f"The plan is: {plan}. {doubt}{doubt and ' '}Shall I run it? Say yes or no."
        return Ending(Outcome.QUESTION, ErrorCode.AMBIGUOUS, message)

    def _run_approved(
        self, turn: Turn, calls: Sequence[PlannedCall], skills: Skills, situation: Situation
    ) -> Ending:
        """The table may have changed while the user thought about it."""
        review = Critic(turn, skills, situation).review(calls)
        if review.problems:
            problems = " ".join(review.problems)
            raise EdgeVlaError(ErrorCode.UNSUPPORTED, f"The plan no longer holds. {problems}")
        return _run(turn, review.calls, skills, situation)


def _without_calls(proposal: Proposal) -> Ending:
    verb, code = (
        ("asks", ErrorCode.NOT_UNDERSTOOD)
        if proposal.form == "ask"
        else ("declines", ErrorCode.UNSUPPORTED)
    )
    words = " ".join(proposal.words.split())[:_MAX_QUOTED_CHARACTERS]
    return Ending(outcome_of(code), code, f'Nothing was done. The planner {verb}: "{words}"')


def _look_problems(calls: Sequence[PlannedCall], skills: Skills, looks: int) -> list[str]:
    if problems := check_forms(calls, skills):
        return problems
    if any(skills[call.skill].effect is not Effect.READS for call in calls):
        return ['A "look" may only read. Put the whole plan under "calls".']
    return ['You have looked enough. Reply with "calls".'] if looks >= MAX_LOOKS else []


def _look(turn: Turn, call: PlannedCall) -> str:
    turn.inform(f"  looking: {call}")
    result = turn.probe(call.skill, call.arguments)
    return f"Result of {call}: {prompts.brief(result.output) if result.ok else result.message}"


def _moves(calls: Sequence[PlannedCall], skills: Skills) -> bool:
    return any(Effect.MOVES in effects_of(call, skills) for call in calls)


def _misses_the_point(request: str, calls: Sequence[PlannedCall], skills: Skills) -> list[str]:
    if tasks_in(request) - {Task.POINT} and not _moves(calls, skills):
        return ["The request asks for a move, and no call makes one."]
    if [call.skill for call in calls] == ["ask_memory"] and "answer" in skills:
        question = calls[0].arguments["question"]
        if read_memory_question(question) is None and is_question(question):
            return ["ask_memory is for the past. For the table as it is, call answer."]
    return []


def _doubt(turn: Turn, review: Review, skills: Skills, situation: Situation) -> str:
    """A plan can be sound, and not what was asked. So the stack reads the request too."""
    effects = {effect for call in review.calls for effect in effects_of(call, skills)}
    if any(each.changes_things for each in effects) and (refusal := prohibition_in(turn.request)):
        return f"The robot's own reading of the request is: {refusal.message}"
    if Effect.MOVES not in effects:
        return ""
    if is_question(turn.request):
        return "The request is a question, and the plan would move the arm."
    reading = turn.probe("execute_instruction", {"instruction": turn.request})
    # If what was asked cannot be done, a plan that can be done may be for something else.
    if not reading.ok and reading.code not in _BEYOND_THE_REASONER:
        return f"The robot's own reading of the request is: {reading.message}"
    meant = moves_of(reading)
    if reading.ok and meant and review.moves is not None and review.moves != meant:
        return f"The robot's own reading of the request differs: {reading.message}"
    return ""


def _run(turn: Turn, calls: Sequence[PlannedCall], skills: Skills, situation: Situation) -> Ending:
    """The first call that fails ends it."""
    told, has_changed, has_moved = [], False, False
    for number, call in enumerate(calls, 1):
        turn.inform(f"{number}. {_spelt_out(call, situation)}")
        result = turn.run(call.skill, call.arguments, turn.trace_id)
        told.append(_with_labels(result.message, situation))
        if not result.ok:
            if len(calls) > 1:
                told.append(f"{number - 1} of {len(calls)} calls are done.")
            outcome = outcome_of(result.code, moved=True) if has_moved else result.outcome
            return Ending(outcome, result.code, " ".join(told))
        effects = effects_of(call, skills)
        if call.skill == RUN_PROGRAM and not result.output.get("motions"):
            effects.discard(Effect.MOVES)
        has_changed |= bool(effects - {Effect.READS})
        has_moved |= Effect.MOVES in effects
    return replace(Ending.of_call(result, changes_things=has_changed), message=" ".join(told))


def _spelt_out(call: PlannedCall, situation: Situation) -> str:
    labelled = {
        key: f"{situation.name(value)} (id {value})"
        for key, value in call.arguments.items()
        if key in ("thing", "target") and isinstance(value, int)
    }
    return str(PlannedCall(call.skill, {**call.arguments, **labelled}))


def _with_labels(message: str, situation: Situation) -> str:
    def label(match: re.Match[str]) -> str:
        return str(situation.things.get(int(match[1]), {}).get("label", match[0]))

    return re.sub(r"\bthing (\d+)\b", label, message)
