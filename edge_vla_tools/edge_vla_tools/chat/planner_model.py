"""The client of the chat's planner: a language model behind an OpenAI-compatible server."""

import contextlib
from typing import Any

from edge_vla_common.cancellation import CancelToken
from edge_vla_common.errors import EdgeVlaError, ErrorCode, InputError
from edge_vla_reasoning.backends.endpoint import check_endpoint
from edge_vla_reasoning.backends.engines.engine import (
    Completion,
    Deadline,
    RefusedRequestError,
    Request,
    with_room_to_think,
)
from edge_vla_reasoning.backends.engines.http_engine import HttpEngine
from edge_vla_reasoning.backends.profile import Dialect, Server, load_model_profile, profile_names

_MAX_REPLY_TOKENS = 768
_UNSPECIFIED_MODEL = "default"


def choose_server(endpoint: str, model: str) -> Server:
    """Choose the server. ``model`` is a model profile, or a model's name at ``endpoint``."""
    if model in profile_names() or model.endswith((".yaml", ".yml")):
        profile = load_model_profile(model)
        if profile.server is None:
            raise InputError(
                f"The model '{profile.name}' runs in process, and a planner needs a server. Give "
                "--endpoint with a served model, or neither option."
            )
        return profile.server.model_copy(update={"endpoint": profile.endpoint_for(endpoint)})
    if not endpoint:
        raise InputError(f"Give the --endpoint that serves {model!r:.80}.")
    return Server(
        dialect=Dialect.VLLM,
        endpoint=check_endpoint(endpoint),
        model_name=model or _UNSPECIFIED_MODEL,
    )


class PlannerModel:
    """Queries the model with greedy decoding, constrained by a JSON schema if the server can."""

    def __init__(self, server: Server, timeout_s: float) -> None:
        self._engine = HttpEngine(server, server.endpoint)
        self._endpoint, self._timeout_s = server.endpoint, timeout_s
        self._needs_model_name = server.model_name == _UNSPECIFIED_MODEL
        self._supports_schema = True

    def complete(self, rules: str, message: str, schema: dict[str, Any]) -> Completion:
        deadline = Deadline(self._timeout_s, CancelToken())

        def ask(schema: dict[str, Any] | None) -> Completion:
            request = Request(
                rules=rules,
                question=message,
                schema=schema,
                temperature=0.0,
                top_p=1.0,
                max_new_tokens=_MAX_REPLY_TOKENS,
            )
            first_completion = self._engine.complete(request, deadline)
            return with_room_to_think(first_completion, self._engine, request, deadline)

        try:
            self._discover_model_name(deadline)
            if self._supports_schema:
                with contextlib.suppress(RefusedRequestError):
                    return ask(schema)
            completion = ask(None)
        except EdgeVlaError as error:
            if error.code is not ErrorCode.MODEL_TIMEOUT:
                raise
            raise EdgeVlaError(
                error.code,
                f"The planner at {self._endpoint} did not answer within {self._timeout_s:g} s. "
                "Raise --timeout, or offer it fewer --skills.",
            ) from None
        self._supports_schema = False
        return completion

    def close(self) -> None:
        self._engine.close()

    def _discover_model_name(self, deadline: Deadline) -> None:
        offered = self._engine.offered_models(deadline) if self._needs_model_name else []
        if len(offered) > 1:
            raise InputError(
                f"The server offers several models: {', '.join(offered)!r:.300}. Choose one with "
                "--model."
            )
        if offered:
            self._engine.model_name, self._needs_model_name = offered[0], False
