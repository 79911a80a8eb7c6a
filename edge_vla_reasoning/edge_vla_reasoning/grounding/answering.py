"""Answers searches and questions about a scene, for the ``Query`` action.

Counts, positions, sizes and colours are measured. Only names and printed text come from the model.
"""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from edge_vla_common.errors import EdgeVlaError, ErrorCode
from edge_vla_common.scene_analysis.surfaces import words_for
from edge_vla_common.types.description import Description
from edge_vla_common.types.queries import Answer, EntityLabel
from edge_vla_common.types.scene import Entity, Scene, SupportSurface
from edge_vla_common.types.scene_query import Asks, NounPhrase, Predicate, QueryReading, SceneQuery
from edge_vla_reasoning.grounding.appearance import main_colours
from edge_vla_reasoning.grounding.forms import has_cup_shape
from edge_vla_reasoning.grounding.grounder import Grounder, UnknownPronounError
from edge_vla_reasoning.grounding.locating import in_state
from edge_vla_reasoning.grounding.look_alikes import question_about
from edge_vla_reasoning.grounding.phrasing import full_text, joined, part_of_image, sentence, tally
from edge_vla_reasoning.grounding.qualities import is_invisible
from edge_vla_reasoning.grounding.recogniser import Recogniser
from edge_vla_reasoning.grounding.spatial import is_related
from edge_vla_reasoning.grounding.surface_answers import about_surfaces
from edge_vla_reasoning.grounding.surfaces import surfaces_meant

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
            is_empty = not self._on_table(entities)
            return f"{'Yes' if is_empty else 'No'}. {text}", entities
        places = self._surfaces(reading.subject.description)
        if reply := places and about_surfaces(
            asks, reading.predicate, places, self._scene, self._tally
        ):
            return reply
        if asks is Asks.PALETTE:
            return self._palette(reading.subject)
        if asks is Asks.TRUTH:
            return self._truth(readings)
        if asks is Asks.SUFFICIENCY:
            return self._sufficiency(readings)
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
        sentences = [f"I see {self._tally(entities)}." if entities else "The table is empty."]
        if others := [f"the {each.name}" for each in self._scene.surfaces[1:]]:
            sentences.append(f"Things can also go on {joined(others)}.")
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
        for excluded in wanted.excluded if wanted else ():  # "Not in the purple bin".
            for anchor in excluded.anchors:
                if not self._exists(anchor.landmark):
                    return _none_fits(full_text(anchor.landmark)), ()
        is_superlative = wanted and wanted.rankings and not predicate.rival
        if wanted and is_superlative and asks is Asks.IDENTITY and count > 1:
            # Apply the subject's count to the superlative: "which two cubes are largest?"
            predicate = replace(predicate, description=replace(wanted, count=count, several=True))
        matches = self._satisfying(
            replace(predicate, is_on_table=False), self._subjects(subject, predicate)
        )
        found = self._on_table(matches) if predicate.is_on_table else matches
        text = self._listed(asks, found, count) if found else self._none(asks, subject, predicate)
        left_out = (each for each in matches if each not in found)
        if in_bins := sum(each.surface == self._scene.surfaces[0].name for each in left_out):
            text += (
                f" That leaves out {in_bins} in {'containers' if in_bins > 1 else 'a container'}."
            )
        return text, found

    def _listed(self, asks: Asks, found: Sequence[Entity], count: int) -> str:
        """``count`` is the number that the question suggests, or 0."""
        kinds = len(set(self._recogniser.labels(found)))
        if asks is Asks.COUNT or (asks is Asks.EXISTENCE and count not in (0, len(found))):
            total = "" if kinds == 1 < len(found) else f"{len(found)}: "
            return f"I count {total}{self._tally(found)}."
        if asks is Asks.EXISTENCE:
            return f"Yes, I see {self._tally(found)}."
        # Positions tell equal things apart only on the open table, and only for a few.
        is_heap = kinds < len(found) and (len(found) > 4 or not self._on_table(found))
        return sentence(self._tally(found) if is_heap else joined(self._names(found)))

    def _none(self, asks: Asks, subject: NounPhrase, predicate: Predicate) -> str:
        """Say that nothing fits, or else that the landmark is missing, which is no "none"."""
        if predicate.needs_match:
            raise _UnanswerableError
        described = filter(None, (subject.description, predicate.description))
        for anchor in (anchor for each in described for anchor in each.anchors):
            if not self._exists(anchor.landmark):
                return _none_fits(full_text(anchor.landmark))
        if (place := predicate.landmark) and place.description:
            # Name the landmark, as "what is on X?" may mean its picture.
            names = [f"the {each.name}" for each in self._surfaces(place.description)]
            names = names or self._names(self._holders(place.description))
            return f"Nothing is {predicate.preposition} {joined(names)}."
        if asks is Asks.IDENTITY and not subject.words:
            return "Nothing."
        lead = {Asks.COUNT: "None. ", Asks.EXISTENCE: "No. "}.get(asks, "")
        where = " on the table" if predicate.is_on_table else ""
        return lead + _none_fits(f"{subject.words} {predicate.words}".strip() + where)

    def _sufficiency(self, needs: Sequence[QueryReading]) -> _Reply:
        """Compare what lies on the table with each need. No thing counts towards two needs."""
        stocks = [self._on_table(self._named(need.subject)) for need in needs]
        if not all(need.needed for need in needs):
            stock = f"I count {self._tally(stocks[0])}" if stocks[0] else "I see none"
            return f"{stock} on the table, but I do not know how many are needed.", stocks[0]
        taken: list[Entity] = []
        facts, is_enough = [], True
        # The narrowest need goes first, so that "two cubes" leaves the red one to "a red cube".
        for need, things in sorted(zip(needs, stocks, strict=True), key=lambda each: len(each[1])):
            times = len(self._holders(need.other.description)) if need.other.description else 1
            if not times:
                return _none_fits(need.other.words), ()
            free, needed = [each for each in things if each not in taken], need.needed * times
            taken += free[:needed]
            is_enough &= len(free) >= needed
            facts.append(f'"{need.subject.words or "parts"}": {len(free)} for {needed} needed')
        return f"{'Yes' if is_enough else 'No'}. On the table I count {'; '.join(facts)}.", taken

    def _truth(self, readings: Sequence[QueryReading]) -> _Reply:
        """Answer yes or no, by the first parse with a unique subject, or else the first parse."""
        evaluated = []
        for reading in readings:
            with suppress(_UnanswerableError):
                subjects = self._subjects(reading.subject, reading.predicate)
                fitting = self._satisfying(reading.predicate, self._scene.entities)
                evaluated.append((reading, subjects, fitting))
                if len(subjects) == 1:
                    break
        if not evaluated:
            raise _UnanswerableError
        reading, subjects, fitting = min(evaluated, key=lambda each: len(each[1]) != 1)
        if not subjects:
            return _none_fits(reading.subject.words), ()
        true_of = [entity for entity in subjects if entity in fitting]
        if reading.predicate.is_on_table and not true_of and len(subjects) == 1:
            return f"No. It is {self._support(subjects[0])}.", subjects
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
        entities = self._scene.entities
        if phrase.is_part:
            entities = tuple(
                e for e in entities if e.is_solid or (e.is_hollow and has_cup_shape(e))
            )
        return self._select(phrase.description, entities)

    def _subjects(self, phrase: NounPhrase, predicate: Predicate) -> list[Entity]:
        """What the predicate is asked of. "Is kit A empty?" is about the bin, not its label."""
        states = predicate.description.states if predicate.description else ()
        if not (predicate.is_empty or "occupied" in states) or phrase.is_part:
            return self._named(phrase)
        if phrase.description and phrase.description.has_noun:
            return self._holders(phrase.description)
        found = self._named(phrase)
        return [each for each in found if each.is_hollow] or found

    def _holders(self, wanted: Description) -> list[Entity]:
        """Every match, with each label card replaced by the bin that it names."""
        found = self._select(wanted, self._scene.entities)
        if wanted.pronoun or wanted.rankings or any(each.is_hollow for each in found):
            return found
        bins = self._grounder.select(wanted, self._scene.entities, as_container=True)
        return [each for each in bins if each.is_hollow] or found

    def _on_table(self, entities: Sequence[Entity]) -> list[Entity]:
        on_it = (e for e in entities if self._scene.surface_of(e) is self._scene.surfaces[0])
        return [e for e in on_it if not any(each.is_hollow for each in self._supports(e))]

    def _surfaces(self, wanted: Description | None) -> list[SupportSurface]:
        return surfaces_meant(wanted, self._scene, self._recogniser.consent) if wanted else []

    def _exists(self, landmark: Description) -> bool:
        return bool(landmark.is_rest or self._surfaces(landmark) or self._holders(landmark))

    def _satisfying(self, predicate: Predicate, among: Sequence[Entity]) -> list[Entity]:
        """The entities of which the predicate is true. A superlative ranks among them."""
        wanted = predicate.description
        if wanted and not wanted.is_written and is_invisible(wanted.name):
            raise _UnanswerableError
        if predicate.image_half:
            return [entity for entity in among if self._is_in_half(entity, predicate.image_half)]
        if predicate.is_empty:
            return in_state(among, "empty", self._scene)
        if predicate.is_on_table:
            among = self._on_table(among)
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
        """What the entity rests on, such as "in the grey bin", or "" for the bare table."""
        if not (supports := self._supports(entity)):
            surface = self._scene.surface_of(entity)
            return "" if surface is self._scene.surfaces[0] else words_for(surface)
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
