"""Builds the command that serves a profile's model on loopback, for ``edge-vla model serve``."""

import shlex
from dataclasses import dataclass, field
from pathlib import Path

from edge_vla_common.errors import InputError
from edge_vla_reasoning.backends.endpoint import is_loopback, origin_of
from edge_vla_reasoning.backends.profile import Dialect, ModelProfile

TRTLLM_OPTIONS = Path(__file__).parent / "engines" / "trtllm_serve.yaml"

_TEXT_TOKENS = 2816  # Context for the system prompt, the longest instruction and the reply.


@dataclass(frozen=True)
class Command:
    """A server's command line, and the variables to add to its environment."""

    arguments: tuple[str, ...]
    environment: dict[str, str] = field(default_factory=dict)

    def __str__(self) -> str:
        variables = [f"{name}={shlex.quote(value)}" for name, value in self.environment.items()]
        return " ".join([*variables, shlex.join(self.arguments)])


def serve_command(profile: ModelProfile, folder: Path | None, endpoint: str = "") -> Command:
    """The server's command line. With no ``folder`` of weights, the server downloads them."""
    server, vision = profile.server, profile.vision
    if server is None:
        raise InputError(
            f"The model '{profile.name}' runs in the reasoning node and needs no server. Give "
            "its name to --model."
        )
    if server.dialect is Dialect.OPENAI:
        raise InputError(f"The model '{profile.name}' is hosted at {server.endpoint}, not here.")
    host, port = _listening_address(profile.endpoint_for(endpoint))
    if server.dialect is Dialect.OLLAMA:
        address = f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
        return Command(("ollama", "serve"), {"OLLAMA_HOST": address, "OLLAMA_KEEP_ALIVE": "-1"})
    if vision is None:
        raise InputError(
            f"Only Ollama is started for a text model. Start the server of '{profile.name}' "
            f"yourself, at {server.endpoint}."
        )
    if not profile.weights:
        raise InputError(f"The profile '{profile.name}' names no 'weights' to serve. Add them.")

    weights, context = str(folder or profile.weights), vision.max_tokens + _TEXT_TOKENS
    options: dict[str, object] = {"--host": host, "--port": port}
    environment = {"HF_HUB_DISABLE_TELEMETRY": "1", "DO_NOT_TRACK": "1"}
    if server.dialect is Dialect.TRTLLM_SERVE:
        program = ["trtllm-serve", weights]
        options |= {
            "--backend": "pytorch",
            "--max_batch_size": 1,
            "--max_seq_len": context,
            "--extra_llm_api_options": TRTLLM_OPTIONS,
        }
    elif server.dialect is Dialect.EDGELLM:
        program = ["tensorrt-edgellm-serve", weights]
        options |= {
            "--served-model-name": server.model_name,
            "--max-input-len": context,
            "--max-kv-cache-capacity": context,
            "--max-image-tokens": vision.max_tokens,
            "--max-image-tokens-per-image": vision.max_tokens,
        }
    elif server.dialect is Dialect.VLLM:
        program = ["vllm", "serve", weights]
        options |= {
            "--served-model-name": server.model_name,
            "--max-model-len": context,
            "--max-num-seqs": 1,
            # Leave memory for the other nodes, since a Jetson's CPU and GPU share it.
            "--gpu-memory-utilization": 0.6,
            "--limit-mm-per-prompt": '{"image":1,"video":0}',
            "--mm-processor-kwargs": f'{{"max_pixels":{vision.max_tokens * vision.token_px**2}}}',
        }
        environment["VLLM_NO_USAGE_STATS"] = "1"
    else:
        program = ["llama-server"]
        options |= _gguf_options(profile, folder) | {
            "--alias": server.model_name,
            "--ctx-size": context,
            "--parallel": 1,
            "--n-gpu-layers": 99,
            "--image-min-tokens": vision.min_tokens,
            "--image-max-tokens": vision.max_tokens,
        }
    flags = [str(word) for option in options.items() for word in option]
    return Command((*program, *flags), environment)


def _listening_address(endpoint: str) -> tuple[str, int]:
    scheme, host, port = origin_of(endpoint)
    if scheme != "http" or not is_loopback(endpoint) or host in ("0.0.0.0", "::"):
        raise InputError(
            f"Models are served over plain HTTP on loopback only, so not at {endpoint}. Use an "
            "endpoint like http://127.0.0.1:8000/v1."
        )
    return "127.0.0.1" if "localhost" in host else host, port


def _gguf_options(profile: ModelProfile, folder: Path | None) -> dict[str, object]:
    if len(profile.weight_files) != 2:
        raise InputError(
            f"For llama.cpp, the 'weight_files' of '{profile.name}' must be the model and then "
            "its projector."
        )
    model, projector = profile.weight_files
    if folder is None:
        return {"--hf-repo": profile.weights, "--hf-file": model}
    return {"--model": folder / model, "--mmproj": folder / projector}
