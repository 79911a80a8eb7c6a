"""An episode is the sensor data from one attempt by a policy. A buffer collects it live."""

import threading
from dataclasses import dataclass, replace

from edge_vla_common.geometry.transforms import FloatArray
from edge_vla_common.types.motion import ArmState
from edge_vla_common.types.plan import Step
from edge_vla_common.types.scene import Picture, Scene

MAX_FRAMES = 32
"""The most frames that an episode keeps, which is also the most that one VLM request holds."""


@dataclass(frozen=True, eq=False)
class ArmSample:
    """The arm's state at ``time_s`` seconds into the attempt."""

    time_s: float
    arm: ArmState

    @property
    def tool_m(self) -> FloatArray:
        """The point between the fingertips, in the base frame."""
        return self.arm.tool_to_base[:3, 3]


@dataclass(frozen=True, eq=False)
class FinalState:
    """The scene and the arm after the policy has ended and the arm has left the camera's view.

    ``is_at_rest`` is true if no entity had moved since the observation before this one.
    """

    scene: Scene
    arm: ArmState
    is_at_rest: bool = True


@dataclass(frozen=True, eq=False, kw_only=True)
class Episode:
    """One attempt by a policy, finished or still running.

    Attributes:
        instruction: The user's instruction. The policy may have been given a different prompt.
        steps: The instruction grounded in ``before``. Empty if it could not be grounded.
        before: The scene before the arm moved.
        arm_samples: The arm's states, in order of time.
        frames: Camera images, spread evenly over the attempt. The last is the newest.
        frame_times_s: The time of each frame, on the clock of ``arm_samples``. Empty if unknown.
        after: The final state, or None while the policy runs.
    """

    instruction: str
    steps: tuple[Step, ...]
    before: Scene
    arm_samples: tuple[ArmSample, ...] = ()
    frames: tuple[Picture, ...] = ()
    frame_times_s: tuple[float, ...] = ()
    after: FinalState | None = None


class EpisodeBuffer:
    """Collects an episode from the rollout's thread, for success detectors on other threads."""

    def __init__(self, start: Episode) -> None:
        self._start = start
        self._lock = threading.Lock()
        self._samples: list[ArmSample] = []
        self._frames: list[tuple[float, Picture]] = []
        self._newest: tuple[float, Picture] | None = None
        self._frames_seen, self._stride = 0, 1

    def add(self, time_s: float, arm: ArmState, image: Picture | None = None) -> None:
        with self._lock:
            self._samples.append(ArmSample(time_s, arm))
            if image is None:
                return
            self._newest = (time_s, image)
            if self._frames_seen % self._stride == 0:
                self._frames.append(self._newest)
            if len(self._frames) >= MAX_FRAMES:  # Halve the frame rate, for past frames too.
                self._frames, self._stride = self._frames[::2], 2 * self._stride
            self._frames_seen += 1

    def so_far(self) -> Episode:
        """The episode up to now. It shares the images with the buffer."""
        with self._lock:
            samples, frames, newest = tuple(self._samples), list(self._frames), self._newest
        if newest and newest is not frames[-1]:
            frames.append(newest)
        return replace(
            self._start,
            arm_samples=samples,
            frames=tuple(image for _, image in frames),
            frame_times_s=tuple(time_s for time_s, _ in frames),
        )
