"""Runs the whole stack with Gazebo on a private ROS domain, for one trial after another."""

import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future, wait
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from edge_vla_agent.client import Client
from edge_vla_agent.records.store import RecordStore
from edge_vla_bringup.domain import private_domain
from edge_vla_bringup.options import StackOptions
from edge_vla_bringup.parameter_files import validate_parameters, write
from edge_vla_bringup.runner import PortableStack
from edge_vla_common.errors import EdgeVlaError, ErrorCode
from edge_vla_common.ros import names
from edge_vla_description.profile import RobotProfile, load_robot_profile
from edge_vla_eval.harness.node_client import NodeClient, open_node_client
from edge_vla_eval.harness.run_folder import RunFolder
from edge_vla_eval.options import Pace
from edge_vla_sim.client import SimulatorClient
from edge_vla_sim.commands import Overrides
from edge_vla_sim.evaluation.verdict import Verdict
from edge_vla_sim.evaluation.watcher import TaskWatcher
from edge_vla_sim.worlds.body import Body
from edge_vla_sim.worlds.cell import View
from edge_vla_sim.worlds.scene import SimScene
from edge_vla_sim.worlds.tasks import SceneTask
from edge_vla_sim.worlds.world_setup import WorldSetup
from edge_vla_tools.output import note
from edge_vla_tools.stack import NODE_PARAMETERS

ValueT = TypeVar("ValueT")

BREAKDOWN_CODES = {
    ErrorCode.INTERNAL_ERROR,
    ErrorCode.STOPPED,
    ErrorCode.BUSY,
    ErrorCode.NOT_READY,
    ErrorCode.TIMEOUT,
    ErrorCode.STALE_CAMERA,
    ErrorCode.STALE_JOINT_STATES,
}
"""Codes that mean a process has crashed or hung, so that the stack must be restarted."""

_HEALTH_CHECK_PERIOD_S = 0.1
_DEFAULT_TIMEOUT_S = 180.0


@dataclass(kw_only=True)
class Testbed:
    """A running stack and simulator, with a client for each. Get it from `TestbedLauncher`.

    Attributes:
        client: Sends goals to the agent, as a user does.
        nodes: Calls the other nodes directly.
        records: The agent's records of goals.
        startup_s: How long the stack took to start.
        goals_sent: How many goals the benchmark has sent to the agent since then.
    """

    stack: PortableStack
    client: Client
    nodes: NodeClient
    simulator: SimulatorClient
    robot: RobotProfile
    records: RecordStore
    startup_s: float
    goals_sent: int = 0

    def reset(self, setup: WorldSetup, pace: Pace) -> None:
        """Build a new world, send the arm home, and make the stack forget the previous scene."""
        self.build(setup)
        self.prepare(pace)

    def build(self, setup: WorldSetup) -> dict[str, Body]:
        """The first half of `reset`, in the simulator. Returns the things as they came to rest."""
        return self.supervise("The set-up", lambda: self.simulator.reset(setup))

    def prepare(self, pace: Pace) -> None:
        """The second half of `reset`, in the stack."""
        self.supervise("The set-up", lambda: self._prepare(pace))

    @contextmanager
    def watching(self, scene: SimScene, task: SceneTask) -> Iterator[TaskWatcher]:
        """Record the simulator's ground truth for the judge while the block runs."""
        with ExitStack() as resources:
            watcher = resources.push(TaskWatcher(scene, task, self.robot))
            yield self.supervise("The judge's start", watcher.__enter__)

    def verdict(self, watcher: TaskWatcher) -> Verdict:
        """Wait for the objects to come to rest, and return the judge's verdict."""
        # Slow to real time, because an unthrottled simulator would starve the judge of CPU time.
        self.supervise("The verdict", lambda: self.simulator.override(Overrides(real_time=True)))
        verdict = self.supervise("The verdict", watcher.verdict)
        self.supervise("The verdict", lambda: self.simulator.override(Overrides()))
        return verdict

    def supervise(
        self, description: str, work: Callable[[], ValueT], timeout_s: float = _DEFAULT_TIMEOUT_S
    ) -> ValueT:
        """Run blocking work, but raise as soon as a process dies or the timeout passes."""
        future: Future[ValueT] = Future()

        def run() -> None:
            try:
                future.set_result(work())
            except Exception as error:
                future.set_exception(error)

        # A daemon thread, unlike an executor's, cannot block exit if the work hangs.
        threading.Thread(target=run, daemon=True).start()
        deadline = time.monotonic() + timeout_s
        while not wait([future], _HEALTH_CHECK_PERIOD_S).done:
            self.stack.check()
            if time.monotonic() > deadline:
                raise EdgeVlaError(ErrorCode.TIMEOUT, f"{description} took over {timeout_s:g} s.")
        return future.result()

    def _prepare(self, pace: Pace) -> None:
        self.nodes.open_gripper_at_home()
        # Reset perception first, or its old scene could refill the reasoning node's caches.
        self.nodes.forget_scene()
        if pace is not Pace.FAST:
            self.nodes.clear_reasoning_caches()
        if pace is Pace.IDLE:
            try:
                self.nodes.observe()
            except EdgeVlaError as error:
                if error.code in BREAKDOWN_CODES:
                    raise
                return  # Perception rejects this scene. The goal will fail with the same error.
            self.nodes.await_preparation()


