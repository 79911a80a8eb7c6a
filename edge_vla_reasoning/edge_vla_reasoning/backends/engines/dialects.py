"""Builds the body of a chat completion request for each kind of model server."""

import json
from typing import Any

from edge_vla_reasoning.backends.engines.engine import Request, picture_url
from edge_vla_reasoning.backends.profile import Dialect


def request_body(dialect: Dialect, model_name: str, request: Request) -> dict[str, Any]:
    """The JSON body, with only fields that the server knows. NVIDIA's servers reject any other."""
    content: str | list[dict[str, Any]] = [
        {"type": "text", "text": part}
        if isinstance(part, str)
        else {"type": "image_url", "image_url": {"url": picture_url(part)}}
        for part in request.parts
    ]
    if not request.pictures:  # Some servers of text-only models reject a list of parts.
        content = "\n".join(map(str, request.parts))
    rules = [{"role": "system", "content": request.rules}] if request.rules else []
    return {
        "model": model_name,
        "messages": [*rules, {"role": "user", "content": content}],
        "temperature": request.temperature,
        "top_p": request.top_p,
        "max_tokens": request.max_new_tokens,
        "stream": False,
        **(_constraint(dialect, request.schema) if request.schema else {}),
    }


def _constraint(dialect: Dialect, schema: dict[str, Any]) -> dict[str, Any]:
    """The fields that ask this kind of server to constrain decoding to a schema."""
    if dialect is Dialect.TRTLLM_SERVE:
        # Given OpenAI's format, this server takes the wrapper for the schema, and enforces nothing.
        return {"response_format": {"type": "json", "schema": schema}}
    if dialect is Dialect.EDGELLM:
        # Sent as text, because Edge-LLM sorts an object's keys, and their order matters.
        return {"guided_decoding": {"json_schema": json.dumps(schema)}}
    if dialect is Dialect.OPENAI:
        # Hosted services differ in the schemas that they take, if any.
        return {"response_format": {"type": "json_object"}}
    wrapper = {"name": "reply", "schema": schema}
    return {"response_format": {"type": "json_schema", "json_schema": wrapper}}
