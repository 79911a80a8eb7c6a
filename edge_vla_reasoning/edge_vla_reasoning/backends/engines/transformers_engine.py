"""Runs a model in this process with transformers: FP16 on a GPU, FP32 on a CPU."""

import gc
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import torch
from PIL import Image
from transformers import AutoModelForImageTextToText, AutoProcessor

from edge_vla_reasoning.backends.engines.engine import (
    Completion,
    Deadline,
    Request,
    chat_prompt,
    reporting_failures,
)


class TransformersEngine:
    """An `Engine` with no constrained decoding, so only the prompt keeps replies in format."""

    enforces_schema = False

    def __init__(self, folder: Path) -> None:
        on_gpu = torch.cuda.is_available()
        with reporting_failures(f"Loading {folder} with transformers"):
            self._processor = AutoProcessor.from_pretrained(folder, local_files_only=True)
            # Disable tiling, which would multiply the tokens. Pictures are already resized.
            if hasattr(self._processor.image_processor, "do_image_splitting"):
                self._processor.image_processor.do_image_splitting = False
            self._model = AutoModelForImageTextToText.from_pretrained(
                folder, local_files_only=True, dtype=torch.float16 if on_gpu else torch.float32
            ).to("cuda" if on_gpu else "cpu")

    def complete(self, request: Request, deadline: Deadline) -> Completion:
        deadline.check()
        # Check the deadline before each layer, since a forward pass can take a minute on a CPU.
        with reporting_failures("Generating with transformers"), ExitStack() as hooks:
            for stack in self._model.modules():
                for layer in stack if isinstance(stack, torch.nn.ModuleList) else ():
                    hooks.enter_context(
                        layer.register_forward_pre_hook(lambda *_: deadline.check())
                    )
            completion = self._generate(request)
        deadline.check()
        return completion

    def close(self) -> None:
        self._model = self._processor = None
        gc.collect()
        torch.cuda.empty_cache()

    def _generate(self, request: Request) -> Completion:
        prompt = chat_prompt(self._processor, request)
        images = [Image.fromarray(picture) for picture in request.pictures]
        inputs = self._processor(text=[prompt], images=images or None, return_tensors="pt").to(
            self._model.device
        )
        sampling: dict[str, Any] = {"do_sample": request.temperature > 0}
        if request.temperature > 0:
            # A top_k of 0 lifts any limit in the checkpoint's own generation settings.
            sampling.update(temperature=request.temperature, top_p=request.top_p, top_k=0)
        with torch.inference_mode():
            output = self._model.generate(
                **inputs, max_new_tokens=request.max_new_tokens, num_beams=1, **sampling
            )
        prompt_tokens = int(inputs["input_ids"].shape[1])
        reply = output[0, prompt_tokens:]
        return Completion(
            self._processor.decode(reply, skip_special_tokens=True),
            cut_off=len(reply) >= request.max_new_tokens,
            prompt_tokens=prompt_tokens,
            reply_tokens=len(reply),
        )
