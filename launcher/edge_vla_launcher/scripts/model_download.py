"""Downloads the weights of a model, inside the runtime, which can read model profiles.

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
from edge_vla_common.errors import EdgeVlaError, ErrorCode
from edge_vla_common.ros import names
from edge_vla_reasoning.backends import weights
from edge_vla_reasoning.backends.profile import EngineKind, load_model_profile
from edge_vla_reasoning.parameters import ReasoningParameters
from edge_vla_tools.output import note


def download(model: str | None, endpoint: str | None, params: list[str] | None) -> list[str]:
    """Fetch the weights that these command-line options lead to, and return their files."""
    try:
        options = StackOptions(model=model, params_file=tuple(map(Path, params or ())))
        node = names.REASONING_NODE
        parameters = validate_parameters(options, {node: ReasoningParameters})[node]
        profile = load_model_profile(parameters.model)
        profile.endpoint_for(endpoint or parameters.endpoint)
    except EdgeVlaError:
        return []  # The command reports its own bad input, in its own format.
    profile = profile.recogniser
    if profile.engine is EngineKind.HTTP:
        return []
    if weights.local_weights(profile) is None:
        note(f"edge-vla: Downloading the model {profile.name} to {os.environ['HF_HUB_CACHE']} ...")
        weights.download_weights(profile)
    return [str(file) for file in weights.require_weights(profile).iterdir() if file.is_file()]


if __name__ == "__main__":
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # The launcher reports an interruption.
    try:
        print(json.dumps({"code": ErrorCode.OK, "files": download(**json.loads(sys.argv[1]))}))
    except EdgeVlaError as error:
        print(json.dumps({"code": error.code, "message": error.message}))
