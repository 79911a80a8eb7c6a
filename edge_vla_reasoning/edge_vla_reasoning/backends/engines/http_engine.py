"""The `Engine` for a model server with an OpenAI-compatible chat completions API."""

import asyncio
import json
import os
import threading
from concurrent.futures import wait
from typing import Any

import httpx

from edge_vla_common.errors import ConfigurationError, EdgeVlaError, ErrorCode
from edge_vla_reasoning.backends.endpoint import API_KEY_VARIABLE, is_loopback, origin_of
from edge_vla_reasoning.backends.engines.engine import (
    POLL_S,
    Completion,
    Deadline,
    RefusedRequestError,
    Request,
    one_line,
    picture_url,
)
from edge_vla_reasoning.backends.profile import Dialect, Server

MAX_RESPONSE_BYTES = 1024 * 1024

_REASONING_PARTS = ("thinking", "reasoning")
_CONNECT_S = 5.0
_CLOSE_S = 2.0
_KEEP_CONNECTION_S = 600.0


class HttpEngine:
    """An HTTP client that keeps its connection alive between requests.

    Requests run on a private event loop, so that one can be cancelled at any point. That closes its
    connection, so a late reply is never mistaken for the reply to the next request.
    """

    def __init__(self, server: Server, endpoint: str) -> None:
        self._dialect = server.dialect
        self.model_name = server.model_name
        self._endpoint = endpoint
        # Send a profile's API key only to that profile's host, never to an overriding endpoint.
        uses_profile_key = server.api_key_variable and origin_of(endpoint) == origin_of(
            server.endpoint
        )
        self._key_variable = server.api_key_variable if uses_profile_key else API_KEY_VARIABLE
        self._key = os.environ.get(self._key_variable, "").strip()
        if uses_profile_key and not self._key:
            raise ConfigurationError(
                f"The model at {endpoint} needs an API key. Put it in {self._key_variable}."
            )
        if not (self._key.isascii() and self._key.isprintable()):
            raise ConfigurationError(f"{self._key_variable} holds characters that no API key has.")
        try:
            self._client = httpx.AsyncClient(
                headers={"Authorization": f"Bearer {self._key}"} if self._key else {},
                timeout=httpx.Timeout(None, connect=_CONNECT_S),
                limits=httpx.Limits(max_connections=4, keepalive_expiry=_KEEP_CONNECTION_S),
                follow_redirects=False,
                trust_env=not is_loopback(endpoint),
            )
        except (ValueError, OSError, httpx.InvalidURL) as error:
            raise ConfigurationError(
                f"Cannot set up a connection to {endpoint} ({type(error).__name__}). Check the "
                "proxy and certificate variables of the environment."
            ) from None
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, name="http", daemon=True)
        self._thread.start()

    @property
    def enforces_schema(self) -> bool:
        return self._dialect is not Dialect.OPENAI

    def complete(self, request: Request, deadline: Deadline) -> Completion:
        status, data = self._chat(request, deadline)
        advice = ""
        if status == httpx.codes.NOT_FOUND and (offered := self.offered_models(deadline)):
            # A server may list the model under a variant name, with a publisher, folder or "-AWQ".
            base_name = self.model_name.rpartition("/")[2].lower()
            matches = [name for name in offered if base_name in name.lower()]
            if len(matches) == 1 and self.model_name not in offered:
                self.model_name = matches[0]
                status, data = self._chat(request, deadline)
            else:
                advice = f"It offers {self._quote(', '.join(offered))}: use a profile for that."
        if status != httpx.codes.OK:
            said = self._quote(data.decode(errors="replace"))
            error = self._unavailable(
                f"answered HTTP {status}{f' ({said})' if said else ''}. "
                + (advice or self._advice(status))
            )
            if status in (httpx.codes.BAD_REQUEST, httpx.codes.UNPROCESSABLE_ENTITY):
                raise RefusedRequestError(error.code, error.message)
            raise error
        return self._completion(data)

    def close(self) -> None:
        if self._loop.is_closed():
            return
        wait([asyncio.run_coroutine_threadsafe(self._client.aclose(), self._loop)], _CLOSE_S)
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join(_CLOSE_S)
        if not self._thread.is_alive():
            self._loop.close()

    def _chat(self, request: Request, deadline: Deadline) -> tuple[int, bytes]:
        body = request_body(self._dialect, self.model_name, request)
        return self._call("chat/completions", body, deadline)

    def offered_models(self, deadline: Deadline) -> list[str]:
        """The model names that the server lists. Empty if it provides no list."""
        try:
            listing = json.loads(self._call("models", None, deadline)[1])
            return [str(model["id"]) for model in listing["data"]]
        except (EdgeVlaError, ValueError, LookupError, TypeError, RecursionError):
            deadline.check(f"The model at {self._endpoint}")
            return []

    def _call(self, route: str, body: Any, deadline: Deadline) -> tuple[int, bytes]:
        model = f"The model at {self._endpoint}"
        deadline.check(model)
        call = asyncio.run_coroutine_threadsafe(self._send(route, body), self._loop)
        try:
            while not wait([call], POLL_S).done:
                deadline.check(model)
            deadline.check(model)
            return call.result()
        except (httpx.HTTPError, httpx.InvalidURL, OSError, UnicodeError) as error:
            cause = self._quote(str(error)) or type(error).__name__
            raise self._unavailable(
                f"cannot be reached ({cause}). Start it, as with `edge-vla model serve`, or "
                "correct the endpoint."
            ) from None
        finally:
            call.cancel()

    async def _send(self, route: str, body: Any) -> tuple[int, bytes]:
        try:
            return await self._exchange(route, body)
        except (httpx.RemoteProtocolError, httpx.ReadError, httpx.WriteError):
            # The server may have closed the idle connection just as the request was sent.
            return await self._exchange(route, body)

    async def _exchange(self, route: str, body: Any) -> tuple[int, bytes]:
        method, data = "GET" if body is None else "POST", b""
        async with self._client.stream(method, f"{self._endpoint}/{route}", json=body) as response:
            async for chunk in response.aiter_bytes():
                data += chunk
                if len(data) > MAX_RESPONSE_BYTES:
                    raise self._bad_response(f"over {MAX_RESPONSE_BYTES >> 20} MB")
            return response.status_code, data

    def _completion(self, data: bytes) -> Completion:
        try:
            response = json.loads(data)
            choice = response["choices"][0]
            message = dict(choice["message"])
            reasoning = str(message.get("reasoning_content") or message.get("reasoning") or "")
            text = (message.get("content") if reasoning else message["content"]) or ""
            if not isinstance(text, str):
                thoughts = [part for part in text if dict(part).get("type") in _REASONING_PARTS]
                reasoning += "".join(map(str, thoughts))
                text = "".join(part["text"] for part in text if part not in thoughts)
        except (ValueError, LookupError, TypeError, RecursionError):
            said = self._quote(data.decode(errors="replace"))
            raise self._bad_response(f"no chat completion ({said})") from None
        usage = response.get("usage")
        counts = usage.items() if isinstance(usage, dict) else ()
        tokens = {name: count for name, count in counts if isinstance(count, int)}
        return Completion(
            text,
            cut_off=choice.get("finish_reason") == "length",
            prompt_tokens=tokens.get("prompt_tokens", 0),
            reply_tokens=tokens.get("completion_tokens", 0),
            reasoning=reasoning,
        )

    def _advice(self, status: int) -> str:
        if status in (httpx.codes.UNAUTHORIZED, httpx.codes.FORBIDDEN):
            return f"Put a valid API key in {self._key_variable}."
        if status in (httpx.codes.TOO_MANY_REQUESTS, httpx.codes.SERVICE_UNAVAILABLE):
            return "It is busy or still loading. Try again."
        if status == httpx.codes.NOT_FOUND:
            return f"Check the endpoint, and that it serves {self.model_name}."
        if status < httpx.codes.BAD_REQUEST:
            return "Redirections are not followed: give the final address as the endpoint."
        if status < httpx.codes.INTERNAL_SERVER_ERROR:
            return f"Check that it is the kind of server in the profile, {self._dialect.value}."
        return "See the server's log."

    def _quote(self, text: str) -> str:
        """Text from the server as one short line, without the API key, which some servers echo."""
        if self._key:
            text = text.replace(self._key, "***").replace(json.dumps(self._key)[1:-1], "***")
        return one_line(text, 200)

    def _unavailable(self, problem: str) -> EdgeVlaError:
        return EdgeVlaError(
            ErrorCode.MODEL_UNAVAILABLE, f"The model server at {self._endpoint} {problem}"
        )

    def _bad_response(self, what: str) -> EdgeVlaError:
        return EdgeVlaError(
            ErrorCode.BAD_MODEL_REPLY,
            f"The response from {self._endpoint} is {what}. Check that it is a model server.",
        )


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
        # This server would treat OpenAI's wrapper object as the schema, and enforce nothing.
        return {"response_format": {"type": "json", "schema": schema}}
    if dialect is Dialect.EDGELLM:
        # Sent as text, because Edge-LLM sorts an object's keys, and their order matters.
        return {"guided_decoding": {"json_schema": json.dumps(schema)}}
    if dialect is Dialect.OPENAI:
        # Ask only for JSON, because hosted services differ in their support for schemas.
        return {"response_format": {"type": "json_object"}}
    wrapper = {"name": "reply", "schema": schema}
    # Ollama's decoding allows 22 blank tokens after the JSON, which can double a reply's time.
    stop = {"stop": ["\n\n\t"]} if dialect is Dialect.OLLAMA else {}
    return {"response_format": {"type": "json_schema", "json_schema": wrapper}, **stop}
