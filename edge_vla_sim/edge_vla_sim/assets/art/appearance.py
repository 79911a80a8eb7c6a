"""The keys of a scene file that say how a card or an object looks: colour, text and picture."""

import difflib
import re
import unicodedata
from pathlib import Path
from typing import Annotated, Any, Literal

from PIL import ImageColor
from pydantic import AfterValidator, BeforeValidator, Field, StringConstraints, model_validator

from edge_vla_common.config.files import StrictModel

# Accents and spaces are normalised, so that names which look the same compare equal.
Name = Annotated[
    str,
    StringConstraints(strip_whitespace=True, min_length=1),
    AfterValidator(lambda name: " ".join(unicodedata.normalize("NFC", name).split())),
]
_Fraction = Annotated[float, Field(ge=0, le=1)]
# These override the CSS colours, whose "brown" looks red and whose "purple" is nearly magenta.
_BASIC_COLORS = {
    "red": (0.8, 0.05, 0.05),
    "orange": (0.95, 0.45, 0.05),
    "yellow": (0.95, 0.85, 0.05),
    "green": (0.05, 0.6, 0.1),
    "blue": (0.05, 0.15, 0.8),
    "purple": (0.45, 0.1, 0.7),
    "pink": (0.95, 0.5, 0.7),
    "brown": (0.4, 0.22, 0.08),
    "black": (0.03, 0.03, 0.03),
    "grey": (0.5, 0.5, 0.5),
    "gray": (0.5, 0.5, 0.5),
    "white": (0.95, 0.95, 0.95),
}


def _rgb_of_name(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    name = re.sub(r"[\s_-]", "", value.lower())
    try:
        return _BASIC_COLORS.get(name) or tuple(each / 255 for each in ImageColor.getrgb(name)[:3])
    except ValueError:
        similar = difflib.get_close_matches(name, ImageColor.colormap, n=1, cutoff=0.8)
        raise ValueError(
            f"no colour has this name: did you mean '{similar[0]}'?"
            if similar
            else "give a colour's name, '#rrggbb', or [red, green, blue] from 0 to 1"
        ) from None


Color = Annotated[tuple[_Fraction, _Fraction, _Fraction], BeforeValidator(_rgb_of_name)]


class Portrait(StrictModel):
    """The features of a cartoon face, which is drawn in place of a photograph of a person."""

    hair: Literal["short", "long", "none"] = "short"
    hair_color: Color = (0.1, 0.08, 0.07)
    skin_color: Color = (0.96, 0.78, 0.64)
    shirt_color: Color = (0.2, 0.4, 0.7)
    glasses: bool = False
    beard: bool = False
    lipstick: bool = False


class Appearance(StrictModel):
    """How a named card or object looks. Given with a picture, ``text`` is its caption."""

    name: Name
    color: Color | None = None
    text: Annotated[str, Field(max_length=200)] | None = None
    font: Literal["sans-bold", "serif", "serif-bold", "mono", "mono-bold"] = "sans-bold"
    image: Path | None = None
    emoji: Name | None = None
    logo: Name | None = None
    portrait: Portrait | None = None

    @model_validator(mode="after")
    def _check_one_picture(self) -> "Appearance":
        if sum(map(bool, (self.image, self.emoji, self.logo, self.portrait))) > 1:
            raise ValueError(f"give '{self.name}' only one of image, emoji, logo and portrait")
        return self

    @property
    def is_printed(self) -> bool:
        """Whether the card or object shows text or a picture."""
        return any((self.text, self.image, self.emoji, self.logo, self.portrait))
