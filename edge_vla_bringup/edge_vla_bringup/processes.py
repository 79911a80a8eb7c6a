"""The processes of a stack and their parameters, for both the launch file and the runner."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from edge_vla_bringup import parameter_files
from edge_vla_bringup.domain import gazebo_environment
from edge_vla_bringup.options import MANAGED_NODES, ManagerParameters, StackOptions
from edge_vla_bringup.parameter_files import ByNode
from edge_vla_common.child_processes import module_command
from edge_vla_common.config.network import dds_settings
from edge_vla_common.errors import ConfigurationError
from edge_vla_common.ros import names
from edge_vla_sim.worlds.cell import View

STATUS_FILE = "status.json"
SIMULATOR = "simulator"
BRIDGE = "bridge"

# Cautious defaults for real hardware, which parameter files can override. A real gripper is assumed
# to move more slowly, and to report less often, than the simulated one.
_REAL_CONTROL_DEFAULTS = {
    "speed_scale": 0.1,
    "gripper.speed_m_s": 0.02,
    "gripper.stall_time_s": 0.3,
}
# The simulated gripper and table match their models exactly, so thin parts and rims can be gripped.
_SIMULATED_CONTROL_DEFAULTS = {
    "gripper.empty_below_m": 0.0015,
    "planning.thin_part_clearance_fraction": 0.3,
}
_SIMULATOR_GRACE_S = 20.0
_RESPAWN_TIMEOUT_S = 120.0  # How long the manager waits for a dead node to return.
# Keep OpenMP's idle threads from busy-waiting on cores that other processes need.
_ONE_THREAD = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
_PASSIVE_THREADS = {"OMP_WAIT_POLICY": "PASSIVE"}
# Without these, glibc returns each freed image to the kernel, and the next one causes page faults.
_KEEP_HEAP = {"MALLOC_TOP_PAD_": str(64 << 20), "MALLOC_MMAP_THRESHOLD_": str(32 << 20)}
# Each goal runs the model on a new thread. glibc would spread the threads over eight arenas per
# core, and each arena would retain the model's 30 MB of working memory.
_LIMIT_ARENAS = {"MALLOC_ARENA_MAX": "2"}
_TUNING_BY_NODE = {
    names.REASONING_NODE: _PASSIVE_THREADS | _LIMIT_ARENAS,
    names.PERCEPTION_NODE: _ONE_THREAD | _KEEP_HEAP,
}


@dataclass(frozen=True, kw_only=True)
class Process:
    """How to start one process of the stack.

    Attributes:
        name: The name of its log file and, for a ROS node, of the node.
        program: A Python module, or an executable of ``package``.
        package: The ROS package of a third-party executable.
        prefix: A wrapper command to put before that executable.
        arguments: The command-line arguments, including ROS arguments.
        environment: Added to the environment.
        grace_s: How long it may take to exit before it is killed.
        respawn: Whether to start it again if it dies.
        optional: Whether the stack keeps running if this process exits.
    """

    name: str
    program: str
    package: str | None = None
    prefix: tuple[str, ...] = ()
    arguments: tuple[str, ...] = ()
    environment: Mapping[str, str] = field(default_factory=dict)
    grace_s: float = 10.0
    respawn: bool = False
    optional: bool = False

    def command(self) -> list[str]:
        """The command line of a Python module."""
        return module_command(self.program, *self.arguments)

    def added_environment(self) -> dict[str, str]:
        """The environment variables to add. Call this in the parent, since they include its pid."""
        tuning = _TUNING_BY_NODE.get(self.name, _ONE_THREAD)
        return {
            **{name: os.environ.get(name, value) for name, value in tuning.items()},
            **dds_settings(os.environ),
            **self.environment,
            "EDGE_VLA_REAPER_PARENT": str(os.getpid()),
        }


class ProcessPlan:
    """Turns options into processes, and writes their parameter files into an existing folder."""

    def __init__(self, options: StackOptions, folder: Path, defaults: ByNode | None = None) -> None:
        """The parameter files and the options override ``defaults``."""
        self.options = options
        self.folder = folder
        self._defaults = defaults or {}
        self._sections = parameter_files.read_sections(options)
        if options.sim and self.values(names.CONTROL_NODE).get("arm.driver") == "action":
            raise ConfigurationError(
                "The parameters drive a real arm (arm.driver is 'action'), which must not follow "
                "a simulation. Switch the simulator off (sim:=false), or leave that file out."
            )

    def values(self, node: str, **fallbacks: Any) -> dict[str, Any]:
        """A node's parameters. In rising priority: ``fallbacks``, defaults, files, arguments."""
        given = parameter_files.node_values(self.options, node, self._sections)
        return {**fallbacks, **self._defaults.get(node, {}), **given}

    def processes(self) -> list[Process]:
        """Edge-VLA's own processes, in the order in which to start them."""
        simulation = [self._simulator(), self._bridge()] if self.options.sim else []
        return [*simulation, *map(self._managed_node, self.options.nodes), self._manager()]

    @cached_property
    def _view(self) -> View:
        """Where the simulated scene mounts the camera."""
        if self.options.scene is None:
            return View.OVERHEAD
        from edge_vla_sim.worlds.scene_file import camera_view  # Slow to import.

        return camera_view(self.options.scene)

    def _node(
        self,
        name: str,
        program: str,
        values: dict[str, Any],
        *arguments: str,
        needs_clock: bool = False,
        **settings: Any,
    ) -> Process:
        """Write a ROS node's parameter ``values`` to a file, and return the process that loads it.

        ``use_sim_time`` is false unless ``needs_clock``. ``settings`` are fields of `Process`.
        """
        options, file = self.options, self.folder / f"{name}.params.yaml"
        use_sim_time = options.use_sim_time
        if use_sim_time is None:
            use_sim_time = values.get("use_sim_time", options.sim)
        parameter_files.write(file, {**values, "use_sim_time": needs_clock and use_sim_time})
        arguments += ("--ros-args", "--params-file", str(file), "--log-level", options.log_level)
        if options.namespace:
            arguments += ("-r", f"__ns:={options.namespace}")
        arguments += ("--disable-external-lib-logs",)
        return Process(name=name, program=program, arguments=arguments, **settings)

    def _simulator(self) -> Process:
        options, size = self.options, self.options.camera_size
        given = {
            "scene": options.scene,
            "robot": self.values(names.CONTROL_NODE).get("robot"),
            "real-time-factor": options.real_time_factor,
            "camera-size": f"{size[0]}x{size[1]}" if size else None,
        }
        arguments = [f"--{flag}={value}" for flag, value in given.items() if value is not None]
        arguments += [f"--{flag}" for flag in ("gui", "video") if getattr(options, flag)]
        return Process(
            name=SIMULATOR,
            program="edge_vla_sim.simulator",
            arguments=tuple(arguments),
            environment=gazebo_environment(),
            grace_s=_SIMULATOR_GRACE_S,
        )

    def _bridge(self) -> Process:
        values = self.values(BRIDGE)
        return self._node(BRIDGE, "edge_vla_sim.bridge", values, environment=gazebo_environment())

    def _managed_node(self, name: str) -> Process:
        # /clock is costly in rclpy, so only nodes that check the age of stamps subscribe to it.
        # In simulation, perception triggers each frame itself and needs no clock.
        streaming_camera = name == names.PERCEPTION_NODE and not self.options.sim
        needs_clock = name == names.CONTROL_NODE or streaming_camera
        values = self.values(name)
        if name == names.PERCEPTION_NODE and self._view is not View.OVERHEAD:
            values.setdefault("camera_pose.position_m", list(self._view.position_m))
            values.setdefault("camera_pose.rpy_deg", list(self._view.rpy_deg))
        if name == names.AGENT_NODE and self.options.sim:
            values.setdefault("simulated", True)
        if name == names.CONTROL_NODE:  # Overrides files, so a real arm never counts as simulated.
            values["simulated"] = self.options.sim
            defaults = _SIMULATED_CONTROL_DEFAULTS if self.options.sim else _REAL_CONTROL_DEFAULTS
            values = defaults | values
        if name in (names.PERCEPTION_NODE, names.CONTROL_NODE) and self.options.scene:
            from edge_vla_sim.worlds.scene_file import surfaces_file  # Slow to import.

            if file := surfaces_file(self.options.scene):
                values.setdefault("surfaces", file)
        program, respawn = f"edge_vla_{name}.node", self.options.use_respawn
        return self._node(name, program, values, needs_clock=needs_clock, respawn=respawn)

    def _manager(self) -> Process:
        options, name = self.options, self.options.manager_name
        values = self.values(
            name, respawn_timeout_s=_RESPAWN_TIMEOUT_S if options.use_respawn else 0.0
        )
        if options.nodes != MANAGED_NODES:  # A node may be waiting for another machine's model.
            values.setdefault("ready_timeout_s", ManagerParameters().configure_timeout_s)
        values.update(node_names=list(options.nodes), status_file=str(self.folder / STATUS_FILE))
        values["expected_parameters"] = [
            f"{node}/{parameter}"
            for node in options.nodes
            for parameter in parameter_files.named_parameters(options, node, self._sections)
        ]
        if "autostart" in options.model_fields_set:
            values["autostart"] = options.autostart
        manager = self._node(name, "edge_vla_bringup.lifecycle_manager", values)
        return replace(manager, arguments=(*manager.arguments, "-r", f"__node:={name}"))
