"""Trials of a policy in Gazebo: lay a table, call ``run_policy``, take the simulator's verdict."""

import itertools
import time
import uuid
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import yaml

from edge_vla_agent.skills import CallResult
from edge_vla_bringup.options import StackOptions
from edge_vla_bringup.parameter_files import validate_parameters
from edge_vla_common.errors import EdgeVlaError, ErrorCode
from edge_vla_common.ros import names
from edge_vla_common.types.result import Outcome
from edge_vla_description.profile import load_robot_profile
from edge_vla_eval.bench.choices import Pace
from edge_vla_eval.bench.folder import replace_text
from edge_vla_eval.bench.testbed import BREAKDOWNS, Testbed, start_testbed
from edge_vla_eval.studies.success_detectors.perturbations import Upsetter
from edge_vla_eval.studies.success_detectors.policy_server import reference_server
from edge_vla_eval.studies.success_detectors.trajectories import (
    PolicyTrial,
    Trajectory,
    TrajectoryFolder,
)
from edge_vla_sim.commands import Overrides
from edge_vla_sim.evaluation.watcher import TaskWatcher
from edge_vla_sim.worlds.world_setup import WorldSetup
from edge_vla_tools.cli.output import note
from edge_vla_tools.cli.stack import NODE_PARAMETERS

ValueT = TypeVar("ValueT")

# One try that no judge cuts short or tidies up after, so that no judge has a part in its label.
_BARE_TRY = {
    "retries": 0,
    "rewordings": 0,
    "reword_first": False,
    "fall_back": False,
    "stop_early": False,
    "tidy_up": False,
    "require_grounding": False,
    "learn": False,
    "keep_episodes": True,
}
_NOT_THE_POLICYS_FAULT = {*BREAKDOWNS, ErrorCode.POLICY_UNAVAILABLE, ErrorCode.POLICY_TIMEOUT}
_BAD_INPUT = (ErrorCode.INVALID_INPUT, ErrorCode.INVALID_CONFIGURATION)
_STARTS = 3
_CALL_S = 600.0


