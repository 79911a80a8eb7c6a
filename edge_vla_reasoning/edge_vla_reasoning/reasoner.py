"""`Reasoner`: the pipeline from a user's words to a plan or an answer, shared by all models.

The interpreter parses the text, the task planner grounds them and plans the steps, and the plan is
validated. A subclass supplies the recognition model.
"""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from edge_vla_common.cancellation import CancelToken
from edge_vla_common.errors import EdgeVlaError, ErrorCode, InputError
from edge_vla_common.protocols.interpreter import Interpreter
from edge_vla_common.types.description import Description
from edge_vla_common.types.plan import Plan, Step, check_instruction
from edge_vla_common.types.queries import Answer, Embeddings, QueryKind
from edge_vla_common.types.request import Request
from edge_vla_common.types.scene import NO_ENTITY, Picture, Scene
from edge_vla_common.types.task import TaskSpec
from edge_vla_reasoning.conversations import Confirmation, Conversations, DialogueState, Turn
from edge_vla_reasoning.grounding.answering import QueryAnswerer
from edge_vla_reasoning.grounding.consent import ConfirmationError, Consent
from edge_vla_reasoning.grounding.grounder import Grounder, entities_with
from edge_vla_reasoning.grounding.look_alikes import LookAlike, with_names_seen
from edge_vla_reasoning.grounding.progress import Progress
from edge_vla_reasoning.grounding.recogniser import Recogniser
from edge_vla_reasoning.grounding.references import SlotQuestion, WhichOneError
from edge_vla_reasoning.interpreters.guard import GuardedInterpreter
from edge_vla_reasoning.interpreters.language_model.interpreter import ModelInterpreter
from edge_vla_reasoning.interpreters.request_kind import read_request
from edge_vla_reasoning.refusals import unsupported
from edge_vla_reasoning.task_planning.completions import Incomplete
from edge_vla_reasoning.task_planning.instructions import Context, InstructionStart
from edge_vla_reasoning.task_planning.misreadings import remarks_of
from edge_vla_reasoning.task_planning.planner import TaskPlanner
from edge_vla_reasoning.task_planning.replies import after_reply, options_named
from edge_vla_reasoning.taught_names import with_taught_names

MAX_PICTURES = 32
MAX_CHARACTERS = 20_000
MAX_TOKENS = 4096


@dataclass(frozen=True, eq=False)
class Consultation:
    """A message of texts and RGB pictures, in order. ``max_tokens`` of 0 uses the node's limit."""

    parts: Sequence[str | Picture]
    schema: dict[str, Any] | None = None
    max_tokens: int = 0

    def __post_init__(self) -> None:
        texts = [part for part in self.parts if isinstance(part, str)]
        pictures = [part for part in self.parts if not isinstance(part, str)]
        if not "".join(texts).strip():
            raise InputError("The message for the model has no text.")
        if len(pictures) > MAX_PICTURES or sum(map(len, texts)) > MAX_CHARACTERS:
            raise InputError(
                f"A message may have {MAX_PICTURES} pictures and {MAX_CHARACTERS} characters."
            )
        if any(each.ndim != 3 or each.shape[2] != 3 or not each.size for each in pictures):
            raise InputError("The model takes RGB pictures of at least one pixel.")
        if not 0 <= self.max_tokens <= MAX_TOKENS:
            raise InputError(f"A reply may have at most {MAX_TOKENS} tokens.")


class ModelReplyError(EdgeVlaError):
    """Another error, together with the replies that a generative model gave before it."""

    def __init__(self, cause: EdgeVlaError, model_replies: tuple[str, ...]) -> None:
        super().__init__(cause.code, cause.message)
        self.model_replies, self.findings = model_replies, cause.findings


