"""Asks before moving an object that a ``never_move`` rule might match, and keeps the answers.

It also makes sure that a yes answers only the latest question of its conversation.
"""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from edge_vla_agent.executive.disturbance import has_left
from edge_vla_agent.parameters import AgentParameters
from edge_vla_agent.site_rules import Doubt
from edge_vla_agent.wording import quoted
from edge_vla_common.errors import EdgeVlaError, ErrorCode
from edge_vla_common.types.plan import Step
from edge_vla_common.types.scene import Entity, Scene

LIFETIME_S = 300.0
"""Open questions and granted consent expire this long after a conversation's last plan or move."""

_SIZE_TOLERANCE_M = 0.01


@dataclass(frozen=True)
class _Question:
    doubt: Doubt
    steps: tuple[Step, ...]  # The steps to execute if the user agrees.
    scene: Scene  # The scene in which the steps were planned.
    root_goal_id: str  # The client's goal or call during which it was asked.


@dataclass
class Consent:
    """One conversation's open question, and the possible matches that the user agreed to move."""

    question: _Question | None = None
    dismissed: tuple[Doubt, ...] = ()
    expiry_s: float = 0.0
    reasoning_asked_in: str = ""  # The id of the goal in which the reasoning node asked yes or no.
    asked_about: str = ""  # The instruction to which that question belongs.
    is_superseded: bool = False  # Whether a later goal or question has replaced that question.

    def covers(self, thing: str, entity: Entity) -> bool:
        """Whether the user has agreed to move ``entity`` despite the rule about ``thing``."""
        # Compare the sizes too, since perception reuses ids after a restart.
        return any(
            (each.rule.thing, each.entity.id) == (thing, entity.id)
            and np.allclose(
                sorted(each.entity.size_m), sorted(entity.size_m), atol=_SIZE_TOLERANCE_M
            )
            for each in self.dismissed
        )

    def ask(
        self, doubt: Doubt, step: Step, steps: Sequence[Step], scene: Scene, root_goal_id: str
    ) -> EdgeVlaError:
        """Open a question about ``step``, and return it as an error. A yes executes ``steps``."""
        self.question = _Question(doubt, tuple(steps), scene.without_images(), root_goal_id)
        name = quoted(step.object_name)
        subject = name if doubt.entity.id == step.object_id else f"what {name} carries"
        return EdgeVlaError(
            ErrorCode.NEEDS_CONFIRMATION,
            f"Rule '{doubt.rule.name}' forbids moving '{doubt.rule.thing}', and {subject} might be "
            "that. May I move it? Say yes or no.",
        )

    def is_reasoning_question_closed(self, root_goal_id: str) -> bool:
        """Whether it is superseded, or was asked in this call. A program may not answer it."""
        return self.is_superseded or self.reasoning_asked_in == root_goal_id

    def take_reply(
        self,
        read_reply: Callable[[], bool | None],
        scene: Scene,
        parameters: AgentParameters,
        root_goal_id: str,
    ) -> tuple[Step, ...]:
        """Close the open question, and return its steps if the reply is a yes.

        A no raises ``PROHIBITED``. Any other reply is a new instruction, and returns no steps.
        """
        question, self.question = self.question, None
        is_closed = self.is_reasoning_question_closed(root_goal_id)
        if question is None and is_closed and read_reply():
            raise EdgeVlaError(
                ErrorCode.NOT_UNDERSTOOD, "I do not know what you agree to. Say what to do in full."
            )
        if question is None or (agrees := read_reply()) is None:
            return ()
        if question.root_goal_id == root_goal_id:  # A call may not answer its own question.
            return ()
        if not agrees:
            raise EdgeVlaError(ErrorCode.PROHIBITED, "You said no, so I leave it where it is.")
        ids = {question.doubt.entity.id, *(step.object_id for step in question.steps)}
        for earlier in filter(None, map(question.scene.find, ids)):
            if scene.find(earlier.id) is None or has_left(earlier, scene, parameters.tolerances):
                raise EdgeVlaError(
                    ErrorCode.NOT_FOUND,
                    "The table has changed since I asked. Say what to do again.",
                )
        self.dismissed += (question.doubt,)
        return question.steps


class Consents:
    """The consent of each recent conversation. Only goals that hold the busy lock call `of`."""

    def __init__(self, _: AgentParameters) -> None:
        self._by_conversation: dict[str, Consent] = {}

    def of(self, conversation_id: str) -> Consent:
        now_s = time.monotonic()
        entries = self._by_conversation.items()
        self._by_conversation = {key: each for key, each in entries if now_s < each.expiry_s}
        consent = self._by_conversation.setdefault(conversation_id, Consent())
        consent.expiry_s = now_s + LIFETIME_S
        return consent

    def close_earlier_questions(self, conversation_id: str, root_goal_id: str) -> None:
        """Close the yes-or-no questions that were asked before this goal or call."""
        if consent := self._by_conversation.get(conversation_id):
            consent.is_superseded = consent.reasoning_asked_in not in ("", root_goal_id)
            if consent.question and consent.question.root_goal_id != root_goal_id:
                consent.question = None

    def clear(self) -> None:
        self._by_conversation = {}
