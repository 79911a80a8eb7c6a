"""Passes chunks from the ``Steer`` service's thread to the thread that moves the arm."""

import math
import threading
import time

from edge_vla_common.types.chunks import Chunk
from edge_vla_common.types.scene import Scene


class ChunkInbox:
    """Holds only the newest chunk, since an older one is based on an older observation."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._chunk: Chunk | None = None
        self._scene: Scene | None = None
        self._left_s = 0.0
        self._received_at = time.monotonic()

    def put(self, chunk: Chunk | None, scene: Scene | None = None) -> float:
        """Store a chunk, or with None only a keep-alive. Return the seconds of motion left."""
        with self._lock:
            self._received_at = time.monotonic()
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
        """Set the seconds of motion left. Infinity means that no new chunk is wanted yet."""
        with self._lock:
            self._left_s = left_s

    @property
    def silence_s(self) -> float:
        return time.monotonic() - self._received_at
