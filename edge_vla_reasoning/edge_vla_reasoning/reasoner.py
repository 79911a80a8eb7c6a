"""The `Reasoner` protocol, through which the reasoning node uses either kind of model."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Protocol

from edge_vla_common.cancellation import CancelToken
from edge_vla_common.errors import EdgeVlaError, InputError
from edge_vla_common.types.plan import Plan
from edge_vla_common.types.queries import Answer, Embeddings, QueryKind
from edge_vla_common.types.scene import Picture, Scene

MAX_PICTURES = 32
MAX_CHARACTERS = 20_000
MAX_TOKENS = 4096


@dataclass(frozen=True, eq=False)
class Consultation:
    """A message of texts and RGB pictures, in order. ``max_tokens`` of 0 uses the node's limit."""

    parts: Sequence[str | Picture]
    schema: dict[str, Any] | None = None
    max_tokens: int = 0

    def __post_init__(self) -> None:
        texts = [part for part in self.parts if isinstance(part, str)]
        pictures = [part for part in self.parts if not isinstance(part, str)]
        if not "".join(texts).strip():
            raise InputError("The message for the model has no text.")
        if len(pictures) > MAX_PICTURES or sum(map(len, texts)) > MAX_CHARACTERS:
            raise InputError(
                f"A message may have {MAX_PICTURES} pictures and {MAX_CHARACTERS} characters."
            )
        if any(each.ndim != 3 or each.shape[2] != 3 or not each.size for each in pictures):
            raise InputError("The model takes RGB pictures of at least one pixel.")
        if not 0 <= self.max_tokens <= MAX_TOKENS:
            raise InputError(f"A reply may have at most {MAX_TOKENS} tokens.")


class ModelReplyError(EdgeVlaError):
    """Another error, together with the replies that a generative model gave before it."""

    def __init__(self, cause: EdgeVlaError, model_replies: tuple[str, ...]) -> None:
        super().__init__(cause.code, cause.message)
        self.model_replies = model_replies


class Reasoner(Protocol):
    """Serves the node's actions with one model. It is called by one thread at a time."""

    def prepare(self, scene: Scene, cancel: CancelToken) -> None:
        """Compute in advance whatever does not depend on the instruction."""

    def ground(
        self, instruction: str, scene: Scene, cancel: CancelToken, conversation_id: str = ""
    ) -> Plan:
        """Turn an instruction into a plan.

        If ``conversation_id`` is a step's ``resume_id``, the plan has the steps that remain, if
        any.

        Raises:
            EdgeVlaError: For a question, a refusal, a fault of the model, or a cancellation.
        """

    def query(
        self,
        kind: QueryKind,
        words: str,
        scene: Scene,
        cancel: CancelToken,
        conversation_id: str = "",
    ) -> Answer:
        """Describe the scene, find what fits the words, or answer them as a question."""

    def embed(
        self, texts: Sequence[str], pictures: Sequence[Picture], cancel: CancelToken
    ) -> Embeddings:
        """SigLIP2's embeddings of texts, and of RGB or RGBA pictures."""

    def consult(self, message: Consultation, cancel: CancelToken) -> str:
        """A generative model's reply to a message. Any other model raises ``UNSUPPORTED``."""

    def forget(self) -> None:
        """Empty the caches of pictures and phrases."""

    def close(self) -> None:
        """Release the model."""
