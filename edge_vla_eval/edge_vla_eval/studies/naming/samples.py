"""Builds the calibration's pictures, as a camera a metre away would see them, with their names.

Photos are the cut-outs of Tux Paint's stamps (Bill Kendrick and contributors, GPL-2), with the
captions that their authors wrote. Artwork is the look-alike study's emoji, and brand marks.
"""

import io
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from PIL import Image, ImageFilter

from edge_vla_common.errors import InputError
from edge_vla_common.types.scene import Mask, Picture
from edge_vla_eval.studies.look_alikes.study import Row, cases, scene_of
from edge_vla_perception.measurement.entities import crop_picture
from edge_vla_sim.assets.art.textures import wood_texture

_FOLDERS = ("clothes", "food", "hobbies", "household", "medical", "sports")  # Things on tables.
_CAPTION = re.compile(r"An? (?:pair of |bunch of |head of )?((?:[a-z-]+ ){0,2}[a-z]+)\.")
_VIEWS = 2
_SIDE_RANGE_PX = (32, 96)  # A thing of 5 to 15 cm.
_TABLE_PX = 160
# Marks that the simulator can draw, none of them in a benchmark, with what each brand is known for.
_BRANDS = {
    "audi": "a car maker", "bitcoin": "a cryptocurrency",
    "discord": "a chat app", "dropbox": "cloud storage", "firefox": "a web browser",
    "github": "code hosting", "gitlab": "code hosting", "mastercard": "a credit card",
    "mazda": "a car maker", "opera": "a web browser", "paypal": "online payments",
    "playstation": "a game console", "puma": "sportswear", "telegram": "a chat app",
    "ubuntu": "an operating system",
}  # fmt: skip


@dataclass(frozen=True, eq=False)
class Sample:
    """A picture with phrases that mean it.

    Samples of one ``group`` show the same kind of thing, so none's name is wrong for another.
    """

    group: str
    picture: Picture
    right: tuple[str, ...]


def photos(stamps: Path) -> list[Sample]:
    """Each captioned photo in the folder, in several poses on several tables."""
    random, samples = np.random.default_rng(0), []
    for path in sorted(each for name in _FOLDERS for each in (stamps / name).rglob("*.png")):
        caption = path.with_suffix(".txt")
        if "cartoon" in path.relative_to(stamps).parts or not caption.exists():
            continue
        if match := _CAPTION.fullmatch(caption.read_text(encoding="utf-8").split("\n")[0].strip()):
            name, noun = match[1], match[1].split()[-1]
            with Image.open(path) as file:
                views = [_on_a_table(file.convert("RGBA"), random) for _ in range(_VIEWS)]
            samples += [Sample(noun, each, tuple(dict.fromkeys((name, noun)))) for each in views]
    if not samples:
        raise InputError(f"There are no stamps in {stamps}. Name Tux Paint's folder `stamps`.")
    return samples


def _on_a_table(cutout: Image.Image, random: np.random.Generator) -> Picture:
    """The cut-out at any angle, with a shadow, uneven light, blur, noise and JPEG's artefacts."""
    side_px = int(random.integers(*_SIDE_RANGE_PX))
    thing = cutout.rotate(random.uniform(0, 360), Image.Resampling.BICUBIC, expand=True)
    thing = thing.crop(thing.getchannel("A").getbbox())
    thing.thumbnail((side_px, side_px))
    if random.random() < 0.5:
        with Image.open(wood_texture()) as wood:
            table = wood.convert("RGB").resize((4 * _TABLE_PX,) * 2)
        table = table.crop((0, 0, _TABLE_PX, _TABLE_PX))
    else:
        red, green, blue = map(int, random.uniform(50, 215) + random.uniform(-30, 30, 3))
        table = Image.new("RGB", (_TABLE_PX, _TABLE_PX), (red, green, blue))
    left, top = ((_TABLE_PX - each) // 2 for each in thing.size)
    table.paste("black", (left + 2, top + 3), thing.getchannel("A").point(lambda a: a // 3))
    table.paste(thing, (left, top), thing)
    rgb = np.asarray(table.filter(ImageFilter.GaussianBlur(random.uniform(0.3, 0.9))))
    light = random.uniform(0.6, 1.05) * random.uniform(0.92, 1.08, 3)
    noisy = (rgb * light + random.normal(0, 2, rgb.shape)).clip(0, 255).astype(np.uint8)
    Image.fromarray(noisy).save(file := io.BytesIO(), "JPEG", quality=85)
    mask = Mask((left, top), np.asarray(thing.getchannel("A")) > 64)
    return crop_picture(np.asarray(Image.open(file)), mask)


def artwork() -> Iterator[tuple[str, Sample]]:
    """Yield each card with its half, which for an emoji is the look-alike study's."""
    rows = [(half, row) for half, group, row in cases() if group == "pictures"]
    blank = Row(right=(), wrong=())
    for number, (brand, hint) in enumerate(_BRANDS.items()):
        row = blank.model_copy(update={"logo": brand, "right": (brand, hint)})
        rows.append((("tuning", "check")[number % 2], row))
    for half, row in rows:
        sample = Sample(row.emoji or "", scene_of(row).entities[0].picture, row.right)
        yield half, replace(sample, group=row.right[1]) if row.logo else sample
