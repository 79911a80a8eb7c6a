"""The work of ``edge-vla judges score``: choose the judges and their examples, and report."""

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
from edge_vla_eval.studies.success_detectors.scoring import (
    Mark,
    mark,
    summarise,
    text_table,
    with_episodes,
)
from edge_vla_eval.studies.success_detectors.trajectories import Trajectory
from edge_vla_reasoning.backends.consultation import Consultation, consult
from edge_vla_reasoning.backends.profile import EngineKind, load_model_profile
from edge_vla_reasoning.factory import create_engine
from edge_vla_reasoning.parameters import ReasoningParameters
from edge_vla_skills.policy.feedback.episode_files import (
    choose_examples,
    labelled_folders,
    load_example,
)
from edge_vla_skills.policy.feedback.geometric import GeometricSuccessDetector
from edge_vla_skills.policy.feedback.success_detector import JudgeName, SuccessDetector
from edge_vla_skills.policy.feedback.vlm import MAX_REPLY_TOKENS, Consult, VlmSuccessDetector
from edge_vla_tools.cli.output import note, show
from edge_vla_tools.cli.stack import NODE_PARAMETERS, stack_options


def score(arguments: argparse.Namespace) -> None:
    """What has been scored is reported even after an interruption or a model's failure."""
    asked = arguments.judge or [JudgeName.GEOMETRIC.value]
    chosen = [each for each in JudgeName if each.value in asked or "all" in asked]
    parameters = validate_parameters(stack_options(arguments), NODE_PARAMETERS)
    agent, trajectories = parameters[names.AGENT_NODE], with_episodes(arguments.folders)
    shown: list[Path] = []
    if any(each.needs_examples for each in chosen):
        own = [each.folder for each in trajectories]
        pool = labelled_folders(arguments.examples) if arguments.examples else own
        shown = choose_examples(pool, agent.feedback.examples)
    scored = to_score(trajectories, shown, arguments.limit)
    examples = [load_example(each) for each in shown]

    marks: list[Mark] = []
    with ExitStack() as resources:
        judges: list[SuccessDetector] = []
        if JudgeName.GEOMETRIC in chosen:
            judges.append(GeometricSuccessDetector(agent.feedback, agent.tolerances))
        if with_models := [each for each in chosen if each is not JudgeName.GEOMETRIC]:
            model = resources.enter_context(_open_model(parameters[names.REASONING_NODE]))
            judges += [
                VlmSuccessDetector(each, model, agent.feedback, examples) for each in with_models
            ]
        try:
            for number, more in enumerate(mark(judges, scored), 1):
                marks += more
                if with_models:
                    note(f"{number}/{len(scored)} {more[0].trajectory.folder}")
        finally:
            if marks and arguments.json:
                folders = [str(each) for each in shown]
                show(json.dumps({"format": 1, "examples": folders, "results": summarise(marks)}))
            elif marks:
                show(text_table(summarise(marks)))


def to_score(
    trajectories: Sequence[Trajectory], examples: Sequence[Path], limit: int | None
) -> list[Trajectory]:
    """All but the examples, shuffled, so that a run which is cut short has a fair sample."""
    shown = {each.resolve() for each in examples}
    left = [each for each in trajectories if each.folder.resolve() not in shown]
    if not left:
        raise InputError("Every trajectory is an example, so none is left to score. Record more.")
    random.Random(0).shuffle(left)
    return left[:limit]


@contextmanager
def _open_model(parameters: ReasoningParameters) -> Iterator[Consult]:
    profile = load_model_profile(parameters.model)
    vision = profile.vision
    if profile.engine is EngineKind.EMBEDDED or vision is None:
        raise InputError(
            f"The VLM judges need a generative model, and '{profile.name}' is none. Give --model "
            "one from `edge-vla model list`."
        )
    with closing(create_engine(profile, profile.endpoint_for(parameters.endpoint))) as engine:

        def ask(parts: Sequence[str | Picture], cancel: CancelToken) -> str:
            message = Consultation(parts, max_tokens=MAX_REPLY_TOKENS)
            return consult(message, engine, vision, parameters.generative, cancel)

        yield ask
