"""Decides which of a phrase's matches a command takes, within its quantity and the prohibitions."""

from collections.abc import Sequence
from dataclasses import replace

from edge_vla_common.types.description import Description
from edge_vla_common.types.plan import Task
from edge_vla_common.types.scene import Entity
from edge_vla_common.types.task import Prohibition, Reading
from edge_vla_reasoning.grounding.grounder import entities_with
from edge_vla_reasoning.grounding.phrasing import full_text, joined
from edge_vla_reasoning.grounding.progress import Slot, is_interchangeable
from edge_vla_reasoning.grounding.references import ReferenceResolver
from edge_vla_reasoning.refusals import cannot_lift_card, not_understood
from edge_vla_reasoning.task_planning.preferences import target_effort
from edge_vla_reasoning.task_planning.prohibitions import (
    SUPPORT_RELATIONS,
    Prohibitions,
    supports_of,
    violation,
)
from edge_vla_reasoning.task_planning.quantities import Chooser


def is_chosen_by_colour(wanted: Description) -> bool:
    """Whether the target is chosen by colour, and so may differ for each object."""
    by_colour = wanted.matching or any(e.relation == "coloured_like" for e in wanted.anchors)
    return by_colour and not wanted.each


class Selection:
    """Binds the current command's objects, and narrows down its targets."""

    def __init__(self, resolver: ReferenceResolver) -> None:
        self._resolver, self._scene = resolver, resolver.scene
        self._command = resolver.progress.command
        self._prohibitions = Prohibitions(resolver.progress.prohibitions, resolver.scene)

    def objects(self, reading: Reading, slot: Slot) -> list[Entity]:
        """The things that a reading moves, picks up or points at."""
        wanted, destination, resolver = reading.object, reading.target, self._resolver
        is_chosen = self._is_chosen(wanted)
        if is_chosen and resolver.is_bound(slot):
            found = entities_with(self._scene, resolver.progress.bindings[slot])
        else:
            found = self._candidates(wanted, slot)
        targets: list[Entity] = []
        if destination and not is_chosen_by_colour(destination):
            # Report a missing target before asking any question about the object.
            targets = self._targets(reading, destination, slot._replace(role="target"), found)
        is_each = bool(destination and destination.each and len(targets) > 1)
        if is_chosen:
            return Chooser(resolver).choose(
                wanted, slot, reading.relation, targets if is_each or len(targets) == 1 else ()
            )
        if is_each:
            raise not_understood(
                f'How many of "{wanted.text}" should go to each? Say it again, with the number.'
            )
        target = targets[0] if len(targets) == 1 and reading.relation != "place_of" else None
        found = [each for each in found if each is not target] or found
        found = self._allowed(wanted, found, slot, reading.relation, target)
        if target and reading.relation in SUPPORT_RELATIONS and 0 < wanted.count < len(found):
            # "The two cubes" are those that are not there yet, if there are two such.
            elsewhere = [each for each in found if target not in supports_of(each, self._scene)]
            found = elsewhere if len(elsewhere) == wanted.count else found
        return resolver.bind(wanted, found, slot)

    def members(
        self, wanted: Description, slot: Slot, taken: Sequence[Entity], later: Sequence[Description]
    ) -> list[Entity] | None:
        """The things for one phrase of an arrangement, or None if they are all ``taken``."""
        if is_interchangeable(wanted):
            siblings = [each for each in later if is_interchangeable(each)]
            return Chooser(self._resolver).choose(wanted, slot, besides=taken, siblings=siblings)
        found = self._candidates(wanted, slot)
        includes_taken = wanted.count == len(
            found
        )  # "The three cubes, the blue one at the bottom".
        found = [each for each in found if each not in taken]
        found = [each for each in found if each.is_solid] or found
        if not found and not wanted.several:
            return None
        wanted = replace(wanted, count=len(found)) if includes_taken else wanted
        return self._resolver.bind(wanted, self._allowed(wanted, found, slot), slot)

    def places(self, wanted: Description, found: list[Entity], things: Description) -> list[Entity]:
        """Those matches for an arrangement's place that its things may be put on."""
        if len(found) < 2:
            return found
        moved = self._resolver.matches(things, to_lift=True, or_none=True)
        return self._best_targets(
            wanted, found, "to", [e for e in moved if e not in found] or moved
        )

    def forbidden_places(self, things: Sequence[Entity]) -> list[Entity]:
        """The entities on or in which none of the things may be put."""
        self._confirm_if_a_place_is_missing([e for e in self._scene.entities if e.is_hollow])
        against = self._prohibitions.against_placing
        return [e for e in self._scene.entities if all(against(each, "to", e) for each in things)]

    def _confirm_if_a_place_is_missing(
        self, chosen: Sequence[Entity], excluded: Sequence[Description] = ()
    ) -> None:
        """Ask before using places that the robot chose, if one that is ruled out is not found.

        The words may have been misread, or the place not recognised, so it could be one of these.
        """
        scene, recogniser = self._scene, self._resolver.recogniser
        missing = self._prohibitions.missing_places() + [
            each
            for each in excluded
            if (each.has_noun or not each.rankings)
            and not self._resolver.grounder.select(each, scene.entities, as_container=True)
        ]
        if missing and chosen:
            names = joined([f"the {recogniser.label(each)}" for each in chosen])
            recogniser.consent.require(
                [("target", each.id) for each in chosen],
                f'You ruled out "{full_text(missing[0])}", but I find no such place. '
                f"May I use {names}?",
            )

    def _is_chosen(self, wanted: Description) -> bool:
        return is_interchangeable(wanted) or (self._command.tops_up and bool(wanted.count))

    def _candidates(self, wanted: Description, slot: Slot) -> list[Entity]:
        to_lift = self._command.task is not Task.POINT
        if self._is_chosen(wanted):
            # A kit may hold all that it needs, though none is left where the words say to get it.
            or_none = self._command.tops_up and wanted.depends_on_place
            found = self._resolver.matches(wanted, to_lift=to_lift, or_none=or_none)
        else:
            found = self._resolver.candidates(wanted, slot, to_lift=to_lift)
        if to_lift and found and all(entity.is_flat for entity in found):
            raise cannot_lift_card(wanted.text)
        return found

    def _allowed(
        self,
        wanted: Description,
        found: list[Entity],
        slot: Slot,
        relation: str = "",
        target: Entity | None = None,
    ) -> list[Entity]:
        """The matches that no prohibition rules out. Refuses if too few remain."""
        bans = self._prohibitions
        if self._command.task is Task.POINT or not bans.bans:
            return found

        def against(thing: Entity) -> Prohibition | None:
            if not wanted.several:
                return bans.protecting(thing)
            placing = bans.against_placing(thing, relation, target)
            return bans.against_including(thing, wanted) or placing

        allowed = [each for each in found if not against(each)]
        needed = min(len(found), 1 if self._resolver.is_bound(slot) else wanted.count or 1)
        if len(allowed) < needed:
            thing = next(each for each in found if each not in allowed)
            label, prohibition = self._resolver.recogniser.label(thing, plain=True), against(thing)
            assert prohibition
            there = "" if bans.against_including(thing, wanted) else " there"
            raise violation(prohibition, f'move "{label}"{there}')
        return allowed

    def _targets(
        self, reading: Reading, wanted: Description, slot: Slot, things: Sequence[Entity]
    ) -> list[Entity]:
        """The candidates for a reading's target. The slot is narrowed down to them."""
        resolver = self._resolver
        found = resolver.target_candidates(reading.relation, wanted, slot)
        if reading.relation == "place_of" or (
            reading.relation == "between" and not reading.second_target
        ):
            return found
        if wanted.several and is_interchangeable(wanted) and not wanted.each:
            raise not_understood(f'I cannot tell what goes to which of "{wanted.text}".')
        if resolver.is_bound(slot):
            return resolver.pin(slot, [e.id for e in found]) if wanted.each else found
        if len(things) == 1:
            found = [each for each in found if each is not things[0]] or found
        if wanted.is_rest:  # "The other bin" is not the one that the things are in.
            holders = {e for each in things for e in supports_of(each, self._scene)}
            found = [each for each in found if each not in holders] or found
        found = self._best_targets(wanted, found, reading.relation, things)
        if wanted.any_will_do or wanted.each:
            self._confirm_if_a_place_is_missing(found, wanted.excluded)
        if wanted.each:
            found = resolver.bind(replace(wanted, several=True), found, slot)
            return resolver.pin(slot, [each.id for each in found])
        resolver.narrow(slot, found)
        if self._command.tops_up:  # What the target holds decides how many are needed.
            return [resolver.bind_one(wanted, found, slot)]
        return found

    def _best_targets(
        self, wanted: Description, found: list[Entity], relation: str, things: Sequence[Entity]
    ) -> list[Entity]:
        """The targets that are not forbidden, or the best of them if any will do."""
        bans = self._prohibitions
        if len(found) < 2 or not things:
            return found
        is_forbidden = {
            t: [bool(bans.against_placing(e, relation, t)) for e in things] for t in found
        }
        found = [each for each in found if not all(is_forbidden[each])] or found
        if wanted.each or wanted.several:
            return found
        found = [
            each for each in found if not bans.is_near_forbidden_place(things[0], each)
        ] or found
        if not wanted.any_will_do:
            return found
        progress = self._resolver.progress
        later = (e for command in progress.commands[progress.index + 1 :] for e in command.things)
        needed = {
            each
            for phrase in later
            if not phrase.depends_on_place
            for each in self._resolver.grounder.select(phrase, self._scene.entities)
        }
        needed.update(things, entities_with(self._scene, progress.background.rejected))

        def cost(target: Entity) -> tuple[int, bool, float]:
            effort = target_effort(target, things[0], self._scene)
            return sum(is_forbidden[target]), target in needed, effort

        return [min(found, key=cost)]
