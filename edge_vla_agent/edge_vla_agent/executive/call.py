"""One call of a skill, from its arguments to its result."""

from __future__ import annotations

import hashlib
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from edge_vla_agent.executive.goal import Goal
from edge_vla_agent.executive.restricted_robot import may_not_move
from edge_vla_agent.executive.robot import Robot
from edge_vla_agent.parameters import AgentParameters
from edge_vla_agent.skills import Arguments, CallResult, Effect, Output, SkillSpec
from edge_vla_agent.skills.arguments import arguments_from_json, arguments_to_json
from edge_vla_agent.skills.context import Chooser
from edge_vla_agent.skills.services import SharedT
from edge_vla_common.cancellation import CancelToken
from edge_vla_common.errors import ConfigurationError, EdgeVlaError, ErrorCode, InputError
from edge_vla_common.types.motion import MotionRequest
from edge_vla_common.types.result import InstructionResult, Outcome, Progress, Timings
from edge_vla_common.types.scene import Entity, Scene

if TYPE_CHECKING:
    from edge_vla_agent.executive.agent import Agent

MAX_DEPTH = 8
"""How deep skills may call skills."""

# A longer text, which is mostly a picture, is remembered by its start and its digest.
_MAX_KEPT_CHARACTERS = 20_000


class Call:
    """Runs a skill, and is its `SkillContext`."""

    def __init__(
        self,
        agent: Agent,
        goal: Goal,
        cancel: CancelToken,
        report: Callable[[str], None],
        parent: Call | None = None,
    ) -> None:
        self.cancel = cancel
        self.parameters, self.models, self.registry = agent.parameters, agent.models, agent.registry
        self.call_id, self.trace_id = goal.goal_id, goal.trace
        self.conversation_id, self.dry_run = goal.conversation_id, goal.dry_run
        self.depth: int = parent.depth + 1 if parent else 0
        self._agent, self._goal, self._report, self._parent = agent, goal, report, parent
        self._effect = Effect.READS
        self._watchers: list[Callable[[MotionRequest], None]] = parent._watchers if parent else []
        self._recording = agent.record(goal, may_move=False)
        self.robot: Robot = self._recording
        self._has_child_moved = False

    def serve(self) -> CallResult:
        started_s, goal, kept = time.monotonic(), self._goal, {}
        try:
            spec, given = self.registry.get(goal.skill), arguments_from_json(goal.arguments)
            kept = {name: _shortened(value) for name, value in given.items()}
            spec.require_revision(goal.revisions)
            result = self._admit(spec, spec.parse(given))
        except Exception as error:
            result = self._failure(error)
        if self._parent:
            self._parent._has_child_moved |= self._has_moved
        # A repeated request key gets the result of an earlier call, which has its record.
        if result.call_id == goal.goal_id:
            ending = InstructionResult(
                instruction=goal.wording,
                outcome=result.outcome,
                code=result.code,
                message=result.message,
                timings=Timings(total_s=time.monotonic() - started_s),
                goal_id=goal.goal_id,
            )
            self._agent.keep(self._recording, ending, kept)
        return result

    def observe(self) -> Scene:
        scene = self.robot.observe(self.cancel)
        return self._agent.hand.add_held_entity(scene, self.robot.arm_state())

    def remember_held(self, entity: Entity) -> None:
        self._agent.hand.remember(entity)

    def execute(
        self, instruction: str, choose: Chooser | None = None, cancel: CancelToken | None = None
    ) -> InstructionResult:
        if self._effect is not Effect.MOVES:
            raise may_not_move(self._goal.skill)
        goal = self._goal.child(instruction=instruction)
        recording = self._agent.record(goal, may_move=True, choose=choose, watchers=self._watchers)
        try:
            result = self._agent.run_goal(recording, cancel or self.cancel, self._follow)
        except Exception as error:
            cause = self._agent.hooks.as_reportable(error)
            result = InstructionResult.of_error(instruction, cause, goal.goal_id)
        self._has_child_moved |= recording.has_moved
        self._agent.keep(recording, result)
        return result

    def call(
        self,
        name: str,
        arguments: Mapping[str, Any] | None = None,
        *,
        dry_run: bool = False,
        cancel: CancelToken | None = None,
    ) -> CallResult:
        goal = self._goal.child(skill=name, arguments=arguments_to_json(arguments))
        goal = replace(goal, dry_run=dry_run or self.dry_run)
        return Call(self._agent, goal, cancel or self.cancel, self._report, self).serve()

    @contextmanager
    def watching_motions(self, on_motion: Callable[[MotionRequest], None]) -> Iterator[None]:
        self._watchers.append(on_motion)
        try:
            yield
        finally:
            self._watchers.remove(on_motion)

    def stack_parameters(self) -> dict[str, dict[str, Any]]:
        return self._agent.hooks.node_parameters()

    def report(self, activity: str) -> None:
        self._report(activity)

    def shared(self, factory: Callable[[AgentParameters], SharedT]) -> SharedT:
        return self._agent.shared(factory)

    def forget_scene(self) -> None:
        self._agent.connection.forget_scene()

    def halt(self) -> str:
        return self._agent.connection.stop()

    def outcome_of(self, key: str, wait_s: float) -> CallResult | None:
        goal, result = self._agent.admission.look_up(key, wait_s, self.cancel)
        if not isinstance(result, InstructionResult):
            return result if isinstance(result, CallResult) else None
        return CallResult(
            skill="execute_instruction",
            outcome=result.outcome,
            code=result.code,
            message=result.message,
            output=result.to_json(),
            call_id=goal.goal_id,
            trace_id=goal.trace,
        )

    @property
    def _has_moved(self) -> bool:
        return self._has_child_moved or self._recording.has_moved

    def _admit(self, spec: SkillSpec, arguments: Arguments) -> CallResult:
        self._effect, moves = spec.effect, spec.effect is Effect.MOVES
        if moves:
            self.robot = self._recording = self._agent.record(
                self._goal, may_move=True, watchers=self._watchers
            )
        if self._parent:
            self._check_nesting(self._parent, spec)
            return self._run(spec, arguments)

        def work() -> CallResult:
            if moves:
                self._agent.begin(self._goal)
            return self._run(spec, arguments)

        # To look or to stop again does no harm, and an old answer would.
        key = self._goal.request_key if spec.effect.changes_things else ""
        same = _shortened(arguments.model_dump_json(exclude_defaults=True))
        request = replace(self._goal, request_key=key, arguments=same)
        return self._agent.admission.run(request, work, self.cancel, moves=moves)

    def _check_nesting(self, parent: Call, spec: SkillSpec) -> None:
        if self.depth > MAX_DEPTH:
            raise InputError(f"Skills call each other more than {MAX_DEPTH} deep.")
        if spec.effect is Effect.MOVES and parent._effect is not Effect.MOVES:
            raise may_not_move(parent._goal.skill)
        if spec.effect is Effect.STORES and not parent._effect.changes_things:
            raise ConfigurationError(
                f"The skill {parent._goal.skill} may not call {spec.name}. Give it the effect "
                "STORES."
            )

    def _run(self, spec: SkillSpec, arguments: Arguments) -> CallResult:
        is_pretended = self.dry_run and spec.effect is not Effect.READS
        try:
            if spec.effect is not Effect.HALTS:
                self.cancel.raise_if_cancelled()
            if is_pretended and not spec.has_dry_run:
                output, message = {}, "The arguments are valid. Nothing else was checked."
            else:
                given = _checked(spec, spec.run(self, arguments))
                output, message = given.model_dump(mode="json"), given.message
        except Exception as error:
            return self._failure(error)
        return CallResult(
            skill=spec.name,
            outcome=Outcome.PLANNED if is_pretended else Outcome.DONE,
            code=ErrorCode.OK,
            message=message,
            output=output,
            call_id=self.call_id,
            trace_id=self.trace_id,
        )

    def _failure(self, error: Exception) -> CallResult:
        cause = self._agent.hooks.as_reportable(error)
        return CallResult.of_error(
            self._goal.skill[:100], cause, self.call_id, self.trace_id, moved=self._has_moved
        )

    def _follow(self, progress: Progress) -> None:
        step = f", step {progress.step} of {progress.step_count}" if progress.step_count > 1 else ""
        self._report(progress.phase.value + step)


def _checked(spec: SkillSpec, output: object) -> Output:
    if not isinstance(output, spec.output):
        raise EdgeVlaError(
            ErrorCode.INTERNAL_ERROR,
            f"The skill {spec.name} returned a {type(output).__name__}, and not its "
            f"{spec.output.__name__}.",
        )
    return output


def _shortened(value: Any) -> Any:
    text = value if isinstance(value, str) else repr(value)
    if len(text) <= _MAX_KEPT_CHARACTERS:
        return value
    return f"{text[:200]}... {hashlib.sha256(text.encode(errors='replace')).hexdigest()}"
