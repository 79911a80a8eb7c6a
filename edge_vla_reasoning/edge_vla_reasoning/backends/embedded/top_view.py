"""A second opinion on objects that the camera sees from straight above.

From there a fruit or a bottle is little more than a disc, and its plain name scores too low. It is
recognised if the wording says "top view", provided that all rival names get the same wording.
"""

import numpy as np

from edge_vla_common.types.scene import Entity, Scene
from edge_vla_reasoning.backends.embedded.entity_reader import EntityReader
from edge_vla_reasoning.backends.embedded.vocabulary import PRINTED_CATEGORIES

_MIN_ELEVATION_DEG = 60.0  # Of the camera, seen from the object.
_MIN_LOGIT = 15.5  # Below this, the best name is only the least bad one.
_ROUNDING = 1e-3  # A listed name ties with itself.
_OUTLINES = ("shape", "solid")  # Categories that fit any object with that outline.


def matches_from_above(name: str, entity: Entity, scene: Scene, reader: EntityReader) -> bool:
    """Whether the name scores well for the object's top view, and no listed name scores better."""
    if not _is_seen_from_above(entity, scene) or reader.vocabulary.category_of(name) in _OUTLINES:
        return False
    if reader.category(entity) in PRINTED_CATEGORIES:  # Other logos or faces would be no rivals.
        return False
    logit, _, best_logit = reader.scorer.top_view_scores(name, reader.vectors([entity])[0])
    return logit >= max(best_logit - _ROUNDING, _MIN_LOGIT)


def is_something_else(name: str, entity: Entity, scene: Scene, reader: EntityReader) -> bool:
    """Whether the object's top view is recognised as a listed thing other than ``name``."""
    if not _is_seen_from_above(entity, scene):
        return False
    logit, best, best_logit = reader.scorer.top_view_scores(name, reader.vectors([entity])[0])
    is_a_thing = reader.vocabulary.category_of(best) not in _OUTLINES
    return is_a_thing and best_logit >= max(logit + _ROUNDING, _MIN_LOGIT)


def _is_seen_from_above(entity: Entity, scene: Scene) -> bool:
    x, y, z = scene.view_of(entity).camera.optical_to_base[:3, 3] - entity.center_m
    return not entity.is_flat and np.degrees(np.arctan2(z, np.hypot(x, y))) >= _MIN_ELEVATION_DEG
