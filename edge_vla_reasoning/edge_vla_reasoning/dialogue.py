"""The path from a user's words to a plan or an answer, which every model shares.

The interpreter reads the words, the task planner grounds them and plans the steps, and the
validator checks the plan. This module also keeps the state that links one goal to the next.
"""

from dataclasses import replace
from functools import partial
from typing import Protocol

from edge_vla_common.errors import InputError
from edge_vla_common.protocols.interpreter import Interpreter
from edge_vla_common.types.plan import Step, check_instruction
from edge_vla_common.types.queries import Answer, QueryKind
from edge_vla_common.types.scene import Scene
from edge_vla_common.types.task import Description, TaskSpec
from edge_vla_reasoning.conversations import Conversations, DialogueState
from edge_vla_reasoning.grounding.answering import QueryAnswerer
from edge_vla_reasoning.grounding.clarification import PendingQuestion, WhichOneError
from edge_vla_reasoning.grounding.recogniser import QueryRecogniser, Recogniser
from edge_vla_reasoning.grounding.references import SlotQuestion
from edge_vla_reasoning.refusals import not_understood
from edge_vla_reasoning.task_planning.planner import TaskPlanner
from edge_vla_reasoning.task_planning.progress import ProgressStore
from edge_vla_reasoning.task_planning.validation import validate_plan


class Pointer(Protocol):
    """A model that grounds a whole simple instruction at once, by pointing at the image."""

    def can_ground(self, task: TaskSpec) -> bool:
        """Whether the task is simple enough. Any other goes to the task planner."""

    def ground(self, instruction: str, task: TaskSpec, state: DialogueState) -> tuple[Step, ...]:
        """The steps for an instruction, given its open-ended reading."""

    def resume(self, question: PendingQuestion, words: str, reply: Description) -> tuple[Step, ...]:
        """The steps for the instruction about which this model asked "which one?"."""


class DialogueManager:
    """Serves instructions and queries, and remembers open questions and unfinished plans."""

    def __init__(self, interpreter: Interpreter, question_lifetime_s: float) -> None:
        self._interpreter = interpreter
        self._conversations = Conversations(question_lifetime_s)
        self._unfinished = ProgressStore()

    def ground(
        self,
        words: str,
        scene: Scene,
        conversation_id: str,
        recogniser: Recogniser,
        pointer: Pointer | None = None,
    ) -> tuple[Step, ...]:
        """The steps for an instruction, or for a reply to the conversation's open question.

        If ``conversation_id`` is a step's ``resume_id``, these are the steps that remain after it.
        """
        check_instruction(words)
        stored = self._unfinished.find(conversation_id)
        progress, conversation_id = stored or (None, conversation_id)
        save = partial(self._unfinished.save, conversation_id=conversation_id)
        planner = TaskPlanner(scene, recogniser, save)
        if progress:
            steps = planner.continue_from(progress)
        else:
            state = self._conversations.take(conversation_id)
            try:
                steps = self._begin(words, state, planner, pointer)
            except WhichOneError as error:
                self._conversations.keep(conversation_id, replace(state, question=error.question))
                raise
        validate_plan(steps, scene)
        if steps:
            state = DialogueState(it_id=steps[-1].object_id, it_name=steps[-1].object_name)
            self._conversations.keep(conversation_id, state)
        return steps

    def query(
        self,
        kind: QueryKind,
        words: str,
        scene: Scene,
        conversation_id: str,
        recogniser: QueryRecogniser,
    ) -> Answer:
        """Describe the scene, search it, or answer a question. Only a question uses "it"."""
        if kind is QueryKind.DESCRIBE:
            return QueryAnswerer(scene, recogniser).describe()
        if not words.strip():
            raise InputError(
                f"The {'description' if kind is QueryKind.FIND else 'question'} is empty."
            )
        check_instruction(words)
        query = self._interpreter.read_query(kind, words, recogniser.knows)
        if kind is QueryKind.FIND:
            return QueryAnswerer(scene, recogniser).find(query, words)
        state = self._conversations.take(conversation_id)
        try:
            answer = QueryAnswerer(scene, recogniser, scene.find(state.it_id)).answer(query, words)
            if len(answer.entity_labels) == 1 and not state.question:
                (mentioned,) = answer.entity_labels
                state = DialogueState(it_id=mentioned.entity_id, it_name=mentioned.label)
        finally:
            self._conversations.keep(conversation_id, state)
        return answer

    def _begin(
        self, words: str, state: DialogueState, planner: TaskPlanner, pointer: Pointer | None
    ) -> tuple[Step, ...]:
        question = state.question
        if question and (reply := self._interpreter.read_noun_phrase(words)):
            if isinstance(question, SlotQuestion):
                return planner.resume(question, reply, state.it_id)
            if pointer:
                return pointer.resume(question, words, reply)
        task = self._interpreter.interpret(words)
        if pointer and pointer.can_ground(task):
            open_ended = self._interpreter.interpret(words, open_ended=True)
            if pointer.can_ground(open_ended):
                open_ended.raise_unless_understood()
                return pointer.ground(words, open_ended, state)
        task.raise_unless_understood()
        if not task.commands:
            raise not_understood("The interpreter found no command in that.")
        unanswered = question if isinstance(question, SlotQuestion) else None
        return planner.plan(task.commands, state.it_id, unanswered)
