"""File helpers shared by everything that the agent and its skills store on disk."""

import contextlib
import io
import json
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from edge_vla_common.config.files import ModelT, read_text, require_known_format, validate
from edge_vla_common.errors import InputError

_JPEG_QUALITY = 90
# What NumPy and Pillow raise for a missing, truncated or corrupt file.
_READ_ERRORS = (
    OSError,
    ValueError,
    LookupError,
    EOFError,
    SyntaxError,
    zipfile.BadZipFile,
    zlib.error,
    Image.DecompressionBombError,
)


def read_versioned(model: type[ModelT], path: Path, what: str, version: int = 1) -> ModelT:
    """Read a JSON file whose ``format`` key must equal ``version``, or raise `InputError`.

    ``what`` names the kind of file in error messages, such as "record".
    """
    try:
        data = json.loads(read_text(path, what))
    except (ValueError, RecursionError) as error:
        raise InputError(f"The {what} {path} is damaged: {error}.") from error
    if not isinstance(data, dict):
        raise InputError(f"The {what} {path} is damaged: it holds no JSON object.")
    require_known_format(data.get("format"), version, f"{what} {path}")
    if data.get("format") != version:
        raise InputError(f"The {what} {path} is damaged: it has no valid format number.")
    return validate(model, data, f"{what} {path}")


def encode_image(pixels: NDArray[Any], *, lossless: bool) -> bytes:
    """Encode pixels as a PNG file if ``lossless``, and otherwise as JPEG, ten times faster."""
    image, file = Image.fromarray(pixels), io.BytesIO()
    if lossless:
        image.save(file, "PNG", compress_level=1, compress_type=zlib.Z_RLE)
    else:
        image.save(file, "JPEG", quality=_JPEG_QUALITY)
    return file.getvalue()


def read_image(path: Path) -> NDArray[Any]:
    """Read the pixels of a PNG or JPEG file, or raise `InputError`."""
    with reporting_damage(path), Image.open(path, formats=("PNG", "JPEG")) as image:
        return np.array(image)


@contextlib.contextmanager
def reporting_damage(path: Path) -> Iterator[None]:
    """Turn a failure to read or decode ``path`` inside the block into an `InputError`."""
    try:
        yield
    except _READ_ERRORS as error:
        raise InputError(f"{path} is missing or damaged.") from error
