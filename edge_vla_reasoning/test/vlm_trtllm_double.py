"""Stands in for TensorRT-LLM with its 1.x names and signatures, so that a wrong call fails."""

import json
import threading
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType, SimpleNamespace


@dataclass(slots=True, kw_only=True)
class GuidedDecodingParams:
    json: object = None
    regex: str | None = None
    grammar: str | None = None
    json_object: bool = False
    structural_tag: str | None = None


@dataclass(slots=True, kw_only=True)
class SamplingParams:
    max_tokens: int = 32
    temperature: float | None = None
    top_p: float | None = None
    top_k: int | None = None
    seed: int | None = None
    guided_decoding: GuidedDecodingParams | None = None


@dataclass(slots=True, kw_only=True)
class KvCacheConfig:
    enable_block_reuse: bool = True
    max_tokens: int | None = None
    free_gpu_memory_fraction: float | None = 0.9


class Qwen2VLModelBase:
    vocab_size_padded = 151936  # Releases before PR 12284 lack it.


class RequestOutput:
    def __init__(self, prompt_tokens, text, max_tokens, stalled):
        self.prompt_token_ids = [0] * prompt_tokens
        reason = "length" if len(text) > max_tokens else "stop"
        text = text[:max_tokens]
        self.outputs = [SimpleNamespace(text=text, token_ids=[0] * len(text), finish_reason=reason)]
        self._stalled = stalled
        self._aborted = threading.Event()

    def result(self, timeout=None):
        if self._stalled:
            self._aborted.wait(60)  # Some releases ignore the timeout too.
        return self

    def abort(self):
        self._aborted.set()

    def aborted(self):
        return self._aborted.is_set()


class LLM:
    def __init__(
        self,
        model,
        *,
        trust_remote_code=False,
        guided_decoding_backend=None,
        max_batch_size=None,
        kv_cache_config=None,
    ):
        assert Path(model).is_dir()
        assert not trust_remote_code
        assert guided_decoding_backend in (None, "xgrammar", "llguidance")
        assert not guided_decoding_backend or Qwen2VLModelBase.vocab_size_padded
        assert not kv_cache_config.enable_block_reuse, "multimodal models need it off"
        self._guided = guided_decoding_backend is not None
        self.on_request = None
        self.last = None

    def generate_async(self, inputs, sampling_params=None, *, streaming=False):
        images = inputs.get("multi_modal_data", {}).get("image", [])
        assert inputs["prompt"].count("<|image_pad|>") == len(images)
        assert self._guided or not sampling_params.guided_decoding
        text = "Some words that are no JSON."
        if self._guided and sampling_params.guided_decoding:
            properties = sampling_params.guided_decoding.json["properties"]
            text = json.dumps({name: each["enum"][0] for name, each in properties.items()})
        tokens = sum(image.width * image.height // 28**2 for image in images)
        tokens += len(inputs["prompt"].split())
        self.last = RequestOutput(tokens, text, sampling_params.max_tokens, bool(self.on_request))
        if self.on_request:
            self.on_request()
        return self.last

    def shutdown(self):
        self.last = None


def modules():
    """Entries for ``sys.modules``."""
    layout = {
        "tensorrt_llm": (LLM, SamplingParams),
        "tensorrt_llm._torch.models.modeling_qwen2vl": (Qwen2VLModelBase,),
        "tensorrt_llm.llmapi": (KvCacheConfig, GuidedDecodingParams),
        "tensorrt_llm.sampling_params": (SamplingParams, GuidedDecodingParams),
    }
    built = {name: ModuleType(name) for name in layout}
    for name, members in layout.items():
        vars(built[name]).update({member.__name__: member for member in members})
    return built
