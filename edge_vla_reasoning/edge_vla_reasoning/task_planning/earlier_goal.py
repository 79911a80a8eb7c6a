"""What the scene shows of a conversation's last instruction, and how to take its moves back.

The reasoning node knows only what it planned. That goal may have been a dry run, or have failed or
been cancelled, so every move is checked against the scene.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import zip_longest
from math import dist

from edge_vla_common.errors import EdgeVlaError, ErrorCode
from edge_vla_common.types.description import Description
from edge_vla_common.types.plan import Relation, Step, Task
from edge_vla_common.types.scene import Entity, Scene
from edge_vla_common.types.task import Command
from edge_vla_reasoning.grounding.progress import Bindings, Progress, Slot
from edge_vla_reasoning.task_planning.arrangements import aside, to_place_of, upon
from edge_vla_reasoning.task_planning.prediction import scene_after
from edge_vla_reasoning.task_planning.preferences import is_held
from edge_vla_reasoning.task_planning.prohibitions import supports_of

_MIN_SHIFT_M = 0.012  # A smaller one may be sensor noise.
_MAX_TURNED_OVERLAP = 0.9  # Of a footprint with its earlier self.
_MAX_SIZE_CHANGE_M = 0.02  # A larger one means that the id has passed to another entity.
_OVERLAP_TOLERANCE_M = 0.004


@dataclass(frozen=True)
class Line:
    """One command, with the entities that its phrases are pinned to, by part and role."""

    command: Command
    pins: Mapping[tuple[int, str], tuple[int, ...]]
    steps: tuple[Step, ...] = ()  # The steps that were planned for the things that it names.

    def ids(self, *roles: str) -> tuple[int, ...]:
        pinned = (ids for (_, role), ids in self.pins.items() if role in roles)
        return tuple(dict.fromkeys(each for ids in pinned for each in ids))

    def phrase(self, role: str) -> Description | None:
        """The first phrase for the "object" or the "target"."""
        if role == "object":
            return self.command.things[0]
        goal = self.command.arrangement
        return next(iter(goal.places), None) if goal else self.command.readings[0].target

    def unpinned(self, role: str) -> "Line":
        """The line with its "object" or its "target" to be resolved anew."""
        # Each thing's own target depends on both.
        dropped = (
            ("object", "layers", "surplus") if role == "object" else ("target", "second target")
        )
        pins = {
            (part, name): ids
            for (part, name), ids in self.pins.items()
            if name not in dropped and not name.startswith("target of")
        }
        return Line(self.command, pins)

    def with_object(self, *wanted: Description) -> "Line":
        command = self.command
        if goal := command.arrangement:
            command = replace(command, arrangement=replace(goal, things=wanted))
        else:
            readings = tuple(replace(each, object=wanted[0]) for each in command.readings)
            command = replace(command, readings=readings)
        return replace(self.unpinned("object"), command=command)


def numbered(lines: Sequence[Line]) -> tuple[tuple[Command, ...], Bindings]:
    """The lines as an instruction's commands and bindings."""
    commands = [each.command for each in lines]
    commands[0] = replace(commands[0], is_joined=False)
    return tuple(commands), {
        Slot(index, part, role): ids
        for index, line in enumerate(lines)
        for (part, role), ids in line.pins.items()
    }