class PolicyBench:
    """A context manager. It starts the stack when first needed, and again after a breakdown.

    Args:
        folder: Where trajectories and logs go.
        options: The stack's.
        policy: One of the agent's policies, whose server runs. Empty to start the reference policy.
    """

    def __init__(self, folder: TrajectoryFolder, options: StackOptions, policy: str = "") -> None:
        self._folder = folder
        self._options = options
        self._policy = policy
        control = validate_parameters(options, NODE_PARAMETERS)[names.CONTROL_NODE]
        self._robot_name: str = control.robot
        self.robot = load_robot_profile(self._robot_name)
        self._running = ExitStack()
        self._testbed: Testbed | None = None

    def __enter__(self) -> "PolicyBench":
        return self

    def __exit__(self, *_: object) -> None:
        self._stop()

    def run(self, trial: PolicyTrial) -> Trajectory:
        """The trial's trajectory: the stored one, or else a new one, which is stored."""
        return self._folder.find(trial) or self._persist(partial(self._try, trial))

    def call(
        self,
        setup: WorldSetup | None,
        skill: str,
        arguments: Mapping[str, Any],
        *,
        dry_run: bool = False,
    ) -> CallResult:
        """Lay a table, or with None keep it, and call any skill."""

        def call(testbed: Testbed) -> CallResult:
            if setup:
                testbed.supervise("The set-up", lambda: testbed.set_up(setup, Pace.FAST))
            send = partial(testbed.client.call, skill, arguments, dry_run=dry_run)
            return _unless_broken(testbed.supervise("The call", send, _CALL_S))

        return self._persist(call) if setup else call(self._start())

    def _persist(self, work: Callable[[Testbed], ValueT]) -> ValueT:
        """A crash says nothing about the policy, so the work is done again on a new stack."""
        for _ in range(_STARTS - 1):
            testbed = self._start()
            try:
                return work(testbed)
            except EdgeVlaError as error:
                if error.code in _BAD_INPUT:
                    raise
                note(f"{error.message} Starting the stack again.")
                self._stop()
        return work(self._start())

    def _try(self, trial: PolicyTrial, testbed: Testbed) -> Trajectory:
        testbed.supervise("The set-up", lambda: testbed.set_up(trial.setup, Pace.FAST))
        with ExitStack() as watching:
            watcher = TaskWatcher(trial.setup.scene, trial.task, self.robot)
            watching.push(watcher)
            testbed.supervise("The judge's start", watcher.__enter__)
            started_at = time.monotonic()
            call = partial(self._run_policy, trial, testbed, watcher)
            result, was_upset = testbed.supervise("The trial", call, _CALL_S)
            duration_s = time.monotonic() - started_at
            hold = partial(testbed.simulator.override, Overrides(real_time=True))
            testbed.supervise("The verdict", hold)
            verdict = testbed.supervise("The verdict", watcher.verdict)
        attempt: dict[str, Any] = next(iter(result.output.get("attempts", ())), {})
        trajectory = Trajectory(
            key=trial.key,
            trial_digest=trial.digest,
            scene=trial.setup.scene.name,
            task=trial.task.instruction,
            instruction=trial.words,
            prompt=attempt.get("prompt", ""),
            fault=trial.fault if was_upset else None,
            tags=dict(trial.tags),
            success=verdict.success,
            causes=[each.message for each in verdict.causes],
            faults=sorted({each.fault.value for each in verdict.causes}),
            judged_success=result.outcome is Outcome.DONE,
            code=result.code.name,
            message=result.message,
            duration_s=round(duration_s, 2),
        )
        episode = attempt.get("episode")
        return self._folder.add(trajectory, Path(episode) if episode else None)

    def _run_policy(
        self, trial: PolicyTrial, testbed: Testbed, watcher: TaskWatcher
    ) -> tuple[CallResult, bool]:
        """How the call ended, and whether the trial's fault was injected."""
        arguments = {"instruction": trial.words, "policy": self._policy, **_BARE_TRY}
        call = testbed.client.start_call(
            "run_policy", {**arguments, **trial.arguments}, conversation_id=uuid.uuid4().hex
        )
        was_upset = trial.fault is not None and Upsetter(
            task=trial.task,
            simulator=testbed.simulator,
            watcher=watcher,
            random=np.random.default_rng(list(f"{trial.key}|{trial.digest}".encode())),
            has_ended=lambda: call.wait(0),
        ).inject(trial.fault)
        return _unless_broken(call.result()), was_upset

    def _start(self) -> Testbed:
        if self._testbed is None:
            logs = (self._folder.path / "logs" / str(number) for number in itertools.count(1))
            log_dir = next(each for each in logs if not each.exists())
            log_dir.mkdir(parents=True)
            note(f"Starting the stack. Logs: {log_dir}")
            options = self._options if self._policy else self._with_reference_policy(log_dir)
            # What the agent stores outlives a restart.
            starting = start_testbed(options, self.robot, log_dir, self._folder.path / "state")
            self._testbed = self._running.enter_context(starting)
        return self._testbed

    def _with_reference_policy(self, log_dir: Path) -> StackOptions:
        server = reference_server(self._robot_name, log_dir / "policy.log")
        agent = {"policies": [f"reference@{self._running.enter_context(server)}"]}
        file = log_dir / "policy.params.yaml"
        replace_text(file, yaml.safe_dump({names.AGENT_NODE: {"ros__parameters": agent}}))
        return self._options.model_copy(update={"params_file": (*self._options.params_file, file)})

    def _stop(self) -> None:
        self._testbed = None
        self._running.close()


def _unless_broken(result: CallResult) -> CallResult:
    if result.code in _NOT_THE_POLICYS_FAULT or result.code in _BAD_INPUT:
        raise EdgeVlaError(result.code, result.message)
    return result
