"""Reads the surfaces file: the named shelves, side tables and totes of a cell, beside the table."""

import math
from itertools import combinations
from pathlib import Path
from typing import Annotated, Literal

import numpy as np
from pydantic import Field, field_validator, model_validator
from shapely import affinity
from shapely.geometry import Point, Polygon, box
from shapely.geometry.polygon import orient

from edge_vla_common.config.files import StrictModel, read_yaml, validate
from edge_vla_common.errors import ConfigurationError, InputError
from edge_vla_common.types.scene import TABLE, SupportSurface

_MIN_WIDTH_M = 0.05
_MIN_SPACING_M = 0.05  # Nothing could be told apart between two surfaces that are closer.
_ARTICLES = ("the", "a", "an")

_Coordinate = Annotated[float, Field(ge=-5, le=5)]
_Side = Annotated[float, Field(ge=_MIN_WIDTH_M, le=5)]


class DeclaredSurface(StrictModel):
    """One entry of the file, in metres in the base frame. For a tote, it is the inner floor."""

    name: str = Field(max_length=40)
    height: float = Field(ge=-2, le=2)
    at: tuple[_Coordinate, _Coordinate] | None = None
    size: tuple[_Side, _Side] | None = None
    yaw_deg: float = 0.0
    outline: tuple[tuple[_Coordinate, _Coordinate], ...] | None = Field(default=None, max_length=24)
    headroom: float | None = Field(default=None, ge=_MIN_SPACING_M, le=2)

    @field_validator("name")
    @classmethod
    def _check_name(cls, name: str) -> str:
        words = name.split()
        if not (any(map(str.isalpha, name)) and name.isprintable()):
            raise ValueError("give the words that people call it by, such as 'top shelf'")
        if words[0].casefold() in _ARTICLES:
            raise ValueError(f"leave out the article '{words[0]}'")
        if name.strip().casefold() == TABLE:
            raise ValueError("the table needs no entry. Name another one, as in 'side table'")
        return " ".join(words)

    @model_validator(mode="after")
    def _check_shape(self) -> "DeclaredSurface":
        is_rectangle = self.at is not None and self.size is not None and self.outline is None
        is_outline = self.outline is not None and not (self.at or self.size or self.yaw_deg)
        if not (is_rectangle or is_outline):
            raise ValueError(f"give '{self.name}' either 'at' and 'size', or an 'outline'")
        if self.outline is not None and len(self.outline) < 3:
            raise ValueError(f"give the outline of '{self.name}' three or more corners")
        polygon = self.polygon
        if not (polygon.is_valid and math.isclose(polygon.area, polygon.convex_hull.area)):
            raise ValueError(
                f"the outline of '{self.name}' is not convex. List its corners in order, or "
                "declare it in two parts"
            )
        if polygon.buffer(-0.49 * _MIN_WIDTH_M).is_empty:
            raise ValueError(f"'{self.name}' is under {_MIN_WIDTH_M} m wide. Check the unit")
        if polygon.covers(Point(0, 0)):
            raise ValueError(f"'{self.name}' covers the robot's base. Check its place and size")
        return self

    @property
    def polygon(self) -> Polygon:
        if self.at is None or self.size is None:
            return Polygon(self.outline)
        (x, y), (length, width) = self.at, self.size
        upright = box(x - length / 2, y - width / 2, x + length / 2, y + width / 2)
        return affinity.rotate(upright, self.yaw_deg)

    @property
    def surface(self) -> SupportSurface:
        corners_m = np.array(orient(self.polygon.convex_hull).exterior.coords[:-1])
        return SupportSurface(name=self.name, z_m=self.height, outline_m=corners_m)


class _SurfacesFile(StrictModel):
    format: Literal[1]
    surfaces: tuple[DeclaredSurface, ...] = Field(max_length=12)

    @model_validator(mode="after")
    def _check_distinct(self) -> "_SurfacesFile":
        for one, other in combinations(self.surfaces, 2):
            if one.name.casefold() == other.name.casefold():
                raise ValueError(f"two surfaces are named '{one.name}'. Rename one")
            overlaps = (one.polygon & other.polygon).area > 1e-6
            if overlaps and abs(one.height - other.height) < _MIN_SPACING_M:
                raise ValueError(
                    f"'{one.name}' and '{other.name}' overlap, at heights less than "
                    f"{_MIN_SPACING_M} m apart. Check their places and sizes"
                )
        return self


def load_surfaces(path: str) -> tuple[DeclaredSurface, ...]:
    """The declared surfaces, or `ConfigurationError`. An empty path gives none."""
    if not path:
        return ()
    try:
        data = read_yaml(Path(path).expanduser(), "surfaces file")
        return validate(_SurfacesFile, data, f"surfaces file {path}").surfaces
    except InputError as error:
        raise ConfigurationError(error.message) from error
