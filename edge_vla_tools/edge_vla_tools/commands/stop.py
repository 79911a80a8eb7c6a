"""Halt the arm. It keeps its grip, and nothing resumes by itself."""

import argparse

from edge_vla_tools.arguments import add_namespace_argument


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_namespace_argument(parser)


def run(arguments: argparse.Namespace) -> int:
    from edge_vla_common.errors import EdgeVlaError
    from edge_vla_tools.connection import connect

    try:
        with connect(arguments.namespace) as client:
            print(client.stop())
    except EdgeVlaError as error:
        raise EdgeVlaError(
            error.code,
            f"THE STOP WAS NOT ACKNOWLEDGED. If the arm moves, use its emergency stop. "
            f"{error.message}",
        ) from error
    return 0
