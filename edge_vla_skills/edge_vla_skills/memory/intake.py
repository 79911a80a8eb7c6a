"""From the record of a goal or a call to the memory's rows. No model is needed for this."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from PIL import Image

from edge_vla_agent.records import GoalLog, Look, Motion, Record, RecordStore
from edge_vla_agent.records.record import Draft, Sight
from edge_vla_common.errors import InputError
from edge_vla_common.types.scene import NO_ENTITY, Entity, Picture, Scene
from edge_vla_skills.memory.observations import same_kind_and_size
from edge_vla_skills.memory.operations import Operation
from edge_vla_skills.memory.store import FORGOTTEN_UNTIL, MemoryStore

GOAL_SKILL = "execute_instruction"
FORGET_SKILL = "forget"

_MAX_ARGUMENT_CHARACTERS = 2000
_CROP_PX = 224
_CROP_MARGIN = 0.08


@dataclass(frozen=True)
class _Carried:
    move_id: int
    entity_id: int
    from_id: int
    picked_s: float


class Intake:
    """For one thread at a time. It follows a thing that one call picks and another sets down."""

    def __init__(self, store: MemoryStore) -> None:
        self._store = store
        self._carried: list[_Carried] = []

    def take(self, draft: Draft) -> bool:
        """Store an operation with its looks and moves, all or nothing. False if it was there."""
        store, log = self._store, draft.log
        with store.database.writing():
            if not store.operations.add(operation := _operation(log)):
                return False
            seen: dict[int, int] = {}
            for event in log.events:
                time_s = operation.started_s + event.start_s + event.duration_s
                held_id = event.arm.held_id if event.arm and event.arm.holding else NO_ENTITY
                if isinstance(event, Look) and (sight := draft.sights.get(_number(event))):
                    seen = self.see(sight.scene, time_s, held_id, operation.trace_id)
                # By what the hand holds, since a policy picks with no motion called so.
                elif isinstance(event, Motion) and held_id in seen and not log.dry_run:
                    name = event.step.object_name if event.step else ""
                    self._lift(operation, name, time_s, held_id, seen[held_id])
            store.trim()
        return True

    def see(
        self, scene: Scene, time_s: float, held_id: int = NO_ENTITY, trace_id: str = ""
    ) -> dict[int, int]:
        """Store a look, and return the observation of each entity on the table."""
        store = self._store
        lying = tuple(each for each in scene.entities if each.id != held_id)
        with store.database.writing():
            seen = store.observations.add_scene(replace(scene, entities=lying), time_s, trace_id)
            for carried in list(self._carried):
                entity, start = (
                    scene.find(carried.entity_id),
                    store.observations.get(carried.from_id),
                )
                is_hidden = carried.entity_id == held_id or (entity and not entity.visible_fraction)
                if is_hidden or time_s < carried.picked_s:
                    continue
                self._carried.remove(carried)
                # Perception numbers things anew when it restarts.
                if entity and start and entity.id in seen and same_kind_and_size(entity, start):
                    store.operations.end_move(carried.move_id, seen[entity.id])
        return seen

    def take_records(self, records: RecordStore, *, only_older: bool) -> Iterator[bool]:
        """Take in stored records one by one, and tell of each whether it was new.

        Args:
            records: Their folder.
            only_older: Keep to those of releases that had no memory, and look at each only once.
                A later one has been offered to a memory already, perhaps to a demo's own.
        """
        database, mark = self._store.database, f"records taken from {records.folder}"
        last = database.setting(mark, "") if only_older else ""
        names = [each for each in records.names() if each > last]
        for name in names:
            draft = None
            with contextlib.suppress(InputError):  # Damaged, or deleted since it was listed.
                record = Record.load(records.folder / name)
                if not (only_older and record.log.trace_id) and self._is_wanted(record.log):
                    draft = _draft_of(record)
            is_new = draft is not None and self.take(draft)
            if only_older and (is_new or name == names[-1]):
                database.set_setting(mark, name)
            yield is_new

    def _is_wanted(self, log: GoalLog) -> bool:
        forgotten_s = self._store.database.setting(FORGOTTEN_UNTIL, 0.0)
        is_known = self._store.operations.has(log.goal_id)
        return not is_known and bool(log.ended_at.timestamp() > forgotten_s)

    def _lift(
        self, operation: Operation, name: str, time_s: float, entity_id: int, from_id: int
    ) -> None:
        if all(each.entity_id != entity_id for each in self._carried):
            move_id = self._store.operations.begin_move(operation.id, name, time_s, from_id)
            self._carried.append(_Carried(move_id, entity_id, from_id, time_s))
            if (start := self._store.observations.get(from_id)) and start.thing_id:
                self._store.observations.add_words(start.thing_id, name)


def _number(look: Look) -> int:
    return -1 if look.number is None else look.number


def _operation(log: GoalLog) -> Operation:
    arguments = {
        name: value if len(repr(value)) <= _MAX_ARGUMENT_CHARACTERS else f"{value!s:.80}..."
        for name, value in log.arguments.items()
    }
    is_secret = log.skill == FORGET_SKILL  # Or the memory would keep what it was to forget.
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
    sights = {}
    for number in filter(record.has_frames, range(len(record.log.looks))):
        scene = record.scene(number)
        entities = tuple(_with_picture(each, scene.image) for each in scene.entities)
        sights[number] = Sight(replace(scene, entities=entities), None)
    return Draft(record.log, sights)


def _with_picture(entity: Entity, image: Picture | None) -> Entity:
    """A record has pictures only for the look that a model saw. Cut the others from the frame."""
    rows, columns = entity.mask.inside.shape
    if entity.picture.size or image is None or not rows * columns:
        return entity
    x, y = np.add(entity.mask.origin, (columns / 2, rows / 2))
    half = max(rows, columns) * (0.5 + _CROP_MARGIN)
    opaque = entity.mask.in_image(image.shape[1], image.shape[0]) * np.uint8(255)
    parts = [
        Image.fromarray(each).transform(
            (_CROP_PX, _CROP_PX),
            Image.Transform.EXTENT,
            (x - half, y - half, x + half, y + half),
            Image.Resampling.BILINEAR,
        )
        for each in (image, opaque)
    ]
    return replace(entity, picture=np.dstack([np.asarray(each) for each in parts]))
