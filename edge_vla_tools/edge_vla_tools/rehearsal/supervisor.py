"""The agent's side of a rehearsal: writes the job's folder, and supervises the worker process."""

import contextlib
import json
import os
import shutil
import subprocess
import tempfile
import threading
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from edge_vla_agent.parameters import AgentParameters
from edge_vla_agent.skills import SkillContext, SkillError
from edge_vla_agent.skills.places import Places
from edge_vla_bringup.logs import describe_exit
from edge_vla_bringup.process_reaper import reaper_command
from edge_vla_common.child_processes import module_command
from edge_vla_common.config.parameters import declarations
from edge_vla_common.errors import EdgeVlaError, ErrorCode
from edge_vla_common.ros import names
from edge_vla_perception.tracking.numbering import describe_first_ids
from edge_vla_sim.assets.art.textures import FACES_VARIABLE
from edge_vla_sim.gazebo.process import require_gazebo
from edge_vla_sim.worlds.layout import lay_out
from edge_vla_skills.programs.running import ProgramArguments
from edge_vla_skills.programs.store import ProgramStore
from edge_vla_tools.rehearsal import job as files
from edge_vla_tools.rehearsal.final_poses import describe_final_poses
from edge_vla_tools.rehearsal.job import Job, JobResult, Rehearsal
from edge_vla_tools.rehearsal.replica import Replica, build_replica
from edge_vla_tools.stack import NODE_PARAMETERS

_IN_REHEARSAL_ENV_VAR = "EDGE_VLA_REHEARSAL"
_POLL_S = 0.1
_GRACE_S = 45.0  # How long the worker may take to shut its stack down.
_WRAP_UP_S = 300.0  # Allowed on top of the program's own time limit.
_PARAMETERS_TIMEOUT_S = 5.0
_rehearsal_lock = threading.Lock()
# Never copy parameters that select hardware, wait for a person, or say where data is stored.
# In particular, a copy of `embodiment` could load drivers that move the real robot.
_EXCLUDED_PARAMETERS = {
    names.PERCEPTION_NODE: {"camera", "camera_pose", "table"},
    names.CONTROL_NODE: {"embodiment", "arm", "gripper", "table_z_m", "confirm"},
    names.AGENT_NODE: {"event_sinks", "records", "state_folder", "simulated"},
}


def rehearse(context: SkillContext, program: ProgramArguments) -> Rehearsal:
    """Rehearse a program, leaving no process or file behind. Raise `SkillError` if it fails."""
    if os.environ.get(_IN_REHEARSAL_ENV_VAR):
        raise EdgeVlaError(ErrorCode.UNSUPPORTED, "A rehearsal cannot start another.")
    try:
        require_gazebo()
    except EdgeVlaError as error:
        raise EdgeVlaError(
            error.code, f"A rehearsal needs Gazebo on the agent's machine. {error.message}"
        ) from error
    if not _rehearsal_lock.acquire(blocking=False):
        raise EdgeVlaError(ErrorCode.BUSY, "Another rehearsal is running. Wait, or cancel it.")
    try:
        with tempfile.TemporaryDirectory(
            prefix="edge-vla-rehearsal-", ignore_cleanup_errors=True
        ) as folder:
            differences = _write_job(context, program, Path(folder))
            result = _run_worker(context, Path(folder))
    except OSError as error:
        raise EdgeVlaError(
            ErrorCode.STORAGE_FAILED,
            f"Cannot set up the rehearsal: {error}. Free some space, or set TMPDIR.",
        ) from error
    finally:
        _rehearsal_lock.release()
    return _final_report(result, differences)


def _write_job(context: SkillContext, program: ProgramArguments, folder: Path) -> list[str]:
    """Write the worker's input files, and return how the replica differs from the real cell."""
    context.report("copying the scene into the simulator")
    scene, arm = context.observe(), context.robot.arm_state()
    if arm.moving:
        raise EdgeVlaError(ErrorCode.BUSY, "The arm is moving. Rehearse once it has stopped.")
    if arm.holding:
        raise EdgeVlaError(
            ErrorCode.HAND_FULL, "A rehearsal starts with an empty hand. Call put_down first."
        )
    replica = build_replica(scene, folder / files.SCENE_FILE)
    values = rehearsal_parameters(_live_parameters(context), replica)
    sections = {node: {"ros__parameters": each} for node, each in values.items()}
    (folder / files.PARAMETER_FILE).write_text(json.dumps(sections, ensure_ascii=False), "utf-8")
    job = Job(program=program, ids=replica.ids)
    (folder / files.JOB_FILE).write_text(job.model_dump_json(), encoding="utf-8")
    copy_state(context.parameters, folder / files.STATE_FOLDER)
    not_home_note = (
        [] if arm.at_home else ["The arm is not at home, and the simulated one starts there."]
    )
    return [*replica.differences, *not_home_note]


def _live_parameters(context: SkillContext) -> dict[str, dict[str, Any]]:
    deadline = time.monotonic() + _PARAMETERS_TIMEOUT_S
    while (
        missing := NODE_PARAMETERS.keys() - (live_parameters := context.stack_parameters()).keys()
    ):
        if time.monotonic() > deadline:
            raise EdgeVlaError(
                ErrorCode.NOT_READY,
                f"The {min(missing)} node has not published its parameters, which a rehearsal "
                "copies. Try again.",
            )
        context.cancel.wait(_POLL_S)
        context.cancel.raise_if_cancelled()
    return live_parameters


