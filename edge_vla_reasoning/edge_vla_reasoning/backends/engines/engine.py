"""The `Engine` protocol for running a generative model, and its request and reply types."""

import base64
import io
import re
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from typing import Any, Protocol, TypeAlias

from PIL import Image

from edge_vla_common.cancellation import CancelToken
from edge_vla_common.errors import EdgeVlaError, ErrorCode
from edge_vla_common.types.scene import Picture

POLL_S = 0.02
"""How often a waiting engine checks for cancellation. A reply ends the wait at once."""

THINKING_TOKENS = 4096
"""The token limit for a retry, after a reply was cut off during the model's reasoning."""

_REASONING_TAG = r"think|thinking|thought|reasoning"
_REASONING_START = re.compile(rf"\s*[<\[\u25c1](?:{_REASONING_TAG})[>\]\u25b7]", re.IGNORECASE)
_REASONING_END = re.compile(rf"[<\[\u25c1]/(?:{_REASONING_TAG})[>\]\u25b7]", re.IGNORECASE)
_JSON_START = re.compile(r"\s*[{\[`]")

Part: TypeAlias = str | Picture
"""A piece of a message: text, or an RGB picture."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Request:
    """One chat request. Its pictures already have sizes that the model accepts without resizing."""

    rules: str = ""  # The system prompt. It goes first, so that a server can cache it.
    image: Picture | None = None  # Goes before the question, as in Qwen's training data.
    question: str = ""
    more: tuple[Part, ...] = ()  # Further texts and pictures, after the question.
    schema: dict[str, Any] | None  # The JSON schema for constrained decoding, or None for text.
    temperature: float
    top_p: float
    max_new_tokens: int

    @property
    def parts(self) -> list[Part]:
        """The user's message, in order."""
        parts = (self.image, self.question, *self.more)
        return [part for part in parts if part is not None and len(part)]

    @property
    def pictures(self) -> list[Picture]:
        return [part for part in self.parts if not isinstance(part, str)]


def chat_prompt(processor: Any, request: Request) -> str:
    """The request in a Hugging Face processor's chat template, with a placeholder per picture."""
    content = [
        {"type": "text", "text": part} if isinstance(part, str) else {"type": "image"}
        for part in request.parts
    ]
    rules = {"role": "system", "content": [{"type": "text", "text": request.rules}]}
    messages = [*([rules] if request.rules else []), {"role": "user", "content": content}]
    return str(processor.apply_chat_template(messages, tokenize=False, add_generation_prompt=True))


def picture_url(picture: Picture) -> str:
    """The picture as a ``data:`` URL."""
    encoded = io.BytesIO()
    Image.fromarray(picture).save(encoded, "PNG", compress_level=1)
    return "data:image/png;base64," + base64.b64encode(encoded.getvalue()).decode()


def as_prompt_text(words: str) -> str:
    """The text on one line, with "<|" split so that it cannot form a chat control token."""
    return " ".join(words.split()).replace("<|", "< |")


def one_line(text: str, limit: int) -> str:
    """Untrusted text as one printable line of at most ``limit`` characters, for a message."""
    return "".join(filter(str.isprintable, " ".join(text.split())))[:limit]


class UnusableReplyError(Exception):
    """The reply is faulty, and may be retried. The message is a clause, such as "it is empty"."""


class RefusedRequestError(EdgeVlaError):
    """The server rejected the request (HTTP 400 or 422). It may accept one with fewer features."""


@dataclass(frozen=True)
class Completion:
    """A model's reply. ``prompt_tokens`` includes the image's. A count is 0 if it is not known.

    A thinking model's reasoning is in ``text``, unless the server has moved it to ``reasoning``.
    """

    text: str
    cut_off: bool = False
    prompt_tokens: int = 0
    reply_tokens: int = 0
    reasoning: str = ""

    @property
    def final_text(self) -> str:
        """The text after the reasoning's closing tag. The opening tag may be in the prompt."""
        return _REASONING_END.split(self.text)[-1].strip()

    @property
    def ends_in_reasoning(self) -> bool:
        """Whether the reply surely ended before the model had finished its reasoning."""
        final = self.final_text
        return bool(_REASONING_START.match(final) if final else self._has_closed_reasoning)

    @property
    def may_end_in_reasoning(self) -> bool:
        """Like `ends_in_reasoning`, but also for prose that is cut off before any tag."""
        is_prose = not (self._has_closed_reasoning or _JSON_START.match(self.text))
        return self.ends_in_reasoning or (self.cut_off and is_prose)

    def answer(self) -> str:
        """Return `final_text`. Raise `UnusableReplyError` if the reply is unfinished."""
        if self.may_end_in_reasoning:
            ending = "was cut off at the limit of tokens" if self.cut_off else "ends"
            raise UnusableReplyError(f"it {ending} while the model was still reasoning")
        if self.cut_off:
            raise UnusableReplyError("it was cut off at the limit of tokens")
        return self.final_text

    @property
    def _has_closed_reasoning(self) -> bool:
        return bool(self.reasoning.strip() or _REASONING_END.search(self.text))


def sendable(text: str) -> str:
    """The text without NULs and lone surrogates, which a ROS string cannot hold."""
    return text.encode(errors="replace").decode().replace("\0", "")


class Deadline:
    """Ends the wait for a model, on a cancellation or when the time is up."""

    def __init__(self, timeout_s: float, cancel: CancelToken) -> None:
        self._timeout_s = timeout_s
        self._ends_at = time.monotonic() + timeout_s
        self._cancel = cancel

    @property
    def over(self) -> bool:
        return self._cancel.cancelled or time.monotonic() > self._ends_at

    def check(self, model: str = "The model") -> None:
        """Raise the cancellation's reason or ``MODEL_TIMEOUT``, if the wait is over."""
        if self.over:
            self._cancel.raise_if_cancelled()
            raise EdgeVlaError(
                ErrorCode.MODEL_TIMEOUT,
                f"{model} did not answer within {self._timeout_s:g} s. Raise the parameter "
                "generative.timeout_s, or check that the model runs on a GPU if you have one.",
            )


class Engine(Protocol):
    """Runs a vision-language model, for one thread at a time."""

    @property
    def enforces_schema(self) -> bool:
        """Whether decoding is constrained to the request's schema."""

    def complete(self, request: Request, deadline: Deadline) -> Completion:
        """The reply, or ``MODEL_UNAVAILABLE``, ``BAD_MODEL_REPLY`` or the deadline's error."""

    def close(self) -> None:
        """Unload the model or close the connection."""


def with_room_to_think(
    first: Completion, engine: Engine, request: Request, deadline: Deadline
) -> Completion:
    """Return ``first``, or retry with more tokens if it was cut off during reasoning."""
    if first.cut_off and first.may_end_in_reasoning and request.max_new_tokens < THINKING_TOKENS:
        with suppress(RefusedRequestError):  # The server's context may be too short.
            return engine.complete(replace(request, max_new_tokens=THINKING_TOKENS), deadline)
    return first


@contextmanager
def reporting_failures(doing: str) -> Iterator[None]:
    """Turn an inference library's exception in the block into ``MODEL_UNAVAILABLE``."""
    try:
        yield
    except EdgeVlaError:
        raise
    except Exception as error:
        detail = (str(error).strip().splitlines() or [""])[0][:300]
        raise EdgeVlaError(
            ErrorCode.MODEL_UNAVAILABLE,
            f"{doing} failed ({type(error).__name__}: {detail}). Check the weights and the free "
            "memory.",
        ) from error
