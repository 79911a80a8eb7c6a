"""Sends requests to a generative model: a ``Consult`` message, or questions during a goal."""

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar

from jsonschema import Draft202012Validator, SchemaError

from edge_vla_common.cancellation import CancelToken
from edge_vla_common.errors import EdgeVlaError, ErrorCode, InputError
from edge_vla_common.types.scene import Picture, Scene
from edge_vla_reasoning.backends.engines.engine import (
    Completion,
    Deadline,
    Engine,
    Request,
    UnusableReplyError,
    sendable,
    with_room_to_think,
)
from edge_vla_reasoning.backends.generative.prompting import Prompts
from edge_vla_reasoning.backends.generative.view import View
from edge_vla_reasoning.backends.json_reply import read_json
from edge_vla_reasoning.backends.profile import Vision
from edge_vla_reasoning.parameters import GenerativeSettings
from edge_vla_reasoning.reasoner import Consultation, ModelReplyError

_Parsed = TypeVar("_Parsed")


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
    """The answer by greedy decoding, without any reasoning. An engine may ignore the schema."""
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
    deadline = Deadline(settings.time_limit_s(), cancel)
    completion = engine.complete(request, deadline)
    accepts_cut_off_reply = message.max_tokens and not message.schema
    if accepts_cut_off_reply and not completion.ends_in_reasoning:
        return sendable(completion.final_text)
    completion = with_room_to_think(completion, engine, request, deadline)
    try:
        return sendable(completion.answer())
    except UnusableReplyError as error:
        raise _bad_reply("The model's reply was unusable", str(error), completion) from None


def _bad_reply(lead: str, problem: str, completion: Completion) -> EdgeVlaError:
    remedy = "Check the model with `edge-vla doctor`"
    if completion.may_end_in_reasoning:
        remedy = "Turn its thinking off in the server, or use a model that thinks less"
    elif completion.cut_off:
        remedy = "Raise generative.max_new_tokens, or check the model with `edge-vla doctor`"
    return EdgeVlaError(ErrorCode.BAD_MODEL_REPLY, f"{lead}: {problem}. {remedy}.")


class ModelClient:
    """Asks an engine's model, and asks again after an unusable reply. It owns the engine."""

    def __init__(
        self, engine: Engine, settings: GenerativeSettings, prompts: Prompts, *, text_only: bool
    ) -> None:
        self.engine, self.settings, self.prompts = engine, settings, prompts
        self._timeout_s = settings.time_limit_s(text_only=text_only)
        self._goal: tuple[Deadline, list[str]] | None = None

    @contextmanager
    def goal(self, cancel: CancelToken) -> Iterator[list[str]]:
        """Give the block's requests one deadline, and collect their raw replies for recording.

        The replies are also attached to any `EdgeVlaError` that the block raises.
        """
        replies: list[str] = []
        self._goal = Deadline(self._timeout_s, cancel), replies
        try:
            yield replies
        except EdgeVlaError as error:
            raise ModelReplyError(error, tuple(replies)) from error
        finally:
            self._goal = None

    def ask(
        self,
        rules: str,
        image: Picture | None,
        question: str,
        schema: dict[str, Any],
        read: Callable[[str], _Parsed],
        min_tokens: int = 0,
    ) -> _Parsed:
        """Ask the model and parse its answer with ``read``. Retry on `UnusableReplyError`.

        The reply may have ``min_tokens``, even if the settings allow fewer.
        """
        settings, retry, attempts = self.settings, "", 0
        deadline, replies = self._goal or (Deadline(self._timeout_s, CancelToken()), [])
        while True:
            request = Request(
                rules=rules,
                image=image,
                question=question + retry,
                schema=schema,
                temperature=settings.temperature,
                top_p=settings.top_p,
                max_new_tokens=max(settings.max_new_tokens, min_tokens),
            )
            completion = self.engine.complete(request, deadline)
            completion = with_room_to_think(completion, self.engine, request, deadline)
            replies.append(sendable(completion.text))
            try:
                return read(completion.answer())
            except UnusableReplyError as error:
                problem, attempts = str(error), attempts + 1
            if attempts > settings.retries:
                lead = f"The model's reply was unusable (attempts: {attempts})"
                raise _bad_reply(lead, problem, completion)
            retry = f"\n{self.prompts.retry(problem)}"

    def ask_json(
        self,
        rules: str,
        image: Picture | None,
        question: str,
        schema: dict[str, Any],
        min_tokens: int = 0,
    ) -> Any:
        """The model's reply as JSON that satisfies the schema, with retries."""
        return self.ask(
            rules, image, question, schema, partial(read_json, schema=schema), min_tokens
        )

    def close(self) -> None:
        self.engine.close()


@dataclass(frozen=True)
class ModelSession:
    """A vision-language model, and the scene that it is asked about during one goal."""

    client: ModelClient
    vision: Vision
    scene: Scene

    @property
    def image(self) -> Picture:
        """The main camera's image."""
        if self.scene.image is None:
            raise InputError("The scene has no image, which a vision-language model needs.")
        return self.scene.image

    @property
    def view(self) -> View:
        return View(self.image, self.vision)
