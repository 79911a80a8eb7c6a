"""The real agent and registry around the toy table."""

import json
import uuid
from types import SimpleNamespace

from toy_table import BALL, CUBE, MAT, ToyTable

from edge_vla_agent.executive.agent import Agent, Hooks
from edge_vla_agent.executive.call import Call
from edge_vla_agent.executive.goal import Goal
from edge_vla_agent.parameters import AgentParameters
from edge_vla_agent.records.draft import DraftAssembler
from edge_vla_agent.skills import Registry
from edge_vla_common.cancellation import CancelToken
from edge_vla_common.types.embodiment import BodyFeatures, Capability
from edge_vla_common.types.queries import Answer, EntityLabel
from edge_vla_reasoning.interpreters.request_kind import read_request

BODY = BodyFeatures(name="toy", capabilities=frozenset(Capability), simulated=True)


class ToyModels:
    """A description fits a thing if it holds the thing's label, and "thing" fits them all."""

    def __init__(self):
        self.labels = {CUBE: "cube", MAT: "mat", BALL: "ball"}

    def read(self, words, cancel):
        return read_request(words)

    def describe(self, scene, cancel):
        return self.find("thing", scene, cancel)

    def find(self, description, scene, cancel):
        entity_labels = [
            EntityLabel(each.id, self.labels.get(each.id, "lid")) for each in scene.entities
        ]
        fits = [
            each for each in entity_labels if each.label in description or "thing" in description
        ]
        return Answer(f"{len(fits)} found.", tuple(fits))


class Collector:
    """An event sink that keeps every event, and the draft of every goal and call."""

    wants_depth = False

    def __init__(self):
        self.events, self.drafts, self._assembler = [], [], DraftAssembler()

    def handle(self, event):
        self.events.append(event)
        if draft := self._assembler.add(event):
            self.drafts.append(draft)

    def close(self):
        pass


def publish_goal(robot, goal, publish, node_parameters, **parameters):
    """Run a goal on an agent with no skills. The robot may fill in its attribute `details`."""

    def with_details(details):
        robot.details = details
        return robot

    connection = SimpleNamespace(
        robot=with_details, body_features=lambda: None, begin_goal=lambda: None
    )
    agent = Agent(connection, ToyModels(), Hooks(node_parameters=lambda: node_parameters))
    agent.parameters, agent.events.publish = AgentParameters(**parameters), publish
    return agent.execute(goal, CancelToken(), lambda _: None)


class ToyAgent:
    """An agent that is its own `Connection`. Set EDGE_VLA_STATE first, if any skill stores.

    `extra` skills join the installed ones, and `sinks` names the event sinks to open.
    """

    def __init__(self, *extra, table=None, models=None, sinks=(), body=BODY, **parameters):
        self.table, self.activities, self.warnings, self.stops = table or ToyTable(), [], [], 0
        self.body = body
        hooks = Hooks(
            sink_names=lambda _: sinks,
            node_parameters=lambda: {"reasoning": {"model": "embedded"}},
            warn=self.warnings.append,
        )
        self.agent = Agent(self, models or ToyModels(), hooks)
        chosen = AgentParameters(**parameters)
        registry = Registry(chosen, [*Registry.discover(chosen), *extra]) if extra else None
        self.agent.configure(chosen, registry)
        self._collector = Collector()
        self.agent.events.attach("collector", self._collector)

    @property
    def events(self):
        self.agent.events.flush("collector")
        return self._collector.events

    @property
    def drafts(self):
        self.agent.events.flush("collector")
        return self._collector.drafts

    def call(self, skill, arguments=None, cancel=None, **fields):
        goal = Goal(
            skill=skill, arguments=json.dumps(arguments or {}), goal_id=uuid.uuid4().hex, **fields
        )
        return Call(self.agent, goal, cancel or CancelToken(), self.activities.append).serve()

    def robot(self, details):
        return self.table

    def body_features(self):
        return self.body

    def begin_goal(self):
        pass

    def stop(self):
        self.stops += 1
        return "The arm stands."
