"""Reads the cell file: fixed obstacles, such as walls and posts, that the camera does not show."""

from pathlib import Path
from typing import Annotated, Literal

import numpy as np
from pydantic import Field, model_validator

from edge_vla_common.config.files import StrictModel, read_yaml, validate
from edge_vla_common.errors import ConfigurationError, InputError
from edge_vla_common.geometry.transforms import transform_from_rpy
from edge_vla_common.types.solid import Shape, Solid

_Length = Annotated[float, Field(gt=0, le=20)]


class _Obstacle(StrictModel):
    name: str = ""
    shape: Shape = Shape.BOX
    size: tuple[_Length, _Length, _Length]
    at: tuple[float, float, float]
    rpy_deg: tuple[float, float, float] = (0.0, 0.0, 0.0)

    @model_validator(mode="after")
    def _check_round(self) -> "_Obstacle":
        if self.shape is Shape.CYLINDER and self.size[0] != self.size[1]:
            raise ValueError("a cylinder's size is [diameter, diameter, height]")
        return self

    def solid(self) -> Solid:
        pose = transform_from_rpy(self.at, np.radians(self.rpy_deg))
        return Solid(self.shape, np.array(self.size), pose)


class _CellFile(StrictModel):
    format: Literal[1]
    obstacles: tuple[_Obstacle, ...] = Field(max_length=100)


def load_cell(path: str) -> tuple[Solid, ...]:
    """The obstacles in the base frame. An empty path gives none."""
    if not path:
        return ()
    try:
        data = read_yaml(Path(path).expanduser(), "cell file")
        cell = validate(_CellFile, data, f"cell file {path}")
    except InputError as error:
        raise ConfigurationError(error.message) from error
    return tuple(each.solid() for each in cell.obstacles)
