"""The agent's ``programs`` parameters: resource limits for users' sandboxed programs."""

from pydantic import Field

from edge_vla_common.config.parameters import Parameters


class ProgramParameters(Parameters):
    """Limits of one run. Nested programs share their caller's duration, motions and calls."""

    max_compute_s: float = Field(
        default=5.0, gt=0, le=3600, description="A program's CPU time, excluding its skill calls."
    )
    max_duration_s: float = Field(
        default=900.0,
        gt=0,
        le=86400,
        description="A program's wall-clock time, with its skill calls.",
    )
    max_memory_mb: float = Field(
        default=64.0, ge=1, le=4096, description="A program's memory limit."
    )
    max_motions: int = Field(
        default=40,
        ge=0,
        le=10000,
        description="Most motions in a run. A skill call that moves several things counts each.",
    )
    max_calls: int = Field(default=200, ge=1, le=10000, description="Most skill calls in a run.")
    max_output_characters: int = Field(
        default=20000, ge=100, le=1000000, description="Longest printed output, and longest result."
    )
    max_depth: int = Field(
        default=4, ge=1, le=16, description="How deeply programs may call programs."
    )
    rehearsal_start_s: float = Field(
        default=900.0,
        gt=0,
        description="Longest wait for a rehearsal's simulator and model to start.",
    )
