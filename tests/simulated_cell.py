"""The whole stack in Gazebo, for tests that share one."""

import contextlib
import os
import subprocess
import sys
import time
import uuid
from dataclasses import dataclass
from pathlib import Path

from edge_vla_agent.client import Client
from edge_vla_bringup.domain import private_domain
from edge_vla_bringup.options import StackOptions
from edge_vla_bringup.runner import PortableStack
from edge_vla_sim.client import SimulatorClient
from edge_vla_sim.evaluation.watcher import TaskWatcher
from edge_vla_sim.worlds.scene_file import find_built_in_task
from edge_vla_sim.worlds.world_setup import WorldSetup

EDGE_VLA = [sys.executable, "-m", "edge_vla_tools.cli.main"]
LIMIT_S = 300


@dataclass
class Cell:
    stack: PortableStack
    client: Client
    simulator: SimulatorClient

    @contextlib.contextmanager
    def judging(self, instruction):
        """Load the built-in scene that lists the instruction, and have the judge watch it."""
        scene, task = find_built_in_task(instruction)
        self.simulator.reset(WorldSetup(scene=scene))
        with TaskWatcher(scene, task, self.simulator.status().robot) as watcher:
            yield watcher

    def trial(self, instruction):
        with self.judging(instruction) as judge:
            return self.client.execute(instruction), judge.verdict()


@contextlib.contextmanager
def running_cell(logs, **options):
    with (
        private_domain(),
        PortableStack(StackOptions(**options), logs) as stack,
        Client() as client,
        SimulatorClient() as simulator,
    ):
        yield Cell(stack, client, simulator)


def edge_vla(*arguments, **options):
    command = [*EDGE_VLA, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=LIMIT_S, **options)


def eventually(condition, limit_s=60):
    deadline = time.monotonic() + limit_s
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.02)
    return condition()


class Family:
    """Finds a command's descendants, even orphans, by a variable that they inherit."""

    def __init__(self):
        self._mark = uuid.uuid4().hex
        self.environment = {**os.environ, "EDGE_VLA_TEST_FAMILY": self._mark}

    def members(self):
        commands = {}
        for process in Path("/proc").glob("[0-9]*"):
            with contextlib.suppress(OSError):
                if self._mark.encode() in (process / "environ").read_bytes():
                    commands[int(process.name)] = (process / "cmdline").read_text().split("\0")
        return commands
