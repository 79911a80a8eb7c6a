"""The files that the agent and a rehearsal's worker exchange, and the skill's output."""

from pydantic import BaseModel, Field

from edge_vla_agent.skills import Image
from edge_vla_agent.skills.things import Vector
from edge_vla_common.errors import ErrorCode
from edge_vla_skills.programs.running import ProgramArguments, ProgramRun

JOB_FILE = "job.json"
SCENE_FILE = "rehearsal.yaml"
PARAMETER_FILE = "parameters.yaml"
ACTIVITY_FILE = "activity.txt"
STATE_FOLDER = "state"
RESULT_FILE = "result.json"


class FinalPose(BaseModel):
    """Where the replica of one object ended. Positions are in metres, in the base frame."""

    id: int = Field(description="The id of the real object.")
    start_m: Vector = Field(description="Its centre before the program ran.")
    end_m: Vector
    moved: bool
    toppled: bool
    held: bool
    rests_on: int | None = Field(description="The id of what it is on or in; null for neither.")


class Rehearsal(ProgramRun):
    """What the program did in the simulator."""

    things: list[FinalPose] = Field(default=[], description="Every object and container.")
    differences: list[str] = Field(default=[], description="How the copy differs from the table.")
    image: Image | None = Field(default=None, description="The simulated table at the end.")


class Job(BaseModel):
    """The program to rehearse, and the real entity's id for the name of each simulated object."""

    program: ProgramArguments
    ids: dict[str, int]


class JobResult(BaseModel):
    """How the program ended. There is no report if it never ran."""

    code: ErrorCode
    message: str
    report: Rehearsal | None = None
