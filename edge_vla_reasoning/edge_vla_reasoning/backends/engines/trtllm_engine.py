"""Runs a model in this process with TensorRT-LLM's LLM API, 1.0 or later. Not for a Jetson."""

import threading
from concurrent.futures import Future, wait
from pathlib import Path
from typing import Any

from PIL import Image
from tensorrt_llm import LLM
from tensorrt_llm._torch.models.modeling_qwen2vl import Qwen2VLModelBase
from tensorrt_llm.llmapi import KvCacheConfig
from tensorrt_llm.sampling_params import GuidedDecodingParams, SamplingParams
from transformers import AutoProcessor

from edge_vla_reasoning.backends.engines.engine import (
    POLL_S,
    Completion,
    Deadline,
    Request,
    chat_prompt,
    reporting_failures,
)

# Size the KV cache for one request. The default would take most of the GPU's memory.
_CACHE_TOKENS = 16384


class TrtllmEngine:
    """An `Engine` with constrained decoding, if the TensorRT-LLM version supports it."""

    # Vision models without this property (added in TensorRT-LLM PR 12284) crash at start-up with
    # guided decoding. In those versions, only the prompt asks for the reply's format.
    enforces_schema = hasattr(Qwen2VLModelBase, "vocab_size_padded")

    def __init__(self, folder: Path) -> None:
        with reporting_failures(f"Loading {folder} with TensorRT-LLM"):
            # Load once. TensorRT-LLM's input loader reloads per request, and runs remote code.
            self._processor = AutoProcessor.from_pretrained(
                folder, local_files_only=True, trust_remote_code=False
            )
            self._llm = LLM(
                model=str(folder),
                trust_remote_code=False,
                guided_decoding_backend="xgrammar" if self.enforces_schema else None,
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
        guided = self.enforces_schema and request.schema
        sampling = SamplingParams(
            max_tokens=request.max_new_tokens,
            temperature=request.temperature,
            top_p=request.top_p,
            guided_decoding=GuidedDecodingParams(json=request.schema) if guided else None,
        )
        inputs: dict[str, Any] = {"prompt": chat_prompt(self._processor, request)}
        if request.pictures:
            inputs["multi_modal_data"] = {"image": list(map(Image.fromarray, request.pictures))}
        return self._llm.generate_async(inputs, sampling_params=sampling)


def _wait_for(generation: Any, deadline: Deadline) -> Any:
    """Wait on another thread, since some TensorRT-LLM versions ignore ``result``'s timeout."""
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
