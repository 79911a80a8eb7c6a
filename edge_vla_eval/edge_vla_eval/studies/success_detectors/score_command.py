"""Implements ``edge-vla judges score``, which runs success detectors on recorded trajectories."""

import argparse
import json
import random
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

from edge_vla_bringup.parameter_files import validate_parameters
from edge_vla_common.cancellation import CancelToken
from edge_vla_common.errors import InputError
from edge_vla_common.ros import names
from edge_vla_common.types.scene import Picture
from edge_vla_eval.studies.success_detectors import scoring
from edge_vla_eval.studies.success_detectors.trajectories import Trajectory, read_trajectories
from edge_vla_reasoning.backends.generative.consultation import consult
from edge_vla_reasoning.backends.profile import EngineKind, load_model_profile
from edge_vla_reasoning.factory import create_engine
from edge_vla_reasoning.parameters import ReasoningParameters
from edge_vla_reasoning.reasoner import Consultation
from edge_vla_skills.policy.feedback import episode_files
from edge_vla_skills.policy.feedback.geometric import GeometricSuccessDetector
from edge_vla_skills.policy.feedback.success_detector import JudgeName, SuccessDetector
from edge_vla_skills.policy.feedback.vlm import MAX_REPLY_TOKENS, Consult, VlmSuccessDetector
from edge_vla_tools.output import note, show
from edge_vla_tools.stack import NODE_PARAMETERS, stack_options


def score(arguments: argparse.Namespace) -> None:
    """Print the scores so far even after an interruption or a failure of the model."""
    asked = arguments.judge or [JudgeName.GEOMETRIC.value]
    chosen = [name for name in JudgeName if name.value in asked or "all" in asked]
    parameters = validate_parameters(stack_options(arguments), NODE_PARAMETERS)
    agent, trajectories = parameters[names.AGENT_NODE], _with_episodes(arguments.folders)
    example_folders: list[Path] = []
    if any(name.needs_examples for name in chosen):
        pool = [each.folder for each in trajectories]
        pool = episode_files.labelled_folders(arguments.examples) if arguments.examples else pool
        example_folders = episode_files.choose_examples(pool, agent.feedback.examples)
    test_set = _test_set(trajectories, example_folders)[: arguments.limit]
    examples = [episode_files.load_example(folder) for folder in example_folders]

    predictions: list[scoring.Prediction] = []
    with ExitStack() as resources:
        detectors: list[SuccessDetector] = []
        if JudgeName.GEOMETRIC in chosen:
            detectors.append(GeometricSuccessDetector(agent.feedback, agent.tolerances))
        if vlms := [name for name in chosen if name is not JudgeName.GEOMETRIC]:
            model = resources.enter_context(_open_model(parameters[names.REASONING_NODE]))
            detectors += [
                VlmSuccessDetector(name, model, agent.feedback, examples) for name in vlms
            ]
        try:
            for number, trajectory in enumerate(test_set, 1):
                predictions += scoring.predict(detectors, trajectory)
                if vlms:
                    note(f"{number}/{len(test_set)} {trajectory.folder}")
        finally:
            if results := scoring.summarise(predictions):
                data = {"format": 1, "examples": [*map(str, example_folders)], "results": results}
                show(json.dumps(data) if arguments.json else scoring.format_summary(results))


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
    rest = [each for each in trajectories if each.folder.resolve() not in excluded]
    if not rest:
        raise InputError("Every trajectory is an example, so none is left to score. Record more.")
    random.Random(0).shuffle(rest)
    return rest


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
            message = Consultation(parts, max_tokens=MAX_REPLY_TOKENS)
            return consult(message, engine, vision, parameters.generative, cancel)

        yield ask
