"""The agent's ``feedback`` parameters, for supervising a learned policy while it runs."""

from pydantic import Field

from edge_vla_common.config.parameters import Parameters


class FeedbackParameters(Parameters):
    """Settings of the judges, which estimate a policy's progress and detect its success."""

    period_s: float = Field(
        default=0.2, ge=0.01, le=60, description="Pause between two reports of a judge."
    )
    patience_s: float = Field(
        default=20.0,
        gt=0,
        le=3600,
        description="A policy that comes no nearer to its goal for this long has failed.",
    )
    drop_m: float = Field(
        default=0.03,
        gt=0,
        le=1,
        description="An object released above this height counts as dropped.",
    )
    video_frames: int = Field(
        default=6, ge=2, le=32, description="Frames of a trajectory that a video judge is shown."
    )
    frame_width_px: int = Field(
        default=320, ge=64, le=4096, description="Frames are shrunk to this for a VLM judge."
    )
    examples_folder: str = Field(
        default="",
        description="Output folder of `edge-vla judges record`, for few-shot judges.",
    )
    examples: int = Field(
        default=4,
        ge=2,
        le=16,
        description="How many example trajectories a few-shot judge is shown.",
    )
    max_episodes: int = Field(
        default=100, ge=1, le=100_000, description="Beyond this, the oldest episodes are deleted."
    )
