"""SigLIP2: pictures and phrases as unit vectors whose product says how well they fit.

The forward pass is written on torch alone, since importing transformers takes three times as long
as everything else in starting this reasoner. A test holds it to transformers' results.
"""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import TypeAlias

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image
from safetensors.torch import load_file
from tokenizers import Tokenizer
from torch.nn import functional

from edge_vla_common.errors import ConfigurationError, EdgeVlaError, ErrorCode
from edge_vla_common.scene import Picture
from edge_vla_reasoning.embedded.settings import EmbeddedSettings

Vectors: TypeAlias = NDArray[np.float32]

_TOKEN_TABLE = "text_model.embeddings.token_embedding.weight"


class _Tower:
    """One of the two transformers, as functions of its named weights."""

    def __init__(self, weights: dict[str, torch.Tensor], config: dict[str, int]) -> None:
        self.weights = weights
        self.positions = weights["embeddings.position_embedding.weight"]
        self._heads = config.get("num_attention_heads", 12)
        self._layers = config.get("num_hidden_layers", 12)

    def pair(self, name: str) -> tuple[torch.Tensor, torch.Tensor]:
        return self.weights[f"{name}.weight"], self.weights[f"{name}.bias"]

    def linear(self, name: str, values: torch.Tensor) -> torch.Tensor:
        return functional.linear(values, *self.pair(name))

    def norm(self, name: str, values: torch.Tensor) -> torch.Tensor:
        return functional.layer_norm(values, values.shape[-1:], *self.pair(name), eps=1e-6)

    def mlp(self, name: str, values: torch.Tensor) -> torch.Tensor:
        inner = functional.gelu(self.linear(f"{name}.fc1", values), approximate="tanh")
        return self.linear(f"{name}.fc2", inner)

    def attend(self, name: str, *query_key_value: torch.Tensor) -> torch.Tensor:
        split = [each.unflatten(2, (self._heads, -1)).transpose(1, 2) for each in query_key_value]
        mixed = functional.scaled_dot_product_attention(*split)
        return self.linear(f"{name}.out_proj", mixed.transpose(1, 2).flatten(2))

    def encode(self, tokens: torch.Tensor, *, only_last_token: bool) -> torch.Tensor:
        hidden = tokens + self.positions
        for index in range(self._layers):
            layer = f"encoder.layers.{index}"
            seen = asking = self.norm(f"{layer}.layer_norm1", hidden)
            if only_last_token and index == self._layers - 1:
                hidden, asking = hidden[:, -1:], seen[:, -1:]
            hidden = hidden + self.attend(
                f"{layer}.self_attn",
                self.linear(f"{layer}.self_attn.q_proj", asking),
                self.linear(f"{layer}.self_attn.k_proj", seen),
                self.linear(f"{layer}.self_attn.v_proj", seen),
            )
            hidden = hidden + self.mlp(f"{layer}.mlp", self.norm(f"{layer}.layer_norm2", hidden))
        return hidden


class Siglip:
    """Both towers of the model. It keeps no results."""

    def __init__(self, folder: Path, settings: EmbeddedSettings) -> None:
        if settings.device == "cuda" and not torch.cuda.is_available():
            raise ConfigurationError(
                "The model profile asks for CUDA, but torch finds no GPU. "
                "Install a CUDA build of torch, or set device to 'auto'."
            )
        self._device = "cuda" if settings.device != "cpu" and torch.cuda.is_available() else "cpu"
        if settings.threads:
            torch.set_num_threads(settings.threads)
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
        weights = load_file(folder / "model.safetensors")
        # This table is half of the weights. Left mapped from the file, only the rows used load.
        self._token_table = weights.pop(_TOKEN_TABLE)
        self._text, self._vision = (
            _Tower(
                {
                    name.removeprefix(f"{tower}_model."): tensor.to(self._device, torch.float32)
                    for name, tensor in weights.items()
                    if name.startswith(tower)
                },
                config[f"{tower}_config"],
            )
            for tower in ("text", "vision")
        )
        self._patch_px = self._vision.pair("embeddings.patch_embedding")[0].shape[3]
        self._side_px = self._patch_px * round(len(self._vision.positions) ** 0.5)
        self.logit_scale = float(weights["logit_scale"].exp())
        self._tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
        length = len(self._text.positions)
        self._tokenizer.enable_truncation(length)
        self._tokenizer.enable_padding(length=length, pad_id=self._tokenizer.token_to_id("<pad>"))

    @property
    def batch_size(self) -> int:
        """Pictures per call: on a CPU, larger batches gain nothing and delay a cancel."""
        return 16 if self._device == "cuda" else 1

    def is_word(self, word: str) -> bool:
        """Whether the tokenizer has the word whole, as it has the common words of any language."""
        forms = (word, word.capitalize())
        return any(self._tokenizer.token_to_id(f"\u2581{form}") is not None for form in forms)

    def encode_pictures(self, pictures: Sequence[Picture]) -> Vectors:
        """One row for each RGB picture."""
        size, tower = (self._side_px, self._side_px), self._vision
        resized = [
            Image.fromarray(each).resize(size, Image.Resampling.BILINEAR) for each in pictures
        ]
        pixels = torch.from_numpy(np.stack([np.asarray(each) for each in resized]))
        with torch.inference_mode():
            pixels = pixels.to(self._device).permute(0, 3, 1, 2).float() / 127.5 - 1.0
            patches = functional.conv2d(
                pixels, *tower.pair("embeddings.patch_embedding"), stride=self._patch_px
            )
            hidden = tower.encode(patches.flatten(2).transpose(1, 2), only_last_token=False)
            hidden = tower.norm("post_layernorm", hidden)
            projected = map(
                functional.linear,
                (tower.weights["head.probe"].expand(len(pictures), -1, -1), hidden, hidden),
                tower.weights["head.attention.in_proj_weight"].chunk(3),
                tower.weights["head.attention.in_proj_bias"].chunk(3),
            )
            pooled = tower.attend("head.attention", *projected)
            return _unit(pooled + tower.mlp("head.mlp", tower.norm("head.layernorm", pooled)))

    def encode_phrases(self, phrases: Sequence[str]) -> Vectors:
        """One row for each phrase, lower-cased and padded as in the model's training."""
        ids = torch.tensor([self._tokenizer.encode(phrase.lower()).ids for phrase in phrases])
        with torch.inference_mode():
            tokens = self._token_table[ids].to(self._device, torch.float32)
            hidden = self._text.encode(tokens, only_last_token=True)
            return _unit(self._text.linear("head", self._text.norm("final_layer_norm", hidden)))


def _unit(vectors: torch.Tensor) -> Vectors:
    return np.asarray(functional.normalize(vectors[:, 0], dim=-1).cpu().numpy(), np.float32)
