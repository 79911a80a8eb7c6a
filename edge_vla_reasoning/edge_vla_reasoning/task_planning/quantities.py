"""Chooses among interchangeable things: "a red cube", "two", "half", "one in each bin".

The things of all the instruction's lines are assigned together, so that "two cubes" does not use up
what "a red cube" needs later, and so that a shortage is known before anything moves.
"""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from math import dist

import numpy as np
from scipy.optimize import linear_sum_assignment

from edge_vla_common.errors import EdgeVlaError, ErrorCode
from edge_vla_common.scene_analysis.stacking import entities_on
from edge_vla_common.types.description import Description
from edge_vla_common.types.plan import Relation, Task
from edge_vla_common.types.scene import Entity
from edge_vla_common.types.task import Command, Prohibition
from edge_vla_reasoning.grounding.grounder import entities_with
from edge_vla_reasoning.grounding.phrasing import full_text, joined
from edge_vla_reasoning.grounding.progress import Slot, is_interchangeable
from edge_vla_reasoning.grounding.references import ReferenceResolver
from edge_vla_reasoning.refusals import not_understood
from edge_vla_reasoning.task_planning.preferences import Traits, effort, mismatch, traits_of
from edge_vla_reasoning.task_planning.prohibitions import (
    SUPPORT_RELATIONS,
    Prohibitions,
    supports_of,
    violation,
)

_OFF_SUPPORT = ("aside", "table")
_MAX_SHIFT_M = 0.03  # A thing that has moved less is still where it was.
# Costs, on the scale of `preferences.effort`.
_NAMED_LATER = 12.0
_ALREADY_IN_KIT = -1e3
_IMPOSSIBLE = 1e6


@dataclass(frozen=True, eq=False)
class _Demand:
    """What one line of the instruction needs for one target."""

    command: Command
    wanted: Description
    matches: Sequence[Entity]
    relation: str = ""
    target: Entity | None = None
    count: int = 0


def quantity(wanted: Description, total: int) -> int:
    """How many of ``total`` matches the phrase means. Asks if that is no whole number above 0."""
    number = wanted.share * total if wanted.share else total - wanted.all_but
    if not (wanted.share or wanted.all_but):
        return wanted.count or 1
    if number != int(number) or number < 1:
        raise EdgeVlaError(
            ErrorCode.NOT_UNDERSTOOD,
            f'I count {total} for "{wanted.text}", which makes {max(float(number), 0):.3g} to '
            "take. How many should it be? Say it again with the number.",
        )
    return int(number)


def _or_none(targets: Sequence[Entity]) -> Sequence[Entity | None]:
    return targets or (None,)


