"""Downloads the weights of a command's model, through a script that runs in the runtime.

After downloading the default model, the launcher lists its files in a JSON "receipt". Later runs
check the receipt, which is much quicker than starting the script.
"""

import argparse
import contextlib
import json
import os
import subprocess
from pathlib import Path

from edge_vla_common.atomic import write_atomically
from edge_vla_common.errors import EdgeVlaError, ErrorCode
from edge_vla_launcher.home import digest
from edge_vla_launcher.runtime import Runtime
from edge_vla_launcher.sources import SCRIPTS

_TIMEOUT_S = 24 * 3600.0


def uses_default(arguments: argparse.Namespace) -> bool:
    """Whether the command certainly uses the default model. A parameter file may name another."""
    model, params = (getattr(arguments, name, None) for name in ("model", "params"))
    return model in (None, "embedded") and not params


def was_default_downloaded(runtime: Runtime) -> bool:
    """Whether any build has downloaded the default model, and the files are still there."""
    return any(map(_files_exist, runtime.home.builds.glob(f"*/{_receipt(runtime).name}")))


def download(runtime: Runtime, arguments: argparse.Namespace) -> None:
    """Download the weights, unless they are on disk already."""
    if uses_default(arguments) and _files_exist(_receipt(runtime)):
        return
    model_options = {
        name: getattr(arguments, name, None) for name in ("model", "endpoint", "params")
    }
    script = subprocess.run(
        [
            runtime.app.python,
            "-P",
            SCRIPTS / "model_download.py",
            json.dumps(model_options, default=str),
        ],
        env=runtime.variables(),
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        timeout=_TIMEOUT_S,
    )
    if script.returncode != 0:
        raise EdgeVlaError(ErrorCode.MODEL_UNAVAILABLE, "The model's download ended early.")
    reply = json.loads(script.stdout.splitlines()[-1])
    if reply["code"] != ErrorCode.OK:
        raise EdgeVlaError(ErrorCode(reply["code"]), reply["message"])
    if uses_default(arguments) and reply["files"]:
        with contextlib.suppress(OSError):  # A complete EDGE_VLA_HOME may be read-only.
            write_atomically(_receipt(runtime), json.dumps(reply["files"]))


def _receipt(runtime: Runtime) -> Path:
    """The receipt's path, in the build of the package that defines the default model."""
    reasoning = next(build for build in runtime.builds if build.name == "edge_vla_reasoning")
    return reasoning.folder / f"models-{digest(runtime.model_cache)}.json"


def _files_exist(receipt: Path) -> bool:
    return receipt.is_file() and all(map(os.path.isfile, json.loads(receipt.read_text())))
