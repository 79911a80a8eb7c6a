"""Halt the arm. It keeps its grip, and nothing resumes by itself."""

import argparse
import uuid

from edge_vla_common.errors import EdgeVlaError, ErrorCode, InputError
from edge_vla_common.ros import names
from edge_vla_tools.cli.arguments import add_namespace_argument
from edge_vla_tools.output import show

_DISCOVERY_TIMEOUT_S = 10.0
_RESPONSE_TIMEOUT_S = 30.0


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_namespace_argument(parser)


def run(arguments: argparse.Namespace) -> int:
    try:
        show(_request_stop(arguments.namespace))
    except EdgeVlaError as error:
        raise EdgeVlaError(
            error.code,
            f"THE STOP WAS NOT ACKNOWLEDGED. If the arm moves, use its emergency stop. "
            f"{error.message}",
        ) from error
    return 0


def _request_stop(namespace: str) -> str:
    """Call the stop service directly. Importing `Client` would delay the stop by 0.5 s."""
    from rclpy.exceptions import InvalidNamespaceException
    from rclpy.node import Node
    from std_srvs.srv import Trigger

    from edge_vla_common.ros.calls import ServiceCaller
    from edge_vla_common.ros.spinning import private_context, spinning

    with private_context() as context:
        try:
            node = Node(
                f"edge_vla_stop_{uuid.uuid4().hex[:8]}",
                namespace=namespace,
                context=context,
                enable_rosout=False,
                start_parameter_services=False,
            )
        except InvalidNamespaceException as error:
            raise InputError(f"'{namespace}' is not a ROS namespace.") from error
        stop = ServiceCaller(node, Trigger, names.STOP_SERVICE)
        with spinning(node):
            if not stop.appears_within(_DISCOVERY_TIMEOUT_S):
                raise InputError(
                    f"Nothing serves '{node.resolve_service_name(names.STOP_SERVICE)}' on ROS "
                    f"domain {context.get_domain_id()}. Use the ROS_DOMAIN_ID, DDS settings and "
                    "--namespace that the stack was started with."
                )
            response = stop.call(Trigger.Request(), _RESPONSE_TIMEOUT_S)
    if not response.success:
        raise EdgeVlaError(ErrorCode.DRIVER_FAILED, response.message)
    return str(response.message)
