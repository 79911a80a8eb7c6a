"""Answers one query about one scene."""

from collections.abc import Callable, Sequence

import numpy as np

from edge_vla_common.errors import EdgeVlaError, ErrorCode, InputError
from edge_vla_common.types.plan import check_instruction
from edge_vla_common.types.queries import Answer, Naming, QueryKind
from edge_vla_common.types.scene import NO_ENTITY, Entity, Scene
from edge_vla_reasoning.grounding.queries import phrasing
from edge_vla_reasoning.grounding.queries.backend import VisualQueryBackend
from edge_vla_reasoning.grounding.queries.matching import Matcher, UnreadableError
from edge_vla_reasoning.grounding.queries.noun_phrases import is_order, tokens_of
from edge_vla_reasoning.grounding.queries.phrasing import joined, sentence
from edge_vla_reasoning.grounding.queries.questions import (
    Asks,
    Question,
    cannot_answer,
    read_question,
)
from edge_vla_reasoning.interpreters.grammar.tokens import Tag, spell

_Said = tuple[str, Sequence[Entity]]
"""A reply, and the things that it is about."""

_STARTS_PREDICATE = (Tag.LINK, Tag.DET, Tag.COLOUR, Tag.EXTREME, Tag.PROPERTY, Tag.COMPARE)


