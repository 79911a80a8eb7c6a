"""One attempt by a policy: the monitored rollout, then an observation and the final verdict."""

import threading
from collections.abc import Sequence
from dataclasses import dataclass, replace

from edge_vla_agent.executive.verification import displacement_m
from edge_vla_agent.skills import SkillContext
from edge_vla_common.errors import EdgeVlaError, ErrorCode
from edge_vla_common.types.motion import MotionPrimitive
from edge_vla_common.types.plan import Task
from edge_vla_common.types.scene import Scene
from edge_vla_skills.policy.feedback.episode import Episode, EpisodeBuffer, FinalState
from edge_vla_skills.policy.feedback.monitor import Monitor
from edge_vla_skills.policy.feedback.schema import JudgeReport, RunPolicyArguments
from edge_vla_skills.policy.feedback.success_detector import (
    Assessment,
    JudgeName,
    Status,
    SuccessDetector,
)
from edge_vla_skills.policy.rollout import Snapshot, StopReason, run_primitive, run_rollout

_MAX_REST_CHECKS = 5  # Observations in which the scene may come to rest.


@dataclass(frozen=True, eq=False)
class AttemptResult:
    """A finished attempt. ``ended`` says why it ended, and ``fault`` is the error, if any."""

    episode: Episode
    verdict: Assessment
    ended: str
    fault: EdgeVlaError | None


class PolicyAttempt:
    """Runs one attempt, on which the first detector's verdict is final.

    ``reports`` collects all the detectors' verdicts, even if `run` raises.
    """

    def __init__(
        self,
        context: SkillContext,
        arguments: RunPolicyArguments,
        detectors: Sequence[SuccessDetector],
    ) -> None:
        self.reports: list[JudgeReport] = []
        self._context, self._arguments, self._detectors = context, arguments, detectors
        self._stop = threading.Event()

    def run(self, start: Episode, prompt: str) -> AttemptResult:
        """Give the policy a prompt. ``start`` holds the instruction, its steps and the scene."""
        context, arguments, buffer = self._context, self._arguments, EpisodeBuffer(start)

        def add_frame(snapshot: Snapshot) -> None:
            buffer.add(snapshot.elapsed_s, snapshot.arm, snapshot.scene.image)

        with Monitor(buffer, self._detectors, context.parameters.feedback.period_s, self._report):
            rollout = run_rollout(
                context,
                arguments.policy,
                prompt,
                on_frame=add_frame,
                on_arm=buffer.add,
                stop=self._stop,
                max_chunks=arguments.max_chunks,
                max_duration_s=arguments.max_attempt_s,
            )
        add_frame(rollout.last)
        is_pointing = bool(start.steps) and start.steps[-1].task is Task.POINT
        scene = rollout.last.scene if is_pointing else self._observe_from_home(rollout.last.scene)
        episode = replace(buffer.so_far(), after=self._await_rest(scene))
        verdicts = [self._final_verdict(detector, episode) for detector in self._detectors]
        if rollout.error:
            ended = rollout.error.code.name
        elif rollout.stop_reason is StopReason.REQUESTED:
            ended = "judge"
        else:
            ended = rollout.stop_reason.value
        return AttemptResult(episode, verdicts[0], ended, rollout.error)

    def _report(
        self, name: JudgeName, time_s: float, verdict: Assessment, final: bool = False
    ) -> None:
        report = JudgeReport(judge=name, time_s=round(time_s, 2), final=final, **vars(verdict))
        self.reports.append(report)
        if self._arguments.stop_early and verdict.status is not Status.IN_PROGRESS:
            self._stop.set()
        self._context.report(f"{name.value}: {verdict.status.value}. {verdict.reason}")

    def _observe_from_home(self, scene: Scene) -> Scene:
        """Go home and observe. A dropped load or a blocked path is left for the detector to see."""
        try:
            try:
                run_primitive(self._context, MotionPrimitive.HOME, scene)
            except EdgeVlaError as error:
                if error.code is not ErrorCode.OBJECT_DROPPED:
                    raise
                run_primitive(self._context, MotionPrimitive.HOME, scene)
        except EdgeVlaError as error:
            if error.code is not ErrorCode.NO_PATH:
                raise
        return self._context.observe()

    def _await_rest(self, scene: Scene) -> FinalState:
        """Observe until nothing moves, so that a ball rolling across its target is no success."""
        context = self._context
        for _ in range(_MAX_REST_CHECKS):
            earlier, scene = scene, context.observe()
            shifts_m = [
                displacement_m(was, each)
                for each in scene.entities
                if each.visible_fraction > 0 and (was := earlier.find(each.id))
            ]
            if max(shifts_m, default=0.0) <= context.parameters.tolerances.edge_margin_m:
                return FinalState(scene, context.robot.arm_state())
        return FinalState(scene, context.robot.arm_state(), is_at_rest=False)

    def _final_verdict(self, detector: SuccessDetector, episode: Episode) -> Assessment:
        try:
            verdict = detector.assess(episode, self._context.cancel)
        except EdgeVlaError as error:
            self._context.cancel.raise_if_cancelled()
            verdict = Assessment(Status.FAILED, f"No verdict: {error.message}")
        self._report(detector.name, episode.arm_samples[-1].time_s, verdict, final=True)
        return verdict
