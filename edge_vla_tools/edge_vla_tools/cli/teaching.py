"""Implements ``edge-vla teach``, through a running stack's skills or else on the stored files."""

import argparse
import json
from pathlib import Path
from typing import Any

from edge_vla_agent.client import NoStackError
from edge_vla_agent.skills import Image, robot_folder
from edge_vla_agent.skills.builtin.teaching import taught_names
from edge_vla_agent.state import owner_of
from edge_vla_agent.teaching import teacher
from edge_vla_agent.teaching.pictures import cut_out, decode_photo
from edge_vla_agent.teaching.store import MAX_VIEWS, TaughtThings
from edge_vla_bringup.parameter_files import validate_parameters
from edge_vla_common.errors import InputError
from edge_vla_common.ros import names
from edge_vla_common.types.scene import Picture
from edge_vla_reasoning.interpreters.request_kind import read_request
from edge_vla_tools.connection import connect
from edge_vla_tools.output import SUCCEEDED, note, show
from edge_vla_tools.stack import NODE_PARAMETERS, stack_options

_DISCOVERY_S = 3.0
_MAX_PHOTO_BYTES = 200_000_000


def teach(arguments: argparse.Namespace) -> int:
    _check_combination(arguments)
    parameters = validate_parameters(stack_options(arguments), NODE_PARAMETERS)[names.AGENT_NODE]
    name = (
        teacher.checked_name(arguments.name, read_request) if arguments.photos else arguments.name
    )
    pictures = list(map(_read_photo, arguments.photos))
    try:
        output = _through_stack(arguments, name, pictures)
    except InputError as error:
        if not isinstance(error.__cause__, NoStackError):
            raise
        robot = owner_of(robot_folder(parameters)) or "the first robot that starts"
        note(f"No stack is running, so these are the things of {robot}.")
        things = TaughtThings(parameters)
        if pictures:
            message = teacher.teach_photos(things, name, pictures, replace=arguments.replace)
        else:
            message = teacher.forget(things, name) if arguments.forget else teacher.listing(things)
        output = taught_names(things, message).model_dump(mode="json")
    show(json.dumps(output) if arguments.json else output["message"])
    return SUCCEEDED


def _check_combination(arguments: argparse.Namespace) -> None:
    if arguments.forget and (arguments.name is None or arguments.photos):
        raise InputError("--forget takes a name, and no photograph.")
    if (arguments.name is not None or arguments.replace) and not (
        arguments.photos or arguments.forget
    ):
        raise InputError(
            "Give a name and one or more photographs. To teach a thing that the camera sees, say "
            '`edge-vla do "this is the spacer"`.'
        )
    if len(arguments.photos) > MAX_VIEWS:
        raise InputError(f"Give at most {MAX_VIEWS} photographs of one thing.")


def _read_photo(path: Path) -> Picture:
    """The thing in a photograph, cut out, so that little has to be sent to a stack."""
    try:
        with path.open("rb") as file:
            data = file.read(_MAX_PHOTO_BYTES)
    except OSError as error:
        raise InputError(f"Cannot read the photograph {path}: {error.strerror}.") from error
    return cut_out(decode_photo(data, str(path)), str(path))


def _through_stack(
    arguments: argparse.Namespace, name: str, pictures: list[Picture]
) -> dict[str, Any]:
    with connect(arguments.namespace, _DISCOVERY_S) as client:
        if pictures:
            action = "replace" if arguments.replace else "add"
            encoded = [Image.of(each).data for each in pictures]
            result = client.call(
                "teach_thing", {"name": name, "pictures": encoded, "action": action}
            )
        elif arguments.forget:
            result = client.call("forget_thing", {"name": name})
        else:
            result = client.call("list_things")
    return dict(result.require_ok())
