"""The `Reasoner` protocol, through which the reasoning node uses either kind of model."""

from collections.abc import Sequence
from typing import Protocol

from edge_vla_common.cancellation import CancelToken
from edge_vla_common.errors import EdgeVlaError
from edge_vla_common.types.plan import Plan
from edge_vla_common.types.queries import Answer, Embeddings, QueryKind
from edge_vla_common.types.scene import Picture, Scene
from edge_vla_reasoning.backends.consultation import Consultation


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
