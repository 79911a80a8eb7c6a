"""Schedules access to the node's reasoner, which only one thread may use at a time.

When no goal needs the reasoner, a background thread *prepares* the latest scene by running the
models on its entities. A goal interrupts that. So does arm motion, as motion planning and control
need the same CPU cores.
"""

import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

import numpy as np

from edge_vla_common.cancellation import CancelToken
from edge_vla_common.errors import EdgeVlaError, ErrorCode
from edge_vla_common.types.plan import Plan
from edge_vla_common.types.queries import Embeddings
from edge_vla_common.types.request import Request
from edge_vla_common.types.scene import Picture, Scene
from edge_vla_reasoning.backends.embedded.embedding import check_items
from edge_vla_reasoning.reasoner import Reasoner

_POLL_S = 0.05  # How often a waiting goal checks for cancellation.
_CLOSE_S = 3.0  # How long `close` waits for the background thread.
_MAX_WAIT_S = 120.0
_PAUSE_S = 1.0  # Must exceed the delay from a plan to its first motion, and between motions.


class ReasonerWorker:
    """Owns a reasoner. Its methods may be called from any thread."""

    def __init__(self, reasoner: Reasoner, report: Callable[[Exception], None]) -> None:
        """``report`` is called with each error of preparation, from inside its ``except`` block."""
        self._reasoner = reasoner
        self._on_error = report
        self._condition = threading.Condition()
        self._in_use = False
        self._closed = False
        self._waiting_goals = 0
        self._pending_scene: Callable[[], Scene] | None = None
        self._prepared = False
        self._preparation_waiters = 0
        self._arm_moving = False
        self._paused_until_s = 0.0
        self._preparation_cancel = CancelToken()
        self._thread = threading.Thread(target=self._run, name="prepare", daemon=True)
        self._thread.start()

    def offer(self, read_scene: Callable[[], Scene] | None) -> None:
        """Queue a scene for preparation, replacing any earlier one. None empties the queue."""
        with self._condition:
            self._pending_scene, self._prepared = read_scene, False
            self._preparation_cancel.cancel()
            self._condition.notify_all()

    def note_arm(self, *, moving: bool) -> None:
        """Pause preparation while the arm moves, and for a moment after."""
        with self._condition:
            if moving != self._arm_moving:
                self._arm_moving = moving
                self._pause_preparation()

    def ground(
        self, instruction: str, scene: Scene, cancel: CancelToken, conversation_id: str
    ) -> Plan:
        """Plan an instruction. Preparation then pauses, since the arm is about to move."""
        with self.using(cancel) as reasoner:
            plan = reasoner.ground(instruction, scene, cancel, conversation_id)
            self._pause_preparation()
        return plan

    def read(self, words: str, cancel: CancelToken) -> Request:
        """Read a request. Preparation then pauses, since a goal for the same words follows."""
        with self.using(cancel) as reasoner:
            self._pause_preparation()
            return reasoner.read(words)

    def embed(
        self, texts: Sequence[str], pictures: Sequence[Picture], cancel: CancelToken
    ) -> Embeddings:
        """Embed one item at a time, so that no other goal has to wait for a whole batch."""
        check_items(texts, pictures)
        items: list[tuple[list[str], list[Picture]]] = [([text], []) for text in texts]
        items += [([], [picture]) for picture in pictures]
        result = []
        for item in items or [([], [])]:
            with self._condition:
                self._condition.wait_for(lambda: not self._waiting_goals, _POLL_S)
            with self.using(cancel) as reasoner:
                result.append(reasoner.embed(*item, cancel))
        return Embeddings(
            result[0].model,
            np.concatenate([each.texts for each in result]),
            np.concatenate([each.pictures for each in result]),
        )

    def forget(self) -> None:
        """Drop the queued scene, and empty the reasoner's caches."""
        self.offer(None)
        with self.using(CancelToken()) as reasoner:
            reasoner.forget()

    def await_preparation(self) -> None:
        """Wait until the latest scene is prepared. Arm motion does not pause it during the wait."""
        with self._condition:
            self._preparation_waiters += 1
            self._condition.notify_all()
            result = self._condition.wait_for(lambda: self._prepared or self._closed, _MAX_WAIT_S)
            self._preparation_waiters -= 1
        if not result:
            raise EdgeVlaError(ErrorCode.TIMEOUT, f"No scene was prepared in {_MAX_WAIT_S:g} s.")

    def close(self) -> None:
        """Unload the model, as soon as nothing is using it."""
        with self._condition:
            self._closed = True
            self.offer(None)
        self._thread.join(_CLOSE_S)

    @contextmanager
    def using(self, cancel: CancelToken) -> Iterator[Reasoner]:
        """Interrupt preparation, wait for the reasoner, and hold it during the block."""
        with self._condition:
            self._waiting_goals += 1
            self._preparation_cancel.cancel()
            try:
                self._wait_until_free(cancel)
            finally:
                self._waiting_goals -= 1
                self._condition.notify_all()
            self._in_use = True
        try:
            yield self._reasoner
        finally:
            self._release()
        cancel.raise_if_cancelled()

    def _wait_until_free(self, cancel: CancelToken) -> None:
        for _ in range(round(_MAX_WAIT_S / _POLL_S)):
            cancel.raise_if_cancelled()
            if self._closed:
                raise EdgeVlaError(ErrorCode.NOT_READY, "The model has been released.")
            if self._condition.wait_for(lambda: not (self._in_use or self._closed), _POLL_S):
                return
        raise EdgeVlaError(ErrorCode.BUSY, "The model is busy with another goal. Try again.")

    def _release(self) -> None:
        with self._condition:
            self._in_use = False
            self._condition.notify_all()

    def _pause_preparation(self) -> None:
        with self._condition:
            self._paused_until_s = time.monotonic() + _PAUSE_S
            self._preparation_cancel.cancel()
            self._condition.notify_all()

    def _wait_for_work(self) -> None:
        while True:
            self._condition.wait_for(self._has_work)
            pause_s = self._paused_until_s - time.monotonic()
            if self._closed or self._preparation_waiters or pause_s <= 0:
                return
            self._condition.wait(pause_s)

    def _has_work(self) -> bool:
        is_paused = self._waiting_goals or (self._arm_moving and not self._preparation_waiters)
        is_due = self._closed or (self._pending_scene is not None and not is_paused)
        return is_due and not self._in_use

    def _run(self) -> None:
        while True:
            with self._condition:
                self._wait_for_work()
                read_scene = self._pending_scene
                if self._closed or read_scene is None:
                    break
                self._in_use = True
                cancel = self._preparation_cancel = CancelToken()
            try:
                self._reasoner.prepare(read_scene(), cancel)
            except Exception as error:
                if not cancel.cancelled:
                    self._on_error(error)
            with self._condition:
                # An interrupted scene stays pending, and is prepared again later.
                if self._pending_scene is read_scene and not cancel.cancelled:
                    self._pending_scene, self._prepared = None, True
                self._release()
        self._reasoner.close()
