"""Run the stack in the foreground until Ctrl-C. It prints "ready" once it accepts goals."""

import argparse
import contextlib
import os
import time
from pathlib import Path

from edge_vla_common.errors import EdgeVlaError
from edge_vla_common.privacy import make_private
from edge_vla_common.ros import names
from edge_vla_tools.cli.arguments import (
    add_namespace_argument,
    add_scene_arguments,
    add_stack_arguments,
    check_scene,
)
from edge_vla_tools.cli.commands import Needs
from edge_vla_tools.output import note


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_scene_arguments(parser)
    add_stack_arguments(parser)
    add_namespace_argument(parser)
    parser.add_argument(
        "--no-sim", dest="sim", action="store_false", help="use a real camera and arm, not Gazebo"
    )
    parser.add_argument(
        "--nodes", metavar="NAMES", help="run only these nodes here, as in perception,control,agent"
    )
    parser.add_argument(
        "--respawn",
        dest="use_respawn",
        action="store_true",
        help="restart a node that dies, instead of ending the stack",
    )


def needs(arguments: argparse.Namespace) -> Needs:
    has_control = arguments.nodes is None or names.CONTROL_NODE in arguments.nodes
    has_reasoning = arguments.nodes is None or names.REASONING_NODE in arguments.nodes
    return Needs(gazebo=arguments.sim and has_control, model=has_reasoning)


def run(arguments: argparse.Namespace) -> int:
    from edge_vla_bringup.parameter_files import validate_parameters

    if arguments.sim:
        check_scene(arguments)
    from edge_vla_bringup.runner import PortableStack
    from edge_vla_common.config.site_rules import load_rules
    from edge_vla_tools.connection import connect
    from edge_vla_tools.stack import NODE_PARAMETERS, check_stack, stack_options

    options = stack_options(arguments)
    note(check_stack(options))
    ros_logs = Path(os.environ.get("ROS_LOG_DIR") or Path.home() / ".ros" / "log")
    log_dir = ros_logs / f"edge-vla-{time.strftime('%Y-%m-%d-%H-%M-%S')}-{os.getpid()}"
    for earlier_log_dir in ros_logs.glob("edge-vla-*"):
        make_private(earlier_log_dir)
    note(f"Logs: {log_dir}")
    stack = PortableStack(options, log_dir, note, user_records=True, state_dir=None)
    with stack, contextlib.suppress(KeyboardInterrupt):
        agent = validate_parameters(options, NODE_PARAMETERS)[names.AGENT_NODE]
        if arguments.nodes is None and load_rules(agent.rules).never_move:
            try:
                with connect(options.namespace) as client:
                    note(client.call("list_rules").message)
            except EdgeVlaError as error:  # Only the listing failed. The rules still apply.
                note(f"What the never_move rules match is unknown. {error.message}")
        print("ready", flush=True)
        stack.wait()
    return 0
