"""Runs one skill call: parses its arguments, admits it, runs the skill and builds the result."""

import hashlib
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from edge_vla_agent.executive.agent import Agent
from edge_vla_agent.executive.goal import Goal
from edge_vla_agent.executive.rule_consent import Consents
from edge_vla_agent.executive.tally import Tally
from edge_vla_agent.skills import Arguments, CallResult, Effect, SkillSpec
from edge_vla_agent.skills.arguments import arguments_from_json, arguments_to_json
from edge_vla_agent.skills.context import Chooser
from edge_vla_agent.teaching.attention import Attention
from edge_vla_common.cancellation import CancelToken
from edge_vla_common.errors import ConfigurationError, EdgeVlaError, ErrorCode, InputError
from edge_vla_common.types.motion import MotionRequest
from edge_vla_common.types.result import Effects, InstructionResult, Outcome, Progress, Timings
from edge_vla_common.types.scene import Scene

MAX_DEPTH = 8
"""How deeply skill calls may be nested."""

# A longer argument, usually an encoded picture, is logged as its beginning and its digest.
_MAX_LOGGED_CHARACTERS = 20_000


class Call:
    """Runs one skill call, and serves as that skill's `SkillContext`."""

    def __init__(
        self,
        agent: Agent,
        goal: Goal,
        cancel: CancelToken,
        report: Callable[[str], None],
        parent: "Call | None" = None,
    ) -> None:
        self._agent, self._goal, self._parent = agent, goal, parent
        self._effect = Effect.READS
        self._motion_callbacks: list[Callable[[MotionRequest], None]] = (
            parent._motion_callbacks if parent else []
        )
        self.robot = agent.robot_for(
            goal, parent.tally if parent else None, motion_callbacks=self._motion_callbacks
        )
        self.tally: Tally = self.robot.tally
        self.cancel, self.report = cancel, report
        self.call_id, self.trace_id = goal.goal_id, goal.trace
        self.conversation_id, self.dry_run = goal.conversation_id, goal.dry_run
        self.depth: int = parent.depth + 1 if parent else 0
        # These members of `SkillContext` are delegated to the agent.
        self.parameters, self.models, self.registry = agent.parameters, agent.models, agent.registry
        self.shared, self.stack_parameters = agent.shared, agent.stack_parameters
        self.remember_held = agent.held_object.remember

    def serve(self) -> CallResult:
        """Run the call to its end. Any exception becomes the result."""
        started_s, goal, publisher = time.monotonic(), self._goal, self.robot.publisher
        try:
            spec, raw_arguments = self.registry.get(goal.skill), arguments_from_json(goal.arguments)
            publisher.arguments = {name: _shortened(value) for name, value in raw_arguments.items()}
            spec.require_revision(goal.revisions)
            result = self._admit(spec, spec.parse(raw_arguments))
        except Exception as error:
            result = self._failure(error)
        if self._parent:
            self._parent.robot.has_moved |= self.robot.has_moved
        end_result = InstructionResult(
            instruction=goal.wording,
            outcome=result.outcome,
            code=result.code,
            message=result.message,
            timings=Timings(total_s=time.monotonic() - started_s),
            goal_id=result.call_id,
            **vars(self.tally.effects),
        )
        self._agent.end_goal(self.robot, end_result)
        return result

    def observe(self) -> Scene:
        scene = self.robot.observe(self.cancel)
        return self._agent.held_object.add_held_entity(scene, self.robot.arm_state())

    def execute(
        self, instruction: str, choose: Chooser | None = None, cancel: CancelToken | None = None
    ) -> InstructionResult:
        self.robot.require_may_move()
        goal = self._goal.child(instruction=instruction)
        robot = self._agent.robot_for(
            goal, self.tally, may_move=True, choose=choose, motion_callbacks=self._motion_callbacks
        )
        result = self._agent.execute(goal, cancel or self.cancel, self._report_progress, robot)
        self.robot.has_moved |= robot.has_moved
        return result

    def call(
        self,
        name: str,
        arguments: Mapping[str, Any] | None = None,
        *,
        dry_run: bool = False,
        cancel: CancelToken | None = None,
    ) -> CallResult:
        goal = self._goal.child(skill=name, arguments=arguments_to_json(arguments), dry_run=dry_run)
        return Call(self._agent, goal, cancel or self.cancel, self.report, self).serve()

    @contextmanager
    def watching_motions(self, on_motion: Callable[[MotionRequest], None]) -> Iterator[None]:
        self._motion_callbacks.append(on_motion)
        try:
            yield
        finally:
            self._motion_callbacks.remove(on_motion)

    def forget_scene(self) -> None:
        self._agent.connection.forget_scene()
        self.shared(Consents).clear()
        self.shared(Attention).clear()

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

    def _admit(self, spec: SkillSpec, arguments: Arguments) -> CallResult:
        self.robot.require_capabilities(f"The skill {spec.name}", spec.requires)
        if self._parent:
            self._check_nesting(self._parent, spec)
        self._effect, self.robot.may_move = spec.effect, spec.effect is Effect.MOVES
        # Skills that read or stop ignore the request key, so they never return a cached result.
        key = self._goal.request_key if spec.effect.changes_things else ""
        canonical_arguments = _shortened(arguments.model_dump_json(exclude_defaults=True))
        request = replace(self._goal, request_key=key, arguments=canonical_arguments)
        return self._agent.admit(
            request,
            lambda: self._with_effects(self._run(spec, arguments)),
            self.cancel,
            moves=self.robot.may_move,
        )

    def _check_nesting(self, parent: "Call", spec: SkillSpec) -> None:
        if self.depth > MAX_DEPTH:
            raise InputError(f"Skills call each other more than {MAX_DEPTH} deep.")
        if spec.effect is Effect.MOVES:
            parent.robot.require_may_move()
        if spec.effect is Effect.STORES and not parent._effect.changes_things:
            raise ConfigurationError(
                f"The skill {parent._goal.skill} may not call {spec.name}. Give it the effect "
                "STORES."
            )

    def _run(self, spec: SkillSpec, arguments: Arguments) -> CallResult:
        self.robot.publisher.start()
        is_dry_run = self.dry_run and spec.effect is not Effect.READS
        try:
            if spec.effect is not Effect.HALTS:
                self.cancel.raise_if_cancelled()
            if is_dry_run and not spec.has_dry_run:
                output, message = {}, "The arguments are valid. Nothing else was checked."
            else:
                returned = spec.run(self, arguments)
                if not isinstance(returned, spec.output):
                    raise EdgeVlaError(
                        ErrorCode.INTERNAL_ERROR,
                        f"The skill {spec.name} returned a {type(returned).__name__}, and not its "
                        f"{spec.output.__name__}.",
                    )
                output, message = returned.model_dump(mode="json"), returned.message
        except Exception as error:
            return self._failure(error)
        return CallResult(
            skill=spec.name,
            outcome=Outcome.PLANNED if is_dry_run else Outcome.DONE,
            code=ErrorCode.OK,
            message=message,
            output=output,
            call_id=self.call_id,
            trace_id=self.trace_id,
        )

    def _with_effects(self, result: CallResult) -> CallResult:
        """Add the moved, touched and dropped objects to a ``MOVES`` result, with nested calls'."""
        if not self.robot.may_move:
            return result
        effects, output = self.tally.effects, result.output
        message = self.robot.with_report(result.message, is_done=result.ok)
        if output:
            output = effects.to_json() | output | {"message": message}
        elif effects != Effects():
            output = effects.to_json()
        return replace(result, message=message, output=output)

    def _failure(self, error: Exception) -> CallResult:
        cause = self._agent.hooks.as_reportable(error)
        return CallResult.of_error(
            self._goal.skill[:100], cause, self.call_id, self.trace_id, moved=self.robot.has_moved
        )

    def _report_progress(self, progress: Progress) -> None:
        step = f", step {progress.step} of {progress.step_count}" if progress.step_count > 1 else ""
        self.report(progress.phase.value + step)


def _shortened(value: Any) -> Any:
    text = value if isinstance(value, str) else repr(value)
    if len(text) <= _MAX_LOGGED_CHARACTERS:
        return value
    return f"{text[:200]}... {hashlib.sha256(text.encode(errors='replace')).hexdigest()}"
