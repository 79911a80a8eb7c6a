"""List the model profiles, download a model for offline use, or serve one."""

import argparse
import os
import shutil
import subprocess
from dataclasses import replace
from typing import TYPE_CHECKING, NoReturn

from edge_vla_common.errors import EdgeVlaError, ErrorCode, InputError
from edge_vla_tools.cli.commands import Needs
from edge_vla_tools.output import note, show
from edge_vla_tools.speech import installation as speech

if TYPE_CHECKING:
    from edge_vla_reasoning.backends.profile import ModelProfile
    from edge_vla_reasoning.backends.serving import Command

# Waits up to 30 s for the server, and downloads the model "$1" only if it is missing.
_OLLAMA_FETCH = (
    "for _ in $(seq 30); do ollama list >/dev/null 2>&1 && break; sleep 1; done; "
    '{ ollama show "$1" >/dev/null 2>&1 || ollama pull "$1"; } && echo "ready $1"'
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(dest="action", required=True)
    actions.add_parser("list", help="show every profile with its licence")
    pull = actions.add_parser("pull", help="download a model for offline use")
    serve = actions.add_parser("serve", help="build a model's engine and serve it on loopback")
    for each in (pull, serve):
        each.add_argument("profile", metavar="PROFILE", help="a profile's name or path")
    serve.add_argument("--endpoint", default="", metavar="URL", help="where to listen")
    serve.add_argument("--dry-run", action="store_true", help="print the commands and run none")


def needs(arguments: argparse.Namespace) -> Needs:
    pulls_speech = arguments.action == "pull" and arguments.profile in speech.DOWNLOAD_MB
    return Needs(extras=("speech",) if pulls_speech else ())


def run(arguments: argparse.Namespace) -> int:
    from edge_vla_perception.segmentation.learned import weights as sam
    from edge_vla_reasoning.backends.profile import load_model_profile, profile_names

    if arguments.action == "list":
        _list([load_model_profile(name) for name in profile_names()])
    elif arguments.action == "pull" and arguments.profile in speech.DOWNLOAD_MB:
        show(str(speech.fetch_weights(arguments.profile)))
    elif arguments.action == "pull" and arguments.profile == sam.NAME:
        show(str(sam.download_weights().parent))
    elif arguments.action == "pull":
        _pull(load_model_profile(arguments.profile))
    else:
        _serve(load_model_profile(arguments.profile), arguments.endpoint, arguments.dry_run)
    return 0


def _list(profiles: "list[ModelProfile]") -> None:
    from edge_vla_perception.segmentation.learned import weights as sam
    from edge_vla_reasoning.backends.weights import local_weights

    rows = [("PROFILE", "PULLED", "LICENCE", "DESCRIPTION")]
    for each in profiles:
        is_remote = each.server and not each.weights
        pulled = "-" if is_remote else "yes" if local_weights(each) else "no"
        rows.append((each.name, pulled, each.license, each.description))
    pulled = "yes" if sam.cached_weights() else "no"
    rows.append((sam.NAME, pulled, "Apache-2.0", f"The segmenter sam, {sam.DOWNLOAD_MB} MB."))
    for name, size_mb in speech.DOWNLOAD_MB.items():
        pulled = "yes" if speech.cached_weights(name) else "no"
        rows.append((name, pulled, "Apache-2.0", f"Speech to text, {size_mb} MB: --speech-model."))
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        show("  ".join(map(str.ljust, row, widths)).rstrip())


def _pull(profile: "ModelProfile") -> None:
    from edge_vla_perception.segmentation.learned import weights as sam
    from edge_vla_reasoning.backends.weights import download_weights, local_weights

    note(f"{profile.name}: the licence is {profile.license}.")
    ollama_pull = _ollama_pull(profile, "")
    if profile.server and not (profile.weights or ollama_pull):
        raise InputError(
            f"The profile '{profile.name}' has no weights to download: its model runs at "
            f"{profile.server.endpoint}."
        )
    if not ollama_pull:
        download_weights(profile)
    if sam.has_torch():  # One pull prepares the whole stack for offline use.
        sam.download_weights()
    if ollama_pull:
        _exec(ollama_pull)
    show(str(local_weights(profile)))


def _serve(profile: "ModelProfile", endpoint: str, dry_run: bool) -> None:
    from edge_vla_reasoning.backends.serving import serve_command
    from edge_vla_reasoning.backends.weights import download_weights, local_weights

    command = serve_command(profile, local_weights(profile), endpoint)
    ollama_pull = _ollama_pull(profile, endpoint)
    if dry_run:
        show("\n".join(str(each) for each in (command, ollama_pull) if each))
        return
    _require_program(command)
    note(f"{profile.name}: the licence is {profile.license}.")
    if ollama_pull:
        _fetch_with_ollama(ollama_pull)
    else:
        download_weights(profile)
        command = serve_command(profile, local_weights(profile), endpoint)
    _exec(command)


def _fetch_with_ollama(pull: "Command") -> None:
    """Arrange for the model's download. If Ollama runs already, as a service, do only that."""
    fetch = replace(pull, arguments=("sh", "-c", _OLLAMA_FETCH, "sh", pull.arguments[-1]))
    environment = {**os.environ, **pull.environment}
    listing = subprocess.run(("ollama", "list"), env=environment, capture_output=True, timeout=60)
    if listing.returncode == 0:
        note("Ollama is running already.")
        _exec(fetch, quietly=True)
    # This process becomes the server, so a child waits for it to answer.
    subprocess.Popen(fetch.arguments, env=environment)


def _ollama_pull(profile: "ModelProfile", endpoint: str) -> "Command | None":
    """The command that makes a running Ollama server download the model. None for other servers."""
    from edge_vla_reasoning.backends.profile import Dialect
    from edge_vla_reasoning.backends.serving import Command

    if profile.server is None or profile.server.dialect is not Dialect.OLLAMA:
        return None
    host = profile.endpoint_for(endpoint).removesuffix("/v1")
    return Command(("ollama", "pull", profile.server.model_name), {"OLLAMA_HOST": host})


def _require_program(command: "Command") -> str:
    if (program := shutil.which(command.arguments[0])) is None:
        raise EdgeVlaError(
            ErrorCode.MODEL_UNAVAILABLE,
            f"{command.arguments[0]} is not on PATH. Install it as docs/models.md says, or run "
            "what `edge-vla model serve --dry-run` prints where it is installed.",
        )
    return program


def _exec(command: "Command", *, quietly: bool = False) -> NoReturn:
    """Replace this process, so that signals and the exit status are those of the executable."""
    program = _require_program(command)
    environment = {**os.environ, **command.environment}
    # A model server has its own Python environment, often with a different NumPy from ROS's.
    environment.pop("PYTHONPATH", None)
    if not quietly:
        note(str(command))
    try:
        os.execve(program, command.arguments, environment)
    except OSError as error:
        raise EdgeVlaError(
            ErrorCode.MODEL_UNAVAILABLE, f"Cannot run {program}: {error.strerror}. Reinstall it."
        ) from error
