"""Serve the stack's skills as MCP tools, over standard input and output or over HTTP.

It starts, and lists its tools, even before the stack is up.
"""

import argparse

from edge_vla_tools.cli.arguments import add_namespace_argument


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--http",
        metavar="[HOST:]PORT",
        help="listen there, on 127.0.0.1 by default. Any other host than loopback needs a token "
        "in EDGE_VLA_MCP_TOKEN",
    )
    parser.add_argument(
        "--read-only", action="store_true", help="offer only the tools that only read, and `stop`"
    )
    parser.add_argument(
        "--approve", action="store_true", help="have the client's user approve each call that moves"
    )
    add_namespace_argument(parser)


def run(arguments: argparse.Namespace) -> int:
    from edge_vla_tools.connection import connect
    from edge_vla_tools.mcp.server import RobotServer
    from edge_vla_tools.mcp.transports import Address, serve_http, serve_stdio

    address = None if arguments.http is None else Address.parse(arguments.http)
    with connect(arguments.namespace) as client:
        server = RobotServer(client, read_only=arguments.read_only, approve=arguments.approve)
        if address:
            serve_http(server, address)
        else:
            serve_stdio(server)
    return 0
