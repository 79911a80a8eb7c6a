"""The `Engine` protocol, for whatever runs a generative model, with its requests and replies."""

import base64
import io
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Protocol, TypeAlias

from PIL import Image

from edge_vla_common.cancellation import CancelToken
from edge_vla_common.errors import EdgeVlaError, ErrorCode
from edge_vla_common.types.scene import Picture

POLL_S = 0.02
"""How often a waiting engine checks for cancellation. A reply ends the wait at once."""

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


def picture_url(picture: Picture) -> str:
    """The picture as a ``data:`` URL."""
    encoded = io.BytesIO()
    Image.fromarray(picture).save(encoded, "PNG", compress_level=1)
    return "data:image/png;base64," + base64.b64encode(encoded.getvalue()).decode()


def as_prompt_text(words: str) -> str:
    """The words on one line, with anything like a chat template's control token broken up."""
    return " ".join(words.split()).replace("<|", "< |")


def one_line(text: str, limit: int) -> str:
    """Untrusted text as one printable line of at most ``limit`` characters, for a message."""
    return "".join(filter(str.isprintable, " ".join(text.split())))[:limit]


@dataclass(frozen=True)
class Completion:
    """A model's reply. ``prompt_tokens`` includes the image's. A count is 0 if it is not known."""

    text: str
    cut_off: bool = False
    prompt_tokens: int = 0
    reply_tokens: int = 0

    @property
    def sendable_text(self) -> str:
        """The text without NULs and lone surrogates, which a ROS string cannot hold."""
        return self.text.encode(errors="replace").decode().replace("\0", "")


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
                f"{model} did not answer within {self._timeout_s:g} s. Check that it runs on the "
                "GPU, or raise the parameter generative.timeout_s.",
            )


class Engine(Protocol):
    """Runs a vision-language model, for one thread at a time."""

    @property
    def enforces_schema(self) -> bool:
        """Whether decoding is constrained to the request's schema."""

    def complete(self, request: Request, deadline: Deadline) -> Completion:
        """The reply, or ``MODEL_UNAVAILABLE``, ``BAD_MODEL_REPLY`` or the deadline's error."""

    def close(self) -> None:
        """Release the model or the connection."""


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
