"""A `Robot` wrapper that limits a goal to what it may do, and chooses who grounds its words."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from typing import TypeAlias

from edge_vla_agent.executive.goal import Goal
from edge_vla_agent.protocols.robot import OnStage, Robot, Steering
from edge_vla_agent.skills import AgentServices, InstructionHandler
from edge_vla_agent.skills.context import Chooser
from edge_vla_common.cancellation import CancelToken
from edge_vla_common.errors import ConfigurationError, EdgeVlaError, ErrorCode, InputError
from edge_vla_common.types.chunks import FollowRequest
from edge_vla_common.types.embodiment import BodyFeatures, Capability
from edge_vla_common.types.motion import ArmState, MotionRequest, MotionResult
from edge_vla_common.types.plan import Plan, Task
from edge_vla_common.types.scene import Scene

MotionWatcher: TypeAlias = Callable[[MotionRequest], None]

_TASK_NEEDS = {
    Task.PICK: (Capability.ARM, Capability.GRIPPER),
    Task.PLACE: (Capability.ARM, Capability.GRIPPER),
    Task.POINT: (Capability.ARM,),
}


@dataclass(frozen=True, kw_only=True)
class RestrictedRobot:
    """Enforces a skill's declared effect and a dry run, whatever the skill's code does.

    Attributes:
        body: A plan that needs a capability which this body lacks is refused.
        handlers: Are offered each instruction before the reasoning node is.
        choose: If given, it supplies the steps, and the instruction is not read at all.
        watchers: Are called before each real motion, and may raise to veto it.
    """

    robot: Robot
    goal: Goal
    may_move: bool
    body: BodyFeatures | None
    services: AgentServices
    handlers: Sequence[InstructionHandler]
    choose: Chooser | None
    watchers: Sequence[MotionWatcher]

    def arm_state(self) -> ArmState:
        return self.robot.arm_state()

    def observe(self, cancel: CancelToken) -> Scene:
        return self.robot.observe(cancel)

    def ground(
        self, instruction: str, scene: Scene, conversation_id: str, cancel: CancelToken
    ) -> Plan:
        plan = self._plan(instruction, scene, conversation_id, cancel)
        needs = (need for step in plan.steps for need in _TASK_NEEDS[step.task])
        require_capabilities("That instruction", needs, self.body)
        return plan

    def run(self, request: MotionRequest, cancel: CancelToken, on_stage: OnStage) -> MotionResult:
        if self.goal.dry_run:
            request = replace(request, dry_run=True)
        self._authorise(request)
        return self.robot.run(request, cancel, on_stage)

    def follow(
        self, request: FollowRequest, cancel: CancelToken, on_stage: OnStage
    ) -> AbstractContextManager[Steering]:
        if self.may_move and (self.goal.dry_run or request.dry_run):
            raise InputError("A policy has no dry run, since each step depends on the last.")
        self._authorise(request)
        return self.robot.follow(request, cancel, on_stage)

    def _plan(
        self, instruction: str, scene: Scene, conversation_id: str, cancel: CancelToken
    ) -> Plan:
        if self.choose:
            return Plan(tuple(self.choose(scene)))
        read_only = replace(self, may_move=False, handlers=())
        for handler in self.handlers:
            if steps := handler.ground(self.services, read_only, instruction, scene, cancel):
                return Plan(tuple(steps))
        return self.robot.ground(instruction, scene, conversation_id, cancel)

    def _authorise(self, request: MotionRequest) -> None:
        if not self.may_move:
            raise may_not_move(self.goal.skill)
        for watcher in () if request.dry_run else self.watchers:
            watcher(request)


def may_not_move(skill: str) -> ConfigurationError:
    """The error for a skill that tries to move without declaring the effect ``MOVES``."""
    return ConfigurationError(f"The skill {skill} may not use the arm. Give it the effect MOVES.")


def require_capabilities(
    subject: str, needs: Iterable[Capability], body: BodyFeatures | None
) -> None:
    """Raise ``UNSUPPORTED`` if the body lacks any of the capabilities that ``subject`` needs.

    ``body`` is None until control has announced it, and control then refuses any motion itself.
    """
    if body and (missing := set(needs) - body.capabilities):
        lacks, has = (
            ", ".join(sorted(each.value for each in part)) for part in (missing, body.capabilities)
        )
        raise EdgeVlaError(
            ErrorCode.UNSUPPORTED,
            f"{subject} needs capabilities that the robot {body.name} lacks: {lacks}. "
            f"The robot has: {has or 'none'}.",
        )
