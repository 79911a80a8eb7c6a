"""Turns commands into steps over one scene, or into the question or refusal that stops them."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace

from edge_vla_common.errors import EdgeVlaError, ErrorCode
from edge_vla_common.plan import Relation, Step, Task
from edge_vla_common.scene import Entity, EntityKind, Scene
from edge_vla_reasoning.embedded.conversations import Question, Slot
from edge_vla_reasoning.embedded.places import whereabouts
from edge_vla_reasoning.embedded.recognition import Recogniser
from edge_vla_reasoning.embedded.selection import Selector
from edge_vla_reasoning.embedded.settings import EmbeddedSettings
from edge_vla_reasoning.language.commands import Command, Description, Reading
from edge_vla_reasoning.language.tokens import not_understood

_MAX_LISTED = 16
_LINK_WORDS = {"from": "in or on", "left_of": "left of", "right_of": "right of"}


class WhichOneError(EdgeVlaError):
    """Several things fit, and ``question`` holds what is needed to go on with the answer."""

    def __init__(self, message: str, question: Question) -> None:
        super().__init__(ErrorCode.AMBIGUOUS, message)
        self.question = question


class Grounder:
    """Lives for one instruction. Every phrase is matched with the table as it is now."""

    def __init__(self, scene: Scene, recogniser: Recogniser, settings: EmbeddedSettings) -> None:
        self._scene, self._recogniser = scene, recogniser
        self._selector = Selector(scene, recogniser, settings)
        self._commands: tuple[Command, ...] = ()
        self._answers: Mapping[Slot, int] = {}

    def ground(
        self, commands: tuple[Command, ...], answers: Mapping[Slot, int], last_object_id: int
    ) -> tuple[Step, ...]:
        self._commands, self._answers = commands, answers
        steps: list[Step] = []
        for index in range(len(commands)):
            steps.append(self._step(index, steps[-1].object_id if steps else last_object_id))
        return tuple(steps)

    def resume(self, question: Question, answer: Description, it: int) -> tuple[Step, ...]:
        """Go on with the instruction that raised the question."""
        self._commands, self._answers = question.commands, question.answers
        options = [e for e in map(self._scene.find, question.option_ids) if e is not None]
        if answer.ordinal:
            listed = question.option_ids[answer.ordinal - 1 : answer.ordinal]
            found = [entity for entity in options if entity.id in listed]
        else:
            found = [] if answer.is_pronoun else self._selector.select(answer, options)
        if len(found) == 1 or (found and answer.any_will_do):
            return self.ground(
                question.commands, {**question.answers, question.slot: found[0].id}, it
            )
        if len(options) < 2:
            raise self._not_found(answer)
        lead = "That still leaves" if found else f'"{answer.text}" is none of the'
        raise self._ask(f"{lead} {len(found or options)} matches", question.slot, found or options)

    def _step(self, index: int, it: int) -> Step:
        command = self._commands[index]
        steps: dict[tuple[int, Relation | None, int], Step] = {}
        errors = []
        for number, reading in enumerate(command.readings):
            try:
                step = self._read(command.task, reading, (index, number), it)
            except EdgeVlaError as error:
                if error.code not in (ErrorCode.NOT_FOUND, ErrorCode.UNSUPPORTED):
                    raise
                errors.append(error)
            else:
                steps[step.object_id, step.relation, step.target_id] = step
        if len(steps) > 1:
            targets = " or ".join(f'"{step.target_name}"' for step in steps.values())
            raise not_understood(f"I cannot tell whether the target is {targets}.")
        if not steps:
            raise errors[0]
        return next(iter(steps.values()))

    def _read(self, task: Task, reading: Reading, place: tuple[int, int], it: int) -> Step:
        everything = self._scene.entities
        lifts = task is not Task.POINT
        movable = self._matches(reading.object, everything, (*place, "object"), it, lifts)
        if lifts and all(entity.kind is EntityKind.CARD for entity in movable):
            raise EdgeVlaError(
                ErrorCode.UNSUPPORTED,
                f'"{reading.object.text}" is a flat card, which the gripper cannot lift. '
                "Name a raised thing to move.",
            )
        targets: list[Entity] = []
        if reading.target is not None:  # A missing target is worth saying before any question.
            targets = self._matches(reading.target, everything, (*place, "target"), it, False)
        if len(targets) == 1:
            movable = [entity for entity in movable if entity is not targets[0]] or movable
        moved = self._one(reading.object, movable, (*place, "object"))
        step = Step(
            task=task,
            object_id=moved.id,
            object_px=moved.pixel,
            object_name=self._name(reading.object, moved),
        )
        if reading.target is None:
            return step
        targets = [entity for entity in targets if entity is not moved]
        if not targets:
            raise EdgeVlaError(
                ErrorCode.UNSUPPORTED,
                f'"{reading.object.text}" and "{reading.target.text}" are the same thing. '
                "Name another as the target.",
            )
        target = self._one(reading.target, targets, (*place, "target"))
        return replace(
            step,
            relation=self._relation(reading.link, reading.target, target),
            target_id=target.id,
            target_px=target.pixel,
            target_name=self._name(reading.target, target),
        )

    def _matches(
        self, wanted: Description, among: Sequence[Entity], slot: Slot, it: int, to_lift: bool
    ) -> list[Entity]:
        if wanted.is_pronoun or slot in self._answers:
            entity = self._scene.find(self._answers.get(slot, it))
            if entity is None and wanted.is_pronoun:
                raise not_understood('I do not know what "it" is.')
            found = [entity] if entity else []
        else:
            found = self._selector.select(wanted, among, to_lift=to_lift)
        if not found:
            raise self._not_found(wanted)
        return found

    def _one(self, wanted: Description, found: Sequence[Entity], slot: Slot) -> Entity:
        if len(found) > 1 and not wanted.any_will_do:
            raise self._ask(f'{len(found)} things match "{_spell(wanted)}"', slot, found)
        return found[0]

    def _name(self, wanted: Description, entity: Entity) -> str:
        return self._recogniser.label(entity) if wanted.is_pronoun else wanted.text

    def _relation(self, link: str, wanted: Description, target: Entity) -> Relation:
        if link not in ("to", "on", "above", "in"):
            return Relation(link)
        if target.kind is EntityKind.CONTAINER:
            return Relation.IN
        if link != "in" or target.kind is EntityKind.CARD:
            return Relation.ON
        if self._recogniser.kind(target) != "tableware" and wanted.form != "container":
            raise EdgeVlaError(
                ErrorCode.UNSUPPORTED,
                f'I see no opening in "{wanted.text}". I can put things on it or next to it.',
            )
        return Relation.IN

    def _ask(self, lead: str, slot: Slot, options: Sequence[Entity]) -> WhichOneError:
        placed = whereabouts(options, self._scene)
        listed = [f"the {self._recogniser.label(entity)} {where}" for entity, where in placed]
        question = Question(self._commands, self._answers, slot, tuple(e.id for e, _ in placed))
        return WhichOneError(f"{lead}: {_listing(listed)}. Which one do you mean?", question)

    def _not_found(self, wanted: Description) -> EdgeVlaError:
        name = f'"{_spell(wanted)}"'
        if wanted.number is not None and str(wanted.number) not in wanted.text.split():
            name += f" ({float(wanted.number):g})"
        labels = Counter(map(self._recogniser.label, self._scene.entities[: 2 * _MAX_LISTED]))
        listed = [label + (f" ({count})" if count > 1 else "") for label, count in labels.items()]
        there = f"I see what looks like: {_listing(listed)}." if listed else "The table is empty."
        return EdgeVlaError(ErrorCode.NOT_FOUND, f"I cannot find {name}. {there}")


def _spell(wanted: Description) -> str:
    anchors = [
        f" {_LINK_WORDS.get(anchor.link, anchor.link)} the {_spell(anchor.landmark)}"
        for anchor in wanted.anchors
    ]
    return "".join([wanted.text, *anchors, *(f", not {_spell(each)}" for each in wanted.excluded)])


def _listing(items: Sequence[str]) -> str:
    return ", ".join(items[:_MAX_LISTED]) + (" and more" if len(items) > _MAX_LISTED else "")
