"""A policy server on loopback, whose replies a test scripts."""

import contextlib
import threading

import numpy as np
import yaml
from websockets.exceptions import ConnectionClosed
from websockets.sync.server import serve

from edge_vla_skills.policy import codec

MAPPING = {
    "format": 1,
    "address": "ws://127.0.0.1:1",
    "timeout_s": 60,
    "observation": {
        "rgb": {"source": "image", "size": [32, 32]},
        "joints": {"source": "joints"},
        "gripper": {"source": "gripper"},
        "prompt": {"source": "prompt"},
    },
    "actions": {"space": "absolute", "rate_hz": 20, "horizon": 200, "settle_chunks": 1},
}


def write_mapping(folder, **changes):
    actions = MAPPING["actions"] | changes.pop("actions", {})
    path = folder / "scripted.yaml"
    path.write_text(yaml.safe_dump(MAPPING | changes | {"actions": actions}))
    return path


def actions_of(rows, closed=False):
    return {"actions": np.column_stack([rows, np.broadcast_to(closed, len(rows))])}


def holding_still(observation):
    return actions_of([observation["joints"]], observation["gripper"][0] > 0.2)


def turning(angle_rad, count=5, joint=0):
    """A reply that turns one joint from where it was observed."""
    offsets = np.outer(np.linspace(0, angle_rad, count + 1)[1:], np.eye(6)[joint])
    return lambda observation: actions_of(observation["joints"] + offsets)


class ScriptedPolicy:
    """Each request is answered by the next function of the script, and then by `holding_still`.

    A function returns a map to encode, a frame to send as it is, a list of those, or None to
    hang up. ``asked`` holds each observation with the number of its connection.
    """

    def __init__(self, *script, greeting=None, **options):
        self.script, self.asked, self.headers = list(script), [], []
        self.replied = threading.Event()
        self._greeting = codec.pack({"name": "scripted"}) if greeting is None else greeting
        self._server = serve(self._serve, "127.0.0.1", 0, max_size=None, **options)
        self.address = f"ws://127.0.0.1:{self._server.socket.getsockname()[1]}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()

    def _serve(self, connection):
        number = len(self.headers)
        self.headers.append(connection.request.headers)
        with contextlib.suppress(ConnectionClosed):
            if self._greeting:
                connection.send(self._greeting)
            for request in connection:
                observation = codec.unpack(request)
                self.asked.append((number, observation))
                reply = (self.script.pop(0) if self.script else holding_still)(observation)
                if reply is None:
                    return
                for frame in reply if isinstance(reply, list) else [reply]:
                    connection.send(codec.pack(frame) if isinstance(frame, dict) else frame)
                self.replied.set()
