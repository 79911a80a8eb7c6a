"""Log colours, in which colours can be compared under changing light.

A change of brightness multiplies red, green and blue alike, so it adds a constant to their
logarithms. The differences between those logarithms, the chroma, stay the same.
"""

from functools import reduce
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edge_vla_perception.imaging.masks import FloatImage

BLACK_LEVEL = 16
"""Added to each 8-bit channel before taking the logarithm, to limit the noise of dark pixels."""


def to_log(rgb: NDArray[Any]) -> FloatImage:
    logs = np.add(rgb, BLACK_LEVEL, dtype=np.float32)
    return np.asarray(np.log(logs, out=logs))


def from_log(logs: FloatImage) -> FloatImage:
    return np.asarray(np.exp(logs) - BLACK_LEVEL)


def chroma(logs: NDArray[Any]) -> NDArray[Any]:
    """Red minus green and blue minus green, (..., 2), of log colours (..., 3)."""
    return np.stack([logs[..., 0] - logs[..., 1], logs[..., 2] - logs[..., 1]], axis=-1)


def max_abs(channels: NDArray[Any]) -> NDArray[Any]:
    """The largest magnitude along the last axis. NumPy's own reduction is slow on a short axis."""
    return np.asarray(reduce(np.maximum, np.moveaxis(np.abs(channels), -1, 0)))


def dominant(values: NDArray[Any], radius: float, samples: int = 60) -> NDArray[Any]:
    """The mode of some colours (n, channels): the sample with the most others within a radius."""
    sample = values[:: 1 + len(values) // samples]
    neighbours = (max_abs(sample[:, None] - sample) < radius).sum(axis=1)
    return np.asarray(sample[neighbours.argmax()])
