"""Downloads the weights of the models, inside the runtime, which can read model profiles.

The argument is a JSON object of the command's ``model``, ``endpoint`` and ``params`` options. The
last line of output is a JSON object with ``code``, and either ``files`` or ``message``.
"""

import json
import os
import signal
import sys
from pathlib import Path

from edge_vla_bringup.options import StackOptions
from edge_vla_bringup.parameter_files import validate_parameters
from edge_vla_common.config.parameters import Parameters
from edge_vla_common.errors import EdgeVlaError, ErrorCode
from edge_vla_common.ros import names
from edge_vla_perception.parameters import PerceptionParameters
from edge_vla_perception.segmentation.learned import weights as sam_weights
from edge_vla_reasoning.backends import weights
from edge_vla_reasoning.backends.profile import EngineKind, ModelProfile, load_model_profile
from edge_vla_reasoning.parameters import ReasoningParameters
from edge_vla_tools.output import note


def download(model: str | None, endpoint: str | None, params: list[str] | None) -> list[str]:
    """Fetch the weights that these command-line options lead to, and return their files."""
    try:
        options = StackOptions(model=model, params_file=tuple(map(Path, params or ())))
        nodes: dict[str, type[Parameters]] = {
            names.REASONING_NODE: ReasoningParameters,
            names.PERCEPTION_NODE: PerceptionParameters,
        }
        parameters = validate_parameters(options, nodes)
        reasoning, perception = (parameters[node] for node in nodes)
        profile = load_model_profile(reasoning.model)
        profile.endpoint_for(endpoint or reasoning.endpoint)
    except EdgeVlaError:
        return []  # The command reports its own bad input, in its own format.
    files = _download_recogniser(profile.recogniser)
    is_optional = perception.segmenter == "auto"
    if perception.segmenter == "sam" or (is_optional and sam_weights.has_torch()):
        if sam_weights.cached_weights() is None:
            _announce(sam_weights.NAME)
        try:
            files.append(str(sam_weights.download_weights()))
        except EdgeVlaError:
            if not is_optional:
                raise
            note(f"edge-vla: The download failed. {sam_weights.fallback_notice('auto')}")
    return files


def _download_recogniser(profile: ModelProfile) -> list[str]:
    if profile.engine is EngineKind.HTTP:
        return []
    if weights.local_weights(profile) is None:
        _announce(profile.name)
        weights.download_weights(profile)
    return [str(file) for file in weights.require_weights(profile).iterdir() if file.is_file()]


def _announce(name: str) -> None:
    note(f"edge-vla: Downloading the model {name} to {os.environ['HF_HUB_CACHE']} ...")


if __name__ == "__main__":
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # The launcher reports an interruption.
    try:
        print(json.dumps({"code": ErrorCode.OK, "files": download(**json.loads(sys.argv[1]))}))
    except EdgeVlaError as error:
        print(json.dumps({"code": error.code, "message": error.message}))
