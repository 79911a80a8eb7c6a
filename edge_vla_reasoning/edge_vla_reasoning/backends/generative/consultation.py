"""Sends requests to a generative model: a ``Consult`` message, or questions about a scene."""

import json
from dataclasses import dataclass, field
from typing import Any

from jsonschema import Draft202012Validator, SchemaError

from edge_vla_common.cancellation import CancelToken
from edge_vla_common.errors import InputError
from edge_vla_common.types.scene import Picture, Scene
from edge_vla_reasoning.backends.engines.engine import Completion, Deadline, Engine, Request
from edge_vla_reasoning.backends.generative.view import View
from edge_vla_reasoning.backends.profile import Vision
from edge_vla_reasoning.parameters import GenerativeSettings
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


@dataclass(frozen=True)
class ModelSession:
    """Asks a model about one scene. ``replies`` collects all that it wrote, for the records."""

    engine: Engine
    vision: Vision
    settings: GenerativeSettings
    scene: Scene
    deadline: Deadline
    replies: list[str] = field(default_factory=list)

    @property
    def image(self) -> Picture:
        """The main camera's image."""
        if self.scene.image is None:
            raise InputError("The scene has no image, which a vision-language model needs.")
        return self.scene.image

    @property
    def view(self) -> View:
        return View(self.image, self.vision)

    def ask(
        self, rules: str, image: Picture, question: str, schema: dict[str, Any], min_tokens: int = 0
    ) -> Completion:
        """Send one request. The reply may have ``min_tokens``, even if the settings allow fewer."""
        request = Request(
            rules=rules,
            image=image,
            question=question,
            schema=schema,
            temperature=self.settings.temperature,
            top_p=self.settings.top_p,
            max_new_tokens=max(self.settings.max_new_tokens, min_tokens),
        )
        completion = self.engine.complete(request, self.deadline)
        self.replies.append(completion.sendable_text)
        return completion
