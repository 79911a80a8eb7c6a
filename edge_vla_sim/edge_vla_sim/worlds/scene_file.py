"""Reading scene files: a user's own, or the built-in ones."""

import os
from pathlib import Path
from typing import Any

import yaml

from edge_vla_common.config.files import parse_yaml, read_text, validate
from edge_vla_common.errors import InputError
from edge_vla_sim.assets.art.pictures import check_picture
from edge_vla_sim.worlds.layout import lay_out
from edge_vla_sim.worlds.scene import SceneTask, SimScene

BUILT_IN_FOLDER = Path(__file__).parents[1] / "scenes"
SHOWCASE = "showcase"
SUITES: dict[str, tuple[str | Path, ...]] = {
    "rt2-sim24": ("glyphs", "pictures", "shapes", "numbers", "logos", "names", "faces"),
    **{
        name: tuple(sorted((BUILT_IN_FOLDER / name).glob("*.yaml")))
        for name in ("unseen", "language", "faults", "chores", "policy")
    },
}


class _TextLoader(yaml.SafeLoader):
    """Keeps every value as it was typed, so that `text: 007` and `relation: on` stay text."""


_TextLoader.yaml_implicit_resolvers = {
    first: [(tag, pattern) for tag, pattern in resolvers if tag.endswith((":null", ":merge"))]
    for first, resolvers in yaml.SafeLoader.yaml_implicit_resolvers.items()
}


def built_in_scenes() -> list[str]:
    return sorted(path.stem for path in BUILT_IN_FOLDER.glob("*.yaml"))


def load_scene(name_or_path: str | Path) -> SimScene:
    """Load and check a built-in scene or a file, or raise `InputError`."""
    if name_or_path in built_in_scenes():
        return _read(BUILT_IN_FOLDER / f"{name_or_path}.yaml")
    if not os.path.exists(name_or_path):  # noqa: PTH110 (Path.exists raises on a long name)
        raise InputError(
            f"There is no scene '{name_or_path}'. "
            f"Give the path of a scene file, or one of {', '.join(built_in_scenes())}."
        )
    path = Path(name_or_path)
    scene = _read(path)
    for thing in scene.things.values():
        try:
            check_picture(thing)
        except InputError as error:
            raise InputError(f"Bad scene file {path}: {error.message}") from error
    return scene


def load_suite(name_or_path: str | Path) -> list[SimScene]:
    """The scenes of a built-in suite, of a folder of scene files, or one scene."""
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


def find_built_in_task(instruction: str) -> tuple[SimScene, SceneTask] | None:
    """The built-in scene that lists an instruction, and its task."""
    for name in built_in_scenes():
        scene = load_scene(name)
        if task := scene.task_for(instruction):
            return scene, task
    return None


def _read(path: Path) -> SimScene:
    source = f"scene file {path}"
    text = read_text(path, "scene file")
    parse_yaml(text, source)  # For its errors.
    data = next(each for each in yaml.load_all(text, _TextLoader) if each is not None)
    for key in ("cards", "objects"):
        if isinstance(data.get(key), list):
            data[key] = [_with_absolute_image(each, path.parent) for each in data[key]]
    scene = validate(SimScene, {"name": path.stem, **data}, source)
    try:
        lay_out(scene)
    except InputError as error:
        raise InputError(f"Bad {source}: {error.message}") from error
    return scene


def _with_absolute_image(entry: Any, folder: Path) -> Any:
    if isinstance(entry, dict) and isinstance(entry.get("image"), str):
        return {**entry, "image": folder.absolute() / entry["image"]}
    return entry
