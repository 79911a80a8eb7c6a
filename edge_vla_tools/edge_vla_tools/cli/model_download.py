"""The launcher's request for a model's weights, served inside the runtime, in JSON both ways."""

import json
import os
import shutil
import signal
import sys
from pathlib import Path

from edge_vla_bringup.options import StackOptions
from edge_vla_bringup.parameter_files import validate_parameters
from edge_vla_common.errors import ConfigurationError, EdgeVlaError, ErrorCode
from edge_vla_common.ros import names
from edge_vla_launcher.steps import say
from edge_vla_reasoning.backends import weights
from edge_vla_reasoning.backends.profile import EngineKind, load_model_profile
from edge_vla_reasoning.parameters import ReasoningParameters

_EMBEDDED_GB = 1.6  # No model that runs in process is smaller.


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
    if profile.engine is EngineKind.HTTP:
        return []
    if weights.local_weights(profile) is None:
        cache = Path(os.environ["HF_HUB_CACHE"]).expanduser().resolve()
        existing = next(folder for folder in (cache, *cache.parents) if folder.exists())
        if shutil.disk_usage(existing).free < _EMBEDDED_GB * 1e9:
            raise ConfigurationError(
                f"Too little disk space: the model needs at least {_EMBEDDED_GB} GB in {cache}. "
                "Free some, or set HF_HUB_CACHE to a folder on a larger disk."
            )
        size = f" ({_EMBEDDED_GB} GB)" if profile.name == "embedded" else ""
        say(f"Downloading the model {profile.name}{size} to {cache} ...")
        weights.download_for_node(profile)
    return [str(file) for file in weights.require_weights(profile).iterdir() if file.is_file()]


def main() -> None:
    """Answer the request in the first argument."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # The launcher reports an interruption.
    try:
        print(json.dumps({"code": ErrorCode.OK, "files": download(**json.loads(sys.argv[1]))}))
    except EdgeVlaError as error:
        print(json.dumps({"code": error.code, "message": error.message}))


if __name__ == "__main__":
    main()
