"""The seam between the reasoning node and a model."""

from collections.abc import Sequence
from typing import Protocol

from edge_vla_common.cancellation import CancelToken
from edge_vla_common.errors import EdgeVlaError
from edge_vla_common.types.plan import Plan
from edge_vla_common.types.queries import Answer, Embeddings, QueryKind
from edge_vla_common.types.scene import Picture, Scene
from edge_vla_reasoning.backends.consultation import Consultation


class ModelReplyError(EdgeVlaError):
    """A question, a refusal or a fault, with what a generative model answered on the way to it."""

    def __init__(self, cause: EdgeVlaError, model_replies: tuple[str, ...]) -> None:
        super().__init__(cause.code, cause.message)
        self.model_replies = model_replies


class Reasoner(Protocol):
    """Chooses among a scene's entities. Its methods are called by one thread at a time."""

    def prepare(self, scene: Scene, cancel: CancelToken) -> None:
        """Do ahead of time whatever work does not depend on the instruction."""

    def ground(
        self, instruction: str, scene: Scene, cancel: CancelToken, conversation_id: str = ""
    ) -> Plan:
        """Turn an instruction into at least one step.

        Raises:
            EdgeVlaError: With a question, a refusal, a fault of the model, or the token's reason.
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
        """SigLIP2's vectors of texts, and of RGB or RGBA pictures."""

    def consult(self, message: Consultation, cancel: CancelToken) -> str:
        """A generative model's reply, or ``UNSUPPORTED`` if this is none."""

    def forget(self) -> None:
        """Drop what was computed for earlier pictures and phrases."""

    def close(self) -> None:
        """Release the model."""
