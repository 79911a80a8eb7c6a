"""The agent's share of the site's rules: knowing things by name, refusing early, the manual."""

from edge_vla_agent.executive.rules.screening import Screening
from edge_vla_agent.parameters import AgentParameters
from edge_vla_common.manual import Manual

__all__ = ["Screening", "open_manual"]


def open_manual(parameters: AgentParameters) -> Manual:
    return Manual(parameters.manual)
