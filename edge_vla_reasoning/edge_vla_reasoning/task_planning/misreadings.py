"""Asks if the scene suggests that an interpreter has attached a restriction to the wrong phrase.

A restriction that rules nothing out is harmless by itself: "the ball, not the cube". It is a sign
of a misreading if it would rule something out of a neighbouring phrase that leaves a choice.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import permutations

from edge_vla_common.errors import EdgeVlaError
from edge_vla_common.protocols.interpreter import Interpreter
from edge_vla_common.types.description import Description
from edge_vla_common.types.scene import NO_ENTITY, Entity, Scene
from edge_vla_common.types.task import Reading, TaskSpec
from edge_vla_reasoning.grounding import spatial
from edge_vla_reasoning.grounding.grounder import Grounder
from edge_vla_reasoning.grounding.phrasing import full_text
from edge_vla_reasoning.grounding.progress import Progress
from edge_vla_reasoning.grounding.recogniser import Recogniser
from edge_vla_reasoning.refusals import not_understood
from edge_vla_reasoning.spelling import fold, words_of
from edge_vla_reasoning.wordlists import COPULAS

_MAX_SUBJECT_WORDS = 6


@dataclass(frozen=True)
class Remark:
    """Words that the interpreter set aside, such as "the big one is hot", and their subject."""

    text: str
    subject: Description


def remarks_of(task: TaskSpec, interpreter: Interpreter) -> list[Remark]:
    """The task's remarks that say something about a thing."""
    found = []
    for text in dict.fromkeys(task.remarks):
        words = text.split()
        end = next((i for i, each in enumerate(words) if fold(each) in COPULAS), 0)
        # The subject may follow a word such as "because".
        starts = range(max(end - _MAX_SUBJECT_WORDS, 0), end)
        subjects = (interpreter.read_noun_phrase(" ".join(words[i:end])) for i in starts)
        if (subject := next(filter(None, subjects), None)) and not subject.pronoun:
            found.append(Remark(text, subject))
    return found


class MisreadingCheck:
    """Compares the phrases of a new instruction with each other, in the observed scene."""

    def __init__(self, progress: Progress, scene: Scene, recogniser: Recogniser) -> None:
        self._progress, self._scene, self._recogniser = progress, scene, recogniser
        self._grounder = Grounder(
            scene, recogniser, pronouns=progress.pronouns, takes_look_alikes=True
        )

    def require_plausible(self, remarks: Sequence[Remark]) -> None:
        """Raise a question if an exception, a size or a remark seems to limit another phrase."""
        clauses = list(self._clauses())
        for phrases in clauses:
            for wanted, other in permutations(phrases, 2):
                for excluded in wanted.excluded if _leaves_a_choice(other) else ():
                    self._check_exception(excluded, wanted, other)
        for command in self._progress.commands:
            for reading in command.readings[:1]:
                self._check_size(reading)
        for remark in remarks:
            self._check_remark(remark, [each for phrases in clauses for each in phrases])

    def subject_ids(self, remarks: Sequence[Remark]) -> frozenset[int]:
        """The entities that remarks single out."""
        matches = (self._matches(each.subject, as_container=True) for each in remarks)
        return frozenset(each.id for found in matches if len(found) == 1 for each in found)

    def _clauses(self) -> Iterator[list[Description]]:
        """The phrases for the objects and the targets of each clause."""
        phrases: list[Description] = []
        for command in self._progress.commands:
            if phrases and not command.is_joined:
                yield phrases
                phrases = []
            phrases += command.things
            phrases += command.arrangement.places if command.arrangement else ()
            phrases += (each.target for each in command.readings[:1] if each.target)
        yield phrases

    def _check_exception(
        self, excluded: Description, wanted: Description, other: Description
    ) -> None:
        places = (ban.prohibition.place for ban in self._progress.prohibitions)
        is_enforced = excluded in other.excluded or excluded in (e.landmark for e in places if e)
        if is_enforced or (excluded.rankings and not excluded.has_noun):
            return
        ruled_out = self._matches(excluded) | self._matches(excluded, as_container=True)
        if ruled_out & self._choices(replace(wanted, excluded=())):
            return
        choices = self._choices(other)
        if choices & ruled_out and choices - ruled_out:
            raise not_understood(
                f'I read "{full_text(excluded)}" as an exception to "{wanted.text}", but it fits '
                f'only "{other.text}". Say it again, with the exception right after what it limits.'
            )

    def _check_size(self, reading: Reading) -> None:
        wanted, target = reading.object, reading.target
        if target is None or wanted.rankings or not _leaves_a_choice(wanted):
            return
        sizes = [each for each in target.rankings if each.order in spatial.SIZE_ORDERS]
        # In "the big bin", the size is one of the target's own words.
        has_own_word = len(words_of(target.text)) > len([*words_of(target.name), *target.colours])
        if not (sizes and target.name) or has_own_word:
            return
        found = self._matches(replace(target, rankings=()), as_container=True)
        if len(found) != 1:
            return
        (place,) = found
        rivals = [e for e in self._scene.entities if e.kind is place.kind and not e.is_solid]
        if len(rivals) > 1 and spatial.ranked(sizes, rivals, self._scene) == [place]:
            return
        things = list(self._choices(wanted))
        if len(spatial.leading(sizes, things, 0, self._scene)) < len(things):
            raise not_understood(
                f'There is only one "{target.text}", so is the size meant for "{wanted.text}"? '
                "Say it again, with the size before its noun."
            )

    def _check_remark(self, remark: Remark, phrases: Sequence[Description]) -> None:
        subject = remark.subject
        for wanted in filter(_leaves_a_choice, phrases):
            choices = self._choices(wanted)
            if not subject.name and (number := subject.count or subject.number):  # "Two will do."
                is_limited = number < (wanted.count or len(choices)) and wanted.several
            else:
                among = None if subject.has_noun else choices
                meant = self._matches(subject, among) & choices
                # What another phrase names is accounted for: "X is bad. Reject it, and pack ...".
                named = (self._choices(each) for each in phrases if each is not wanted)
                is_limited = bool(meant) and meant != choices and meant not in named
                is_limited &= not all(map(self._is_protected, meant))
            if is_limited:
                self._recogniser.consent.require(
                    [("remark", remark.text, NO_ENTITY)],
                    f'I cannot tell what "{remark.text}" means for "{wanted.text}". Should I go on '
                    "as if you had not said it?",
                )

    def _is_protected(self, entity: Entity) -> bool:
        return any(
            entity in self._matches(mention.wanted)
            for ban in self._progress.prohibitions
            for mention in (ban.landmarks or filter(None, [ban.things]))
        )

    def _choices(self, wanted: Description) -> set[Entity]:
        """What the phrase may select. "Everything" includes no cards and no bins."""
        found = self._matches(wanted)
        return found if wanted.has_noun else {each for each in found if each.is_solid}

    def _matches(
        self, wanted: Description, among: set[Entity] | None = None, *, as_container: bool = False
    ) -> set[Entity]:
        entities = [each for each in self._scene.entities if among is None or each in among]
        with suppress(EdgeVlaError):  # A fault in a phrase is reported when it is planned.
            return set(self._grounder.select(wanted, entities, as_container=as_container))
        return set()


def _leaves_a_choice(wanted: Description) -> bool:
    return (wanted.several or wanted.any_will_do) and not (wanted.is_rest or wanted.pronoun)
