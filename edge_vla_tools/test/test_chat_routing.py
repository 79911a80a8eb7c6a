"""Which skill the chat without a planner calls for a request."""

from types import SimpleNamespace

import pytest

from edge_vla_agent.skills import Effect
from edge_vla_common.errors import ErrorCode
from edge_vla_common.types.result import Outcome
from edge_vla_tools.chat.direct import DirectConversation
from edge_vla_tools.chat.turn import Turn

DO, ASK = "execute_instruction", "answer"
EFFECTS = {
    DO: Effect.MOVES,
    "put_back": Effect.MOVES,
    ASK: Effect.READS,
    "ask_memory": Effect.READS,
}


class Stack:
    def __init__(self):
        self.calls = []

    def list_skills(self):
        return [
            SimpleNamespace(name=name, effect=effect, revision="", input_schema={"required": ["a"]})
            for name, effect in EFFECTS.items()
        ]

    def call(self, skill, arguments, conversation_id, **options):
        self.calls.append((skill, conversation_id))
        return SimpleNamespace(outcome=Outcome.DONE, code=ErrorCode.OK, message="", ok=True)


@pytest.mark.parametrize(
    ("before", "words", "skill"),
    [
        *(
            ("put a nut in the tray", words, DO)
            for words in (
                "one more",
                "and a washer as well",
                "No, the other nut.",
                "take one of those out again",
                "tray C needs three nuts",
                "can I have another one?",
                "could you do the same for the red tray?",
            )
        ),
        ("put a nut in the tray", "undo that", "put_back"),
        ("put a nut in the tray", "what did you just do?", "ask_memory"),
        ("put a nut in the tray", "do we have enough nuts for two more kits", ASK),
        ("how many nuts are in the tray?", "and a washer as well", DO),
        ("how many nuts are in the tray?", "and the washers?", ASK),
        ("how many nuts are in the tray?", "what about the red tray", ASK),
    ],
)
def test_a_request_reaches_its_skill_in_the_same_conversation(before, words, skill):
    stack, conversation = Stack(), DirectConversation()
    for each in (before, words):
        conversation.respond(Turn(each, stack, print))
    (_, conversation_id), call = stack.calls
    assert call == (skill, conversation_id)
