"""Serves the reference policy on loopback, over openpi's websocket protocol.

The server sends its metadata first, and then one reply for each observation.
"""

import contextlib
import os
import time
from collections.abc import Iterator
from http import HTTPStatus

import numpy as np
from websockets.exceptions import ConnectionClosed
from websockets.frames import CloseCode
from websockets.http11 import Request, Response
from websockets.sync.server import Server, ServerConnection, serve

from edge_vla_common.errors import EdgeVlaError, InputError
from edge_vla_description.profile import load_robot_profile
from edge_vla_eval.reference_policy.action_selection import ActionSelector
from edge_vla_eval.reference_policy.observation import KEYS, read_observation
from edge_vla_eval.reference_policy.policy import HORIZON, ReferencePolicy, Session
from edge_vla_eval.reference_policy.scripted_motion import RATE_HZ
from edge_vla_reasoning.backends.profile import EmbeddedSettings
from edge_vla_reasoning.backends.weights import find_weights
from edge_vla_skills.policy.codec import MAX_MESSAGE_BYTES, CodecError, pack, unpack

HOST = "127.0.0.1"


def serve_until_interrupted(robot: str, port: int) -> None:
    """Load SigLIP2, and serve the policy for a robot profile, given by name or path."""
    from edge_vla_reasoning.backends.embedded.siglip import Siglip  # It loads torch.

    profile, settings = load_robot_profile(robot), EmbeddedSettings()
    selector = ActionSelector(Siglip(find_weights(settings), settings))
    with listening(ReferencePolicy(profile, selector), port) as server:
        print(f"ready {address_of(server)}", flush=True)
        with contextlib.suppress(KeyboardInterrupt):
            server.serve_forever()


@contextlib.contextmanager
def listening(policy: ReferencePolicy, port: int) -> Iterator[Server]:
    """Bind a server, which answers once ``serve_forever`` is called. Port 0 picks a free port."""
    try:
        server = serve(
            lambda connection: _handle_connection(connection, policy),
            HOST,
            port,
            compression=None,
            max_size=MAX_MESSAGE_BYTES,
            ping_interval=None,  # A client that is busy moving its arm may not answer pings.
            origins=[None],  # Refuse browsers, so that no web page can reach the server.
            process_request=_answer_health_check,
        )
    except OSError as error:
        raise InputError(
            f"Cannot listen on {HOST}:{port}: {os.strerror(error.errno or 0)}. "
            "Choose another with --port."
        ) from error
    with server:
        yield server


def address_of(server: Server) -> str:
    return f"ws://{HOST}:{server.socket.getsockname()[1]}"


def _answer_health_check(connection: ServerConnection, request: Request) -> Response | None:
    return connection.respond(HTTPStatus.OK, "OK\n") if request.path == "/healthz" else None


def _handle_connection(connection: ServerConnection, policy: ReferencePolicy) -> None:
    metadata = {
        "name": "edge-vla reference policy",
        "observation_keys": list(KEYS),
        "joints": list(policy.robot.joint_names),
        "rate_hz": RATE_HZ,
        "horizon": HORIZON,
    }
    session = Session(policy)
    with contextlib.suppress(ConnectionClosed):
        connection.send(pack(metadata))
        for message in connection:
            try:
                reply = _reply(message, session, policy)
            except (CodecError, EdgeVlaError) as error:
                connection.send(str(error))  # In this protocol, a text frame is an error.
                connection.close(CloseCode.INTERNAL_ERROR, "The last frame says why.")
                return
            connection.send(reply)


def _reply(message: bytes | str, session: Session, policy: ReferencePolicy) -> bytes:
    if isinstance(message, str):
        raise InputError("Send each observation as a binary frame of msgpack.")
    started_at = time.monotonic()
    actions, note = session.act(read_observation(unpack(message), policy.robot))
    timing = {"infer_ms": 1000 * (time.monotonic() - started_at)}
    return pack({"actions": actions.astype(np.float32), "note": note, "server_timing": timing})
