"""Converts a `TaskSpec` to the JSON of ``edge-vla parse``, whose keys docs/reference.md lists.

A field that has no rule here is shown under its own name, so that no constraint is hidden.
"""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, fields, is_dataclass
from fractions import Fraction
from typing import Any, TypeAlias

from edge_vla_common.errors import EdgeVlaError, InputError
from edge_vla_common.protocols.interpreter import Interpreter
from edge_vla_common.types.description import Anchor, Description, Ranking
from edge_vla_common.types.plan import check_instruction
from edge_vla_common.types.task import Arrangement, Command, Outcome, Reading, TaskSpec
from edge_vla_reasoning.interpreters.request_kind import read_request

Json: TypeAlias = dict[str, Any]

_RANKING_KEYS = {
    "inner": ("nearest", "robot"),
    "outer": ("farthest", "robot"),
    "least": ("size", "smallest"),
    "most": ("size", "largest"),
    "shortest": ("size", "shortest"),
    "tallest": ("size", "tallest"),
}
_SUPPORTS = ("from", "in", "on")
# The scene decides whether "to" means on or in. With no scene, these nouns make it "in".
_HOLLOW = ("bowl", "cup", "mug", "pot", "pan", "jar", "bag", "bucket", "drawer", "sink")


def parse(interpreter: Interpreter, instruction: str) -> Json:
    """Read an instruction. Bad input, or a model's failure, is a refusal with an error ``code``."""
    try:
        check_instruction(instruction)
        if lesson := read_request(instruction).lesson:
            if lesson.refusal:
                raise InputError(lesson.refusal)
            shown = {key: value for key, value in asdict(lesson).items() if value}
            return {
                "instruction": instruction,
                "outcome": "understood",
                "steps": [],
                "lesson": shown,
            }
        task = interpreter.interpret(instruction)
    except EdgeVlaError as error:
        refusal = TaskSpec(outcome=Outcome.REFUSED, message=error.message)
        return task_json(instruction, refusal) | {"code": error.code.name}
    return task_json(instruction, task)


def task_json(instruction: str, task: TaskSpec) -> Json:
    return {"instruction": instruction, "outcome": task.outcome.value} | _Converter().task(task)


