import os
import threading
import time

import pytest
from pydantic import Field

from edge_vla_common.cancellation import CancelToken
from edge_vla_common.errors import EdgeVlaError, ErrorCode
from edge_vla_common.parameters import Parameters

pytest.importorskip("rclpy")

from lifecycle_msgs.msg import Transition
from lifecycle_msgs.srv import ChangeState
from rclpy.node import Node
from rclpy.parameter import Parameter

from edge_vla_common.ros.calls import ActionCaller, ServiceCaller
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
        if handle.request.instruction == "wait":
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

    def send(self, instruction, cancel=None, silence_s=10):
        return self.action.call(
            Ground.Goal(instruction=instruction), silence_s, cancel or CancelToken()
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


def test_work_for_the_executor_keeps_its_order(rig):
    queued, order = threading.Event(), []
    on_executor(rig.node, lambda: queued.wait(10))
    outcomes = [on_executor(rig.node, lambda n=n: order.append(n)) for n in range(20)]
    queued.set()
    for outcome in outcomes:
        outcome.result(10)
    assert order == list(range(20))
