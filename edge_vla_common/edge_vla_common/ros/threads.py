"""Passes work between a node's executor thread and its worker threads.

Every node uses a single-threaded executor, for short callbacks only. That costs least when idle,
and it rules out rclpy's races between sending a request and receiving its reply. Slow work goes to
a thread with `run_in_thread`, and calls back into ROS with `on_executor`.
"""

import concurrent.futures
import threading
from collections import deque
from collections.abc import Callable
from typing import TypeVar
from weakref import WeakKeyDictionary

from rclpy.node import Node
from rclpy.task import Future

ValueT = TypeVar("ValueT")

_WAITING_WORK: "WeakKeyDictionary[Node, deque[Callable[[], None]]]" = WeakKeyDictionary()


def _run_into(outcome: "concurrent.futures.Future[ValueT]", work: Callable[[], ValueT]) -> None:
    """Run work, and store its result or its exception in a future."""
    try:
        outcome.set_result(work())
    except Exception as error:
        outcome.set_exception(error)


async def run_in_thread(node: Node, work: Callable[[], ValueT]) -> ValueT:
    """From a coroutine callback, run blocking work while the executor goes on spinning.

    The callback's group must be reentrant, or the group's other callbacks wait for this one.
    """
    executor = node.executor
    outcome: concurrent.futures.Future[ValueT] = concurrent.futures.Future()
    finished = Future(executor=executor)

    def finish() -> None:
        finished.set_result(True)
        executor.wake()

    def run() -> None:
        _run_into(outcome, work)
        executor.create_task(finish)

    threading.Thread(target=run, daemon=True).start()
    await finished
    return outcome.result()


def on_executor(node: Node, work: Callable[[], ValueT]) -> "concurrent.futures.Future[ValueT]":
    """From any thread, have the node's executor run brief work, in the order of these calls."""
    outcome: concurrent.futures.Future[ValueT] = concurrent.futures.Future()
    # rclpy runs its newest task first, so each task takes the oldest work instead of its own.
    waiting = _WAITING_WORK.setdefault(node, deque())
    waiting.append(lambda: _run_into(outcome, work))
    node.executor.create_task(lambda: waiting.popleft()())
    return outcome
