"""Serves the instructions that teach or forget a name, and the replies to their questions."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, replace

from edge_vla_agent.executive.goal import Goal
from edge_vla_agent.executive.robot_session import HeldObjectTracker
from edge_vla_agent.parameters import AgentParameters
from edge_vla_agent.protocols import Robot
from edge_vla_agent.teaching import teacher
from edge_vla_agent.teaching.attention import LIFETIME_S, Attention
from edge_vla_agent.teaching.models import TaughtModels
from edge_vla_common.cancellation import CancelToken
from edge_vla_common.errors import EdgeVlaError, ErrorCode, InputError
from edge_vla_common.types.plan import check_instruction
from edge_vla_common.types.request import Lesson
from edge_vla_common.types.result import InstructionResult, Outcome, Timings
from edge_vla_common.types.scene import NO_ENTITY, Entity, Scene


@dataclass(frozen=True)
class _Question:
    lesson: Lesson
    option_ids: tuple[int, ...]
    expiry_s: float


class OpenLessons:
    """Each conversation's "which one?". Only goals that hold the busy lock use it."""

    def __init__(self, _: AgentParameters) -> None:
        self._questions: dict[str, _Question] = {}

    def ask(self, conversation_id: str, lesson: Lesson, options: Sequence[Entity]) -> None:
        ids = tuple(each.id for each in options)
        self._questions[conversation_id] = _Question(lesson, ids, time.monotonic() + LIFETIME_S)

    def take(self, conversation_id: str) -> _Question | None:
        now_s = time.monotonic()
        self._questions = {key: e for key, e in self._questions.items() if now_s < e.expiry_s}
        return self._questions.pop(conversation_id, None)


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

    def execute(self) -> InstructionResult | None:
        """The result, or None if the instruction is no lesson. Raises a question or a refusal."""
        goal, started_s = self.goal, time.monotonic()
        check_instruction(goal.instruction)
        request = self.models.read(goal.instruction, self.cancel)
        question = self.open_lessons.take(goal.conversation_id)
        if lesson := request.lesson:
            message = self._serve(lesson)
        elif question and (reply := request.description):
            message = self._teach(question.lesson, question.option_ids, reply.ordinal)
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
        if lesson.action == "forget":
            return teacher.forget(self.models.things(), lesson.name, dry_run=self.goal.dry_run)
        return self._teach(lesson)

    def _teach(self, lesson: Lesson, option_ids: Sequence[int] = (), ordinal: int = 0) -> str:
        """Teach the thing that the lesson means or, of the options, that the instruction names."""
        scene, arm = self.robot.observe(self.cancel), self.robot.arm_state()
        scene = self.held_object.add_held_entity(scene, arm)
        held_id = arm.held_id if arm.holding else NO_ENTITY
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
            self.open_lessons.ask(self.goal.conversation_id, lesson, found or options)
        if lesson.thing and not (found or options):
            raise EdgeVlaError(ErrorCode.NOT_FOUND, f'I cannot find "{lesson.thing}".')
        showing = teacher.Teacher(self.models, scene, self.cancel, self.goal.dry_run, held_id)
        return showing.teach(
            lesson, showing.the_only(found or options * bool(options[1:]), lesson.name)
        )

    def _find(self, words: str, scene: Scene) -> list[Entity]:
        answer = self.models.find(words, scene, self.cancel)
        return [scene.entity(each.entity_id) for each in answer.entity_labels]
