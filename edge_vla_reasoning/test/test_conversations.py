from edge_vla_reasoning.conversations import MAX_CONVERSATIONS, Conversations, DialogueState
from edge_vla_reasoning.task_planning.instructions import Context


def test_a_state_expires():
    now_s = [0.0]
    conversations = Conversations(10.0, lambda: now_s[0])
    for waited_s, expected in ((9.0, 7), (11.0, 0)):
        conversations.keep("", DialogueState(context=Context(it_id=7)))
        now_s[0] += waited_s
        assert conversations.take("").context.it_id == expected


def test_the_oldest_conversation_makes_room():
    conversations = Conversations(1e9)
    for number in range(MAX_CONVERSATIONS + 1):
        conversations.keep(str(number), DialogueState(context=Context(it_id=7)))
    assert conversations.take("0") == DialogueState()
    assert conversations.take("1").context.it_id == 7
