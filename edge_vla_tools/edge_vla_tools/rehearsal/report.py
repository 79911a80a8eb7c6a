"""What a rehearsal tells its caller."""

from pydantic import BaseModel, Field

from edge_vla_agent.skills import Image
from edge_vla_agent.skills.things import Vector
from edge_vla_skills.programs.running import ProgramRun


class Ending(BaseModel):
    """Where the copy of one thing ended. Metres, in the base frame."""

    id: int = Field(description="That of the real thing.")
    start_m: Vector = Field(description="Its centre.")
    end_m: Vector
    moved: bool
    toppled: bool
    held: bool
    rests_on: int | None = Field(description="The id of what it is on or in; null for neither.")


class Rehearsal(ProgramRun):
    """What the program did in the simulator."""

    things: list[Ending] = Field(default=[], description="Every object and container.")
    differences: list[str] = Field(default=[], description="How the copy differs from the table.")
    image: Image | None = Field(default=None, description="The simulated table at the end.")
