"""Answers searches and questions about a scene, for the ``Query`` action.

Counts, positions, sizes and colours are measured. Only names and printed text come from the model.
"""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from edge_vla_common.errors import EdgeVlaError, ErrorCode
from edge_vla_common.types.description import Description
from edge_vla_common.types.queries import Answer, EntityLabel
from edge_vla_common.types.scene import Entity, Scene
from edge_vla_common.types.scene_query import Asks, NounPhrase, Predicate, QueryReading, SceneQuery
from edge_vla_reasoning.grounding.appearance import main_colours
from edge_vla_reasoning.grounding.grounder import Grounder, UnknownPronounError
from edge_vla_reasoning.grounding.look_alikes import question_about
from edge_vla_reasoning.grounding.phrasing import joined, part_of_image, sentence, tally
from edge_vla_reasoning.grounding.recogniser import Recogniser
from edge_vla_reasoning.grounding.spatial import is_related

_Reply = tuple[str, Sequence[Entity]]
"""The text of an answer, and the entities that it is about."""


class _UnanswerableError(Exception):
    """Measurement cannot answer the query. A vision-language model still might."""


class QueryAnswerer:
    """Answers one query about one scene. It raises ``NOT_UNDERSTOOD`` rather than guess."""

    def __init__(self, scene: Scene, recogniser: Recogniser, it: Entity | None = None) -> None:
        """``it`` is the entity that the conversation last mentioned."""
        self._scene, self._recogniser = scene, recogniser
        self._grounder = Grounder(scene, recogniser, it)

    def describe(self) -> Answer:
        """Name every entity, and say what it rests on."""
        return self._labelled(*self._inventory())

    def find(self, query: SceneQuery, words: str) -> Answer:
        """List the entities that fit a description. ``query`` is ``words`` after parsing."""
        found = None
        if query.readings:
            with suppress(_UnanswerableError):
                found = self._named(query.readings[0].subject)
        if found is None and not query.is_order:
            found = self._recogniser.find_freely(words)
        if found is None:
            raise EdgeVlaError(
                ErrorCode.NOT_UNDERSTOOD,
                f'I cannot read "{words:.80}" as the description of a thing. Name one, as in '
                '"the red cube" or "everything in the bin".',
            )
        if found:
            doubtful_ids = tuple(dict.fromkeys(each.id for each in self._grounder.unsure))
            answer = self._labelled(f"I see {self._tally(found)}.", found)
            return replace(answer, doubtful_ids=doubtful_ids)
        wanted = query.readings[0].subject.description if query.readings else None
        return self._nothing_found(wanted, words)

    def answer(self, query: SceneQuery, words: str) -> Answer:
        """Answer a question. ``query`` is ``words`` after parsing."""
        if query.asks and query.readings:
            with suppress(_UnanswerableError):
                text, about = self._measured_reply(query.asks, query.readings)
                # Ask about look-alikes, unless another parse of the question gave an answer.
                if self._grounder.look_alikes and (len(query.readings) == 1 or not about):
                    return Answer(question_about(self._grounder.look_alikes))
                return self._labelled(text, about)
        if query.is_order:
            raise _cannot_answer("That is an order, not a question.")
        if reply := self._recogniser.answer_freely(words):
            return self._labelled(*reply)
        raise _cannot_answer("I cannot answer that from what I see.")

    def _nothing_found(self, wanted: Description | None, words: str) -> Answer:
        """The answer to a search with no match, with the entities that the words might mean."""
        text, doubtful, entities = _none_fits(words), [], self._scene.entities
        if wanted and self._grounder.look_alikes:
            look_alike_grounder = Grounder(self._scene, self._recogniser, takes_look_alikes=True)
            doubtful = look_alike_grounder.select_all(wanted, entities)
            if look_alikes := look_alike_grounder.look_alikes_behind(doubtful):
                text = question_about(look_alikes)
        elif wanted and not wanted.is_written and self._recogniser.is_unfamiliar(wanted.name):
            without_name = replace(wanted, name="", clues=(), is_raised=True)
            with suppress(_UnanswerableError):
                doubtful = self._select(without_name, entities)
        return Answer(text, doubtful_ids=tuple(each.id for each in doubtful))

    def _labelled(self, text: str, entities: Sequence[Entity]) -> Answer:
        labelled = zip(entities, self._recogniser.labels(entities), strict=True)
        return Answer(
            text, tuple(EntityLabel(e.id, label, main_colours(e)[0]) for e, label in labelled)
        )

    def _measured_reply(self, asks: Asks, readings: Sequence[QueryReading]) -> _Reply:
        reading = readings[0]
        if asks is Asks.INVENTORY:
            return self._inventory()
        if asks is Asks.EMPTINESS:
            text, entities = self._inventory()
            return f"{'No' if entities else 'Yes'}. {text}", entities
        if asks is Asks.PALETTE:
            return self._palette(reading.subject)
        if asks is Asks.TRUTH:
            return self._truth(readings)
        if asks in (Asks.COUNT, Asks.EXISTENCE, Asks.IDENTITY, Asks.MATCHES):
            return self._listing(asks, reading.subject, reading.predicate)
        found = self._named(reading.subject)
        others = self._named(reading.other) if reading.other.description else found
        if not (found and others):
            return _none_fits((reading.other if found else reading.subject).words), ()
        if asks is Asks.CHOICE:
            return self._choice(reading.predicate, list(dict.fromkeys(found + others)))
        if asks is Asks.DISTANCE:
            return self._distance(found, others)
        facts: dict[Asks, Callable[[Entity], str]] = {
            Asks.PLACE: self._place,
            Asks.COLOUR: lambda entity: f"is {' and '.join(main_colours(entity))}",
            Asks.SIZE: _size,
            Asks.PRINT: self._print,
            Asks.SUPPORT: lambda entity: (
                "is " + (self._support(entity) or f"on the {entity.surface}")
            ),
        }
        named = zip(self._names(found, located=asks is not Asks.PLACE), found, strict=True)
        return " ".join(sentence(f"{name} {facts[asks](each)}") for name, each in named), found

    def _inventory(self) -> _Reply:
        entities = self._scene.entities
        if not entities:
            return "The table is empty.", ()
        sentences = [f"I see {self._tally(entities)}."]
        for name, entity in zip(self._names(entities), entities, strict=True):
            if support := self._support(entity):
                sentences.append(sentence(f"{name} is {support}"))
        return " ".join(sentences), entities

    def _palette(self, subject: NounPhrase) -> _Reply:
        if not (found := self._named(subject)):
            return (_none_fits(subject.words) if subject.words else "The table is empty."), ()
        colours = list(dict.fromkeys(main_colours(entity)[0] for entity in found))
        return f"I count {len(colours)}, by each thing's main colour: {joined(colours)}.", found

    def _listing(self, asks: Asks, subject: NounPhrase, predicate: Predicate) -> _Reply:
        """The answer to "how many", "is there" or "which"."""
        count = subject.description.count if subject.description else 0
        wanted = predicate.description
        is_superlative = wanted and wanted.rankings and not predicate.rival
        if wanted and is_superlative and asks is Asks.IDENTITY and count > 1:
            # Apply the subject's count to the superlative: "which two cubes are largest?"
            predicate = replace(predicate, description=replace(wanted, count=count, several=True))
        found = self._satisfying(predicate, self._named(subject))
        if not found:
            if predicate.needs_match:
                raise _UnanswerableError
            if predicate.preposition:
                return self._nothing_at(predicate), ()
            lead = {Asks.COUNT: "None. ", Asks.EXISTENCE: "No. "}.get(asks, "")
            return lead + _none_fits(f"{subject.words} {predicate.words}"), ()
        if asks is Asks.COUNT or (asks is Asks.EXISTENCE and count not in (0, len(found))):
            alike = len(found) > 1 and len(set(self._recogniser.labels(found))) == 1
            return f"I count {'' if alike else f'{len(found)}: '}{self._tally(found)}.", found
        if asks is Asks.EXISTENCE:
            return f"Yes, I see {self._tally(found)}.", found
        return sentence(joined(self._names(found))), found

    def _nothing_at(self, predicate: Predicate) -> str:
        """Say that nothing is there. Name the landmark, as "what is on X?" may mean its picture."""
        if predicate.landmark is None:
            return f"Nothing is {predicate.words}."
        if landmarks := self._named(predicate.landmark):
            return f"Nothing is {predicate.preposition} {joined(self._names(landmarks))}."
        return _none_fits(predicate.landmark.words)

    def _truth(self, readings: Sequence[QueryReading]) -> _Reply:
        """Answer yes or no, by the first parse with a unique subject, or else the first parse."""
        evaluated = []
        for reading in readings:
            with suppress(_UnanswerableError):
                subjects = self._named(reading.subject)
                fitting = self._satisfying(reading.predicate, self._scene.entities)
                evaluated.append((reading.subject.words, subjects, fitting))
                if len(subjects) == 1:
                    break
        if not evaluated:
            raise _UnanswerableError
        words, subjects, fitting = min(evaluated, key=lambda each: len(each[1]) != 1)
        if not subjects:
            return _none_fits(words), ()
        true_of = [entity for entity in subjects if entity in fitting]
        if len(true_of) in (0, len(subjects)):
            return f"{'Yes' if true_of else 'No'}.", subjects
        return f"Only {len(true_of)} of {len(subjects)}: {joined(self._names(true_of))}.", true_of

    def _choice(self, predicate: Predicate, options: Sequence[Entity]) -> _Reply:
        chosen = self._satisfying(predicate, options)
        if len(chosen) == len(options) > 1:
            return "I see no difference between them in that.", options
        return (sentence(joined(self._names(chosen))), chosen) if chosen else ("Neither.", ())

    def _distance(self, ones: Sequence[Entity], others: Sequence[Entity]) -> _Reply:
        pairs = [(one, other) for one in ones for other in others if one is not other]
        if not pairs:
            return "They are the same thing.", ones
        pair = min(pairs, key=lambda each: each[0].outline.distance(each[1].outline))
        gap_m = pair[0].outline.distance(pair[1].outline)
        apart_m = np.linalg.norm((pair[0].center_m - pair[1].center_m)[:2])
        return sentence(
            f"{joined(self._names(pair))} are {100 * apart_m:.0f} cm apart from centre to "
            f"centre, with a gap of {100 * gap_m:.0f} cm"
        ), pair

    def _named(self, phrase: NounPhrase) -> list[Entity]:
        return self._select(phrase.description, self._scene.entities)

    def _satisfying(self, predicate: Predicate, among: Sequence[Entity]) -> list[Entity]:
        """The entities of which the predicate is true. A superlative ranks among them."""
        if predicate.image_half:
            return [entity for entity in among if self._is_in_half(entity, predicate.image_half)]
        if predicate.is_empty:
            supports = {each for entity in self._scene.entities for each in self._supports(entity)}
            return [entity for entity in among if entity not in supports]
        if predicate.rival:
            rivals = self._named(predicate.rival)
            others = (entity for entity in among if rivals and entity not in rivals)
            return [e for e in others if self._select(predicate.description, [e, *rivals]) == [e]]
        return self._select(predicate.description, among)

    def _select(self, wanted: Description | None, among: Sequence[Entity]) -> list[Entity]:
        try:
            return self._grounder.select_all(wanted, among) if wanted else list(among)
        except UnknownPronounError:
            raise _cannot_answer('I do not know what "it" is.') from None
        except EdgeVlaError as error:
            if error.code is ErrorCode.NOT_UNDERSTOOD:
                raise _UnanswerableError from error
            raise

    def _is_in_half(self, entity: Entity, side: str) -> bool:
        (x, y), image = entity.pixel, self._scene.view_of(entity).camera.intrinsics
        if side in ("left", "right"):
            return (x < image.width / 2) == (side == "left")
        return (y < image.height / 2) == (side == "top")

    def _place(self, entity: Entity) -> str:
        x, y = entity.center_m[:2]
        where = [self._support(entity), part_of_image(entity, self._scene)]
        return f"is {', '.join(filter(None, where))} of the image (x {x:.2f} m, y {y:.2f} m)"

    def _print(self, entity: Entity) -> str:
        text = self._recogniser.printed(entity)
        return f'says "{text}"' if text else "has no text that I can read"

    def _supports(self, entity: Entity) -> list[Entity]:
        return [
            each for each in self._scene.entities if is_related(entity, "on", each, self._scene)
        ]

    def _support(self, entity: Entity) -> str:
        """What the entity rests on, such as "in the grey bin", or "" for a bare surface."""
        if not (supports := self._supports(entity)):
            return ""
        support = min(supports, key=lambda each: (each.id != entity.support_id, -each.bottom_z_m))
        return f"{'in' if support.is_hollow else 'on'} the {self._recogniser.labels([support])[0]}"

    def _tally(self, entities: Sequence[Entity]) -> str:
        return tally(self._recogniser.labels(entities))

    def _names(self, entities: Sequence[Entity], *, located: bool = True) -> list[str]:
        """Names such as "the red cube". With ``located``, equal names get their positions too."""
        labels = self._recogniser.labels(entities)
        return [
            f"the {label} {part_of_image(entity, self._scene)}"
            if located and labels.count(label) > 1
            else f"the {label}"
            for entity, label in zip(entities, labels, strict=True)
        ]


def _none_fits(words: str) -> str:
    return f'I see nothing that fits "{words.strip()}".'


def _size(entity: Entity) -> str:
    width, length = sorted(100 * entity.size_m[:2])
    height = "flat" if entity.is_flat else f"{100 * entity.height_m:.1f} cm tall"
    return f"is {length:.1f} by {width:.1f} cm, and {height}"


def _cannot_answer(problem: str) -> EdgeVlaError:
    return EdgeVlaError(
        ErrorCode.NOT_UNDERSTOOD,
        f"{problem} Ask what is on the table, how many there are of something, where a thing is, "
        "its colour or size, what is on, in or next to it, which is largest, or what a card says.",
    )
