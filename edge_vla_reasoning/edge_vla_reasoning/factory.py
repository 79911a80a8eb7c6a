"""Builds the reasoner that the node's parameters select. There is no fallback to another model."""

from edge_vla_common.errors import ConfigurationError
from edge_vla_reasoning.backends.engines.engine import Engine
from edge_vla_reasoning.backends.profile import EngineKind, ModelProfile, load_model_profile
from edge_vla_reasoning.backends.weights import require_weights
from edge_vla_reasoning.interpreters import load_interpreter
from edge_vla_reasoning.parameters import ReasoningParameters
from edge_vla_reasoning.reasoner import Reasoner
from edge_vla_reasoning.refusals import importing_for


def describe_model(parameters: ReasoningParameters) -> str:
    """One line that says which model is in use, and where."""
    profile = load_model_profile(parameters.model)
    endpoint = profile.endpoint_for(parameters.endpoint)
    if profile.server:
        place = f"{profile.server.model_name} at {endpoint}"
    else:
        place = f"{profile.weights or profile.embedded.model} in process"
    return f"{profile.name} ({place}; licence: {profile.license})"


def create_reasoner(parameters: ReasoningParameters, engine: Engine | None = None) -> Reasoner:
    """Load the model, or create a client for its server. ``engine`` replaces the profile's own."""
    profile = load_model_profile(parameters.model)
    endpoint = profile.endpoint_for(parameters.endpoint)
    interpreter = load_interpreter(parameters.interpreter)
    with importing_for(profile.name):
        if profile.engine is EngineKind.EMBEDDED or profile.vision is None:
            from edge_vla_reasoning.backends.embedded.reasoner import EmbeddedReasoner

            return EmbeddedReasoner(profile.embedded, interpreter)
        from edge_vla_reasoning.backends.generative.prompting import Prompts
        from edge_vla_reasoning.backends.generative.reasoner import GenerativeReasoner
    prompts = Prompts(parameters.generative.prompt_folder, parameters.manual)
    engine = engine or create_engine(profile, endpoint)
    return GenerativeReasoner(
        engine, profile.vision, parameters.generative, prompts, profile.embedded, interpreter
    )


def create_engine(profile: ModelProfile, endpoint: str) -> Engine:
    """The engine of a generative model's profile."""
    with importing_for(profile.name):
        if profile.server:
            from edge_vla_reasoning.backends.engines.http_engine import HttpEngine

            return HttpEngine(profile.server, endpoint)
        if profile.engine is EngineKind.TRTLLM:
            from edge_vla_reasoning.backends.engines.trtllm_engine import TrtllmEngine

            return TrtllmEngine(require_weights(profile))
        if profile.engine is EngineKind.TRANSFORMERS:
            from edge_vla_reasoning.backends.engines.transformers_engine import TransformersEngine

            return TransformersEngine(require_weights(profile))
    raise ConfigurationError(f"The model '{profile.name}' is not generative, and has no engine.")
