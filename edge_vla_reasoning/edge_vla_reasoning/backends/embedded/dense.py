"""Matrix products, which are nine tenths of SigLIP2's work, in the fastest way a machine has.

On x86 that is oneDNN with weights packed ahead of time, in 8-bit integers unless the settings
forbid it. Everything between the products stays in float32.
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
from edge_vla_reasoning.backends.embedded.settings import EmbeddedSettings

Layer: TypeAlias = Callable[[torch.Tensor], torch.Tensor]

_USUAL_ROWS = 196  # A hint for oneDNN's layout. Any number of rows works.
_BLOCK = 64
_LARGEST_VALUE = 127
# Without VNNI, pairs of products are summed in 16 bits. Below 127, that seldom saturates.
_LARGEST_WEIGHT = 100
_ZERO = 128  # oneDNN takes its input as unsigned bytes.
_AFTERWARDS = {True: ("gelu", (), "tanh"), False: ("none", (), "")}


@dataclass(frozen=True)
class Backend:
    """Where products run, and in what precision."""

    device: str
    dtype: torch.dtype
    packs_weights: bool

    def dense(
        self, weight: torch.Tensor, bias: torch.Tensor, *, gelu: bool = False, exact: bool = False
    ) -> Layer:
        """A linear layer with its own copy of the weights. An ``exact`` one is never rounded."""
        weight, bias = weight.float(), bias.to(self.device, torch.float32, copy=True)
        if self.dtype is torch.int8 and not exact and weight.shape[1] % _BLOCK == 0:
            return _integer_dense(weight, bias, gelu)
        if self.packs_weights:
            return _packed_dense(weight, bias, gelu)
        return _plain_dense(weight.to(self.device, copy=True), bias, gelu)


def choose_backend(settings: EmbeddedSettings) -> Backend:
    """What the settings ask for, with 'auto' decided by this machine."""
    if settings.device != "cpu" and torch.cuda.is_available():
        return Backend("cuda", torch.float32, packs_weights=False)
    if settings.device == "cuda":
        raise ConfigurationError(
            "The model profile asks for CUDA, but torch finds no GPU. "
            "Install a CUDA build of torch, or set device to 'auto'."
        )
    wanted = [torch.int8, torch.float32] if settings.precision == "auto" else [torch.float32]
    packing = (Backend("cpu", dtype, packs_weights=True) for dtype in wanted)
    return next(filter(_works, packing), Backend("cpu", torch.float32, packs_weights=False))


def _plain_dense(weight: torch.Tensor, bias: torch.Tensor, gelu: bool) -> Layer:
    def apply(values: torch.Tensor) -> torch.Tensor:
        result = functional.linear(values, weight, bias)
        return functional.gelu(result, approximate="tanh") if gelu else result

    return apply


def _packed_dense(weight: torch.Tensor, bias: torch.Tensor | None, gelu: bool) -> Layer:
    packed = torch.ops.mkldnn._reorder_linear_weight(weight.contiguous(), _USUAL_ROWS)
    multiply = torch.ops.mkldnn._linear_pointwise
    return lambda values: multiply(values, packed, bias, *_AFTERWARDS[gelu])


def _integer_dense(weight: torch.Tensor, bias: torch.Tensor, gelu: bool) -> Layer:
    weight = _spread(weight)
    weight_steps = _steps(weight, _LARGEST_WEIGHT)
    packed = torch.ops.onednn.qlinear_prepack(
        weight.div_(weight_steps).round_().to(torch.int8), [_USUAL_ROWS, weight.shape[1]]
    )
    weights = (packed, weight_steps.flatten(), torch.zeros(len(weight), dtype=torch.int64))

    def multiply(rounded: torch.Tensor, step: float, added: torch.Tensor | None) -> torch.Tensor:
        result: torch.Tensor = torch.ops.onednn.qlinear_pointwise(
            rounded, step, _ZERO, *weights, added, 1.0, 0, torch.float32, *_AFTERWARDS[gelu]
        )
        return result

    def to_bytes(values: torch.Tensor, steps: torch.Tensor) -> torch.Tensor:
        values.mul_(1 / steps).add_(_ZERO + 0.5)
        return torch.from_numpy(values.numpy().astype(np.uint8))  # Thrice as fast as torch's.

    def with_one_step(values: torch.Tensor) -> torch.Tensor:
        values = _spread(values)
        step = _steps(values).max()
        return multiply(to_bytes(values, step), float(step), bias)

    def with_a_step_per_token(values: torch.Tensor) -> torch.Tensor:
        values = _spread(values)
        steps = _steps(values)
        return multiply(to_bytes(values, steps), 1.0, None).mul_(steps).add_(bias)

    # One step lets oneDNN apply the GELU. Before a GELU comes a norm, so the tokens are of a size.
    return with_one_step if gelu else with_a_step_per_token


def _steps(rows: torch.Tensor, largest_integer: int = _LARGEST_VALUE) -> torch.Tensor:
    """For each row, what one integer stands for."""
    largest = torch.maximum(rows.amax(-1, keepdim=True), -rows.amin(-1, keepdim=True))
    return largest.clamp_(min=1e-8).div_(largest_integer)


def _spread(rows: torch.Tensor) -> torch.Tensor:
    """Rotate each block of channels, so that no huge channel leaves the rest a few integers.

    Rotating both the weights and the input leaves their product as it was.
    """
    return _rotation()(rows.reshape(-1, _BLOCK)).view(rows.shape)


@cache
def _rotation() -> Layer:
    signs = np.random.RandomState(0).choice((-1, 1), _BLOCK)
    matrix = torch.tensor(hadamard(_BLOCK) * signs / _BLOCK**0.5, dtype=torch.float32)
    return _packed_dense(matrix, None, gelu=False)


def _works(backend: Backend) -> bool:
    """Whether this torch has oneDNN's operators for x86. They are private, so they are tried."""
    rows = torch.tensor(np.random.RandomState(0).normal(size=(32, _BLOCK)), dtype=torch.float32)
    values, weight, bias = rows[None, :5], rows / _BLOCK**0.5, rows[:, 0]

    def agrees(gelu: bool) -> bool:
        expected = _plain_dense(weight, bias, gelu)(values)
        error = backend.dense(weight, bias, gelu=gelu)(values) - expected
        return bool(error.norm() < 0.05 * expected.norm())

    try:
        is_x86 = torch.backends.cpu.get_cpu_capability() in ("AVX2", "AVX512")
        return is_x86 and agrees(gelu=False) and agrees(gelu=True)
    except (AttributeError, RuntimeError):
        return False