class EarlierGoal:
    """An instruction as it was last planned, compared with the scene as it is now."""

    def __init__(self, progress: Progress, scene: Scene) -> None:
        self.progress, self._scene = progress, scene
        self._initial = progress.history.initial_scene
        steps = (*progress.history.steps_by_command, progress.taken + (progress.remaining or ()))
        numbers = range(len(progress.commands))
        self.lines = [
            self._line(index, own or ())
            for index, own in zip_longest(numbers, steps[: len(numbers)])
        ]
        self._steps = [step for line in self.lines for step in line.steps]

    def origin(self, entity_id: int) -> Entity | None:
        """The entity as it stood before it was handled, or None if that is not known."""
        before = self.progress.background.origins.get(entity_id) or self._initial.find(entity_id)
        return None if before is None or is_held(before, self._initial) else before

    def is_done(self, line: Line) -> bool:
        return bool(line.steps) and all(map(self.shows, line.steps))

    def shows(self, step: Step) -> bool:
        """Whether the scene shows the step to have been taken."""
        thing, target = self._scene.find(step.object_id), self._scene.find(step.target_id)
        if step.task is Task.POINT or thing is None:  # Things that touch in a bin may be merged.
            return True
        if step.task is Task.PICK or is_held(thing, self._scene):
            return step.task is Task.PICK and is_held(thing, self._scene)
        is_final = step is [each for each in self._steps if each.object_id == thing.id][-1]
        if is_final and target and step.relation in (Relation.ON, Relation.IN):
            return target in supports_of(thing, self._scene)
        return self._has_left(step, self._initial.find(thing.id))

    def handled_ids(self) -> tuple[int, ...]:
        """The things whose steps the scene shows."""
        return tuple(dict.fromkeys(step.object_id for step in self._steps if self.shows(step)))

    def kinds(self) -> dict[int, Description]:
        """The phrase for each thing that this goal or an earlier one has handled."""
        handled, kinds = self.handled_ids(), dict(self.progress.background.kinds)
        for _, wanted, ids in self.progress.phrases_bound():
            kinds |= {each: wanted for each in ids if each in handled and not wanted.pronoun}
        return kinds

    def sources(self) -> frozenset[int]:
        """The entities that this goal, or one that it builds on, took things from."""
        origins = filter(None, map(self.origin, self.handled_ids()))
        return self.progress.background.sources | {each.support_id for each in origins}

    def has_moved_something(self) -> bool:
        return any(self._has_left(each, self._initial.find(each.object_id)) for each in self._steps)

    def take_back(self, steps: Iterable[Step]) -> Iterator[Step]:
        """The steps that return what these steps really moved, the last one first."""
        scene = self._scene
        latest = {step.object_id: step for step in steps if step.task is not Task.POINT}
        for step in reversed(latest.values()):
            thing, before = scene.find(step.object_id), self.origin(step.object_id)
            if thing is None or (before and _differ_in_size(thing, before)):
                raise EdgeVlaError(
                    ErrorCode.NOT_FOUND,
                    f'I cannot see "{step.object_name}" any more, so I cannot put it back. Say '
                    "what to move and where.",
                )
            if self._has_left(step, before or self._initial.find(thing.id)) or is_held(
                thing, scene
            ):
                back = _step_back(step, thing, before, scene)
                scene = scene_after(back, scene)
                yield back

    def _has_left(self, step: Step, before: Entity | None) -> bool:
        thing = self._scene.find(step.object_id)
        if thing is None or before is None or step.task is Task.POINT:
            return False
        if step.turn_rad:
            overlap_m2 = thing.outline.intersection(before.outline).area
            if overlap_m2 < _MAX_TURNED_OVERLAP * before.outline.area:
                return True
        return dist(thing.center_m, before.center_m) > _MIN_SHIFT_M

    def _line(self, index: int, steps: Sequence[Step]) -> Line:
        command, bindings = self.progress.commands[index], self.progress.bindings
        pins = {
            (slot.part, slot.role): ids
            for slot, ids in bindings.items()
            if slot.command == index and slot.role != "reading"
        }
        if command.readings and (chosen := bindings.get(Slot(index, 0, "reading"))):
            command = replace(command, readings=(command.readings[chosen[0]],))
            pins = {(0, role): ids for (part, role), ids in pins.items() if part == chosen[0]}
        line = Line(command, pins)
        named = line.ids("object", "layers")
        steps = [step for step in steps if step.object_id in named]
        # A correction of one member of a set has no steps for the others, which were in place.
        background, stepped = self.progress.background, {step.object_id for step in steps}
        for each in named if steps and command.readings and background.corrected else ():
            if each in background.origins and each not in stepped:
                (target_id,) = pins.get((0, f"target of {each}"), (steps[-1].target_id,))
                steps.insert(0, replace(steps[-1], object_id=each, target_id=target_id))
        return replace(line, steps=tuple(steps))


def _differ_in_size(one: Entity, other: Entity) -> bool:
    sides_m = zip(sorted(one.size_m), sorted(other.size_m), strict=True)
    return any(abs(first - second) > _MAX_SIZE_CHANGE_M for first, second in sides_m)


def _step_back(step: Step, thing: Entity, before: Entity | None, scene: Scene) -> Step:
    """The step that returns a thing to its earlier pose, or sets it aside if that is taken."""
    name = step.object_name
    support = scene.find(before.support_id) if before else None
    is_from_container = bool(support and support.is_hollow)
    if before is None or (_is_taken(before, scene) and not is_from_container):
        note = f'"{name}" cannot go back to where it stood, so I set it aside.'
        return replace(aside(thing).step(lambda _: name), note=note)
    note = f'"{name}" first goes back to where it stood.'
    if support and is_from_container:
        back = upon(thing, support).step(lambda each: name if each is thing else "its container")
        return replace(back, note=note)
    back = to_place_of(thing, thing, before).step(lambda _: name)
    return replace(back, note=note, turn_rad=-step.turn_rad if step.turn_rad else None)


def _is_taken(before: Entity, scene: Scene) -> bool:
    """Whether something else stands where the entity stood."""
    footprint = before.outline.buffer(-_OVERLAP_TOLERANCE_M)
    return any(
        each.id not in (before.id, before.support_id)
        and not each.is_flat
        and not is_held(each, scene)
        and each.top_z_m > before.bottom_z_m + _OVERLAP_TOLERANCE_M
        and each.outline.intersects(footprint)
        and each not in supports_of(before, scene)
        for each in scene.entities
    )
