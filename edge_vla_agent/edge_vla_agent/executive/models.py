"""What reasoning's models do for skills, apart from grounding."""

from collections.abc import Mapping, Sequence
from typing import Any, Protocol

from edge_vla_common.cancellation import CancelToken
from edge_vla_common.types.queries import Answer, Embeddings
from edge_vla_common.types.scene import Picture, Scene


class Models(Protocol):
    """Each call blocks, and raises `EdgeVlaError` on failure."""

    def describe(self, scene: Scene, cancel: CancelToken) -> Answer:
        """A name for every entity."""

    def find(self, description: str, scene: Scene, cancel: CancelToken) -> Answer:
        """The entities that fit a description, which may be none."""

    def answer(
        self, question: str, scene: Scene, cancel: CancelToken, conversation_id: str = ""
    ) -> Answer:
        """The answer to a question about the scene, and the entities that it rests on."""

    def embed(
        self, texts: Sequence[str], pictures: Sequence[Picture], cancel: CancelToken
    ) -> Embeddings:
        """Vectors of texts, and of RGB or RGBA pictures."""

    def consult(
        self,
        parts: Sequence[str | Picture],
        cancel: CancelToken,
        schema: Mapping[str, Any] | None = None,
        max_tokens: int = 64,
    ) -> str:
        """A generative model's reply to text and RGB pictures. ``UNSUPPORTED`` if there is none."""
