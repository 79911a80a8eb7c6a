"""Scoring judges on recorded trajectories, against the simulator's verdicts."""

import statistics
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from edge_vla_common.cancellation import CancelToken
from edge_vla_common.errors import EdgeVlaError, ErrorCode, InputError
from edge_vla_eval.bench.summary import wilson_interval
from edge_vla_eval.studies.success_detectors.trajectories import Trajectory, read_trajectories
from edge_vla_skills.policy.feedback.episode_files import EPISODE_FILE, load_episode
from edge_vla_skills.policy.feedback.success_detector import JudgeName, Status, SuccessDetector
from edge_vla_tools.cli.output import note

_HEADINGS = ("JUDGE", "N", "FAILURES", "ACCURACY", "95% INTERVAL")
_MORE_HEADINGS = ("FALSE SUCCESSES", "FALSE FAILURES", "UNANSWERED", "MEDIAN LATENCY")


@dataclass(frozen=True)
class Mark:
    """One judge's word on one trajectory. ``said_success`` is None if it gave no answer."""

    judge: JudgeName
    trajectory: Trajectory
    said_success: bool | None
    reason: str
    latency_s: float

    @property
    def is_right(self) -> bool:
        return self.said_success == self.trajectory.success


def with_episodes(folders: Sequence[Path]) -> list[Trajectory]:
    """The trajectories in which the policy ran. A folder that is named twice counts once."""
    found: dict[Path, Trajectory] = {}
    for folder in folders:
        every = list(read_trajectories(folder))
        own = [each for each in every if (each.folder / EPISODE_FILE).is_file()]
        if not own:
            raise InputError(
                f"There is no trajectory in {folder}. Give a folder that "
                "`edge-vla judges record --out` wrote."
            )
        if unjudged := [each for each in every if each not in own]:
            false = sum(each.judged_success and not each.success for each in unjudged)
            note(
                f"Not scored: {len(unjudged)} of the trials in {folder}, which left no episode. "
                f"Falsely done among them: {false}."
            )
        found.update({each.folder.resolve(): each for each in own})
    return list(found.values())


def mark(
    judges: Sequence[SuccessDetector], trajectories: Sequence[Trajectory]
) -> Iterator[list[Mark]]:
    """Every judge's mark for one trajectory after another, so that any prefix compares fairly."""
    for trajectory in trajectories:
        episode, marks = load_episode(trajectory.folder), []
        for judge in judges:
            started_at = time.monotonic()
            said: bool | None
            try:
                assessment = judge.assess(episode, CancelToken())
                said, reason = assessment.status is Status.SUCCEEDED, assessment.reason
            except EdgeVlaError as error:
                if error.code is not ErrorCode.BAD_MODEL_REPLY:
                    raise
                said, reason = None, error.message
            marks.append(Mark(judge.name, trajectory, said, reason, time.monotonic() - started_at))
        yield marks


def summarise(marks: Sequence[Mark]) -> list[dict[str, Any]]:
    """Each judge's figures, and the trajectories on which it was wrong."""
    rows = []
    for judge in dict.fromkeys(each.judge for each in marks):
        own = [each for each in marks if each.judge is judge]
        wrong = [each for each in own if not each.is_right]
        rows.append(
            {
                "judge": judge.value,
                "trajectories": len(own),
                "failures": sum(not each.trajectory.success for each in own),
                "right": len(own) - len(wrong),
                "false_successes": sum(each.said_success is True for each in wrong),
                "false_failures": sum(each.said_success is False for each in wrong),
                "unanswered": sum(each.said_success is None for each in wrong),
                "median_latency_s": round(statistics.median(each.latency_s for each in own), 4),
                "mistakes": [
                    {
                        "folder": str(each.trajectory.folder),
                        "instruction": each.trajectory.instruction,
                        "truth": " ".join(each.trajectory.causes) or "Success.",
                        "said": each.reason,
                    }
                    for each in wrong
                ],
            }
        )
    return rows


def text_table(summary: Sequence[dict[str, Any]]) -> str:
    rows: list[tuple[str, ...]] = [(*_HEADINGS, *_MORE_HEADINGS)]
    for each in summary:
        count = each["trajectories"]
        low, high = wilson_interval(each["right"], count)
        rows.append(
            (
                each["judge"],
                str(count),
                str(each["failures"]),
                f"{each['right'] / count:.1%}",
                f"{low:.0%} to {high:.0%}",
                *(str(each[key]) for key in ("false_successes", "false_failures", "unanswered")),
                f"{each['median_latency_s']:.3f} s",
            )
        )
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)
