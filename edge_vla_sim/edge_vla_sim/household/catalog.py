"""The objects and tasks of the suite `household`, as its two YAML files list them."""

import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from enum import Enum
from pathlib import Path

from edge_vla_common.config.files import StrictModel, read_yaml
from edge_vla_sim.worlds.cell import View
from edge_vla_sim.worlds.scene import SceneObject, Shape
from edge_vla_sim.worlds.tasks import Goal, GoalRelation

BIN = "bin"

_FOLDER = Path(__file__).parent
DATA_FILES = tuple(_FOLDER / name for name in ("objects.yaml", "tasks.yaml", "ycb.sha256"))
_BIN = SceneObject(
    name=BIN, shape=Shape.BIN, size=(0.21, 0.27, 0.07), at=(0.5, 0.0), color=(0.35, 0.4, 0.45)
)


class Item(StrictModel):
    """A scanned object. objects.yaml explains the keys."""

    mesh: Path
    mass: float
    names: tuple[str, ...]
    rolls: bool = False
    large: bool = False


class Start(str, Enum):
    """How a task's object lies at the start."""

    APART = "apart"
    TOUCHING = "touching"
    IN_BOWL = "in_bowl"
    IN_BIN = "in_bin"
    ON_PILE = "on_pile"
    UNDER_PILE = "under_pile"

    @property
    def layout(self) -> str:
        """The group under which the trial is reported: apart, touching or piled."""
        if self in (Start.ON_PILE, Start.UNDER_PILE):
            return "piled"
        return "apart" if self is Start.APART else "touching"

    @property
    def container(self) -> str | None:
        """The container that the object shares with others."""
        return {Start.IN_BOWL: "bowl", Start.IN_BIN: BIN}.get(self)


@dataclass(frozen=True)
class HouseholdTask:
    """An instruction and its goal. ``name`` is as in ``piled-oblique-07``."""

    name: str
    view: View
    start: Start
    instruction: str
    object: str
    relation: GoalRelation
    target: str | None = None

    @property
    def goal(self) -> Goal:
        return Goal(object=self.object, relation=self.relation, target=self.target)

    @property
    def category(self) -> str:
        return "apart" if self.start is Start.APART else "clutter"


@dataclass(frozen=True)
class Catalog:
    """The objects from which scenes are drawn, by their key."""

    items: Mapping[str, Item]

    def thing(self, key: str) -> SceneObject:
        """The scene entry of an object or the bin, which has yet to be given its pose."""
        if key == BIN:
            return _BIN
        item = self.items[key]
        return SceneObject(name=key, mesh=item.mesh, mass=item.mass, at=_BIN.at)

    def name_used(self, key: str, instruction: str) -> str:
        """What an instruction calls an object: the longest of its names that the words contain."""
        names = self.items[key].names
        return max((name for name in names if re.search(rf"\b{name}\b", instruction)), key=len)

    def bystanders(self, task: HouseholdTask) -> list[str]:
        """The objects that may share a task's scene without making its instruction ambiguous."""
        named = [key for key in task.goal.names if key != BIN]
        used = {self.name_used(key, task.instruction) for key in named}
        return [
            key
            for key, item in self.items.items()
            if used.isdisjoint(item.names) and not item.large and key != task.start.container
        ]


def load_catalog(mesh_folder: Path) -> Catalog:
    """The suite's objects, with their meshes in a copy of the data set's ``ycb`` folder."""
    entries = read_yaml(_FOLDER / "objects.yaml", "object list")
    return Catalog(
        {
            key: Item(mesh=mesh_folder / key / "textured.obj", **each)
            for key, each in entries.items()
        }
    )


def load_tasks() -> list[HouseholdTask]:
    """The suite's tasks, numbered from 1 for each layout and view."""
    tasks, counts = [], Counter[str]()
    for view, rows_by_start in read_yaml(_FOLDER / "tasks.yaml", "task list").items():
        for key, rows in rows_by_start.items():
            start = Start(key)
            for instruction, thing, relation, *target in rows:
                counts[group := f"{start.layout}-{view}"] += 1
                name = f"{group}-{counts[group]:02}"
                goal = (thing, GoalRelation(relation), *target)
                tasks.append(HouseholdTask(name, View(view), start, instruction, *goal))
    return tasks
