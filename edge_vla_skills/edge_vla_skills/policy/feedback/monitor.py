"""Runs success detectors on a policy's attempt while it is under way, each on its own thread."""

import threading
from collections.abc import Callable, Sequence

from edge_vla_common.cancellation import CancelToken
from edge_vla_common.errors import EdgeVlaError, ErrorCode
from edge_vla_skills.policy.feedback.episode import EpisodeBuffer
from edge_vla_skills.policy.feedback.success_detector import (
    Assessment,
    JudgeName,
    Status,
    SuccessDetector,
)

_JOIN_TIMEOUT_S = 2.0


class Monitor:
    """A context manager around one attempt. The rollout never waits for a detector.

    Args:
        buffer: The episode, which the rollout fills.
        detectors: Each assesses the buffer repeatedly, until it fails or the attempt ends.
        period_s: The pause between two assessments by one detector.
        on_report: Called on a detector's thread when its verdict changes, with its name, the time
            into the attempt, and the verdict.
    """

    def __init__(
        self,
        buffer: EpisodeBuffer,
        detectors: Sequence[SuccessDetector],
        period_s: float,
        on_report: Callable[[JudgeName, float, Assessment], None],
    ) -> None:
        self._buffer = buffer
        self._period_s = period_s
        self._on_report = on_report
        self._finished = CancelToken()
        self._lock = threading.Lock()
        self._threads = [
            threading.Thread(target=self._watch, args=(each,), daemon=True) for each in detectors
        ]

    def __enter__(self) -> "Monitor":
        for thread in self._threads:
            thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        with self._lock:  # No verdict is reported after this, however late a model answers.
            self._finished.cancel()
        for thread in self._threads:
            thread.join(_JOIN_TIMEOUT_S)

    def _watch(self, detector: SuccessDetector) -> None:
        last = None
        while not self._finished.wait(self._period_s):
            episode = self._buffer.so_far()
            if not episode.arm_samples:
                continue
            try:
                assessment, is_usable = detector.assess(episode, self._finished), True
            except EdgeVlaError as error:
                # A failing detector gives no verdict and is retired, except after one bad reply.
                assessment = Assessment(Status.IN_PROGRESS, f"No verdict: {error.message}")
                is_usable = error.code is ErrorCode.BAD_MODEL_REPLY
            verdict = (assessment.status, assessment.cause)  # A model's wording varies.
            with self._lock:
                if (verdict != last or not is_usable) and not self._finished.cancelled:
                    self._on_report(detector.name, episode.arm_samples[-1].time_s, assessment)
            if not is_usable:
                return
            last = verdict
