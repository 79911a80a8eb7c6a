"""The parameters of the reasoning node."""

from pydantic import Field

from edge_vla_common.config.parameters import Parameters


class GenerativeSettings(Parameters):
    """Sampling, limits and retries for a generative model."""

    temperature: float = Field(
        default=0.3, ge=0, le=2, description="Sampling temperature. 0 takes the likeliest token."
    )
    top_p: float = Field(
        default=0.9, gt=0, le=1, description="Nucleus sampling: the probability mass to draw from."
    )
    max_new_tokens: int = Field(
        default=256, ge=16, le=4096, description="Longest reply. A step takes about 25 tokens."
    )
    timeout_s: float = Field(
        default=0.0,
        ge=0,
        le=3600,
        description="Time that the model may take over one instruction, retries included. 0 gives "
        "a vision-language model 60 s, and a text model, which often runs on a CPU, 300 s.",
    )
    retries: int = Field(
        default=2, ge=0, le=10, description="How often to ask again after an unusable reply."
    )
    snap_distance_m: float = Field(
        default=0.015,
        ge=0,
        le=0.1,
        description="How far the model's point may miss an entity and still select it.",
    )
    prompt_folder: str = Field(
        default="",
        description="A folder whose files replace the prompt templates of the same name.",
    )

    def time_limit_s(self, *, text_only: bool = False) -> float:
        """``timeout_s``, or if that is 0, the default for the kind of model."""
        return self.timeout_s or (300.0 if text_only else 60.0)


class ReasoningParameters(Parameters):
    """Which model and which interpreter the reasoning node uses."""

    model: str = Field(
        default="embedded", description="A model profile's name, or the path of your own."
    )
    interpreter: str = Field(
        default="auto",
        description="What reads instructions: grammar, model (the profile's language model), "
        "fallback (the grammar, then that model), or a plug-in from edge_vla.interpreters. auto "
        "is model for a vision-language model, fallback for a text model, and otherwise grammar.",
    )
    endpoint: str = Field(
        default="", description="The model server's URL, ending in /v1. Empty for the profile's."
    )
    manual: str = Field(
        default="", description="Path of the site's manual, quoted in a generative model's prompts."
    )
    generative: GenerativeSettings = GenerativeSettings()
