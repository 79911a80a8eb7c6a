"""Carries out typed tasks on a drawn table, as the agent would, and helps to write such tasks."""

from dataclasses import replace

import numpy as np
import pytest
from embedded_tables import card, solid, table
from model_free_reasoner import ModelFreeReasoner

from edge_vla_common.cancellation import CancelToken
from edge_vla_common.errors import EdgeVlaError
from edge_vla_common.geometry.transforms import make_transform
from edge_vla_common.protocols.interpreter import Interpreter
from edge_vla_common.types.description import Anchor, Description
from edge_vla_common.types.plan import Relation, Step, Task
from edge_vla_common.types.queries import QueryKind
from edge_vla_common.types.task import Command, FollowUp, Prohibition, Reading, TaskSpec
from edge_vla_reasoning.grounding.recogniser import Recogniser
from edge_vla_reasoning.interpreters import load_interpreter
from edge_vla_reasoning.task_planning.prediction import scene_after

_SIZES_M = {
    "bin": (0.13, 0.13, 0.05),
    "big": (0.055,) * 3,
    "bar": (0.023, 0.115, 0.023),
    "box": (0.045, 0.06, 0.03),
    "washer": (0.03, 0.03, 0.006),
}
_SHAPES = {"cube": "box", "big": "box", "bar": "box", "washer": "cylinder"}
IT = Description(text="it", pronoun="it")
THEM = Description(text="them", pronoun="them", several=True)
THERE = Description(text="there", pronoun="there")
OTHER = Description(text="other one", is_rest=True, noun_omitted=True)
EVERYTHING = Description(text="everything", several=True)


def the(words, **fields):
    """A colour, a noun or both. The noun "one" is left out."""
    *colours, noun = words.split()
    form = {"bin": "container", "one": "", "mat": ""}.get(noun, noun if noun != "vase" else "")
    kind = {"name": noun, "form": form, "only_form": bool(form)}
    kind = {"one": {"noun_omitted": True}, "mat": {"is_card": True}}.get(noun, kind)
    return Description(text=words, colours=tuple(colours), **kind | fields)


def every(words, **fields):
    return the(words, several=True, **fields)


def some(count, words, **fields):
    return the(words, any_will_do=True, several=count > 1, count=count, **fields)


def put(thing, target=None, relation="", *, joined=False, tops_up=False, **place):
    reading = Reading(thing, relation or ("to" if target else "aside"), target, **place)
    return Command(Task.PLACE, (reading,), is_joined=joined, tops_up=tops_up)


def pick(thing):
    return Command(Task.PICK, (Reading(thing),))


def follow(kind, *things, **fields):
    return FollowUp(kind, things, **fields)


def hands_off(things=None, action="touch"):
    return Prohibition("hands off", action, things)


def not_at(relation, landmark, things=None):
    return Prohibition("not there", "place", things, Anchor(relation, landmark))


class _Recogniser(Recogniser):
    """Knows colours and shapes, which it measures once, and finds no vase."""

    def __init__(self):
        super().__init__()
        self._shares = {}

    def colours(self, entity):
        if entity.id not in self._shares:
            self._shares[entity.id] = super().colours(entity)
        return self._shares[entity.id]

    def match(self, wanted, among, scene):
        return super().match(wanted, [] if wanted.name == "vase" else among, scene)


