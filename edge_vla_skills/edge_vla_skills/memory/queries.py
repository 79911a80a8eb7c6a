"""Queries on the memory, and requests to forget, shared by the skills and the command line."""

import io
import time
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime
from math import inf
from pathlib import Path

import numpy as np
import PIL.Image
import PIL.ImageOps

from edge_vla_agent.records import RecordStore
from edge_vla_agent.skills import Image
from edge_vla_agent.skills.things import rounded
from edge_vla_agent.wording import quoted
from edge_vla_common.errors import EdgeVlaError, ErrorCode, InputError
from edge_vla_common.types.request import MemoryQuery, Period, Recalls
from edge_vla_common.types.scene import EntityKind, Picture
from edge_vla_skills.memory.database import FORMAT
from edge_vla_skills.memory.observations import Observation, words_of
from edge_vla_skills.memory.operations import Filter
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
    gap_sentence,
    local_time,
    time_phrase,
)
from edge_vla_skills.memory.store import Forgotten, MemoryStore

_MEMORY_QUERY_SKILLS = ("recall", "history", "ask_memory", "memory_status")
_READ_ONLY_SKILLS = (
    *("get_image", "describe_scene", "find", "answer", "robot_state", "get_outcome"),
    *("list_places", "list_programs", "list_rules", "search_manual"),
)
_MAX_LISTED = 10  # Sightings or operations in the answer to a question.
_MAX_LABELS = 30  # Labels in the answer to "what have you seen?".
_MAX_SCANNED_OBSERVATIONS = 2000  # Observations that are read for a question about a period.
_MAX_FORGETTING_ROUNDS = 50
_MAX_PIXELS = 50_000_000
_QUERY_PICTURE_PX = 448  # A picture to search by is shrunk to this side.


