"""The memory's skills: recalling things and operations, putting things back, and forgetting."""

import base64
import math
from datetime import datetime
from typing import Literal

from pydantic import Field, StrictBool, model_validator

from edge_vla_agent.records import RecordStore
from edge_vla_agent.skills import Arguments, Capability, Effect, SkillContext, skill
from edge_vla_agent.skills.builtin.handling import Work, work_of
from edge_vla_agent.skills.things import ThingName, Words, wording_of
from edge_vla_common.errors import InputError
from edge_vla_common.types.plan import MAX_INSTRUCTION_CHARACTERS, Step
from edge_vla_common.types.scene import Scene
from edge_vla_skills.memory import queries
from edge_vla_skills.memory.operations import Filter
from edge_vla_skills.memory.putting_back import PutBackPlanner
from edge_vla_skills.memory.reports import Deleted, History, Recalled, Reply, Status
from edge_vla_skills.memory.writer import MemoryWriter


class RecallArguments(Arguments):
    description: Words | None = Field(default=None, description="The thing, in plain words.")
    picture: str | None = Field(
        default=None, description="Instead of words: a base64 PNG, JPEG or WebP of the thing."
    )
    limit: int = Field(default=3, ge=1, le=100, description="The maximum number of sightings.")

    @model_validator(mode="after")
    def _check_one(self) -> "RecallArguments":
        if (self.description is None) == (self.picture is None):
            raise ValueError("give either a description or a picture")
        return self


@skill(Effect.READS, example={"description": "the tea box"})
def recall(context: SkillContext, arguments: RecallArguments) -> Recalled:
    """Tell where and when a thing was last seen, even on an earlier day, and show its image.

    If no remembered thing matches, the output has seen=false.
    """
    if arguments.description is None:
        picture = queries.read_picture(_decode_base64(arguments.picture or ""))
        return _search(context).recall(picture, arguments.limit)
    context.shared(MemoryWriter).set_topic(context.conversation_id, arguments.description)
    return _search(context).recall(arguments.description, arguments.limit)


class HistoryArguments(Arguments):
    outcome: Literal["done", "planned", "question", "refused", "failed", "cancelled"] | None = None
    skill: Words | None = Field(default=None, description="For goals, use execute_instruction.")
    text: Words | None = Field(
        default=None, description="Text to find in the instruction, arguments or message."
    )
    trace_id: Words | None = Field(
        default=None, description="Selects one task, with all its nested calls."
    )
    since: datetime | Literal["today"] | None = Field(
        default=None, description="Local time, unless a time zone is given."
    )
    until: datetime | None = None
    limit: int = Field(default=10, ge=1, le=1000)


@skill(Effect.READS, example={"outcome": "failed", "since": "today"})
def history(context: SkillContext, arguments: HistoryArguments) -> History:
    """List past goals and calls of skills with their outcomes, the latest first."""
    since = arguments.since
    if isinstance(since, str):
        since = datetime.now().replace(hour=0, minute=0, second=0, microsecond=0)
    wanted = Filter(
        outcomes=[arguments.outcome] if arguments.outcome else [],
        skill=arguments.skill or "",
        text=arguments.text or "",
        trace_id=arguments.trace_id or "",
        since_s=_unix_seconds(since) if since else 0.0,
        until_s=_unix_seconds(arguments.until) if arguments.until else math.inf,
        nested=bool(arguments.trace_id or arguments.skill or arguments.text),
    )
    return queries.history(context.shared(MemoryWriter).flushed_store(), wanted, arguments.limit)


class MemoryQuestion(Arguments):
    question: Words = Field(description="About what was seen or done, in plain English.")


@skill(Effect.READS, example={"question": "where did you last see the tea box?"})
def ask_memory(context: SkillContext, arguments: MemoryQuestion) -> Reply:
    """Answer a question about the past, in plain words.

    Examples are "have you seen a fox?", "show me" and "what failed today?".
    """
    writer, search = context.shared(MemoryWriter), _search(context)
    question = search.read_question(arguments.question, writer.topic(context.conversation_id))
    if question.thing:
        writer.set_topic(context.conversation_id, question.thing)
    return search.answer(question)


class PutBackArguments(Arguments):
    thing: ThingName | None = Field(
        default=None, description="An id or a description. Null means the thing moved last."
    )
    everything: StrictBool = Field(
        default=False, description="Undo every move of the last task that moved anything."
    )

    @model_validator(mode="after")
    def _check_not_both(self) -> "PutBackArguments":
        if self.everything and self.thing is not None:
            raise ValueError("give a thing or everything, not both")
        return self


@skill(
    Effect.MOVES,
    example={"thing": "the red cube"},
    has_dry_run=True,
    requires=[Capability.ARM, Capability.GRIPPER],
)
def put_back(context: SkillContext, arguments: PutBackArguments) -> Work:
    """Return a thing to where it was before it was last moved, and confirm it with the camera."""

    def choose(scene: Scene) -> list[Step]:
        planner = PutBackPlanner(context, context.robot, scene, context.cancel)
        return planner.steps(arguments.thing, arguments.everything)

    name = "everything" if arguments.everything else wording_of(arguments.thing or "it")
    return work_of(context.execute(f"put {name} back"[:MAX_INSTRUCTION_CHARACTERS], choose))


class ForgetArguments(Arguments):
    thing: Words | None = Field(
        default=None, description="Forget all matching things, and operations that involve them."
    )
    older_than_days: float | None = Field(default=None, ge=0, le=1e5)
    everything: StrictBool = False
    records: StrictBool = Field(
        default=False, description="Also delete those operations' records and camera frames."
    )

    @model_validator(mode="after")
    def _check_one(self) -> "ForgetArguments":
        if sum([self.thing is not None, self.older_than_days is not None, self.everything]) != 1:
            raise ValueError("give one of thing, older_than_days and everything")
        return self


@skill(Effect.STORES, example={"older_than_days": 30})
def forget(context: SkillContext, arguments: ForgetArguments) -> Deleted:
    """Erase a thing, old entries, or everything from the memory. This cannot be undone."""
    records = RecordStore.of(context.parameters) if arguments.records else None
    if arguments.thing is not None:
        return _search(context).forget_thing(arguments.thing, records)
    store = context.shared(MemoryWriter).flushed_store()
    return queries.forget_older(store, arguments.older_than_days, records)


@skill(Effect.READS)
def memory_status(context: SkillContext, _: Arguments) -> Status:
    """Tell how much is remembered, since when, and in which file."""
    return queries.status(context.shared(MemoryWriter).flushed_store())


def _search(context: SkillContext) -> queries.MemorySearch:
    store = context.shared(MemoryWriter).flushed_store()
    return queries.MemorySearch(store, context.models, context.cancel, context.report)


def _decode_base64(text: str) -> bytes:
    data = text.partition(",")[2] if text.startswith("data:") else text
    try:
        return base64.b64decode("".join(data.split()), validate=True)
    except ValueError as error:
        raise InputError("The picture is not base64. Encode the file's bytes first.") from error


def _unix_seconds(moment: datetime) -> float:
    try:
        return moment.timestamp()
    except (OverflowError, ValueError, OSError) as error:
        raise InputError(f"The time {moment} is out of range.") from error
