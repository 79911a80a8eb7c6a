"""The reasoner for vision-language models. The model says which thing; code checks the rest."""

import time
from dataclasses import dataclass, replace

from edge_vla_common.cancellation import CancelToken
from edge_vla_common.errors import EdgeVlaError
from edge_vla_common.plan import Plan, check_instruction
from edge_vla_common.scene import Scene
from edge_vla_reasoning.engines.engine import Deadline, Engine
from edge_vla_reasoning.generative.grounding import Grounding, Model, WhichOneError
from edge_vla_reasoning.generative.prompting import Prompts
from edge_vla_reasoning.generative.settings import GenerativeSettings
from edge_vla_reasoning.generative.wording import Answer, Wording, read_wording
from edge_vla_reasoning.language.parser import parse_answer
from edge_vla_reasoning.profile import Vision
from edge_vla_reasoning.reasoner import ModelReplyError

_QUESTION_LIFETIME_S = 300.0
_MAX_OPEN_QUESTIONS = 64


@dataclass(frozen=True)
class _Question:
    said: Wording
    name: str
    option_ids: tuple[int, ...]
    expires_at_s: float


class GenerativeReasoner:
    """Owns an engine, and remembers each conversation's open question."""

    def __init__(
        self, engine: Engine, vision: Vision, settings: GenerativeSettings, prompts: Prompts
    ) -> None:
        self._model = Model(engine, vision, settings, prompts)
        self._questions: dict[str, _Question] = {}
        read_wording("pick it up")  # Loads the grammars, for which no goal should wait.

    def prepare(self, scene: Scene, cancel: CancelToken) -> None:
        """Nothing can be done ahead: the model reads the image with the instruction."""

    def ground(
        self, instruction: str, scene: Scene, cancel: CancelToken, conversation_id: str = ""
    ) -> Plan:
        check_instruction(instruction)
        said = self._understand(instruction, conversation_id)
        deadline = Deadline(self._model.settings.timeout_s, cancel)
        grounding = Grounding(self._model, said, scene, deadline)
        try:
            return Plan(grounding.steps(), tuple(grounding.replies))
        except EdgeVlaError as error:
            if isinstance(error, WhichOneError):
                self._questions[conversation_id] = _Question(
                    said, error.name, error.option_ids, time.monotonic() + _QUESTION_LIFETIME_S
                )
                if len(self._questions) > _MAX_OPEN_QUESTIONS:
                    del self._questions[next(iter(self._questions))]
            raise ModelReplyError(error, tuple(grounding.replies)) from error

    def forget(self) -> None:
        """It keeps nothing of a picture or a phrase. A server's own caches are out of its reach."""

    def close(self) -> None:
        self._model.engine.close()

    def _understand(self, words: str, conversation_id: str) -> Wording:
        asked = self._questions.pop(conversation_id, None)
        if asked and time.monotonic() < asked.expires_at_s and (meant := parse_answer(words)):
            answer = Answer(asked.name, asked.option_ids, words, meant)
            return replace(asked.said, answers=(*asked.said.answers, answer))
        return read_wording(words)