class MemorySearch(Recogniser):
    """The queries that need a model."""

    def recall(
        self, wanted: str | Picture, limit: int = 3, during: Period | None = None
    ) -> Recalled:
        """Where and when a described or pictured thing was seen."""
        unlabelled_count = self.identify_pending()
        if isinstance(wanted, str):
            name, things = quoted(wanted), self.find_by_description(wanted)
        else:
            name, things = "what that picture shows", self.find_by_picture(wanted)
        found = self._observations_of(things, _MAX_SCANNED_OBSERVATIONS if during else limit + 1)
        period, span_s = f" {during.words}" if during else "", _span_s(during)
        found = [each for each in found if _overlaps(each, span_s)]
        caveat = (
            f" I have not yet labelled {counted(unlabelled_count, 'observation')}."
            if unlabelled_count
            else ""
        )
        gap_s, last_seen_s = self._store.gap_s(), found[0].last_seen_s if found else 0.0
        if gap_s and gap_s >= max(last_seen_s, span_s[0]):
            caveat += f" {gap_sentence(gap_s)}"
        if not found:
            question = self._suggestion(wanted) if isinstance(wanted, str) and not things else ""
            message = f"I do not remember seeing {name}{period}.{caveat}{question}"
            return Recalled(message=message, seen=False)
        sightings = list(map(self._sighting, found[: max(limit, 2)]))
        last = sightings[0]
        sentences = [f"I last saw {name} {time_phrase(last.last_seen)}, {last.place}."]
        sentences.append(self._what_happened_next(found[0], last))
        if len(found) > 1 and found[1].last_seen_s == found[0].last_seen_s:
            sentences.append(f"There was another {sightings[1].place}.")
        # If the label shares no word with the query, show it, so the user can spot a mismatch.
        if isinstance(wanted, str) and not words_of(wanted) & words_of(last.label):
            sentences.append(f"I knew it as: {last.label}.")
        return Recalled(
            message=" ".join(sentences) + caveat,
            seen=True,
            sightings=sightings[:limit],
            crop=Image.of(np.ascontiguousarray(self._observations.crop(found[0].id)[..., :3])),
        )

    def read_question(self, words: str, topic: str = "") -> MemoryQuery:
        """Have a question read, or raise ``NOT_UNDERSTOOD``. A pronoun stands for ``topic``."""
        if question := self._models.read(words, self._cancel).memory_query:
            needs_topic = question.recalls in (Recalls.SIGHTING, Recalls.EARLIER_PLACE)
            return replace(question, thing=question.thing or topic) if needs_topic else question
        raise EdgeVlaError(
            ErrorCode.NOT_UNDERSTOOD,
            'I cannot read that as a question about the past. Ask, for example, "where did you '
            'last see the tea box?", "show me", "what have you seen today?" or "what failed '
            'today?".',
        )

    def answer(self, question: MemoryQuery) -> Reply:
        """Answer a parsed question. Raise ``AMBIGUOUS`` if it is about a thing and names none."""
        if question.recalls is Recalls.STATUS:
            return Reply(message=status(self._store).message)
        if question.recalls is Recalls.THINGS:
            return self._list_labels(question)
        if question.recalls in (Recalls.OPERATIONS, Recalls.LAST_OPERATION):
            return _answer_about_operations(self._store, question)
        if not question.thing:
            raise EdgeVlaError(
                ErrorCode.AMBIGUOUS,
                'Which thing do you mean? Name it, as in "where did you last see the tea box?".',
            )
        recalled = self.recall(question.thing, _MAX_LISTED, question.period)
        reply = Reply(**dict(recalled))
        if question.recalls is Recalls.EARLIER_PLACE and recalled.seen:
            last, *others = recalled.sightings
            earlier = [each for each in others if each.gone and each.position_m != last.position_m]
            if earlier:
                time_seen, place = time_phrase(earlier[0].last_seen), earlier[0].place
                reply.message += f" Before that, {time_seen}, it was {place}."
                if self._store.gap_s() >= earlier[0].last_seen.timestamp():
                    reply.message += " I may have missed a place in between."
            else:
                reply.message += " I do not remember it anywhere else."
                if self._store.gap_s():
                    reply.message += " I may have missed an earlier place."
        return reply

    def forget_thing(self, description: str, records: RecordStore | None) -> Deleted:
        """Delete every matching thing, with the operations that moved or mention it."""
        parts, labels = self._erase(description)
        in_copies = {
            copy.path: MemorySearch(copy, self._models, self._cancel)._erase(description)[0]
            for copy in self._store.older_copies()
        }
        deleted = _finish_forgetting(parts, in_copies, records)
        if labels:
            deleted.message += f" I knew it as: {', '.join(sorted(map(str, labels)))}."
        return deleted

    def _erase(self, description: str) -> tuple[list[Forgotten], set[str | None]]:
        while self.identify_pending():
            pass
        parts: list[Forgotten] = []
        for _ in range(_MAX_FORGETTING_ROUNDS):  # One search finds only a few things.
            found = self.find_by_description(description)
            # Accept only labels from the first round, or ever poorer matches would be deleted too.
            if not parts:
                labels = {each.label for each in found}
            found = [each for each in found if each.label in labels]
            if parts and not found:
                break
            ids = {each.thing_id for each in self._observations_of(found, -1) if each.thing_id}
            parts.append(self._store.forget_things(ids, description))
        return parts, labels

    def _suggestion(self, description: str) -> str:
        """A "Do you mean ...?" question about the latest similar object, or "" if there is none."""
        for each in self._observations_of(self.look_alikes(description)[:1], 1)[:1]:
            last = self._sighting(each)
            where = f"{time_phrase(last.last_seen)}, {last.place}"
            return f" Do you mean the {last.label}? I last saw that {where}."
        return ""

    def _observations_of(self, things: Sequence[Observation], limit: int) -> list[Observation]:
        """Where these things were seen, and where the arm then moved them, latest first."""
        found = [
            each for one in things for each in self._observations.of_thing(one.thing_id, limit)
        ]
        found += [each for one in things for each in self.follow_moves(one)]
        unique = {each.id: each for each in found}
        return sorted(unique.values(), key=lambda each: (-each.last_seen_s, each.id))

    def _what_happened_next(self, observation: Observation, sighting: Sighting) -> str:
        move = self._store.operations.move_from(observation.id)
        if move and move.to_id is None:
            return "Then I picked it up, and I have not seen it since."
        if sighting.gone:
            return f"It was no longer there {time_phrase(sighting.gone)}."
        if self._store.gap_s() >= observation.last_seen_s:
            return "I do not know where it is now."
        return "As far as I know, it is still there."

    def _list_labels(self, question: MemoryQuery) -> Reply:
        self.identify_pending()
        span_s = _span_s(question.period)
        recent = self._observations.latest(_MAX_SCANNED_OBSERVATIONS, span_s[0])
        labels = dict.fromkeys(e.label for e in recent if e.label and _overlaps(e, span_s))
        period = f" {question.period.words}" if question.period else ""
        gap_s = self._store.gap_s()
        caveat = f" {gap_sentence(gap_s)}" if gap_s and gap_s >= span_s[0] else ""
        if not labels:
            return Reply(message=f"I do not remember seeing anything{period}.{caveat}")
        overflow_note = (
            f", and {len(labels) - _MAX_LABELS} more" if len(labels) > _MAX_LABELS else ""
        )
        listing = ", ".join(list(labels)[:_MAX_LABELS])
        message = f"What I saw{period}, the latest first: {listing}{overflow_note}.{caveat}"
        return Reply(message=message)

    def _sighting(self, observation: Observation) -> Sighting:
        support, beside = map(
            self._observations.get, (observation.support_id, observation.beside_id)
        )
        forgotten_support = "thing that I no longer remember" if observation.support_id else None
        return Sighting(
            label=observation.name,
            kind=observation.kind,
            position_m=rounded(observation.center_m),
            size_m=rounded(observation.size_m),
            relation="in" if support and support.kind is EntityKind.CONTAINER else "on",
            support=support.name if support else forgotten_support,
            beside=beside.name if beside else None,
            first_seen=local_time(observation.first_seen_s),
            last_seen=local_time(observation.last_seen_s),
            gone=None if observation.gone_s is None else local_time(observation.gone_s),
            trace_id=observation.trace_id,
        )


