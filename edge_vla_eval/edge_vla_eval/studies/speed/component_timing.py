"""Times perception and reasoning on synthetic scenes, in this process."""

import time
import uuid
from collections.abc import Callable
from contextlib import closing
from functools import partial
from statistics import median_high

import cv2

from edge_vla_common.cancellation import CancelToken
from edge_vla_common.errors import EdgeVlaError, ErrorCode
from edge_vla_common.types.result import Outcome, outcome_of
from edge_vla_common.types.scene import Scene
from edge_vla_eval.studies.speed.report import (
    Duration,
    PerceptionFigures,
    ReasoningFigures,
    Scaling,
    SceneTime,
    Tokens,
)
from edge_vla_eval.studies.speed.synthetic_scenes import (
    CROWDED,
    HIGH_RESOLUTION,
    USUAL,
    SyntheticScene,
)
from edge_vla_perception.perceiver import Perceiver
from edge_vla_reasoning.backends.engines.engine import Completion, Deadline, Engine, Request
from edge_vla_reasoning.backends.profile import load_model_profile
from edge_vla_reasoning.factory import create_engine, create_reasoner
from edge_vla_reasoning.parameters import ReasoningParameters
from edge_vla_reasoning.reasoner import Reasoner

PHRASES = (
    ("red metal block", "green triangle shape"),
    ("red rubber block", "green triangle outline"),
    ("red plastic block", "green pyramid drawing"),
    ("red ceramic block", "green triangle emblem"),
    ("smooth red slab", "green triangular sign"),
)
"""Names for the block and the first card, chosen so that no cache or vocabulary holds them."""
_REPEATS = 3


def time_perception() -> PerceptionFigures:
    cv2.setNumThreads(1)  # The perception node does the same.
    perceiver = Perceiver()
    perceiver.perceive(USUAL.frame())

    def time_new_scene(synthetic: SyntheticScene) -> Duration:
        return Duration.of(partial(Perceiver().perceive, synthetic.frame()))

    return PerceptionFigures(
        new_scene=_measure_scaling(time_new_scene, crowded_repeats=_REPEATS),
        unchanged_scene=Duration.median(
            Duration.of(partial(perceiver.perceive, USUAL.frame())) for _ in range(_REPEATS)
        ),
    )


def _measure_scaling(
    time_new_scene: Callable[[SyntheticScene], Duration], crowded_repeats: int
) -> Scaling:
    """Time some work on unseen variants of the usual, crowded and high-resolution scenes."""

    def measure(synthetic: SyntheticScene, repeats: int) -> SceneTime:
        duration = Duration.median(map(time_new_scene, synthetic.variants(repeats)))
        entities, pixels = len(synthetic.scene().entities), synthetic.frame().depth_m.size
        return SceneTime(entities=entities, pixels=pixels, duration=duration)

    usual, crowded = measure(USUAL, _REPEATS), measure(CROWDED, crowded_repeats)
    return Scaling(usual=usual, crowded=crowded, sharp=measure(HIGH_RESOLUTION, _REPEATS))


class _TokenCounter:
    """An `Engine` that wraps another and counts its tokens."""

    def __init__(self, engine: Engine, token_px: int) -> None:
        self._engine, self._token_px = engine, token_px
        self._counts: list[tuple[int, int, int]] = []

    @property
    def enforces_schema(self) -> bool:
        return self._engine.enforces_schema

    def complete(self, request: Request, deadline: Deadline) -> Completion:
        completion = self._engine.complete(request, deadline)
        image = sum(each[..., 0].size for each in request.pictures) // self._token_px**2
        self._counts.append((image, completion.prompt_tokens, completion.reply_tokens))
        return completion

    def close(self) -> None:
        self._engine.close()

    def take(self) -> tuple[int, ...]:
        """Return and reset the counts of requests and of image, prompt and reply tokens."""
        counts, self._counts = self._counts, []
        return len(counts), *(sum(each[column] for each in counts) for column in range(3))


def time_reasoning(parameters: ReasoningParameters) -> ReasoningFigures:
    started_at = time.perf_counter()
    profile, counter = load_model_profile(parameters.model), None
    if profile.vision:
        engine = create_engine(profile, profile.endpoint_for(parameters.endpoint))
        counter = _TokenCounter(engine, profile.vision.token_px)
    reasoner = create_reasoner(parameters, counter)
    load_s = time.perf_counter() - started_at
    with closing(reasoner):
        _time_new_scene(reasoner, SyntheticScene(variant=30))  # Warm-up.
        new_scene = _measure_scaling(partial(_time_new_scene, reasoner), crowded_repeats=1)
        scene = USUAL.scene()
        reasoner.forget()
        reasoner.prepare(scene, CancelToken())
        if counter:
            counter.take()
        durations, correct, counts = [], [], []
        for phrases in PHRASES:
            duration, chosen_ids = _ground(reasoner, scene, phrases)
            durations.append(duration)
            correct.append(chosen_ids == [_expected_ids(scene)])
            counts += [counter.take()] if counter else []
    tokens = None
    if counts:
        requests, image, prompt, reply = map(median_high, zip(*counts, strict=True))
        tokens = Tokens(requests=requests, image=image, prompt=prompt or None, reply=reply or None)
    return ReasoningFigures(
        load_s=load_s,
        new_scene=new_scene,
        seen_scene=Duration.median(durations),
        instructions=len(PHRASES),
        correct=sum(correct),
        tokens=tokens,
    )


def _time_new_scene(reasoner: Reasoner, synthetic: SyntheticScene) -> Duration:
    """Time all the work that a new scene needs: preparing it, and grounding one instruction."""
    scene = synthetic.scene()

    def work() -> None:
        reasoner.prepare(scene, CancelToken())
        _ground(reasoner, scene, ("red block", "green triangle"))

    reasoner.forget()
    return Duration.of(work)


def _ground(
    reasoner: Reasoner, scene: Scene, phrases: tuple[str, str]
) -> tuple[Duration, list[tuple[int, int]]]:
    """Return the time taken, and each step's object and target ids. A refusal has no steps."""
    instruction = "put the {} on the {}".format(*phrases)
    chosen_ids: list[tuple[int, int]] = []

    def ground() -> None:
        try:
            plan = reasoner.ground(instruction, scene, CancelToken(), uuid.uuid4().hex)
        except EdgeVlaError as error:
            declined = outcome_of(error.code) in (Outcome.QUESTION, Outcome.REFUSED)
            if not declined and error.code is not ErrorCode.BAD_MODEL_REPLY:
                raise
        else:
            chosen_ids.extend((step.object_id, step.target_id) for step in plan.steps)

    return Duration.of(ground), chosen_ids


def _expected_ids(scene: Scene) -> tuple[int, ...]:
    """The entity ids of the block and the first card."""
    intrinsics = scene.camera.intrinsics
    return tuple(
        entity.id
        for x, y in (figure.center_px for figure in USUAL.figures()[:2])
        for entity in scene.entities
        if entity.mask.in_image(intrinsics.width, intrinsics.height)[y, x]
    )
