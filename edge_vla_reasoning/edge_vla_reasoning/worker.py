"""Shares one reasoner between goals and the preparation of scenes. Goals come first.

Preparation also gives way to the arm, whose planning and control need the same cores.
"""

import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

import numpy as np

from edge_vla_common.cancellation import CancelToken
from edge_vla_common.errors import EdgeVlaError, ErrorCode
from edge_vla_common.types.plan import Plan
from edge_vla_common.types.queries import Answer, Embeddings, QueryKind
from edge_vla_common.types.scene import Picture, Scene
from edge_vla_reasoning.backends.consultation import Consultation
from edge_vla_reasoning.backends.embedding import check_items
from edge_vla_reasoning.reasoner import Reasoner

# A free reasoner wakes a waiting goal at once. This bounds how late it notices a cancellation.
_POLL_S = 0.05
_CLOSE_S = 3.0
_QUEUE_S = 120.0
_REST_S = 1.0  # Longer than the gap from a plan to its first motion, and between two motions.


class ReasonerWorker:
    """Owns a reasoner, and lets one thread at a time call it."""

    def __init__(self, reasoner: Reasoner, report: Callable[[Exception], None]) -> None:
        """``report`` gets, inside an ``except`` block, the errors of work in the background."""
        self._reasoner = reasoner
        self._report = report
        self._changed = threading.Condition()
        self._in_use = False
        self._closed = False
        self._goals = 0
        self._pending: Callable[[], Scene] | None = None
        self._prepared = False
        self._waiters = 0
        self._arm_moving = False
        self._rest_until_s = 0.0
        self._preparation = CancelToken()
        self._thread = threading.Thread(target=self._run, name="prepare", daemon=True)
        self._thread.start()

    def offer(self, read_scene: Callable[[], Scene] | None) -> None:
        """Prepare this scene when there is time, in place of any earlier one. None for none."""
        with self._changed:
            self._pending, self._prepared = read_scene, False
            self._preparation.cancel()
            self._changed.notify_all()

    def note_arm(self, *, moving: bool) -> None:
        """Hold the preparation while the arm moves, and for a moment after."""
        with self._changed:
            if moving != self._arm_moving:
                self._arm_moving = moving
                self._rest()

    def ground(
        self, instruction: str, scene: Scene, cancel: CancelToken, conversation_id: str
    ) -> Plan:
        """Interrupt the preparation, wait for any earlier goal, and ground."""
        with self._turn(cancel):
            plan = self._reasoner.ground(instruction, scene, cancel, conversation_id)
            self._rest()
        cancel.raise_if_cancelled()
        return plan

    def query(
        self, kind: QueryKind, words: str, scene: Scene, cancel: CancelToken, conversation_id: str
    ) -> Answer:
        with self._turn(cancel):
            answer = self._reasoner.query(kind, words, scene, cancel, conversation_id)
        cancel.raise_if_cancelled()
        return answer

    def consult(self, message: Consultation, cancel: CancelToken) -> str:
        with self._turn(cancel):
            return self._reasoner.consult(message, cancel)

    def embed(
        self, texts: Sequence[str], pictures: Sequence[Picture], cancel: CancelToken
    ) -> Embeddings:
        """One item at a time, so that no other goal waits for a whole batch."""
        check_items(texts, pictures)
        items: list[tuple[list[str], list[Picture]]] = [([text], []) for text in texts]
        items += [([], [picture]) for picture in pictures]
        done = []
        for item in items or [([], [])]:
            with self._changed:
                self._changed.wait_for(lambda: not self._goals, _POLL_S)
            with self._turn(cancel):
                done.append(self._reasoner.embed(*item, cancel))
        return Embeddings(
            done[0].model,
            np.concatenate([each.texts for each in done]),
            np.concatenate([each.pictures for each in done]),
        )

    def forget(self) -> None:
        """Drop the scene on offer, and empty the reasoner's caches."""
        self.offer(None)
        with self._turn(CancelToken()):
            self._reasoner.forget()

    def await_preparation(self) -> None:
        """Wait until a scene has been offered and the latest one is prepared, arm or no arm."""
        with self._changed:
            self._waiters += 1
            self._changed.notify_all()
            done = self._changed.wait_for(lambda: self._prepared or self._closed, _QUEUE_S)
            self._waiters -= 1
        if not done:
            raise EdgeVlaError(ErrorCode.TIMEOUT, f"No scene was prepared in {_QUEUE_S:g} s.")

    def close(self) -> None:
        """Release the model, at once or else as soon as the work that is using it has ended."""
        with self._changed:
            self._closed = True
            self.offer(None)
        self._thread.join(_CLOSE_S)

    @contextmanager
    def _turn(self, cancel: CancelToken) -> Iterator[None]:
        with self._changed:
            self._goals += 1
            self._preparation.cancel()
            try:
                self._wait_until_free(cancel)
            finally:
                self._goals -= 1
                self._changed.notify_all()
            self._in_use = True
        try:
            yield
        finally:
            self._release()

    def _wait_until_free(self, cancel: CancelToken) -> None:
        for _ in range(round(_QUEUE_S / _POLL_S)):
            cancel.raise_if_cancelled()
            if self._closed:
                raise EdgeVlaError(ErrorCode.NOT_READY, "The model has been released.")
            if self._changed.wait_for(lambda: not (self._in_use or self._closed), _POLL_S):
                return
        raise EdgeVlaError(ErrorCode.BUSY, "The model is busy with another goal. Try again.")

    def _release(self) -> None:
        with self._changed:
            self._in_use = False
            self._changed.notify_all()

    def _rest(self) -> None:
        with self._changed:
            self._rest_until_s = time.monotonic() + _REST_S
            self._preparation.cancel()
            self._changed.notify_all()

    def _wait_for_work(self) -> None:
        while True:
            self._changed.wait_for(self._has_work)
            rest_s = self._rest_until_s - time.monotonic()
            if self._closed or self._waiters or rest_s <= 0:
                return
            self._changed.wait(rest_s)

    def _has_work(self) -> bool:
        held = self._goals or (self._arm_moving and not self._waiters)
        wanted = self._closed or (self._pending is not None and not held)
        return wanted and not self._in_use

    def _run(self) -> None:
        while True:
            with self._changed:
                self._wait_for_work()
                read_scene = self._pending
                if self._closed or read_scene is None:
                    break
                self._in_use = True
                cancel = self._preparation = CancelToken()
            try:
                self._reasoner.prepare(read_scene(), cancel)
            except Exception as error:
                if not cancel.cancelled:
                    self._report(error)
            with self._changed:
                # Work that was interrupted is taken up again.
                if self._pending is read_scene and not cancel.cancelled:
                    self._pending, self._prepared = None, True
                self._release()
        self._reasoner.close()
