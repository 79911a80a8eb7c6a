"""The memory's tables of what was seen where and when.

An *observation* is one entity at one place, from when it was first seen there until it was gone.
A *thing* groups the observations that look the same, so two identical cubes are one thing.
An observation is stored at once. It is assigned to a thing later, when a model has labelled it.
"""

import re
import sqlite3
import time
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from edge_vla_agent.records.entries import CameraEntry
from edge_vla_common.geometry.transforms import FloatArray, yaw_rotation
from edge_vla_common.types.camera import Camera
from edge_vla_common.types.scene import Entity, EntityKind, Mask, Picture, Scene
from edge_vla_skills.memory import crops
from edge_vla_skills.memory.database import Database
from edge_vla_skills.memory.index import VectorIndex, Vectors

SAME_PLACE_M = 0.01
"""An entity whose centre is within this distance of an observation's has not moved."""

_SIZE_TOLERANCE_M = 0.012  # The noise in a measured size.
_MAX_NEIGHBOUR_GAP_M = 0.04  # The widest gap that is reported as "next to".
# Scenes may arrive this late, because a skill call is stored after the calls nested in it.
_MAX_SCENE_DELAY_S = 600.0
# Two observations show one thing only if their embeddings and mean colours are this close.
_SAME_THING_COSINE, _SAME_COLOUR_LEVELS = 0.95, 30
_THINGS_PER_WORD = 50  # A keyword search considers this many of the newest things for each word.
_ARTICLES = {"the", "an", "my"}  # Not "a", which may be a letter on a card.
_SELECT = (
    "SELECT observations.*, label FROM observations LEFT JOIN things ON things.id = thing_id WHERE"
)


@dataclass(frozen=True, eq=False)
class Observation:
    """One entity at one place. Times are Unix seconds, and lengths are metres in the base frame.

    Attributes:
        thing_id: None until a model has labelled the crop. So is ``label``.
        size_m: Extent of the upright bounding box, which is turned about z by ``yaw_rad``.
        support_id: The observation that it lay on or in, or None for a support surface.
        beside_id: The observation of its nearest neighbour, if one was close when last seen.
        gone_s: When its place was first seen without it.
        trace_id: The trace of the operation that first saw it, or empty.
    """

    id: int
    thing_id: int | None
    label: str | None
    kind: EntityKind
    center_m: FloatArray
    yaw_rad: float
    size_m: FloatArray
    support_id: int | None
    beside_id: int | None
    first_seen_s: float
    last_seen_s: float
    gone_s: float | None
    trace_id: str

    @property
    def name(self) -> str:
        return self.label or self.kind.value


