"""The agent's `Models`, for commands that run with no stack."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from edge_vla_common.cancellation import CancelToken
from edge_vla_common.errors import EdgeVlaError, ErrorCode
from edge_vla_common.types.queries import Answer, Embeddings, QueryKind
from edge_vla_common.types.request import Request
from edge_vla_common.types.scene import Picture, Scene
from edge_vla_reasoning.interpreters.request_kind import read_request
from edge_vla_reasoning.reasoner import Reasoner


class LocalModels:
    """Implements the agent's `Models` protocol with a reasoner in this process."""

    def __init__(self, reasoner: Callable[[], Reasoner]) -> None:
        self._reasoner = reasoner

    def read(self, words: str, cancel: CancelToken) -> Request:
        return read_request(words)  # Without the reasoner, since most questions need no model.

    def describe(self, scene: Scene, cancel: CancelToken) -> Answer:
        return self._reasoner().query(QueryKind.DESCRIBE, "", scene, cancel)

    def find(self, description: str, scene: Scene, cancel: CancelToken) -> Answer:
        return self._reasoner().query(QueryKind.FIND, description, scene, cancel)

    def answer(
        self, question: str, scene: Scene, cancel: CancelToken, conversation_id: str = ""
    ) -> Answer:
        return self._reasoner().query(QueryKind.ANSWER, question, scene, cancel, conversation_id)

    def embed(
        self, texts: Sequence[str], pictures: Sequence[Picture], cancel: CancelToken
    ) -> Embeddings:
        return self._reasoner().embed(texts, pictures, cancel)

    def consult(
        self,
        parts: Sequence[str | Picture],
        cancel: CancelToken,
        schema: Mapping[str, Any] | None = None,
        max_tokens: int = 64,
    ) -> str:
        raise EdgeVlaError(ErrorCode.UNSUPPORTED, "Only a running stack can consult a model.")
