"""What the chat does with transcripts: stops, speech during a move, and doubts."""

import queue
import threading
from types import SimpleNamespace

import pytest

from edge_vla_common.errors import EdgeVlaError, ErrorCode
from edge_vla_common.types.result import Outcome
from edge_vla_tools.chat.listening import Listener
from edge_vla_tools.chat.terminal import Said, Terminal
from edge_vla_tools.chat.turn import Response

ORDER = "Put the ball in the tray."


class Source:
    """An iterable whose `give` returns once the listener has dealt with the item."""

    def __init__(self):
        self._items = queue.Queue()

    def give(self, item):
        self._items.put(item)
        self._items.join()

    def __iter__(self):
        while True:
            yield self._items.get()
            self._items.task_done()


@pytest.fixture
def busy():
    """A listener whose first request is being served."""
    chat = SimpleNamespace(speech=Source(), keyboard=Source(), is_interrupted=False)
    chat.requests = Listener(chat).requests(chat.speech, chat.keyboard)
    threading.Thread(target=chat.speech.give, args=[(Said(ORDER), 60.0)]).start()
    assert next(chat.requests) == Said(ORDER)
    return chat


@pytest.mark.parametrize(
    ("said", "pause_s"),
    [
        (Said("Stop!", "some words were unclear"), 9.0),
        (Said("No, not that one."), 9.0),
        (Said("The red one, I mean."), 1.5),
    ],
)
def test_speech_that_may_call_a_move_off_stops_it_and_drops_what_waits(busy, said, pause_s):
    busy.keyboard.give("stack the cubes\n")
    busy.speech.give((said, pause_s))
    assert busy.is_interrupted
    stop = next(busy.requests)
    assert (stop.text.lower()[:4], stop.doubt, busy.is_interrupted) == ("stop", "", False)
    busy.keyboard.give("quit\n")
    assert list(busy.requests) == []


def test_a_typed_stop_interrupts_too(busy):
    busy.keyboard.give("stop\n")
    assert busy.is_interrupted


def test_other_speech_during_a_move_is_never_carried_out(busy):
    busy.speech.give((Said("Stack the cubes."), 9.0))
    busy.keyboard.give("quit\n")
    assert not busy.is_interrupted
    assert list(busy.requests) == []


def test_an_order_right_after_other_words_is_in_doubt():
    listener = Listener(SimpleNamespace())
    (said,) = listener.requests([(Said(ORDER), 1.2)], [])
    assert "continue" in said.doubt


def test_a_failed_microphone_ends_the_chat():
    def speech():
        raise EdgeVlaError(ErrorCode.NOT_READY, "The microphone stopped.")
        yield

    with pytest.raises(EdgeVlaError, match="microphone"):
        list(Listener(SimpleNamespace()).requests(speech(), []))


@pytest.mark.parametrize(
    ("replies", "served"),
    [
        ([("Yes.", "")], [ORDER]),
        ([("Yes.", "unclear")], []),
        ([("Yes.", "unclear"), ("yes", "")], [ORDER]),
        ([("No.", ""), ("yes", "")], ["yes"]),
        ([("Where is the ball?", "unclear"), ("yes", "")], ["Where is the ball?", "yes"]),
    ],
)
def test_a_doubtful_order_waits_for_a_clear_yes(replies, served):
    requests = []

    def respond(turn):
        requests.append(turn.request)
        return Response(Outcome.DONE, ErrorCode.OK, "")

    terminal = Terminal(None, SimpleNamespace(respond=respond), None, as_json=False)
    assert terminal.serve(ORDER, "unclear").code is ErrorCode.NEEDS_CONFIRMATION
    for reply in replies:
        terminal.serve(*reply)
    assert requests == served


@pytest.mark.parametrize("words", ["Open the gripper?", "Go home?", "Yes?", "Undo?"])
def test_a_doubtful_order_is_not_excused_by_a_question_mark(words):
    terminal = Terminal(None, None, None, as_json=False)
    assert terminal.serve(words, "unclear").code is ErrorCode.NEEDS_CONFIRMATION
