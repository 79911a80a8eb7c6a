"""Measures the start-up time, idle CPU load and peak RAM of the stack, running with Gazebo."""

import statistics
import time

from edge_vla_bringup.options import StackOptions
from edge_vla_common.errors import EdgeVlaError, ErrorCode
from edge_vla_eval.harness.run_folder import RunFolder
from edge_vla_eval.harness.testbed import Testbed, TestbedLauncher
from edge_vla_eval.studies.speed.process_usage import parent_of, process_tree, usage_of
from edge_vla_eval.studies.speed.record import Duration, NodeFigures, StackFigures

_SETTLE_S = 2.0
_IDLE_S = 12.0
_OBSERVATIONS = 5


def measure_stack(options: StackOptions, folder: RunFolder) -> StackFigures:
    """Start the stack, leave it idle, time a few observations, and do the scene's first task."""
    with TestbedLauncher(folder, options) as launcher:
        testbed = launcher.testbed()
        testbed.nodes.await_preparation()
        testbed.stack.wait(_SETTLE_S)
        names = (*options.nodes, options.manager_name)
        trees = {name: _pids_of(testbed, name) for name in names}
        before = {name: usage_of(pids) for name, pids in trees.items()}
        started_at = time.monotonic()
        testbed.stack.wait(_IDLE_S)
        after = {name: usage_of(pids) for name, pids in trees.items()}
        idle_s = time.monotonic() - started_at

        observe_s = [Duration.of(testbed.client.observe).wall_s for _ in range(_OBSERVATIONS)]
        task = testbed.simulator.status().setup.scene.tasks[0]
        result = testbed.client.execute(task.instruction)
        testbed.stack.check()
        return StackFigures(
            startup_s=testbed.startup_s,
            observe_s=statistics.median(observe_s),
            goal_outcome=result.outcome.value,
            nodes={
                name: NodeFigures(
                    idle_cpu_percent=100 * (after[name].cpu_s - before[name].cpu_s) / idle_s,
                    peak_memory_mb=usage_of(_pids_of(testbed, name)).peak_memory_mb,
                )
                for name in names
            },
        )


def _pids_of(testbed: Testbed, name: str) -> list[int]:
    """The ids of a node's process reaper, the node, and the node's descendants."""
    pid = testbed.stack.pid(name)
    if pid is None:
        raise EdgeVlaError(ErrorCode.NOT_READY, f"The {name} node has ended.")
    return process_tree(parent_of(pid))
