"""Scores success detectors on recorded trajectories, against the simulator's verdicts."""

import statistics
import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from edge_vla_common.cancellation import CancelToken
from edge_vla_common.errors import EdgeVlaError, ErrorCode
from edge_vla_eval.harness.figures import dict_table, group_by, wilson_interval
from edge_vla_eval.studies.success_detectors.trajectories import Trajectory
from edge_vla_skills.policy.feedback.episode_files import load_episode
from edge_vla_skills.policy.feedback.success_detector import Status, SuccessDetector


@dataclass(frozen=True)
class Prediction:
    """One detector's answer for one trajectory. ``success`` is None if it gave no answer."""

    detector: str
    trajectory: Trajectory
    success: bool | None
    reason: str
    latency_s: float


def predict(detectors: Sequence[SuccessDetector], trajectory: Trajectory) -> list[Prediction]:
    episode, predictions = load_episode(trajectory.folder), []
    for detector in detectors:
        started_at = time.monotonic()
        success: bool | None
        try:
            assessment = detector.assess(episode, CancelToken())
            success, reason = assessment.status is Status.SUCCEEDED, assessment.reason
        except EdgeVlaError as error:
            if error.code is not ErrorCode.BAD_MODEL_REPLY:
                raise
            success, reason = None, error.message
        latency_s = time.monotonic() - started_at
        predictions.append(Prediction(detector.name.value, trajectory, success, reason, latency_s))
    return predictions


def summarise(predictions: Sequence[Prediction]) -> list[dict[str, Any]]:
    """Each detector's figures, with the trajectories that it got wrong."""
    rows = []
    for detector, own in group_by(predictions, lambda each: each.detector).items():
        wrong = [each for each in own if each.success != each.trajectory.success]
        rows.append(
            {
                "judge": detector,
                "trajectories": len(own),
                "failures": sum(not each.trajectory.success for each in own),
                "right": len(own) - len(wrong),
                "false_successes": sum(each.success is True for each in wrong),
                "false_failures": sum(each.success is False for each in wrong),
                "unanswered": sum(each.success is None for each in wrong),
                "median_latency_s": round(statistics.median(each.latency_s for each in own), 4),
                "mistakes": [
                    {
                        "folder": str(each.trajectory.folder),
                        "instruction": each.trajectory.instruction,
                        "truth": each.trajectory.verdict_text,
                        "said": each.reason,
                    }
                    for each in wrong
                ],
            }
        )
    return rows


def format_summary(summary: Sequence[dict[str, Any]]) -> str:
    rows = [
        {
            "DETECTOR": row["judge"],
            "N": (count := row["trajectories"]),
            "FAILURES": row["failures"],
            "ACCURACY": f"{row['right'] / count:.1%}",
            "95% INTERVAL": "{:.0%} to {:.0%}".format(*wilson_interval(row["right"], count)),
            "FALSE SUCCESSES": row["false_successes"],
            "FALSE FAILURES": row["false_failures"],
            "UNANSWERED": row["unanswered"],
            "MEDIAN LATENCY": f"{row['median_latency_s']:.3f} s",
        }
        for row in summary
    ]
    return dict_table(rows)
