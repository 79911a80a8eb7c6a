"""One attempt by a policy: run it under its judges, get the arm out of the view, and look."""

import threading
from collections.abc import Sequence
from dataclasses import dataclass, replace

from edge_vla_agent.executive.verification import displacement_m
from edge_vla_agent.skills import SkillContext
from edge_vla_common.errors import EdgeVlaError, ErrorCode
from edge_vla_common.types.motion import MotionPrimitive, MotionRequest
from edge_vla_common.types.plan import Task
from edge_vla_common.types.scene import Scene
from edge_vla_skills.policy.feedback.episode import Aftermath, Episode, EpisodeBuffer
from edge_vla_skills.policy.feedback.interface import JudgeReport, RunPolicyArguments
from edge_vla_skills.policy.feedback.monitor import Monitor, Report
from edge_vla_skills.policy.feedback.success_detector import Assessment, Status, SuccessDetector
from edge_vla_skills.policy.rollout import Ending, Moment, run_rollout

_LOOKS_FOR_REST = 5


@dataclass(frozen=True, eq=False)
class Trial:
    """An attempt that has been looked at. ``fault`` is the error that ended the policy, if any."""

    episode: Episode
    verdict: Assessment
    ended: str
    fault: EdgeVlaError | None


class PolicyAttempt:
    """``reports`` holds what the judges said, even if `run` raises. The first judge decides."""

    def __init__(
        self,
        context: SkillContext,
        arguments: RunPolicyArguments,
        judges: Sequence[SuccessDetector],
    ) -> None:
        self.reports: list[JudgeReport] = []
        self._context = context
        self._arguments = arguments
        self._judges = judges
        self._end = threading.Event()

    def run(self, start: Episode, prompt: str) -> Trial:
        context, arguments, buffer = self._context, self._arguments, EpisodeBuffer(start)

        def watch(moment: Moment) -> bool:
            buffer.add(moment.elapsed_s, moment.arm, moment.scene.image)
            return self._end.is_set()

        with Monitor(buffer, self._judges, context.parameters.feedback.period_s, self._hear):
            rollout = run_rollout(
                context,
                arguments.policy,
                prompt,
                watch,
                on_arm=buffer.add,
                end=self._end,
                max_chunks=arguments.max_chunks,
                max_duration_s=arguments.max_attempt_s,
            )
        watch(rollout.last)
        stays = bool(start.steps) and start.steps[-1].task is Task.POINT
        scene = rollout.last.scene if stays else self._look_from_home(rollout.last.scene)
        episode = replace(buffer.so_far(), after=self._await_rest(scene))
        verdicts = [self._conclude(judge, episode) for judge in self._judges]
        if rollout.error:
            ended = rollout.error.code.name
        else:
            ended = "judge" if rollout.ending is Ending.WATCH else rollout.ending.name.lower()
        return Trial(episode, verdicts[0], ended, rollout.error)

    def _hear(self, report: Report, *, final: bool = False) -> None:
        said = report.assessment
        self.reports.append(
            JudgeReport(
                judge=report.judge,
                time_s=round(report.time_s, 2),
                final=final,
                status=said.status,
                cause=said.cause,
                reason=said.reason,
            )
        )
        if self._arguments.stop_early and said.status is not Status.IN_PROGRESS:
            self._end.set()
        self._context.report(f"{report.judge.value}: {said.status.value}. {said.reason}")

    def _look_from_home(self, scene: Scene) -> Scene:
        """Or from where the arm is stuck. The judge sees that, and a load lost on the way."""
        try:
            try:
                move(self._context, MotionPrimitive.HOME, scene)
            except EdgeVlaError as error:
                if error.code is not ErrorCode.OBJECT_DROPPED:
                    raise
                move(self._context, MotionPrimitive.HOME, scene)
        except EdgeVlaError as error:
            if error.code is not ErrorCode.NO_PATH:
                raise
        return self._context.observe()

    def _await_rest(self, scene: Scene) -> Aftermath:
        """A ball that rolls over its target is not on it."""
        context = self._context
        for _ in range(_LOOKS_FOR_REST):
            earlier, scene = scene, context.observe()
            shifts_m = [
                displacement_m(was, each)
                for each in scene.entities
                if each.visible_fraction > 0 and (was := earlier.find(each.id))
            ]
            if max(shifts_m, default=0.0) <= context.parameters.tolerances.edge_margin_m:
                return Aftermath(scene, context.robot.arm_state())
        return Aftermath(scene, context.robot.arm_state(), is_at_rest=False)

    def _conclude(self, judge: SuccessDetector, episode: Episode) -> Assessment:
        try:
            said = judge.assess(episode, self._context.cancel)
        except EdgeVlaError as error:
            self._context.cancel.raise_if_cancelled()
            said = Assessment(Status.FAILED, f"No verdict: {error.message}")
        self._hear(Report(judge.name, episode.moments[-1].time_s, said), final=True)
        return said


def move(context: SkillContext, skill: MotionPrimitive, scene: Scene) -> None:
    """Run a planned motion that needs no step."""
    context.cancel.raise_if_cancelled()
    context.robot.run(MotionRequest(primitive=skill, scene=scene), context.cancel, lambda _: None)
