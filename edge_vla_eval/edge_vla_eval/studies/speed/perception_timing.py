"""Times perception on synthetic frames, in this process."""

from functools import partial

import cv2

from edge_vla_eval.studies.speed.record import Duration, PerceptionFigures, Scaling, SceneTime
from edge_vla_eval.studies.speed.synthetic_scenes import (
    CROWDED,
    HIGH_RESOLUTION,
    USUAL,
    SyntheticScene,
)
from edge_vla_perception.perceiver import Perceiver

_REPEATS = 3


def time_perception() -> PerceptionFigures:
    cv2.setNumThreads(1)  # The perception node does the same.
    perceiver = Perceiver()
    perceiver.perceive(USUAL.frame())
    return PerceptionFigures(
        new_scene=Scaling(usual=_time(USUAL), crowded=_time(CROWDED), sharp=_time(HIGH_RESOLUTION)),
        unchanged_scene=Duration.median(
            Duration.of(partial(perceiver.perceive, USUAL.frame())) for _ in range(_REPEATS)
        ),
    )


def _time(synthetic: SyntheticScene) -> SceneTime:
    frame, durations = synthetic.frame(), []
    for _ in range(_REPEATS):
        perceiver = Perceiver()
        durations.append(Duration.of(partial(perceiver.perceive, frame)))
    return SceneTime(
        entities=len(perceiver.perceive(frame).entities),
        pixels=frame.depth_m.size,
        duration=Duration.median(durations),
    )
