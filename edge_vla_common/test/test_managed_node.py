import gc
import os
import threading
import time
import weakref
from concurrent.futures import ThreadPoolExecutor

import pytest
from pydantic import Field

from edge_vla_common.cancellation import CancelToken
from edge_vla_common.config.parameters import Parameters
from edge_vla_common.errors import EdgeVlaError, ErrorCode

pytest.importorskip("rclpy")

from lifecycle_msgs.msg import Transition
from lifecycle_msgs.srv import ChangeState
from rclpy.node import Node
from rclpy.parameter import Parameter

from edge_vla_common.ros import calls, threads
from edge_vla_common.ros.calls import ActionCaller, ServiceCaller, presence_of
from edge_vla_common.ros.goals import GoalServer
from edge_vla_common.ros.managed_node import ManagedNode
from edge_vla_common.ros.spinning import private_context, spinning
from edge_vla_common.ros.threads import on_executor
from edge_vla_interfaces.action import Ground
from edge_vla_interfaces.msg import Heartbeat


class Limits(Parameters):
    speed_m_s: float = Field(default=0.5, gt=0, le=1, description="Speed.")


class WorkerParameters(Parameters):
    limits: Limits = Limits()
    offsets_m: tuple[float, ...] = Field(default=(), description="Offsets.")


class Worker(ManagedNode):
    def __init__(self, **options):
        super().__init__("worker", WorkerParameters, **options)
        self.loaded = None
        self.waiting = threading.Event()
        self.server = GoalServer(
            self,
            Ground,
            "work",
            self.work,
            lambda _, error: Ground.Result(code=int(error.code), message=error.message),
        )

    def load(self, parameters):
        self.loaded = parameters

    def unload(self):
        self.loaded = None

    def halt(self):
        self.server.cancel_all(ErrorCode.STOPPED, "Deactivated.")

    def work(self, handle, cancel):
        self.require_active()
        if handle.request.instruction == "crash":
            raise KeyError("lost")
        self.request = handle.request
        if handle.request.instruction == "wait":
            handle.publish_feedback(Ground.Feedback())
            self.waiting.set()
            cancel.wait(30)
            cancel.raise_if_cancelled()
        return Ground.Result(message="worked")


class Rig:
    def __init__(self, context):
        options = {"context": context, "namespace": f"test_{os.getpid()}_{time.monotonic_ns()}"}
        self.worker = Worker(**options)
        self.node = Node("caller", **options)
        self.beats = []
        self.node.create_subscription(Heartbeat, "heartbeat", self.beats.append, 10)
        self.lifecycle = ServiceCaller(self.node, ChangeState, "worker/change_state")
        self.action = ActionCaller(self.node, Ground, "work")

    def change(self, *transitions):
        requests = [ChangeState.Request(transition=Transition(id=each)) for each in transitions]
        return all(self.lifecycle.call(request, 10).success for request in requests)

    def activate(self):
        assert self.change(Transition.TRANSITION_CONFIGURE, Transition.TRANSITION_ACTIVATE)

    def send(self, instruction, cancel=None, silence_s=10, on_feedback=None):
        return self.action.call(
            Ground.Goal(instruction=instruction), silence_s, cancel or CancelToken(), on_feedback
        )

    def once_waiting(self, action):
        threading.Thread(target=lambda: self.worker.waiting.wait(10) and action()).start()


def eventually(condition):
    deadline = time.monotonic() + 10
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.02)
    return condition()


@pytest.fixture
def rig():
    with private_context() as context:
        rig = Rig(context)
        with spinning(rig.worker, rig.node):
            yield rig


def test_works_only_when_active_and_unloads_on_cleanup(rig):
    assert rig.send("go").code == ErrorCode.NOT_READY
    rig.activate()
    assert rig.send("go").message == "worked"
    assert eventually(lambda: rig.beats and rig.beats[-1].ready)
    assert rig.change(Transition.TRANSITION_DEACTIVATE, Transition.TRANSITION_CLEANUP)
    assert rig.worker.loaded is None


def test_survives_an_impossible_transition(rig):
    assert not rig.change(Transition.TRANSITION_ACTIVATE)
    rig.activate()


def test_a_bad_parameter_fails_configure_and_the_heartbeat_says_why(rig):
    rig.worker.set_parameters([Parameter("limits.speed_m_s", value=7)])
    assert not rig.change(Transition.TRANSITION_CONFIGURE)
    assert eventually(lambda: rig.beats and "limits.speed_m_s" in rig.beats[-1].message)
    assert rig.beats[-1].code == ErrorCode.INVALID_CONFIGURATION


def test_parameters_are_fixed_once_configured(rig):
    rig.worker.set_parameters([Parameter("offsets_m", value=[1, 2])])
    rig.activate()
    assert rig.worker.loaded.offsets_m == (1.0, 2.0)
    assert not rig.worker.set_parameters([Parameter("offsets_m", value=[3])])[0].successful


