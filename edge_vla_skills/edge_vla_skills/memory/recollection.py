"""Answers from a memory, and forgetting. The skills and the command line share them."""

import io
import time
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import asdict, replace
from math import inf

import numpy as np
import PIL.Image
import PIL.ImageOps

from edge_vla_agent.executive.models import Models
from edge_vla_agent.executive.wording import quoted
from edge_vla_agent.records import RecordStore
from edge_vla_agent.skills.spec import Image
from edge_vla_agent.skills.things import rounded
from edge_vla_common.cancellation import CancelToken
from edge_vla_common.errors import EdgeVlaError, ErrorCode, InputError
from edge_vla_common.types.scene import EntityKind, Picture
from edge_vla_skills.memory.observations import Observation, words_of
from edge_vla_skills.memory.operations import Filter
from edge_vla_skills.memory.phrases import Asks, Question, read_question
from edge_vla_skills.memory.recognition import Recogniser
from edge_vla_skills.memory.reports import (
    Deleted,
    History,
    PastOperation,
    Recalled,
    Reply,
    Sighting,
    Status,
    counted,
    local,
    when,
)
from edge_vla_skills.memory.store import Forgotten, MemoryStore

_ASKING_SKILLS = ("recall", "history", "ask_memory", "memory_status")
_LOOKING_SKILLS = (
    *("get_image", "describe_scene", "find", "answer", "robot_state", "get_outcome"),
    *("list_places", "list_programs", "list_rules", "search_manual"),
)
_MOST_TOLD = 10
_MOST_NAMED = 30
_MOST_SURVEYED = 2000
_MOST_FORGETTING_ROUNDS = 50
_MAX_PIXELS = 50_000_000
_SEARCHED_PX = 448


