"""The public API for writing skills, and the registry that finds them. It needs no ROS."""

from edge_vla_agent.parameters import AgentParameters
from edge_vla_agent.protocols import AgentServices, Models, Robot, Steering
from edge_vla_agent.skills.context import SkillContext, skill
from edge_vla_agent.skills.registry import InstructionHandler, Registry, SkillSource
from edge_vla_agent.skills.result import CallResult, SkillError
from edge_vla_agent.skills.spec import Arguments, Effect, Image, Output, SkillDescription, SkillSpec
from edge_vla_agent.state import robot_folder, state_folder
from edge_vla_common.errors import EdgeVlaError, ErrorCode
from edge_vla_common.types.embodiment import Capability

__all__ = [
    "AgentParameters",
    "AgentServices",
    "Arguments",
    "CallResult",
    "Capability",
    "EdgeVlaError",
    "Effect",
    "ErrorCode",
    "Image",
    "InstructionHandler",
    "Models",
    "Output",
    "Registry",
    "Robot",
    "SkillContext",
    "SkillDescription",
    "SkillError",
    "SkillSource",
    "SkillSpec",
    "Steering",
    "robot_folder",
    "skill",
    "state_folder",
]
