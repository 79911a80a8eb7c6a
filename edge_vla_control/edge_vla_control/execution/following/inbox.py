"""Where chunks wait between the service that takes them and the thread that moves the arm."""

import math
import threading
import time

from edge_vla_common.types.chunks import Chunk
from edge_vla_common.types.scene import Scene


class Inbox:
    """Holds the newest chunk only, since an older one rests on an older observation."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._chunk: Chunk | None = None
        self._scene: Scene | None = None
        self._left_s = 0.0
        self._heard_at = time.monotonic()

    def put(self, chunk: Chunk | None, scene: Scene | None = None) -> float:
        """Leave a chunk, or only a sign of life, and learn how much motion is left."""
        with self._lock:
            self._heard_at = time.monotonic()
            if chunk:
                self._chunk, self._scene = chunk, scene or self._scene
            return math.inf if self._chunk else self._left_s

    def take(self) -> Chunk | None:
        with self._lock:
            if self._chunk:
                self._left_s = math.inf
            chunk, self._chunk = self._chunk, None
            return chunk

    def take_scene(self) -> Scene | None:
        with self._lock:
            scene, self._scene = self._scene, None
            return scene

    def report(self, left_s: float) -> None:
        with self._lock:
            self._left_s = left_s

    @property
    def silence_s(self) -> float:
        return time.monotonic() - self._heard_at