class Recollection:
    """What needs a model. It lives for one request, whose token cancels its work."""

    def __init__(
        self,
        store: MemoryStore,
        models: Models,
        cancel: CancelToken,
        report: Callable[[str], None] = lambda _: None,
    ) -> None:
        self._store, self._seen = store, store.observations
        self._recogniser, self._report = Recogniser(store, models, cancel), report

    def recall(
        self, wanted: str | Picture, limit: int = 3, during: Question | None = None
    ) -> Recalled:
        """Where and when the thing that words or a picture stand for was seen."""
        left = self._recogniser.catch_up(self._report)
        if isinstance(wanted, str):
            name, things = quoted(wanted), self._recogniser.by_words(wanted)
        else:
            name, things = "what that picture shows", self._recogniser.by_picture(wanted)
        found = self._stays_of(things, _MOST_SURVEYED if during else limit + 1)
        period = f" {during.period}" if during and during.period else ""
        if during:
            found = [each for each in found if _overlaps(each, during)]
        caveat = f" I have not yet gone through {counted(left, 'observation')}." if left else ""
        if not found:
            return Recalled(message=f"I do not remember seeing {name}{period}.{caveat}", seen=False)
        sightings = list(map(self._sighting, found[: max(limit, 2)]))
        last = sightings[0]
        told = [f"I last saw {name} {when(last.last_seen)}, {last.place}."]
        told.append(self._since(found[0], last))
        if len(found) > 1 and found[1].last_seen_s == found[0].last_seen_s:
            told.append(f"There was another {sightings[1].place}.")
        # The model may take a thing for a similar one that it never saw, and the asker can tell.
        if isinstance(wanted, str) and not words_of(wanted) & words_of(last.label):
            told.append(f"I knew it as: {last.label}.")
        return Recalled(
            message=" ".join(told) + caveat,
            seen=True,
            sightings=sightings[:limit],
            crop=self._crop(found[0]),
        )

    def answer(self, question: Question) -> Reply:
        """A question about a thing must name it."""
        if question.asks is Asks.STATUS:
            return Reply(message=status(self._store).message)
        if question.asks is Asks.THINGS:
            return self._survey(question)
        if question.asks in (Asks.OPERATIONS, Asks.LAST_OPERATION):
            return _operations_asked(self._store, question)
        if not question.thing:
            raise EdgeVlaError(
                ErrorCode.AMBIGUOUS,
                'Which thing do you mean? Name it, as in "where did you last see the tea box?".',
            )
        during = question if question.period else None
        recalled = self.recall(question.thing, _MOST_TOLD, during)
        reply = Reply(**dict(recalled))
        if question.asks is Asks.EARLIER_PLACE and recalled.seen:
            last, *others = recalled.sightings
            earlier = [each for each in others if each.gone and each.position_m != last.position_m]
            before = "I do not remember it anywhere else."
            if earlier:
                before = f"Before that, {when(earlier[0].last_seen)}, it was {earlier[0].place}."
            reply.message += f" {before}"
        return reply

    def forget_thing(self, description: str, records: RecordStore | None) -> Deleted:
        """Delete all that fits, with the operations that moved or mention it."""
        while self._recogniser.catch_up(self._report):
            pass
        parts: list[Forgotten] = []
        for _ in range(_MOST_FORGETTING_ROUNDS):  # A search finds a shortlist's worth at a time.
            found = self._recogniser.by_words(description)
            # With the best fits gone, a lesser one could pass. It must be called as they were.
            if not parts:
                labels = {each.label for each in found}
            found = [each for each in found if each.label in labels]
            if parts and not found:
                break
            ids = {each.thing_id for each in self._stays_of(found, -1) if each.thing_id}
            parts.append(self._store.forget_things(ids, description))
        deleted = _deleted(parts, records)
        if labels:
            deleted.message += f" I knew it as: {', '.join(sorted(map(str, labels)))}."
        return deleted

    def _stays_of(self, things: Sequence[Observation], limit: int) -> list[Observation]:
        stays = [each for one in things for each in self._seen.of_thing(one.thing_id or 0, limit)]
        stays += [each for one in things for each in self._recogniser.followed(one)]
        unique = {each.id: each for each in stays}
        return sorted(unique.values(), key=lambda each: (-each.last_seen_s, each.id))

    def _since(self, observation: Observation, sighting: Sighting) -> str:
        move = self._store.operations.move_from(observation.id)
        if move and move.to_id is None:
            return "Then I picked it up, and I have not seen it since."
        if sighting.gone:
            return f"It was no longer there {when(sighting.gone)}."
        return "As far as I know, it is still there."

    def _survey(self, question: Question) -> Reply:
        self._recogniser.catch_up(self._report)
        recent = self._seen.latest(_MOST_SURVEYED, question.since_s)
        labels = Counter(each.label for each in recent if each.label and _overlaps(each, question))
        period = f" {question.period}" if question.period else ""
        if not labels:
            return Reply(message=f"I do not remember seeing anything{period}.")
        more = f", and {len(labels) - _MOST_NAMED} more" if len(labels) > _MOST_NAMED else ""
        named = ", ".join(list(labels)[:_MOST_NAMED])
        return Reply(message=f"What I saw{period}, the latest first: {named}{more}.")

    def _sighting(self, observation: Observation) -> Sighting:
        support, beside = map(self._seen.get, (observation.support_id, observation.beside_id))
        unknown = "thing that I no longer remember" if observation.support_id else None
        return Sighting(
            label=_label(observation),
            kind=observation.kind,
            position_m=rounded(observation.center_m),
            size_m=rounded(observation.size_m),
            relation="in" if support and support.kind is EntityKind.CONTAINER else "on",
            support=_label(support) if support else unknown,
            beside=_label(beside) if beside else None,
            first_seen=local(observation.first_seen_s),
            last_seen=local(observation.last_seen_s),
            gone=None if observation.gone_s is None else local(observation.gone_s),
            trace_id=observation.trace_id,
        )

    def _crop(self, observation: Observation) -> Image:
        return Image.of(np.ascontiguousarray(self._seen.crop(observation.id)[..., :3]))


def understood(text: str, topic: str = "") -> Question:
    """The question, with the ``topic`` last asked about in place of "it", or ``NOT_UNDERSTOOD``."""
    if question := read_question(text):
        is_about_a_thing = question.asks in (Asks.SIGHTING, Asks.EARLIER_PLACE)
        return replace(question, thing=question.thing or topic) if is_about_a_thing else question
    raise EdgeVlaError(
        ErrorCode.NOT_UNDERSTOOD,
        'I cannot read that as a question about the past. Ask, for example, "where did you last '
        'see the tea box?", "show me", "what have you seen today?" or "what failed today?".',
    )


