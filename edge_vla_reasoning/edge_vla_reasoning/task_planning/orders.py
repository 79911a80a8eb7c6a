"""The steps of one command, on the table as it is when the command begins or goes on."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain

from edge_vla_common.errors import EdgeVlaError, ErrorCode
from edge_vla_common.geometry.stacking import carrier_of, covers_of, stack_under
from edge_vla_common.types.plan import Relation, Step, Task
from edge_vla_common.types.scene import Entity
from edge_vla_reasoning.grounding.forms import solid_of
from edge_vla_reasoning.grounding.idle_words import refuse_idle_words
from edge_vla_reasoning.grounding.matching import Matcher, MissingError
from edge_vla_reasoning.grounding.places import is_related
from edge_vla_reasoning.interpreters.grammar.clauses import prohibited
from edge_vla_reasoning.interpreters.grammar.commands import Chore, Command, Description, Reading
from edge_vla_reasoning.interpreters.grammar.tokens import not_understood
from edge_vla_reasoning.task_planning import arrangements, sorting
from edge_vla_reasoning.task_planning.arrangements import Move


@dataclass(frozen=True)
class Order:
    """What a command comes to.

    Attributes:
        steps: Those that are left to take. If there are none, ``proof`` is one that holds already.
        it: What "it" or "them" means afterwards.
        in_any_order: No step needs another to have been taken.
        left_out: Why some members of a set can have no step.
    """

    steps: list[Step]
    it: tuple[int, ...]
    proof: Step | None = None
    in_any_order: bool = False
    left_out: list[str] = field(default_factory=list)


class OrderReader:
    """Lives for one command."""

    def __init__(self, matcher: Matcher, command: Command, index: int) -> None:
        self._match, self._command, self._index = matcher, command, index
        self._scene, self._read = matcher.scene, matcher.recogniser
        self._phrases: dict[int, Description] = {}
        self._left_out: list[str] = []

    def order(self, numbers: Sequence[int]) -> tuple[int, Order]:
        """The one among those readings that the table bears out, and its number."""
        if chore := self._command.chore:
            return 0, self._chore(chore)
        orders: dict[tuple[tuple[int, Relation | None, int], ...], tuple[int, Order]] = {}
        errors = []
        for number in numbers:
            self._left_out = []
            try:
                order = self._plain(self._command.readings[number], number)
            except EdgeVlaError as error:
                if error.code not in (ErrorCode.NOT_FOUND, ErrorCode.UNSUPPORTED):
                    raise
                errors.append(error)
            else:
                steps = order.steps or filter(None, [order.proof])
                orders[tuple((s.object_id, s.relation, s.target_id) for s in steps)] = number, order
        # "... next to the cube on the mat" takes up the cube that has just been put there.
        placed = {step.object_id for step in self._match.past.steps}
        taking_up = {key: each for key, each in orders.items() if key and key[0][2] in placed}
        orders = taking_up or orders
        if len(orders) > 1:
            aims = (self._command.readings[number].target for number, _ in orders.values())
            targets = " or ".join(f'"{each.text}"' for each in aims if each)
            raise not_understood(f"I cannot tell whether the target is {targets}.")
        if not orders:
            raise errors[0]
        return next(iter(orders.values()))

    def _plain(self, reading: Reading, number: int) -> Order:
        command, wanted, slot = self._command, reading.object, (self._index, number, "object")
        found = self._candidates(wanted, slot, to_lift=command.task is not Task.POINT)
        aim, aim_slot = reading.target, (self._index, number, "target")
        if aim and not _goes_by_colour(aim):
            # A missing target is worth saying before any question.
            targets = self._match.targets(reading.link, aim, aim_slot)
            if len(targets) == 1 and reading.link != "place_of":
                found = [entity for entity in found if entity is not targets[0]] or found
        things = self._chosen(wanted, found, slot)
        ids = tuple(each.id for each in things)
        if command.task is not Task.PLACE:
            if len(things) > 1 and command.task is Task.PICK:
                raise _unsupported("I hold one thing at a time. Say where to put each.")
            return Order([self._step(command.task, each) for each in things], ids)
        is_set = wanted.several or len(things) > 1
        moves = []
        for thing in arrangements.top_first(things, self._scene):
            try:
                moves.append(self._move(thing, reading, number))
            except MissingError as error:
                if not (is_set and aim and _goes_by_colour(aim)):
                    raise
                self._left_out.append(self._no_place(thing, f"no {error.wanted.text}"))
        if not is_set:
            self._refuse_needless(wanted, moves[0])
            return Order([self._place(moves[0])], ids)
        is_one_stack = wanted.is_stack and things == stack_under(things[-1], self._scene)
        if is_one_stack and moves[0].relation is Relation.ON:
            return self._towers([things], moves[0].target)
        if base := _common_small_base(moves):
            return self._towers([arrangements.steadiest_order(things, base, self._scene)], base)
        return self._order(moves, ids, in_any_order=True)

    def _candidates(
        self, wanted: Description, slot: tuple[int, int, str], *, to_lift: bool = True
    ) -> list[Entity]:
        found = self._match.things(wanted, slot, to_lift=to_lift)
        if to_lift and found and all(entity.is_flat for entity in found):
            raise _unsupported(
                f'"{wanted.text}" is a flat card, which the gripper cannot lift. '
                "Name a raised thing to move."
            )
        return found

    def _chosen(
        self, wanted: Description, found: Sequence[Entity], slot: tuple[int, int, str]
    ) -> list[Entity]:
        things = self._match.all_of(wanted, found, slot)
        if wanted.is_stack and slot[2] == "object" and self._command.task is not Task.POINT:
            return list(dict.fromkeys(e for top in things for e in stack_under(top, self._scene)))
        for each in things:
            refuse_idle_words(wanted, each, self._read, may_hold_verb=self._command.is_terse)
            self._phrases[each.id] = wanted
        return things

    def _refuse_needless(self, wanted: Description, move: Move) -> None:
        is_free = move.relation is Relation.ASIDE and move.spot_m is None
        is_untouched = move.thing in self._match.past.first.entities
        if is_free and move.thing.visible_fraction and is_untouched and self._match.is_only_command:
            raise _unsupported(
                f'"{wanted.text}" lies on the bare table already. Say where it should go.'
            )
        if (
            self._command.unless_there
            and move.target
            and is_related(move.thing, move.relation.value, move.target, self._scene)
        ):
            raise prohibited(f'"{wanted.text}" is there already and is to be left')

    def _move(self, thing: Entity, reading: Reading, number: int) -> Move:
        wanted, slot = reading.target, (self._index, number, "target")
        if wanted is None:
            is_free = self._scene.find(thing.support_id) is None
            stays = is_free and (reading.link != "away" or not thing.visible_fraction)
            return Move(thing, Relation.ASIDE) if stays else arrangements.aside(thing)
        for anchor in (each for each in wanted.anchors if each.link == "coloured_like"):
            if thing in self._match.selector.select(anchor.landmark, self._scene.entities):
                wanted = replace(wanted, anchors=(), matching=True)
        if wanted.matching:
            colour = self._read.main_colour(thing)
            noun = " ".join(word for word in wanted.text.split() if word.lower() != "matching")
            wanted = replace(wanted, colours=(colour,), text=f"{colour} {noun}")
            slot = (self._index, number, f"target of {thing.id}")
        found = self._match.targets(reading.link, wanted, slot)
        if reading.link == "place_of":
            return self._to_former_place(thing, wanted, self._match.one(wanted, found, slot))
        if not (targets := [each for each in found if each is not thing]):
            if wanted.matching:
                raise self._match.not_found(wanted)
            raise _unsupported(
                f'"{reading.object.text}" and "{wanted.text}" are the same thing. '
                "Name another as the target."
            )
        if not wanted.has_noun and wanted.text.lower().endswith(" one"):  # "... on the green one".
            targets = [e for e in targets if solid_of(e) == solid_of(thing) != ""] or targets
        target = self._match.one(wanted, targets, slot)
        refuse_idle_words(wanted, target, self._read)
        self._phrases[target.id] = wanted
        return Move(thing, self._relation(reading.link, wanted, target), target)

    def _to_former_place(self, thing: Entity, wanted: Description, target: Entity) -> Move:
        was = self._match.past.first.find(target.id)
        if was is None or all(step.object_id != target.id for step in self._match.past.steps):
            raise _unsupported(
                f'I know where "{wanted.text}" stood only if the same instruction moves it first.'
            )
        self._phrases[target.id] = wanted
        return Move(thing, Relation.AT_PLACE_OF, target, arrangements.spot_of(was))

    def _relation(self, link: str, wanted: Description, target: Entity) -> Relation:
        if link not in ("to", "on", "above", "in"):
            return Relation(link)
        if target.is_hollow:
            return Relation.IN
        if link != "in" or target.is_flat:
            return Relation.ON
        if self._read.kind(target) != "tableware" and wanted.form != "container":
            raise _unsupported(
                f'I see no opening in "{wanted.text}". I can put things on it or next to it.'
            )
        return Relation.IN

    def _chore(self, chore: Chore) -> Order:
        places: list[Entity] = []
        for number, wanted in enumerate(chore.places):
            slot = (self._index, number, "target")
            found = self._match.targets("to" if chore.kind == "sort" else "on", wanted, slot)
            if chore.kind == "sort":
                found = [each for each in found if not each.is_solid] or found
            elif not wanted.has_noun:  # "The red one".
                found = [each for each in found if each.is_solid] or found
            places += self._chosen(wanted, found, slot)
        groups: list[list[Entity]] = []
        # A thing that is named for itself is not among "the cubes" as well.
        for number, wanted in sorted(enumerate(chore.things), key=lambda each: each[1].several):
            slot, taken = (self._index, number, "object"), [*places, *chain(*groups)]
            found = self._candidates(wanted, slot)
            if wanted.count == len(found):  # "The three cubes" include the one at the bottom.
                wanted = replace(wanted, count=0)
            found = [each for each in found if each not in taken]
            found = [each for each in found if each.is_solid] or found
            if not found and not wanted.several:
                raise _unsupported(f'"{wanted.text}" is named twice. Name different things.')
            groups.append(self._chosen(wanted, found, slot))
        numbers = sorted(range(len(groups)), key=lambda number: chore.things[number].several)
        groups = [groups[numbers.index(number)] for number in range(len(groups))]
        things = [each for group in groups for each in group]
        ids = tuple(each.id for each in things)
        if chore.kind == "swap":
            if len(things) != 2:
                raise _unsupported(f"That makes {len(things)} things, and a swap takes two.")
            return self._order(arrangements.swapping(things[0], things[1], self._scene), ids)
        if chore.kind == "unstack":
            stacked = {e for each in things for e in (each, *covers_of(each, self._scene))}
            upper = [e for e in self._scene.entities if e in stacked and carrier_of(e, self._scene)]
            moves = map(arrangements.aside, arrangements.top_first(upper, self._scene))
            return self._order(list(moves), ids, in_any_order=True)
        if chore.kind == "sort":
            return self._order(self._sorting(chore, things, places), ids, in_any_order=True)
        return self._stacks(chore, groups, next(iter(places), None))

    def _stacks(self, chore: Chore, groups: list[list[Entity]], base: Entity | None) -> Order:
        things = [each for group in groups for each in group]
        if chore.by:
            if base:
                raise _unsupported("Several stacks cannot stand on one thing. Leave that out.")
            classes = sorting.classify(things, chore.by, self._read).values()
            return self._towers(
                [arrangements.steadiest_order(c, None, self._scene) for c in classes]
            )
        if len(things) + bool(base) < 2:
            raise _unsupported("A stack takes two things or more, and I see only one.")
        if chore.order in ("size", "inverted"):
            layers = arrangements.by_size(things)[:: -1 if chore.order == "inverted" else 1]
        else:
            layers = []
            for group in groups:
                below = layers[-1] if layers else base
                layers += arrangements.steadiest_order(group, below, self._scene)
            if len(groups) > 1 and not chore.order:
                layers.sort(key=lambda each: solid_of(each) == "ball")
        return self._towers([layers], base)

    def _towers(self, towers: Sequence[Sequence[Entity]], base: Entity | None = None) -> Order:
        moves: list[Move] = []
        proof, tops = None, []
        for tower in towers:
            layers = [base, *tower] if base else list(tower)
            if ball := next((each for each in layers[:-1] if solid_of(each) == "ball"), None):
                raise _unsupported(
                    f'Nothing would stay on "{self._name(ball)}". Only the top can be a ball.'
                )
            moves += arrangements.stacking(layers, self._scene)
            tops += [each.id for each in layers[-1:]]
            if len(layers) > 1:
                proof = self._place(arrangements.upon(layers[-1], layers[-2]))
        return Order([self._place(each) for each in moves], tuple(tops), proof)

    def _sorting(self, chore: Chore, things: list[Entity], named: list[Entity]) -> list[Move]:
        places = named or [
            each for each in self._scene.entities if not each.is_solid and not chore.in_groups
        ]
        # Containers come before cards of the same colour.
        places.sort(key=lambda each: each.is_flat)
        by = chore.by or sorting.infer_criterion(things, places, self._read)
        classes: Mapping[str, Sequence[Entity]] = sorting.classify(things, by, self._read)
        homes = sorting.assign(classes, places, by, self._scene, self._read, named=bool(named))
        # One card of a fitting colour among several classes is chance.
        on_cards = all(each.is_flat for each in homes.values())
        if not named and on_cards and len(homes) < min(2, len(classes)):
            return [
                m for each in classes.values() for m in arrangements.gathering(each, self._scene)
            ]
        moves = []
        for thing in arrangements.top_first(things, self._scene):
            name = next(name for name, members in classes.items() if thing in members)
            if name in homes:
                moves.append(arrangements.upon(thing, homes[name]))
            else:
                self._left_out.append(self._no_place(thing, f"no place for its {by}"))
        return moves

    def _no_place(self, thing: Entity, lack: str) -> str:
        return f'I see {lack}, so "{self._name(thing)}" stays where it is.'

    def _order(self, moves: list[Move], it: tuple[int, ...], in_any_order: bool = False) -> Order:
        def is_made(move: Move) -> bool:
            is_free = move.relation is Relation.ASIDE and move.spot_m is None
            return (is_free and move.thing.visible_fraction > 0) or (
                in_any_order and arrangements.is_made(move, self._scene)
            )

        steps = [self._place(each) for each in moves if not is_made(each)]
        proof = self._place(moves[0]) if moves else None
        return Order(steps, it, proof, in_any_order, self._left_out)

    def _name(self, entity: Entity) -> str:
        return self._match.name(self._phrases.get(entity.id), entity)

    def _step(self, task: Task, thing: Entity) -> Step:
        return Step(
            task=task, object_id=thing.id, object_px=thing.pixel, object_name=self._name(thing)
        )

    def _place(self, move: Move) -> Step:
        step = replace(
            self._step(Task.PLACE, move.thing), relation=move.relation, spot_m=move.spot_m
        )
        if (target := move.target) is None:
            return step
        return replace(
            step, target_id=target.id, target_px=target.pixel, target_name=self._name(target)
        )


def _goes_by_colour(wanted: Description) -> bool:
    return wanted.matching or any(each.link == "coloured_like" for each in wanted.anchors)


def _common_small_base(moves: Sequence[Move]) -> Entity | None:
    """The raised thing on which they are all to go, if they fit there only one upon another."""
    if len(moves) < 2 or {(m.relation, m.target) for m in moves} != {
        (Relation.ON, moves[0].target)
    }:
        return None
    base, widest_m = moves[0].target, max(float(each.thing.size_m[:2].max()) for each in moves)
    is_small = base and base.is_solid and base.size_m[:2].max() < 2.5 * widest_m
    return base if is_small else None


def _unsupported(message: str) -> EdgeVlaError:
    return EdgeVlaError(ErrorCode.UNSUPPORTED, message)
