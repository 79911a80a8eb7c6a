"""The files through which the agent and the rehearsal's worker process communicate."""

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
    """The program to rehearse, and the real entity's id for the name of each simulated object."""

    program: ProgramArguments
    ids: dict[str, int]


class JobResult(BaseModel):
    """How the program ended. There is no report if it never ran."""

    code: ErrorCode
    message: str
    report: Rehearsal | None = None
