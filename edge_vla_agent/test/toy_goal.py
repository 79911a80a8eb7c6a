"""Runs one goal on the toy table, with no agent around it."""

from toy_table import ToyTable

from edge_vla_agent.executive.goal import Goal
from edge_vla_agent.executive.loop import GoalRun
from edge_vla_agent.executive.robot_session import HeldObjectTracker
from edge_vla_agent.parameters import AgentParameters
from edge_vla_common.cancellation import CancelToken

CYCLE = ["pick", "place", "home"]


class Rig(ToyTable):
    def __init__(self):
        super().__init__()
        self.hand = HeldObjectTracker()

    def execute(self, instruction="do it", **options):
        self.cancel, self.skills, self.phases = CancelToken(), [], []
        return GoalRun(
            Goal(instruction=instruction, **options),
            self,
            self.hand,
            AgentParameters(),
            self.cancel,
            lambda progress: self.phases.append(progress.phase.value),
            lambda steps, scene: None,
        ).execute()
