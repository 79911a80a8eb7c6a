"""Choosing a planner by name."""

import importlib
from enum import Enum

from edge_vla_common.errors import ConfigurationError
from edge_vla_control.planning.planner import Planner
from edge_vla_description.profile import RobotProfile


class PlannerName(str, Enum):
    """The values of the ``planner`` parameter."""

    ROBOPLAN = "roboplan"
    MOVEIT = "moveit"


# Module, class, and how to get its library. Each stack has only one of the libraries.
_IMPLEMENTATIONS = {
    PlannerName.ROBOPLAN: ("roboplan_planner", "RoboplanPlanner", "the Python package roboplan"),
    PlannerName.MOVEIT: ("moveit_planner", "MoveItPlanner", "ros-humble-moveit-py 2.5.10 or later"),
}


def create_planner(name: PlannerName, profile: RobotProfile) -> Planner:
    """The planner asked for, or `ConfigurationError`. It never falls back to another."""
    module, class_name, library = _IMPLEMENTATIONS[name]
    try:
        implementation = getattr(importlib.import_module(f"{__package__}.{module}"), class_name)
        planner: Planner = implementation(profile)
    except ImportError as error:
        raise ConfigurationError(
            f"The planner '{name.value}' cannot be loaded: {error}. Install {library}, "
            "or choose another with the 'planner' parameter."
        ) from error
    return planner
