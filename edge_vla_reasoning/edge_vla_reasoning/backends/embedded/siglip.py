"""SigLIP2 inference: encodes pictures and phrases as unit vectors whose dot product is their fit.

The forward pass is written directly on PyTorch, so that it can use the int8 layers of `dense`. On
an x86 CPU that makes it about three times as fast as transformers, in half the memory. A test
compares its results with those of transformers.
"""

import json
import os
import weakref
from collections.abc import Sequence
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image
from safetensors import safe_open
from tokenizers import Tokenizer
from torch.nn import functional

from edge_vla_common.errors import EdgeVlaError, ErrorCode
from edge_vla_common.types.scene import Picture
from edge_vla_reasoning.backends.embedded.dense import Backend, Layer, choose_backend
from edge_vla_reasoning.backends.profile import EmbeddedSettings

Vectors: TypeAlias = NDArray[np.float32]
"""One embedding, or one in each row."""

_MAX_USEFUL_THREADS = 8  # Encoding one picture does not gain from more threads.


class _Weights:
    """Builds layers from the checkpoint's tensors that have a common name prefix."""

    def __init__(self, path: Path, prefix: str, backend: Backend, *, exact: bool = True) -> None:
        # Map the file per part, so that a part's pages are freed once its layers are built.
        self._file: Any = safe_open(path, "pt")
        self._prefix, self._backend, self._exact = prefix, backend, exact

    def mapped(self, name: str) -> torch.Tensor:
        tensor: torch.Tensor = self._file.get_tensor(self._prefix + name)
        return tensor

    def copied(self, name: str) -> torch.Tensor:
        return self.mapped(name).to(self._backend.device, torch.float32, copy=True)

    def dense(self, *names: str, gelu: bool = False) -> Layer:
        """One linear layer whose output concatenates those of the named layers."""
        weight, bias = (
            torch.cat([self.mapped(f"{name}.{part}") for name in names])
            for part in ("weight", "bias")
        )
        return self._backend.dense(weight.flatten(1), bias, gelu=gelu, exact=self._exact)

    def norm(self, name: str) -> Layer:
        weight, bias = self.copied(f"{name}.weight"), self.copied(f"{name}.bias")
        return lambda values: functional.layer_norm(values, weight.shape, weight, bias, eps=1e-6)

    def mlp(self, norm_name: str) -> Layer:
        norm = self.norm(norm_name)
        widen, narrow = self.dense("mlp.fc1", gelu=True), self.dense("mlp.fc2")
        return lambda values: values + narrow(widen(norm(values)))


def _attend(heads: int, *query_key_value: torch.Tensor) -> torch.Tensor:
    split = [each.unflatten(2, (heads, -1)).transpose(1, 2) for each in query_key_value]
    return functional.scaled_dot_product_attention(*split).transpose(1, 2).flatten(2)


class _Block:
    """One transformer block."""

    def __init__(self, weights: _Weights, heads: int) -> None:
        self._heads = heads
        self._norm = weights.norm("layer_norm1")
        self._project = weights.dense(*(f"self_attn.{each}_proj" for each in "qkv"))
        self._merge = weights.dense("self_attn.out_proj")
        self._mlp = weights.mlp("layer_norm2")

    def __call__(self, hidden: torch.Tensor, *, only_last_token: bool = False) -> torch.Tensor:
        query, key, value = self._project(self._norm(hidden)).chunk(3, dim=2)
        if only_last_token:
            hidden, query = hidden[:, -1:], query[:, -1:]
        return self._mlp(hidden + self._merge(_attend(self._heads, query, key, value)))


class _Tower:
    """The parts that the text and the vision encoder share. Only the blocks are quantised."""

    _EXACT_BLOCKS = 0  # How many of the first blocks stay in float32.

    def __init__(self, path: Path, name: str, config: dict[str, int], backend: Backend) -> None:
        self.heads = config.get("num_attention_heads", 12)
        self.positions = _Weights(path, name, backend).copied(
            "embeddings.position_embedding.weight"
        )
        self.blocks = []
        for index in range(config.get("num_hidden_layers", 12)):
            prefix, exact = f"{name}encoder.layers.{index}.", index < self._EXACT_BLOCKS
            self.blocks.append(_Block(_Weights(path, prefix, backend, exact=exact), self.heads))


class _TokenTable:
    """Reads token embeddings from the file on demand, since they are half of the weights.

    A phrase needs only a few rows. With a memory map, each new word would add to resident memory.
    """

    def __init__(self, path: Path, name: str, backend: Backend) -> None:
        table = _Weights(path, "", backend).mapped(name)
        self._dtype, self._row_bytes = table.dtype, table.shape[1] * table.element_size()
        self._file = os.open(path, os.O_RDONLY)
        weakref.finalize(self, os.close, self._file)
        header_bytes = int.from_bytes(os.pread(self._file, 8, 0), "little")
        header = json.loads(os.pread(self._file, header_bytes, 8))
        self._start = 8 + header_bytes + header[name]["data_offsets"][0]

    def rows(self, ids: torch.Tensor) -> torch.Tensor:
        data = bytearray().join(
            os.pread(self._file, self._row_bytes, self._start + each * self._row_bytes)
            for each in ids.flatten().tolist()
        )
        return torch.frombuffer(data, dtype=self._dtype).view(*ids.shape, -1)


