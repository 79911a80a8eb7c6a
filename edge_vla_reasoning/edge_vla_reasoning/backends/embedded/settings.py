"""What a model profile can set for the embedded reasoner."""

from typing import Literal

from pydantic import Field

from edge_vla_common.config.files import StrictModel


class EmbeddedSettings(StrictModel):
    """Margins are in SigLIP2's logits, and were calibrated for the default model."""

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
        description="'auto' multiplies in 8-bit integers on an x86 CPU.",
    )
    threads: int = Field(
        default=0, ge=0, le=256, description="CPU threads. 0 for one a core, up to 8."
    )
    absence_margin: float = Field(
        default=3.0,
        ge=0.0,
        description="How far a name may fall short of a good fit before the thing is not what was "
        "asked for. Lower values say 'not found' more often.",
    )
    ambiguity_margin: float = Field(
        default=1.5,
        ge=0.0,
        description="How far the best match must lead the next. Higher values ask more often.",
    )
    question_lifetime_s: float = Field(
        default=300.0, gt=0.0, description="How long a question waits for its answer."
    )
