"""Plans the steps that put objects back where the memory last saw them before they moved."""

from collections.abc import Collection
from math import remainder, tau
from typing import NamedTuple

import numpy as np
from shapely.geometry import Point

from edge_vla_agent.skills import AgentServices, InstructionHandler, Robot
from edge_vla_agent.wording import quoted
from edge_vla_common.cancellation import CancelToken
from edge_vla_common.errors import EdgeVlaError, ErrorCode
from edge_vla_common.types.plan import Relation, Step, Task
from edge_vla_common.types.scene import Entity, EntityKind, Scene
from edge_vla_skills.memory.observations import SAME_PLACE_M, Observation
from edge_vla_skills.memory.operations import Filter, Move
from edge_vla_skills.memory.recognition import Recogniser
from edge_vla_skills.memory.reports import gap_sentence
from edge_vla_skills.memory.writer import MemoryWriter

_MIN_BLOCKING_HEIGHT_M = 0.012  # An object lower than this above a spot does not block the spot.
_OVERLAP_TOLERANCE_M = 0.003  # Outlines that overlap by less than this only touch.
_MAX_OBSERVATIONS = 50  # How many of an object's past observations are searched.


class _Origin(NamedTuple):
    """Where an object was, and how far the arm has been asked to turn it since."""

    place: Observation
    turn_rad: float = 0.0


