"""The `Reasoner` for generative vision-language models, such as Qwen-VL.

The model says which entities fit a name (`recogniser`). By default it is the interpreter too.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial

from edge_vla_common.cancellation import CancelToken
from edge_vla_common.errors import EdgeVlaError, ErrorCode
from edge_vla_common.protocols.interpreter import Interpreter
from edge_vla_common.types.description import Description
from edge_vla_common.types.scene import Entity, Scene
from edge_vla_reasoning.backends.embedded.embedding import SiglipReasoner
from edge_vla_reasoning.backends.generative.blind_check import BlindCheck
from edge_vla_reasoning.backends.generative.consultation import ModelClient, ModelSession, consult
from edge_vla_reasoning.backends.generative.recogniser import GenerativeRecogniser
from edge_vla_reasoning.backends.profile import EmbeddedSettings, Vision
from edge_vla_reasoning.grounding.recogniser import Matches
from edge_vla_reasoning.reasoner import Consultation


class GenerativeReasoner(SiglipReasoner):
    """A `Reasoner` that asks a model, and checks every reply. It owns the client."""

    def __init__(
        self,
        client: ModelClient,
        vision: Vision,
        embedded: EmbeddedSettings,
        interpreter: Interpreter,
    ) -> None:
        """``embedded`` names the SigLIP2 model for `embed` and for checking names."""
        super().__init__(embedded, interpreter)
        self._client, self._vision = client, vision

    def prepare(self, scene: Scene, cancel: CancelToken) -> None:
        """Only note the cards. The model needs the instruction before it can process the image."""
        self._note_cards(scene)

    def consult(self, message: Consultation, cancel: CancelToken) -> str:
        return consult(message, self._client.engine, self._vision, self._client.settings, cancel)

    def close(self) -> None:
        super().close()
        self._client.close()

    @contextmanager
    def _recogniser(
        self, scene: Scene, cancel: CancelToken, *, for_query: bool
    ) -> Iterator[GenerativeRecogniser]:
        if for_query:
            cancel.raise_if_cancelled()
            self._note_cards(scene)
        session = ModelSession(self._client, self._vision, scene)
        check = partial(self._check_names, cancel, BlindCheck(session))
        with self._client.goal(cancel) as self._replies:
            yield GenerativeRecogniser(session, check, for_query=for_query)

    def _check_names(
        self,
        cancel: CancelToken,
        blind: BlindCheck,
        wanted: Description,
        chosen: Sequence[Entity],
        among: Sequence[Entity],
    ) -> Matches:
        """Check the model's choice with SigLIP2 and OCR. Without them, use ``blind``."""
        try:
            features = self._features()
        except EdgeVlaError as error:
            if error.code is not ErrorCode.MODEL_UNAVAILABLE:
                raise
            return blind.check(wanted, chosen)
        from edge_vla_reasoning.backends.embedded.entity_reader import EntityReader
        from edge_vla_reasoning.backends.embedded.name_check import check_names

        return check_names(wanted, chosen, among, EntityReader(features, cancel))
