"""Measuring the whole stack, beside Gazebo, on a private domain."""

import statistics
import time
from pathlib import Path

from edge_vla_bringup.options import StackOptions
from edge_vla_common.errors import EdgeVlaError, ErrorCode
from edge_vla_description.profile import RobotProfile
from edge_vla_eval.bench.testbed import Testbed, start_testbed
from edge_vla_eval.studies.speed.record import Duration, NodeFigures, StackFigures
from edge_vla_eval.studies.speed.usage import family_of, parent_of, usage_of

_SETTLE_S = 2.0
_IDLE_S = 12.0
_LOOKS = 5


def measure_stack(options: StackOptions, robot: RobotProfile, log_dir: Path) -> StackFigures:
    """Start, fall idle, look a few times, and do the scene's first task."""
    with start_testbed(options, robot, log_dir) as testbed:
        testbed.link.await_preparation()
        testbed.stack.wait(_SETTLE_S)
        names = (*options.nodes, options.manager_name)
        families = {name: _family(testbed, name) for name in names}
        before = {name: usage_of(pids) for name, pids in families.items()}
        started_at = time.monotonic()
        testbed.stack.wait(_IDLE_S)
        after = {name: usage_of(pids) for name, pids in families.items()}
        idle_s = time.monotonic() - started_at

        looks = [Duration.of(testbed.client.observe).wall_s for _ in range(_LOOKS)]
        task = testbed.simulator.status().setup.scene.tasks[0]
        result = testbed.client.execute(task.instruction)
        testbed.stack.check()
        return StackFigures(
            startup_s=testbed.startup_s,
            observe_s=statistics.median(looks),
            goal_outcome=result.outcome.value,
            nodes={
                name: NodeFigures(
                    idle_cpu_percent=100 * (after[name].cpu_s - before[name].cpu_s) / idle_s,
                    peak_memory_mb=usage_of(_family(testbed, name)).peak_memory_mb,
                )
                for name in names
            },
        )


def _family(testbed: Testbed, name: str) -> list[int]:
    """A node's guardian, the node, and whatever the node has started."""
    pid = testbed.stack.pid(name)
    if pid is None:
        raise EdgeVlaError(ErrorCode.NOT_READY, f"The {name} node has ended.")
    return family_of(parent_of(pid))
