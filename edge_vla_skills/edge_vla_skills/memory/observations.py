"""What lay where and when, and the things that those observations show.

An observation is one thing's stay in one place. It is stored at once, and given to a thing when a
model has had time to look at its crop. A thing is a look: twins are one thing.
"""

import re
import sqlite3
import time
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from edge_vla_agent.records.log import CameraEntry
from edge_vla_common.geometry.transforms import FloatArray, yaw_rotation
from edge_vla_common.types.camera import Camera, Intrinsics
from edge_vla_common.types.scene import Entity, EntityKind, Mask, Picture, Scene
from edge_vla_skills.memory import crops
from edge_vla_skills.memory.database import Database
from edge_vla_skills.memory.index import VectorIndex, Vectors

SAME_PLACE_M = 0.01

_SAME_SIZE_M = 0.012
_BESIDE_M = 0.04
_OUT_OF_ORDER_S = 600.0  # A call is handed in after those that it made, whose looks are later.
_SAME_THING_COSINE = 0.95
_SAME_COLOUR_LEVELS = 30
_THINGS_PER_WORD = 50
_ARTICLES = {"the", "an", "my"}  # Not "a", which may be a letter on a card.
_SELECT = (
    "SELECT observations.*, label FROM observations LEFT JOIN things ON things.id = thing_id WHERE"
)


