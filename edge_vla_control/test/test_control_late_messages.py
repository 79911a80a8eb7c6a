"""Messages that arrive late, as on a busy machine, cause neither a false halt nor a missed one."""

from dataclasses import replace

import numpy as np
import pytest
from control_rig import Rig, profile_of
from control_scenes import scene_of, thing

from edge_vla_common.cancellation import CancelToken
from edge_vla_common.errors import EdgeVlaError
from edge_vla_control.execution.executor import Watchdog
from edge_vla_control.execution.joint_feed import JointFeed
from edge_vla_control.execution.path_monitor import PathBlockedError, PathMonitor
from edge_vla_control.model.kinematics import Kinematics
from edge_vla_control.model.limits import Limits
from edge_vla_control.model.shapes import bounding_solid
from edge_vla_control.parameters import ControlParameters
from edge_vla_control.planning.timing import Curve

PROFILE = profile_of("ur5")
HOME = np.array(PROFILE.home_rad)
PATH = np.linspace(HOME, HOME + np.eye(6)[0])
OBSTACLE = Kinematics(PROFILE).tool_pose(PATH[-1])[:3, 3] + np.linspace(-0.004, 0.004, 8)[:, None]
NOTHING = np.empty((0, 3))


def started(*clouds, **values):
    """A monitor whose motion starts at 10 s, and the moving arm's joint sample at 10.1 s."""
    parameters = ControlParameters(**values)
    feed = JointFeed(PROFILE, parameters.arm, lambda: 10.0, has_gripper=False)
    monitor = PathMonitor(PROFILE, parameters, feed, ())
    monitor.send_request = lambda: True
    feed.update(10.0, PROFILE.joint_names, PATH[0])
    for cloud in clouds:
        monitor.update(*cloud)
    monitor.check_start(PATH, CancelToken())
    feed.update(10.1, PROFILE.joint_names, PATH[1])
    return monitor, feed.fresh()


def test_an_obstacle_that_was_removed_before_the_start_does_not_halt_the_arm():
    monitor, sample = started((5.0, OBSTACLE), (10.2, NOTHING))
    monitor.check(PATH, sample)
    with pytest.raises(PathBlockedError):
        started((5.0, NOTHING), (10.2, OBSTACLE))


def test_an_obstacle_halts_the_arm_while_the_joint_states_lag_several_clouds_behind():
    monitor, sample = started((10.0, NOTHING))
    for stamp_s in (10.1, 10.225, 10.35, 10.475):
        monitor.update(stamp_s, OBSTACLE)
    with pytest.raises(PathBlockedError):
        monitor.check(PATH, sample)


def test_a_declared_shelf_is_no_unknown_obstacle_before_the_first_scene(tmp_path):
    (x, y, z), path = OBSTACLE.mean(axis=0), tmp_path / "surfaces.yaml"
    shelf = f"{{name: shelf, height: {z:.3f}, at: [{x:.3f}, {y:.3f}], size: [0.1, 0.1]}}"
    path.write_text(f"format: 1\nsurfaces: [{shelf}]\n")
    started((10.0, OBSTACLE), surfaces=str(path))
    with pytest.raises(PathBlockedError):
        started((10.0, OBSTACLE))


def test_a_load_that_has_swung_in_the_fingers_is_no_obstacle_but_a_thing_beside_it_is():
    rod = thing(1, (0, 0), (0.3, 0.02, 0.01))
    load = (bounding_solid(rod),)
    monitor, sample = started((10.0, NOTHING))
    monitor.scene_and_load = lambda: (scene_of(replace(rod, collision_solids=load)), load, 1)
    tool = Kinematics(PROFILE).tool_pose(PATH[0])
    raised_end_m = np.linspace(0.11, 0.14, 8)[:, None] * (tool[:3, 0] - tool[:3, 2]) / 2**0.5
    monitor.update(10.05, tool[:3, 3] + raised_end_m)
    monitor.check(PATH, sample)
    monitor.update(10.1, OBSTACLE)
    with pytest.raises(PathBlockedError):
        monitor.check(PATH, sample)


class LateNotice(Watchdog):
    """A watchdog whose notice of braking arrived after the last motion had ended."""

    is_pending = True

    def check(self):
        if self.is_pending:
            raise self.halted_error()

    def release(self):
        self.is_pending = False


def test_a_late_notice_of_braking_refuses_only_one_motion():
    rig = Rig()
    rig.executor._watchdog = LateNotice()
    trajectory = Curve(PATH[[0, 5]]).timed(Limits.of(PROFILE))
    with pytest.raises(EdgeVlaError, match="froze"):
        rig.executor.run(trajectory, CancelToken())
    assert not rig.robot.commands
    rig.executor.run(trajectory, CancelToken())
    assert rig.robot.joints == pytest.approx(PATH[5], abs=0.003)
