"""The ``embedded`` section of a model profile."""

from typing import Literal

from pydantic import Field

from edge_vla_common.config.files import StrictModel


class EmbeddedSettings(StrictModel):
    """Settings of the embedded models. Margins are in logits, calibrated for the default model."""

    model: str = Field(
        default="google/siglip2-base-patch16-224",
        min_length=1,
        description="Hub name or folder of a fixed-resolution SigLIP2 model.",
    )
    device: Literal["auto", "cpu", "cuda"] = Field(
        default="auto", description="Where SigLIP2 runs. 'auto' takes a GPU if there is one."
    )
    precision: Literal["auto", "float32"] = Field(
        default="auto",
        description="'auto' quantises SigLIP2's linear layers to int8 on an x86 CPU.",
    )
    threads: int = Field(
        default=0, ge=0, le=256, description="CPU threads. 0 uses one per core, up to 8."
    )
    absence_margin: float = Field(
        default=3.0,
        ge=0.0,
        description="How far below a good fit a name may score and still match. Lower values "
        "give 'not found' more often.",
    )
    ambiguity_margin: float = Field(
        default=1.5,
        ge=0.0,
        description="How far the best match must lead the next. Higher values ask more often.",
    )
    question_lifetime_s: float = Field(
        default=300.0, gt=0.0, description="How long a question waits for its answer."
    )
