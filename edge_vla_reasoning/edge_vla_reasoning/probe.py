"""Checks a model and its server with questions whose answers are known, for ``edge-vla doctor``."""

import json
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass

import numpy as np

from edge_vla_common.cancellation import CancelToken
from edge_vla_common.errors import EdgeVlaError, ErrorCode
from edge_vla_reasoning.backends.drawn_scene import Figure, draw_scene
from edge_vla_reasoning.backends.engines.engine import Completion, Deadline, Engine, Request
from edge_vla_reasoning.backends.generative.schema import choice, record
from edge_vla_reasoning.backends.generative.view import fitted_size
from edge_vla_reasoning.backends.profile import Coordinates, EngineKind, Vision, load_model_profile
from edge_vla_reasoning.factory import create_engine, create_reasoner
from edge_vla_reasoning.parameters import ReasoningParameters
from edge_vla_reasoning.reasoner import ModelReplyError, Reasoner

INSTRUCTION = "point at the green triangle"

# Far from the origin and off the diagonal, so that a wrong scale or swapped axes fail the check.
_ANSWER = Figure((520, 300), 90, "green", "triangle")
_FIGURES = (
    Figure((130, 140), 90, "red", "circle"),
    _ANSWER,
    Figure((250, 370), 90, "blue", "square"),
)
_CAMERA_SIZES = ((640, 480), (1280, 720))
# A reply that a model would write only if the server enforced the schema.
_FORCED_KEY, _FORCED_VALUE = "probe", "kx7"
_TOKEN_SLACK = 4  # Tolerance when comparing token counts.
# Errors that mean that the model could not be asked at all.
_MODEL_UNREACHABLE_CODES = (
    ErrorCode.MODEL_UNAVAILABLE,
    ErrorCode.MODEL_TIMEOUT,
    ErrorCode.INVALID_CONFIGURATION,
)


@dataclass(frozen=True)
class Finding:
    """The result of one check, with any remedy. ``passed`` is None if the check could not run."""

    name: str
    passed: bool | None
    detail: str


def probe_model(parameters: ReasoningParameters) -> list[Finding]:
    """Run the checks on the selected model. An error becomes a failed finding."""
    findings = []
    try:
        profile = load_model_profile(parameters.model)
        # A fallback would leave so plain an instruction to the grammar.
        reader = "grammar" if profile.engine is EngineKind.EMBEDDED else "model"
        with closing(
            create_reasoner(parameters.model_copy(update={"interpreter": reader}))
        ) as reasoner:
            findings.append(_check_answer(reasoner))
        if profile.server and profile.vision:
            endpoint = profile.endpoint_for(parameters.endpoint)
            with closing(create_engine(profile, endpoint)) as engine:
                timeout_s = parameters.generative.time_limit_s(text_only=profile.text_only)
                findings += _check_server(engine, profile.vision, timeout_s)
    except EdgeVlaError as error:
        findings.append(Finding("model", False, error.message))
    return findings


def _check_answer(reasoner: Reasoner) -> Finding:
    name, scene = "known answer", draw_scene(_FIGURES)
    remedy = "Check the weights, the engine's build and the profile's coordinates."
    try:
        plan = reasoner.ground(INSTRUCTION, scene, CancelToken())
    except EdgeVlaError as error:
        if error.code in _MODEL_UNREACHABLE_CODES:
            raise
        replies = error.model_replies if isinstance(error, ModelReplyError) else ()
        said = (
            f"answered {' '.join(replies[:2])!r:.240}"
            if replies
            else f"said: {error.message.rstrip('.')}"
        )
        return Finding(name, False, f"Told to {INSTRUCTION}, the model {said}. {remedy}")
    chosen = [scene.entity(step.object_id).pixel for step in plan.steps]
    if chosen != [_ANSWER.center_px]:
        return Finding(name, False, f"Told to {INSTRUCTION}, the model chose wrongly. {remedy}")
    if len(plan.model_replies) > 2:  # One reply reads the words, and one points.
        first = f"{' '.join(plan.model_replies[:2])!r:.240}"
        return Finding(name, False, f"The model's first answers, {first}, were wrong. {remedy}")
    return Finding(name, True, f"Told to {INSTRUCTION}, the model chose it.")


def _check_server(engine: Engine, vision: Vision, timeout_s: float) -> Iterator[Finding]:
    sizes = [fitted_size(*size, vision) for size in _CAMERA_SIZES]
    completions = [
        engine.complete(
            Request(
                rules="Answer in JSON.",
                image=np.full((height, width, 3), 128, dtype=np.uint8),
                question="What colour is this?",
                schema=record({_FORCED_KEY: choice(_FORCED_VALUE)}),
                temperature=0.0,
                top_p=1.0,
                max_new_tokens=32,
            ),
            Deadline(timeout_s, CancelToken()),
        )
        for width, height in sizes
    ]
    yield _check_schema(engine, completions[0])
    yield _check_scale(vision, sizes, [each.prompt_tokens for each in completions])


def _check_schema(engine: Engine, completion: Completion) -> Finding:
    if not engine.enforces_schema:
        return Finding("schema", None, "This dialect sends no schema. Replies are still checked.")
    if completion.ends_in_reasoning:
        return Finding("schema", None, "The model reasons for longer than this check allows.")
    try:
        follows_schema = json.loads(completion.final_text) == {_FORCED_KEY: _FORCED_VALUE}
    except (ValueError, RecursionError):
        follows_schema = False
    if follows_schema:
        return Finding("schema", True, "The server keeps to the reply's schema.")
    return Finding(
        "schema",
        False,
        f"The server ignores the reply's schema: it answered {completion.text!r:.80}. Use the "
        "profile for its kind of server, and start it as `edge-vla model serve --dry-run` shows.",
    )


def _check_scale(vision: Vision, sizes: list[tuple[int, int]], counted: list[int]) -> Finding:
    """Check that the server does not resize images, from its token counts for two sizes."""
    name = "image size"
    expected = [width * height // vision.token_px**2 for width, height in sizes]
    if not all(counted):
        return Finding(name, None, "The server reports no token counts, which would show a resize.")
    if abs(counted[1] - counted[0] - (expected[1] - expected[0])) <= _TOKEN_SLACK:
        return Finding(name, True, "The server takes images at the size sent.")
    harm = "points will miss" if vision.coordinates is Coordinates.PIXELS else "detail may be lost"
    return Finding(
        name,
        False,
        f"The server rescales the image, so {harm}: for images of {expected[0]} and {expected[1]} "
        f"tokens it counted prompts of {counted[0]} and {counted[1]}. Make the profile's "
        "min_tokens and max_tokens match the server's limits.",
    )