class Observations:
    """The tables of observations, crops, things and keywords. A limit of -1 means no limit."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self.index = VectorIndex(database)

    def add_scene(self, scene: Scene, time_s: float, trace_id: str = "") -> dict[int, int]:
        """Store a scene seen at ``time_s``, and return observation ids by entity id.

        An unchanged entity only updates its observation. A missing one has it marked as gone.
        """
        with self._database.writing() as sql:
            latest_s = self._database.setting("last_look_s", 0.0)
            if latest_s > time.time():  # The clock was set back. Keep the scenes in order.
                time_s = latest_s + 0.001
            present = self._select(
                "(gone_s IS NULL OR gone_s > ?) AND first_seen_s <= ? ORDER BY first_seen_s",
                time_s,
                time_s + _MAX_SCENE_DELAY_S,
            )
            ids = self._match(scene.entities, present)
            visible = [each for each in scene.entities if each.visible_fraction > 0]
            # An entity seen only in a late-arriving scene is marked as gone at the latest scene.
            gone_s = latest_s if time_s < latest_s else None
            for entity in visible:
                if entity.id not in ids and entity.picture.size:
                    ids[entity.id] = self._insert(entity, time_s, gone_s, trace_id)
            for entity in (each for each in visible if each.id in ids):
                beside = ids.get(_neighbour(entity, scene))
                sql.execute(
                    "UPDATE observations SET last_seen_s = ?, support_id = ?, beside_id = ? "
                    "WHERE id = ? AND last_seen_s <= ?",
                    (time_s, ids.get(entity.support_id), beside, ids[entity.id], time_s),
                )
            sql.executemany(
                "UPDATE observations SET first_seen_s = ? WHERE id = ? AND first_seen_s > ?",
                [(time_s, each, time_s) for each in ids.values()],
            )
            sql.executemany(
                "UPDATE observations SET gone_s = ? WHERE id = ? AND last_seen_s <= ?",
                [(time_s, each.id, time_s) for each in present if each.id not in ids.values()],
            )
            if time_s >= latest_s:
                self._database.set_setting("last_look_s", time_s)
                camera = CameraEntry.model_validate(scene.camera).model_dump_json()
                self._database.set_setting("camera", camera)
        return ids

    def identify(self, observation: Observation, label: str, vector: Vectors | None) -> None:
        """Assign an observation to the known thing that it shows, or else to a new thing."""
        with self._database.writing() as sql:
            if not self._select("observations.id = ? AND thing_id IS NULL", observation.id):
                return  # It was forgotten meanwhile, or another thread has identified it.
            thing_id = None if vector is None else self._known_thing(observation, label, vector)
            if thing_id is None:
                thing_id = self.add_things([label], None if vector is None else vector[None])[0]
            sql.execute(
                "UPDATE observations SET thing_id = ? WHERE id = ?", (thing_id, observation.id)
            )
            query = "SELECT name FROM moves WHERE from_id = ?"  # The user's names for it.
            self.add_words(thing_id, " ".join(self._database.column(query, observation.id)))

    def add_things(self, labels: Sequence[str], vectors: Vectors | None) -> list[int]:
        with self._database.writing():
            ids = [self._database.insert("things", {"label": label}) for label in labels]
            for thing_id, label in zip(ids, labels, strict=True):
                self.add_words(thing_id, label)
            if vectors is not None:
                self.index.add(ids, vectors)
        return ids

    def add_words(self, thing_id: int, text: str) -> None:
        with self._database.writing() as sql:
            rows = [(word, thing_id) for word in words_of(text)]
            sql.executemany("INSERT OR IGNORE INTO words VALUES (?, ?)", rows)

    def use_model(self, name: str) -> bool:
        """Set the embedding model, and return whether it changed.

        Embeddings of two models cannot be compared, so a change makes everything unidentified.
        """
        if self._database.setting("model") == name:
            return False
        with self._database.writing() as sql:
            self.index.clear()
            sql.execute("DELETE FROM things")
            self._database.set_setting("model", name)
        return True

    def things_by_keyword(self, text: str) -> list[int]:
        """The things with a keyword in the text, ranked by rare keywords and then by recency."""
        scores: defaultdict[int, float] = defaultdict(float)
        query = "SELECT thing_id FROM words WHERE word = ? ORDER BY thing_id DESC LIMIT ?"
        for word in words_of(text):
            thing_ids = self._database.column(query, word, _THINGS_PER_WORD)
            for thing_id in thing_ids:
                scores[thing_id] += 1 / len(thing_ids)
        seen_s = {each.thing_id: each.last_seen_s for each in self.last_of(scores)}
        return sorted(scores, key=lambda each: (-scores[each], -seen_s.get(each, 0.0)))

    def get(self, observation_id: int | None) -> Observation | None:
        return next(iter(self._select("observations.id = ?", observation_id)), None)

    def of_thing(self, thing_id: int | None, limit: int = 1) -> list[Observation]:
        """A thing's observations, latest first."""
        return self._select("thing_id = ? ORDER BY last_seen_s DESC LIMIT ?", thing_id, limit)

    def last_of(self, thing_ids: Iterable[int | None]) -> list[Observation]:
        """The latest observation of each distinct thing, in the order given."""
        return [each for one in dict.fromkeys(thing_ids) for each in self.of_thing(one)]

    def latest(self, limit: int, since_s: float = 0.0) -> list[Observation]:
        return self._select("last_seen_s >= ? ORDER BY last_seen_s DESC LIMIT ?", since_s, limit)

    def displaced_at(self, time_s: float, present_ids: Iterable[int]) -> list[Observation]:
        """Observations that vanished at ``time_s`` while a same-sized one appeared elsewhere."""
        appeared = [
            each for each in map(self.get, present_ids) if each and each.first_seen_s == time_s
        ]
        return [
            gone
            for gone in self._select("gone_s = ?", time_s)
            if any(
                same_kind_and_size(gone, each)
                and np.linalg.norm(gone.center_m - each.center_m) >= SAME_PLACE_M
                for each in appeared
            )
        ]

    def unidentified(self, limit: int) -> list[Observation]:
        """The observations that no model has labelled yet, latest first."""
        return self._select("thing_id IS NULL ORDER BY last_seen_s DESC LIMIT ?", limit)

    def count_unidentified(self) -> int:
        return int(self._database.value("SELECT count(*) FROM observations WHERE thing_id IS NULL"))

    def crop(self, observation_id: int) -> Picture:
        """An observation's image as RGBA, with a transparent background."""
        return self._appearance(observation_id)[0]

    def entity(self, observation: Observation) -> Entity:
        """Rebuild the entity that was seen, with the observation's id and no mask or support."""
        picture, shape = self._appearance(observation.id)
        footprint_m, points_m = crops.unpack_shape(shape, observation.center_m)
        return Entity(
            id=observation.id,
            is_hollow=observation.kind is EntityKind.CONTAINER,
            center_m=observation.center_m,
            rotation=yaw_rotation(observation.yaw_rad),
            size_m=observation.size_m,
            footprint_m=footprint_m,
            points_m=points_m,
            pixel=(0, 0),
            mask=Mask((0, 0), np.zeros((0, 0), bool)),
            picture=picture,
        )

    def camera(self) -> Camera:
        """The main camera of the latest scene. At least one scene must have been stored."""
        return CameraEntry.model_validate_json(self._database.setting("camera", "")).to_camera()

    def are_alike(self, one: Observation, other: Observation) -> bool:
        """Whether two observations match in size and colour. Embeddings are poor at both."""
        if not same_kind_and_size(one, other):
            return False
        colour_difference = crops.mean_colour(self.crop(one.id)) - crops.mean_colour(
            self.crop(other.id)
        )
        return bool(np.abs(colour_difference).max() < _SAME_COLOUR_LEVELS)

    def delete(self, observation_ids: Collection[int]) -> None:
        """Delete observations, and the things that then have none."""
        with self._database.writing() as sql:
            thing_ids = {each.thing_id for each in map(self.get, observation_ids) if each}
            sql.executemany("DELETE FROM observations WHERE id = ?", zip(observation_ids))
            orphan_ids = [
                each for each in thing_ids if each is not None and not self.of_thing(each)
            ]
            self.index.remove(orphan_ids)
            sql.executemany("DELETE FROM things WHERE id = ?", zip(orphan_ids))

    def _match(
        self, entities: Iterable[Entity], candidates: Sequence[Observation]
    ) -> dict[int, int]:
        """By entity id, the observation that has the same position, size and appearance."""
        ids: dict[int, int] = {}
        for entity in entities:
            has_crop = entity.picture.size and entity.visible_fraction
            for each in candidates:
                if (
                    each.id not in ids.values()
                    and np.linalg.norm(each.center_m - entity.center_m) < SAME_PLACE_M
                    and same_kind_and_size(each, entity)
                    and (not has_crop or crops.same_view(self.crop(each.id), entity.picture))
                ):
                    ids[entity.id] = each.id
                    break
        return ids

    def _insert(self, entity: Entity, time_s: float, gone_s: float | None, trace_id: str) -> int:
        yaw_rad, size_m = _upright_box(entity)
        row: dict[str, object] = {"kind": entity.kind.value, "yaw_rad": yaw_rad}
        for axis, position, extent in zip("xyz", entity.center_m, size_m, strict=True):
            row |= {f"{axis}_m": float(position), f"size_{axis}_m": float(extent)}
        row |= {"first_seen_s": time_s, "last_seen_s": time_s, "gone_s": gone_s}
        observation_id = self._database.insert("observations", row | {"trace_id": trace_id})
        crop = (crops.encode(entity.picture), crops.pack_shape(entity))
        self._database.execute("INSERT INTO crops VALUES (?, ?, ?)", observation_id, *crop)
        return observation_id

    def _known_thing(self, observation: Observation, label: str, vector: Vectors) -> int | None:
        """The matching thing, if any. The test is strict, since a wrong merge cannot be undone."""
        for thing_id, cosine in self.index.nearest(vector, 4).items():
            for last in self.of_thing(thing_id) if cosine >= _SAME_THING_COSINE else ():
                if last.label == label and self.are_alike(last, observation):
                    return thing_id
        return None

    def _appearance(self, observation_id: int) -> tuple[Picture, bytes]:
        query = "SELECT picture, shape FROM crops WHERE observation_id = ?"
        with self._database.reading() as sql:
            if not (row := sql.execute(query, (observation_id,)).fetchone()):
                raise sqlite3.DatabaseError("an observation was deleted while it was being read")
        return crops.decode(row["picture"]), row["shape"]

    def _select(self, condition: str, *values: float | None) -> list[Observation]:
        return list(map(_observation, self._database.rows(f"{_SELECT} {condition}", *values)))


