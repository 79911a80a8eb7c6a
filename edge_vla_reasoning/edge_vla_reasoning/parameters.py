"""The parameters of the reasoning node."""

from pydantic import Field

from edge_vla_common.config.parameters import Parameters
from edge_vla_reasoning.backends.generative.settings import GenerativeSettings
from edge_vla_reasoning.interpreters import DEFAULT_INTERPRETER


class ReasoningParameters(Parameters):
    """Which model and which interpreter the reasoning node uses."""

    model: str = Field(
        default="embedded", description="A model profile's name, or the path of your own."
    )
    interpreter: str = Field(
        default=DEFAULT_INTERPRETER,
        description="The plug-in that reads instructions, from the group edge_vla.interpreters.",
    )
    endpoint: str = Field(
        default="", description="The model server's URL, ending in /v1. Empty for the profile's."
    )
    manual: str = Field(
        default="", description="Path of the site's manual, quoted in a generative model's prompts."
    )
    generative: GenerativeSettings = GenerativeSettings()
