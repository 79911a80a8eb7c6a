"""The `Reasoner` for a text-only model, which reads words while the embedded model recognises."""

from collections.abc import Iterator
from contextlib import contextmanager

from edge_vla_common.cancellation import CancelToken
from edge_vla_common.protocols.interpreter import Interpreter
from edge_vla_common.types.scene import Scene
from edge_vla_reasoning.backends.embedded.reasoner import EmbeddedReasoner
from edge_vla_reasoning.backends.embedded.recogniser import EmbeddedRecogniser
from edge_vla_reasoning.backends.generative.consultation import ModelClient
from edge_vla_reasoning.backends.profile import EmbeddedSettings


class TextModelReasoner(EmbeddedReasoner):
    """Gives the interpreter's requests the goal's deadline. It owns the client."""

    def __init__(
        self, client: ModelClient, settings: EmbeddedSettings, interpreter: Interpreter
    ) -> None:
        super().__init__(settings, interpreter)
        self._client = client

    def close(self) -> None:
        super().close()
        self._client.close()

    @contextmanager
    def _recogniser(
        self, scene: Scene, cancel: CancelToken, *, for_query: bool
    ) -> Iterator[EmbeddedRecogniser]:
        with (
            super()._recogniser(scene, cancel, for_query=for_query) as recogniser,
            self._client.goal(cancel) as self._replies,
        ):
            yield recogniser
