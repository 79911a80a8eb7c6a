"""The protocol through which skills query the reasoning node's vision and language models."""

from collections.abc import Mapping, Sequence
from typing import Any, Protocol

from edge_vla_common.cancellation import CancelToken
from edge_vla_common.types.queries import Answer, Embeddings
from edge_vla_common.types.scene import Picture, Scene


class Models(Protocol):
    """Model queries other than grounding. Each blocks, and raises `EdgeVlaError` on failure."""

    def describe(self, scene: Scene, cancel: CancelToken) -> Answer:
        """Label every entity in the scene."""

    def find(self, description: str, scene: Scene, cancel: CancelToken) -> Answer:
        """The entities that fit a description, which may be none."""

    def answer(
        self, question: str, scene: Scene, cancel: CancelToken, conversation_id: str = ""
    ) -> Answer:
        """Answer a question about the scene, and list the entities that the answer is about."""

    def embed(
        self, texts: Sequence[str], pictures: Sequence[Picture], cancel: CancelToken
    ) -> Embeddings:
        """Embed texts, and RGB or RGBA pictures, as unit vectors in one space."""

    def consult(
        self,
        parts: Sequence[str | Picture],
        cancel: CancelToken,
        schema: Mapping[str, Any] | None = None,
        max_tokens: int = 64,
    ) -> str:
        """Prompt the generative model with text and RGB pictures, or raise ``UNSUPPORTED``."""
