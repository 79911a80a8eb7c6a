"""The definition of a skill: its name, effect, typed arguments and typed output."""

from __future__ import annotations

import base64
import io
import re
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from enum import Enum
from functools import cached_property
from typing import Any, Literal

import PIL.Image
from pydantic import BaseModel, ConfigDict, Field

from edge_vla_common.config.files import StrictModel, validate
from edge_vla_common.errors import ConfigurationError, InputError
from edge_vla_common.types.embodiment import Capability
from edge_vla_common.types.scene import Picture

# A skill's name must also be valid as a Python function name and as an MCP or OpenAI tool name.
_NAME_PATTERN = re.compile(r"[a-z][a-z0-9_]{0,63}")

_STRING_ARRAY_SCHEMA = {"type": "array", "items": {"type": "string"}}
# The agent adds these to the output of every skill that moves.
_EFFECT_PROPERTIES = {
    "moved": _STRING_ARRAY_SCHEMA | {"description": "The things that were moved as asked."},
    "touched": _STRING_ARRAY_SCHEMA | {"description": "Any others that were handled or displaced."},
    "drops": {"type": "integer", "description": "How often a thing slipped out of the fingers."},
}


class Effect(str, Enum):
    """What a skill may change. Only a ``MOVES`` skill may move, and it takes the busy lock."""

    READS = "reads"
    STORES = "stores"
    MOVES = "moves"
    HALTS = "halts"

    @property
    def changes_things(self) -> bool:
        """Whether the skill must be withheld from read-only callers and from dry runs."""
        return self in (Effect.STORES, Effect.MOVES)


class Arguments(StrictModel):
    """The base class of a skill's arguments. Use it directly for a skill that takes none."""


class Output(BaseModel):
    """The base of a skill's output."""

    model_config = ConfigDict(allow_inf_nan=False, protected_namespaces=())

    message: str = Field(default="", description="A summary of the result, for a person.")


class Image(BaseModel):
    """A picture in an output."""

    mime_type: Literal["image/png", "image/jpeg"]
    data: str = Field(description="Base64.")

    @classmethod
    def of(cls, picture: Picture) -> Image:
        """Encode RGB or RGBA pixels as PNG."""
        file = io.BytesIO()
        PIL.Image.fromarray(picture).save(file, "PNG", compress_level=3)
        return cls(mime_type="image/png", data=base64.b64encode(file.getvalue()).decode())

    @property
    def content(self) -> bytes:
        """The encoded PNG or JPEG bytes."""
        return base64.b64decode(self.data)


class SkillDescription(BaseModel):
    """A skill as clients see it, with JSON schemas for its arguments and output.

    ``revision`` changes whenever a saved program does, and is empty for any other skill.
    """

    model_config = ConfigDict(frozen=True)

    name: str
    description: str
    effect: Effect
    input_schema: dict[str, Any]
    output_schema: dict[str, Any]
    example: dict[str, Any]
    revision: str = ""
    requires: tuple[Capability, ...] = ()


@dataclass(frozen=True, kw_only=True)
class SkillSpec:
    """A runnable skill, usually made by the `skill` decorator.

    Attributes:
        example: Valid arguments that show how the skill is used.
        run: The skill's function, called with a `SkillContext` and the parsed arguments.
        requires: The capabilities that the robot must have. If one is missing, a call is
            refused before ``run`` starts.
        has_dry_run: Whether ``run`` honours ``context.dry_run``. If not, a dry run of a skill that
            moves or stores only validates the arguments.
        revision: Identifies the version of a saved program.
    """

    name: str
    description: str
    effect: Effect
    arguments: type[Arguments]
    output: type[Output]
    example: Mapping[str, Any]
    run: Callable[[Any, Any], Output]
    requires: frozenset[Capability] = frozenset()
    has_dry_run: bool = False
    revision: str = ""

    def __post_init__(self) -> None:
        if not _NAME_PATTERN.fullmatch(self.name):
            raise ConfigurationError(
                f"{self.name!r:.80} cannot name a skill. Use up to 64 lower-case letters, digits "
                "and underscores, and start with a letter."
            )
        if not self.description.strip():
            raise ConfigurationError(f"The skill {self.name} needs a docstring to describe it.")
        validate(self.arguments, dict(self.example), f"example of the skill {self.name}")

    def parse(self, arguments: Mapping[str, Any]) -> Arguments:
        """Validate a call's arguments, or raise `InputError`."""
        return validate(self.arguments, dict(arguments), f"arguments for {self.name}")

    def require_revision(self, revisions: Collection[str]) -> None:
        """Raise `InputError` if ``revisions`` is given and lacks this program's revision."""
        if revisions and self.revision and self.revision not in revisions:
            raise InputError(
                f"The program {self.name} has changed since it was looked up, so it was not run. "
                "Look at it again."
            )

    @cached_property
    def described(self) -> SkillDescription:
        arguments = self.arguments.model_json_schema()
        output = self.output.model_json_schema(mode="serialization")
        for schema in (arguments, output):  # Hide the Python class's name and docstring.
            schema.pop("title", None)
            schema.pop("description", None)
        if self.effect is Effect.MOVES:
            output["properties"] = _EFFECT_PROPERTIES | output["properties"]
        return SkillDescription(
            name=self.name,
            description=self.description,
            effect=self.effect,
            input_schema=arguments,
            output_schema=output,
            example=dict(self.example),
            revision=self.revision,
            requires=tuple(sorted(self.requires)),
        )