@dataclass(frozen=True, eq=False)
class Observation:
    """Times are seconds since the Unix epoch, and lengths are metres in the base frame.

    Attributes:
        thing_id: None, as is the label, until a model has seen the crop.
        support_id: The observation of what it lay on or in, or None for the table.
        beside_id: That of its nearest neighbour, if one was close when it was last seen.
        gone_s: When its place was first seen without it.
        trace_id: Of the operation that first saw it, if one did.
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


class Observations:
    """The observational half of a memory."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self.index = VectorIndex(database)

    def note(self, scene: Scene, time_s: float, trace_id: str = "") -> dict[int, int]:
        """Take in a look, and return each entity's observation. What is unchanged adds no row."""
        with self._database.writing() as sql:
            latest_s = self._database.setting("last_look_s", 0.0)
            if latest_s > time.time():  # The clock was set back. Order matters more than dates.
                time_s = latest_s + 0.001
            present = self._select(
                "(gone_s IS NULL OR gone_s > ?) AND first_seen_s <= ? ORDER BY first_seen_s",
                time_s,
                time_s + _OUT_OF_ORDER_S,
            )
            ids = self.match(scene.entities, present)
            visible = [each for each in scene.entities if each.visible_fraction > 0]
            # A look from an old record cannot say that a thing is still there.
            gone_s = latest_s if time_s < latest_s else None
            for entity in visible:
                if entity.id not in ids and entity.picture.size:
                    ids[entity.id] = _insert(sql, entity, time_s, gone_s, trace_id)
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

    def match(self, entities: Iterable[Entity], among: Sequence[Observation]) -> dict[int, int]:
        """For each entity that lies and looks as an observation says, that observation's id."""
        ids: dict[int, int] = {}
        for entity in entities:
            for each in among:
                if (
                    each.id not in ids.values()
                    and np.linalg.norm(each.center_m - entity.center_m) < SAME_PLACE_M
                    and same_build(each, entity)
                    and (
                        not (entity.picture.size and entity.visible_fraction)
                        or crops.same_view(self.crop(each.id), entity.picture)
                    )
                ):
                    ids[entity.id] = each.id
                    break
        return ids

    def identify(self, observation: Observation, label: str, vector: Vectors | None) -> None:
        """Give an observation to the thing that it shows, which may be a new one."""
        with self._database.writing() as sql:
            if not self._select("observations.id = ? AND thing_id IS NULL", observation.id):
                return  # It was forgotten meanwhile, or another thread was quicker.
            thing_id = None if vector is None else self._known_thing(observation, label, vector)
            if thing_id is None:
                thing_id = self.add_things([label], None if vector is None else vector[None])[0]
            sql.execute(
                "UPDATE observations SET thing_id = ? WHERE id = ?", (thing_id, observation.id)
            )
            names = sql.execute("SELECT name FROM moves WHERE from_id = ?", (observation.id,))
            self.add_words(thing_id, " ".join(row[0] for row in names))

    def add_things(self, labels: Sequence[str], vectors: Vectors | None) -> list[int]:
        with self._database.writing() as sql:
            ids = []
            for label in labels:
                cursor = sql.execute("INSERT INTO things (label) VALUES (?)", (label,))
                ids.append(cursor.lastrowid or 0)
                self.add_words(ids[-1], label)
            if vectors is not None:
                self.index.add(ids, vectors)
        return ids

    def add_words(self, thing_id: int, text: str) -> None:
        """Have a search for any of these words consider the thing."""
        with self._database.writing() as sql:
            rows = [(word, thing_id) for word in words_of(text)]
            sql.executemany("INSERT OR IGNORE INTO words VALUES (?, ?)", rows)

    def use_model(self, name: str) -> bool:
        """Whether it is a change, after which all must be identified anew to be comparable."""
        if self._database.setting("model") == name:
            return False
        with self._database.writing() as sql:
            self.index.clear()
            sql.execute("DELETE FROM things")
            self._database.set_setting("model", name)
        return True

    def things_called(self, text: str) -> list[int]:
        """Things that have words of a text: first those with more and rarer ones, then by time."""
        scores: dict[int, float] = {}
        with self._database.reading() as sql:
            for word in words_of(text):
                rows = sql.execute(
                    "SELECT thing_id FROM words WHERE word = ? ORDER BY thing_id DESC LIMIT ?",
                    (word, _THINGS_PER_WORD),
                ).fetchall()
                for (thing_id,) in rows:
                    scores[thing_id] = scores.get(thing_id, 0.0) + 1 / len(rows)
            seen_s = {each.thing_id: each.last_seen_s for each in self.last_of(scores)}
        return sorted(scores, key=lambda each: (-scores[each], -seen_s.get(each, 0.0)))

    def count_things(self) -> int:
        with self._database.reading() as sql:
            return int(sql.execute("SELECT count(*) FROM things").fetchone()[0])

    def get(self, observation_id: int | None) -> Observation | None:
        return next(iter(self._select("observations.id = ?", observation_id)), None)

    def of_thing(self, thing_id: int, limit: int = 1) -> list[Observation]:
        """The latest first."""
        return self._select("thing_id = ? ORDER BY last_seen_s DESC LIMIT ?", thing_id, limit)

    def last_of(self, thing_ids: Iterable[int | None]) -> list[Observation]:
        """The last observation of each, once, in their order."""
        return [each for one in dict.fromkeys(thing_ids) if one for each in self.of_thing(one)]

    def latest(self, limit: int, since_s: float = 0.0) -> list[Observation]:
        return self._select("last_seen_s >= ? ORDER BY last_seen_s DESC LIMIT ?", since_s, limit)

    def present(self) -> list[Observation]:
        """What the last look showed, and what it knew to be covered."""
        return self._select("gone_s IS NULL")

    def unidentified(self, limit: int) -> list[Observation]:
        """The latest first."""
        return self._select("thing_id IS NULL ORDER BY last_seen_s DESC LIMIT ?", limit)

    def count_unidentified(self) -> int:
        with self._database.reading() as sql:
            query = "SELECT count(*) FROM observations WHERE thing_id IS NULL"
            return int(sql.execute(query).fetchone()[0])

    def crop(self, observation_id: int) -> Picture:
        """As RGBA, opaque on the thing."""
        return self._appearance(observation_id)[0]

    def entity(self, observation: Observation) -> Entity:
        """The entity that was seen, under the observation's id. It has no mask and no support."""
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
        """That of the last look. There must have been one."""
        entry = CameraEntry.model_validate_json(self._database.setting("camera", ""))
        return Camera(Intrinsics(**dict(entry.intrinsics)), np.array(entry.optical_to_base))

    def are_alike(self, one: Observation, other: Observation) -> bool:
        """Whether they have the same size and colour, which embeddings hardly tell."""
        if not same_build(one, other):
            return False
        gaps = crops.mean_colour(self.crop(one.id)) - crops.mean_colour(self.crop(other.id))
        return bool(np.abs(gaps).max() < _SAME_COLOUR_LEVELS)

    def delete(self, observation_ids: Collection[int]) -> None:
        """Delete them, and the things of which nothing is then left."""
        with self._database.writing() as sql:
            things = {each.thing_id for each in map(self.get, observation_ids) if each}
            sql.executemany(
                "DELETE FROM observations WHERE id = ?", [(each,) for each in observation_ids]
            )
            unseen = [each for each in things if each is not None and not self.of_thing(each)]
            self.index.remove(unseen)
            sql.executemany("DELETE FROM things WHERE id = ?", [(each,) for each in unseen])

    def _known_thing(self, observation: Observation, label: str, vector: Vectors) -> int | None:
        """Strict, since recall mends a thing that is split, but not two that are merged."""
        for thing_id, cosine in self.index.nearest(vector, 4).items():
            for last in self.of_thing(thing_id) if cosine >= _SAME_THING_COSINE else ():
                if last.label == label and self.are_alike(last, observation):
                    return thing_id
        return None

    def _appearance(self, observation_id: int) -> tuple[Picture, bytes]:
        with self._database.reading() as sql:
            query = "SELECT picture, shape FROM crops WHERE observation_id = ?"
            if not (row := sql.execute(query, (observation_id,)).fetchone()):
                raise sqlite3.DatabaseError("an observation was deleted while it was being read")
            return crops.decode(row[0]), row[1]

    def _select(self, condition: str, *values: float | None) -> list[Observation]:
        with self._database.reading() as sql:
            return [_observation(row) for row in sql.execute(f"{_SELECT} {condition}", values)]


