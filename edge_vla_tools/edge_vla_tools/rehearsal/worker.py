"""The worker process of a rehearsal: ``python -m edge_vla_tools.rehearsal.worker FOLDER``.

It is a separate process because a private ROS domain is set through environment variables.
"""

import shutil
import signal
import sys
from pathlib import Path

from edge_vla_agent.client import Client
from edge_vla_bringup.domain import private_domain
from edge_vla_bringup.options import StackOptions
from edge_vla_bringup.runner import PortableStack
from edge_vla_common.atomic import write_atomically
from edge_vla_common.errors import EdgeVlaError
from edge_vla_sim.client import SimulatorClient
from edge_vla_sim.evaluation.watcher import TaskWatcher
from edge_vla_sim.worlds.layout import lay_out
from edge_vla_sim.worlds.tasks import SceneTask
from edge_vla_tools.rehearsal import job as files
from edge_vla_tools.rehearsal.final_poses import final_poses_of
from edge_vla_tools.rehearsal.job import FinalPose, Job, JobResult, Rehearsal

_POLL_S = 0.1
_CONNECT_TIMEOUT_S = 60.0


def rehearse(job: Job, folder: Path) -> JobResult:
    """Start a simulated stack on the replica, run the program on it, and report the outcome."""

    def report_activity(activity: str) -> None:
        (folder / files.ACTIVITY_FILE).write_text(activity, encoding="utf-8")

    options = StackOptions(
        scene=str(folder / files.SCENE_FILE), params_file=(folder / files.PARAMETER_FILE,)
    )
    with (
        private_domain(),
        PortableStack(options, folder / "logs", state_dir=folder / files.STATE_FOLDER) as stack,
        Client(connect_timeout_s=_CONNECT_TIMEOUT_S) as client,
    ):
        detected_ids = {entity.id for entity in client.observe().entities}
        differences = [
            f"Thing {each} is there, but the simulated camera does not detect it."
            for each in sorted(set(job.ids.values()) - detected_ids)
        ]
        report_activity("running the program")
        call = client.start_call(
            "run_program", job.program.model_dump(), on_progress=report_activity
        )
        while not call.wait(_POLL_S):
            stack.check()
        result = call.result()
        stack.check()
        report = Rehearsal.model_validate(
            {
                **result.output,
                "things": _read_final_poses(job, client),
                "differences": differences,
                "image": client.call("get_image").output.get("image"),
            }
        )
    return JobResult(code=result.code, message=result.message, report=report)


def _read_final_poses(job: Job, client: Client) -> list[FinalPose]:
    with SimulatorClient() as simulator:
        world = simulator.status()
    scene = world.setup.scene
    if scene.things.keys() != job.ids.keys():  # The program has loaded another scene.
        return []
    with TaskWatcher(scene, SceneTask(instruction="watch", goals=()), world.robot) as watcher:
        final_state = watcher.now
    grip_m = final_state.tool_point_m if client.call("robot_state").output.get("holding") else None
    return final_poses_of(lay_out(scene), final_state.bodies, job.ids, grip_m)


def main() -> None:
    folder = Path(sys.argv[1])
    job = Job.model_validate_json((folder / files.JOB_FILE).read_bytes())

    def on_sigterm(*_: object) -> None:
        """Delete the folder on SIGTERM, because the agent may have died and cannot do so."""
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        shutil.rmtree(folder, ignore_errors=True)  # Immediately, since SIGKILL may follow.
        raise KeyboardInterrupt

    signal.signal(signal.SIGTERM, on_sigterm)
    try:
        result = rehearse(job, folder)
    except EdgeVlaError as error:
        cause = error.message.partition(" Its log is ")[0]  # That log is deleted with the folder.
        result = JobResult(code=error.code, message=f"The rehearsal's stack failed. {cause}")
    except KeyboardInterrupt:
        shutil.rmtree(folder, ignore_errors=True)
        return
    write_atomically(folder / files.RESULT_FILE, result.model_dump_json())


if __name__ == "__main__":
    main()