def read_picture(data: bytes) -> Picture:
    """Decode a picture to search by, as RGB on a white background, or raise `InputError`."""
    try:
        with PIL.Image.open(io.BytesIO(data), formats=("PNG", "JPEG", "WEBP")) as file:
            if file.width * file.height > _MAX_PIXELS:
                raise ValueError(f"it has over {_MAX_PIXELS // 10**6} million pixels")
            image = (PIL.ImageOps.exif_transpose(file) or file).convert("RGBA")
    except (OSError, ValueError, SyntaxError, PIL.Image.DecompressionBombError) as error:
        cause = "unknown format" if isinstance(error, PIL.UnidentifiedImageError) else error
        raise InputError(f"Cannot read the picture as PNG, JPEG or WebP: {cause}.") from error
    image.thumbnail((_QUERY_PICTURE_PX, _QUERY_PICTURE_PX))
    background = PIL.Image.new("RGBA", image.size, "white")
    return np.array(PIL.Image.alpha_composite(background, image).convert("RGB"))


def history(store: MemoryStore, wanted: Filter, limit: int, period: str = "") -> History:
    """List past operations. Unless the filter names a skill or a trace, some are left out.

    Those are queries to the memory, and the read-only calls that clients poll. The read-only calls
    are included in a search for a text or for failures.
    """
    if not (wanted.skill or wanted.trace_id):
        is_search = wanted.text or (wanted.outcomes and "done" not in wanted.outcomes)
        hidden_skills = _MEMORY_QUERY_SKILLS + (() if is_search else _READ_ONLY_SKILLS)
        wanted = replace(wanted, not_skills=hidden_skills)
    counts = store.operations.count(wanted)
    operations = list(map(PastOperation.of, store.operations.find(wanted, limit)))
    period = f" {period}" if period else ""
    gap_s = store.gap_s()
    listed_since_s = (
        operations[-1].ended.timestamp() if len(operations) == limit else wanted.since_s
    )
    gap_notes = [gap_sentence(gap_s)] if gap_s and gap_s >= listed_since_s else []
    if not counts:
        message = " ".join([f"I remember no such operation{period}.", *gap_notes])
        return History(message=message, counts={}, operations=[])
    total = sum(counts.values())
    tally = ", ".join(f"{number} {outcome}" for outcome, number in counts.items())
    truncation_note = f" The latest {len(operations)}:" if total > len(operations) else ""
    lines = [f"{counted(total, 'operation')}{period}: {tally}.{truncation_note}"]
    lines += [each.summary.rstrip() for each in operations] + gap_notes
    return History(message="\n".join(lines), counts=counts, operations=operations)


