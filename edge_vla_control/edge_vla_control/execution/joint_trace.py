"""Records the joint states during one goal, for that goal's result."""

from collections import deque
from collections.abc import Sequence

import numpy as np

from edge_vla_common.types.motion import JointTrace
from edge_vla_control.execution.joint_feed import JointSample

_PERIOD_S = 0.04  # The shortest time between two recorded samples.
_MAX_SAMPLES = 5000  # Of a longer goal, only the end is kept.


class JointTraceRecorder:
    """`record` may be called from another thread than `start` and `finish`."""

    def __init__(self, joint_names: Sequence[str]) -> None:
        self._joint_names = tuple(joint_names)
        self._samples: deque[JointSample] | None = None

    def start(self) -> None:
        self._samples = deque(maxlen=_MAX_SAMPLES)

    def record(self, sample: JointSample | None) -> None:
        samples = self._samples
        if samples is None or sample is None:
            return
        if not samples or abs(sample.stamp_s - samples[-1].stamp_s) >= _PERIOD_S:
            samples.append(sample)

    def finish(self) -> JointTrace:
        """Stop recording, and return the samples since `start`."""
        samples, self._samples = list(self._samples or ()), None
        positions_rad = np.array([each.joints_rad for each in samples])
        return JointTrace(
            joint_names=self._joint_names,
            stamps_s=np.array([each.stamp_s for each in samples]),
            positions_rad=positions_rad.reshape(-1, len(self._joint_names)),
            openings_m=np.array([each.opening_m for each in samples]),
        )
