"""Signal handling for commands that must stop the arm before they exit."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from types import FrameType


@contextmanager
def handling_stop_signals(
    handler: Callable[[int, FrameType | None], object] = signal.default_int_handler,
) -> Iterator[None]:
    """Handle SIGINT, SIGTERM and SIGHUP alike, by default by raising `KeyboardInterrupt`.

    SIGINT is handled even if the process inherited it as ignored, as a script's background job
    does, so that it always stops the arm. An ignored SIGHUP stays ignored, for ``nohup``.
    Outside the main thread, where Python delivers no signals, this does nothing.
    """
    numbers = [signal.SIGINT, signal.SIGTERM]
    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:
        numbers.append(signal.SIGHUP)
    with ExitStack() as restore:
        for number in numbers if threading.current_thread() is threading.main_thread() else ():
            restore.callback(signal.signal, number, signal.signal(number, handler))
        yield
