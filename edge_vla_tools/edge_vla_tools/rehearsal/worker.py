"""The process of one rehearsal: ``python -m edge_vla_tools.rehearsal.worker FOLDER``.

It is a process of its own because a private domain is a matter of the whole environment.
"""

import shutil
import signal
import sys
from pathlib import Path

from edge_vla_agent.client import Client
from edge_vla_agent.storage import write_whole
from edge_vla_bringup.domain import private_domain
from edge_vla_bringup.options import StackOptions
from edge_vla_bringup.runner import PortableStack
from edge_vla_common.errors import EdgeVlaError
from edge_vla_sim.client import SimulatorClient
from edge_vla_sim.evaluation.watcher import TaskWatcher
from edge_vla_sim.worlds.layout import lay_out
from edge_vla_sim.worlds.scene import SceneTask
from edge_vla_tools.rehearsal import job as files
from edge_vla_tools.rehearsal.endings import endings_of
from edge_vla_tools.rehearsal.job import Job, JobResult
from edge_vla_tools.rehearsal.report import Ending, Rehearsal

_POLL_S = 0.1
_CONNECT_S = 60.0


def rehearse(job: Job, folder: Path) -> JobResult:
    def tell(activity: str) -> None:
        (folder / files.ACTIVITY_FILE).write_text(activity, encoding="utf-8")

    options = StackOptions(
        scene=str(folder / files.SCENE_FILE), params_file=(folder / files.PARAMETER_FILE,)
    )
    with (
        private_domain(),
        PortableStack(options, folder / "logs", state_dir=folder / files.STATE_FOLDER) as stack,
        Client(connect_timeout_s=_CONNECT_S) as client,
    ):
        seen = {entity.id for entity in client.observe().entities}
        differences = [
            f"Thing {each} is there, but the simulated camera does not make it out."
            for each in sorted(set(job.ids.values()) - seen)
        ]
        tell("running the program")
        call = client.start_call("run_program", job.program.model_dump(), on_progress=tell)
        while not call.wait(_POLL_S):
            stack.check()
        result = call.result()
        stack.check()
        report = Rehearsal.model_validate(
            {
                **result.output,
                "things": _read_endings(job, client),
                "differences": differences,
                "image": client.call("get_image").output.get("image"),
            }
        )
    return JobResult(code=result.code, message=result.message, report=report)


def _read_endings(job: Job, client: Client) -> list[Ending]:
    with SimulatorClient() as simulator:
        world = simulator.status()
    scene = world.setup.scene
    if scene.things.keys() != job.ids.keys():  # The program has loaded another scene.
        return []
    with TaskWatcher(scene, SceneTask(instruction="watch", goals=()), world.robot) as watcher:
        now = watcher.now
    grip_m = now.tool_point_m if client.call("robot_state").output.get("holding") else None
    return endings_of(lay_out(scene), now.bodies, job.ids, grip_m)


def main() -> None:
    folder = Path(sys.argv[1])
    job = Job.model_validate_json((folder / files.JOB_FILE).read_bytes())

    def abandon(*_: object) -> None:
        """Nobody waits for the result. If the agent has died, nobody else would clear up."""
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        shutil.rmtree(folder, ignore_errors=True)  # At once, as a kill may follow.
        raise KeyboardInterrupt

    signal.signal(signal.SIGTERM, abandon)
    try:
        result = rehearse(job, folder)
    except EdgeVlaError as error:
        cause = error.message.partition(" Its log is ")[0]  # The log goes with the folder.
        result = JobResult(code=error.code, message=f"The rehearsal's stack failed. {cause}")
    except KeyboardInterrupt:
        shutil.rmtree(folder, ignore_errors=True)
        return
    write_whole(folder / files.RESULT_FILE, result.model_dump_json())


if __name__ == "__main__":
    main()
