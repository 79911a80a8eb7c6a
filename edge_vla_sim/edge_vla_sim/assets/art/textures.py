"""Draw the textures of cards, printed objects and the table, and cache them as PNG files."""

import os
import textwrap
from collections.abc import Callable
from functools import cache
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont, ImageOps

from edge_vla_sim.assets.art.appearance import Appearance, Color
from edge_vla_sim.assets.art.pictures import TEXT_FONTS, font_path, picture_of
from edge_vla_sim.assets.cache import cache_folder, cached_file

FACES_VARIABLE = "EDGE_VLA_FACES"
"""This environment variable names a folder, outside the cache, for textures from camera images."""

_WHITE: Color = (1.0, 1.0, 1.0)
_LONG_SIDE_PX = 256
_MARGIN_FRACTION = 0.08  # Relative to the texture's shorter side.
_CAPTION_FRACTION = 0.36  # Relative to the height inside the margin.
_APPEARANCE_KEYS = {"color", "text", "font", "emoji", "logo", "portrait"}


def face_texture(thing: Appearance, width_m: float, height_m: float) -> Path:
    """The texture file for one face of a card or object, with that face's aspect ratio."""
    scale = _LONG_SIDE_PX / max(width_m, height_m)
    size = (max(8, round(width_m * scale)), max(8, round(height_m * scale)))
    appearance = thing.model_dump_json(include=_APPEARANCE_KEYS) + str(size)
    image = thing.image.read_bytes() if thing.image and thing.image.is_file() else b""
    folder = os.environ.get(FACES_VARIABLE)
    return _cached(appearance.encode() + image, lambda: draw_face(thing, size), folder)


def pattern_texture(rows: tuple[str, ...]) -> Path:
    """A square of black (``#``) and white cells."""
    cells = np.array([[0 if cell == "#" else 255 for cell in row] for row in rows], np.uint8)
    cell_px = 2 * _LONG_SIDE_PX // len(rows)
    pixels = cells.repeat(cell_px, axis=0).repeat(cell_px, axis=1)
    return _cached("".join(rows).encode(), lambda: Image.fromarray(pixels).convert("RGB"))


def wood_texture() -> Path:
    return _cached(b"wood", _draw_wood)


def draw_face(thing: Appearance, size_px: tuple[int, int]) -> Image.Image:
    """Draw the picture and text of a card or object on its background colour."""
    width, height = size_px
    picture = picture_of(thing)
    background = thing.color or _edge_color(picture if thing.image else None)
    face = Image.new("RGB", size_px, tuple(round(255 * channel) for channel in background))
    # Add no margin around a user's image, unless it has a caption.
    margin = 0 if thing.image and not thing.text else round(_MARGIN_FRACTION * min(size_px))
    top, bottom = margin, height - margin
    if picture:
        picture_height = round((bottom - top) * (1 - _CAPTION_FRACTION if thing.text else 1))
        fitted = _fit(picture, (width - 2 * margin, picture_height))
        face.paste(
            fitted,
            ((width - fitted.width) // 2, top + (picture_height - fitted.height) // 2),
            fitted,
        )
        top += picture_height + margin // 2
    if thing.text:
        is_light = np.dot(background, (0.3, 0.59, 0.11)) > 0.5
        font_file = font_path(TEXT_FONTS[thing.font])
        _draw_text(face, thing.text, font_file, (margin, top, width - margin, bottom), is_light)
    return face


def _fit(picture: Image.Image, max_size_px: tuple[int, int]) -> Image.Image:
    scale = min(max_size_px[0] / picture.width, max_size_px[1] / picture.height)
    size = (max(1, round(picture.width * scale)), max(1, round(picture.height * scale)))
    return picture.resize(size, Image.LANCZOS)  # type: ignore[attr-defined]


def _edge_color(picture: Image.Image | None) -> Color:
    """The colour with which to extend a picture that does not fill the face."""
    if picture is None:
        return _WHITE
    pixels = np.asarray(picture)
    edge = np.concatenate([pixels[0], pixels[-1], pixels[:, 0], pixels[:, -1]])
    red, green, blue, alpha = np.median(edge, axis=0) / 255
    return (red, green, blue) if alpha > 0.5 else _WHITE


def _draw_text(
    face: Image.Image,
    text: str,
    font_file: str,
    area: tuple[int, int, int, int],
    use_dark_ink: bool,
) -> None:
    """Centre text in an area, with the line breaks that let it be largest."""
    left, top, right, bottom = area
    draw = ImageDraw.Draw(face)
    trial_px = 100
    trial_font = ImageFont.truetype(font_file, trial_px)

    def scale_of(lines: str) -> float:
        x0, y0, x1, y1 = draw.multiline_textbbox((0, 0), lines, trial_font)
        return float(min((right - left) / max(x1 - x0, 1), (bottom - top) / max(y1 - y0, 1)))

    wrappings = dict.fromkeys(
        textwrap.fill(text, columns, break_long_words=False) for columns in range(len(text), 0, -1)
    )
    lines = text if "\n" in text else max(wrappings, key=scale_of)
    size_px = min(trial_px * scale_of(lines), 0.85 * face.height)
    font = ImageFont.truetype(font_file, max(1, int(size_px)))
    x0, y0, x1, y1 = draw.multiline_textbbox((0, 0), lines, font, align="center")
    corner = (int(left + right - x0 - x1) // 2, int(top + bottom - y0 - y1) // 2)
    draw.multiline_text(corner, lines, "#111" if use_dark_ink else "#fff8ea", font, align="center")


def _draw_wood() -> Image.Image:
    """Oak-coloured grain that runs along the image's rows."""
    side = 1024
    random = np.random.default_rng(0)

    def noise(columns: int, rows: int) -> "np.typing.NDArray[np.float32]":
        coarse = Image.fromarray(random.standard_normal((rows, columns)).astype(np.float32))
        return np.asarray(coarse.resize((side, side), Image.BICUBIC))  # type: ignore[attr-defined]

    rings = np.sin(np.arange(side)[:, None] * 0.42 + 3.5 * noise(4, 14) + 0.5 * noise(14, 60))
    grain = 0.35 * rings + 0.45 * noise(24, 700) + 0.4 * noise(3, 22)
    grey = Image.fromarray(np.clip(128 + 42 * grain, 0, 255).astype(np.uint8))
    return ImageOps.colorize(grey, "#9a6f45", "#d2ab7c")


@cache
def _drawing_code() -> bytes:
    """This package's source. It is part of each cache key, so a change redraws the textures."""
    return b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))


def _cached(key: bytes, draw: Callable[[], Image.Image], folder: str | None = None) -> Path:
    textures = Path(folder or cache_folder("textures"))
    return cached_file(textures, _drawing_code() + key, ".png", lambda path: draw().save(path))
