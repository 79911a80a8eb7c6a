"""Has judges report on a running policy, each from a thread of its own."""

import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from edge_vla_common.cancellation import CancelToken
from edge_vla_common.errors import EdgeVlaError, ErrorCode
from edge_vla_skills.policy.feedback.episode import EpisodeBuffer
from edge_vla_skills.policy.feedback.success_detector import (
    Assessment,
    JudgeName,
    Status,
    SuccessDetector,
)

_JOIN_S = 2.0


@dataclass(frozen=True)
class Report:
    """What a judge made of the attempt up to ``time_s``."""

    judge: JudgeName
    time_s: float
    assessment: Assessment


class Monitor:
    """A context manager around one attempt. The policy's loop never waits for it.

    Args:
        buffer: What the policy's loop fills.
        judges: Each reads the buffer as often as it can, with a pause in between.
        period_s: That pause.
        on_report: Hears each change of a judge's mind, from that judge's thread.
    """

    def __init__(
        self,
        buffer: EpisodeBuffer,
        judges: Sequence[SuccessDetector],
        period_s: float,
        on_report: Callable[[Report], None],
    ) -> None:
        self._buffer = buffer
        self._period_s = period_s
        self._on_report = on_report
        self._over = CancelToken()
        self._lock = threading.Lock()
        self._threads = [
            threading.Thread(target=self._follow, args=(each,), daemon=True) for each in judges
        ]

    def __enter__(self) -> "Monitor":
        for thread in self._threads:
            thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        with self._lock:  # From here on no report is heard, however late a model answers.
            self._over.cancel()
        for thread in self._threads:
            thread.join(_JOIN_S)

    def _follow(self, judge: SuccessDetector) -> None:
        last: Assessment | None = None
        while not self._over.wait(self._period_s):
            episode = self._buffer.so_far()
            if not episode.moments:
                continue
            try:
                assessment, is_able = judge.assess(episode, self._over), True
            except EdgeVlaError as error:
                # A judge that cannot answer decides nothing. One odd reply does not retire it.
                assessment = Assessment(Status.IN_PROGRESS, f"No verdict: {error.message}")
                is_able = error.code is ErrorCode.BAD_MODEL_REPLY
            if last is None or not is_able or _gist(assessment) != _gist(last):
                self._tell(Report(judge.name, episode.moments[-1].time_s, assessment))
            if not is_able:
                return
            last = assessment

    def _tell(self, report: Report) -> None:
        with self._lock:
            if not self._over.cancelled:
                self._on_report(report)


def _gist(assessment: Assessment) -> object:
    """A model may word the same answer in many ways."""
    return assessment.status, assessment.cause
