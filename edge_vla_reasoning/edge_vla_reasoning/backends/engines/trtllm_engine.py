"""Runs a model in this process with TensorRT-LLM's LLM API, 1.0 or later. Not for a Jetson."""

import itertools
import json
import threading
from concurrent.futures import Future, wait
from pathlib import Path
from typing import Any

from tensorrt_llm import LLM
from tensorrt_llm.inputs import default_multimodal_input_loader
from tensorrt_llm.llmapi import KvCacheConfig
from tensorrt_llm.sampling_params import GuidedDecodingParams, SamplingParams

from edge_vla_reasoning.backends.engines.engine import (
    POLL_S,
    Completion,
    Deadline,
    Request,
    picture_url,
    reporting_failures,
)

# A KV cache for one request at a time. The default would take most of the GPU's memory.
_CACHE_TOKENS = 16384


class TrtllmEngine:
    """An `Engine` that constrains decoding to the request's schema, with XGrammar."""

    enforces_schema = True

    def __init__(self, folder: Path) -> None:
        self._folder = str(folder)
        with reporting_failures(f"Loading {folder} with TensorRT-LLM"):
            self._model_type = json.loads((folder / "config.json").read_bytes())["model_type"]
            self._llm = LLM(
                model=self._folder,
                guided_decoding_backend="xgrammar",
                max_batch_size=1,
                kv_cache_config=KvCacheConfig(enable_block_reuse=False, max_tokens=_CACHE_TOKENS),
            )

    def complete(self, request: Request, deadline: Deadline) -> Completion:
        deadline.check()
        with reporting_failures("Generating with TensorRT-LLM"):
            result = _wait_for(self._submit(request), deadline)
        deadline.check()
        output = result.outputs[0]
        return Completion(
            output.text,
            cut_off=output.finish_reason == "length",
            prompt_tokens=len(result.prompt_token_ids),
            reply_tokens=len(output.token_ids),
        )

    def close(self) -> None:
        self._llm.shutdown()

    def _submit(self, request: Request) -> Any:
        sampling = SamplingParams(
            max_tokens=request.max_new_tokens,
            temperature=request.temperature,
            top_p=request.top_p,
            guided_decoding=GuidedDecodingParams(json=request.schema) if request.schema else None,
        )
        return self._llm.generate_async(self._inputs(request), sampling_params=sampling)

    def _inputs(self, request: Request) -> Any:
        # TensorRT-LLM's loader builds a single user message with the pictures first. So the rules
        # go into that message, and the text marks where each picture belongs.
        several, numbers = len(request.pictures) > 1, itertools.count(1)
        lines = (
            part if isinstance(part, str) else f"(Picture {next(numbers)})" * several
            for part in (request.rules, *request.parts)
        )
        prompt = "\n".join(filter(None, lines))
        if not request.pictures:
            return self._llm.tokenizer.apply_chat_template(
                [{"role": "user", "content": prompt}], tokenize=False, add_generation_prompt=True
            )
        (inputs,) = default_multimodal_input_loader(
            tokenizer=self._llm.tokenizer,
            model_dir=self._folder,
            model_type=self._model_type,
            modality="image",
            prompts=[prompt],
            media=[picture_url(picture) for picture in request.pictures],
            image_data_format="pt",
            device="cpu",
        )
        return inputs


def _wait_for(generation: Any, deadline: Deadline) -> Any:
    """Wait on another thread, since some releases ignore the timeout of ``result``."""
    outcome: Future[Any] = Future()

    def collect() -> None:
        try:
            outcome.set_result(generation.result())
        except Exception as error:
            outcome.set_exception(error)

    threading.Thread(target=collect, name="trtllm", daemon=True).start()
    while not wait([outcome], POLL_S).done:
        if deadline.over:
            generation.abort()
            deadline.check()
    return outcome.result()