def words_of(text: str) -> set[str]:
    """The keywords of a text: lower-cased, without articles, and without a plural's final s."""
    words = re.findall(r"[^\W_]+", text.casefold().replace("'", ""))
    return {word.removesuffix("s") if len(word) > 3 else word for word in words} - _ARTICLES


def same_kind_and_size(one: Observation | Entity, other: Observation | Entity) -> bool:
    """Whether two entities or observations have the same kind and size, whatever their yaw."""
    boxes_m = [_upright_box(e)[1] if isinstance(e, Entity) else e.size_m for e in (one, other)]
    sizes_m = [np.append(np.sort(each[:2]), each[2]) for each in boxes_m]
    return one.kind is other.kind and bool(
        np.abs(sizes_m[0] - sizes_m[1]).max() < _SIZE_TOLERANCE_M
    )


def _upright_box(entity: Entity) -> tuple[float, FloatArray]:
    """The yaw and the size of an upright box that encloses the entity's box, tilted or not."""
    # Take the yaw from the box's x axis, or from its y axis if x is nearer to vertical.
    axis = entity.rotation[:, 1 if abs(entity.rotation[2, 0]) > np.sqrt(0.5) else 0]
    yaw_rad = float(np.arctan2(axis[1], axis[0]))
    return yaw_rad, np.abs(yaw_rotation(-yaw_rad) @ entity.rotation) @ entity.size_m


def _neighbour(entity: Entity, scene: Scene) -> int:
    """The id of the nearest close entity on the same support, or -1."""
    outline = entity.outline
    gaps_m = {
        other.id: outline.distance(other.outline)
        for other in scene.entities
        if other is not entity
        and (other.surface, other.support_id) == (entity.surface, entity.support_id)
    }
    close = [each for each, gap_m in gaps_m.items() if gap_m <= _MAX_NEIGHBOUR_GAP_M]
    return min(close, key=gaps_m.__getitem__, default=-1)


def _observation(values: dict[str, Any]) -> Observation:
    values["kind"] = EntityKind(values["kind"])
    values["center_m"] = np.array([values.pop(f"{axis}_m") for axis in "xyz"])
    values["size_m"] = np.array([values.pop(f"size_{axis}_m") for axis in "xyz"])
    return Observation(**values)
