"""Serve the reference policy, or measure how the wording of its prompts bears on it."""

import argparse
import contextlib


def add_arguments(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(dest="action", required=True)
    serve = actions.add_parser("serve", help="serve the reference policy on loopback")
    serve.add_argument("--port", type=_port, default=8000, help="0 for any (default: 8000)")
    serve.add_argument("--robot", default="ur5", metavar="PROFILE", help="default: ur5")


def run(arguments: argparse.Namespace) -> int:
    return _serve(arguments)


def _port(text: str) -> int:
    if not (text.isdecimal() and int(text) <= 65535):
        raise argparse.ArgumentTypeError("give a number from 0 to 65535")
    return int(text)


def _serve(arguments: argparse.Namespace) -> int:
    from edge_vla_tools.reference_policy.loading import load_reference
    from edge_vla_tools.reference_policy.server import address_of, listening

    with listening(load_reference(arguments.robot), arguments.port) as server:
        print(f"ready {address_of(server)}", flush=True)
        with contextlib.suppress(KeyboardInterrupt):
            server.serve_forever()
    return 0
