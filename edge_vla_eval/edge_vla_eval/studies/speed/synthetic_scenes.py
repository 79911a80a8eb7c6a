"""Draws RGB-D frames of a table, so that timing needs neither a camera nor a simulator."""

from dataclasses import dataclass, replace
from itertools import product
from typing import Literal

import numpy as np
from PIL import ImageColor

from edge_vla_common.types.scene import EntityKind, Scene
from edge_vla_perception.cameras.frame import Frame, make_frame
from edge_vla_perception.cameras.lens import Lens
from edge_vla_perception.perceiver import Perceiver
from edge_vla_reasoning.backends.drawn_scene import Figure, draw_scene

_WIDTH_PX, _HEIGHT_PX = 640, 480
_SIDE_PX, _PITCH_PX = 34, 46
_COLUMNS, _ROWS = 8, 7
_CARDS: tuple[tuple[str, Literal["circle", "square", "triangle"]], ...] = (
    ("green", "triangle"),
    ("blue", "circle"),
    ("black", "square"),
    ("orange", "circle"),
)


@dataclass(frozen=True)
class SyntheticScene:
    """A table with ``sets`` groups of one red block and four cards, at ``zoom`` x 640 x 480 px.

    Colours differ slightly between groups and between ``variant`` numbers, to avoid cache hits.
    """

    sets: int = 1
    zoom: int = 1
    variant: int = 0

    def figures(self) -> list[Figure]:
        """The shapes, from the centre outwards. The block and the green triangle come first."""
        grid_cells = sorted(
            product(np.arange(_COLUMNS) - (_COLUMNS - 1) / 2, np.arange(_ROWS) - (_ROWS - 1) / 2),
            key=lambda cell: np.hypot(*cell),
        )
        figures = []
        for number in range(self.sets * (1 + len(_CARDS))):
            group, member = divmod(number, 1 + len(_CARDS))
            name, shape = _CARDS[member - 1] if member else ("firebrick", None)
            red, green, blue = ImageColor.getrgb(name)[:3]
            color = f"rgb({abs(red - 3 * group)}, {abs(green - 3 * self.variant)}, {blue})"
            x, y = np.array(grid_cells[number]) * _PITCH_PX + (_WIDTH_PX / 2, _HEIGHT_PX / 2)
            figures.append(
                Figure(
                    (round(x) * self.zoom, round(y) * self.zoom),
                    _SIDE_PX * self.zoom,
                    color,
                    shape,
                    EntityKind.CARD if shape else EntityKind.OBJECT,
                )
            )
        return figures

    def frame(self) -> Frame:
        drawn_scene = draw_scene(self.figures(), _WIDTH_PX * self.zoom, _HEIGHT_PX * self.zoom)
        assert drawn_scene.image is not None
        height, width = drawn_scene.image.shape[:2]
        depth_m = np.full((height, width), drawn_scene.camera.optical_to_base[2, 3], np.float32)
        for entity in drawn_scene.entities:
            depth_m[entity.mask.in_image(width, height)] -= entity.height_m
        return make_frame(drawn_scene.image, depth_m, Lens(drawn_scene.camera.intrinsics))

    def scene(self) -> Scene:
        return Perceiver().perceive(self.frame())

    def variants(self, count: int) -> list["SyntheticScene"]:
        return [replace(self, variant=self.variant + 1 + number) for number in range(count)]


USUAL = SyntheticScene()
CROWDED = SyntheticScene(sets=10, variant=10)
HIGH_RESOLUTION = SyntheticScene(zoom=2, variant=20)
