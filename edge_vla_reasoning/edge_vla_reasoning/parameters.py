"""The parameters of the reasoning node."""

from pydantic import Field

from edge_vla_common.config.parameters import Parameters
from edge_vla_reasoning.backends.generative.settings import GenerativeSettings


class ReasoningParameters(Parameters):
    """Which model reasons, and how a generative one is asked."""

    model: str = Field(
        default="embedded", description="A model profile's name, or the path of your own."
    )
    endpoint: str = Field(
        default="", description="The model server's URL, ending in /v1. Empty for the profile's."
    )
    manual: str = Field(
        default="", description="The site's manual, of which a generative model is shown passages."
    )
    generative: GenerativeSettings = GenerativeSettings()
