"""One attempt by a policy: the monitored rollout, then an observation and the final verdict."""

import contextlib
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace

from edge_vla_agent.executive.disturbance import displacement_m
from edge_vla_agent.skills import SkillContext
from edge_vla_common.cancellation import CancelToken
from edge_vla_common.errors import EdgeVlaError, ErrorCode
from edge_vla_common.types.motion import MotionPrimitive
from edge_vla_common.types.plan import Task
from edge_vla_common.types.scene import Scene
from edge_vla_skills.errors import suppress_codes
from edge_vla_skills.policy.feedback.episode import Episode, EpisodeBuffer, FinalState
from edge_vla_skills.policy.feedback.schema import Attempt, JudgeReport, RunPolicyArguments
from edge_vla_skills.policy.feedback.success_detector import (
    Assessment,
    JudgeName,
    Status,
    SuccessDetector,
)
from edge_vla_skills.policy.rollout import Rollout, Snapshot, StopReason, run_primitive

_MAX_REST_CHECKS = 5  # The most observations made while waiting for objects to stop moving.
_JOIN_TIMEOUT_S = 2.0


@dataclass
class PolicyAttempt:
    """Runs one attempt, and fills in its ``entry`` in the skill's output even if `run` raises.

    The first detector's verdict is final. ``fault`` is the error that ended the rollout, if any.
    """

    context: SkillContext
    arguments: RunPolicyArguments
    detectors: Sequence[SuccessDetector]
    entry: Attempt
    fault: EdgeVlaError | None = None
    _stop: threading.Event = field(default_factory=threading.Event)

    def run(self, start: Episode) -> None:
        """Set ``episode`` and ``verdict``. ``start`` has the steps and the initial scene."""
        entry, started_at = self.entry, time.monotonic()
        try:
            self.episode = self._roll_out(EpisodeBuffer(start))
            verdict, *_ = [self._final_verdict(each) for each in self.detectors]
        except EdgeVlaError as error:
            entry.reason, entry.ended = error.message, error.code.name
            raise
        finally:
            entry.duration_s = round(time.monotonic() - started_at, 2)
        entry.status, entry.cause, entry.reason = verdict.status, verdict.cause, verdict.reason
        self.verdict = verdict
        if self.fault:
            entry.reason, entry.ended = f"{self.fault.message} {entry.reason}", self.fault.code.name

    def _roll_out(self, buffer: EpisodeBuffer) -> Episode:
        def add_frame(snapshot: Snapshot) -> None:
            buffer.add(snapshot.elapsed_s, snapshot.arm, snapshot.scene.image)

        context, arguments = self.context, self.arguments
        rollout = Rollout(
            context,
            arguments.policy,
            self.entry.prompt,
            on_frame=add_frame,
            on_arm=buffer.add,
            stop=self._stop,
            max_chunks=arguments.max_chunks,
            max_duration_s=arguments.max_attempt_s,
        )
        with monitor(buffer, self.detectors, context.parameters.feedback.period_s, self._report):
            reason = rollout.run()
        self.entry.ended = "judge" if reason is StopReason.REQUESTED else reason.value
        self.fault = rollout.error
        add_frame(rollout.last)
        episode, scene = buffer.so_far(), rollout.last.scene
        if not (episode.steps and episode.steps[-1].task is Task.POINT):
            scene = self._observe_from_home(scene)
        return replace(episode, after=self._await_rest(scene))

    def _report(
        self, name: JudgeName, time_s: float, verdict: Assessment, final: bool = False
    ) -> None:
        report = JudgeReport(judge=name, time_s=round(time_s, 2), final=final, **vars(verdict))
        self.entry.reports.append(report)
        if self.arguments.stop_early and verdict.status is not Status.IN_PROGRESS:
            self._stop.set()
        self.context.report(f"{name.value}: {verdict.status.value}. {verdict.reason}")

    def _observe_from_home(self, scene: Scene) -> Scene:
        """Go home and observe. Ignore a drop or a blocked path: the detector reports those."""
        with suppress_codes(ErrorCode.NO_PATH):
            with suppress_codes(ErrorCode.OBJECT_DROPPED):
                run_primitive(self.context, MotionPrimitive.HOME, scene)
                return self.context.observe()
            run_primitive(self.context, MotionPrimitive.HOME, scene)  # Retry after the drop.
        return self.context.observe()

    def _await_rest(self, scene: Scene) -> FinalState:
        """Observe until nothing moves, so that a ball rolling across its target is no success."""
        context = self.context
        for _ in range(_MAX_REST_CHECKS):
            earlier, scene = scene, context.observe()
            shifts_m = [
                displacement_m(previous, each)
                for each in scene.entities
                if each.visible_fraction > 0 and (previous := earlier.find(each.id))
            ]
            if max(shifts_m, default=0.0) <= context.parameters.tolerances.edge_margin_m:
                return FinalState(scene, context.robot.arm_state())
        return FinalState(scene, context.robot.arm_state(), is_at_rest=False)

    def _final_verdict(self, detector: SuccessDetector) -> Assessment:
        try:
            verdict = detector.assess(self.episode, self.context.cancel)
        except EdgeVlaError as error:
            self.context.cancel.raise_if_cancelled()
            verdict = Assessment(Status.FAILED, f"No verdict: {error.message}")
        self._report(detector.name, self.episode.arm_samples[-1].time_s, verdict, final=True)
        return verdict


@contextlib.contextmanager
def monitor(
    buffer: EpisodeBuffer,
    detectors: Sequence[SuccessDetector],
    period_s: float,
    on_report: Callable[[JudgeName, float, Assessment], None],
) -> Iterator[None]:
    """While the block runs, let each detector assess the buffer periodically on its own thread.

    ``on_report`` gets the detector's name, the time into the attempt, and each changed verdict.
    """
    finished, lock = CancelToken(), threading.Lock()

    def watch(detector: SuccessDetector) -> None:
        last_verdict, is_usable = None, True
        while is_usable and not finished.wait(period_s):
            if not (episode := buffer.so_far()).arm_samples:
                continue
            try:
                assessment = detector.assess(episode, finished)
            except EdgeVlaError as error:
                assessment = Assessment(Status.IN_PROGRESS, f"No verdict: {error.message}")
                is_usable = error.code is ErrorCode.BAD_MODEL_REPLY  # The next reply may be good.
            verdict = (assessment.status, assessment.cause)  # Not the reason, whose text varies.
            with lock:
                if (verdict != last_verdict or not is_usable) and not finished.cancelled:
                    on_report(detector.name, episode.arm_samples[-1].time_s, assessment)
            last_verdict = verdict

    threads = [threading.Thread(target=watch, args=(each,), daemon=True) for each in detectors]
    for thread in threads:
        thread.start()
    try:
        yield
    finally:
        with lock:  # No verdict is reported after this, however late a model answers.
            finished.cancel()
        for thread in threads:
            thread.join(_JOIN_TIMEOUT_S)
