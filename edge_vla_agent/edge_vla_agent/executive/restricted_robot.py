"""A `Robot` that moves only for a goal that may move."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from typing import TypeAlias

from edge_vla_agent.executive.goal import Goal
from edge_vla_agent.executive.robot import Robot, Steering
from edge_vla_agent.skills.context import Chooser
from edge_vla_common.cancellation import CancelToken
from edge_vla_common.errors import ConfigurationError, InputError
from edge_vla_common.types.chunks import FollowRequest
from edge_vla_common.types.motion import ArmState, MotionRequest, MotionResult, MotionStage
from edge_vla_common.types.plan import Plan, Step
from edge_vla_common.types.scene import Scene

Recaller: TypeAlias = Callable[[str, Scene, Callable[[], ArmState], CancelToken], list[Step] | None]
"""Gives the steps of an instruction that only the memory can ground."""


@dataclass(frozen=True)
class RestrictedRobot:
    """Holds a skill to its declared effect and to a dry run, whatever its code does.

    With ``choose``, that gives the steps in place of the model. The ``watchers`` hear of each real
    motion before it begins.
    """

    robot: Robot
    goal: Goal
    may_move: bool
    choose: Chooser | None = None
    watchers: Sequence[Callable[[MotionRequest], None]] = ()
    recall: Recaller = lambda *_: None

    def arm_state(self) -> ArmState:
        return self.robot.arm_state()

    def observe(self, cancel: CancelToken) -> Scene:
        return self.robot.observe(cancel)

    def ground(
        self, instruction: str, scene: Scene, conversation_id: str, cancel: CancelToken
    ) -> Plan:
        if self.choose:
            return Plan(tuple(self.choose(scene)))
        if steps := self.recall(instruction, scene, self.arm_state, cancel):
            return Plan(tuple(steps))
        return self.robot.ground(instruction, scene, conversation_id, cancel)

    def run(
        self, request: MotionRequest, cancel: CancelToken, on_stage: Callable[[MotionStage], None]
    ) -> MotionResult:
        if not self.may_move:
            raise may_not_move(self.goal.skill)
        if self.goal.dry_run:
            request = replace(request, dry_run=True)
        for watcher in () if request.dry_run else self.watchers:
            watcher(request)
        return self.robot.run(request, cancel, on_stage)

    def follow(
        self, request: FollowRequest, cancel: CancelToken, on_stage: Callable[[MotionStage], None]
    ) -> AbstractContextManager[Steering]:
        if not self.may_move:
            raise may_not_move(self.goal.skill)
        if self.goal.dry_run:
            raise InputError("A policy has no dry run, since each step depends on the last.")
        for watcher in self.watchers:
            watcher(request)
        return self.robot.follow(request, cancel, on_stage)


def may_not_move(skill: str) -> ConfigurationError:
    return ConfigurationError(f"The skill {skill} may not use the arm. Give it the effect MOVES.")
