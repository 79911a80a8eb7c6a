"""Recovers where a vision-language model pointed, before its answer was snapped to an entity."""

import contextlib

import numpy as np

from edge_vla_agent.records import GoalLog
from edge_vla_common.errors import EdgeVlaError
from edge_vla_common.geometry.transforms import FloatArray
from edge_vla_common.ros import names
from edge_vla_common.types.scene import Picture
from edge_vla_reasoning.backends.generative.reply import UnusableReplyError, parse_reply
from edge_vla_reasoning.backends.generative.view import View
from edge_vla_reasoning.backends.profile import load_model_profile


def model_points(log: GoalLog, image: Picture | None) -> list[FloatArray]:
    """The model's points, shape (1, 2), and boxes, shape (2, 2), in the image's pixels.

    Those that hit no entity are included. A model that picks from a list of entities gives no
    coordinates, so the pixels of the planned steps are returned instead.
    """
    if (grounding := log.grounding) is None:
        return []
    points = []
    if grounding.model_replies and image is not None and (view := _view_of(log, image)):
        for reply in grounding.model_replies:
            with contextlib.suppress(UnusableReplyError):
                mentions = [
                    each for move in parse_reply(reply) for each in (move.thing, move.target)
                ]
                for place in filter(None, (each.place for each in mentions)):
                    with contextlib.suppress(UnusableReplyError):
                        points.append(view.to_camera(place))
    pixels = [each for step in grounding.steps for each in (step.object_px, step.target_px)]
    return points or [np.array([each], dtype=np.float64) for each in pixels if each]


def _view_of(log: GoalLog, image: Picture) -> View | None:
    """The model's coordinate convention, or None if its profile is not on this machine."""
    try:
        vision = load_model_profile(log.parameters[names.REASONING_NODE]["model"]).vision
        return View(image, vision) if vision else None
    except (KeyError, EdgeVlaError):
        return None
