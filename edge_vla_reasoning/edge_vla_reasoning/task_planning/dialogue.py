"""Carries instructions through their questions, and through the looks between their steps."""

from functools import partial

from edge_vla_common.types.plan import Step
from edge_vla_common.types.scene import Scene
from edge_vla_reasoning.backends.embedded.recognition import Recogniser
from edge_vla_reasoning.backends.embedded.settings import EmbeddedSettings
from edge_vla_reasoning.grounding.matching import WhichOneError
from edge_vla_reasoning.interpreters.grammar.parser import parse_answer, parse_instruction
from edge_vla_reasoning.task_planning.agendas import Agendas
from edge_vla_reasoning.task_planning.conversations import Context, Conversations
from edge_vla_reasoning.task_planning.planner import Grounder


class DialogueManager:
    """All that is remembered from one call of ``Ground`` to the next."""

    def __init__(self, settings: EmbeddedSettings) -> None:
        self.conversations = Conversations(settings.question_lifetime_s)
        self.agendas = Agendas()
        self._settings = settings

    def is_expecting(self, words: str, conversation_id: str) -> bool:
        """Whether a call goes on with an instruction or answers a question, which else lapses."""
        if self.agendas.find(conversation_id):
            return True
        context = self.conversations.take(conversation_id)
        if is_answer := bool(context.question and parse_answer(words)):
            self.conversations.keep(conversation_id, context)
        return is_answer

    def steps(
        self, instruction: str, scene: Scene, recogniser: Recogniser, conversation_id: str
    ) -> tuple[Step, ...]:
        """With a step's resume id for a conversation, the steps that remain after that one."""
        agenda, conversation_id = self.agendas.find(conversation_id) or (None, conversation_id)
        keep = partial(self.agendas.keep, conversation_id=conversation_id)
        grounder = Grounder(scene, recogniser, self._settings, keep)
        if agenda:
            steps = grounder.go_on(agenda)
        else:
            steps = self._begin(instruction, grounder, conversation_id)
        if steps:
            self.conversations.keep(conversation_id, Context(last_object_id=steps[-1].object_id))
        return steps

    def _begin(self, words: str, grounder: Grounder, conversation_id: str) -> tuple[Step, ...]:
        context = self.conversations.take(conversation_id)
        it = context.last_object_id
        try:
            if context.question and (answer := parse_answer(words)):
                return grounder.resume(context.question, answer, it)
            return grounder.ground(parse_instruction(words), {}, it, context.question)
        except WhichOneError as error:
            self.conversations.keep(conversation_id, Context(error.question, it))
            raise
