"""Turns a command's arguments into the stack's options, and validates them before it starts."""

import argparse
from typing import Any

from edge_vla_agent.parameters import AgentParameters
from edge_vla_bringup.options import StackOptions
from edge_vla_bringup.parameter_files import validate_parameters
from edge_vla_common.config.files import validate
from edge_vla_common.config.parameters import Parameters
from edge_vla_common.config.site_rules import load_rules
from edge_vla_common.config.surfaces import load_surfaces
from edge_vla_common.errors import InputError
from edge_vla_common.manual import Manual
from edge_vla_common.ros import names
from edge_vla_control.model.cell import load_cell
from edge_vla_control.model.scale_checks import check_scale
from edge_vla_control.parameters import ControlParameters
from edge_vla_control.safety.rule_checker import SafetyRuleChecker
from edge_vla_description.errors import RobotProfileError
from edge_vla_description.profile import load_robot_profile
from edge_vla_perception.parameters import PerceptionParameters
from edge_vla_reasoning.factory import describe_model
from edge_vla_reasoning.parameters import ReasoningParameters
from edge_vla_sim.worlds.scene_file import load_scene

NODE_PARAMETERS: dict[str, type[Parameters]] = {
    names.PERCEPTION_NODE: PerceptionParameters,
    names.REASONING_NODE: ReasoningParameters,
    names.CONTROL_NODE: ControlParameters,
    names.AGENT_NODE: AgentParameters,
}


def stack_options(arguments: argparse.Namespace, **overrides: Any) -> StackOptions:
    """The stack options among the arguments. Options that were not given keep their defaults."""
    given = {**vars(arguments), "params_file": arguments.params, **overrides}
    option_values = {
        name: value
        for name, value in given.items()
        if name in StackOptions.model_fields and value is not None
    }
    return validate(StackOptions, option_values, "option")


def check_stack(options: StackOptions) -> str:
    """Raise for any bad file or parameter, and return a summary of the model, robot and rules."""
    parameters = validate_parameters(options, NODE_PARAMETERS)
    if options.sim and options.scene is not None:
        load_scene(options.scene)
    load_surfaces(parameters[names.PERCEPTION_NODE].surfaces)
    parts = []
    if names.REASONING_NODE in options.nodes:
        parts.append(f"Model: {describe_model(parameters[names.REASONING_NODE])}.")
    if names.CONTROL_NODE in options.nodes:
        control = parameters[names.CONTROL_NODE].model_dump(mode="json")
        try:
            robot = load_robot_profile(control["robot"])
        except RobotProfileError as error:
            raise InputError(str(error)) from error
        check_scale(robot, load_cell(control["cell"]))
        parts.append(f"Robot: {robot.name}. Planner: {control['planner']}.")
        SafetyRuleChecker(robot, load_rules(control["rules"]))  # Raises for invalid rules.
    if names.AGENT_NODE in options.nodes:
        Manual(parameters[names.AGENT_NODE].manual).close()  # Raises for an invalid manual.
    if rules := load_rules(parameters[names.CONTROL_NODE].rules).file:
        parts.append(f"Rules: {rules}.")
    return " ".join(parts)