class Bench(Interpreter):
    """A table of things such as "red cube 2", "red big 1" or "red cube 1 on blue bin"."""

    def __init__(self, *things):
        self.names = [each.split(" on ")[0] for each in things]
        self.scene = table(*map(_drawn, self.names))
        self.reasoner = ModelFreeReasoner(self, _Recogniser())
        self.ungraspable, self.moves, self.steps = set(), [], []
        for each in things:
            if " on " in each:
                self.lay(*each.split(" on "))
        self._start = self.scene

    def interpret(self, instruction, **_):
        return self._task

    def read_noun_phrase(self, words):
        return self._reply

    def entity(self, name):
        return self.scene.entity(self.names.index(name) + 1)

    def lay(self, name, support):
        step = Step(
            task=Task.PLACE, object_id=self.entity(name).id, object_px=(0, 0), object_name=""
        )
        step = replace(step, relation=Relation.ON, target_id=self.entity(support).id)
        self.scene = scene_after(step, self.scene)

    def remove(self, name):
        gone = self.entity(name)
        self.scene = replace(self.scene, entities=tuple(set(self.scene.entities) - {gone}))

    def on(self, name):
        """The names of what lies directly on or in a thing."""
        support_id = self.entity(name).id
        return sorted(
            self.names[e.id - 1] for e in self.scene.entities if e.support_id == support_id
        )

    def displaced(self):
        return sorted(
            self.names[each.id - 1]
            for each in self.scene.entities
            if not np.allclose(each.center_m, self._start.entity(each.id).center_m, atol=1e-3)
        )

    def say(self, *parts, reply=None, max_steps=30, after_step=lambda: None):
        """Carry out commands, a follow-up and prohibitions, or a reply, or plain words."""
        commands, follow_ups, prohibitions, words = (
            tuple(each for each in parts if isinstance(each, kind))
            for kind in (Command, FollowUp, Prohibition, str)
        )
        self._reply, self.moves = reply, []
        if commands or follow_ups:
            follow_up = next(iter(follow_ups), None)
            self._task = TaskSpec(commands=commands, follow_up=follow_up, prohibitions=prohibitions)
        self.steps = steps = self._ground("", *words)
        while steps and len(self.moves) < max_steps:
            step, *steps = steps
            if self.names[step.object_id - 1] in self.ungraspable:
                steps = self._ground(step.fallback_id) if step.fallback_id else ()
                continue
            self._take(step)
            after_step()
            steps = self._ground(step.resume_id) if step.resume_id else steps
        return self.moves

    def refusal(self, *parts, **options):
        """The code and the message of an error, which must come before anything moves."""
        with pytest.raises(EdgeVlaError) as caught:
            self.say(*parts, **options)
        assert not self.moves
        return f"{caught.value.code.name}: {caught.value.message}"

    def _ground(self, conversation_id, words="proceed"):
        plan = self.reasoner.ground(words, self.scene, CancelToken(), conversation_id)
        self.remark = plan.remark
        return plan.steps

    def _take(self, step):
        thing = self.scene.entity(step.object_id)
        target = self.names[step.target_id - 1] if step.target_id not in (0, thing.id) else ""
        verb = step.relation.value if step.relation else step.task.value.lower()
        self.moves.append(f"{self.names[thing.id - 1]} {verb} {target}".strip())
        if step.task is Task.PICK:
            lifted = thing.moved(make_transform(np.eye(3), (0, 0, 0.15)))
            thing = replace(lifted, visible_fraction=0.0, support_id=0)
        else:
            thing = replace(thing, visible_fraction=1.0)
        entities = tuple(thing if each.id == thing.id else each for each in self.scene.entities)
        self.scene = scene_after(step, replace(self.scene, entities=entities))


class SpokenBench(Bench):
    """A bench that takes real sentences."""

    def __init__(self, *things):
        super().__init__(*things)
        self.reasoner = ModelFreeReasoner(load_interpreter(), _Recogniser(), guarded=True)

    def talk(self, dialogue):
        """Say each part of "order | ?question | order". Return how the last one ended."""
        for words in dialogue.split(" | "):
            try:
                if words.startswith("?"):
                    end = self.reasoner.query(
                        QueryKind.ANSWER, words[1:], self.scene, CancelToken()
                    ).text
                else:
                    self.say(words)
                    end = f"done {self.remark}"
            except EdgeVlaError as error:
                end = f"{error.code.name}: {error.message}"
        return end


def _drawn(name):
    colour, noun, *_ = name.split()
    if noun == "mat":
        return card(corners=4, colour=colour)
    return solid(_SHAPES.get(noun, noun), colour, _SIZES_M.get(noun, (0.035,) * 3))
