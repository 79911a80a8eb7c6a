"""The reasoner for vision-language models. The model says which thing; code checks the rest."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

from edge_vla_common.cancellation import CancelToken
from edge_vla_common.errors import EdgeVlaError
from edge_vla_common.types import queries
from edge_vla_common.types.plan import Plan, check_instruction
from edge_vla_common.types.queries import Embeddings, QueryKind
from edge_vla_common.types.scene import NO_ENTITY, Picture, Scene
from edge_vla_reasoning.backends.consultation import Consultation, consult
from edge_vla_reasoning.backends.embedded.settings import EmbeddedSettings
from edge_vla_reasoning.backends.embedding import Embedder, load_senses
from edge_vla_reasoning.backends.engines.engine import Deadline, Engine
from edge_vla_reasoning.backends.generative.chores import AskingRecogniser, is_chore
from edge_vla_reasoning.backends.generative.grounding import Grounding, Model, WhichOneError
from edge_vla_reasoning.backends.generative.prompting import Prompts
from edge_vla_reasoning.backends.generative.query_backend import GenerativeQueryBackend
from edge_vla_reasoning.backends.generative.settings import GenerativeSettings
from edge_vla_reasoning.backends.generative.wording import Answer, Wording, read_wording
from edge_vla_reasoning.backends.profile import Vision
from edge_vla_reasoning.grounding.queries.inquiry import Inquiry
from edge_vla_reasoning.interpreters.grammar.commands import Description
from edge_vla_reasoning.interpreters.grammar.parser import parse_answer
from edge_vla_reasoning.interpreters.grammar.tokens import not_understood
from edge_vla_reasoning.reasoner import ModelReplyError
from edge_vla_reasoning.task_planning.conversations import MAX_CONVERSATIONS, Context
from edge_vla_reasoning.task_planning.dialogue import DialogueManager

_CONTEXT_LIFETIME_S = 300.0


@dataclass(frozen=True)
class _Context:
    """What a conversation left open: a question about ``said``, or else what "it" would mean."""

    said: Wording | None
    name: str
    option_ids: tuple[int, ...]
    expires_at_s: float


class GenerativeReasoner:
    """Owns an engine, and remembers what each conversation left open."""

    def __init__(
        self,
        engine: Engine,
        vision: Vision,
        settings: GenerativeSettings,
        prompts: Prompts,
        embedded: EmbeddedSettings | None = None,
    ) -> None:
        """``embedded`` names the SigLIP2 that is loaded if something is to be embedded."""
        embedded = embedded or EmbeddedSettings()
        self._embedder = Embedder(embedded.model, partial(load_senses, embedded))
        self._model = Model(engine, vision, settings, prompts)
        self._director = DialogueManager(embedded)
        self._contexts: dict[str, _Context] = {}
        read_wording("pick it up")  # Loads the grammars, for which no goal should wait.

    def prepare(self, scene: Scene, cancel: CancelToken) -> None:
        """The model can do nothing ahead: it reads the image with the instruction."""
        self._embedder.note(scene)

    def ground(
        self, instruction: str, scene: Scene, cancel: CancelToken, conversation_id: str = ""
    ) -> Plan:
        check_instruction(instruction)
        deadline = Deadline(self._model.settings.timeout_s, cancel)
        if self._director.is_expecting(instruction, conversation_id) or is_chore(instruction):
            return self._ground_chore(instruction, scene, deadline, conversation_id)
        said = self._understand(instruction, conversation_id)
        grounding = Grounding(self._model, said, scene, deadline)
        try:
            steps = grounding.steps()
        except EdgeVlaError as error:
            if isinstance(error, WhichOneError):
                self._keep(conversation_id, said, error.name, error.option_ids)
            raise ModelReplyError(error, tuple(grounding.replies)) from error
        self._keep(conversation_id, None, steps[-1].object_name, (steps[-1].object_id,))
        return Plan(steps, tuple(grounding.replies))

    def _ground_chore(
        self, instruction: str, scene: Scene, deadline: Deadline, conversation_id: str
    ) -> Plan:
        last = self._contexts.pop(conversation_id, None)
        if last and not last.said and time.monotonic() < last.expires_at_s:
            it = Context(last_object_id=last.option_ids[0])
            self._director.conversations.keep(conversation_id, it)
        sight = GenerativeQueryBackend(self._model, scene, deadline)
        try:
            recogniser = AskingRecogniser(sight)
            steps = self._director.steps(instruction, scene, recogniser, conversation_id)
        except EdgeVlaError as error:
            raise ModelReplyError(error, tuple(sight.replies)) from error
        if steps and not self._director.agendas.find(conversation_id):
            self._keep(conversation_id, None, steps[-1].object_name, (steps[-1].object_id,))
        return Plan(steps, tuple(sight.replies))

    def query(
        self,
        kind: QueryKind,
        words: str,
        scene: Scene,
        cancel: CancelToken,
        conversation_id: str = "",
    ) -> queries.Answer:
        cancel.raise_if_cancelled()
        self._embedder.note(scene)
        sight = GenerativeQueryBackend(
            self._model, scene, Deadline(self._model.settings.timeout_s, cancel)
        )
        last = self._contexts.get(conversation_id) if kind is QueryKind.ANSWER else None
        if last and time.monotonic() >= last.expires_at_s:
            last = None
        it_id = last.option_ids[0] if last and not last.said else NO_ENTITY
        try:
            answer = Inquiry(scene, sight, it_id).reply(kind, words)
        except EdgeVlaError as error:
            raise ModelReplyError(error, tuple(sight.replies)) from error
        if kind is QueryKind.ANSWER and len(answer.namings) == 1 and not (last and last.said):
            (thing,) = answer.namings
            self._keep(conversation_id, None, thing.label, (thing.entity_id,))
        return replace(answer, model_replies=tuple(sight.replies))

    def embed(
        self, texts: Sequence[str], pictures: Sequence[Picture], cancel: CancelToken
    ) -> Embeddings:
        return self._embedder.embed(texts, pictures, cancel)

    def consult(self, message: Consultation, cancel: CancelToken) -> str:
        model = self._model
        return consult(message, model.engine, model.vision, model.settings, cancel)

    def forget(self) -> None:
        """A server's own caches are out of its reach."""
        self._embedder.forget()

    def close(self) -> None:
        self._embedder.close()
        self._model.engine.close()

    def _keep(
        self, conversation_id: str, said: Wording | None, name: str, option_ids: tuple[int, ...]
    ) -> None:
        expires_at_s = time.monotonic() + _CONTEXT_LIFETIME_S
        self._contexts[conversation_id] = _Context(said, name, option_ids, expires_at_s)
        if len(self._contexts) > MAX_CONVERSATIONS:
            del self._contexts[next(iter(self._contexts))]

    def _understand(self, words: str, conversation_id: str) -> Wording:
        last = self._contexts.pop(conversation_id, None)
        if last and time.monotonic() >= last.expires_at_s:
            last = None
        if last and last.said and (meant := parse_answer(words)):
            answer = Answer(last.name, last.option_ids, words, meant)
            return replace(last.said, answers=(*last.said.answers, answer))
        said = read_wording(words)
        pronouns = [order.thing.name == "it" for order in said.orders]
        if not any(pronouns[:1]):
            return said
        if last is None or last.said or not all(pronouns):
            raise not_understood('I do not know what "it" is.')
        only_option = Description(text="it", ordinal=1)
        return replace(said, answers=(Answer("it", last.option_ids, last.name, only_option),))
