"""Plans the steps of one command, in the scene as it is when the command starts or continues."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import chain

from edge_vla_common.errors import EdgeVlaError, ErrorCode
from edge_vla_common.scene_analysis.stacking import entities_on, object_below, stack_under
from edge_vla_common.types.description import Description
from edge_vla_common.types.plan import TARGET_RELATIONS, Relation, Step, Task
from edge_vla_common.types.scene import Entity
from edge_vla_common.types.task import Arrangement, Reading
from edge_vla_reasoning.grounding.forms import solid_of
from edge_vla_reasoning.grounding.grounder import entities_with
from edge_vla_reasoning.grounding.phrasing import part_of_image
from edge_vla_reasoning.grounding.progress import Slot, is_interchangeable
from edge_vla_reasoning.grounding.references import NoMatchError, ReferenceResolver
from edge_vla_reasoning.grounding.spatial import is_related
from edge_vla_reasoning.refusals import (
    cannot_hold_several,
    not_understood,
    prohibited,
    unsupported,
)
from edge_vla_reasoning.task_planning import arrangements, rows
from edge_vla_reasoning.task_planning.arrangements import Move, step_on
from edge_vla_reasoning.task_planning.places import Places, normalised
from edge_vla_reasoning.task_planning.selection import Selection, is_chosen_by_colour
from edge_vla_reasoning.task_planning.surface_moves import SurfaceDestination, with_named_surface


@dataclass(frozen=True)
class CommandPlan:
    """The steps that are left to take for one command."""

    steps: list[Step]
    it: tuple[int, ...]  # The entities that "it" or "them" stands for afterwards.
    # If no step is left: a step whose goal is already met, for the agent to verify.
    satisfied_step: Step | None = None
    in_any_order: bool = False  # No step depends on another.
    omissions: list[str] = field(default_factory=list)  # A sentence for each object skipped.


class CommandPlanner:
    """Resolves one command's phrases and chooses its moves."""

    def __init__(self, resolver: ReferenceResolver) -> None:
        self._resolver = resolver
        self._command, self._index = resolver.progress.command, resolver.progress.index
        self._scene, self._recogniser = resolver.scene, resolver.recogniser
        self._selection = Selection(resolver)
        self._phrases: dict[int, Description] = {}  # The phrase that named each entity.
        self._omissions: list[str] = []

    def plan(self, chosen: Sequence[int]) -> tuple[int, CommandPlan]:
        """The index of the reading (possible parse) that fits the scene, and its plan.

        ``chosen`` holds that index if the command was planned before, and is otherwise empty.
        """
        if arrangement := self._command.arrangement:
            return 0, self._plan_arrangement(arrangement)
        readings = self._command.readings
        # Readings that lead to the same moves count as one.
        plans: dict[tuple[Step, ...], tuple[int, CommandPlan]] = {}
        errors = []
        for number in chosen or range(len(readings)):
            self._omissions = []
            try:
                reading = normalised(with_named_surface(readings[number], self._scene))
                plan = self._plan_reading(reading, number)
            except EdgeVlaError as error:
                # Once a likelier reading fits, a later one's question is not worth asking.
                if not plans and error.code not in (ErrorCode.NOT_FOUND, ErrorCode.UNSUPPORTED):
                    raise
                errors.append(error)
            else:
                plans.setdefault(_moves_of(plan), (number, plan))
        # Prefer a target that an earlier command placed: "... next to the cube on the mat".
        placed = {step.object_id for step in self._resolver.history.steps}
        plans = {key: e for key, e in plans.items() if key and key[0].target_id in placed} or plans
        if len(plans) > 1:
            listed = " or ".join(self._summary(moves) for moves in plans)
            raise not_understood(f"I cannot tell whether you mean {listed}.")
        if not plans:
            raise errors[0]
        number, plan = next(iter(plans.values()))
        for slot in [each for each in self._resolver.resolved if each.part != number]:
            del self._resolver.resolved[slot]
            self._resolver.singular.pop(slot, None)
        return number, plan

    def _summary(self, steps: Sequence[Step]) -> str:
        """The first of a reading's moves, in words that tell it from another reading's."""
        if not steps:
            return "no move"
        step = steps[0]
        thing, target = self._scene.entity(step.object_id), self._scene.find(step.target_id)
        words = [f'"{self._name(thing)}" {part_of_image(thing, self._scene)}']
        if step.relation:
            words.append(step.relation.value.replace("_", " "))
        if target:
            words.append(f'"{self._name(target)}" {part_of_image(target, self._scene)}')
        return " ".join(words) + (f" and {len(steps) - 1} more" if steps[1:] else "")

    def _plan_reading(self, reading: Reading, number: int) -> CommandPlan:
        command, wanted, slot = self._command, reading.object, Slot(self._index, number, "object")
        surface = SurfaceDestination.of(reading, self._resolver)
        selecting = surface.without_target if surface else reading
        destination = selecting.target
        things = self._named(wanted, self._selection.objects(selecting, slot), slot)
        ids = tuple(each.id for each in things)
        if command.task is not Task.PLACE:
            if len(things) > 1 and command.task is Task.PICK:
                raise cannot_hold_several()
            return CommandPlan([step_on(command.task, each, self._name) for each in things], ids)
        moves = self._surplus(slot._replace(role="surplus"))
        is_each = bool(destination and destination.each)
        is_set = wanted.several or len(things) != 1 or is_each or bool(moves)
        places = Places(self._resolver, reading, number, things, self._name)
        for thing in places.in_order(arrangements.top_first(things, self._scene)):
            if surface:
                self._phrases[surface.target.id] = Description(text=surface.surface.name)
                moves.append(
                    surface.finished(places.move(thing, partial(surface.plain_move, thing)))
                )
                continue
            try:
                moves.append(places.move(thing, partial(self._move, thing, reading, number)))
            except NoMatchError as error:
                if not (is_set and destination and is_chosen_by_colour(destination)):
                    raise
                self._omissions.append(self._omission_message(thing, f"no {error.wanted.text}"))
        if not is_set:
            self._refuse_needless_move(wanted, moves[0])
            return CommandPlan([moves[0].step(self._name)], ids)
        is_one_stack = wanted.is_stack and things == stack_under(things[-1], self._scene)
        if is_one_stack and moves[0].relation is Relation.ON and moves[0].is_plain:
            return self._towers([things], moves[0].target)
        if base := _common_small_base(moves):
            return self._towers([arrangements.steadiest_order(things, base, self._scene)], base)
        return self._plan_of(moves, ids, in_any_order=True)

    def _surplus(self, slot: Slot) -> list[Move]:
        """The moves that take out of a kit what the user has agreed that it has too much of."""
        ids = self._resolver.resolved.get(slot) or self._resolver.progress.bindings.get(slot, ())
        return [arrangements.aside(e) for e in entities_with(self._scene, ids) if e.support_id]

    def _named(self, wanted: Description, things: list[Entity], slot: Slot) -> list[Entity]:
        """Note the phrase for its entities. As an object, "the stack" stands for all its layers."""
        if wanted.is_stack and slot.role == "object" and self._command.task is not Task.POINT:
            layers = (each.id for top in things for each in stack_under(top, self._scene))
            return self._resolver.pin(slot._replace(role="layers"), list(dict.fromkeys(layers)))
        for each in things:
            self._recogniser.check_words(wanted, each, may_hold_verb=self._command.is_terse)
            self._phrases[each.id] = wanted
        return things

    def _refuse_needless_move(self, wanted: Description, move: Move) -> None:
        """Refuse to set aside an object that is directly on the table, or one that must stay."""
        is_untouched = move.thing in self._resolver.history.initial_scene.entities
        is_only_command = len(self._resolver.progress.commands) == 1
        if move.is_in_place and move.thing.visible_fraction and is_untouched and is_only_command:
            raise unsupported(
                f'"{wanted.text}" lies on the bare table already. Say where it should go.'
            )
        if (
            self._command.unless_there
            and move.target
            and move.is_plain
            and move.relation in TARGET_RELATIONS
            and is_related(move.thing, move.relation.value, move.target, self._scene)
        ):
            raise prohibited(f'"{wanted.text}" is already there, and you said to leave it')

    def _move(self, thing: Entity, reading: Reading, number: int) -> Move:
        """The move of one entity under a reading. This resolves the target."""
        wanted, slot = reading.target, Slot(self._index, number, "target")
        if wanted is None:
            table = self._scene.surfaces[0]
            if self._scene.surface_of(thing) is not table and reading.relation != "away":
                return Move(thing, Relation.ASIDE, surface=table.name)
            is_free = self._scene.find(thing.support_id) is None
            stays = is_free and (reading.relation != "away" or not thing.visible_fraction)
            return Move(thing, Relation.ASIDE) if stays else arrangements.aside(thing)
        own_slot = slot._replace(role=f"target of {thing.id}")
        if wanted.each:
            wanted = replace(wanted, each=False, several=False, count=0)
            if self._resolver.is_bound(own_slot):
                wanted, slot = replace(wanted, anchors=(), matching=False), own_slot
        for anchor in (each for each in wanted.anchors if each.relation == "coloured_like"):
            if thing in self._resolver.grounder.select(anchor.landmark, self._scene.entities):
                wanted = replace(wanted, anchors=(), matching=True)
        if wanted.matching:
            colour = self._recogniser.main_colour(thing)
            noun = " ".join(word for word in wanted.text.split() if word.lower() != "matching")
            wanted = replace(wanted, colours=(colour,), text=f"{colour} {noun}")
            slot = own_slot
        found = self._resolver.target_candidates(reading.relation, wanted, slot)
        if reading.relation == "place_of":
            target = self._resolver.bind_one(wanted, found, slot)
            return self._to_former_place(thing, wanted, target)
        if not (targets := [each for each in found if each is not thing]):
            if wanted.matching:
                raise self._resolver.not_found(wanted)
            raise unsupported(
                f'"{reading.object.text}" and "{wanted.text}" are the same thing. '
                "Name another as the target."
            )
        if not wanted.has_noun and wanted.noun_omitted:  # "Put the red cube on the green one".
            targets = [e for e in targets if solid_of(e) == solid_of(thing) != ""] or targets
        target = self._resolver.bind_one(wanted, targets, slot)
        self._recogniser.check_words(wanted, target, may_hold_verb=False)
        self._phrases[target.id] = reading.target if slot == own_slot and reading.target else wanted
        return Move(thing, self._relation(reading.relation, wanted, target), target)

    def _to_former_place(self, thing: Entity, wanted: Description, target: Entity) -> Move:
        """The move to where the target stood before this instruction moved it."""
        initial_target = self._resolver.history.initial_scene.find(target.id)
        if initial_target is None or all(
            step.object_id != target.id for step in self._resolver.history.steps
        ):
            raise unsupported(
                f'I know where "{wanted.text}" stood only if the same instruction moves it first.'
            )
        self._phrases[target.id] = wanted
        return arrangements.to_place_of(thing, target, initial_target)

    def _relation(self, relation: str, wanted: Description, target: Entity) -> Relation:
        """The step's relation. For a hollow target, "on" and "to" also become ``IN``."""
        if relation not in ("to", "on", "above", "in"):
            return Relation(relation)
        if target.is_hollow:
            return Relation.IN
        if relation != "in" or target.is_flat:
            return Relation.ON
        if not self._recogniser.is_open_vessel(target) and wanted.form != "container":
            raise unsupported(
                f'I see no opening in "{wanted.text}". I can put things on it or next to it.'
            )
        return Relation.IN

    def _plan_arrangement(self, goal: Arrangement) -> CommandPlan:
        scene, places = self._scene, self._places(goal)
        groups = self._groups(goal, places)
        things = list(chain(*groups))
        ids = tuple(each.id for each in things)
        if goal.kind == "stack":
            return self._stacks(goal, groups, next(iter(places), None))
        if goal.kind == "row":
            if len(places) > 1:
                raise unsupported("A row lies on one thing, or on the table. Name only one.")
            base = next(iter(places), None)
            moves, first = rows.lining_up(goal, groups, base, scene, self._recogniser)
            return CommandPlan([e.step(self._name) for e in moves], ids, first.step(self._name))
        if goal.kind == "swap":
            if len(things) != 2:
                raise unsupported(f"That makes {len(things)} things, and a swap takes two.")
            return self._plan_of(arrangements.swapping(things[0], things[1], scene), ids)
        if goal.kind == "unstack":
            stacked = {e for each in things for e in (each, *entities_on(each, scene))}
            upper = [e for e in scene.entities if e in stacked and object_below(e, scene)]
            self._resolver.pin(Slot(self._index, 0, "layers"), [each.id for each in upper])
            moves = list(map(arrangements.aside, arrangements.top_first(upper, scene)))
        else:
            moves, omission_reasons = arrangements.sorting(
                goal,
                things,
                places,
                scene,
                self._recogniser,
                self._selection.forbidden_places(things),
            )
            self._omissions += [
                self._omission_message(thing, lack) for thing, lack in omission_reasons.items()
            ]
        return self._plan_of(moves, ids, in_any_order=True)

    def _places(self, goal: Arrangement) -> list[Entity]:
        """The entity that a stack stands on, or the bins and cards to sort into."""
        places, is_sort = [], goal.kind == "sort"
        for number, wanted in enumerate(goal.places):
            slot = Slot(self._index, number, "target")
            found = self._resolver.target_candidates("to" if is_sort else "on", wanted, slot)
            if is_sort or not wanted.has_noun:  # Sort into non-solids, and stack on solids.
                found = [each for each in found if each.is_solid != is_sort] or found
            found = self._selection.places(wanted, found, goal.things[0])
            places += self._named(wanted, self._resolver.bind(wanted, found, slot), slot)
        return places

    def _groups(self, goal: Arrangement, places: Sequence[Entity]) -> list[list[Entity]]:
        """The entities that each of the goal's phrases stands for. None is in two groups."""
        groups: dict[int, list[Entity]] = {}
        # Resolve the specific phrases first, so that a set such as "the cubes" leaves them out.
        phrases = sorted(
            enumerate(goal.things),
            key=lambda each: 1 if is_interchangeable(each[1]) else 2 * each[1].several,
        )
        for position, (number, wanted) in enumerate(phrases, start=1):
            slot, taken = Slot(self._index, number, "object"), [*places, *chain(*groups.values())]
            later = [each for _, each in phrases[position:]]
            if (found := self._selection.members(wanted, slot, taken, later)) is None:
                raise unsupported(f'"{wanted.text}" is named twice. Name different things.')
            groups[number] = self._named(wanted, found, slot)
        return [groups[number] for number in sorted(groups)]

    def _stacks(
        self, goal: Arrangement, groups: list[list[Entity]], base: Entity | None
    ) -> CommandPlan:
        """The plan for one stack, or one per class. ``groups`` has each phrase's entities."""
        things = list(chain(*groups))
        if goal.by:
            if base:
                raise unsupported("Several stacks cannot stand on one thing. Leave that out.")
            classes = arrangements.classify(things, goal.by, self._recogniser).values()
            return self._towers(
                [arrangements.steadiest_order(c, None, self._scene) for c in classes]
            )
        if len(things) + bool(base) < 2:
            raise unsupported("A stack takes two things or more, and I see only one.")
        if goal.order in ("size", "inverted"):
            layers = arrangements.by_size(things)[:: -1 if goal.order == "inverted" else 1]
        else:
            layers = []
            for group in groups:
                below = layers[-1] if layers else base
                layers += arrangements.steadiest_order(group, below, self._scene)
            if len(groups) > 1 and not goal.order:
                layers.sort(key=lambda each: solid_of(each) == "ball")
        return self._towers([layers], base)

    def _towers(
        self, towers: Sequence[Sequence[Entity]], base: Entity | None = None
    ) -> CommandPlan:
        """The plan that builds each tower, whose entities are listed from the bottom up."""
        moves: list[Move] = []
        satisfied_step, tops = None, []
        for tower in towers:
            layers = [base, *tower] if base else list(tower)
            if ball := next((each for each in layers[:-1] if solid_of(each) == "ball"), None):
                raise unsupported(
                    f'Nothing would stay on "{self._name(ball)}". Only the top can be a ball.'
                )
            moves += arrangements.stacking(layers, self._scene)
            tops += [each.id for each in layers[-1:]]
            if len(layers) > 1:
                satisfied_step = arrangements.upon(layers[-1], layers[-2]).step(self._name)
        return CommandPlan([each.step(self._name) for each in moves], tuple(tops), satisfied_step)

    def _omission_message(self, thing: Entity, lack: str) -> str:
        return f'I see {lack}, so "{self._name(thing)}" stays where it is.'

    def _plan_of(
        self, moves: list[Move], it: tuple[int, ...], in_any_order: bool = False
    ) -> CommandPlan:
        """The plan that makes the moves, except those that are already done."""

        def is_done(move: Move) -> bool:
            return (move.is_in_place and move.thing.visible_fraction > 0) or (
                in_any_order and arrangements.is_done(move, self._scene)
            )

        steps = [each.step(self._name) for each in moves if not is_done(each)]
        satisfied_step = moves[0].step(self._name) if moves else None
        return CommandPlan(steps, it, satisfied_step, in_any_order, self._omissions)

    def _name(self, entity: Entity) -> str:
        """The user's words for the entity if they name just that one, or else its label."""
        wanted = self._phrases.get(entity.id)
        if wanted is None or wanted.pronoun or wanted.several or wanted.matching or wanted.each:
            return self._recogniser.label(entity, plain=True)
        return wanted.text


def _moves_of(plan: CommandPlan) -> tuple[Step, ...]:
    """A plan's steps without their wording, and in a fixed order if theirs does not matter."""
    steps = [
        replace(each, object_name="", target_name="", place_name="")
        for each in plan.steps or filter(None, [plan.satisfied_step])
    ]
    return tuple(sorted(steps, key=lambda each: each.object_id) if plan.in_any_order else steps)


def _common_small_base(moves: Sequence[Move]) -> Entity | None:
    """The moves' common target, if its top is so small that the things must be stacked on it."""
    base = moves[0].target if len(moves) > 1 else None
    if base is None or any(m.relation is not Relation.ON or m.target is not base for m in moves):
        return None
    if not all(each.is_plain for each in moves):
        return None
    widest_m = max(float(each.thing.size_m[:2].max()) for each in moves)
    return base if base.is_solid and base.size_m[:2].max() < 2.5 * widest_m else None
