"""Times the reasoner on synthetic scenes, and counts a generative model's tokens."""

import time
import uuid
from contextlib import closing
from functools import partial
from statistics import median_high

from edge_vla_common.cancellation import CancelToken
from edge_vla_common.errors import EdgeVlaError, ErrorCode
from edge_vla_common.types.result import Outcome, outcome_of
from edge_vla_common.types.scene import Scene
from edge_vla_eval.studies.speed.record import (
    Duration,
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
from edge_vla_reasoning.backends.engines.engine import Completion, Deadline, Engine, Request
from edge_vla_reasoning.backends.profile import load_model_profile
from edge_vla_reasoning.factory import create_engine, create_reasoner
from edge_vla_reasoning.interpreters import load_interpreter
from edge_vla_reasoning.parameters import ReasoningParameters
from edge_vla_reasoning.reasoner import Reasoner

PHRASES = (
    ("red wooden block", "green triangle shape"),
    ("red rubber block", "green triangle outline"),
    ("red plastic block", "green pyramid drawing"),
    ("red ceramic block", "green triangle emblem"),
    ("smooth red slab", "green triangular sign"),
)
"""Names for the block and the first card, chosen so that no cache or vocabulary holds them."""
_REPEATS = 3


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
    reasoner, counter = _load(parameters)
    load_s = time.perf_counter() - started_at
    with closing(reasoner):
        _prepare_and_ground(reasoner, SyntheticScene(variant=30).scene())  # Warm-up.
        new_scene = Scaling(
            usual=_time_new(reasoner, USUAL, _REPEATS),
            crowded=_time_new(reasoner, CROWDED, 1),
            sharp=_time_new(reasoner, HIGH_RESOLUTION, _REPEATS),
        )
        scene = USUAL.scene()
        reasoner.forget()
        reasoner.prepare(scene, CancelToken())
        if counter:
            counter.take()
        durations, correct, counts = [], [], []
        for phrases in PHRASES:
            duration, chosen = _ground(reasoner, scene, phrases)
            durations.append(duration)
            correct.append(chosen == [_expected_ids(scene)])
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


def _load(parameters: ReasoningParameters) -> tuple[Reasoner, _TokenCounter | None]:
    profile = load_model_profile(parameters.model)
    if profile.vision is None:
        return create_reasoner(parameters), None
    from edge_vla_reasoning.backends.generative.prompting import Prompts
    from edge_vla_reasoning.backends.generative.reasoner import GenerativeReasoner

    prompts = Prompts(parameters.generative.prompt_folder)
    engine = create_engine(profile, profile.endpoint_for(parameters.endpoint))
    counter = _TokenCounter(engine, profile.vision.token_px)
    reasoner = GenerativeReasoner(
        counter,
        profile.vision,
        parameters.generative,
        prompts,
        embedded=profile.embedded,
        interpreter=load_interpreter(parameters.interpreter),
    )
    return reasoner, counter


def _time_new(reasoner: Reasoner, synthetic: SyntheticScene, repeats: int) -> SceneTime:
    durations = []
    for scene in map(SyntheticScene.scene, synthetic.variants(repeats)):
        reasoner.forget()
        durations.append(Duration.of(partial(_prepare_and_ground, reasoner, scene)))
    intrinsics = scene.camera.intrinsics
    return SceneTime(
        entities=len(scene.entities),
        pixels=intrinsics.width * intrinsics.height,
        duration=Duration.median(durations),
    )


def _prepare_and_ground(reasoner: Reasoner, scene: Scene) -> None:
    """Do all the work that a new scene needs: prepare it, and ground one instruction."""
    reasoner.prepare(scene, CancelToken())
    _ground(reasoner, scene, ("red block", "green triangle"))


def _ground(
    reasoner: Reasoner, scene: Scene, phrases: tuple[str, str]
) -> tuple[Duration, list[tuple[int, int]]]:
    """Return the time taken, and each step's object and target ids. A refusal has no steps."""
    instruction = "put the {} on the {}".format(*phrases)
    chosen: list[tuple[int, int]] = []

    def ground() -> None:
        try:
            plan = reasoner.ground(instruction, scene, CancelToken(), uuid.uuid4().hex)
        except EdgeVlaError as error:
            declined = outcome_of(error.code) in (Outcome.QUESTION, Outcome.REFUSED)
            if not declined and error.code is not ErrorCode.BAD_MODEL_REPLY:
                raise
        else:
            chosen.extend((step.object_id, step.target_id) for step in plan.steps)

    return Duration.of(ground), chosen


def _expected_ids(scene: Scene) -> tuple[int, ...]:
    """The entity ids of the block and the first card."""
    intrinsics = scene.camera.intrinsics
    return tuple(
        entity.id
        for x, y in (figure.center_px for figure in USUAL.figures()[:2])
        for entity in scene.entities
        if entity.mask.in_image(intrinsics.width, intrinsics.height)[y, x]
    )