def status(store: MemoryStore) -> Status:
    with store.database.reading():
        counts = {
            table: store.database.value(f"SELECT count(*) FROM {table}")
            for table in ("things", "observations", "operations", "policy_trials")
        }
        size_mb, oldest_s = round(store.database.used_bytes() / 1e6, 2), store.oldest_s()
        unidentified = store.observations.count_unidentified()
    oldest = None if oldest_s is None else local_time(oldest_s)
    cap_mb = None if store.cap_bytes is None else store.cap_bytes / 1e6
    gap_s = store.gap_s()
    return Status(
        message=f"I remember {counted(counts['observations'], 'observation')} of "
        f"{counted(counts['things'], 'thing')}, {counted(counts['operations'], 'operation')} "
        f"and {counted(counts['policy_trials'], 'trial')} of policies"
        f"{f', the oldest from {oldest:%Y-%m-%d %H:%M}' if oldest else ''}. "
        f"{store.path} takes {size_mb:g}{f' of at most {cap_mb:g}' if cap_mb else ''} MB."
        f"{f' {gap_sentence(gap_s)}' if gap_s else ''}",
        file=str(store.path),
        format=FORMAT,
        size_mb=size_mb,
        max_size_mb=cap_mb,
        unidentified=unidentified,
        oldest=oldest,
        gap_until=local_time(gap_s) if gap_s else None,
        **counts,
    )


def forget_older(store: MemoryStore, days: float | None, records: RecordStore | None) -> Deleted:
    """Delete the entries that are older than ``days``, or all of them if that is None."""
    until_s = inf if days is None else time.time() - days * 86400
    forgotten = store.forget_until(until_s)
    in_copies = {copy.path: [copy.forget_until(until_s)] for copy in store.older_copies()}
    return _finish_forgetting([forgotten], in_copies, records, until_s)


def _finish_forgetting(
    parts: Sequence[Forgotten],
    in_copies: dict[Path, list[Forgotten]],
    records: RecordStore | None,
    until_s: float = 0.0,
) -> Deleted:
    """Delete the records of the forgotten operations, if a store is given, and report totals.

    ``in_copies`` is what was erased from each older memory file. The message names those files.
    """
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
    for path, erased in in_copies.items():
        if count := sum(
            each.observations + len(each.operation_ids) + each.policy_trials for each in erased
        ):
            deleted.message += (
                f"I also erased {counted(count, 'item')} from the older memory {path}. "
            )
    if records:
        deleted.message += f"I deleted {counted(deleted.records, 'record')} of goals."
    else:
        deleted.message += "The records of goals, with their camera frames, are kept."
    return deleted


def _answer_about_operations(store: MemoryStore, question: MemoryQuery) -> Reply:
    since_s, until_s = _span_s(question.period)
    wanted = Filter(outcomes=question.outcomes, since_s=since_s, until_s=until_s, nested=False)
    period = question.period.words if question.period else ""
    is_last = question.recalls is Recalls.LAST_OPERATION
    past = history(store, wanted, 1 if is_last else _MAX_LISTED, period)
    message = past.message
    if is_last and past.operations:
        message = " ".join(message.split("\n")[1:])  # Drop the first line, which has the counts.
    return Reply(message=message, operations=past.operations)


def _span_s(period: Period | None) -> tuple[float, float]:
    return period.span_s(datetime.now()) if period else (0.0, inf)


def _overlaps(observation: Observation, span_s: tuple[float, float]) -> bool:
    return observation.last_seen_s >= span_s[0] and observation.first_seen_s < span_s[1]
