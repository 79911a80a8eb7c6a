"""Load and check scenes and suites, whether built in or written by the user."""

import logging
import os
from functools import cache
from pathlib import Path
from typing import Any

from edge_vla_common.config.files import read_yaml, validate
from edge_vla_common.config.surfaces import load_surfaces
from edge_vla_common.errors import InputError
from edge_vla_sim.assets.art.pictures import picture_of
from edge_vla_sim.worlds.cell import View
from edge_vla_sim.worlds.layout import lay_out
from edge_vla_sim.worlds.scene import CameraMount, SimScene
from edge_vla_sim.worlds.tasks import SceneTask

BUILT_IN_FOLDER = Path(__file__).parents[1] / "scenes"
SHOWCASE = "showcase"
SUITES: dict[str, tuple[str | Path, ...]] = {
    "rt2-sim24": ("glyphs", "pictures", "shapes", "numbers", "logos", "names", "faces"),
    **{
        name: tuple(sorted((BUILT_IN_FOLDER / name).glob("*.yaml")))
        for name in ("unseen", "language", "faults", "chores", "kitting", "policy")
    },
}


def built_in_scenes() -> list[str]:
    return sorted(path.stem for path in BUILT_IN_FOLDER.glob("*.yaml"))


def load_scene(name_or_path: str | Path) -> SimScene:
    """Load and check a built-in scene or a file, or raise `InputError`."""
    return _read(_path_of(name_or_path), check_assets=name_or_path not in built_in_scenes())


def camera_view(name_or_path: str | Path) -> View:
    """Where a scene mounts the camera. This is quick, since it opens no picture or mesh."""
    path = _path_of(name_or_path)
    camera = read_yaml(path, "scene file", as_text=True).get("camera", {})
    return validate(CameraMount, camera, f"camera in the scene file {path}").view


def load_suite(name_or_path: str | Path) -> list[SimScene]:
    """Load a built-in suite, a folder of scene files, or a single scene."""
    if name_or_path in SUITES:
        return [load_scene(name) for name in SUITES[str(name_or_path)]]
    if name_or_path in built_in_scenes() or not os.path.isdir(name_or_path):  # noqa: PTH112
        return [load_scene(name_or_path)]
    files = sorted(
        path for path in Path(name_or_path).glob("*") if path.suffix.lower() in (".yaml", ".yml")
    )
    if not files:
        raise InputError(f"The folder {name_or_path} holds no .yaml scene file. Check the path.")
    return [load_scene(path) for path in files]


def surfaces_file(name_or_path: str | Path) -> str:
    """The surfaces file that a scene names, or "". It opens no picture or mesh."""
    path = _path_of(name_or_path)
    name = read_yaml(path, "scene file", as_text=True).get("surfaces")
    return str(path.parent.absolute() / name) if isinstance(name, str) else ""


def find_built_in_task(instruction: str) -> tuple[SimScene, SceneTask] | None:
    """Find the built-in scene that has a task with this instruction, and return both."""
    for name in built_in_scenes():
        scene = load_scene(name)
        if task := scene.task_for(instruction):
            return scene, task
    return None


def _path_of(name_or_path: str | Path) -> Path:
    if name_or_path in built_in_scenes():
        return BUILT_IN_FOLDER / f"{name_or_path}.yaml"
    if not os.path.exists(name_or_path):  # noqa: PTH110 (Path.exists raises on a long name)
        raise InputError(
            f"There is no scene '{name_or_path}'. "
            f"Give the path of a scene file, or one of {', '.join(built_in_scenes())}."
        )
    return Path(name_or_path)


def _read(path: Path, check_assets: bool = False) -> SimScene:
    source = f"scene file {path}"
    data = read_yaml(path, "scene file", as_text=True)
    for key in ("cards", "objects"):
        if isinstance(data.get(key), list):
            data[key] = [_with_absolute_paths(each, path.parent) for each in data[key]]
    data = _with_absolute_paths(data, path.parent, ("surfaces",))
    scene = validate(SimScene, {"name": path.stem, **data}, source)
    load_surfaces(str(scene.surfaces or ""))
    try:
        if check_assets:
            _check_assets(scene)
        _check_layout(scene)
    except InputError as error:
        raise InputError(f"Bad {source}: {error.message}") from error
    return scene


def _with_absolute_paths(
    entry: Any, folder: Path, names: tuple[str, ...] = ("image", "mesh")
) -> Any:
    if not isinstance(entry, dict):
        return entry
    keys = [key for key in names if isinstance(entry.get(key), str)]
    return entry | {key: folder.absolute() / entry[key] for key in keys}


def _check_assets(scene: SimScene) -> None:
    """Open every picture and mesh, so that a bad one is reported before any slow work starts."""
    for thing in scene.things.values():
        picture_of(thing)
    for each in scene.objects:
        if each.mesh is not None:
            from edge_vla_sim.assets.meshes.reading import read_mesh  # Slow to import.

            problem = read_mesh(each.mesh, each.scale).texture_problem
            if problem and each.color is None:
                _warn_once(
                    f"The mesh {each.mesh} is drawn without its texture: {problem}. "
                    "Restore that file, or give the object a 'color'."
                )


@cache
def _warn_once(message: str) -> None:
    """Log a warning only once, since a command may load the same scene several times."""
    logging.getLogger(__name__).warning(message)


def _check_layout(scene: SimScene) -> None:
    bodies = lay_out(scene)
    for goal in (goal for task in scene.tasks for goal in task.goals):
        if goal.target and goal.relation.needs_container and not bodies[goal.target].is_container:
            raise InputError(
                f"nothing fits in '{goal.target}', whose mesh has no cavity that opens upwards. "
                "Turn it with 'rpy_deg', or use 'on'."
            )
