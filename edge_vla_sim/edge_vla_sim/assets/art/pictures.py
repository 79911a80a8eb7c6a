"""Load or draw what is printed on a card or object: an image, emoji, logo, portrait or font."""

import io
import os
import sys
import unicodedata
import warnings
from functools import cache
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont, ImageOps

from edge_vla_common.errors import ConfigurationError, InputError
from edge_vla_sim.assets.art.appearance import Appearance
from edge_vla_sim.assets.art.portrait import portrait_svg

TEXT_FONTS = {
    "sans-bold": "DejaVuSans-Bold.ttf",
    "serif": "DejaVuSerif.ttf",
    "serif-bold": "DejaVuSerif-Bold.ttf",
    "mono": "DejaVuSansMono.ttf",
    "mono-bold": "DejaVuSansMono-Bold.ttf",
}
_EMOJI_FONT = "NotoColorEmoji.ttf"
_EMOJI_SIZE_PX = 109  # The font holds bitmaps of this size only.
_VECTOR_SIZE_PX = 256
_MAX_IMAGE_PIXELS = 4096 * 4096  # Limits memory: decoding takes up to 12 bytes a pixel.


def picture_of(thing: Appearance) -> Image.Image | None:
    """The picture of a card or object as RGBA, or None. Raises `InputError` for a bad one."""
    if thing.image:
        return _read_image(thing)
    if thing.emoji:
        return _draw_emoji(thing.emoji)
    if thing.logo:
        return _draw_logo(thing.logo)
    return _rasterise(portrait_svg(thing.portrait)) if thing.portrait else None


@cache
def font_path(file_name: str) -> str:
    prefixes = (sys.prefix, os.environ.get("CONDA_PREFIX", sys.prefix), "/usr/share")
    for prefix in prefixes:
        for path in (Path(prefix) / "fonts").rglob(file_name):
            return str(path)
    raise ConfigurationError(
        f"The font {file_name} is missing. Install fonts-dejavu-core and fonts-noto-color-emoji."
    )


def _read_image(thing: Appearance) -> Image.Image:
    assert thing.image is not None
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", Image.DecompressionBombWarning)
            file = Image.open(thing.image)
        with file:
            if file.width * file.height > _MAX_IMAGE_PIXELS:
                raise InputError(
                    f"The image of '{thing.name}', {thing.image}, is {file.width} x {file.height}. "
                    f"Shrink it to {_MAX_IMAGE_PIXELS // 10**6} megapixels or less."
                )
            image = ImageOps.exif_transpose(file) or file
            if image.mode.startswith("I"):  # Pillow would clip 16-bit grey to white.
                image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
            return image.convert("RGBA")
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        reason = getattr(error, "strerror", None) or "it is damaged, too large or not a picture"
        raise InputError(
            f"Cannot read the image of '{thing.name}', {thing.image}: {reason}. "
            "Name a PNG or JPEG, relative to the scene file."
        ) from error


def _draw_emoji(emoji: str) -> Image.Image:
    try:
        characters = unicodedata.lookup(emoji) if emoji.isascii() else emoji
    except KeyError:
        characters = ""
    image = Image.new("RGBA", (4 * _EMOJI_SIZE_PX, 2 * _EMOJI_SIZE_PX))
    font = ImageFont.truetype(font_path(_EMOJI_FONT), _EMOJI_SIZE_PX)
    ImageDraw.Draw(image).text((0, 0), characters, font=font, embedded_color=True)
    if not image.getbbox():
        raise InputError(f"There is no emoji '{emoji}'. Give the character or its Unicode name.")
    return image.crop(image.getbbox())


def _draw_logo(slug: str) -> Image.Image:
    try:
        from simplepycons import all_icons
    except ImportError as error:
        raise ConfigurationError("Logos need a package. Run `pip install simplepycons`.") from error
    try:
        icon = all_icons[slug.lower()]
    except KeyError as error:
        raise InputError(f"There is no logo '{slug}'. Give a Simple Icons slug.") from error
    image = _rasterise(icon.raw_svg.strip().replace("<svg", f'<svg fill="{icon.primary_color}"', 1))
    return image.crop(image.getbbox())


def _rasterise(svg: str) -> Image.Image:
    try:
        import resvg_py
    except ImportError as error:
        raise ConfigurationError("Drawings need a package. Run `pip install resvg_py`.") from error
    png = resvg_py.svg_to_bytes(svg_string=svg, width=_VECTOR_SIZE_PX, skip_system_fonts=True)
    return Image.open(io.BytesIO(bytes(png))).convert("RGBA")