class Inquiry:
    """Counts, places, sizes and colours are measured. Only names come from the model."""

    def __init__(self, scene: Scene, sight: VisualQueryBackend, it_id: int = NO_ENTITY) -> None:
        """``it_id`` is the thing that the conversation last spoke of."""
        self._scene, self._sight = scene, sight
        self._matcher = Matcher(scene, sight, scene.find(it_id))

    def reply(self, kind: QueryKind, words: str) -> Answer:
        """Raise ``NOT_UNDERSTOOD`` rather than guess at what the words mean."""
        if kind is QueryKind.DESCRIBE:
            text, entities = self._inventory()
        else:
            if not words.strip():
                what = "description" if kind is QueryKind.FIND else "question"
                raise InputError(f"The {what} is empty.")
            check_instruction(words)
            text, entities = self._find(words) if kind is QueryKind.FIND else self._answer(words)
        namings = (
            Naming(entity.id, label, phrasing.colours_of(entity)[0])
            for entity, label in zip(entities, self._sight.labels(entities), strict=True)
        )
        return Answer(text, tuple(namings))

    def _find(self, words: str) -> _Said:
        found = None
        if not is_order(words):
            try:
                found = self._matcher.named(words)
            except UnreadableError:
                found = self._sight.find_freely(words)
        if found is None:
            raise EdgeVlaError(
                ErrorCode.NOT_UNDERSTOOD,
                f'I cannot read "{words:.80}" as the description of a thing. Name one, as in '
                '"the red cube" or "everything in the bin".',
            )
        return (f"I see {self._tally(found)}." if found else _none_fits(words)), found

    def _answer(self, words: str) -> _Said:
        try:
            if question := read_question(words):
                return self._answer_form(question)
        except UnreadableError:
            pass
        if is_order(words):
            raise cannot_answer("That is an order, not a question.")
        if said := self._sight.answer_freely(words):
            return said
        raise cannot_answer()

    def _answer_form(self, question: Question) -> _Said:
        asks = question.asks
        if asks is Asks.INVENTORY:
            return self._inventory()
        if asks is Asks.EMPTINESS:
            text, entities = self._inventory()
            return f"{'No' if entities else 'Yes'}. {text}", entities
        if asks is Asks.PALETTE:
            return self._palette(question.subject)
        if asks in (Asks.TRUTH, Asks.COUNT, Asks.EXISTENCE, Asks.IDENTITY):
            _refuse_outside(f"{question.subject} {question.predicate}")
        if asks is Asks.TRUTH:
            return self._truth(question.subject)
        if asks in (Asks.COUNT, Asks.EXISTENCE, Asks.IDENTITY):
            return self._listing(question)
        parts = [part for part in (question.subject, question.other) if part]
        groups = [self._matcher.named(part) for part in parts]
        if missing := [part for part, group in zip(parts, groups, strict=True) if not group]:
            return _none_fits(missing[0]), []
        if asks is Asks.CHOICE:
            return self._choice(question.predicate, list(dict.fromkeys(groups[0] + groups[1])))
        if asks is Asks.DISTANCE:
            return self._distance(*groups)
        facts: dict[Asks, Callable[[Entity], str]] = {
            Asks.PLACE: self._place,
            Asks.COLOUR: lambda entity: f"is {' and '.join(phrasing.colours_of(entity))}",
            Asks.SIZE: _size,
            Asks.PRINT: self._print,
            Asks.SUPPORT: lambda entity: f"is {self._support(entity) or 'on the table'}",
        }
        found = groups[0]
        names = self._names(found, placed=asks is not Asks.PLACE)
        told = (sentence(f"{name} {facts[asks](e)}") for name, e in zip(names, found, strict=True))
        return " ".join(told), found

    def _inventory(self) -> _Said:
        entities = self._scene.entities
        if not entities:
            return "The table is empty.", ()
        told = [f"I see {self._tally(entities)}."]
        for name, entity in zip(self._names(entities), entities, strict=True):
            if support := self._support(entity):
                told.append(sentence(f"{name} is {support}"))
        return " ".join(told), entities

    def _palette(self, subject: str) -> _Said:
        found = self._matcher.named(subject)
        if not found:
            return (_none_fits(subject) if subject else "The table is empty."), ()
        colours = list(dict.fromkeys(phrasing.colours_of(entity)[0] for entity in found))
        return f"I count {len(colours)}, by each thing's main colour: {joined(colours)}.", found

    def _listing(self, question: Question) -> _Said:
        candidates = self._matcher.named(question.subject)
        count = self._matcher.read(question.subject).count if question.subject else 0
        leading = count if question.asks is Asks.IDENTITY else 0
        found = self._matcher.satisfying(question.predicate, candidates, leading)
        if question.asks is Asks.IDENTITY and not question.subject:
            first, *rest = tokens_of(question.predicate)
            if first.has(Tag.DET):
                wanted = self._matcher.read(question.predicate)
                singles_out = wanted.rankings or wanted.anchors or wanted.colours
                if not (singles_out or (found and wanted.has_noun)):  # "What is your name?"
                    raise UnreadableError(question.predicate)
            elif first.link and not found:
                return self._nothing_at(first.text, spell(rest)), ()
        if not found:
            words = f"{question.subject} {question.predicate}".strip()
            lead = {Asks.COUNT: "None. ", Asks.EXISTENCE: "No. "}.get(question.asks, "")
            return lead + _none_fits(words), ()
        is_existence = question.asks is Asks.EXISTENCE
        supposed = count if is_existence else 0
        if question.asks is Asks.COUNT or supposed not in (0, len(found)):
            alike = len(found) > 1 and len(set(self._sight.labels(found))) == 1
            return f"I count {'' if alike else f'{len(found)}: '}{self._tally(found)}.", found
        if is_existence:
            return f"Yes, I see {self._tally(found)}.", found
        return sentence(joined(self._names(found))), found

    def _nothing_at(self, link: str, landmark: str) -> str:
        """It names the landmark, since "what is on the card?" may ask what the card shows."""
        if tokens_of(landmark)[-1].has(Tag.SIDE, Tag.SIDE_NOUN) or "between" in link.lower():
            return f"Nothing is {link} {landmark}."
        marks = self._matcher.named(landmark)
        return f"Nothing is {link} {joined(self._names(marks))}." if marks else _none_fits(landmark)

    def _truth(self, words: str) -> _Said:
        """In "is the cube on the left in the bin", the predicate could start at either link."""
        tokens = tokens_of(words)
        readings = []
        for cut, token in enumerate(tokens[1:], 1):
            if token.has(Tag.DET) and tokens[cut - 1].has(Tag.EVERY):
                continue  # "All the cubes" is one phrase.
            if token.has(*_STARTS_PREDICATE) or cut == len(tokens) - 1:
                try:
                    subjects = self._matcher.named(spell(tokens[:cut]))
                    if not tokens[cut - 1].has(Tag.DET, Tag.LINK, Tag.COLOUR, Tag.EXTREME):
                        fitting = self._matcher.satisfying(
                            spell(tokens[cut:]), self._scene.entities
                        )
                        readings.append((spell(tokens[:cut]), subjects, fitting))
                except UnreadableError:
                    continue
                if readings and len(readings[-1][1]) == 1:
                    break
        if not readings:
            raise UnreadableError(words)
        subject, subjects, fitting = min(readings, key=lambda each: len(each[1]) != 1)
        if not subjects:
            return _none_fits(subject), ()
        true_of = [entity for entity in subjects if entity in fitting]
        if len(true_of) in (0, len(subjects)):
            return f"{'Yes' if true_of else 'No'}.", subjects
        return f"Only {len(true_of)} of {len(subjects)}: {joined(self._names(true_of))}.", true_of

    def _choice(self, predicate: str, options: Sequence[Entity]) -> _Said:
        chosen = self._matcher.satisfying(predicate, options)
        if len(chosen) == len(options) > 1:
            return "I see no difference between them in that.", options
        return (sentence(joined(self._names(chosen))), chosen) if chosen else ("Neither.", ())

    def _distance(self, ones: Sequence[Entity], others: Sequence[Entity]) -> _Said:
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

    def _place(self, entity: Entity) -> str:
        x, y = entity.center_m[:2]
        where = [self._support(entity), phrasing.part_of_image(entity, self._scene)]
        return f"is {', '.join(filter(None, where))} of the image (x {x:.2f} m, y {y:.2f} m)"

    def _print(self, entity: Entity) -> str:
        text = self._sight.printed(entity)
        return f'says "{text}"' if text else "has no text that I can read"

    def _support(self, entity: Entity) -> str:
        """As in "in the grey bin", or "" for the bare table."""
        for support in self._matcher.supports(entity)[:1]:
            link = "in" if support.is_hollow else "on"
            return f"{link} the {self._sight.labels([support])[0]}"
        return ""

    def _tally(self, entities: Sequence[Entity]) -> str:
        return phrasing.tally(self._sight.labels(entities))

    def _names(self, entities: Sequence[Entity], *, placed: bool = True) -> list[str]:
        """As in "the red cube", and where it is if another of these has the same label."""
        labels = self._sight.labels(entities)
        return [
            f"the {label} {phrasing.part_of_image(entity, self._scene)}"
            if placed and labels.count(label) > 1
            else f"the {label}"
            for entity, label in zip(entities, labels, strict=True)
        ]


def _refuse_outside(words: str) -> None:
    """The grammar is one of orders, where "the ball out of the bin" is a ball that is in it."""
    if any(each.link == "from" and each.text.lower() != "from" for each in tokens_of(words)):
        raise UnreadableError(words)


def _none_fits(words: str) -> str:
    return f'I see nothing that fits "{words.strip()}".'


def _size(entity: Entity) -> str:
    width, length = sorted(100 * entity.size_m[:2])
    height = "flat" if entity.is_flat else f"{100 * entity.size_m[2]:.1f} cm tall"
    return f"is {length:.1f} by {width:.1f} cm, and {height}"
