"""Cooperative cancellation of work that runs on another thread."""

import threading

from edge_vla_common.errors import EdgeVlaError, ErrorCode


class CancelToken:
    """A flag with a reason. One thread sets it, and the working thread checks it."""

    def __init__(self) -> None:
        self._event = threading.Event()
        self._lock = threading.Lock()
        self.reason = (ErrorCode.CANCELLED, "")  # The code and message given to `cancel`.

    def cancel(self, code: ErrorCode = ErrorCode.CANCELLED, message: str = "Cancelled.") -> None:
        """Ask the work to end. The first reason given is the one reported."""
        with self._lock:
            if not self._event.is_set():
                self.reason = (code, message)
                self._event.set()

    @property
    def cancelled(self) -> bool:
        return self._event.is_set()

    def wait(self, timeout_s: float) -> bool:
        """Sleep until cancelled or until the time is up, and return whether it was cancelled."""
        return self._event.wait(timeout_s)

    def raise_if_cancelled(self) -> None:
        if self._event.is_set():
            raise EdgeVlaError(*self.reason)