class PutBackPlanner:
    """Plans in one fresh scene, which must include any held object as a hidden entity."""

    def __init__(
        self, agent: AgentServices, robot: Robot, scene: Scene, cancel: CancelToken
    ) -> None:
        self._scene, self._models, self._cancel = scene, agent.models, cancel
        arm = robot.arm_state()
        self._held = scene.find(arm.held_id) if arm.holding else None
        store, self._observation_ids = agent.shared(MemoryWriter).store_scene(scene, arm)
        self._observations, self._operations = store.observations, store.operations
        self._gap_s = store.gap_s()
        self._recogniser = Recogniser(store, agent.models, cancel)

    def steps(self, thing: str | int | None = None, everything: bool = False) -> list[Step]:
        """Plan to put back ``thing``, or the last moved object, or all that the last task moved."""
        if thing is not None:
            entity = self._resolve(thing)
            name = thing if isinstance(thing, str) else f"thing {thing}"
            return [self._step(entity, name, self._earlier_place(entity, name), {entity.id})]
        if (last_move := self._operations.last_move()) is None:
            self._require_no_gap_since(0.0)
            raise _not_remembered("I do not remember moving anything.")
        self._require_no_gap_since(last_move.picked_s)
        if not everything:
            entity = self._entity_moved_by(last_move)
            return [self._step(entity, _name(last_move), self._start_of(last_move), {entity.id})]
        task_operations = self._operations.find(Filter(trace_id=last_move.trace_id))
        self._require_no_gap_since(min(each.started_s for each in task_operations))
        # Undoing the moves in reverse order also takes stacks down and reverses swaps.
        moves = self._operations.moves_of(last_move.trace_id)[::-1]
        entities: list[Entity] = []
        # Keyed by the id of the observation that each entity is put back to.
        entity_by_origin: dict[int | None, Entity] = {}
        for move in moves:
            is_moved_again = move.to_id in entity_by_origin
            entities.append(
                entity_by_origin.pop(move.to_id) if is_moved_again else self._entity_moved_by(move)
            )
            entity_by_origin[move.from_id] = entities[-1]
        moved_ids = {each.id for each in entities}
        return [
            self._step(
                entity,
                _name(move),
                _Origin(self._observation(move.from_id), move.turn_rad),
                moved_ids,
            )
            for move, entity in zip(moves, entities, strict=True)
        ]

    def _require_no_gap_since(self, time_s: float) -> None:
        """Raise if the memory may lack moves that were made after ``time_s``."""
        if self._gap_s and self._gap_s >= time_s:
            raise _not_remembered(
                f"{gap_sentence(self._gap_s)} So I cannot tell what was moved last, or from where. "
                "Say what to put where."
            )

    def _resolve(self, thing: str | int) -> Entity:
        """The one liftable entity that an id or description means, or else raise."""
        if isinstance(thing, int):
            found = [each for each in self._scene.entities if each.id == thing]
        else:
            answer = self._models.find(thing, self._scene, self._cancel)
            found = [self._scene.entity(each.entity_id) for each in answer.entity_labels]
            if answer.look_alike_ids:
                raise EdgeVlaError(ErrorCode.NOT_FOUND, answer.text)
        if not found:
            raise EdgeVlaError(ErrorCode.NOT_FOUND, f"I cannot see {quoted(str(thing))}.")
        liftable = [each for each in found if not each.is_flat]
        if not liftable:
            raise EdgeVlaError(
                ErrorCode.NOT_GRASPABLE, f"{quoted(str(thing))} is flat, and cannot be lifted."
            )
        # If several match, prefer those that the arm has moved.
        candidates = [each for each in liftable if self._move_of(each)] or liftable
        if len(candidates) > 1:
            pixels = " and ".join(str(list(each.pixel)) for each in candidates[:4])
            raise EdgeVlaError(
                ErrorCode.AMBIGUOUS,
                f"{len(candidates)} things fit {quoted(str(thing))}, at pixels {pixels}. "
                "Ask again, and say more about the one to put back.",
            )
        return candidates[0]

    def _move_of(self, entity: Entity) -> Move | None:
        """The recorded move that brought an entity to its current place, if any."""
        if entity is not self._held:
            return self._operations.move_to(self._observation_ids.get(entity.id, 0))
        last = self._operations.last_move()
        return last if last and last.to_id is None else None

    def _entity_moved_by(self, move: Move) -> Entity:
        """The entity in the scene that a recorded move carried."""
        for entity in self._scene.entities:
            if self._move_of(entity) == move:
                return entity
        # Someone has shifted the object since, or the move was interrupted. Match by appearance.
        self._recogniser.identify_pending()
        lookalike_ids = self._lookalike_ids(self._observation(move.to_id or move.from_id))
        candidate_ids = [
            entity_id
            for entity_id, observation_id in self._observation_ids.items()
            if self._observation(observation_id).thing_id in lookalike_ids
        ]
        if len(candidate_ids) != 1:
            raise EdgeVlaError(
                ErrorCode.NOT_FOUND,
                f"{quoted(_name(move))} is no longer where I left it, and I cannot tell where "
                "it is now. Name the thing to put back.",
            )
        return self._scene.entity(candidate_ids[0])

    def _start_of(self, move: Move) -> _Origin:
        """Where the object was before the task, which may have moved it more than once."""
        turn_rad = move.turn_rad
        for earlier in self._operations.moves_of(move.trace_id)[::-1]:
            if earlier.to_id == move.from_id and earlier.id < move.id:
                move, turn_rad = earlier, turn_rad + earlier.turn_rad
        self._require_no_gap_since(move.picked_s)
        return _Origin(self._observation(move.from_id), turn_rad)

    def _earlier_place(self, entity: Entity, name: str) -> _Origin:
        """Where an entity was before the arm moved it, or else where it was last seen elsewhere."""
        if move := self._move_of(entity):
            return self._start_of(move)
        self._recogniser.identify_pending()
        earlier = []
        if current := self._observations.get(self._observation_ids.get(entity.id)):
            earlier = [
                each
                for thing_id in self._lookalike_ids(current)
                for each in self._observations.of_thing(thing_id, _MAX_OBSERVATIONS)
                if each.last_seen_s < current.first_seen_s
                and np.linalg.norm(each.center_m - current.center_m) > SAME_PLACE_M
            ]
        if not earlier:
            raise _not_remembered(f"I do not remember {quoted(name)} anywhere else.")
        place = max(earlier, key=lambda each: each.last_seen_s)
        self._require_no_gap_since(place.last_seen_s)
        return _Origin(place)

    def _lookalike_ids(self, observation: Observation) -> set[int]:
        """The ids of remembered things that look like the observed one, including its own."""
        similar = [observation, *self._recogniser.similar_things(observation)]
        return {each.thing_id for each in similar if each.thing_id}

    def _observation(self, observation_id: int) -> Observation:
        if observation := self._observations.get(observation_id):
            return observation
        raise _not_remembered("The memory of that place has just been deleted.")

    def _step(self, entity: Entity, name: str, origin: _Origin, moved_ids: Collection[int]) -> Step:
        """The step that returns an entity to ``origin``. ``moved_ids`` covers the whole plan."""
        place = origin.place
        self._require_restorable(name, place, moved_ids)
        x, y = self._scene.view_of(entity).camera.project(place.center_m)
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
            turn_rad=remainder(-origin.turn_rad, tau) or None,
        )

    def _require_restorable(
        self, name: str, place: Observation, moved_ids: Collection[int]
    ) -> None:
        """Raise if the old place is now occupied, or if what supported the object has gone.

        The control node would otherwise set the object down on whatever is at that spot.
        """
        old_entity = self._observations.entity(place)
        old_footprint, centre = (
            old_entity.outline.buffer(-_OVERLAP_TOLERANCE_M),
            Point(old_entity.center_m[:2]),
        )
        for other in (e for e in self._scene.entities if e.is_solid and e.id not in moved_ids):
            if (
                other.top_z_m > old_entity.bottom_z_m + _MIN_BLOCKING_HEIGHT_M
                and other.outline.intersects(old_footprint)
            ):
                raise EdgeVlaError(
                    ErrorCode.NO_ROOM,
                    f"Another thing now stands where {quoted(name)} was, at pixel "
                    f"{list(other.pixel)}. Have it moved first.",
                )
        support = self._observations.get(place.support_id)
        if support is None or support.kind is EntityKind.CARD:
            return
        # If the support was moved too, the same plan puts it back first.
        is_restored = len(moved_ids) > 1 and self._operations.move_from(support.id)
        unmoved = [
            e for e in self._scene.entities if e.kind is support.kind and e.id not in moved_ids
        ]
        if not is_restored and not any(each.outline.contains(centre) for each in unmoved):
            raise _not_remembered(f"What {quoted(name)} lay on or in is no longer there.")


def _ground(
    agent: AgentServices, robot: Robot, instruction: str, scene: Scene, cancel: CancelToken
) -> list[Step] | None:
    if (order := agent.models.read(instruction, cancel).put_back) is None:
        return None
    return PutBackPlanner(agent, robot, scene, cancel).steps(order.thing, order.everything)


INSTRUCTION_HANDLER = InstructionHandler(_ground)
"""Lets the agent ground instructions such as "put it back", which need the memory."""


def _name(move: Move) -> str:
    return move.name or "what I moved"


def _not_remembered(message: str) -> EdgeVlaError:
    return EdgeVlaError(ErrorCode.NOT_FOUND, message)
