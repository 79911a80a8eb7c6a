"""The check that every plan passes before it leaves the reasoning node, whoever added its steps."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from itertools import chain

from edge_vla_common.errors import EdgeVlaError, ErrorCode
from edge_vla_common.scene_analysis.sliding import why_not_a_slide
from edge_vla_common.scene_analysis.stacking import entities_on
from edge_vla_common.scene_analysis.surfaces import words_for
from edge_vla_common.types.plan import Relation, Step, Task
from edge_vla_common.types.scene import Entity, Scene
from edge_vla_reasoning.grounding.phrasing import full_text
from edge_vla_reasoning.grounding.progress import GroundedProhibition, Mention
from edge_vla_reasoning.grounding.recogniser import Recogniser
from edge_vla_reasoning.refusals import cannot_hold_several, cannot_lift_card, unsupported
from edge_vla_reasoning.task_planning.arrangements import aside
from edge_vla_reasoning.task_planning.prediction import scene_after
from edge_vla_reasoning.task_planning.prohibitions import (
    SUPPORT_RELATIONS,
    spares_named_things,
    supports_of,
    violation,
)
from edge_vla_reasoning.task_planning.zones import keep_out

_UNCOVERS = "Something lies on the object, so I set that aside first."


class Validator:
    """Refuses a plan that the arm cannot carry out, or that breaks a prohibition."""

    def __init__(
        self,
        bans: Sequence[GroundedProhibition],
        named_ids: Collection[int],
        recogniser: Recogniser,
    ) -> None:
        """``named_ids`` are the entities that the commands name."""
        self._bans, self._named_ids, self._recogniser = bans, named_ids, recogniser

    def validated(self, steps: Sequence[Step], scene: Scene) -> tuple[Step, ...]:
        """The steps, each confined to the places that are allowed and told what it must not lift.

        Raises:
            EdgeVlaError: ``UNSUPPORTED`` or ``PROHIBITED``, or ``NOT_FOUND`` if a step may concern
                a thing that a prohibition names and that was not found.
        """
        for step in steps:
            if step.task is not Task.POINT and (e := scene.find(step.object_id)) and e.is_flat:
                raise cannot_lift_card(step.object_name)
        if any(step.push for step in steps):
            _require_slides(steps, scene)
        if any(step.task is Task.PICK for step in steps[:-1]):
            raise cannot_hold_several()
        allowed = self._within_prohibitions(steps, scene) if self._bans else steps
        if any(ban.prohibition.action == "push" for ban in self._bans):
            allowed = [replace(e, protected_ids=(*e.protected_ids, e.object_id)) for e in allowed]
        return tuple(allowed)

    def _within_prohibitions(self, steps: Sequence[Step], scene: Scene) -> Iterator[Step]:
        protected_ids = tuple(each.id for each in scene.entities if self._protections(each))
        placed: dict[int, Step] = {}
        for step in steps:
            if (thing := scene.find(step.object_id)) is None:
                yield replace(step, protected_ids=protected_ids)
                continue
            # The agent lifts whatever covers a step's object, and a container takes its contents.
            is_in_view = step.task is Task.POINT and thing.visible_fraction > 0
            covers = [] if is_in_view else entities_on(thing, scene)
            for each in covers if step.task is Task.POINT else (thing, *covers):
                for ban, mention in self._protections(each):
                    raise self._error(ban, mention, each, f'move "{self._label(each)}"')
            parts = [step]
            if thing.is_solid and any(map(self._zones_for, covers)):
                # The agent's own lifts know of no forbidden place, so these are planned here.
                lifts = [replace(aside(e).step(self._label), note=_UNCOVERS) for e in covers]
                redone = [placed[each.id] for each in reversed(covers) if each.id in placed]
                redone = [replace(each, resume_id="", fallback_id="") for each in redone]
                if redone and step.task is Task.PLACE:
                    redone[-1] = replace(redone[-1], resume_id=step.resume_id)
                    parts = [replace(step, resume_id=""), *redone]
                parts = [*lifts, *parts]
            for part in parts:
                allowed = self._at_allowed_place(part, scene) if part.relation else part
                scene = scene_after(allowed, scene)
                placed.pop(part.object_id, None)
                if part.relation not in (None, Relation.ASIDE):
                    placed[part.object_id] = part
                yield replace(allowed, protected_ids=protected_ids)

    def _protections(self, entity: Entity) -> list[tuple[GroundedProhibition, Mention | None]]:
        """The prohibitions that forbid, or may forbid, moving the entity."""
        return [
            (ban, ban.things)
            for ban in self._bans
            if ban.prohibition.action in ("move", "touch")
            and not (spares_named_things(ban) and entity.id in self._named_ids)
            and _may_mean(ban.things, entity)
        ]

    def _zones_for(self, thing: Entity) -> list[GroundedProhibition]:
        """The prohibitions that keep the thing out of an area, such as "not near the cup"."""
        return [
            ban
            for ban in self._bans
            if ban.prohibition.place
            and ban.prohibition.place.relation not in SUPPORT_RELATIONS
            and _may_mean(ban.things, thing)
        ]

    def _at_allowed_place(self, step: Step, scene: Scene) -> Step:
        after = scene_after(step, scene)
        thing = after.entity(step.object_id)
        for ban in self._bans:
            place, is_touch = ban.prohibition.place, ban.prohibition.action == "touch"
            is_onto = place and place.relation in SUPPORT_RELATIONS and _may_mean(ban.things, thing)
            barred = ban.landmarks[0] if is_onto else ban.things if is_touch else None
            if barred and thing.surface in barred.surfaces:
                where = words_for(after.surface_of(thing))
                raise violation(ban.prohibition, f'put "{step.object_name}" {where}')
        supports = supports_of(thing, after)
        for support in supports:
            on = "in" if support.is_hollow else "on"
            action = f'put "{step.object_name}" {on} "{self._label(support)}"'
            for ban, mention in self._protections(support) if support is supports[0] else ():
                if ban.prohibition.action == "touch" and not spares_named_things(ban):
                    raise self._error(ban, mention, support, action)
            for ban in self._bans:
                place = ban.prohibition.place
                if not (place and place.relation in SUPPORT_RELATIONS):
                    continue
                if _may_mean(ban.things, thing) and _may_mean(ban.landmarks[0], support):
                    if ban.things and not ban.things.includes(thing):
                        raise self._error(ban, ban.things, thing, action)
                    raise self._error(ban, ban.landmarks[0], support, action)
        zones = [
            (place, list(filter(ban.landmarks[0].includes, scene.entities)), list[Entity]())
            for ban in self._bans
            if (place := ban.prohibition.place)
            and place.relation in ("on", "in", "from")
            and _may_mean(ban.things, thing)
        ]
        for ban in self._zones_for(thing):
            assert ban.prohibition.place
            found = [list(filter(each.includes, scene.entities)) for each in ban.landmarks]
            for mention, landmarks in zip(ban.landmarks, found, strict=True):
                if not landmarks:
                    raise _not_found(ban, mention, "where that is")
            zones.append((ban.prohibition.place, found[0], [*chain(*found[1:])]))
        return keep_out(step, scene, zones) if zones else step

    def _error(
        self, ban: GroundedProhibition, mention: Mention | None, entity: Entity, action: str
    ) -> EdgeVlaError:
        if mention and not mention.includes(entity):
            return _not_found(ban, mention, f'whether it is "{self._label(entity)}"')
        return violation(ban.prohibition, action)

    def _label(self, entity: Entity) -> str:
        return self._recogniser.label(entity, plain=True)


def _require_slides(steps: Sequence[Step], scene: Scene) -> None:
    """Refuse a push that only lifting could carry out, before any step is taken."""
    for step in steps:
        if step.push and (obstacle := why_not_a_slide(step, scene)):
            raise unsupported(f'{obstacle} To have it lifted, say "put".')
        scene = scene_after(step, scene)


def _may_mean(mention: Mention | None, entity: Entity) -> bool:
    return mention is None or mention.includes(entity) or entity.id in mention.possible_ids


def _not_found(ban: GroundedProhibition, mention: Mention, doubt: str) -> EdgeVlaError:
    return EdgeVlaError(
        ErrorCode.NOT_FOUND,
        f'You said "{ban.prohibition.text}". I cannot find "{full_text(mention.wanted)}", so I '
        f"cannot tell {doubt}. Describe it another way.",
    )
