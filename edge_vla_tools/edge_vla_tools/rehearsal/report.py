"""The output of the ``rehearse_program`` skill."""

from pydantic import BaseModel, Field

from edge_vla_agent.skills import Image
from edge_vla_agent.skills.things import Vector
from edge_vla_skills.programs.running import ProgramRun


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
