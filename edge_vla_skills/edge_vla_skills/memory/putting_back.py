"""The steps that take things back to where they are remembered to have been."""

from collections.abc import Callable, Collection

import numpy as np
from shapely.geometry import Point

from edge_vla_agent.executive.models import Models
from edge_vla_agent.executive.wording import quoted
from edge_vla_common.cancellation import CancelToken
from edge_vla_common.errors import EdgeVlaError, ErrorCode
from edge_vla_common.types.motion import ArmState
from edge_vla_common.types.plan import Relation, Step, Task
from edge_vla_common.types.scene import NO_ENTITY, Entity, EntityKind, Scene
from edge_vla_skills.memory.observations import SAME_PLACE_M, Observation
from edge_vla_skills.memory.operations import Move
from edge_vla_skills.memory.phrases import put_back_arguments
from edge_vla_skills.memory.recognition import Recogniser
from edge_vla_skills.memory.writer import MemoryWriter

_LEVEL_M = 0.012
_TOUCH_M = 0.003
_MOST_STAYS = 50


class WayBack:
    """Works over one fresh look, in which what the hand holds is an entity out of view."""

    def __init__(
        self, keeper: MemoryWriter, models: Models, scene: Scene, arm: ArmState, cancel: CancelToken
    ) -> None:
        self._scene, self._models, self._cancel = scene, models, cancel
        self._held = scene.find(arm.held_id) if arm.holding else None
        self._stays = keeper.settled_with(scene, self._held.id if self._held else NO_ENTITY)
        store = keeper.settled()
        self._seen, self._moves = store.observations, store.operations
        self._recogniser = Recogniser(store, models, cancel)

    def steps(self, thing: str | int | None = None, everything: bool = False) -> list[Step]:
        """For a thing by description or id, or the one last moved, or all of the last task."""
        if thing is not None:
            entity = self._the_one(thing)
            name = thing if isinstance(thing, str) else f"thing {thing}"
            return [self._step(entity, name, self._earlier_place(entity, name), {entity.id})]
        if (last := self._moves.last_move()) is None:
            raise _not_remembered("I do not remember moving anything.")
        if not everything:
            entity = self._moved_by(last)
            return [self._step(entity, _name(last), self._start_of(last), {entity.id})]
        # Each move is undone in turn, which also takes stacks down and swaps back.
        moves = self._moves.moves_of(last.trace_id)[::-1]
        entities: list[Entity] = []
        returned: dict[int | None, Entity] = {}
        for move in moves:
            is_moved_again = move.to_id in returned
            entities.append(returned.pop(move.to_id) if is_moved_again else self._moved_by(move))
            returned[move.from_id] = entities[-1]
        ids = {each.id for each in entities}
        return [
            self._step(entity, _name(move), self._stay(move.from_id), ids)
            for move, entity in zip(moves, entities, strict=True)
        ]

    def _the_one(self, thing: str | int) -> Entity:
        if isinstance(thing, int):
            found = [each for each in self._scene.entities if each.id == thing]
        else:
            answer = self._models.find(thing, self._scene, self._cancel)
            found = [self._scene.entity(each.entity_id) for each in answer.namings]
        if not found:
            raise EdgeVlaError(ErrorCode.NOT_FOUND, f"I cannot see {quoted(str(thing))}.")
        liftable = [each for each in found if not each.is_flat]
        if not liftable:
            raise EdgeVlaError(
                ErrorCode.NOT_GRASPABLE, f"{quoted(str(thing))} is flat, and cannot be lifted."
            )
        # Of several, only one that the arm has moved has a "back".
        meant = [each for each in liftable if self._move_of(each)] or liftable
        if len(meant) > 1:
            pixels = " and ".join(str(list(each.pixel)) for each in meant[:4])
            raise EdgeVlaError(
                ErrorCode.AMBIGUOUS,
                f"{len(meant)} things fit {quoted(str(thing))}, at pixels {pixels}. "
                "Ask again, and say more about the one to put back.",
            )
        return meant[0]

    def _move_of(self, entity: Entity) -> Move | None:
        """The one that brought it to where it is."""
        if entity is not self._held:
            return self._moves.move_to(self._stays.get(entity.id, 0))
        last = self._moves.last_move()
        return last if last and last.to_id is None else None

    def _moved_by(self, move: Move) -> Entity:
        for entity in self._scene.entities:
            if self._move_of(entity) == move:
                return entity
        # Someone has shifted it since, or the arm's work was cut short.
        self._recogniser.identify_pending()
        looks = self._looks_of(self._stay(move.to_id or move.from_id))
        alike = [key for key, stay in self._stays.items() if self._stay(stay).thing_id in looks]
        if len(alike) != 1:
            raise EdgeVlaError(
                ErrorCode.NOT_FOUND,
                f"{quoted(_name(move))} is no longer where I left it, and I cannot tell where "
                "it is now. Name the thing to put back.",
            )
        return self._scene.entity(alike[0])

    def _start_of(self, move: Move) -> Observation:
        """Where the thing was before the task, which may have moved it more than once."""
        for earlier in self._moves.moves_of(move.trace_id)[::-1]:
            if earlier.to_id == move.from_id:
                move = earlier
        return self._stay(move.from_id)

    def _earlier_place(self, entity: Entity, name: str) -> Observation:
        if move := self._move_of(entity):
            return self._start_of(move)
        self._recogniser.identify_pending()
        now = self._seen.get(self._stays.get(entity.id))
        earlier = [
            each
            for thing_id in (self._looks_of(now) if now else ())
            for each in self._seen.of_thing(thing_id, _MOST_STAYS)
            if now
            and each.last_seen_s < now.first_seen_s
            and np.linalg.norm(each.center_m - now.center_m) > SAME_PLACE_M
        ]
        if not earlier:
            raise _not_remembered(f"I do not remember {quoted(name)} anywhere else.")
        return max(earlier, key=lambda each: each.last_seen_s)

    def _looks_of(self, observation: Observation) -> set[int]:
        similar_things = [observation, *self._recogniser.similar_things(observation)]
        return {each.thing_id for each in similar_things if each.thing_id}

    def _stay(self, observation_id: int) -> Observation:
        if observation := self._seen.get(observation_id):
            return observation
        raise _not_remembered("I have just forgotten where that was.")

    def _step(self, entity: Entity, name: str, place: Observation, moved: Collection[int]) -> Step:
        self._require_as_it_was(name, place, moved)
        x, y = self._scene.camera.project(place.center_m)
        return Step(
            task=Task.PLACE,
            object_id=entity.id,
            object_px=entity.pixel,
            object_name=name,
            relation=Relation.AT_PLACE_OF,
            target_id=entity.id,
            target_px=(round(x), round(y)),
            target_name=name,
            spot_m=(float(place.center_m[0]), float(place.center_m[1])),
        )

    def _require_as_it_was(self, name: str, place: Observation, moved: Collection[int]) -> None:
        """Control sets a thing down on whatever is at a spot, which would not be "back"."""
        was = self._seen.entity(place)
        room, centre = was.outline.buffer(-_TOUCH_M), Point(was.center_m[:2])
        solids = [each for each in self._scene.entities if each.is_solid]
        staying = [each for each in solids if each.id not in moved]
        for other in staying:
            if other.top_z_m > was.bottom_z_m + _LEVEL_M and other.outline.intersects(room):
                raise EdgeVlaError(
                    ErrorCode.NO_ROOM,
                    f"Another thing now stands where {quoted(name)} was, at pixel "
                    f"{list(other.pixel)}. Have it moved first.",
                )
        support = self._seen.get(place.support_id)
        if support is None or support.kind is EntityKind.CARD:
            return
        there = [each for each in self._scene.entities if each.outline.contains(centre)]
        is_restored = len(moved) > 1 and self._moves.move_from(support.id)
        if not is_restored and not any(
            each.kind is support.kind and each.id not in moved for each in there
        ):
            raise _not_remembered(f"What {quoted(name)} lay on or in is no longer there.")


def steps_back(
    keeper: Callable[[], MemoryWriter],
    models: Models,
    instruction: str,
    scene: Scene,
    arm: Callable[[], ArmState],
    cancel: CancelToken,
) -> list[Step] | None:
    """The steps for an instruction such as "put it back", and None for any other."""
    if (arguments := put_back_arguments(instruction)) is None:
        return None
    return WayBack(keeper(), models, scene, arm(), cancel).steps(**arguments)


def _name(move: Move) -> str:
    return move.name or "what I moved"


def _not_remembered(message: str) -> EdgeVlaError:
    return EdgeVlaError(ErrorCode.NOT_FOUND, message)
