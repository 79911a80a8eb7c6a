"""A scripted model server on loopback, as strict about requests as the server that it plays."""

import base64
import io
import json
import threading
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
from PIL import Image
from scripted_reading import faithful

COMMON_FIELDS = {"model", "messages", "temperature", "top_p", "max_tokens", "stream", "stop"}
NO_IMAGE = np.zeros((0, 0, 3), np.uint8)


@dataclass
class Asked:
    """One request, as the model behind the server would get it."""

    body: dict
    headers: dict
    image: np.ndarray
    text: str
    schema: dict | None
    client_port: int
    parts: list

    @property
    def size(self):
        return self.image.shape[1], self.image.shape[0]

    @property
    def is_reading(self):
        """Whether the model is asked to read or translate the user's words."""
        return '"Translate:"' in self.body["messages"][0]["content"]

    def scaled(self, place, camera_size=(640, 480), thousandths=False):
        """A point or a box of the camera's image, in the model's coordinates."""
        extent = (1000, 1000) if thousandths else self.size
        return [round(v * extent[i % 2] / camera_size[i % 2]) for i, v in enumerate(place)]


@dataclass
class Reply:
    """More than text: a finish reason, or a whole HTTP response in place of a completion."""

    text: str = ""
    finish_reason: str = "stop"
    status: int = 200
    raw: bytes | None = None
    location: str = ""


def points_at(*pixels, camera_size=(640, 480)):
    """A script that answers a request to point with these camera pixels, under the schema."""
    return lambda asked: {
        "things": [{"label": "thing", "point_2d": asked.scaled(x, camera_size)} for x in pixels]
    }


def qwen_box(pixel, camera_size=(640, 480)):
    """The same as Qwen writes it with no schema: a fenced list with a box, and some prose."""

    def script(asked):
        x, y = pixel
        box = asked.scaled((x - 20, y - 20, x + 20, y + 20), camera_size)
        found = json.dumps([{"bbox_2d": box, "label": "thing "}], indent="\t")
        return f"```json\n{found}\n```\nIt is marked."

    return script


def schema_of(dialect, body):
    """The schema that this kind of server would decode under. Raises for a request it refuses."""
    own = {"response_format", "guided_decoding"} if dialect == "edgellm" else {"response_format"}
    if unknown := set(body) - COMMON_FIELDS - own:
        raise ValueError(f"Extra inputs are not permitted: {sorted(unknown)}")
    if "guided_decoding" in body:
        if "response_format" in body or set(body["guided_decoding"]) != {"json_schema"}:
            raise ValueError("give exactly one constraint")
        given = body["guided_decoding"]["json_schema"]
        return json.loads(given if isinstance(given, str) else json.dumps(given, sort_keys=True))
    form = body.get("response_format", {"type": "text"})
    if form["type"] in ("text", "json_object"):
        return None
    if dialect == "trtllm-serve":
        return form["schema"] if form["type"] == "json" else None
    if dialect == "openai" or form["type"] != "json_schema" or not form["json_schema"]["name"]:
        raise ValueError(f"unsupported response_format {form['type']}")
    return json.loads(json.dumps(form["json_schema"]["schema"], sort_keys=dialect == "edgellm"))


def _read_part(part):
    if part["type"] == "text":
        return part["text"]
    kind, data = part["image_url"]["url"].split(",")
    if kind not in ("data:image/png;base64", "data:image/jpeg;base64"):
        raise ValueError("bad image")
    return np.asarray(Image.open(io.BytesIO(base64.b64decode(data, validate=True))))


class MockServer:
    """Answers from a script whose last entry repeats. Use it as a context manager.

    An entry is text, something to write as JSON, a `Reply`, or a function from `Asked` to those.
    It offers only /v1/chat/completions, unless ``models`` lists the names that it serves.

    The look-alike check asks only where SigLIP2 is absent. So that one script serves both cases,
    its requests go to ``checked``, and are answered by the entries ``sees`` and ``judges``.
    Questions about a quality go there too, and are answered by ``verdicts``.
    Requests to read the user's words go to ``read``, and are answered by the entry ``reads``. Set
    that to None to have the script answer them.
    """

    def __init__(self, *script, dialect="vllm", models=None, token_limits=(1, 16384)):
        self.script = list(script)
        self.dialect = dialect
        self.models = models
        self.token_limits = token_limits
        self.asked, self.checked, self.read, self.reads = [], [], [], faithful
        self.sees, self.judges = {"name": "thing", "print": ""}, {"fits": True}
        self.verdicts = {"looks": "so", "true": "yes"}
        self._http = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._http.mock = self
        self._http.handle_error = lambda *_: None  # A client that gives up breaks the pipe.
        self.endpoint = f"http://127.0.0.1:{self._http.server_port}/v1"

    def __enter__(self):
        threading.Thread(target=self._http.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._http.shutdown()
        self._http.server_close()

    def answer(self, body, headers, client_port):
        try:
            if self.models is not None and body["model"] not in self.models:
                return Reply(status=404, raw=b'{"error": "no such model"}')
            if not body["model"]:
                raise ValueError("no model")
            content = body["messages"][-1]["content"]
            parts = [content] if isinstance(content, str) else list(map(_read_part, content))
            image = next((part for part in parts if not isinstance(part, str)), NO_IMAGE)
            text = "\n".join(part for part in parts if isinstance(part, str))
            schema = schema_of(self.dialect, body)
            asked = Asked(body, headers, image, text, schema, client_port, parts)
        except (ValueError, KeyError, TypeError) as error:
            return Reply(status=400, raw=json.dumps({"error": repr(error)}).encode())
        if '"print":TEXT' in text or '"fits":BOOLEAN' in text:
            self.checked.append(asked)
            reply = self.sees if image.size else self.judges
        elif '"true":VERDICT' in text:
            self.checked.append(asked)
            reply = self.verdicts
        elif asked.is_reading and self.reads is not None:
            self.read.append(asked)
            reply = self.reads
        else:
            self.asked.append(asked)
            reply = self.script.pop(0) if len(self.script) > 1 else self.script[0]
        reply = reply(asked) if callable(reply) else reply
        if not isinstance(reply, Reply):
            reply = Reply(reply if isinstance(reply, str) else json.dumps(reply))
        if reply.raw is not None:
            return reply
        message = {"role": "assistant", "content": reply.text}
        areas = [part[..., 0].size for part in parts if not isinstance(part, str)]
        tokens = sum(int(np.clip(area // 28**2, *self.token_limits)) for area in areas)
        completion = {
            "choices": [{"index": 0, "message": message, "finish_reason": reply.finish_reason}],
            "usage": {"prompt_tokens": tokens + len(asked.text.split())},
        }
        return Reply(raw=json.dumps(completion).encode())


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if self.path != "/v1/chat/completions":
            return self._send(Reply(status=404, raw=b""))
        headers = {name.lower(): value for name, value in self.headers.items()}
        return self._send(self.server.mock.answer(body, headers, self.client_address[1]))

    def do_GET(self):
        models = self.server.mock.models
        if self.path != "/v1/models" or models is None:
            return self._send(Reply(status=404, raw=b""))
        return self._send(Reply(raw=json.dumps({"data": [{"id": m} for m in models]}).encode()))

    def _send(self, reply):
        self.send_response(reply.status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(reply.raw)))
        if reply.location:
            self.send_header("Location", reply.location)
        self.end_headers()
        self.wfile.write(reply.raw)

    def log_message(self, *_):
        pass
