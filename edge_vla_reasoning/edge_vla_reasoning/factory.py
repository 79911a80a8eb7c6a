"""Builds the reasoner that the node's parameters select. There is no fallback to another model."""

from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager

from edge_vla_common.errors import ConfigurationError
from edge_vla_common.protocols.interpreter import Interpreter
from edge_vla_reasoning.backends.engines.engine import Engine
from edge_vla_reasoning.backends.generative.consultation import ModelClient
from edge_vla_reasoning.backends.generative.prompting import Prompts
from edge_vla_reasoning.backends.generative.text_model import TextModel
from edge_vla_reasoning.backends.profile import EngineKind, ModelProfile, load_model_profile
from edge_vla_reasoning.backends.weights import require_weights
from edge_vla_reasoning.interpreters import DEFAULT_INTERPRETER, load_interpreter
from edge_vla_reasoning.interpreters.guard import GuardedInterpreter
from edge_vla_reasoning.interpreters.language_model.interpreter import (
    FallbackInterpreter,
    ModelInterpreter,
)
from edge_vla_reasoning.parameters import ReasoningParameters
from edge_vla_reasoning.reasoner import Reasoner
from edge_vla_reasoning.refusals import importing_for

_MODEL_INTERPRETERS = {"model": ModelInterpreter, "fallback": FallbackInterpreter}


def describe_model(parameters: ReasoningParameters) -> str:
    """One line that says which model is in use, and where."""
    profile = load_model_profile(parameters.model)
    endpoint = profile.endpoint_for(parameters.endpoint)
    if profile.server:
        place = f"{profile.server.model_name} at {endpoint}"
    else:
        place = f"{profile.weights or profile.embedded.model} in process"
    return f"{profile.name} ({place}; licence: {profile.license})"


def interpreter_name(parameters: ReasoningParameters) -> str:
    """The interpreter in use, which for ``auto`` depends on the model's profile."""
    profile, name = load_model_profile(parameters.model), parameters.interpreter
    if profile.engine is not EngineKind.EMBEDDED:
        return ("fallback" if profile.text_only else "model") if name == "auto" else name
    if name in _MODEL_INTERPRETERS:
        raise ConfigurationError(
            f"The interpreter '{name}' needs a language model, which '{profile.name}' lacks. "
            "Choose a model such as granite-3.3-2b-ollama from `edge-vla model list`."
        )
    return DEFAULT_INTERPRETER if name == "auto" else name


def create_reasoner(parameters: ReasoningParameters, engine: Engine | None = None) -> Reasoner:
    """Load the model, or create a client for its server. ``engine`` replaces the profile's own."""
    profile = load_model_profile(parameters.model)
    with ExitStack() as on_failure, importing_for(profile.name):
        interpreter, client = _create_interpreter(parameters, engine, on_failure)
        reasoner: Reasoner
        if profile.engine is EngineKind.EMBEDDED:
            from edge_vla_reasoning.backends.embedded.reasoner import EmbeddedReasoner

            return EmbeddedReasoner(profile.embedded, interpreter)
        client = client or _create_client(parameters, engine, on_failure)
        if profile.vision:
            from edge_vla_reasoning.backends.generative.reasoner import GenerativeReasoner

            reasoner = GenerativeReasoner(client, profile.vision, profile.embedded, interpreter)
        else:
            from edge_vla_reasoning.backends.generative.text_reasoner import TextModelReasoner

            reasoner = TextModelReasoner(client, profile.embedded, interpreter)
        on_failure.pop_all()
    return reasoner


@contextmanager
def open_interpreter(parameters: ReasoningParameters) -> Iterator[Interpreter]:
    """The interpreter as the node runs it, with the prohibition guard, but with no recogniser."""
    with ExitStack() as resources:
        yield GuardedInterpreter(_create_interpreter(parameters, None, resources)[0])


def _create_interpreter(
    parameters: ReasoningParameters, engine: Engine | None, resources: ExitStack
) -> tuple[Interpreter, ModelClient | None]:
    """The interpreter, and the client of its language model if it has one."""
    load_model_profile(parameters.model).endpoint_for(parameters.endpoint)
    if (name := interpreter_name(parameters)) not in _MODEL_INTERPRETERS:
        return load_interpreter(name), None
    client = _create_client(parameters, engine, resources)
    return _MODEL_INTERPRETERS[name](TextModel(client)), client


def _create_client(
    parameters: ReasoningParameters, engine: Engine | None, resources: ExitStack
) -> ModelClient:
    profile = load_model_profile(parameters.model)
    prompts = Prompts(parameters.generative.prompt_folder, parameters.manual)
    engine = engine or create_engine(profile, profile.endpoint_for(parameters.endpoint))
    client = ModelClient(engine, parameters.generative, prompts, text_only=profile.text_only)
    return resources.enter_context(closing(client))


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
