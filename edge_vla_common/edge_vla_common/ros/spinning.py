"""Running a node: as a process of its own, or on a background thread."""

import gc
import os
import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeVar

import rclpy
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node
from rclpy.signals import SignalHandlerOptions

from edge_vla_common.config.network import apply_dds_settings
from edge_vla_common.ros.managed_node import ManagedNode

_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)
_WIND_DOWN_S = 4.0  # How long halted work may take to end.
_FLUSH_S = 0.1  # Time for the last messages to be sent.

NodeT = TypeVar("NodeT", bound=Node)


def run_node(create_node: Callable[[], NodeT]) -> NodeT:
    """Spin a node until SIGINT or SIGTERM, let it halt if it is managed, and return it."""
    signals: list[int] = []
    for number in _STOP_SIGNALS:
        signal.signal(number, lambda received, _: signals.append(received))
    apply_dds_settings()
    # rclpy's own handler would end the context before a moving arm could be told to stop.
    rclpy.init(signal_handler_options=SignalHandlerOptions.NO)
    # Exclude imported libraries from garbage collection, which would stall a motion for 0.1 s.
    gc.freeze()
    node = create_node()
    executor = SingleThreadedExecutor()
    executor.add_node(node)
    _wake_on_signal(executor)
    try:
        while not signals:
            executor.spin_once()
    finally:
        if isinstance(node, ManagedNode):
            node.wind_down()
            _spin_until(executor, node.is_idle, _WIND_DOWN_S)
            _spin_until(executor, lambda: False, _FLUSH_S)
            node.finalize()
        node.destroy_node()
        rclpy.try_shutdown()
    return node


def _wake_on_signal(executor: SingleThreadedExecutor) -> None:
    """Wake the executor on a stop signal. Python runs no handler while the executor waits."""
    reader, writer = os.pipe()
    os.set_blocking(writer, False)
    signal.set_wakeup_fd(writer)

    def wake() -> None:
        while os.read(reader, 1)[0] not in _STOP_SIGNALS:
            pass
        executor.create_task(lambda: None)

    threading.Thread(target=wake, name="signals", daemon=True).start()


def _spin_until(executor: SingleThreadedExecutor, done: Callable[[], bool], limit_s: float) -> None:
    deadline = time.monotonic() + limit_s
    while not done() and time.monotonic() < deadline:
        executor.spin_once(timeout_sec=0.02)


@contextmanager
def private_context(domain_id: int | None = None) -> Iterator[rclpy.Context]:
    """A ROS context that leaves the process's signal handlers and default context unchanged."""
    apply_dds_settings()
    context = rclpy.Context()
    rclpy.init(
        args=[],
        context=context,
        domain_id=domain_id,
        signal_handler_options=SignalHandlerOptions.NO,
    )
    try:
        yield context
    finally:
        context.try_shutdown()


@contextmanager
def spinning(*nodes: Node) -> Iterator[None]:
    """Spin nodes of one context on a background thread, and destroy them afterwards."""
    executor = SingleThreadedExecutor(context=nodes[0].context)
    for node in nodes:
        executor.add_node(node)
    ended = threading.Event()

    def spin() -> None:
        while not ended.is_set():
            executor.spin_once()

    thread = threading.Thread(target=spin, daemon=True)
    thread.start()
    try:
        yield
    finally:
        ended.set()
        # Queue an empty task, since executor.wake() alone does not make spin_once return.
        executor.create_task(lambda: None)
        thread.join(_WIND_DOWN_S)
        executor.shutdown(_WIND_DOWN_S)
        for node in nodes:
            node.destroy_node()