class _TextTower(_Tower):
    def __init__(self, path: Path, config: dict[str, int], backend: Backend) -> None:
        super().__init__(path, "text_model.", config, backend)
        weights = _Weights(path, "text_model.", backend)
        self._tokens = _TokenTable(path, "text_model.embeddings.token_embedding.weight", backend)
        self._norm, self._head = weights.norm("final_layer_norm"), weights.dense("head")

    def __call__(self, ids: torch.Tensor) -> torch.Tensor:
        hidden = self._tokens.rows(ids).to(self.positions) + self.positions
        for block in self.blocks:
            hidden = block(hidden, only_last_token=block is self.blocks[-1])
        return self._head(self._norm(hidden))


class _VisionTower(_Tower):
    _EXACT_BLOCKS = 1  # Quantisation errors add up over blank patches, which are equal here.

    def __init__(self, path: Path, config: dict[str, int], backend: Backend) -> None:
        super().__init__(path, "vision_model.", config, backend)
        weights = _Weights(path, "vision_model.", backend)
        self._patch_px = weights.mapped("embeddings.patch_embedding.weight").shape[3]
        self.side_px = self._patch_px * round(len(self.positions) ** 0.5)
        self._embed = weights.dense("embeddings.patch_embedding")
        self._norm = weights.norm("post_layernorm")
        head = _Weights(path, "vision_model.head.", backend)
        weight, bias = (head.copied(f"attention.in_proj_{part}") for part in ("weight", "bias"))
        width = weight.shape[1]
        self._query = functional.linear(head.copied("probe"), weight[:width], bias[:width])
        self._project = backend.dense(weight[width:], bias[width:], exact=True)
        self._merge, self._mlp = head.dense("attention.out_proj"), head.mlp("layernorm")

    def __call__(self, pixels: torch.Tensor) -> torch.Tensor:
        """Encode uint8 pixels of shape (pictures, rows, columns, 3)."""
        size = self._patch_px
        patches = pixels.unfold(1, size, size).unfold(2, size, size).flatten(3).flatten(1, 2)
        hidden = self._embed(patches.to(self.positions) / 127.5 - 1.0) + self.positions
        for block in self.blocks:
            hidden = block(hidden)
        key, value = self._project(self._norm(hidden)).chunk(2, dim=2)
        pooled = _attend(self.heads, self._query.expand(len(pixels), -1, -1), key, value)
        return self._mlp(self._merge(pooled))


class Siglip:
    """The text and vision encoders of one checkpoint. Results are not cached."""

    def __init__(self, folder: Path, settings: EmbeddedSettings) -> None:
        torch.set_num_threads(settings.threads or min(torch.get_num_threads(), _MAX_USEFUL_THREADS))
        self.backend = choose_backend(settings)
        try:
            self._load(folder)
        except Exception as error:  # Damaged files raise whatever their parser raises.
            raise EdgeVlaError(
                ErrorCode.MODEL_UNAVAILABLE,
                f"Cannot load SigLIP2 from {folder} ({error!r:.200}). Check that it is a "
                "fixed-resolution SigLIP2 model, or delete the folder and download it again.",
            ) from error

    def _load(self, folder: Path) -> None:
        config = json.loads((folder / "config.json").read_text(encoding="utf-8"))
        path = folder / "model.safetensors"
        self._tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
        self._text = _TextTower(path, config["text_config"], self.backend)
        self._vision = _VisionTower(path, config["vision_config"], self.backend)
        self.logit_scale = float(_Weights(path, "", self.backend).mapped("logit_scale").exp())
        length = len(self._text.positions)
        self._tokenizer.enable_truncation(length)
        self._tokenizer.enable_padding(length=length, pad_id=self._tokenizer.token_to_id("<pad>"))

    @property
    def batch_size(self) -> int:
        """Pictures per call: on a CPU, larger batches gain nothing and delay a cancel."""
        return 16 if self.backend.device == "cuda" else 1

    def is_word(self, word: str) -> bool:
        """Whether the word is a single token, as the common words of most languages are."""
        forms = (word, word.capitalize())
        return any(self._tokenizer.token_to_id(f"\u2581{form}") is not None for form in forms)

    def encode_pictures(self, pictures: Sequence[Picture]) -> Vectors:
        """One row for each RGB picture."""
        size = (self._vision.side_px, self._vision.side_px)
        resized = [
            Image.fromarray(each).resize(size, Image.Resampling.BILINEAR) for each in pictures
        ]
        pixels = torch.from_numpy(np.stack([np.asarray(each) for each in resized]))
        with torch.inference_mode():
            return _unit(self._vision(pixels))

    def encode_phrases(self, phrases: Sequence[str]) -> Vectors:
        """One row for each phrase, lower-cased and padded as in the model's training."""
        ids = torch.tensor([self._tokenizer.encode(phrase.lower()).ids for phrase in phrases])
        with torch.inference_mode():
            return _unit(self._text(ids))


def _unit(vectors: torch.Tensor) -> Vectors:
    # Copy the result, since caching PyTorch's aligned allocations would fragment the heap.
    return np.array(functional.normalize(vectors[:, 0], dim=-1).cpu().numpy(), np.float32)
