"""The folder through which the agent and a rehearsal's process talk."""

from pydantic import BaseModel

from edge_vla_common.errors import ErrorCode
from edge_vla_skills.programs.running import ProgramArguments
from edge_vla_tools.rehearsal.report import Rehearsal

JOB_FILE = "job.json"
SCENE_FILE = "rehearsal.yaml"
PARAMETER_FILE = "parameters.yaml"
ACTIVITY_FILE = "activity.txt"
STATE_FOLDER = "state"
RESULT_FILE = "result.json"


class Job(BaseModel):
    """``ids`` are those of the real things, by the names of their copies."""

    program: ProgramArguments
    ids: dict[str, int]


class JobResult(BaseModel):
    """How the program ended. There is no report if it never ran."""

    code: ErrorCode
    message: str
    report: Rehearsal | None = None
