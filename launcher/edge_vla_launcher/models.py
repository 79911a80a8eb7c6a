"""Downloads the model that a command needs, by asking the runtime, which knows the profiles."""

import argparse
import contextlib
import json
import os
import subprocess
from collections.abc import Mapping
from pathlib import Path

from edge_vla_common.errors import EdgeVlaError, ErrorCode
from edge_vla_launcher.home import digest
from edge_vla_launcher.runtime import Runtime

_TIMEOUT_S = 24 * 3600.0


def provide(runtime: Runtime, variables: Mapping[str, str], arguments: argparse.Namespace) -> None:
    """Have the weights on disk. For the default model, knowing that they are starts no process."""
    choice = {name: getattr(arguments, name, None) for name in ("model", "endpoint", "params")}
    is_default = choice["model"] in (None, "embedded") and not choice["params"]
    if is_default and has_default(runtime, variables):
        return
    request = json.dumps(choice, default=str)
    worker = subprocess.run(
        [runtime.app.python, "-P", "-m", "edge_vla_tools.cli.model_download", request],
        env=variables,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        timeout=_TIMEOUT_S,
    )
    if worker.returncode != 0:
        raise EdgeVlaError(ErrorCode.MODEL_UNAVAILABLE, "The model's download ended early.")
    reply = json.loads(worker.stdout.splitlines()[-1])
    if reply["code"] != ErrorCode.OK:
        raise EdgeVlaError(ErrorCode(reply["code"]), reply["message"])
    if is_default and reply["files"]:
        with contextlib.suppress(OSError):
            _receipt(runtime, variables).write_text(json.dumps(reply["files"]))


def has_default(runtime: Runtime, variables: Mapping[str, str]) -> bool:
    """Whether the default model's weights are known to be on disk."""
    try:
        files = json.loads(_receipt(runtime, variables).read_text())
    except (OSError, ValueError):
        return False
    return all(map(os.path.isfile, files))


def _receipt(runtime: Runtime, variables: Mapping[str, str]) -> Path:
    reasoning = next(build for build in runtime.builds if build.name == "edge_vla_reasoning")
    return reasoning.folder / f"weights-{digest(variables['HF_HUB_CACHE'])}.json"
