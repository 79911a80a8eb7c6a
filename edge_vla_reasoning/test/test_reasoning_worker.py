import queue
import threading

import pytest

from edge_vla_common.cancellation import CancelToken
from edge_vla_common.errors import EdgeVlaError
from edge_vla_common.types.plan import Plan
from edge_vla_reasoning.worker import ReasonerWorker


class Slow:
    """Prepares until it is interrupted, and grounds "wait" until it is let go."""

    def __init__(self):
        self.events = queue.Queue()
        self.go = threading.Event()

    def next(self):
        return self.events.get(timeout=30)

    def prepare(self, scene, cancel):
        if scene == "bad":
            raise KeyError(scene)
        self.events.put(f"prepare {scene}")
        cancel.wait(60)
        cancel.raise_if_cancelled()

    def ground(self, instruction, scene, cancel, conversation_id=""):
        self.events.put(instruction)
        if instruction == "wait":
            self.go.wait(60)
        return Plan(())

    def close(self):
        self.events.put("close")


def test_a_scene_counts_as_prepared_once_its_work_has_ended():
    slow = Slow()
    slow.prepare = lambda scene, cancel: (slow.go.wait(60), slow.events.put(f"prepared {scene}"))
    slow.forget = lambda: slow.events.put("forget")
    worker = ReasonerWorker(slow, slow.events.put)
    for scene in "ab":
        slow.go.clear()
        worker.forget()
        assert slow.next() == "forget"
        waiter = threading.Thread(
            target=lambda: (worker.await_preparation(), slow.events.put("idle"))
        )
        waiter.start()
        worker.offer(lambda scene=scene: scene)
        slow.go.set()
        assert [slow.next(), slow.next()] == [f"prepared {scene}", "idle"]
    worker.close()


def test_a_goal_interrupts_the_preparation_which_then_resumes():
    slow = Slow()
    worker = ReasonerWorker(slow, slow.events.put)
    worker.offer(lambda: "bad")
    assert isinstance(slow.next(), KeyError)
    for scene in "ab":
        worker.offer(lambda scene=scene: scene)
        assert slow.next() == f"prepare {scene}"
    worker.ground("goal", None, CancelToken(), "")
    assert [slow.next(), slow.next()] == ["goal", "prepare b"]
    worker.close()
    assert slow.next() == "close"
    with pytest.raises(EdgeVlaError, match="released"):
        worker.ground("goal", None, CancelToken(), "")


def test_the_preparation_gives_way_to_the_arm_unless_it_is_awaited():
    slow = Slow()
    worker = ReasonerWorker(slow, slow.events.put)
    worker.offer(lambda: "a")
    assert slow.next() == "prepare a"
    worker.note_arm(moving=True)
    worker.offer(lambda: "b")
    with pytest.raises(queue.Empty):
        slow.events.get(timeout=1.5)
    worker.note_arm(moving=False)
    assert slow.next() == "prepare b"
    worker.note_arm(moving=True)
    slow.prepare = lambda scene, cancel: slow.events.put(f"prepared {scene}")
    worker.await_preparation()
    assert slow.next() == "prepared b"
    worker.close()


def test_a_second_goal_waits_its_turn_and_can_be_cancelled_meanwhile():
    slow, cancel = Slow(), CancelToken()
    worker = ReasonerWorker(slow, slow.events.put)
    first = threading.Thread(target=worker.ground, args=("wait", None, CancelToken(), ""))
    first.start()
    assert slow.next() == "wait"
    threading.Timer(0.2, cancel.cancel).start()
    with pytest.raises(EdgeVlaError, match="Cancelled"):
        worker.ground("second", None, cancel, "")
    slow.go.set()
    worker.close()
    assert slow.next() == "close"
