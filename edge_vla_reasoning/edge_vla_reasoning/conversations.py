"""Stores what links one goal to the next: open questions, the last instruction, its progress."""

import time
import uuid
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from math import dist

from edge_vla_common.errors import EdgeVlaError, ErrorCode
from edge_vla_common.types.plan import RESUME_PREFIX
from edge_vla_common.types.scene import Entity, Scene
from edge_vla_common.types.task import TaskSpec
from edge_vla_reasoning.grounding.consent import NO_CONSENT, Consent
from edge_vla_reasoning.grounding.look_alikes import LookAlike
from edge_vla_reasoning.grounding.progress import Progress
from edge_vla_reasoning.grounding.references import SlotQuestion
from edge_vla_reasoning.task_planning.completions import Incomplete
from edge_vla_reasoning.task_planning.instructions import Context

MAX_CONVERSATIONS = 64
_MAX_RESUME_IDS = 512
_MAX_SHIFT_M = 0.03  # How far an entity may move between a question and its confirmation.


@dataclass(frozen=True)
class DialogueState:
    """The state of one conversation between two goals."""

    question: "SlotQuestion | Confirmation | None" = None  # The question that awaits a reply.
    context: Context = field(default_factory=Context)
    consent: Consent = NO_CONSENT  # What the user agreed to before `question` was asked.
    incomplete: Incomplete | None = None  # The last words, if a reply could complete them.


@dataclass(frozen=True)
class Turn:
    """The inputs of one call of the task planner, apart from the scene."""

    words: str
    state: DialogueState = field(default_factory=DialogueState)
    progress: Progress | None = None  # Set if the instruction is under way.
    consent: Consent = NO_CONSENT
    task: TaskSpec | None = None  # The words as read. A model might not read them the same again.


@dataclass(frozen=True, kw_only=True)
class Confirmation:
    """A yes-or-no question. After a yes, ``turn`` is planned, with the new consent included."""

    turn: Turn
    subjects: tuple[Entity, ...]  # The entities asked about, as they were seen at the time.
    # If the question offers several look-alikes for one name: those. A reply may name one.
    alternatives: frozenset[LookAlike] = frozenset()

    def turn_for(self, chosen: Entity) -> Turn:
        """The turn in which the user has agreed to only one of the alternatives."""
        others = {each for each in self.alternatives if each.entity_id != chosen.id}
        return replace(self.turn, consent=Consent(self.turn.consent.granted - others))

    def require_same_subjects(self, scene: Scene) -> None:
        """Refuse if a subject has moved: perception reuses ids, so it may be another entity."""
        for subject in self.subjects:
            current = scene.find(subject.id)
            if current and dist(current.center_m[:2], subject.center_m[:2]) > _MAX_SHIFT_M:
                raise EdgeVlaError(
                    ErrorCode.NOT_FOUND,
                    "The table has changed since I asked. Say what to do again.",
                )


class Conversations:
    """The states of the latest conversations, by id. Each expires after ``lifetime_s``."""

    def __init__(self, lifetime_s: float, clock: Callable[[], float] = time.monotonic) -> None:
        self._lifetime_s, self._clock = lifetime_s, clock
        self._states: dict[str, tuple[float, DialogueState]] = {}
        self._unfinished: dict[str, tuple[Turn, str]] = {}

    def take(self, conversation_id: str) -> DialogueState:
        """Remove and return a state. Pass it to `keep` to preserve it for the next turn."""
        state = self.peek(conversation_id)
        self._states.pop(conversation_id, None)
        return state

    def peek(self, conversation_id: str) -> DialogueState:
        """Return a state without removing it or extending its lifetime."""
        expiry_s, state = self._states.get(conversation_id, (0.0, DialogueState()))
        return state if self._clock() < expiry_s else DialogueState()

    def keep(self, conversation_id: str, state: DialogueState) -> None:
        self._states[conversation_id] = (self._clock() + self._lifetime_s, state)
        if len(self._states) > MAX_CONVERSATIONS:
            del self._states[next(iter(self._states))]

    def save_progress(self, conversation_id: str, turn: Turn, progress: Progress) -> str:
        """Store an instruction's expected progress after a step, and return its resume id."""
        resume_id = RESUME_PREFIX + uuid.uuid4().hex
        self._unfinished[resume_id] = (
            Turn(turn.words, progress=progress, consent=turn.consent),
            conversation_id,
        )
        if len(self._unfinished) > _MAX_RESUME_IDS:
            del self._unfinished[next(iter(self._unfinished))]
        return resume_id

    def find_progress(self, goal_id: str) -> tuple[Turn | None, str]:
        """The saved turn and conversation id for a resume id, or else ``(None, goal_id)``."""
        if goal_id.startswith(RESUME_PREFIX) and goal_id not in self._unfinished:
            raise EdgeVlaError(
                ErrorCode.NOT_READY,
                "The reasoning node has lost track of this instruction. Send what is left again.",
            )
        return self._unfinished.get(goal_id, (None, goal_id))
