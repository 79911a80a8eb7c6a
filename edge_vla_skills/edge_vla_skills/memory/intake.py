"""Converts goal records and scenes into rows of the memory. This needs no model."""

import contextlib
from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np
from PIL import Image

from edge_vla_agent.records import GoalLog, Look, Motion, Record
from edge_vla_agent.records.draft import Draft
from edge_vla_agent.records.entries import ArmEntry
from edge_vla_agent.state import is_real
from edge_vla_common.errors import ErrorCode, InputError
from edge_vla_common.types.events import SceneObserved
from edge_vla_common.types.motion import ArmState, MotionPrimitive
from edge_vla_common.types.result import is_declined
from edge_vla_common.types.scene import NO_ENTITY, Entity, Picture, Scene
from edge_vla_skills.memory.observations import same_kind_and_size
from edge_vla_skills.memory.operations import Operation
from edge_vla_skills.memory.store import FORGOTTEN_UNTIL, MemoryStore

GOAL_SKILL = "execute_instruction"  # The skill name under which plain instructions are stored.
FORGET_SKILL = "forget"

_MAX_ARGUMENT_CHARACTERS = 2000
_CROP_PX = 224  # The side of an entity's picture.
_CROP_MARGIN = 0.08  # Around the entity, as a fraction of its size in the image.


@dataclass(frozen=True)
class _OpenMove:
    """A move whose object has been picked, and has not yet been seen at its destination."""

    move_id: int
    entity_id: int
    from_id: int  # The observation of the object before it was picked.
    picked_s: float


class Intake:
    """Adds goals and scenes to a store. It is not thread-safe.

    It tracks the objects that the arm has picked, because a later goal may put them down.
    If ``agent_started_s`` is given, the first scene is compared with the stored one, and a gap is
    recorded if anything moved while no agent was running.
    """

    def __init__(self, store: MemoryStore, agent_started_s: float | None = None) -> None:
        self.store, self._agent_started_s = store, agent_started_s
        self._open_moves: list[_OpenMove] = []

    def abandon_open_moves(self) -> None:
        """Stop tracking picked objects. After a lost write, they may have been moved again."""
        self._open_moves.clear()

    def add_goal(self, draft: Draft) -> bool:
        """Store a goal with its observations and moves, atomically. False if already stored."""
        store, log = self.store, draft.log
        scenes: dict[int | None, Scene | None]
        scenes = {number: each.scene for number, each in draft.observations.items()}
        with store.database.writing():
            if not store.operations.add(operation := _operation(log)):
                return False
            observation_ids: dict[int, int] = {}
            for event in log.events:
                time_s = operation.started_s + event.start_s + event.duration_s
                held_id = _held_id(event.arm) or _pushed_id(event)
                if isinstance(event, Motion) and not log.dry_run:
                    self._note_turn(event)
                if isinstance(event, Look) and (scene := scenes.get(event.number)):
                    observation_ids = self.add_scene(scene, time_s, event.arm, operation.trace_id)
                elif isinstance(event, Look) and event.scene:  # Its images were not kept.
                    observation_ids = {}
                    store.record_gap(time_s)
                # Detect a pick by what the gripper holds, since a policy uses no "pick" primitive.
                elif isinstance(event, Motion) and held_id in observation_ids and not log.dry_run:
                    name = event.step.object_name if event.step else ""
                    self._begin_move(operation, name, time_s, held_id, observation_ids[held_id])
                elif (
                    isinstance(event, Motion)
                    and self._is_pick_from_unknown_place(event)
                    and not log.dry_run
                ):
                    store.record_gap(time_s)
            store.trim()
        return True

    def add_scene(
        self, scene: Scene, time_s: float, arm: ArmState | ArmEntry | None, trace_id: str = ""
    ) -> dict[int, int]:
        """Store a scene, and return the observation id of each entity that is not held."""
        store, held_id = self.store, _held_id(arm)
        not_held = tuple(each for each in scene.entities if each.id != held_id)
        with store.database.writing():
            observation_ids = store.observations.add_scene(
                replace(scene, entities=not_held), time_s, trace_id
            )
            if (started_s := self._agent_started_s) is not None:
                displaced = store.observations.displaced_at(time_s, observation_ids.values())
                last_move = store.operations.last_move()
                # The gripper holds something, although the last stored move was completed.
                has_unrecorded_pick = held_id != NO_ENTITY and last_move and last_move.to_id
                if displaced or has_unrecorded_pick:
                    store.record_gap(max([started_s, *(each.last_seen_s for each in displaced)]))
            for move in list(self._open_moves):
                entity = scene.find(move.entity_id)
                origin = store.observations.get(move.from_id)
                is_hidden = move.entity_id == held_id or (entity and not entity.visible_fraction)
                if is_hidden or time_s < move.picked_s:
                    continue
                self._open_moves.remove(move)
                # Check the shape too, since perception reuses ids after a restart.
                if (
                    entity
                    and origin
                    and entity.id in observation_ids
                    and same_kind_and_size(entity, origin)
                ):
                    store.operations.end_move(move.move_id, observation_ids[entity.id])
        self._agent_started_s = None  # Cleared last, so that a failed write repeats the check.
        return observation_ids

    def import_records(self, records: Iterable[Record]) -> int:
        """Add the stored records that are neither known nor forgotten, and return their number."""
        count = 0
        for record in records:
            with contextlib.suppress(InputError):  # Damaged, or deleted since it was listed.
                log, forgotten_s = record.log, self.store.database.setting(FORGOTTEN_UNTIL, 0.0)
                is_known = self.store.operations.has(log.goal_id)
                if self.accepts(log) and not is_known and log.ended_at.timestamp() > forgotten_s:
                    count += self.add_goal(_draft_of(record))
        return count

    def accepts(self, log: GoalLog) -> bool:
        """Whether a goal belongs in this memory, going by the robot that ran it.

        Other robots' goals are rejected. A real robot's memory also rejects goals with no robot.
        """
        owner = self.store.owner
        return owner is None or log.robot == owner or not (log.robot or is_real(owner))

    def _is_pick_from_unknown_place(self, motion: Motion) -> bool:
        """Whether a motion may have lifted an object whose former place is not known."""
        held_id = _held_id(motion.arm)
        if _pushed_id(motion):
            return True
        if motion.skill not in (MotionPrimitive.PICK, MotionPrimitive.FOLLOW):
            return False
        if motion.arm is None:
            return True
        return motion.arm.holding and all(each.entity_id != held_id for each in self._open_moves)

    def _note_turn(self, motion: Motion) -> None:
        """Store the turn of a placement, which the observations of a symmetric object lack."""
        step = motion.step
        is_release = motion.skill == MotionPrimitive.PLACE and motion.code == "OK"
        if is_release and step and step.turn_rad and not _held_id(motion.arm):
            for move in (each for each in self._open_moves if each.entity_id == step.object_id):
                self.store.operations.set_turn(move.move_id, step.turn_rad)

    def _begin_move(
        self, operation: Operation, name: str, time_s: float, entity_id: int, from_id: int
    ) -> None:
        if all(each.entity_id != entity_id for each in self._open_moves):
            move_id = self.store.operations.begin_move(operation.id, name, time_s, from_id)
            self._open_moves.append(_OpenMove(move_id, entity_id, from_id, time_s))
            if (origin := self.store.observations.get(from_id)) and origin.thing_id:
                self.store.observations.add_words(origin.thing_id, name)


