"""The `Reasoner` for generative vision-language models, such as Qwen-VL.

For a simple move, the model reads the instruction and points at the entities (`pointing`). For a
multi-step task or a query, it only says which entities fit a name (`recogniser`).
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial

from edge_vla_common.cancellation import CancelToken
from edge_vla_common.errors import EdgeVlaError, ErrorCode
from edge_vla_common.protocols.interpreter import Interpreter
from edge_vla_common.types.description import Description
from edge_vla_common.types.plan import Step
from edge_vla_common.types.scene import Entity, Scene
from edge_vla_common.types.task import TaskSpec
from edge_vla_reasoning.backends.embedded.embedding import SiglipReasoner
from edge_vla_reasoning.backends.engines.engine import Deadline, Engine
from edge_vla_reasoning.backends.generative.blind_check import BlindCheck
from edge_vla_reasoning.backends.generative.consultation import ModelSession, consult
from edge_vla_reasoning.backends.generative.moves import Clarification, Expectations
from edge_vla_reasoning.backends.generative.pointing import (
    ModelPointer,
    PointingQuestion,
    expectations_for,
    needs_task_planner,
)
from edge_vla_reasoning.backends.generative.prompting import Prompts
from edge_vla_reasoning.backends.generative.recogniser import GenerativeRecogniser
from edge_vla_reasoning.backends.profile import EmbeddedSettings, Vision
from edge_vla_reasoning.conversations import DialogueState
from edge_vla_reasoning.grounding.recogniser import Matches
from edge_vla_reasoning.parameters import GenerativeSettings
from edge_vla_reasoning.reasoner import Consultation, ModelReplyError
from edge_vla_reasoning.task_planning.planner import TaskPlanner


class GenerativeReasoner(SiglipReasoner):
    """A `Reasoner` that asks an engine's model, and checks every reply. It owns the engine."""

    def __init__(
        self,
        engine: Engine,
        vision: Vision,
        settings: GenerativeSettings,
        prompts: Prompts,
        embedded: EmbeddedSettings,
        interpreter: Interpreter,
    ) -> None:
        """``embedded`` names the SigLIP2 model for `embed` and for checking names."""
        super().__init__(embedded, interpreter)
        self._engine, self._vision = engine, vision
        self._settings, self._prompts = settings, prompts

    def prepare(self, scene: Scene, cancel: CancelToken) -> None:
        """Only note the cards. The model needs the instruction before it can process the image."""
        self._note_cards(scene)

    def consult(self, message: Consultation, cancel: CancelToken) -> str:
        return consult(message, self._engine, self._vision, self._settings, cancel)

    def close(self) -> None:
        super().close()
        self._engine.close()

    @contextmanager
    def _recogniser(
        self, scene: Scene, cancel: CancelToken, *, for_query: bool
    ) -> Iterator[GenerativeRecogniser]:
        """Open the goal's session. Attach the model's replies to any `EdgeVlaError` raised."""
        if for_query:
            cancel.raise_if_cancelled()
            self._note_cards(scene)
        deadline = Deadline(self._settings.timeout_s, cancel)
        self._session = ModelSession(self._engine, self._vision, self._settings, scene, deadline)
        self._replies = self._session.replies
        check = partial(self._check_names, scene, cancel, BlindCheck(self._session))
        self._current_recogniser = GenerativeRecogniser(self._session, check, for_query=for_query)
        try:
            yield self._current_recogniser
        except EdgeVlaError as error:
            raise ModelReplyError(error, tuple(self._replies)) from error

    def _check_names(
        self,
        scene: Scene,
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

        return check_names(wanted, chosen, among, scene, EntityReader(features, cancel))

    def _plan(
        self, words: str, task: TaskSpec, state: DialogueState, planner: TaskPlanner
    ) -> tuple[Step, ...]:
        if not needs_task_planner(task):
            open_ended = self._interpreter.interpret(words, open_ended=True)
            if not needs_task_planner(open_ended):
                open_ended.raise_unless_understood()
                expected = expectations_for(words, open_ended, state)
                return self._point(expected, planner)
        return super()._plan(words, task, state, planner)

    def _resume(
        self, words: str, reply: Description, state: DialogueState, planner: TaskPlanner
    ) -> tuple[Step, ...]:
        if not isinstance(asked := state.question, PointingQuestion):
            return super()._resume(words, reply, state, planner)
        latest = Clarification(asked.name, asked.option_ids, words, reply)
        expected = replace(asked.expected, clarifications=(*asked.expected.clarifications, latest))
        return self._point(expected, planner)

    def _point(self, expected: Expectations, planner: TaskPlanner) -> tuple[Step, ...]:
        """The steps that the model points out. For a set, the task planner checks for the rest."""
        steps = ModelPointer(
            self._session, self._current_recogniser, self._prompts, expected
        ).steps()
        command = expected.set_moved_by(steps)
        return planner.follow_set(command, steps) if command else steps
