"""Serves the MCP server over stdio, or over HTTP with a bearer token."""

import contextlib
import hmac
import ipaddress
import os
import socket
from dataclasses import dataclass

import anyio
import uvicorn
from mcp.server import NotificationOptions
from mcp.server.stdio import stdio_server
from mcp.server.transport_security import TransportSecuritySettings
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from edge_vla_common.errors import InputError
from edge_vla_tools.mcp.server import RobotServer
from edge_vla_tools.output import note

TOKEN_VARIABLE = "EDGE_VLA_MCP_TOKEN"
_MIN_TOKEN_CHARACTERS = 16
_SHUTDOWN_S = 1


@dataclass(frozen=True)
class Address:
    """An address to listen on, and the bearer token that clients must send, if any."""

    host: str
    port: int
    token: str = ""

    @classmethod
    def parse(cls, text: str) -> "Address":
        """Parse ``[HOST:]PORT``, and read the token. Any host but loopback requires a token."""
        host, _, port = text.rpartition(":")
        if not (port.isascii() and port.isdigit() and len(port) <= 5 and int(port) <= 65535):
            raise InputError(f"--http takes a port or HOST:PORT, such as 8765, and not {text!r}.")
        token = os.environ.get(TOKEN_VARIABLE, "").strip()
        address = cls(host.strip("[]") or "127.0.0.1", int(port), token)
        if (token or not address.is_loopback) and len(token) < _MIN_TOKEN_CHARACTERS:
            raise InputError(
                f"Anyone who reaches {text} can move the arm. Set {TOKEN_VARIABLE} to a secret of "
                f"at least {_MIN_TOKEN_CHARACTERS} characters, or listen on 127.0.0.1 without one."
            )
        return address

    @property
    def is_loopback(self) -> bool:
        """Whether only this machine can connect. False for 0.0.0.0, which means every interface."""
        try:
            return ipaddress.ip_address(self.host).is_loopback
        except ValueError:
            return self.host == "localhost"

    @property
    def url_host(self) -> str:
        return f"[{self.host}]" if ":" in self.host else self.host


def serve_stdio(server: RobotServer) -> None:
    """Serve until the client closes standard input."""

    async def serve() -> None:
        options = server.mcp.create_initialization_options(NotificationOptions(tools_changed=True))
        async with stdio_server() as (reader, writer):
            await server.mcp.run(reader, writer, options)

    anyio.run(serve)


def serve_http(server: RobotServer, address: Address) -> None:
    family = socket.AF_INET6 if ":" in address.host else socket.AF_INET
    try:
        listener = socket.create_server((address.host, address.port), family=family)
    except OSError as error:
        raise InputError(
            f"Cannot listen on {address.url_host}:{address.port}: {error.strerror}."
        ) from error
    # Without a token, check the Host and Origin headers, so that no web page can call the server.
    hosts = [f"{host}:*" for host in ("127.0.0.1", "localhost", "[::1]", address.url_host)]
    security = TransportSecuritySettings(
        enable_dns_rebinding_protection=not address.token,
        allowed_hosts=hosts,
        allowed_origins=[f"http://{host}" for host in hosts],
    )
    app = _require_token(server.mcp.streamable_http_app(transport_security=security), address.token)
    config = uvicorn.Config(app, log_level="warning", timeout_graceful_shutdown=_SHUTDOWN_S)
    with listener, contextlib.suppress(KeyboardInterrupt):
        note(f"MCP at http://{address.url_host}:{listener.getsockname()[1]}/mcp")
        uvicorn.Server(config).run([listener])


def _require_token(app: ASGIApp, token: str) -> ASGIApp:
    expected = b"Bearer " + os.fsencode(token)

    async def guarded(scope: Scope, receive: Receive, send: Send) -> None:
        presented = dict(scope.get("headers", ())).get(b"authorization", b"")
        if scope["type"] == "lifespan" or hmac.compare_digest(presented, expected):
            await app(scope, receive, send)
        else:
            text, headers = "A bearer token is required.", {"WWW-Authenticate": "Bearer"}
            await PlainTextResponse(text, 401, headers)(scope, receive, send)

    return guarded if token else app
