"""The agent's share of the site's rules: knowing things by name, refusing early, the manual."""

from edge_vla_agent.parameters import AgentParameters
from edge_vla_agent.rules.screening import Screening
from edge_vla_agent.skills.context import SkillContext
from edge_vla_common.manual import Manual
from edge_vla_common.scene import Scene

__all__ = ["Screening", "open_manual", "screened"]


def open_manual(parameters: AgentParameters) -> Manual:
    return Manual(parameters.manual)


def screened(context: SkillContext, scene: Scene) -> Scene:
    """A scene as control needs it, for a skill that reaches control without ``context.robot``."""
    return context.shared(Screening).screen(scene, context.models, context.cancel)
