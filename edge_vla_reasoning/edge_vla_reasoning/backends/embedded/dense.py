"""Fast linear layers, which account for nine tenths of SigLIP2's computation.

On x86 they use oneDNN with prepacked weights, quantised to int8 unless the settings ask for
float32. All other operations stay in float32.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import TypeAlias

import numpy as np
import torch
from scipy.linalg import hadamard
from torch.nn import functional

from edge_vla_common.errors import ConfigurationError
from edge_vla_reasoning.backends.profile import EmbeddedSettings

Layer: TypeAlias = Callable[[torch.Tensor], torch.Tensor]

_USUAL_ROWS = 196  # A hint for oneDNN's layout. Any number of rows works.
_BLOCK_CHANNELS = 64  # Channels that are rotated together before quantisation.
_LARGEST_VALUE = 127
# Limit weights to avoid saturation: CPUs without VNNI sum pairs of products in 16 bits.
_LARGEST_WEIGHT = 100
_ZERO_POINT = 128  # oneDNN takes its input as unsigned bytes.
_POST_OP = {True: ("gelu", (), "tanh"), False: ("none", (), "")}


@dataclass(frozen=True)
class Backend:
    """The device and the precision in which linear layers run."""

    device: str
    dtype: torch.dtype
    packs_weights: bool

    def dense(
        self, weight: torch.Tensor, bias: torch.Tensor, *, gelu: bool = False, exact: bool = False
    ) -> Layer:
        """A linear layer with its own copy of the weights. An ``exact`` one is never quantised."""
        weight, bias = weight.float(), bias.to(self.device, torch.float32, copy=True)
        if self.dtype is torch.int8 and not exact and weight.shape[1] % _BLOCK_CHANNELS == 0:
            return _int8_dense(weight, bias, gelu)
        if self.packs_weights:
            return _packed_dense(weight, bias, gelu)
        return _plain_dense(weight.to(self.device, copy=True), bias, gelu)


def choose_backend(settings: EmbeddedSettings) -> Backend:
    """The backend that the settings ask for. For 'auto', the fastest that works here."""
    if settings.device != "cpu" and torch.cuda.is_available():
        return Backend("cuda", torch.float32, packs_weights=False)
    if settings.device == "cuda":
        raise ConfigurationError(
            "The model profile asks for CUDA, but torch finds no GPU. "
            "Install a CUDA build of torch, or set device to 'auto'."
        )
    wanted = [torch.int8, torch.float32] if settings.precision == "auto" else [torch.float32]
    packed_backends = (Backend("cpu", dtype, packs_weights=True) for dtype in wanted)
    return next(
        filter(_is_usable, packed_backends), Backend("cpu", torch.float32, packs_weights=False)
    )


def _plain_dense(weight: torch.Tensor, bias: torch.Tensor, gelu: bool) -> Layer:
    def apply(values: torch.Tensor) -> torch.Tensor:
        result = functional.linear(values, weight, bias)
        return functional.gelu(result, approximate="tanh") if gelu else result

    return apply


def _packed_dense(weight: torch.Tensor, bias: torch.Tensor | None, gelu: bool) -> Layer:
    packed = torch.ops.mkldnn._reorder_linear_weight(weight.contiguous(), _USUAL_ROWS)
    multiply = torch.ops.mkldnn._linear_pointwise
    return lambda values: multiply(values, packed, bias, *_POST_OP[gelu])


def _int8_dense(weight: torch.Tensor, bias: torch.Tensor, gelu: bool) -> Layer:
    weight = _rotated(weight)
    weight_scales = _scales(weight, _LARGEST_WEIGHT)
    packed = torch.ops.onednn.qlinear_prepack(
        weight.div_(weight_scales).round_().to(torch.int8), [_USUAL_ROWS, weight.shape[1]]
    )
    weights = (packed, weight_scales.flatten(), torch.zeros(len(weight), dtype=torch.int64))

    def multiply(rounded: torch.Tensor, scale: float, added: torch.Tensor | None) -> torch.Tensor:
        result: torch.Tensor = torch.ops.onednn.qlinear_pointwise(
            rounded, scale, _ZERO_POINT, *weights, added, 1.0, 0, torch.float32, *_POST_OP[gelu]
        )
        return result

    def to_bytes(values: torch.Tensor, scales: torch.Tensor) -> torch.Tensor:
        values.mul_(1 / scales).add_(_ZERO_POINT + 0.5)
        return torch.from_numpy(values.numpy().astype(np.uint8))  # Faster than torch's cast.

    def with_one_scale(values: torch.Tensor) -> torch.Tensor:
        values = _rotated(values)
        scale = _scales(values).max()
        return multiply(to_bytes(values, scale), float(scale), bias)

    def with_a_scale_per_token(values: torch.Tensor) -> torch.Tensor:
        values = _rotated(values)
        scales = _scales(values)
        return multiply(to_bytes(values, scales), 1.0, None).mul_(scales).add_(bias)

    # oneDNN fuses GELU only with a per-tensor scale, which is accurate enough after a layer norm.
    return with_one_scale if gelu else with_a_scale_per_token


def _scales(rows: torch.Tensor, largest_integer: int = _LARGEST_VALUE) -> torch.Tensor:
    """Each row's quantisation scale, which maps its largest magnitude to ``largest_integer``."""
    largest = torch.maximum(rows.amax(-1, keepdim=True), -rows.amin(-1, keepdim=True))
    return largest.clamp_(min=1e-8).div_(largest_integer)


def _rotated(rows: torch.Tensor) -> torch.Tensor:
    """Apply a Hadamard rotation to each block of channels, to spread outliers before quantising.

    Rotating both the weights and the input leaves their product unchanged.
    """
    return _rotation()(rows.reshape(-1, _BLOCK_CHANNELS)).view(rows.shape)


@cache
def _rotation() -> Layer:
    signs = np.random.RandomState(0).choice((-1, 1), _BLOCK_CHANNELS)
    matrix = torch.tensor(
        hadamard(_BLOCK_CHANNELS) * signs / _BLOCK_CHANNELS**0.5, dtype=torch.float32
    )
    return _packed_dense(matrix, None, gelu=False)


def _is_usable(backend: Backend) -> bool:
    """Whether PyTorch's private oneDNN operators exist here and give the right results."""
    rows = torch.tensor(
        np.random.RandomState(0).normal(size=(32, _BLOCK_CHANNELS)), dtype=torch.float32
    )
    values, weight, bias = rows[None, :5], rows / _BLOCK_CHANNELS**0.5, rows[:, 0]

    def agrees(gelu: bool) -> bool:
        expected = _plain_dense(weight, bias, gelu)(values)
        error = backend.dense(weight, bias, gelu=gelu)(values) - expected
        return bool(error.norm() < 0.05 * expected.norm())

    try:
        is_x86 = torch.backends.cpu.get_cpu_capability() in ("AVX2", "AVX512")
        return is_x86 and agrees(gelu=False) and agrees(gelu=True)
    except (AttributeError, RuntimeError):
        return False
