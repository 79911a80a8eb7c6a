"""SAM 2.1 tiny inference: encodes an image once, then draws masks for points and boxes.

SAM was trained at 1024 pixels. It runs here at 512, with the position codes of the middle of a
1024-pixel image. Codes that are stretched over the smaller image give ragged masks of parts.

The forward pass is written directly on PyTorch, since importing transformers would add 130 MB and
4 s to the perception node. A test compares its results with those of transformers.
"""

import math
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
import torch
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor
from torch.nn import functional

from edge_vla_common.errors import EdgeVlaError, ErrorCode
from edge_vla_common.geometry.transforms import FloatArray
from edge_vla_common.types.scene import Picture
from edge_vla_perception.imaging.masks import FloatImage

INPUT_PX = 512
"""The side of the square to which an image is stretched. Masks have a quarter of it."""

_TRAINED_PX = 1024
_MEAN, _DEVIATION = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
# The encoder's stages: attention heads, and each block's window in tokens. 0 is the whole image.
_STAGES = ((1, (8,)), (2, (8, 4)), (4, (4, 14, 0, 14, 0, 14, 0)), (8, (14, 7)))
_DECODER_HEADS = 8
# Larger batches take more memory, and are no faster on a CPU.
_TOKENS_PER_BATCH, _PROMPTS_PER_BATCH = 1024, 4
_MAX_USEFUL_THREADS = 8


@dataclass(frozen=True)
class Embedding:
    """An encoded image, as (1, channels, rows, columns) at strides of 4, 8 and 16 pixels."""

    fine: Tensor
    medium: Tensor
    coarse: Tensor


