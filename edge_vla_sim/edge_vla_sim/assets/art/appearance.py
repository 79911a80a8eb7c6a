"""The keys of a scene file that say how a card or an object looks: colour, text and picture."""

import unicodedata
from pathlib import Path
from typing import Annotated, Literal

from pydantic import AfterValidator, Field, StringConstraints, model_validator

from edge_vla_common.config.files import StrictModel

# Accents and spaces are normalised, so that names which look the same compare equal.
Name = Annotated[
    str,
    StringConstraints(strip_whitespace=True, min_length=1),
    AfterValidator(lambda name: " ".join(unicodedata.normalize("NFC", name).split())),
]
_Fraction = Annotated[float, Field(ge=0, le=1)]
Color = tuple[_Fraction, _Fraction, _Fraction]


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
