"""The real agent and registry around the toy table."""

import json
import uuid

from toy_table import BALL, CUBE, MAT, ToyTable

from edge_vla_agent.executive.agent import Agent, Hooks
from edge_vla_agent.executive.goal import Goal
from edge_vla_agent.parameters import AgentParameters
from edge_vla_agent.skills import Registry
from edge_vla_common.cancellation import CancelToken
from edge_vla_common.types.queries import Answer, Naming


class ToyModels:
    """A description fits a thing if it holds the thing's label, and "thing" fits them all."""

    def __init__(self):
        self.labels = {CUBE: "cube", MAT: "mat", BALL: "ball"}

    def describe(self, scene, cancel):
        return self.find("thing", scene, cancel)

    def find(self, description, scene, cancel):
        namings = [Naming(each.id, self.labels[each.id]) for each in scene.entities]
        fits = [each for each in namings if each.label in description or "thing" in description]
        return Answer(f"{len(fits)} found.", tuple(fits))


class ToyAgent:
    """`extra` skills join the built-in ones. Set EDGE_VLA_STATE first, if any skill stores."""

    def __init__(self, *extra, table=None, models=None, **parameters):
        self.table, self.drafts, self.activities, self.stops = table or ToyTable(), [], [], 0
        self.agent = Agent(self, models or ToyModels(), Hooks(on_draft=[self.drafts.append]))
        chosen = AgentParameters(**parameters)
        registry = Registry(chosen, [*Registry.discover(chosen), *extra]) if extra else None
        self.agent.configure(chosen, registry)

    def call(self, skill, arguments=None, cancel=None, **fields):
        goal = Goal(
            skill=skill, arguments=json.dumps(arguments or {}), goal_id=uuid.uuid4().hex, **fields
        )
        return self.agent.call(goal, cancel or CancelToken(), self.activities.append)

    def robot(self, details):
        return self.table

    def begin_goal(self):
        pass

    def stop(self):
        self.stops += 1
        return "The arm stands."
