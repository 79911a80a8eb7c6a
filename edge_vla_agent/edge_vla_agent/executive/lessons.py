"""Serves the instructions that teach or forget a name, and the replies to their questions."""

import threading
import time
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from edge_vla_agent.executive.goal import Goal
from edge_vla_agent.executive.robot_session import HeldObjectTracker
from edge_vla_agent.parameters import AgentParameters
from edge_vla_agent.protocols import Robot
from edge_vla_agent.teaching import teacher
from edge_vla_agent.teaching.attention import LIFETIME_S, Attention
from edge_vla_agent.teaching.models import TaughtModels
from edge_vla_common.cancellation import CancelToken
from edge_vla_common.errors import EdgeVlaError, ErrorCode, InputError
from edge_vla_common.types.motion import ArmState
from edge_vla_common.types.plan import check_instruction
from edge_vla_common.types.request import Lesson
from edge_vla_common.types.result import InstructionResult, Outcome, Timings
from edge_vla_common.types.scene import NO_ENTITY, Entity, Scene


@dataclass(frozen=True)
class _Question:
    lesson: Lesson
    option_ids: tuple[int, ...]
    root_goal_id: str  # The client's goal or call during which it was asked.
    is_yes_or_no: bool = False  # Otherwise it is "which one?".
    expiry_s: float = field(default_factory=lambda: time.monotonic() + LIFETIME_S)


class OpenLessons:
    """Each conversation's question about a lesson. It is thread-safe."""

    def __init__(self, _: AgentParameters) -> None:
        self._lock = threading.Lock()
        self._questions: dict[str, _Question] = {}

    def ask(self, conversation_id: str, question: _Question) -> None:
        with self._lock:
            self._questions[conversation_id] = question

    def take(self, conversation_id: str, *, keep: bool) -> _Question | None:
        now_s = time.monotonic()
        with self._lock:
            self._questions = {key: e for key, e in self._questions.items() if now_s < e.expiry_s}
            return (self._questions.get if keep else self._questions.pop)(conversation_id, None)

    def close_earlier_question(self, conversation_id: str, root_goal_id: str) -> None:
        """Close a yes-or-no question of an earlier goal, since a yes may now answer this one."""
        with self._lock:
            question = self._questions.get(conversation_id)
            if question and question.is_yes_or_no and question.root_goal_id != root_goal_id:
                del self._questions[conversation_id]


@dataclass(frozen=True)
class LessonRun:
    """Runs one goal, if it is a lesson."""

    goal: Goal
    robot: Robot
    held_object: HeldObjectTracker
    models: TaughtModels
    attention: Attention
    open_lessons: OpenLessons
    cancel: CancelToken
    root_goal_id: str

    def execute(self) -> InstructionResult | None:
        """The result, or None if the instruction is no lesson. Raises a question or a refusal."""
        goal, started_s = self.goal, time.monotonic()
        check_instruction(goal.instruction)
        request = self.models.read(goal.instruction, self.cancel)
        question = self.open_lessons.take(goal.conversation_id, keep=goal.dry_run)
        if lesson := request.lesson:
            message = self._serve(lesson)
        elif question and question.is_yes_or_no:
            # A program may not answer its own question.
            if request.agrees is None or question.root_goal_id == self.root_goal_id:
                return None
            if not request.agrees:
                raise EdgeVlaError(ErrorCode.PROHIBITED, "You said no, so I change no name.")
            message = self._serve_confirmed(question)
        elif question and (reply := request.description):
            is_place_in_list = not (reply.has_noun or reply.colours or reply.anchors)
            ordinal = reply.ordinal if is_place_in_list else 0
            message = self._teach(question.lesson, question.option_ids, ordinal)
        else:
            return None
        return InstructionResult(
            instruction=goal.instruction,
            outcome=Outcome.PLANNED if goal.dry_run else Outcome.DONE,
            code=ErrorCode.OK,
            message=message,
            timings=Timings(total_s=time.monotonic() - started_s),
            goal_id=goal.goal_id,
        )

    def _serve(self, lesson: Lesson) -> str:
        if lesson.refusal:
            raise InputError(lesson.refusal)
        if lesson.action != "forget":
            return self._teach(lesson)
        things = self.models.things()
        if lesson.is_tentative and not self.goal.dry_run:
            raise self._confirmation(lesson, (), teacher.forgetting_question(things, lesson.name))
        return teacher.forget(things, lesson.name, dry_run=self.goal.dry_run)

    def _serve_confirmed(self, question: _Question) -> str:
        lesson = question.lesson
        if lesson.action == "forget":
            return teacher.forget(self.models.things(), lesson.name, dry_run=self.goal.dry_run)
        showing, _ = self._look()
        if (entity := showing.scene.find(question.option_ids[0])) is None:
            raise EdgeVlaError(
                ErrorCode.NOT_FOUND, "The table has changed since I asked. Show me the thing again."
            )
        return showing.teach(lesson, entity)

    def _confirmation(self, lesson: Lesson, ids: tuple[int, ...], words: str) -> EdgeVlaError:
        question = _Question(lesson, ids, self.root_goal_id, is_yes_or_no=True)
        self.open_lessons.ask(self.goal.conversation_id, question)
        return EdgeVlaError(ErrorCode.NEEDS_CONFIRMATION, f"{words} Say yes or no.")

    def _look(self) -> tuple[teacher.Teacher, ArmState]:
        scene, arm = self.robot.observe(self.cancel), self.robot.arm_state()
        scene = self.held_object.add_held_entity(scene, arm)
        held_id = arm.held_id if arm.holding else NO_ENTITY
        return teacher.Teacher(self.models, scene, self.cancel, self.goal.dry_run, held_id), arm

    def _teach(self, lesson: Lesson, option_ids: Sequence[int] = (), ordinal: int = 0) -> str:
        """Teach the thing that the lesson means or, of the options, that the instruction names."""
        showing, arm = self._look()
        scene = showing.scene
        options = [each for each in map(scene.find, option_ids) if each]
        if ordinal:  # "The second", or with -1 "the last".
            found = [e for e in options if e.id in option_ids[max(ordinal - 1, -1) :][:1]]
        elif option_ids:
            # "The left one" ranks the options, and "next to the mug" needs the other entities.
            words = self.goal.instruction
            found = self._find(words, replace(scene, entities=tuple(options)))
            found = found or [each for each in self._find(words, scene) if each in options]
        elif lesson.thing:
            found = self._find(lesson.thing, scene)
        else:
            found = self.attention.candidates(scene, arm)
        if len(found or options) > 1:
            ids = tuple(each.id for each in found or options)
            self.open_lessons.ask(
                self.goal.conversation_id, _Question(lesson, ids, self.root_goal_id)
            )
        if lesson.thing and not (found or options):
            raise EdgeVlaError(ErrorCode.NOT_FOUND, f'I cannot find "{lesson.thing}".')
        entity = showing.the_only(found or options * bool(options[1:]), lesson.name)
        if not self.goal.dry_run and (words := showing.question_before(lesson, entity)):
            raise self._confirmation(lesson, (entity.id,), words)
        return showing.teach(lesson, entity)

    def _find(self, words: str, scene: Scene) -> list[Entity]:
        answer = self.models.find(words, scene, self.cancel)
        return [scene.entity(each.entity_id) for each in answer.entity_labels]
