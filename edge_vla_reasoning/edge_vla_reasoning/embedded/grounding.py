"""Turns commands into steps over one scene, or into the question or refusal that stops them."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace

from edge_vla_common.errors import EdgeVlaError, ErrorCode
from edge_vla_common.plan import Relation, Step, Task
from edge_vla_common.scene import Entity, EntityKind, Scene
from edge_vla_reasoning.embedded.conversations import Question, Slot, nth
from edge_vla_reasoning.embedded.forms import solid_of
from edge_vla_reasoning.embedded.idle_words import refuse_idle_words
from edge_vla_reasoning.embedded.places import is_related, whereabouts
from edge_vla_reasoning.embedded.recognition import Recogniser
from edge_vla_reasoning.embedded.selection import Selector
from edge_vla_reasoning.embedded.settings import EmbeddedSettings
from edge_vla_reasoning.language.clauses import prohibited
from edge_vla_reasoning.language.commands import Command, Description, Reading
from edge_vla_reasoning.language.parser import MAX_STEPS, too_many_steps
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
        self._answers: Mapping[Slot, tuple[int, ...]] = {}

    def ground(
        self,
        commands: tuple[Command, ...],
        answers: Mapping[Slot, tuple[int, ...]],
        last_object_id: int,
        open_question: Question | None = None,
    ) -> tuple[Step, ...]:
        """After a question, "put the left one on K" means one of the things that it listed."""
        self._commands, self._answers = commands, answers
        if open_question:
            self._answers = {**answers, **self._answers_within(open_question)}
        steps: list[Step] = []
        moved: tuple[int, ...] = (last_object_id,)
        for index in range(len(commands)):
            new = self._steps(index, moved)
            moved = tuple(step.object_id for step in new)
            steps += new
        if len(steps) > MAX_STEPS:
            raise too_many_steps()
        return tuple(steps)

    def resume(self, question: Question, answer: Description, it: int) -> tuple[Step, ...]:
        """Go on with the instruction that raised the question."""
        self._commands, self._answers = question.commands, question.answers
        options = self._options(question)
        found = self._chosen(question, answer)
        takes_all = answer.several and question.slot[2] == "object"
        if len(found) == 1 or (found and (answer.any_will_do or takes_all)):
            ids = tuple(entity.id for entity in (found if takes_all else found[:1]))
            return self.ground(question.commands, {**question.answers, question.slot: ids}, it)
        if len(options) < 2:
            raise self._not_found(answer)
        lead = "That still leaves" if found else f'"{answer.text}" is none of the'
        raise self._ask(f"{lead} {len(found or options)} matches", question.slot, found or options)

    def _options(self, question: Question) -> list[Entity]:
        return [entity for entity in map(self._scene.find, question.option_ids) if entity]

    def _chosen(self, question: Question, answer: Description) -> list[Entity]:
        options = self._options(question)
        if answer.ordinal:
            return [e for e in options if e.id in nth(question.option_ids, answer.ordinal)]
        return [] if answer.is_pronoun else self._selector.select(answer, options)

    def _answers_within(self, question: Question) -> dict[Slot, tuple[int, ...]]:
        role, reading = question.slot[2], self._commands[0].readings[0]
        wanted = reading.object if role == "object" else reading.target
        if wanted is None or wanted.has_noun or wanted.several:
            return {}
        found = self._chosen(question, wanted)
        return {(0, 0, role): (found[0].id,)} if len(found) == 1 else {}

    def _steps(self, index: int, it: Sequence[int]) -> list[Step]:
        command = self._commands[index]
        plans: dict[tuple[tuple[int, Relation | None, int], ...], list[Step]] = {}
        errors = []
        for number, reading in enumerate(command.readings):
            try:
                steps = self._read(command, reading, (index, number), it)
            except EdgeVlaError as error:
                if error.code not in (ErrorCode.NOT_FOUND, ErrorCode.UNSUPPORTED):
                    raise
                errors.append(error)
            else:
                plans[tuple((s.object_id, s.relation, s.target_id) for s in steps)] = steps
        if len(plans) > 1:
            targets = " or ".join(f'"{steps[0].target_name}"' for steps in plans.values())
            raise not_understood(f"I cannot tell whether the target is {targets}.")
        if not plans:
            raise errors[0]
        return next(iter(plans.values()))

    def _read(
        self, command: Command, reading: Reading, place: tuple[int, int], it: Sequence[int]
    ) -> list[Step]:
        wanted, slot = reading.object, (*place, "object")
        lifts = command.task is not Task.POINT
        movable = self._matches(wanted, slot, it, to_lift=lifts)
        if lifts and all(entity.kind is EntityKind.CARD for entity in movable):
            raise EdgeVlaError(
                ErrorCode.UNSUPPORTED,
                f'"{wanted.text}" is a flat card, which the gripper cannot lift. '
                "Name a raised thing to move.",
            )
        if reading.target and not reading.target.matching:
            # A missing target is worth saying before any question.
            targets = self._targets(reading.link, reading.target, (*place, "target"), it)
            if len(targets) == 1:
                movable = [entity for entity in movable if entity is not targets[0]] or movable
        if wanted.count and len(movable) != wanted.count:
            code = ErrorCode.NOT_FOUND if len(movable) < wanted.count else ErrorCode.UNSUPPORTED
            raise EdgeVlaError(
                code, f'I see {len(movable)} for "{wanted.text}". Say "all", or name each one.'
            )
        if not (wanted.several or wanted.is_pronoun or slot in self._answers):
            movable = [self._one(wanted, movable, slot)]
        if len(movable) > 1 and command.task is Task.PICK:
            raise EdgeVlaError(
                ErrorCode.UNSUPPORTED, "I hold one thing at a time. Say where to put each."
            )
        steps = [self._step(command, reading, moved, place, it) for moved in movable]
        if wanted.several:
            return [step for step in steps if not self._is_done(step)] or steps[:1]
        if command.unless_there and self._is_done(steps[0]):
            raise prohibited(f'"{wanted.text}" is there already and is to be left')
        return steps

    def _step(
        self,
        command: Command,
        reading: Reading,
        moved: Entity,
        place: tuple[int, int],
        it: Sequence[int],
    ) -> Step:
        refuse_idle_words(reading.object, moved, self._recogniser, may_hold_verb=command.is_terse)
        step = Step(
            task=command.task,
            object_id=moved.id,
            object_px=moved.pixel,
            object_name=self._name(reading.object, moved),
        )
        wanted, slot = reading.target, (*place, "target")
        if wanted is None:
            return step
        if wanted.matching:
            shares = self._recogniser.senses.colours(moved)
            wanted = replace(wanted, colours=(max(shares, key=shares.__getitem__),))
        targets = [e for e in self._targets(reading.link, wanted, slot, it) if e is not moved]
        if not targets:
            raise EdgeVlaError(
                ErrorCode.UNSUPPORTED,
                f'"{reading.object.text}" and "{wanted.text}" are the same thing. '
                "Name another as the target.",
            )
        if not wanted.has_noun and wanted.text.lower().endswith(" one"):  # "... on the green one".
            targets = [e for e in targets if solid_of(e) == solid_of(moved) != ""] or targets
        target = self._one(wanted, targets, slot)
        refuse_idle_words(wanted, target, self._recogniser)
        return replace(
            step,
            relation=self._relation(reading.link, wanted, target),
            target_id=target.id,
            target_px=target.pixel,
            target_name=self._name(wanted, target),
        )

    def _is_done(self, step: Step) -> bool:
        if step.relation is None:
            return False
        moved, target = self._scene.entity(step.object_id), self._scene.entity(step.target_id)
        return is_related(moved, step.relation.value, target, self._scene)

    def _targets(
        self, link: str, wanted: Description, slot: Slot, it: Sequence[int]
    ) -> list[Entity]:
        """In "into the box", the box is a container if the table has one."""
        if wanted.form == "box" and wanted.only_form and slot not in self._answers:
            closed = any(solid_of(entity) == "box" for entity in self._scene.entities)
            hollow = [e for e in self._scene.entities if e.kind is EntityKind.CONTAINER]
            among = hollow if link == "in" or (link == "to" and not closed) else []
            if found := self._selector.select(replace(wanted, form="container"), among):
                return found
        return self._matches(wanted, slot, it, to_lift=False)

    def _matches(
        self, wanted: Description, slot: Slot, it: Sequence[int], *, to_lift: bool
    ) -> list[Entity]:
        if wanted.is_pronoun or slot in self._answers:
            found = [e for e in map(self._scene.find, self._answers.get(slot, it)) if e]
            if not found and wanted.is_pronoun:
                raise not_understood('I do not know what "it" is.')
        else:
            found = self._selector.select(wanted, self._scene.entities, to_lift=to_lift)
        if not found:
            raise self._not_found(wanted)
        return found

    def _one(self, wanted: Description, found: Sequence[Entity], slot: Slot) -> Entity:
        if len(found) > 1 and not wanted.any_will_do:
            raise self._ask(f'{len(found)} things match "{_spell(wanted)}"', slot, found)
        return found[0]

    def _name(self, wanted: Description, entity: Entity) -> str:
        return (
            self._recogniser.label(entity) if wanted.is_pronoun or wanted.several else wanted.text
        )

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
