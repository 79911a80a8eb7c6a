"""Matrix products, which are nine tenths of SigLIP2's work, in the fastest way a machine has."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

import torch
from torch.nn import functional

from edge_vla_common.errors import ConfigurationError
from edge_vla_reasoning.embedded.settings import EmbeddedSettings

Layer: TypeAlias = Callable[[torch.Tensor], torch.Tensor]

_USUAL_ROWS = 196  # A hint for oneDNN's layout. Any number of rows works.


@dataclass(frozen=True)
class Backend:
    """Where products run, and in what precision. Sums and norms between them stay in float32."""

    device: str
    dtype: torch.dtype
    packs_weights: bool

    def dense(self, weight: torch.Tensor, bias: torch.Tensor, *, gelu: bool = False) -> Layer:
        """A linear layer with its own copy of the weights. Its results are of ``dtype``."""
        weight, bias = (each.to(self.device, self.dtype, copy=True) for each in (weight, bias))
        if self.packs_weights:
            packed = torch.ops.mkldnn._reorder_linear_weight(weight, _USUAL_ROWS)
            after = ("gelu", (), "tanh") if gelu else ("none", (), "")
            multiply = torch.ops.mkldnn._linear_pointwise
            return lambda values: multiply(values.to(self.dtype), packed, bias, *after)
        return _plain_dense(weight, bias, gelu)


def choose_backend(settings: EmbeddedSettings) -> Backend:
    """What the settings ask for, with 'auto' decided by this machine."""
    if settings.device != "cpu" and torch.cuda.is_available():
        return Backend("cuda", torch.float32, packs_weights=False)
    if settings.device == "cuda":
        raise ConfigurationError(
            "The model profile asks for CUDA, but torch finds no GPU. "
            "Install a CUDA build of torch, or set device to 'auto'."
        )
    wanted = [torch.float32]
    if settings.precision == "auto" and _has_bfloat16_instructions():
        wanted.insert(0, torch.bfloat16)
    packing = (Backend("cpu", dtype, packs_weights=True) for dtype in wanted)
    return next(filter(_works, packing), Backend("cpu", torch.float32, packs_weights=False))


def _plain_dense(weight: torch.Tensor, bias: torch.Tensor, gelu: bool) -> Layer:
    def apply(values: torch.Tensor) -> torch.Tensor:
        result = functional.linear(values.to(weight.dtype), weight, bias)
        return functional.gelu(result, approximate="tanh") if gelu else result

    return apply


def _has_bfloat16_instructions() -> bool:
    """Without them oneDNN emulates bfloat16, which is slower than float32."""
    return bool(getattr(torch.cpu, "_is_avx512_bf16_supported", bool)())


def _works(backend: Backend) -> bool:
    """Whether this torch has oneDNN's operators for x86. They are private, so they are tried."""
    if torch.backends.cpu.get_cpu_capability() not in ("AVX2", "AVX512"):
        return False
    weight = torch.linspace(-1, 1, 32 * 16).reshape(32, 16).sin()
    values, bias = weight[None, :5], weight[:, 0]
    try:
        result = backend.dense(weight, bias, gelu=True)(values)
    except (AttributeError, RuntimeError):
        return False
    expected = _plain_dense(weight, bias, gelu=True)(values)
    return bool(torch.allclose(result.float(), expected, rtol=0.05, atol=0.05))