class TestbedLauncher(ExitStack):
    """A context manager that starts a testbed on demand, and a new one after each `stop`.

    The logs go in ``folder``. With ``keep_state``, the agent's memory survives a restart.
    """

    def __init__(self, folder: RunFolder, options: StackOptions, keep_state: bool = False) -> None:
        super().__init__()
        self._folder, self._options = folder, options
        self._surfaces: Path | None = None
        # A relative path is taken from the log folder, which is new at each start.
        self._state_dir = folder.path / "state" if keep_state else Path("state")
        self._testbed: Testbed | None = None
        self._view = View.OVERHEAD
        self.robot_name = validate_parameters(options, NODE_PARAMETERS)[names.CONTROL_NODE].robot
        self.robot = load_robot_profile(self.robot_name)

    def testbed(self) -> Testbed:
        """The running testbed, which is started first if necessary."""
        if self._testbed is None:
            log_dir = self._folder.new_log_dir()
            note(f"Starting the stack. Logs: {log_dir}")
            options, started_at = self._prepare_start(log_dir), time.monotonic()
            if self._view is not View.OVERHEAD:  # The built-in scene of that name has that camera.
                options = options.model_copy(update={"scene": self._view.value})
            self.enter_context(private_domain())
            stack = self.enter_context(PortableStack(options, log_dir, state_dir=self._state_dir))
            self._testbed = Testbed(
                stack=stack,
                startup_s=time.monotonic() - started_at,
                client=self.enter_context(Client()),
                nodes=self.enter_context(open_node_client(self.robot.base_frame)),
                simulator=self.enter_context(SimulatorClient()),
                robot=self.robot,
                records=RecordStore(log_dir / "records"),
            )
            self.callback(self._testbed.nodes.cancel.cancel)
        return self._testbed

    def declare(self, scene: SimScene) -> None:
        """Tell the next testbed of a scene's surfaces and camera. One that has others stops."""
        if (scene.surfaces, scene.camera.view) != (self._surfaces, self._view):
            self.stop()
            self._surfaces, self._view = scene.surfaces, scene.camera.view

    def stop(self) -> None:
        self._testbed = None
        self.close()

    def _prepare_start(self, log_dir: Path) -> StackOptions:
        """Return the options for the next start. A subclass may start more processes here."""
        if self._surfaces is None:
            return self._options
        file = log_dir / "surfaces.params.yaml"
        write(file, {"surfaces": str(self._surfaces)})
        return self._options.model_copy(update={"params_file": (file, *self._options.params_file)})
