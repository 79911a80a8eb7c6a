"""The seam between the generative reasoner and whatever runs its model."""

import base64
import io
import time
from dataclasses import dataclass
from typing import Any, Protocol

from PIL import Image

from edge_vla_common.cancellation import CancelToken
from edge_vla_common.errors import EdgeVlaError, ErrorCode
from edge_vla_common.scene import Picture

POLL_S = 0.02
"""A reply wakes an engine at once. This bounds how late it notices a cancellation."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Request:
    """One question about one image, which already has a size that the model takes as it is.

    The rules are the same from one request to the next and go first, where a server can cache
    them. The image goes before the question, as Qwen was trained.
    """

    rules: str
    image: Picture
    question: str
    schema: dict[str, Any]
    temperature: float
    top_p: float
    max_new_tokens: int

    def image_url(self) -> str:
        """The image as a ``data:`` URL."""
        encoded = io.BytesIO()
        Image.fromarray(self.image).save(encoded, "PNG", compress_level=1)
        return "data:image/png;base64," + base64.b64encode(encoded.getvalue()).decode()


@dataclass(frozen=True)
class Completion:
    """What the model wrote. ``prompt_tokens`` includes the image's. A count is 0 if not known."""

    text: str
    cut_off: bool = False
    prompt_tokens: int = 0
    reply_tokens: int = 0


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