def words_of(text: str) -> set[str]:
    """Lower-cased, and with plurals made singular for the most part."""
    words = re.findall(r"[^\W_]+", text.casefold().replace("'", ""))
    return {word.removesuffix("s") if len(word) > 3 else word for word in words} - _ARTICLES


def same_build(one: Observation | Entity, other: Observation | Entity) -> bool:
    """Whether they are of one kind and size, however each is turned."""
    sizes_m = [np.append(np.sort(each.size_m[:2]), each.size_m[2]) for each in (one, other)]
    return one.kind is other.kind and bool(np.abs(sizes_m[0] - sizes_m[1]).max() < _SAME_SIZE_M)


def _neighbour(entity: Entity, scene: Scene) -> int:
    outline = entity.outline
    gaps_m = {
        other.id: outline.distance(other.outline)
        for other in scene.entities
        if other is not entity and other.support_id == entity.support_id
    }
    close = [each for each, gap_m in gaps_m.items() if gap_m <= _BESIDE_M]
    return min(close, key=gaps_m.__getitem__, default=-1)


def _insert(
    sql: sqlite3.Connection, entity: Entity, time_s: float, gone_s: float | None, trace_id: str
) -> int:
    pose = map(float, (*entity.center_m, entity.yaw_rad, *entity.size_m))
    cursor = sql.execute(
        "INSERT INTO observations (kind, x_m, y_m, z_m, yaw_rad, size_x_m, size_y_m, size_z_m, "
        "first_seen_s, last_seen_s, gone_s, trace_id) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
        (entity.kind.value, *pose, time_s, time_s, gone_s, trace_id),
    )
    sql.execute(
        "INSERT INTO crops VALUES (?, ?, ?)",
        (cursor.lastrowid, crops.encode(entity.picture), crops.pack_shape(entity)),
    )
    return cursor.lastrowid or 0


def _observation(row: sqlite3.Row) -> Observation:
    values = dict(row)
    values["kind"] = EntityKind(values["kind"])
    values["center_m"] = np.array([values.pop(f"{axis}_m") for axis in "xyz"])
    values["size_m"] = np.array([values.pop(f"size_{axis}_m") for axis in "xyz"])
    return Observation(**values)