class Sam:
    """The image encoder and the mask decoder. They leave any GPU to the other models."""

    def __init__(self, checkpoint: Path) -> None:
        torch.set_num_threads(min(torch.get_num_threads(), _MAX_USEFUL_THREADS))
        try:
            # The file is mapped, so the layers for video are never read.
            self._weights = load_file(checkpoint)
        except (OSError, SafetensorError) as error:
            raise EdgeVlaError(
                ErrorCode.MODEL_UNAVAILABLE,
                f"Cannot load SAM from {checkpoint} ({error}). Delete its folder in the model "
                "cache, and download the model again.",
            ) from error

    def encode(self, rgb: Picture) -> Embedding:
        shrinks = rgb.shape[0] * rgb.shape[1] > INPUT_PX**2
        interpolation = cv2.INTER_AREA if shrinks else cv2.INTER_CUBIC
        square = cv2.resize(rgb, (INPUT_PX, INPUT_PX), interpolation=interpolation)
        with torch.inference_mode():
            pixels = self._tensor((square / 255 - _MEAN) / _DEVIATION).permute(2, 0, 1)[None]
            fine, medium, coarse, coarsest = (
                self._convolve(f"vision_encoder.neck.convs.{3 - index}", each.permute(0, 3, 1, 2))
                for index, each in enumerate(self._backbone(pixels))
            )
            # Add the tokens that stand for no earlier video frame, and for no mask as a prompt.
            absent = self._weights["no_memory_embedding"].flatten()
            absent = absent + self._weights["prompt_encoder.no_mask_embed.weight"][0]
            return Embedding(
                self._convolve("mask_decoder.conv_s0", fine),
                self._convolve("mask_decoder.conv_s1", medium),
                coarse + functional.interpolate(coarsest, scale_factor=2.0) + absent[:, None, None],
            )

    def decode(self, image: Embedding, prompts: FloatArray) -> tuple[FloatImage, FloatImage]:
        """Draw three nested masks for each point (n, 2), or one for each box (n, 4).

        Prompts are x and y, or left, top, right and bottom, as fractions of the image's size.

        Returns:
            The logits (n, masks, rows, columns), and the IoU that SAM expects of each (n, masks).
        """
        with torch.inference_mode():
            batches = self._tensor(prompts).split(_PROMPTS_PER_BATCH)
            logits, scores = zip(*(self._decode(image, each) for each in batches), strict=True)
            return torch.cat(logits).numpy(), torch.cat(scores).numpy()

    def _backbone(self, pixels: Tensor) -> list[Tensor]:
        """The output of each stage of the Hiera encoder, with the channels last."""
        name = "vision_encoder.backbone"
        hidden = functional.conv2d(pixels, *self._layer(f"{name}.patch_embed.projection"), 4, 3)
        side = hidden.shape[-1]
        trained_side = side * _TRAINED_PX // INPUT_PX
        codes = self._weights[f"{name}.pos_embed"]
        middle = slice((trained_side - side) // 2, (trained_side + side) // 2)
        hidden += functional.interpolate(codes, trained_side, mode="bicubic")[..., middle, middle]
        hidden += self._weights[f"{name}.pos_embed_window"].tile(side // 8, side // 8)
        hidden, outputs, index = hidden.permute(0, 2, 3, 1).contiguous(), [], 0
        for heads, windows in _STAGES:
            for window in windows:
                hidden = self._block(f"{name}.blocks.{index}", hidden, heads, window)
                index += 1
            outputs.append(hidden)
        return outputs

    def _block(self, name: str, hidden: Tensor, heads: int, window: int) -> Tensor:
        """One block of windowed attention. The first of each later stage halves the resolution."""
        pools = f"{name}.proj.weight" in self._weights
        normed = self._norm(f"{name}.layer_norm1", hidden, 1e-6)
        if pools:
            hidden = _pool(self._linear(f"{name}.proj", normed))
        window = window or normed.shape[1]
        padding = -normed.shape[1] % window
        normed = functional.pad(normed, (0, 0, 0, padding, 0, padding))
        count = normed.shape[1] // window
        tiles = normed.reshape(count, window, count, window, -1).transpose(1, 2).flatten(0, 1)

        def attend(tiles: Tensor) -> Tensor:
            query, key, value = self._linear(f"{name}.attn.qkv", tiles).chunk(3, dim=-1)
            query = _pool(query) if pools else query
            attended = _attend(heads, *(each.flatten(1, 2) for each in (query, key, value)))
            return attended.unflatten(1, query.shape[1:3])

        def update(hidden: Tensor, attended: Tensor) -> Tensor:
            hidden = hidden + self._linear(f"{name}.attn.proj", attended.contiguous())
            normed = self._norm(f"{name}.layer_norm2", hidden, 1e-6)
            widened = functional.gelu(self._linear(f"{name}.mlp.proj_in", normed))
            return hidden + self._linear(f"{name}.mlp.proj_out", widened)

        tiles = torch.cat([attend(x) for x in tiles.split(max(1, _TOKENS_PER_BATCH // window**2))])
        side, rows = hidden.shape[1], _TOKENS_PER_BATCH // hidden.shape[1]
        attended = tiles.unflatten(0, (count, count)).transpose(1, 2).flatten(2, 3).flatten(0, 1)
        batches = map(update, hidden[0].split(rows), attended[:side, :side].split(rows))
        return torch.cat(list(batches))[None]

    def _decode(self, image: Embedding, places: Tensor) -> tuple[Tensor, Tensor]:
        weights, name = self._weights, "mask_decoder"
        outputs = [weights[f"{name}.{x}.weight"] for x in ("obj_score_token", "iou_token")]
        outputs.append(weights[f"{name}.mask_tokens.weight"])
        # A point has a token of one kind, and a box's two corners have tokens of two others.
        kinds, indices = ([1], [1, 2, 3]) if places.shape[1] == 2 else ([2, 3], [0])
        marks = self._positions(places.unflatten(1, (-1, 2)))
        marks += weights["prompt_encoder.point_embed.weight"][kinds]
        padding = weights["prompt_encoder.not_a_point_embed.weight"]
        prompts = torch.stack([torch.cat([*outputs, each, padding]) for each in marks])
        tokens, pixels = self._two_way_transformer(prompts, image.coarse)

        side = image.coarse.shape[-1]
        pixels = pixels.unflatten(1, (side, side)).permute(0, 3, 1, 2)
        pixels = functional.conv_transpose2d(pixels, *self._layer(f"{name}.upscale_conv1"), 2)
        pixels = (pixels + image.medium).permute(0, 2, 3, 1)
        pixels = functional.gelu(self._norm(f"{name}.upscale_layer_norm", pixels, 1e-6))
        pixels = pixels.permute(0, 3, 1, 2)
        pixels = functional.conv_transpose2d(pixels, *self._layer(f"{name}.upscale_conv2"), 2)
        pixels = functional.gelu(pixels + image.fine)
        filters = [
            self._mlp(f"{name}.output_hypernetworks_mlps.{index}", tokens[:, 2 + index])
            for index in indices
        ]
        logits = torch.stack(filters, dim=1) @ pixels.flatten(2)
        scores = self._mlp(f"{name}.iou_prediction_head", tokens[:, 1]).sigmoid()
        return logits.unflatten(2, pixels.shape[2:]), scores[:, indices]

    def _two_way_transformer(self, prompts: Tensor, image: Tensor) -> tuple[Tensor, Tensor]:
        """Let the prompts' tokens and the image's tokens attend to each other, and return both."""
        centers = (torch.arange(image.shape[-1]) + 0.5) / image.shape[-1]
        places = self._positions(torch.cartesian_prod(centers, centers).flip(1))
        tokens, pixels = prompts, image.flatten(2).transpose(1, 2).contiguous()
        for index in (0, 1):
            name = f"mask_decoder.transformer.layers.{index}"
            query = tokens + prompts if index else tokens
            update = self._attention(f"{name}.self_attn", query, query, tokens)
            tokens = self._norm(f"{name}.layer_norm1", tokens + update if index else update)
            placed = pixels + places
            update = self._attention(
                f"{name}.cross_attn_token_to_image", tokens + prompts, placed, pixels
            )
            tokens = self._norm(f"{name}.layer_norm2", tokens + update)
            tokens = self._norm(f"{name}.layer_norm3", tokens + self._mlp(f"{name}.mlp", tokens))
            update = self._attention(
                f"{name}.cross_attn_image_to_token", placed, tokens + prompts, tokens
            )
            pixels = self._norm(f"{name}.layer_norm4", pixels + update)
        name = "mask_decoder.transformer"
        update = self._attention(
            f"{name}.final_attn_token_to_image", tokens + prompts, pixels + places, pixels
        )
        return self._norm(f"{name}.layer_norm_final_attn", tokens + update), pixels

    def _attention(self, name: str, *query_key_value: Tensor) -> Tensor:
        # The image is projected before it is repeated, while all prompts still share it.
        batch = max(map(len, query_key_value))
        projected = (
            self._linear(f"{name}.{letter}_proj", each).expand(batch, -1, -1)
            for letter, each in zip("qkv", query_key_value, strict=True)
        )
        return self._linear(f"{name}.o_proj", _attend(_DECODER_HEADS, *projected))

    def _positions(self, points: Tensor) -> Tensor:
        frequencies = self._weights["shared_image_embedding.positional_embedding"]
        angles = 2 * math.pi * (2 * points - 1) * (INPUT_PX / _TRAINED_PX) @ frequencies
        return torch.cat([angles.sin(), angles.cos()], dim=-1)

    def _mlp(self, name: str, values: Tensor) -> Tensor:
        values = self._linear(f"{name}.proj_in", values).relu()
        if f"{name}.layers.0.weight" in self._weights:
            values = self._linear(f"{name}.layers.0", values).relu()
        return self._linear(f"{name}.proj_out", values)

    def _linear(self, name: str, values: Tensor) -> Tensor:
        return functional.linear(values, *self._layer(name))

    def _convolve(self, name: str, values: Tensor) -> Tensor:
        return functional.conv2d(values, *self._layer(name))

    def _norm(self, name: str, values: Tensor, epsilon: float = 1e-5) -> Tensor:
        return functional.layer_norm(values, values.shape[-1:], *self._layer(name), epsilon)

    def _layer(self, name: str) -> tuple[Tensor, Tensor]:
        return self._weights[f"{name}.weight"], self._weights[f"{name}.bias"]

    def _tensor(self, values: FloatArray) -> Tensor:
        return torch.from_numpy(np.ascontiguousarray(values, np.float32))


def _pool(hidden: Tensor) -> Tensor:
    return functional.max_pool2d(hidden.permute(0, 3, 1, 2), 2).permute(0, 2, 3, 1)


def _attend(heads: int, *query_key_value: Tensor) -> Tensor:
    split = [each.unflatten(2, (heads, -1)).transpose(1, 2) for each in query_key_value]
    return functional.scaled_dot_product_attention(*split).transpose(1, 2).flatten(2)