class Chooser:
    """Chooses the things for the current command, and binds them to its slots."""

    def __init__(self, resolver: ReferenceResolver) -> None:
        self._resolver, self._scene = resolver, resolver.scene
        self._recogniser, self._progress = resolver.recogniser, resolver.progress
        self._prohibitions = Prohibitions(self._progress.prohibitions, self._scene)

    def choose(
        self,
        wanted: Description,
        slot: Slot,
        relation: str = "",
        targets: Sequence[Entity] = (),
        *,
        besides: Sequence[Entity] = (),
        siblings: Sequence[Description] = (),
    ) -> list[Entity]:
        """Choose the phrase's quantity for each target, and return those that are in the scene.

        An earlier choice is kept, except for things that have gone or that the arm could not move.
        ``besides`` must not be chosen, and ``siblings`` are the command's phrases yet to be chosen.
        """
        progress, resolver = self._progress, self._resolver
        issued = {step.object_id for step in progress.taken}
        bound = progress.bindings.get(slot, ())
        if progress.command.task is Task.PLACE and progress.failed.intersection(bound):
            self._require_no_strays(progress.failed.intersection(bound), relation, targets)
        ruled_out = progress.failed | progress.background.rejected
        kept = [i for i in bound if i in issued or (self._scene.find(i) and i not in ruled_out)]
        if bound and len(kept) == len(bound):
            return resolver.pin(slot, kept)
        unavailable = {*besides, *targets, *entities_with(self._scene, kept)}
        matches = [e for e in self._matches(wanted, targets) if e not in unavailable]
        own = []
        for target in _or_none(targets):
            demand = _Demand(progress.command, wanted, matches, relation, target)
            lost = [i for i in bound if i not in kept and self._goes_to(i, slot, target, targets)]
            count = len(lost) if bound else self._quantity(demand, max(len(targets), 1))
            own.append(replace(demand, count=count))
        later, named_later = self._later_demands(relation, siblings)
        later = [replace(d, matches=[e for e in d.matches if e not in unavailable]) for d in later]
        assigned = self._assign(own, later, named_later, entities_with(self._scene, kept))
        chosen = {thing: demand for thing, demand in assigned.items() if demand in own}
        for thing, demand in chosen.items():
            if demand.target:
                resolver.pin(slot._replace(role=f"target of {thing.id}"), [demand.target.id])
        if progress.command.tops_up and not bound:
            self._offer_to_remove_surplus(own, slot, [e for e in matches if e not in assigned])
        return resolver.pin(slot, [*kept, *(each.id for each in chosen)])

    def _matches(self, wanted: Description, targets: Sequence[Entity]) -> list[Entity]:
        present: list[Entity] = []
        if self._progress.command.tops_up and wanted.depends_on_place and not wanted.pronoun:
            # "From the tray" says where to get them, and not which of a kit's contents count.
            found = self._select(replace(wanted, anchors=(), regions=()))
            present = [e for e in found if set(targets) & set(supports_of(e, self._scene))]
        to_lift = self._progress.command.task is not Task.POINT
        found = present + self._resolver.matches(wanted, to_lift=to_lift, or_none=bool(present))
        return list(dict.fromkeys(found))

    def _select(self, wanted: Description) -> list[Entity]:
        """A later phrase's matches. Any fault in it is reported when its own command is planned."""
        with suppress(EdgeVlaError):
            if not wanted.pronoun:
                to_lift = is_interchangeable(wanted)
                found = self._resolver.grounder.select(
                    wanted, self._scene.entities, to_lift=to_lift
                )
                return [e for e in found if e.id not in self._progress.background.rejected]
        return []

    def _goes_to(self, id_: int, slot: Slot, target: Entity | None, of: Sequence[Entity]) -> bool:
        bound = self._progress.bindings.get(slot._replace(role=f"target of {id_}"))
        return len(of) < 2 or (target is not None and bound == (target.id,))

    def _require_no_strays(
        self, failed_ids: Collection[int], relation: str, targets: Sequence[Entity]
    ) -> None:
        """Refuse to take another thing if one that failed may have reached its place after all."""
        progress, initial = self._progress, self._progress.history.initial_scene
        if relation in SUPPORT_RELATIONS and targets:
            placed = {step.object_id for step in (*progress.history.steps, *progress.taken)}
            suspects = [
                e for t in targets for e in entities_on(t, self._scene) if e.id not in placed
            ]
        else:
            suspects = entities_with(self._scene, failed_ids)
        for each in suspects:
            before = initial.find(each.id) if each.id in progress.examined else None
            if before is None or dist(before.center_m, each.center_m) > _MAX_SHIFT_M:
                raise EdgeVlaError(ErrorCode.NOT_VERIFIED, "I have lost count of what is there.")

    def _quantity(self, demand: _Demand, target_count: int) -> int:
        wanted, progress = demand.wanted, self._progress
        # A protected thing is one of "the cubes", although it is not taken.
        counted = {e.id for e in demand.matches if not self._obstacle(e, demand)}
        shared_out = {
            each
            for slot, earlier, ids in progress.phrases_bound()
            if earlier.share and slot.command < progress.index
            for each in ids
        }
        if wanted.share and shared_out:  # "Half here and half there" are halves of the same whole.
            if wanted.is_rest:
                raise not_understood(f'I cannot tell how many "{wanted.text}" is.')
            counted |= shared_out & {e.id for e in self._select(wanted)}
        if target_count > 1 and wanted.all_but:
            raise not_understood(f'I cannot tell how many of "{wanted.text}" go to each target.')
        return quantity(wanted, len(counted))

    def _later_demands(
        self, relation: str, siblings: Sequence[Description]
    ) -> tuple[list[_Demand], set[Entity]]:
        """What later lines are sure to need, and the other entities that they name."""
        progress = self._progress
        demands = [
            _Demand(progress.command, each, self._select(each), count=each.count or 1)
            for each in siblings
        ]
        named: set[Entity] = set()
        # A command that takes things out, or moves a set, changes what is there for later ones.
        is_certain = progress.command.task is Task.PLACE and relation not in _OFF_SUPPORT
        is_same_clause = True
        for command in progress.commands[progress.index + 1 :]:
            is_same_clause &= command.is_joined
            lines = list(self._lines(command, is_same_clause))
            is_certain &= bool(lines)
            demands += lines if is_certain else []
            targets = [each.target for each in command.readings if each.target]
            for wanted in (*command.things, *targets):
                found = self._select(wanted)
                if not is_interchangeable(wanted) and (wanted.several or len(found) == 1):
                    named.update(found)
        return [each for each in demands if each.matches], named

    def _lines(self, command: Command, is_same_clause: bool) -> Iterator[_Demand]:
        """A later command's demands, if it is a line of a list whose needs can be known now."""
        if command.task is not Task.PLACE or len(command.readings) != 1:
            return
        (reading,) = command.readings
        wanted, destination = reading.object, reading.target
        is_movable = wanted.depends_on_place and not is_same_clause
        if is_movable or wanted.share or wanted.all_but or reading.relation in _OFF_SUPPORT:
            return
        matches = self._select(wanted)
        if not is_interchangeable(wanted):
            if is_same_clause and len(matches) == 1:
                yield _Demand(command, wanted, matches, count=1)
            return
        targets = self._select(destination) if destination else []
        if not (len(targets) == 1 or (destination and destination.each)):
            targets = []
        if command.tops_up and (not targets or wanted.depends_on_place):
            return
        if matches:  # Each target is left out if it is forbidden for all of them.
            forbids = self._prohibitions.against_placing
            targets = [
                t for t in targets if not all(forbids(e, reading.relation, t) for e in matches)
            ]
        for target in _or_none(targets):
            yield _Demand(command, wanted, matches, reading.relation, target, wanted.count or 1)

    def _is_at(self, entity: Entity, demand: _Demand) -> bool:
        return demand.relation in SUPPORT_RELATIONS and demand.target in supports_of(
            entity, self._scene
        )

    def _obstacle(self, entity: Entity, demand: _Demand) -> str:
        """Why the entity is not to be had for the demand, as the end of a sentence, or ""."""
        wanted, command, progress = demand.wanted, demand.command, self._progress
        if not is_interchangeable(wanted) and not command.tops_up:
            return ""
        if entity.id in progress.failed:
            return "could not be moved"
        supports = supports_of(entity, self._scene)
        names_source = bool(wanted.pronoun or wanted.anchors or wanted.regions)
        placed = {
            step.object_id
            for step in progress.history.steps
            if step.task is Task.PLACE and step.relation is not Relation.ASIDE
        }
        if entity.id in placed and command.task is Task.PLACE:
            is_taken_back = wanted.pronoun or demand.relation in _OFF_SUPPORT
            if command.is_joined or not (is_taken_back or (names_source and supports)):
                return "needed for an earlier line"
        if self._is_at(entity, demand):
            return "" if command.tops_up else "there already"
        if any(each.id == entity.id for each in progress.background.delivered):
            return "delivered already"
        if demand.relation in _OFF_SUPPORT:
            is_elsewhere = self._scene.surface_of(entity) is not self._scene.surfaces[0]
            return "" if supports or is_elsewhere else "on the bare table already"
        if command.task is Task.PLACE and not names_source and any(e.is_hollow for e in supports):
            return 'in a container, from which I take only if you say "from" and its name'
        was_handled = entity.id in {*progress.background.recent, *progress.background.kinds}
        if command.task is Task.PLACE and not names_source and was_handled and supports:
            return "where an earlier instruction had it put"
        if demand.target and (each_of := command.readings[0].target) and each_of.matching:
            colour_of = self._recogniser.main_colour
            return "" if colour_of(entity) == colour_of(demand.target) else "of another colour"
        return ""

    def _prohibition(self, entity: Entity, demand: _Demand) -> Prohibition | None:
        bans = self._prohibitions
        if demand.command.task is Task.POINT or self._is_at(entity, demand):
            return None
        return (
            bans.against_including(entity, demand.wanted)
            or bans.against_uncovering(entity)
            or bans.against_placing(entity, demand.relation, demand.target)
        )

    def _assign(
        self,
        own: Sequence[_Demand],
        later: Sequence[_Demand],
        named_later: set[Entity],
        kept: Sequence[Entity],
    ) -> dict[Entity, _Demand]:
        """The cheapest assignment that meets every demand, or else the error for the shortage."""
        demands = [*own, *later]
        usable = {
            d: [e for e in d.matches if not (self._obstacle(e, d) or self._prohibition(e, d))]
            for d in demands
        }
        things = list(dict.fromkeys(e for each in usable.values() for e in each))
        rows = [d for d in demands for _ in range(min(d.count, len(usable[d]) + 1))]
        # Spare columns let every row be assigned, so that the unmet ones can be told by their cost.
        costs = np.full((len(rows), len(things) + len(rows)), _IMPOSSIBLE)
        efforts = {e: effort(e, self._scene, self._progress.background) for e in things}
        for row, demand in enumerate(rows):
            for each in usable[demand]:
                cost = efforts[each] + _NAMED_LATER * (each in named_later) if demand in own else 0
                is_in_kit = self._is_at(each, demand)
                costs[row, things.index(each)] = _ALREADY_IN_KIT if is_in_kit else cost
        is_own = np.array([each in own for each in rows])
        options = []
        for mismatches in self._mismatches(things, own, kept):
            total = costs + np.outer(is_own, np.pad(mismatches, (0, len(rows))))
            columns = linear_sum_assignment(total)[1]
            options.append((total[np.arange(len(rows)), columns].sum(), list(columns)))
        columns = min(options)[1]
        is_met = costs[np.arange(len(rows)), columns] < _IMPOSSIBLE
        assigned = {things[c]: d for d, c, met in zip(rows, columns, is_met, strict=True) if met}
        if unmet := [demand for demand, met in zip(rows, is_met, strict=True) if not met]:
            raise self._shortage(unmet, usable, assigned)
        return dict(sorted(assigned.items(), key=lambda each: efforts[each[0]]))

    def _mismatches(
        self, things: Sequence[Entity], own: Sequence[_Demand], kept: Sequence[Entity]
    ) -> list[list[float]]:
        """For each look that the chosen things could share, how far each thing is from it."""
        matches = own[0].matches
        delivered = {each.id for each in self._progress.background.delivered}
        earlier = [*kept, *(each for each in matches if each.id in delivered)]
        if not (things and (earlier or sum(each.count for each in own) > 1)):
            return [[0.0] * len(things)]
        traits: dict[Entity, Traits] = {
            each: traits_of(each, self._recogniser) for each in (*things, *earlier)
        }
        return [[mismatch(traits[e], traits[model]) for e in things] for model in earlier or things]

    def _shortage(
        self,
        unmet: Sequence[_Demand],
        usable: dict[_Demand, list[Entity]],
        assigned: dict[Entity, _Demand],
    ) -> EdgeVlaError:
        """The error that says, for each group of lines that compete, what it needs and has."""
        sentences: list[str] = []
        reported: set[_Demand] = set()
        for first in unmet:
            if first in reported:
                continue
            group = [first]
            for demand in group:  # The list grows during the loop.
                rivals = [assigned[each] for each in usable[demand]]
                rivals += [each for each in unmet if each.wanted == demand.wanted]
                group += [each for each in dict.fromkeys(rivals) if each not in group]
            reported.update(group)
            group = [each for each in usable if each in group]  # In the user's order.
            available = {each for demand in group for each in usable[demand]}
            needed = sum(each.count for each in group)
            others = {e: d for d in group for e in d.matches if e not in available}
            obstacles = {e: self._obstacle(e, d) for e, d in others.items()}
            forbidden = [each for each in others if not obstacles[each]]
            if len(available) + len(forbidden) >= needed and forbidden:
                prohibition = self._prohibition(forbidden[0], others[forbidden[0]])
                assert prohibition
                label = self._recogniser.label(forbidden[0], plain=True)
                return violation(prohibition, f'use "{label}"')
            names = joined(list(dict.fromkeys(f'"{full_text(each.wanted)}"' for each in group)))
            there_are = f"only {len(available)}" if available else "none"
            sentences.append(f"I need {needed} for {names}, but see {there_are} to take.")
            reasons = Counter(each or "ruled out by what you said" for each in obstacles.values())
            for reason, count in reasons.items():
                verb = "" if reason.startswith("could") else "is " if count == 1 else "are "
                sentences.append(f"{count}{' more' * bool(available)} {verb}{reason}.")
        return EdgeVlaError(ErrorCode.NOT_FOUND, " ".join(sentences))

    def _offer_to_remove_surplus(
        self, demands: Sequence[_Demand], slot: Slot, unassigned: Sequence[Entity]
    ) -> None:
        """Ask before taking out what a kit holds beyond its count."""
        surplus = [
            each
            for each in unassigned
            if any(self._is_at(each, d) and not self._obstacle(each, d) for d in demands)
        ]
        if surplus:
            self._recogniser.consent.require(
                [("surplus", each.id) for each in surplus],
                f'That place holds {len(surplus)} too many for "{demands[0].wanted.text}". '
                f"Should I take {'them' if len(surplus) > 1 else 'it'} out?",
            )
            self._resolver.pin(slot._replace(role="surplus"), [each.id for each in surplus])
