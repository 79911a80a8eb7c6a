"""Sends a message of text and pictures to a generative model, for the ``Consult`` action."""

import json
from typing import Any

from jsonschema import Draft202012Validator, SchemaError

from edge_vla_common.cancellation import CancelToken
from edge_vla_common.errors import InputError
from edge_vla_reasoning.backends.engines.engine import Deadline, Engine, Request
from edge_vla_reasoning.backends.generative.settings import GenerativeSettings
from edge_vla_reasoning.backends.generative.view import View
from edge_vla_reasoning.backends.profile import Vision
from edge_vla_reasoning.reasoner import Consultation


def read_schema(text: str) -> dict[str, Any] | None:
    """Parse a JSON schema, or raise `InputError`. Empty text gives None."""
    if not text:
        return None
    try:
        schema = json.loads(text)
        Draft202012Validator.check_schema(schema)
    except (ValueError, RecursionError, SchemaError) as error:
        raise InputError(f"The schema is not valid: {str(error).splitlines()[0]}") from None
    if not isinstance(schema, dict):
        raise InputError("The schema must be a JSON object.")
    return schema


def consult(
    message: Consultation,
    engine: Engine,
    vision: Vision,
    settings: GenerativeSettings,
    cancel: CancelToken,
) -> str:
    """The model's reply by greedy decoding. Not every engine enforces the schema, so check it."""
    parts = tuple(
        part.replace("<|", "< |") if isinstance(part, str) else View(part, vision).show(part)
        for part in message.parts
    )
    request = Request(
        more=parts,
        schema=message.schema,
        temperature=0.0,
        top_p=1.0,
        max_new_tokens=message.max_tokens or settings.max_new_tokens,
    )
    return engine.complete(request, Deadline(settings.timeout_s, cancel)).sendable_text