@dataclass
class _Converter:
    """Converts the commands in order, and remembers what a later pronoun can stand for."""

    objects: tuple[Description, ...] = ()
    target: Description | None = None
    relation: str | None = None

    def task(self, task: TaskSpec) -> Json:
        steps = [self._step(command) for command in task.commands]
        return {"steps": steps} | self._set_fields(task, "outcome", "commands")

    def _step(self, command: Command) -> Json:
        details = self._set_fields(command, "task", "readings", "arrangement")
        if command.arrangement:
            shown, target = self._arrangement(command.arrangement), None
        else:
            shown, *others = map(self._reading, command.readings)
            details |= {"alternatives": others} if others else {}
            target = command.readings[0].target
            if target and target.pronoun:
                keeps_target = self._means_last_target(command.readings[0]) or not self.objects
                target = self.target if keeps_target else self.objects[-1]
        self.objects += tuple(each for each in command.things if not each.pronoun)
        self.target, self.relation = target or self.target, shown["relation"]
        return {"task": command.task.value} | shown | details

    def _set_fields(self, value: Any, *shown_elsewhere: str) -> Json:
        """The fields of a dataclass that differ from their defaults."""
        return {
            field.name: self._value(getattr(value, field.name))
            for field in fields(value)
            if field.name not in shown_elsewhere and getattr(value, field.name) != field.default
        }

    def _value(self, value: Any) -> Any:
        if isinstance(value, TaskSpec):
            return _Converter().task(value)
        if isinstance(value, Description):
            return self._thing(value)
        if isinstance(value, Anchor):
            landmarks = [each for each in (value.landmark, value.second_landmark) if each]
            rest = self._set_fields(value, "relation", "landmark", "second_landmark")
            if "viewpoint" in rest:  # The landmark may have a viewpoint of its own.
                rest["relation_viewpoint"] = rest.pop("viewpoint")
            return {"relation": value.relation} | self._things(landmarks) | rest
        if is_dataclass(value):
            return self._set_fields(value)
        if isinstance(value, tuple):
            return list(map(self._value, value))
        if isinstance(value, Fraction):
            return int(value) if value.denominator == 1 else str(value)
        return value

    def _reading(self, reading: Reading) -> Json:
        targets = [each for each in (reading.target, reading.second_target) if each]
        target = self._things(targets) if targets else None
        if target and self.target and len(targets) == 1 and self._means_last_target(reading):
            target["words"] = _words(self.target)
        if reading.place_words and not target:
            target = {"words": reading.place_words}
        relation: str | None = reading.relation or None
        rest = self._set_fields(reading, "object", "relation", "target", "second_target")
        if not targets:
            rest.pop("place_words", None)
        if relation == "table":
            relation, target = "on", (target or {"words": "the table"}) | {"work_surface": True}
        elif relation in ("to", "above"):
            rest["preposition"] = relation
            container = (targets[0].carrier or targets[0]).form == "container"
            noun = targets[0].name.rpartition(" ")[2]
            is_hollow = (container and noun != "tray") or (relation == "to" and noun in _HOLLOW)
            relation = "in" if is_hollow else "on"
        elif relation == "aside" and any(a.relation in _SUPPORTS for a in reading.object.anchors):
            relation, target = "out_of", None
            rest |= {"place_words": reading.place_words} if reading.place_words else {}
        return {
            "object": self._thing(reading.object),
            "relation": relation,
            "target": target,
        } | rest

    def _arrangement(self, arrangement: Arrangement) -> Json:
        return {
            "object": self._things(arrangement.things),
            "relation": arrangement.kind,
            "target": self._things(arrangement.places) if arrangement.places else None,
        } | self._set_fields(arrangement, "kind", "things", "places")

    def _means_last_target(self, reading: Reading) -> bool:
        """Whether the target is a pronoun for the last target, and not for the last object."""
        if not (reading.target and reading.target.pronoun and self.target):
            return False
        was_container = self.relation == "in" or self.target.form == "container"
        return (
            reading.target.pronoun == "there"
            or bool(reading.object.pronoun)
            or {reading.relation, self.relation} == {"left_of", "right_of"}
            or (reading.relation == "in" and was_container)
        )

    def _things(self, things: Sequence[Description]) -> Json:
        shown = list(map(self._thing, things))
        if len(shown) == 1:
            return shown[0]
        return {"words": " and ".join(each["words"] for each in shown), "things": shown}

    def _thing(self, thing: Description) -> Json:
        shown: Json = {"words": " and ".join(map(_words, self._antecedents(thing) or [thing]))}
        if thing.is_written:
            shown["label"] = thing.name
        elif thing.name and thing.name != thing.text.lower():
            shown["name"] = thing.name
        for ranking in thing.rankings:
            shown |= _ranking(ranking)
        if len(thing.rankings) > 1:  # Their plain keys can collide, and do not keep their order.
            shown["rankings"] = list(map(_ranking, thing.rankings))
        return shown | self._set_fields(thing, "text", "article", "name", "is_written", "rankings")

    def _antecedents(self, thing: Description) -> Sequence[Description]:
        """The objects of earlier steps that a pronoun stands for."""
        if thing.pronoun not in ("it", "them") or not self.objects:
            return ()
        last = self.objects[-1]
        means_all = thing.pronoun == "them" and not (last.several or last.may_be_plural)
        return self.objects if means_all else (last,)


def _words(thing: Description) -> str:
    return f"{thing.article} {thing.text}".strip()


def _ranking(ranking: Ranking) -> Json:
    key, value = _RANKING_KEYS.get(ranking.order, ("side", ranking.order))
    shown: Json = {key: value}
    if ranking.place != 1:
        shown["rank"] = ranking.place
    if ranking.viewpoint != "picture":
        shown["viewpoint"] = ranking.viewpoint
    return shown
