"""The limits of programs."""

from pydantic import Field

from edge_vla_common.config.parameters import Parameters


class ProgramParameters(Parameters):
    """A program shares its wall clock, motions and calls with the programs that it calls."""

    max_compute_s: float = Field(
        default=5.0, gt=0, le=3600, description="CPU time of a program, less that of its skills."
    )
    max_duration_s: float = Field(
        default=900.0, gt=0, le=86400, description="Time on the wall clock, skills included."
    )
    max_memory_mb: float = Field(default=64.0, ge=1, le=4096, description="A program's memory.")
    max_motions: int = Field(
        default=40,
        ge=0,
        le=10000,
        description="Calls of skills that move. Each further move of one call counts too.",
    )
    max_calls: int = Field(default=200, ge=1, le=10000, description="Calls of any skill.")
    max_output_characters: int = Field(
        default=20000, ge=100, le=1000000, description="Of what it prints, and of its result."
    )
    max_depth: int = Field(
        default=4, ge=1, le=16, description="How many programs may run inside each other."
    )
    rehearsal_start_s: float = Field(
        default=900.0,
        gt=0,
        description="Longest wait for a rehearsal's simulator and model to start.",
    )