class Reasoner(ABC):
    """Serves the node's actions with one model. It is called by one thread at a time."""

    def __init__(self, interpreter: Interpreter, question_lifetime_s: float) -> None:
        self._interpreter: Interpreter = GuardedInterpreter(interpreter)
        # Words such as "stop" must not wait for a language model, so the grammar reads requests.
        has_model = isinstance(interpreter, ModelInterpreter)
        self._request_reader = None if has_model else self._interpreter
        self._conversations = Conversations(question_lifetime_s)
        self._replies: Sequence[str] = ()  # What a generative model has written during this goal.

    def ground(
        self, instruction: str, scene: Scene, cancel: CancelToken, conversation_id: str = ""
    ) -> Plan:
        """Plan an instruction. If the text replies to an open question, resume that instruction.

        If ``conversation_id`` is a step's ``resume_id``, the plan has the steps that remain after
        it. A question, a refusal or a fault of the model is raised as an `EdgeVlaError`.
        """
        with (
            self._recogniser(scene, cancel, for_query=False) as recogniser,
            recogniser.explaining_errors(),
        ):
            recogniser = with_taught_names(recogniser, scene)
            check_instruction(instruction)
            turn, conversation_id = self._conversations.find_progress(conversation_id)
            turn = turn or self._next_turn(instruction, conversation_id, scene, recogniser)
            recogniser.consent = turn.consent
            steps, remark = self._take_turn(turn, conversation_id, scene, recogniser)
        steps = with_names_seen(steps, turn.consent)
        return Plan(steps, tuple(self._replies), remark, recogniser.finding_lines())

    def query(
        self,
        kind: QueryKind,
        words: str,
        scene: Scene,
        cancel: CancelToken,
        conversation_id: str = "",
    ) -> Answer:
        """Describe the scene, find what fits the words, or answer them as a question."""
        with self._recogniser(scene, cancel, for_query=True) as recogniser:
            recogniser = with_taught_names(recogniser, scene)
            answer = self._answer(kind, words, scene, conversation_id, recogniser)
        return replace(answer, model_replies=tuple(self._replies))

    def read(self, words: str) -> Request:
        """What the words ask for, other than a task or a look at the scene."""
        return read_request(words, self._request_reader)

    @abstractmethod
    def prepare(self, scene: Scene, cancel: CancelToken) -> None:
        """Compute in advance whatever does not depend on the instruction."""

    @abstractmethod
    def embed(
        self, texts: Sequence[str], pictures: Sequence[Picture], cancel: CancelToken
    ) -> Embeddings:
        """SigLIP2's embeddings of texts, and of RGB or RGBA pictures."""

    def consult(self, message: Consultation, cancel: CancelToken) -> str:
        """A generative model's reply to a message. Any other model raises ``UNSUPPORTED``."""
        raise unsupported(
            "The embedded model writes no text. Start the stack with a generative model from "
            "`edge-vla model list`."
        )

    @abstractmethod
    def forget(self) -> None:
        """Empty the caches of pictures and phrases."""

    @abstractmethod
    def close(self) -> None:
        """Release the model."""

    @abstractmethod
    def _recogniser(
        self, scene: Scene, cancel: CancelToken, *, for_query: bool
    ) -> AbstractContextManager[Recogniser]:
        """The model's recogniser, for the duration of one goal."""

    def _answer(
        self,
        kind: QueryKind,
        words: str,
        scene: Scene,
        conversation_id: str,
        recogniser: Recogniser,
    ) -> Answer:
        if kind is QueryKind.DESCRIBE:
            return QueryAnswerer(scene, recogniser).describe()
        if not words.strip():
            what = "description" if kind is QueryKind.FIND else "question"
            raise InputError(f"The {what} is empty.")
        check_instruction(words)
        query = self._interpreter.read_query(kind, words, recogniser.knows)
        if kind is QueryKind.FIND:
            return QueryAnswerer(scene, recogniser).find(query, words)
        # Only a question can use "it", or change what that refers to.
        state = self._conversations.peek(conversation_id)
        if not state.question:  # Extend the lifetime of "it", but never of an open question.
            self._conversations.keep(conversation_id, state)
        answer = QueryAnswerer(scene, recogniser, scene.find(state.context.topic_id)).answer(
            query, words
        )
        if isinstance(state.question, Confirmation) and answer.text.endswith("?"):
            # Drop the open confirmation, so that a "yes" to this question cannot approve a move.
            self._conversations.take(conversation_id)
        if answer.entity_labels and not state.question:
            mentioned_ids = tuple(each.entity_id for each in answer.entity_labels)
            context = replace(state.context, mentioned_ids=mentioned_ids)
            self._conversations.keep(conversation_id, DialogueState(context=context))
        return answer

    def _next_turn(
        self, words: str, conversation_id: str, scene: Scene, recogniser: Recogniser
    ) -> Turn:
        """A new turn for the words, or the stored turn if they say yes to a `Confirmation`."""
        state = self._conversations.take(conversation_id)
        if not isinstance(open_question := state.question, Confirmation):
            is_reply = open_question and self._interpreter.read_noun_phrase(words)
            return Turn(words, state, consent=state.consent if is_reply else Consent())
        agrees = self._interpreter.read_yes_or_no(words)
        if agrees is False:
            context = replace(state.context, is_pending=False)
            self._conversations.keep(conversation_id, DialogueState(context=context))
            raise EdgeVlaError(ErrorCode.PROHIBITED, "You said no, so I leave things as they are.")
        if not agrees:
            reply = open_question.alternatives and self._interpreter.read_noun_phrase(words)
            if reply and not reply.ordinal:
                ids = [each.entity_id for each in open_question.alternatives]
                if len(chosen := Grounder(scene, recogniser).select_option(reply, ids)) == 1:
                    open_question.require_same_subjects(scene)
                    return open_question.turn_for(chosen[0])
            return Turn(words, replace(state, question=None))
        open_question.require_same_subjects(scene)
        return open_question.turn

    def _take_turn(
        self, turn: Turn, conversation_id: str, scene: Scene, recogniser: Recogniser
    ) -> tuple[tuple[Step, ...], str]:
        """The turn's steps and remark. What the next goal may answer or refer to is kept."""
        keep, context = partial(self._conversations.keep, conversation_id), turn.state.context
        save = partial(self._conversations.save_progress, conversation_id, turn)
        planner = TaskPlanner(scene, recogniser, save)
        question = turn.state.question if isinstance(turn.state.question, SlotQuestion) else None
        try:
            progress = turn.progress
            if progress is None:
                if turn.state.incomplete and not turn.task:
                    words, task = turn.state.incomplete.read_with(turn.words, self._interpreter)
                    if words != turn.words:  # The words that were not understood are these.
                        context = replace(context, is_interrupted=False)
                    turn = replace(turn, words=words, task=task)
                meaning = turn.task or self._read(turn.words, question, scene, recogniser)
                if isinstance(meaning, Description):
                    assert question
                    progress = after_reply(question, meaning, scene, recogniser)
                else:
                    turn = replace(turn, task=meaning.proposal or meaning)
                    if meaning.proposal:
                        context = Context()  # After a no, a follow-up has nothing to build on.
                        raise ConfirmationError(meaning.message, frozenset())
                    start = InstructionStart(context, question, scene, recogniser)
                    progress = start.progress(meaning, remarks_of(meaning, self._interpreter))
            steps = planner.plan(progress)
        except (WhichOneError, ConfirmationError) as error:
            if isinstance(error, WhichOneError):
                asked: SlotQuestion | Confirmation = error.question
            else:
                asked = _confirmation(turn, error.permissions, scene)
            if planner.progress:
                context = replace(
                    context, last=planner.progress, is_pending=True, is_interrupted=False
                )
            keep(DialogueState(asked, context, turn.consent))
            raise
        except EdgeVlaError as error:
            if turn.progress is None:
                context = context.after_failure(turn.task, planner.progress)
                incomplete = Incomplete.after(turn.words, turn.task, error)
                keep(DialogueState(context=context, incomplete=incomplete))
            raise
        it_id = steps[-1].object_id if steps else _last_object_id(planner.progress)
        keep(DialogueState(context=Context(planner.progress, it_id)))
        return steps, planner.remark

    def _read(
        self, words: str, question: SlotQuestion | None, scene: Scene, recogniser: Recogniser
    ) -> Description | TaskSpec:
        """The words as a reply to the open question if they are one, or else as an instruction."""
        reply = question and self._interpreter.read_noun_phrase(words)
        if question and reply and options_named(question, reply, scene, recogniser):
            return reply
        task = self._interpreter.interpret(words)
        # "No, the ball" names none of the options, so it corrects the instruction.
        return reply if reply and not task.follow_up else task


def _confirmation(turn: Turn, permissions: frozenset[Hashable], scene: Scene) -> Confirmation:
    alike = frozenset(each for each in permissions if isinstance(each, LookAlike))
    is_choice = len(alike) > 1 and len({each.words for each in alike}) == 1
    return Confirmation(
        turn=replace(turn, consent=Consent(turn.consent.granted | permissions)),
        subjects=tuple(entities_with(scene, map(_subject_id, permissions))),
        alternatives=alike if is_choice else frozenset(),
    )


def _last_object_id(progress: Progress | None) -> int:
    steps = progress.history.steps if progress else ()
    return steps[-1].object_id if steps else NO_ENTITY


def _subject_id(permission: Hashable) -> int:
    """The id of the entity that a `Consent` permission is about."""
    if isinstance(permission, LookAlike):
        return permission.entity_id
    assert isinstance(permission, tuple)
    return int(permission[-1])
