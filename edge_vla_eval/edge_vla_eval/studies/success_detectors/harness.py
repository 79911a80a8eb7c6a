"""Runs a policy's trials in Gazebo through ``run_policy``, and stores the judge's verdicts."""

import re
import subprocess
import time
import uuid
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import yaml

from edge_vla_agent.skills import CallResult
from edge_vla_bringup.options import StackOptions
from edge_vla_common.child_processes import module_command, start_child, stop_child
from edge_vla_common.errors import EdgeVlaError, ErrorCode
from edge_vla_common.ros import names
from edge_vla_common.types.result import Outcome
from edge_vla_eval.harness.testbed import BREAKDOWN_CODES, Testbed, TestbedLauncher
from edge_vla_eval.options import Pace
from edge_vla_eval.studies.success_detectors.perturbations import Perturber
from edge_vla_eval.studies.success_detectors.trajectories import (
    PolicyTrial,
    Trajectory,
    TrajectoryFolder,
)
from edge_vla_sim.evaluation.watcher import TaskWatcher
from edge_vla_sim.worlds.world_setup import WorldSetup
from edge_vla_tools.output import note

ValueT = TypeVar("ValueT")

# Arguments for one plain attempt. No success detector may stop or retry it, or the detector would
# influence the label that it is later scored against.
_SINGLE_ATTEMPT: dict[str, Any] = {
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
_INFRASTRUCTURE_CODES = {*BREAKDOWN_CODES, ErrorCode.POLICY_UNAVAILABLE, ErrorCode.POLICY_TIMEOUT}
_BAD_INPUT_CODES = (ErrorCode.INVALID_INPUT, ErrorCode.INVALID_CONFIGURATION)
_MAX_RESTARTS = 2  # For each trial.
_CALL_TIMEOUT_S = 600.0
_SERVER_TIMEOUT_S = 300.0
_SERVER_READY = re.compile(r"^ready (ws://\S+)\n", re.MULTILINE)


class PolicyBench(TestbedLauncher):
    """A testbed for policy trials, which keeps the agent's memory across restarts.

    ``policy`` names a policy in the agent's parameters, whose server is already running. If it is
    empty, the reference policy is started.
    """

    def __init__(self, folder: TrajectoryFolder, options: StackOptions, policy: str = "") -> None:
        super().__init__(folder, options, keep_state=True)
        self._trajectories, self._policy = folder, policy

    def run(self, trial: PolicyTrial) -> Trajectory:
        """Return the trial's stored trajectory, or else run the trial and store it."""
        return self._trajectories.find(trial) or self._with_restarts(partial(self._run, trial))

    def call(
        self,
        setup: WorldSetup | None,
        skill: str,
        arguments: Mapping[str, Any],
        *,
        dry_run: bool = False,
    ) -> CallResult:
        """Call any skill, in a new world, or in the current one if ``setup`` is None."""

        def call(testbed: Testbed) -> CallResult:
            if setup:
                testbed.reset(setup, Pace.FAST)
            send = partial(testbed.client.call, skill, arguments, dry_run=dry_run)
            return _require_valid_run(testbed.supervise("The call", send, _CALL_TIMEOUT_S))

        return self._with_restarts(call) if setup else call(self.testbed())

    def _with_restarts(self, work: Callable[[Testbed], ValueT]) -> ValueT:
        """Repeat the work on a new stack after a crash, since a crash is not the policy's fault."""
        for _ in range(_MAX_RESTARTS):
            testbed = self.testbed()
            try:
                return work(testbed)
            except EdgeVlaError as error:
                if error.code in _BAD_INPUT_CODES:
                    raise
                note(error.message)
                self.stop()
        return work(self.testbed())

    def _run(self, trial: PolicyTrial, testbed: Testbed) -> Trajectory:
        testbed.reset(trial.setup, Pace.FAST)
        with testbed.watching(trial.setup.scene, trial.task) as watcher:
            started_at = time.monotonic()
            call = partial(self._run_policy, trial, testbed, watcher)
            result, was_perturbed = testbed.supervise("The trial", call, _CALL_TIMEOUT_S)
            duration_s = time.monotonic() - started_at
            verdict = testbed.verdict(watcher)
        attempt: dict[str, Any] = next(iter(result.output.get("attempts", ())), {})
        trajectory = Trajectory(
            key=trial.key,
            trial_digest=trial.digest,
            scene=trial.setup.scene.name,
            task=trial.task.instruction,
            instruction=trial.task.instruction,
            prompt=attempt.get("prompt", ""),
            fault=trial.fault if was_perturbed else None,
            tags=dict(trial.tags),
            success=verdict.success,
            causes=[cause.message for cause in verdict.causes],
            faults=sorted({cause.fault.value for cause in verdict.causes}),
            judged_success=result.outcome is Outcome.DONE,
            code=result.code.name,
            message=result.message,
            duration_s=round(duration_s, 2),
        )
        episode = attempt.get("episode")
        return self._trajectories.add(trajectory, Path(episode) if episode else None)

    def _run_policy(
        self, trial: PolicyTrial, testbed: Testbed, watcher: TaskWatcher
    ) -> tuple[CallResult, bool]:
        """Return the call's result, and whether the trial's perturbation was applied."""
        task = {"instruction": trial.task.instruction, "policy": self._policy}
        arguments = {**task, **_SINGLE_ATTEMPT, **trial.arguments}
        call = testbed.client.start_call("run_policy", arguments, conversation_id=uuid.uuid4().hex)
        was_perturbed = False
        if trial.fault:
            random = np.random.default_rng(list(f"{trial.key}|{trial.digest}".encode()))
            perturber = Perturber(trial.task, watcher, partial(call.wait, 0), testbed, random)
            was_perturbed = perturber.apply(trial.fault)
        return _require_valid_run(call.result()), was_perturbed

    def _prepare_start(self, log_dir: Path) -> StackOptions:
        if self._policy:
            return self._options
        agent = {"policies": [f"reference@{self._start_reference_policy(log_dir / 'policy.log')}"]}
        file = log_dir / "policy.params.yaml"
        self._folder.write_text(
            file, yaml.safe_dump({names.AGENT_NODE: {"ros__parameters": agent}})
        )
        return self._options.model_copy(update={"params_file": (*self._options.params_file, file)})

    def _start_reference_policy(self, log: Path) -> str:
        """Start the policy's server on a free loopback port. Return its address once it listens."""
        command = module_command("edge_vla_tools.cli.main", "policy", "serve")
        command += ["--port=0", f"--robot={self.robot_name}"]
        with log.open("wb") as file:
            server = start_child(command, stdin=subprocess.DEVNULL, stdout=file, stderr=file)
        self.callback(stop_child, server)
        deadline = time.monotonic() + _SERVER_TIMEOUT_S
        while not (ready := _SERVER_READY.search(log.read_text(errors="replace"))):
            if server.poll() is not None or time.monotonic() > deadline:
                raise EdgeVlaError(
                    ErrorCode.POLICY_UNAVAILABLE, f"The reference policy did not start. See {log}"
                )
            time.sleep(0.1)
        return ready[1]


def _require_valid_run(result: CallResult) -> CallResult:
    """Raise for a result whose cause is the infrastructure or the input, and not the policy."""
    if result.code in _INFRASTRUCTURE_CODES or result.code in _BAD_INPUT_CODES:
        raise EdgeVlaError(result.code, result.message)
    return result
