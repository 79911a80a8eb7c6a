"""The seam between the generative reasoner and whatever runs its model."""

import base64
import io
import time
from dataclasses import dataclass
from typing import Any, Protocol, TypeAlias

from PIL import Image

from edge_vla_common.cancellation import CancelToken
from edge_vla_common.errors import EdgeVlaError, ErrorCode
from edge_vla_common.types.scene import Picture

POLL_S = 0.02
"""A reply wakes an engine at once. This bounds how late it notices a cancellation."""

Part: TypeAlias = str | Picture
"""A piece of a message: text, or an RGB picture."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Request:
    """One message. Its pictures already have sizes that the model takes as they are.

    The rules are the same from one request to the next and go first, where a server can cache
    them. The image goes before the question, as Qwen was trained, and ``more`` follows them.
    """

    rules: str = ""
    image: Picture | None = None
    question: str = ""
    more: tuple[Part, ...] = ()
    schema: dict[str, Any] | None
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
    """One line, in which nothing reads as a chat template's control token."""
    return " ".join(words.split()).replace("<|", "< |")


@dataclass(frozen=True)
class Completion:
    """What the model wrote. ``prompt_tokens`` includes the image's. A count is 0 if not known."""

    text: str
    cut_off: bool = False
    prompt_tokens: int = 0
    reply_tokens: int = 0

    @property
    def sendable_text(self) -> str:
        """The text, less what a ROS string cannot hold."""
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
        """Whether it has decoding follow the request's schema."""

    def complete(self, request: Request, deadline: Deadline) -> Completion:
        """Answer, or raise ``MODEL_UNAVAILABLE``, ``BAD_MODEL_REPLY`` or the deadline's error."""

    def close(self) -> None:
        """Release the model or the connection."""


def engine_failure(doing: str, error: BaseException) -> EdgeVlaError:
    """``MODEL_UNAVAILABLE`` for whatever an inference library raised."""
    detail = (str(error).strip().splitlines() or [""])[0][:300]
    return EdgeVlaError(
        ErrorCode.MODEL_UNAVAILABLE,
        f"{doing} failed ({type(error).__name__}: {detail}). Check the weights and the free "
        "memory.",
    )
