"""Validates and inspects the URL of a model server."""

from urllib.parse import urlsplit

from edge_vla_common.config.hosts import is_this_machine
from edge_vla_common.errors import InputError

API_KEY_VARIABLE = "EDGE_VLA_API_KEY"

_EXAMPLE = "http://127.0.0.1:8000/v1"


def check_endpoint(endpoint: str) -> str:
    """Return the endpoint with no trailing slash, or raise `InputError`. Nothing is contacted."""
    endpoint = endpoint.strip().rstrip("/")
    if any(mark in endpoint for mark in "@?#"):
        # The message does not repeat the URL, since these parts of it may hold a secret.
        raise InputError(
            f"An endpoint takes no user name, password or query. Write it like {_EXAMPLE}, and "
            f"put any key in {API_KEY_VARIABLE}."
        )
    try:
        parts = urlsplit(endpoint)
        usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        usable = False
    if not usable or " " in endpoint or not endpoint.isprintable():
        raise InputError(f"The endpoint {endpoint!r:.120} is not a URL like {_EXAMPLE}.")
    if not parts.path.endswith("/v1"):
        raise InputError(f"The endpoint {endpoint} must end in /v1, as in {_EXAMPLE}.")
    return endpoint


def origin_of(endpoint: str) -> tuple[str, str, int]:
    """The scheme, host and port of a checked endpoint."""
    parts = urlsplit(endpoint)
    default_port = 443 if parts.scheme == "https" else 80
    return parts.scheme, parts.hostname or "", parts.port or default_port


def is_loopback(endpoint: str) -> bool:
    """Whether a checked endpoint is on this machine."""
    return is_this_machine(origin_of(endpoint)[1])
