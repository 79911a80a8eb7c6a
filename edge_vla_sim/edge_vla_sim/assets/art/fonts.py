"""Find the font files for printed text and emoji, in the Python environment or the system."""

import os
import sys
from functools import cache
from pathlib import Path

from edge_vla_common.errors import ConfigurationError

TEXT_FONTS = {
    "sans-bold": "DejaVuSans-Bold.ttf",
    "serif": "DejaVuSerif.ttf",
    "serif-bold": "DejaVuSerif-Bold.ttf",
    "mono": "DejaVuSansMono.ttf",
    "mono-bold": "DejaVuSansMono-Bold.ttf",
}
EMOJI_FONT = "NotoColorEmoji.ttf"


@cache
def font_path(file_name: str) -> str:
    prefixes = (sys.prefix, os.environ.get("CONDA_PREFIX", sys.prefix), "/usr/share")
    for prefix in prefixes:
        for path in (Path(prefix) / "fonts").rglob(file_name):
            return str(path)
    raise ConfigurationError(
        f"The font {file_name} is missing. Install fonts-dejavu-core and fonts-noto-color-emoji."
    )
