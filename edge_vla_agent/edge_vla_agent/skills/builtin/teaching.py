"""Skills that teach, list and forget the names of things."""

import base64
from typing import Literal

from pydantic import BaseModel, Field, model_validator

from edge_vla_agent.skills import Arguments, Effect, Output, SkillContext, skill
from edge_vla_agent.skills.things import ThingName, Words, resolve_entity
from edge_vla_agent.teaching import teacher
from edge_vla_agent.teaching.attention import Attention
from edge_vla_agent.teaching.models import TaughtModels
from edge_vla_agent.teaching.pictures import decode_photo, upright
from edge_vla_agent.teaching.store import MAX_VIEWS, TaughtThings
from edge_vla_common.errors import InputError
from edge_vla_common.types.request import Lesson
from edge_vla_common.types.scene import NO_ENTITY, Picture


class NameArguments(Arguments):
    name: Words = Field(description="The name of the thing, such as spacer.")


class TeachThingArguments(NameArguments):
    thing: ThingName | None = Field(
        default=None,
        description="An id or a description. Null for what is held, alone in view, new, or was "
        "just handled.",
    )
    pictures: list[str] = Field(
        default=[],
        max_length=MAX_VIEWS,
        description="Instead of a thing in view: photographs of it, as base64 PNG, JPEG or WebP.",
    )
    action: Literal["teach", "add", "replace"] = Field(
        default="teach",
        description="If the name is known: teach adds photographs, or a thing in view that looks "
        "alike. add adds any thing, and replace drops the earlier pictures.",
    )

    @model_validator(mode="after")
    def _check_one_source(self) -> "TeachThingArguments":
        if self.pictures and self.thing is not None:
            raise ValueError("give a thing or pictures, not both")
        return self


class TaughtName(BaseModel):
    name: str
    pictures: int = Field(description="How many are stored.")


class TaughtNames(Output):
    things: list[TaughtName]


def taught_names(things: TaughtThings, message: str) -> TaughtNames:
    listed = [TaughtName(name=each.name, pictures=len(each.views)) for each in things.all()]
    return TaughtNames(message=message, things=listed)


@skill(Effect.STORES, example={"name": "spacer", "thing": "the grey cylinder"}, has_dry_run=True)
def teach_thing(context: SkillContext, arguments: TeachThingArguments) -> TaughtNames:
    """Learn a name for a thing in view, or for one in photographs. The arm does not move."""
    models, cancel, things = context.models, context.cancel, context.shared(TaughtThings)
    assert isinstance(models, TaughtModels)
    name = teacher.checked_name(arguments.name, lambda words: models.read(words, cancel))
    if arguments.pictures:
        photos = [_decode(each, f"picture {n}") for n, each in enumerate(arguments.pictures, 1)]
        models.embed([], [upright(photos[0])], cancel)  # Fail now if the profile cannot embed.
        options = {"replace": arguments.action == "replace", "dry_run": context.dry_run}
        return taught_names(things, teacher.teach_photos(things, name, photos, **options))
    scene, arm = context.observe(), context.robot.arm_state()
    held_id = arm.held_id if arm.holding else NO_ENTITY
    showing = teacher.Teacher(models, scene, cancel, context.dry_run, held_id)
    if arguments.thing is None:
        entity = showing.the_only(context.shared(Attention).candidates(scene, arm), name)
    else:
        entity = resolve_entity(context, arguments.thing, scene)
    return taught_names(things, showing.teach(Lesson(name, action=arguments.action), entity))


@skill(Effect.READS)
def list_things(context: SkillContext, _: Arguments) -> TaughtNames:
    """List the things that were taught by name."""
    things = context.shared(TaughtThings)
    return taught_names(things, teacher.listing(things))


@skill(Effect.STORES, example={"name": "spacer"}, has_dry_run=True)
def forget_thing(context: SkillContext, arguments: NameArguments) -> TaughtNames:
    """Delete a taught name and its pictures."""
    things = context.shared(TaughtThings)
    return taught_names(things, teacher.forget(things, arguments.name, dry_run=context.dry_run))


def _decode(text: str, what: str) -> Picture:
    encoded = text.partition(",")[2] if text.startswith("data:") else text
    try:
        data = base64.b64decode("".join(encoded.split()), validate=True)
    except ValueError as error:
        raise InputError(f"The {what} is not base64. Encode the file's bytes first.") from error
    return decode_photo(data, what)
