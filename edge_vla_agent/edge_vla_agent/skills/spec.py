"""What a skill is: a function with typed arguments and output, a description and an example."""

from __future__ import annotations

import base64
import inspect
import io
import re
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from enum import Enum
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, TypeVar, get_type_hints

import PIL.Image
from pydantic import BaseModel, ConfigDict, Field

from edge_vla_common.config.files import StrictModel, validate
from edge_vla_common.errors import ConfigurationError, InputError
from edge_vla_common.types.scene import Picture

if TYPE_CHECKING:
    from edge_vla_agent.skills.context import SkillContext

# A name must also do for a Python function and for a tool of MCP or OpenAI.
_NAME = re.compile(r"[a-z][a-z0-9_]{0,63}")


class Effect(str, Enum):
    """What a skill may change. Only ``MOVES`` takes the busy lock, and only it may move."""

    READS = "reads"
    STORES = "stores"
    MOVES = "moves"
    HALTS = "halts"

    @property
    def changes_things(self) -> bool:
        """Whether a read-only caller or a dry run must be kept from it."""
        return self in (Effect.STORES, Effect.MOVES)


class Arguments(StrictModel):
    """The base of a skill's arguments, and itself those of a skill that takes none."""


class Output(BaseModel):
    """The base of a skill's output."""

    model_config = ConfigDict(allow_inf_nan=False, protected_namespaces=())

    message: str = Field(default="", description="What came of it, for a person.")


class Image(BaseModel):
    """A picture in an output."""

    mime_type: Literal["image/png", "image/jpeg"]
    data: str = Field(description="Base64.")

    @classmethod
    def of(cls, picture: Picture) -> Image:
        """From RGB or RGBA pixels."""
        file = io.BytesIO()
        PIL.Image.fromarray(picture).save(file, "PNG", compress_level=3)
        return cls(mime_type="image/png", data=base64.b64encode(file.getvalue()).decode())

    @property
    def content(self) -> bytes:
        """As a file of its type would hold it."""
        return base64.b64decode(self.data)


class SkillDescription(BaseModel):
    """All that a caller knows of a skill. The schemas are JSON schemas.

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


@dataclass(frozen=True, kw_only=True)
class SkillSpec:
    """One skill. `skill` makes it from a function.

    Attributes:
        example: Arguments that show its use.
        has_dry_run: It heeds ``context.dry_run``. Otherwise, if it changes things, a dry run
            only checks the arguments.
    """

    name: str
    description: str
    effect: Effect
    arguments: type[Arguments]
    output: type[Output]
    example: Mapping[str, Any]
    run: Callable[[SkillContext, Any], Output]
    has_dry_run: bool = False
    revision: str = ""

    def __post_init__(self) -> None:
        if not _NAME.fullmatch(self.name):
            raise ConfigurationError(
                f"{self.name!r:.80} cannot name a skill. Use up to 64 lower-case letters, digits "
                "and underscores, and start with a letter."
            )
        if not self.description.strip():
            raise ConfigurationError(f"The skill {self.name} needs a docstring to describe it.")
        validate(self.arguments, dict(self.example), f"example of the skill {self.name}")

    def parse(self, arguments: Mapping[str, Any]) -> Arguments:
        """Raise `InputError` for arguments that do not fit."""
        return validate(self.arguments, dict(arguments), f"arguments for {self.name}")

    def require_revision(self, revisions: Collection[str]) -> None:
        """Raise `InputError` if a caller gave the revisions that it saw, and this is another."""
        if revisions and self.revision and self.revision not in revisions:
            raise InputError(
                f"The program {self.name} has changed since it was looked up, so it was not run. "
                "Look at it again."
            )

    @cached_property
    def described(self) -> SkillDescription:
        arguments = self.arguments.model_json_schema()
        output = self.output.model_json_schema(mode="serialization")
        for schema in (arguments, output):  # A class's name and docstring are not for callers.
            schema.pop("title", None)
            schema.pop("description", None)
        return SkillDescription(
            name=self.name,
            description=self.description,
            effect=self.effect,
            input_schema=arguments,
            output_schema=output,
            example=dict(self.example),
            revision=self.revision,
        )


ArgumentsT = TypeVar("ArgumentsT", bound=Arguments)


def skill(
    effect: Effect, *, example: Mapping[str, Any] | None = None, has_dry_run: bool = False
) -> Callable[[Callable[[SkillContext, ArgumentsT], Output]], SkillSpec]:
    """Make a skill of a function. Its name, docstring and annotations become the skill's."""

    def make(function: Callable[[SkillContext, ArgumentsT], Output]) -> SkillSpec:
        hints, parameters = get_type_hints(function), list(inspect.signature(function).parameters)
        arguments = hints.get(parameters[1]) if len(parameters) == 2 else None
        output = hints.get("return")
        if not (
            isinstance(arguments, type)
            and isinstance(output, type)
            and issubclass(arguments, Arguments)
            and issubclass(output, Output)
        ):
            raise ConfigurationError(
                f"The skill {function.__name__} must take a context and an `Arguments`, and return "
                "an `Output`. Annotate it with those classes, or with subclasses."
            )
        return SkillSpec(
            name=function.__name__,
            description=" ".join((function.__doc__ or "").split()),
            effect=effect,
            arguments=arguments,
            output=output,
            example=example or {},
            run=function,
            has_dry_run=has_dry_run,
        )

    return make
