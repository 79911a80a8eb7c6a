"""Measures the start-up time, idle CPU load and peak RAM of the stack, running with Gazebo."""

import contextlib
import os
import re
import statistics
import time
from pathlib import Path
from typing import NamedTuple

from edge_vla_bringup.options import StackOptions
from edge_vla_bringup.process_reaper import children_of
from edge_vla_common.errors import EdgeVlaError, ErrorCode
from edge_vla_eval.harness.run_folder import RunFolder
from edge_vla_eval.harness.testbed import Testbed, TestbedLauncher
from edge_vla_eval.studies.speed.report import Duration, NodeFigures, StackFigures

_SETTLE_S = 2.0
_IDLE_S = 12.0
_OBSERVATIONS = 5
_PARENT_FIELD, _TIME_FIELDS = 1, slice(11, 15)  # Indices in /proc/PID/stat, after the name.


def measure_stack(options: StackOptions, folder: RunFolder) -> StackFigures:
    """Start the stack, leave it idle, time a few observations, and do the scene's first task."""
    with TestbedLauncher(folder, options) as launcher:
        testbed = launcher.testbed()
        testbed.nodes.await_preparation()
        testbed.stack.wait(_SETTLE_S)
        names = (*options.nodes, options.manager_name)
        pids_by_node = {name: _pids_of(testbed, name) for name in names}
        before = {name: usage_of(pids) for name, pids in pids_by_node.items()}
        started_at = time.monotonic()
        testbed.stack.wait(_IDLE_S)
        after = {name: usage_of(pids) for name, pids in pids_by_node.items()}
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
    """The process ids of a node's supervising parent, the node, and the node's descendants."""
    pid = testbed.stack.pid(name)
    if pid is None:
        raise EdgeVlaError(ErrorCode.NOT_READY, f"The {name} node has ended.")
    return process_tree(parent_of(pid))


class Usage(NamedTuple):
    """Totals over processes. Shared memory, such as libraries, is counted once for each."""

    cpu_s: float
    peak_memory_mb: float


def parent_of(pid: int) -> int:
    return int(_stat(pid)[_PARENT_FIELD])


def process_tree(pid: int) -> list[int]:
    return [pid, *(each for child in children_of(pid) for each in process_tree(child))]


def usage_of(pids: list[int]) -> Usage:
    ticks = peak_kb = 0
    for pid in pids:
        with contextlib.suppress(OSError):  # An exited process's time counts in its parent.
            ticks += sum(map(int, _stat(pid)[_TIME_FIELDS]))
            status = Path(f"/proc/{pid}/status").read_bytes()
            peak_kb += sum(map(int, re.findall(rb"VmHWM:\s*(\d+)", status)))
    return Usage(ticks / os.sysconf("SC_CLK_TCK"), peak_kb * 1024 / 1e6)


def _stat(pid: int) -> list[bytes]:
    return Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()
