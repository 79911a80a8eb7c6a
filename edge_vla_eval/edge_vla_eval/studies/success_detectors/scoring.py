"""Implements ``edge-vla judges score``: compares success detectors with the simulator's judge."""

import argparse
import json
import random
import statistics
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from edge_vla_bringup.parameter_files import validate_parameters
from edge_vla_common.cancellation import CancelToken
from edge_vla_common.errors import EdgeVlaError, ErrorCode, InputError
from edge_vla_common.ros import names
from edge_vla_common.types.scene import Picture
from edge_vla_eval.harness.figures import dict_table, group_by, wilson_interval
from edge_vla_eval.studies.success_detectors.trajectories import Trajectory, read_trajectories
from edge_vla_reasoning.backends.generative.consultation import consult
from edge_vla_reasoning.backends.profile import EngineKind, load_model_profile
from edge_vla_reasoning.factory import create_engine
from edge_vla_reasoning.parameters import ReasoningParameters
from edge_vla_reasoning.reasoner import Consultation
from edge_vla_skills.policy.feedback import episode_files
from edge_vla_skills.policy.feedback.geometric import GeometricSuccessDetector
from edge_vla_skills.policy.feedback.success_detector import JudgeName, Status, SuccessDetector
from edge_vla_skills.policy.feedback.vlm import Consult, VlmSuccessDetector
from edge_vla_tools.output import note, show
from edge_vla_tools.stack import NODE_PARAMETERS, stack_options


@dataclass(frozen=True)
class _Prediction:
    """One detector's answer for one trajectory. ``success`` is None if it gave no answer."""

    detector: str
    trajectory: Trajectory
    success: bool | None
    reason: str
    latency_s: float


def score(arguments: argparse.Namespace) -> None:
    """Score the detectors. After an interruption or a model failure, print the partial scores."""
    requested_names = arguments.judge or [JudgeName.GEOMETRIC.value]
    detector_names = [
        name for name in JudgeName if name.value in requested_names or "all" in requested_names
    ]
    parameters = validate_parameters(stack_options(arguments), NODE_PARAMETERS)
    agent, trajectories = parameters[names.AGENT_NODE], _with_episodes(arguments.folders)
    example_folders: list[Path] = []
    if any(name.needs_examples for name in detector_names):
        example_pool = [each.folder for each in trajectories]
        example_pool = (
            episode_files.labelled_folders(arguments.examples)
            if arguments.examples
            else example_pool
        )
        example_folders = episode_files.choose_examples(example_pool, agent.feedback.examples)
    test_set = _test_set(trajectories, example_folders)[: arguments.limit]
    examples = [episode_files.load_example(folder) for folder in example_folders]

    predictions: list[_Prediction] = []
    with ExitStack() as resources:
        detectors: list[SuccessDetector] = []
        if JudgeName.GEOMETRIC in detector_names:
            detectors.append(GeometricSuccessDetector(agent.feedback, agent.tolerances))
        if vlm_names := [name for name in detector_names if name is not JudgeName.GEOMETRIC]:
            model = resources.enter_context(_open_model(parameters[names.REASONING_NODE]))
            detectors += [
                VlmSuccessDetector(name, model, agent.feedback, examples) for name in vlm_names
            ]
        try:
            for number, trajectory in enumerate(test_set, 1):
                predictions += _predict(detectors, trajectory)
                if vlm_names:
                    note(f"{number}/{len(test_set)} {trajectory.folder}")
        finally:
            if results := _summarise(predictions):
                data = {"format": 1, "examples": [*map(str, example_folders)], "results": results}
                show(json.dumps(data) if arguments.json else _format_summary(results))


def _with_episodes(folders: Sequence[Path]) -> list[Trajectory]:
    """Read the trajectories in which the policy ran. A folder that is given twice counts once."""
    found: dict[Path, Trajectory] = {}
    for folder in folders:
        stored = read_trajectories(folder)
        usable = [each for each in stored if (each.folder / episode_files.EPISODE_FILE).is_file()]
        if not usable:
            raise InputError(
                f"There is no trajectory in {folder}. Give a folder that "
                "`edge-vla judges record --out` wrote."
            )
        if skipped := [each for each in stored if each not in usable]:
            false_done = sum(each.judged_success and not each.success for each in skipped)
            note(
                f"Not scored: {len(skipped)} of the trials in {folder}, which left no episode. "
                f"Falsely done among them: {false_done}."
            )
        found.update({each.folder.resolve(): each for each in usable})
    return list(found.values())


def _test_set(trajectories: Sequence[Trajectory], examples: Sequence[Path]) -> list[Trajectory]:
    """All but the few-shot examples, shuffled so that any prefix is a fair sample."""
    excluded = {folder.resolve() for folder in examples}
    test_set = [each for each in trajectories if each.folder.resolve() not in excluded]
    if not test_set:
        raise InputError("Every trajectory is an example, so none is left to score. Record more.")
    random.Random(0).shuffle(test_set)
    return test_set


@contextmanager
def _open_model(parameters: ReasoningParameters) -> Iterator[Consult]:
    profile = load_model_profile(parameters.model)
    vision = profile.vision
    if profile.engine is EngineKind.EMBEDDED or vision is None:
        raise InputError(
            f"The VLM success detectors need a generative model, which '{profile.name}' is not. "
            "Give --model one from `edge-vla model list`."
        )
    with closing(create_engine(profile, profile.endpoint_for(parameters.endpoint))) as engine:

        def ask(parts: Sequence[str | Picture], cancel: CancelToken) -> str:
            message = Consultation(parts)
            return consult(message, engine, vision, parameters.generative, cancel)

        yield ask


def _predict(detectors: Sequence[SuccessDetector], trajectory: Trajectory) -> list[_Prediction]:
    episode, predictions = episode_files.load_episode(trajectory.folder), []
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
        predictions.append(_Prediction(detector.name.value, trajectory, success, reason, latency_s))
    return predictions


def _summarise(predictions: Sequence[_Prediction]) -> list[dict[str, Any]]:
    """Each detector's scores, with the trajectories that it misclassified."""
    rows = []
    for detector, detector_predictions in group_by(predictions, lambda each: each.detector).items():
        mistakes = [
            each for each in detector_predictions if each.success != each.trajectory.success
        ]
        rows.append(
            {
                "judge": detector,
                "trajectories": len(detector_predictions),
                "failures": sum(not each.trajectory.success for each in detector_predictions),
                "right": len(detector_predictions) - len(mistakes),
                "false_successes": sum(each.success is True for each in mistakes),
                "false_failures": sum(each.success is False for each in mistakes),
                "unanswered": sum(each.success is None for each in mistakes),
                "median_latency_s": round(
                    statistics.median(each.latency_s for each in detector_predictions), 4
                ),
                "mistakes": [
                    {
                        "folder": str(each.trajectory.folder),
                        "instruction": each.trajectory.instruction,
                        "truth": each.trajectory.verdict_text,
                        "said": each.reason,
                    }
                    for each in mistakes
                ],
            }
        )
    return rows


def _format_summary(summary: Sequence[dict[str, Any]]) -> str:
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
