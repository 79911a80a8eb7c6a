"""The seam between the reasoning node and a model."""

from typing import Protocol

from edge_vla_common.cancellation import CancelToken
from edge_vla_common.errors import EdgeVlaError
from edge_vla_common.plan import Plan
from edge_vla_common.scene import Scene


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

    def forget(self) -> None:
        """Drop what was computed for earlier pictures and phrases."""

    def close(self) -> None:
        """Release the model."""
