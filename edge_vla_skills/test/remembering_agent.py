"""The real agent with a memory, around a toy table of coloured things."""

import uuid

import numpy as np
from remembered_things import COLOURS, colour_of, cube, painted, vector_of
from toy_agent import ToyAgent
from toy_table import BALL, CUBE, MAT, ToyTable, mat

from edge_vla_agent.executive.goal import Goal
from edge_vla_common.cancellation import CancelToken
from edge_vla_common.errors import EdgeVlaError, ErrorCode
from edge_vla_common.types.motion import MotionPrimitive
from edge_vla_common.types.queries import Answer, Embeddings, EntityLabel
from edge_vla_common.types.scene import EntityKind
from edge_vla_reasoning.interpreters.request_kind import read_request
from edge_vla_skills.memory.writer import MemoryWriter


class ColourModels:
    """Knows things by their colours, and a description by the colour in it."""

    def __init__(self):
        self.before_describing, self.can_embed = lambda cancel: None, True

    def read(self, words, cancel):
        return read_request(words)

    def describe(self, scene, cancel):
        self.before_describing(cancel)
        return Answer("", tuple(EntityLabel(each.id, self._label(each)) for each in scene.entities))

    def find(self, description, scene, cancel):
        if "teal" in description:  # Blue is its look-alike.
            ids = tuple(each.id for each in scene.entities if colour_of(each.picture) == "blue")
            return Answer("I see no teal cube. Do you mean the blue cube?", doubtful_ids=ids)
        fits = [each for each in scene.entities if colour_of(each.picture) in description]
        return Answer("", tuple(EntityLabel(each.id, self._label(each)) for each in fits))

    def embed(self, texts, pictures, cancel):
        if not self.can_embed:
            raise EdgeVlaError(ErrorCode.MODEL_UNAVAILABLE, "No SigLIP2.")
        words = [next((each for each in COLOURS if each in text), text) for text in texts]
        rows = [
            np.array([vector_of(each) for each in part])
            for part in (words, map(colour_of, pictures))
        ]
        return Embeddings("toy", *rows)

    def _label(self, entity):
        return f"{colour_of(entity.picture)} {'card' if entity.kind is EntityKind.CARD else 'cube'}"


class Table(ToyTable):
    """A red cube, a blue one and a white card."""

    def __init__(self):
        super().__init__()
        self.things = {
            CUBE: cube(CUBE, "red", 0.4, -0.2),
            MAT: painted(mat(0.6, 0.1), "white"),
            BALL: cube(BALL, "blue", 0.4, 0.0),
        }

    def put(self, entity_id, x, y, colour=None):
        colour = colour or {CUBE: "red", BALL: "blue"}[entity_id]
        on_mat = MAT in self.things and (x, y) == tuple(self.things[MAT].center_m[:2])
        self.things[entity_id] = cube(entity_id, colour, x, y, support_id=MAT * on_mat)

    def at(self, entity_id):
        return tuple(self.things[entity_id].center_m[:2])

    def _move(self, request):
        if request.primitive is MotionPrimitive.PLACE and (spot_m := request.step.spot_m):
            self.put(self.held.id, *spot_m)
            self.tool_yaw_rad += request.step.turn_rad or 0.0
            self.held, self.tool_m, self.at_home = None, (*spot_m, 0.02), False
        else:
            super()._move(request)


class Robot(ToyAgent):
    def __init__(self, table=None, **parameters):
        self.models = ColourModels()
        super().__init__(table=table or Table(), models=self.models, sinks=["memory"], **parameters)
        self.memory_writer = self.agent.shared(MemoryWriter)

    def do(self, instruction="put the red cube on the card", **fields):
        goal = Goal(instruction=instruction, goal_id=uuid.uuid4().hex, **fields)
        return self.agent.execute(goal, CancelToken(), lambda _: None)

    def ask(self, question, **fields):
        return self.call("ask_memory", {"question": question}, **fields)
