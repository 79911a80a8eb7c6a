"""The ``geometric`` segmenter plug-in: raised things from depth, then flat things from colour."""

from edge_vla_common.types.frames import InstanceMask, PosedFrame
from edge_vla_perception.measurement.height_map import height_map_of
from edge_vla_perception.segmentation.flat import find_flat_entities
from edge_vla_perception.segmentation.raised import find_raised_entities


class GeometricSegmenter:
    """A `Segmenter` that needs no model. It measures things as it finds them, and attaches that."""

    def segment(self, frame: PosedFrame) -> list[InstanceMask]:
        height_map = height_map_of(frame)
        entities = find_raised_entities(height_map)
        entities += find_flat_entities(height_map, height_map.uncovered(entities))
        return [InstanceMask(entity.mask, entity) for entity in entities]
