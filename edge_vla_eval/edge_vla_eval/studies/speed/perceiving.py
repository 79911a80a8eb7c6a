"""Timing perception."""

from functools import partial

import cv2

from edge_vla_eval.studies.speed.record import Duration, PerceptionFigures, Scaling, TableTime
from edge_vla_eval.studies.speed.tables import CROWDED, SHARP, USUAL, Table
from edge_vla_perception.perceiver import Perceiver

_REPEATS = 3


def time_perception() -> PerceptionFigures:
    cv2.setNumThreads(1)  # As in the node.
    perceiver = Perceiver()
    perceiver.perceive(USUAL.frame())
    return PerceptionFigures(
        new_scene=Scaling(usual=_time(USUAL), crowded=_time(CROWDED), sharp=_time(SHARP)),
        unchanged_scene=Duration.median(
            Duration.of(partial(perceiver.perceive, USUAL.frame())) for _ in range(_REPEATS)
        ),
    )


def _time(table: Table) -> TableTime:
    frame, durations = table.frame(), []
    for _ in range(_REPEATS):
        perceiver = Perceiver()
        durations.append(Duration.of(partial(perceiver.perceive, frame)))
    return TableTime(
        entities=len(perceiver.perceive(frame).entities),
        pixels=frame.depth_m.size,
        duration=Duration.median(durations),
    )