def test_an_unexpected_exception_becomes_a_code(rig):
    rig.activate()
    assert rig.send("crash").code == ErrorCode.INTERNAL_ERROR


def test_cancel_reaches_the_work(rig):
    rig.activate()
    cancel = CancelToken()
    rig.once_waiting(cancel.cancel)
    assert rig.send("wait", cancel).code == ErrorCode.CANCELLED


def test_deactivate_ends_the_work(rig):
    rig.activate()
    rig.once_waiting(lambda: rig.change(Transition.TRANSITION_DEACTIVATE))
    assert rig.send("wait").code == ErrorCode.STOPPED


def test_a_silent_server_times_out_and_is_cancelled(rig):
    rig.activate()
    with pytest.raises(EdgeVlaError) as raised:
        rig.send("wait", silence_s=0.3)
    assert raised.value.code == ErrorCode.TIMEOUT
    assert eventually(lambda: rig.worker.waiting.is_set() and rig.worker.server.idle)


def test_a_cancel_right_after_sending_is_not_lost(rig, monkeypatch):
    rig.activate()
    cancel, send = CancelToken(), calls._Goal.send

    def send_and_cancel(goal, *arguments):
        send(goal, *arguments)
        cancel.cancel()
        assert eventually(lambda: len(threads._WAITING_WORK[rig.node]))  # Before any reply is read.

    monkeypatch.setattr(calls._Goal, "send", send_and_cancel)
    assert rig.send("wait", cancel).code == ErrorCode.CANCELLED


def test_a_cancel_that_is_not_confirmed_says_so(rig, monkeypatch):
    rig.activate()
    monkeypatch.setattr(calls, "_CANCEL_GRACE_S", 0.1)
    monkeypatch.setattr(calls._Goal, "cancel", lambda _: None)
    cancel = CancelToken()
    rig.once_waiting(cancel.cancel)
    with pytest.raises(EdgeVlaError, match="'work' has not confirmed"):
        rig.send("wait", cancel)
    rig.worker.halt()
    assert eventually(lambda: rig.worker.server.idle)


def test_a_listener_that_raises_cancels_its_goal_and_spares_the_executor(rig):
    def print_to_a_closed_pipe(_):
        raise BrokenPipeError

    rig.activate()
    rig.send("go")
    with pytest.raises(BrokenPipeError):
        rig.send("wait", on_feedback=print_to_a_closed_pipe)
    assert rig.worker.server.idle
    assert rig.send("go").message == "worked"


def test_a_goal_that_a_restarted_server_does_not_know_is_no_success(monkeypatch):
    monkeypatch.setattr(calls, "_FIRST_RESULT_RETRY_S", 0.1)
    with private_context() as context, ThreadPoolExecutor() as pool:
        rig = Rig(context)
        with spinning(rig.node):
            with spinning(rig.worker):
                rig.activate()
                outcome = pool.submit(rig.send, "wait", silence_s=60)
                assert rig.worker.waiting.wait(10)
            with spinning(Worker(context=context, namespace=rig.node.get_namespace())):
                error = outcome.exception()
    assert (error.code, "lost the goal" in error.message) == (ErrorCode.NOT_READY, True)


def test_a_call_ends_when_its_server_dies(rig, monkeypatch):
    rig.activate()
    rig.send("go")
    monkeypatch.setattr(calls, "_LATE_RESULT_S", 0.0)
    rig.action._presence = presence_of(rig.node, "worker")
    with pytest.raises(EdgeVlaError, match="has died") as caught:
        rig.send("wait", on_feedback=lambda _: rig.worker._presence.close())
    assert caught.value.code == ErrorCode.NOT_READY
    rig.worker.halt()
    assert eventually(lambda: rig.worker.server.idle)


def test_an_ended_goal_keeps_neither_its_request_nor_its_listener(rig, monkeypatch):
    def listener(_):
        pass

    rig.activate()
    rig.send("go")
    assert rig.worker.request.instruction == ""
    watched = weakref.ref(listener)
    monkeypatch.setattr(calls._Goal, "cancel", lambda _: None)
    with pytest.raises(EdgeVlaError):
        rig.send("wait", silence_s=0.3, on_feedback=listener)
    del listener
    gc.collect()
    assert watched() is None
    rig.worker.halt()
    assert eventually(lambda: rig.worker.server.idle)


def test_a_node_is_present_until_it_is_destroyed():
    with private_context() as context:
        worker = Worker(context=context, namespace=f"test_{os.getpid()}")
        itself, another = presence_of(worker, "worker"), presence_of(worker, "another")
        assert (itself.is_here(), another.is_here()) == (True, False)
        worker.destroy_node()
        assert not itself.is_here()


def test_work_for_the_executor_keeps_its_order(rig):
    queued, order = threading.Event(), []
    on_executor(rig.node, lambda: queued.wait(10))
    outcomes = [on_executor(rig.node, lambda n=n: order.append(n)) for n in range(20)]
    queued.set()
    for outcome in outcomes:
        outcome.result(10)
    assert order == list(range(20))