def copy_state(parameters: AgentParameters, state: Path) -> None:
    """Copy the taught places and saved programs into the rehearsal's state folder.

    The simulated robot inherits the files in that folder's top level. Symlinks are copied as
    regular files, so the rehearsal cannot change the originals.
    """
    programs = ProgramStore(parameters).folder
    (state / programs.name).mkdir(parents=True)
    if (places := Places(parameters).path).is_file():
        shutil.copyfile(places, state / places.name)
    for name in ProgramStore(parameters).read_all()[0]:
        shutil.copyfile(programs / f"{name}.yaml", state / programs.name / f"{name}.yaml")


def _run_worker(context: SkillContext, folder: Path) -> JobResult:
    limits, log = context.parameters.programs, folder / "worker.log"
    worker = module_command("edge_vla_tools.rehearsal.worker", str(folder))
    with log.open("wb") as output:
        reaper = subprocess.Popen(
            [*reaper_command(_GRACE_S), *worker],
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            env=_environment(folder),
            start_new_session=True,
        )
    try:
        context.report("rehearsal: starting the simulator")
        activity, deadline = "", time.monotonic() + limits.rehearsal_start_s
        while reaper.poll() is None:
            context.cancel.wait(_POLL_S)
            context.cancel.raise_if_cancelled()
            if (
                latest_activity := _read_if_present(folder / files.ACTIVITY_FILE)
            ) and latest_activity != activity:
                if not activity:  # The first report means that the program has started.
                    deadline = time.monotonic() + limits.max_duration_s + _WRAP_UP_S
                activity = latest_activity
                context.report(f"rehearsal: {activity}")
            if time.monotonic() > deadline:
                raise EdgeVlaError(
                    ErrorCode.TIMEOUT,
                    "The rehearsal has stopped responding."
                    if activity
                    else f"The rehearsal did not start in {limits.rehearsal_start_s:g} s. Raise "
                    "the agent's programs.rehearsal_start_s.",
                )
    finally:
        reaper.terminate()
        with contextlib.suppress(subprocess.TimeoutExpired):
            reaper.wait(2 * _GRACE_S)
    if text := _read_if_present(folder / files.RESULT_FILE):
        return JobResult.model_validate_json(text)
    raise EdgeVlaError(
        ErrorCode.INTERNAL_ERROR,
        describe_exit("rehearsal", reaper.returncode, _read_if_present(log)),
    )


def _environment(folder: Path) -> dict[str, str]:
    # The agent is limited to one compute thread. The rehearsal's model must not inherit that limit.
    inherited = {name: value for name, value in os.environ.items() if "NUM_THREADS" not in name}
    return {
        **inherited,
        _IN_REHEARSAL_ENV_VAR: "1",
        FACES_VARIABLE: str(folder),
        "EDGE_VLA_REAPER_PARENT": str(os.getpid()),
    }


def _read_if_present(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8", errors="replace")
    except FileNotFoundError:
        return ""


def _final_report(result: JobResult, differences: list[str]) -> Rehearsal:
    if (report := result.report) is None:
        raise EdgeVlaError(result.code, result.message)
    report.differences = [*differences, *report.differences]
    sentences = ["Rehearsed in a simulator; nothing real has moved.", result.message]
    if report.things:
        sentences.append(describe_final_poses(report.things))
    if report.differences:
        sentences += ["The copy differs from the table.", *report.differences]
    report.message = " ".join(sentences)
    if result.code is not ErrorCode.OK:
        raise SkillError(result.code, report.message, report)
    return report


def rehearsal_parameters(
    live_parameters: Mapping[str, Mapping[str, Any]], replica: Replica
) -> dict[str, dict[str, Any]]:
    """The parameters that differ from their defaults, by node and dotted name."""
    values = {
        node: {
            each.name: live_parameters[node][each.name]
            for each in declarations(model())
            if each.name.partition(".")[0] not in _EXCLUDED_PARAMETERS.get(node, ())
            and live_parameters[node].get(each.name, each.default) != each.default
        }
        for node, model in NODE_PARAMETERS.items()
    }
    # Copy this one even at its default, or the simulator would grip what the real arm refuses.
    thin_parts = "planning.thin_part_clearance_fraction"
    if thin_parts in (control := live_parameters[names.CONTROL_NODE]):
        values[names.CONTROL_NODE][thin_parts] = control[thin_parts]
    mount = replica.scene.camera
    tops_m = {
        replica.ids[name]: (body.center_m[0], body.center_m[1], body.top_z_m)
        for name, body in lay_out(replica.scene).items()
    }
    # The simulated objects must get the real objects' ids, because the program may use those.
    values[names.PERCEPTION_NODE] |= {
        "first_ids": describe_first_ids(tops_m),
        "camera_pose.position_m": mount.optical_to_base[:3, 3].tolist(),
        "camera_pose.rpy_deg": [180.0, 0.0, 90.0 + mount.yaw_deg],
    }
    values[names.AGENT_NODE]["records.enabled"] = False
    return values
