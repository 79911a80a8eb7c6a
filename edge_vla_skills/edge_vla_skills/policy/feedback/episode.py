"""What the sensors showed of one attempt by a policy, and the buffer that collects it."""

import threading
from dataclasses import dataclass, replace

from edge_vla_common.types.motion import ArmState
from edge_vla_common.types.plan import Step
from edge_vla_common.types.scene import Picture, Scene

MAX_FRAMES = 32


@dataclass(frozen=True, eq=False)
class Moment:
    """The arm, ``time_s`` into the attempt."""

    time_s: float
    arm: ArmState


@dataclass(frozen=True, eq=False)
class Aftermath:
    """A look taken once the policy had ended and the arm had left the view, and the arm then.

    ``is_at_rest``: the look before it showed every thing in the same place.
    """

    scene: Scene
    arm: ArmState
    is_at_rest: bool = True


@dataclass(frozen=True, eq=False, kw_only=True)
class Episode:
    """One attempt, whole or so far.

    Attributes:
        instruction: What was asked for. The policy may have been given other words.
        steps: Our grounding of it in ``before``. Empty if there is none.
        before: The table before the arm moved.
        moments: In order of time.
        frames: Camera images, spread over the attempt. The last is the newest.
        after: None while the policy runs.
    """

    instruction: str
    steps: tuple[Step, ...]
    before: Scene
    moments: tuple[Moment, ...] = ()
    frames: tuple[Picture, ...] = ()
    after: Aftermath | None = None


class EpisodeBuffer:
    """The policy's loop writes, and judges read. Neither copies an image or waits for the other."""

    def __init__(self, start: Episode) -> None:
        self._start = start
        self._lock = threading.Lock()
        self._moments: list[Moment] = []
        self._frames: list[Picture] = []
        self._newest: Picture | None = None
        self._frames_seen, self._stride = 0, 1

    def add(self, time_s: float, arm: ArmState, image: Picture | None = None) -> None:
        with self._lock:
            if image is not None:
                self._keep(image)
            self._moments.append(Moment(time_s, arm))

    def so_far(self) -> Episode:
        with self._lock:
            moments, frames, newest = tuple(self._moments), list(self._frames), self._newest
        if newest is not None and newest is not frames[-1]:
            frames.append(newest)
        return replace(self._start, moments=moments, frames=tuple(frames))

    def _keep(self, image: Picture) -> None:
        """However long the attempt, the frames kept stay few and evenly spread."""
        if self._frames_seen % self._stride == 0:
            self._frames.append(image)
            if len(self._frames) >= MAX_FRAMES:
                self._frames, self._stride = self._frames[::2], 2 * self._stride
        self._newest = image
        self._frames_seen += 1
