import numpy as np
import pytest

from edge_vla_sim.evaluation.halting import JointSample, measure_halt

TIMES_S = np.arange(0, 1.5, 0.005)


def halt_of(speeds):
    positions = np.cumsum(speeds) * 0.005
    rows = zip(TIMES_S + 7, positions, np.abs(speeds), strict=True)
    return measure_halt([JointSample(time_s, (at, 0.0), speed) for time_s, at, speed in rows])


def test_the_time_runs_from_the_request_and_includes_the_delay():
    halt = halt_of(np.clip(3 - 10 * (TIMES_S - 0.1), 0, 3))
    assert (halt.speed_rad_s, halt.resumed) == (3, False)
    assert halt.stop_s == pytest.approx(0.4, abs=0.006)


def test_reversing_is_not_stopping():
    assert halt_of(np.clip(1 - 5 * TIMES_S, -1, 1)).stop_s is None


@pytest.mark.parametrize("speed", [1.0, 0.025])
def test_moving_again_is_seen_however_slow(speed):
    halt = halt_of(np.where(TIMES_S < 0.2, 2.0, speed * (TIMES_S > 0.8)))
    assert halt.resumed
    assert halt.stop_s == pytest.approx(0.2, abs=0.006)