def _held_id(arm: ArmState | ArmEntry | None) -> int:
    return arm.held_id if arm and arm.holding else NO_ENTITY


def _pushed_id(event: object) -> int:
    """The entity that a motion may have pushed. A dry run reaches no pose."""
    if not (isinstance(event, Motion) and event.skill == MotionPrimitive.PUSH and event.step):
        return NO_ENTITY
    code = ErrorCode.__members__.get(event.code, ErrorCode.INTERNAL_ERROR)
    was_cut_short = not (code in (ErrorCode.OK, ErrorCode.NO_PATH) or is_declined(code))
    return event.step.object_id if event.reached_tool_to_base or was_cut_short else NO_ENTITY


def _operation(log: GoalLog) -> Operation:
    arguments = {
        name: value if len(repr(value)) <= _MAX_ARGUMENT_CHARACTERS else f"{value!s:.80}..."
        for name, value in log.arguments.items()
    }
    # Do not store the arguments or message of `forget`: they name the object that it erased.
    is_secret = log.skill == FORGET_SKILL
    return Operation(
        id=log.goal_id,
        trace_id=log.trace_id or log.goal_id,
        parent_id=log.parent_id,
        conversation_id=log.conversation_id,
        skill=log.skill or GOAL_SKILL,
        instruction="" if log.skill else log.instruction,
        arguments={} if is_secret else arguments,
        dry_run=log.dry_run,
        outcome=log.result.outcome,
        code=log.result.code,
        message="" if is_secret else log.result.message,
        started_s=log.started_at.timestamp(),
        ended_s=log.ended_at.timestamp(),
    )


def _draft_of(record: Record) -> Draft:
    observations = {}
    for number in filter(record.has_frames, range(len(record.log.looks))):
        scene = record.scene(number)
        entities = tuple(_with_picture(each, scene.view_of(each).image) for each in scene.entities)
        observations[number] = SceneObserved(time_s=0.0, scene=replace(scene, entities=entities))
    return Draft(record.log, observations)


def _with_picture(entity: Entity, image: Picture | None) -> Entity:
    """Crop the entity's picture from the frame, if the record stored none for it."""
    rows, columns = entity.mask.inside.shape
    if entity.picture.size or image is None or not rows * columns:
        return entity
    x, y = np.add(entity.mask.origin, (columns / 2, rows / 2))
    half_side_px = max(rows, columns) * (0.5 + _CROP_MARGIN)
    opaque = entity.mask.in_image(image.shape[1], image.shape[0]) * np.uint8(255)
    parts = [
        Image.fromarray(each).transform(
            (_CROP_PX, _CROP_PX),
            Image.Transform.EXTENT,
            (x - half_side_px, y - half_side_px, x + half_side_px, y + half_side_px),
            Image.Resampling.BILINEAR,
        )
        for each in (image, opaque)
    ]
    return replace(entity, picture=np.dstack([np.asarray(each) for each in parts]))
