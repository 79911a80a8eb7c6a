"""The registry of skills, and all that a package needs to add one. It needs no ROS."""

from edge_vla_agent.skills.context import SkillContext
from edge_vla_agent.skills.registry import Registry, SkillSource
from edge_vla_agent.skills.result import CallResult, SkillError
from edge_vla_agent.skills.spec import (
    Arguments,
    Effect,
    Image,
    Output,
    SkillDescription,
    SkillSpec,
    skill,
)
from edge_vla_common.errors import EdgeVlaError, ErrorCode

__all__ = [
    "Arguments",
    "CallResult",
    "EdgeVlaError",
    "Effect",
    "ErrorCode",
    "Image",
    "Output",
    "Registry",
    "SkillContext",
    "SkillDescription",
    "SkillError",
    "SkillSource",
    "SkillSpec",
    "skill",
]