def read_picture(data: bytes) -> Picture:
    """A picture to search by, as RGB on white, or `InputError`."""
    try:
        with PIL.Image.open(io.BytesIO(data), formats=("PNG", "JPEG", "WEBP")) as file:
            if file.width * file.height > _MAX_PIXELS:
                raise ValueError(f"it has over {_MAX_PIXELS // 10**6} million pixels")
            image = (PIL.ImageOps.exif_transpose(file) or file).convert("RGBA")
    except (OSError, ValueError, SyntaxError, PIL.Image.DecompressionBombError) as error:
        cause = "it is no such file" if isinstance(error, PIL.UnidentifiedImageError) else error
        raise InputError(f"Cannot read the picture as PNG, JPEG or WebP: {cause}.") from error
    image.thumbnail((_SEARCHED_PX, _SEARCHED_PX))
    paper = PIL.Image.new("RGBA", image.size, "white")
    return np.array(PIL.Image.alpha_composite(paper, image).convert("RGB"))


def history(store: MemoryStore, wanted: Filter, limit: int, period: str = "") -> History:
    """Questions to the memory itself are left out, unless their skill or trace is named.

    So are calls that only look, which clients poll, unless a text or a failure is searched for.
    """
    if not (wanted.skill or wanted.trace_id):
        is_search = wanted.text or (wanted.outcomes and "done" not in wanted.outcomes)
        wanted = replace(wanted, not_skills=_ASKING_SKILLS + (() if is_search else _LOOKING_SKILLS))
    counts = store.operations.count(wanted)
    operations = list(map(PastOperation.of, store.operations.find(wanted, limit)))
    period = f" {period}" if period else ""
    if not counts:
        return History(message=f"I remember no such operation{period}.", counts={}, operations=[])
    total = sum(counts.values())
    tally = ", ".join(f"{number} {outcome}" for outcome, number in counts.items())
    latest = f" The latest {len(operations)}:" if total > len(operations) else ""
    lines = [f"{counted(total, 'operation')}{period}: {tally}.{latest}"]
    lines += [each.line.rstrip() for each in operations]
    return History(message="\n".join(lines), counts=counts, operations=operations)


def status(store: MemoryStore) -> Status:
    contents = asdict(store.contents())
    size_mb, oldest_s = round(contents.pop("size_bytes") / 1e6, 2), contents.pop("oldest_s")
    oldest = None if oldest_s is None else local(oldest_s)
    cap_mb = None if store.cap_bytes is None else store.cap_bytes / 1e6
    message = (
        f"I remember {counted(contents['observations'], 'observation')} of "
        f"{counted(contents['things'], 'thing')}, {counted(contents['operations'], 'operation')} "
        f"and {counted(contents['policy_trials'], 'trial')} of policies"
        f"{f', the oldest from {oldest:%Y-%m-%d %H:%M}' if oldest else ''}. "
        f"{store.path} takes {size_mb:g}{f' of at most {cap_mb:g}' if cap_mb else ''} MB."
    )
    return Status(
        message=message,
        file=str(store.path),
        size_mb=size_mb,
        max_size_mb=cap_mb,
        oldest=oldest,
        **contents,
    )


def forget_older(store: MemoryStore, days: float | None, records: RecordStore | None) -> Deleted:
    """Delete what is older than that, or with None everything."""
    until_s = inf if days is None else time.time() - days * 86400
    return _deleted([store.forget_until(until_s)], records, until_s)


def _deleted(
    parts: Sequence[Forgotten], records: RecordStore | None, until_s: float = 0.0
) -> Deleted:
    ids = [each for part in parts for each in part.operation_ids]
    deleted = Deleted(
        observations=sum(part.observations for part in parts),
        operations=len(ids),
        policy_trials=sum(part.policy_trials for part in parts),
        records=records.delete(ids, until_s) if records else 0,
    )
    deleted.message = (
        f"I forgot {counted(deleted.observations, 'observation')}, "
        f"{counted(deleted.operations, 'operation')} and "
        f"{counted(deleted.policy_trials, 'trial')} of policies. "
    )
    if records:
        deleted.message += f"I deleted {counted(deleted.records, 'record')} of goals."
    else:
        deleted.message += "The records of goals, with their camera frames, are kept."
    return deleted


def _operations_asked(store: MemoryStore, question: Question) -> Reply:
    wanted = Filter(
        outcomes=question.outcomes, since_s=question.since_s, until_s=question.until_s, nested=False
    )
    is_last = question.asks is Asks.LAST_OPERATION
    past = history(store, wanted, 1 if is_last else _MOST_TOLD, question.period)
    message = past.operations[0].line if is_last and past.operations else past.message
    return Reply(message=message, operations=past.operations)


def _overlaps(observation: Observation, period: Question) -> bool:
    return observation.last_seen_s >= period.since_s and observation.first_seen_s < period.until_s


def _label(observation: Observation) -> str:
    return observation.label or observation.kind.value
