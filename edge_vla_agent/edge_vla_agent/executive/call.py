"""Runs one skill call: parses its arguments, admits it, runs the skill and builds the result."""

from __future__ import annotations

import hashlib
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, Protocol

from edge_vla_agent.executive.admission import Admission
from edge_vla_agent.executive.goal import Goal
from edge_vla_agent.executive.held_object import HeldObjectTracker
from edge_vla_agent.executive.publishing_robot import PublishingRobot
from edge_vla_agent.executive.restricted_robot import (
    MotionWatcher,
    may_not_move,
    require_capabilities,
)
from edge_vla_agent.parameters import AgentParameters
from edge_vla_agent.protocols.robot import Connection, Robot
from edge_vla_agent.skills import (
    AgentServices,
    Arguments,
    CallResult,
    Effect,
    Output,
    Registry,
    SkillSpec,
)
from edge_vla_agent.skills.arguments import arguments_from_json, arguments_to_json
from edge_vla_agent.skills.context import Chooser, SkillLookup
from edge_vla_agent.skills.services import SharedT
from edge_vla_common.cancellation import CancelToken
from edge_vla_common.errors import ConfigurationError, EdgeVlaError, ErrorCode, InputError
from edge_vla_common.types.result import InstructionResult, Outcome, Progress, Timings
from edge_vla_common.types.scene import Entity, Scene

MAX_DEPTH = 8
"""How deeply skill calls may be nested."""

# A longer argument, usually an encoded picture, is logged as its beginning and its digest.
_MAX_KEPT_CHARACTERS = 20_000


class CallHost(AgentServices, Protocol):
    """What a skill call needs from the agent that runs it."""

    registry: Registry
    connection: Connection
    admission: Admission
    held_object: HeldObjectTracker
    as_reportable: Callable[[Exception], EdgeVlaError]

    def robot_for(
        self,
        goal: Goal,
        *,
        may_move: bool,
        choose: Chooser | None = None,
        watchers: Sequence[MotionWatcher] = (),
    ) -> PublishingRobot:
        """The robot for one goal or call, wrapped with its permissions, the rules and events."""

    def begin(self, goal: Goal) -> None:
        """Prepare for motion, once a client's goal or call has taken the busy lock."""

    def run_goal(
        self, robot: PublishingRobot, cancel: CancelToken, on_progress: Callable[[Progress], None]
    ) -> InstructionResult:
        """Carry out the instruction of the robot's goal. The busy lock must already be held."""


class Call:
    """Runs one skill call, and serves as that skill's `SkillContext`."""

    def __init__(
        self,
        agent: CallHost,
        goal: Goal,
        cancel: CancelToken,
        report: Callable[[str], None],
        parent: Call | None = None,
    ) -> None:
        self.cancel = cancel
        self.parameters, self.models = agent.parameters, agent.models
        self.registry: SkillLookup = agent.registry
        self.call_id, self.trace_id = goal.goal_id, goal.trace
        self.conversation_id, self.dry_run = goal.conversation_id, goal.dry_run
        self.depth: int = parent.depth + 1 if parent else 0
        self._agent, self._goal, self._report, self._parent = agent, goal, report, parent
        self._effect = Effect.READS
        self._watchers: list[MotionWatcher] = parent._watchers if parent else []
        self._publisher = agent.robot_for(goal, may_move=False)
        self.robot: Robot = self._publisher
        self._has_child_moved = False
        self._logged_arguments: dict[str, Any] = {}

    def serve(self) -> CallResult:
        started_s, goal = time.monotonic(), self._goal
        try:
            spec, given = self.registry.get(goal.skill), arguments_from_json(goal.arguments)
            self._logged_arguments = {name: _shortened(value) for name, value in given.items()}
            spec.require_revision(goal.revisions)
            result = self._admit(spec, spec.parse(given))
        except Exception as error:
            result = self._failure(error)
        if self._parent:
            self._parent._has_child_moved |= self._has_moved
        # A repeated request key returns an earlier call's result, and emits no events of its own.
        if result.call_id == goal.goal_id:
            ending = InstructionResult(
                instruction=goal.wording,
                outcome=result.outcome,
                code=result.code,
                message=result.message,
                timings=Timings(total_s=time.monotonic() - started_s),
                goal_id=goal.goal_id,
            )
            self._publisher.start_goal(self._logged_arguments)  # In case it was refused.
            self._publisher.end_goal(ending, self.stack_parameters())
        return result

    def observe(self) -> Scene:
        scene = self.robot.observe(self.cancel)
        return self._agent.held_object.add_held_entity(scene, self.robot.arm_state())

    def remember_held(self, entity: Entity) -> None:
        self._agent.held_object.remember(entity)

    def execute(
        self, instruction: str, choose: Chooser | None = None, cancel: CancelToken | None = None
    ) -> InstructionResult:
        if self._effect is not Effect.MOVES:
            raise may_not_move(self._goal.skill)
        goal = self._goal.child(instruction=instruction)
        robot = self._agent.robot_for(goal, may_move=True, choose=choose, watchers=self._watchers)
        try:
            result = self._agent.run_goal(robot, cancel or self.cancel, self._report_progress)
        except Exception as error:
            cause = self._agent.as_reportable(error)
            result = InstructionResult.of_error(instruction, cause, goal.goal_id)
        self._has_child_moved |= robot.has_moved
        robot.end_goal(result, self.stack_parameters())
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
    def watching_motions(self, on_motion: MotionWatcher) -> Iterator[None]:
        self._watchers.append(on_motion)
        try:
            yield
        finally:
            self._watchers.remove(on_motion)

    def stack_parameters(self) -> dict[str, dict[str, Any]]:
        return self._agent.stack_parameters()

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
        return self._has_child_moved or self._publisher.has_moved

    def _admit(self, spec: SkillSpec, arguments: Arguments) -> CallResult:
        body = self._agent.connection.body_features()
        require_capabilities(f"The skill {spec.name}", spec.requires, body)
        self._effect, moves = spec.effect, spec.effect is Effect.MOVES
        if moves:
            self.robot = self._publisher = self._agent.robot_for(
                self._goal, may_move=True, watchers=self._watchers
            )
        if self._parent:
            self._check_nesting(self._parent, spec)
            return self._run(spec, arguments)

        def work() -> CallResult:
            if moves:
                self._agent.begin(self._goal)
            return self._run(spec, arguments)

        # Reading and stopping ignore the request key: a repeat is harmless, a stale result is not.
        key = self._goal.request_key if spec.effect.changes_things else ""
        canonical_arguments = _shortened(arguments.model_dump_json(exclude_defaults=True))
        request = replace(self._goal, request_key=key, arguments=canonical_arguments)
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
        self._publisher.start_goal(self._logged_arguments)
        is_dry_run = self.dry_run and spec.effect is not Effect.READS
        try:
            if spec.effect is not Effect.HALTS:
                self.cancel.raise_if_cancelled()
            if is_dry_run and not spec.has_dry_run:
                output, message = {}, "The arguments are valid. Nothing else was checked."
            else:
                given = _checked_output(spec, spec.run(self, arguments))
                output, message = given.model_dump(mode="json"), given.message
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

    def _failure(self, error: Exception) -> CallResult:
        cause = self._agent.as_reportable(error)
        return CallResult.of_error(
            self._goal.skill[:100], cause, self.call_id, self.trace_id, moved=self._has_moved
        )

    def _report_progress(self, progress: Progress) -> None:
        step = f", step {progress.step} of {progress.step_count}" if progress.step_count > 1 else ""
        self._report(progress.phase.value + step)


def _checked_output(spec: SkillSpec, output: object) -> Output:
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
