"""Combines an instruction's clauses into one task, in which each clause has its effect."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from edge_vla_common.types.description import Description
from edge_vla_common.types.plan import Task
from edge_vla_common.types.task import Command, Outcome, Reading, TaskSpec
from edge_vla_reasoning.interpreters.grammar import exclusions, pushes, sequences
from edge_vla_reasoning.interpreters.grammar.afterthoughts import (
    bare_count,
    with_afterthoughts,
)
from edge_vla_reasoning.interpreters.grammar.attachment import attach
from edge_vla_reasoning.interpreters.grammar.complements import INVERSE
from edge_vla_reasoning.interpreters.grammar.corrections import apply_corrections
from edge_vla_reasoning.interpreters.grammar.descriptions import as_plural, is_same_kind
from edge_vla_reasoning.interpreters.grammar.follow_ups import follow_up
from edge_vla_reasoning.interpreters.grammar.imperatives import PUSHING
from edge_vla_reasoning.interpreters.grammar.intents import (
    NEEDS_NO_OBJECT,
    is_referring,
    with_intents,
)
from edge_vla_reasoning.interpreters.grammar.orders import meaning_of
from edge_vla_reasoning.interpreters.grammar.protections import Protections
from edge_vla_reasoning.interpreters.grammar.references import References, Topic
from edge_vla_reasoning.interpreters.grammar.remarks import heeding
from edge_vla_reasoning.interpreters.grammar.safeguards import with_prohibitions
from edge_vla_reasoning.interpreters.grammar.syntax import IMPLIED, Chain, Clause, Modifier, Noun
from edge_vla_reasoning.refusals import (
    DoubtError,
    doubt,
    not_understood,
    nothing_to_do,
    prohibited,
    retracted,
    unsupported,
)

MAX_STEPS = 12
_THEM = Noun(Description(text="them", pronoun="them"))


def task_of(clauses: Sequence[Clause]) -> TaskSpec:
    """The task that the clauses ask for. Raise an `EdgeVlaError` if they ask for none."""
    clauses = apply_corrections(clauses)
    asking = [each for each in clauses if each.kind not in ("remark", "ban")]
    continued = follow_up(asking[0]) if len(asking) == 1 else None
    discourse = _Discourse()
    for clause in with_intents([each for each in clauses if not (continued and each in asking)]):
        discourse.add(clause)
    discourse.apply_manner_bans()
    commands = () if continued else discourse.finish()
    task = TaskSpec(
        commands=commands, follow_up=continued, remarks=tuple(dict.fromkeys(discourse.remarks))
    )
    task = with_prohibitions(task, discourse.bans.prohibitions)
    if question := " ".join(discourse.questions):
        return TaskSpec(
            outcome=Outcome.QUESTION, message=question, proposal=replace(task, remarks=())
        )
    return task


def _unused(words: str) -> Exception:
    return not_understood(f'I do not see what to do with "{words}".')


class _Discourse:
    """What the clauses so far have asked for."""

    def __init__(self) -> None:
        self.remarks: list[str] = []
        self.questions: list[str] = []  # A yes to these lets the commands go ahead.
        self._commands: list[Command] = []
        self._references = References()
        self.bans = Protections(self._references)
        self._hints: list[str] = []  # Words that locate the thing to pick, but have no type.
        self._last_action = ""
        self._states_need = False  # Of the last order.
        self._means_sets = False  # The heading "sort ...:" came before.
        self._identified = False  # A fact such as "it is the red one" named a thing to pick.
        self._subjects: dict[str, Description] = {}  # Of the statements, by their words.
        self._reasons: list[str] = []  # The statements that follow "because".
        self._judged: list[Topic] = []  # The subjects of facts such as "the bar is bent".

    def add(self, clause: Clause) -> None:
        if clause.kind == "remark":
            self.remarks.append(clause.words)
            self._reasons.append(clause.words)
            self._note_subject(clause)
        elif self._keeps_back(clause):
            return
        elif clause.kind == "hint":
            self._hints.append(clause.words)
        elif clause.kind == "heading":
            head = clause.parts[0].head
            self.remarks.append(clause.words)
            self._means_sets = clause.action == "sort"
            self._references.last = (
                None if head is IMPLIED or head.kind == "surface" else head.thing
            )
        elif clause.kind == "topic":
            self._introduce(clause, clause.action or "fact")
        elif clause.kind == "ban":
            self.bans.add(clause, self._commands)
        elif clause.kind == "fact":
            self._fact(clause)
        elif clause.kind == "fragment":
            self._fragment(clause)
        elif not self._only_completes(clause):
            self._order(with_afterthoughts(sequences.after(self._commands, clause)))

    def apply_manner_bans(self) -> None:
        self._commands = self.bans.apply_manners(self._commands)

    def finish(self) -> tuple[Command, ...]:
        latest = self._references.latest
        if not self._commands and self._identified and latest and is_referring(latest.thing):
            self._order(Clause("order", action="pick", parts=(Chain(IMPLIED),), is_terse=True))
        if not self._commands and self.bans.prohibitions:
            raise prohibited(f'"{self.bans.prohibitions[0].text}" tells me only what not to do')
        if not self._commands:
            raise nothing_to_do()
        picked = self._picked if len(self._commands) == 1 else None
        for topic in self._references.unused():
            if topic.need == "order":
                raise _unused(topic.words)
            locates = picked and (topic.thing.depends_on_place or topic.thing.several)
            (self._hints if locates or topic.need == "hint" else self.remarks).append(topic.words)
        unused = [each.words for each in self._references.unused() if each.words in self.remarks]
        for words in dict.fromkeys([*unused, *self._reasons]):
            if subject := self._subjects.get(words):
                try:
                    self._commands = heeding(self._commands, subject, words)
                except DoubtError as error:
                    self.questions.append(error.message)
        if self._hints and not picked:
            raise _unused(self._hints[0])
        if self._hints and picked:
            self._describe_picked(
                [Modifier("unchecked", each) for each in dict.fromkeys(self._hints)]
            )
        if len(self._commands) > MAX_STEPS:
            raise unsupported(f"That is more than {MAX_STEPS} steps. Send them in parts.")
        return sequences.finish(self._commands)

    @property
    def _picked(self) -> Description | None:
        """The thing that the last command picks up or points at, if that is all that it does."""
        return next((c.things[0] for c in self._commands[-1:] if c.task is not Task.PLACE), None)

    def _describe_picked(self, said: Sequence[Modifier]) -> None:
        thing = attach(Noun(replace(self._commands[-1].things[0], any_will_do=False)), said)
        self._change_last(object=thing)

    def _change_last(self, **changes: Any) -> None:
        readings = tuple(replace(each, **changes) for each in self._commands[-1].readings)
        self._commands[-1] = replace(self._commands[-1], readings=readings)

    def _introduce(self, clause: Clause, need: str) -> None:
        for part in clause.parts:
            head = Noun(Description(text="")) if part.head is IMPLIED else part.head
            said = part.without("particle").modifiers
            place = said[0] if len(said) == 1 and said[0].kind == "relation" else None
            is_beside_it = place and place.value in INVERSE and place.nouns[0].thing.pronoun
            if place and is_beside_it and self._picked and clause.action == "":
                # "Pick up the cube. There is a ball behind it."
                inverse = replace(place, value=INVERSE[place.value], nouns=(head,), is_inverse=True)
                self._describe_picked([inverse])
            elif head.thing.pronoun and (latest := self._references.latest):  # "Of those, ...".
                latest.thing = attach(Noun(latest.thing), said)
            elif head.kind == "surface" and not said:
                self.remarks.append(clause.words)
            else:
                self._references.introduce(attach(head, said), clause.words, need)

    def _note_subject(self, clause: Clause) -> None:
        for head in (each.head for each in clause.parts[-1:]):
            if not (head.thing.pronoun or head.kind in ("surface", "viewer")):
                self._subjects[clause.words] = head.thing

    def _keeps_back(self, clause: Clause) -> bool:
        """Apply "but leave two on the table" to the last set. Return whether the clause is such."""
        if things := exclusions.kept_back(clause, self._commands):
            self._change_last(object=things)
        return things is not None

    def _fact(self, clause: Clause) -> None:
        """A fact describes the picked thing or a topic, or else introduces its subject."""
        *others, part = clause.parts
        if clause.is_question and part.head.thing.has_noun and not self._commands:
            raise unsupported(f'I cannot check whether "{clause.words}". Say what to do now.')
        self._note_subject(clause)
        subject, said, picked = part.head.thing, part.modifiers, self._picked
        named = next((m.nouns[0].thing for m in said if m.kind == "trait" and m.nouns), None)
        is_wanted = any(each.value == "wanted" for each in said)
        is_again = picked and is_same_kind(subject, picked) and not subject.several
        is_again = is_again and not (subject.colours or subject.is_rest or subject.any_will_do)
        self._identified |= is_wanted or bool(subject.pronoun and named and named.article)
        if picked and not self._references.latest and (subject.pronoun or is_wanted or is_again):
            self._describe_picked(said)
        elif subject.pronoun and not self._references.latest:
            if self._commands:
                raise not_understood(f'I cannot tell what "{clause.words}" is about.')
            head = Noun(Description(text=named.text, article=named.article)) if named else part.head
            self._introduce(replace(clause, parts=(Chain(head, said),)), "fact")
        else:
            # In "the ball is defective", the ball is already known, and the rest is a reason.
            is_known = subject.has_noun and not (subject.any_will_do or subject.pronoun)
            kept = tuple(m for m in said if not (is_known and m.kind == "tail" and m.joiner))
            self._introduce(replace(clause, parts=(*others, Chain(part.head, kept))), "fact")
            if kept != said:
                self.remarks.append(clause.words)
                self._judged += self._references.topics[-1:]

    def _fragment(self, clause: Clause) -> None:
        """Words with no verb after an order go on with it, or describe its object further."""
        if not clause.parts or clause.action in ("not", "object", "target") or clause.is_question:
            raise _unused(clause.words)
        part, order = clause.parts[0], replace(clause, kind="order", action="move")
        last, thing, said = self._commands[-1], part.head.thing, part.modifiers
        if last.push:
            order = replace(order, action="push")
        is_afterthought = not clause.action and clause.joiner in ("stop", "comma", "colon")
        is_same = not thing.has_noun or is_same_kind(thing, last.things[0])
        if part.head is IMPLIED and last.task is Task.POINT and said[0].value in ("at", "to"):
            self._order(replace(order, action="point", parts=(Chain(said[0].nouns[0], said[1:]),)))
        elif (
            self._picked
            and is_afterthought
            and not clause.has_motion
            and (part.head is IMPLIED or is_same)
        ):
            trait = [] if part.head is IMPLIED else [Modifier("trait", nouns=(part.head,))]
            self._describe_picked([*trait, *said])
        elif part.head is IMPLIED or any(
            m.is_place and not m.is_bare_side for m in clause.parts[-1].modifiers
        ):
            self._order(order)
        elif last.arrangement:
            raise _unused(clause.words)
        elif is_afterthought and not (said or last.is_joined) and (count := bare_count(thing)):
            moved = last.things[0]  # "Put the cubes in the bin, just two".
            if not moved.several or moved.any_will_do or moved.count:
                raise _unused(clause.words)
            self._change_last(
                object=replace(moved, count=count, several=count > 1, any_will_do=True)
            )
        elif clause.action or (clause.joiner == "then" and (thing.article or thing.count)):
            self._repeat(clause)
        else:  # "Put the cube on the star. The red one."
            moved, target = last.things[0], last.readings[0].target
            is_colour = is_afterthought and thing.colours and not (thing.has_noun or said)
            if not is_colour or moved.colours or (target and target.form):
                raise _unused(clause.words)
            self._change_last(object=replace(moved, colours=thing.colours))

    def _repeat(self, clause: Clause) -> None:
        """Do the last command again with other things: "..., and the ball too"."""
        last = self._commands[-1]
        reading = last.readings[0]
        if self._last_action == "stack":
            reading = replace(reading, target=IMPLIED.thing)
        for part in clause.parts:
            may_be_target = clause.action == "same" and part.head.kind in ("vessel", "flat")
            for thing in self._references.objects(attach(part.head, part.modifiers)):
                is_target = (
                    may_be_target and reading.target and not is_same_kind(thing, reading.object)
                )
                changed = (
                    replace(reading, target=thing) if is_target else replace(reading, object=thing)
                )
                self._commands.append(replace(last, readings=(changed,), is_joined=False))

    def _only_completes(self, clause: Clause) -> bool:
        """Whether an order only spells out the end of the last one: "... and set it down"."""
        part = clause.parts[0]
        said = part.without("particle").modifiers
        is_bare = all(each.place_words == "there" for each in said)
        if self._states_need and clause.action == "add" and is_bare and not clause.parts[1:]:
            last = self._commands[-1]  # "The kit lacks a nut. Add one."
            is_all = not last.is_joined and bare_count(part.head.thing) == (
                last.things[0].count or 1
            )
            return is_all or (bool(part.head.thing.pronoun) and not part.head.thing.count)
        if not (self._commands and part.head.thing.pronoun and is_bare):
            return False
        is_manner = clause.action in PUSHING and clause.words.split()[0].endswith("ing")
        if is_manner and not (part.modifiers or self._picked):  # "... by pushing it".
            last_clause = pushes.without_lifting(self._commands, IMPLIED.thing, len(self._commands))
            self._commands = last_clause or self._commands
            return bool(last_clause)
        if clause.particles - {"down", "up", "off"} or self._commands[-1].arrangement:
            return False
        if self._picked:
            return clause.action in ("leave", "pick") and self._commands[-1].task is Task.PICK
        relation = self._commands[-1].readings[0].relation
        if clause.action not in ("put", "drop", "leave") or relation == "aside":
            return False
        if clause.action == "leave" and not said and clause.joiner not in ("and", "then"):
            raise retracted(clause.words)
        if said and said[0].value == "in" and relation in ("to", "above"):
            self._change_last(relation="in")
        return True

    def _order(self, clause: Clause) -> None:
        """Add the commands of an order, with its references resolved."""
        references, last = self._references, clause.parts[-1]
        if last.head is IMPLIED and clause.action in NEEDS_NO_OBJECT:
            if self._picked or references.latest:  # "Take the cubes and build a tower".
                clause = replace(clause, parts=(replace(last, head=_THEM),))
        elif last.head is IMPLIED and not (self._commands or references.latest):
            raise not_understood(f'"{clause.words}" does not say what to move.')
        elif last.head is IMPLIED and clause.joiner == "but" and not last.modifiers:
            raise _unused(clause.words)  # "Any bin but reject".
        judged, self._judged = [each for each in self._judged if not each.is_used], []
        if last.head.thing.pronoun == "it" and len(judged) > 1:
            names = " or ".join(f'"{each.thing.text}"' for each in judged)
            raise doubt(f'Is "it" {names}? Say it again with the name.')
        meaning = meaning_of(clause)
        commands = [each for command in meaning.commands for each in self._with_objects(command)]
        self._commands, commands = sequences.merge_with_lift(self._commands, commands)
        for index, command in enumerate(commands):
            earlier = [*self._commands, *commands[:index]]
            readings = tuple(references.with_pronouns(each, earlier) for each in command.readings)
            commands[index] = replace(command, readings=readings)
        self.bans.prohibitions += [
            replace(each, things=commands[-1].things[0])
            if each.things and each.things.pronoun
            else each
            for each in meaning.prohibitions
        ]
        places = " ".join(each.place_words for command in commands for each in command.readings[:1])
        surfaces = (each for each in clause.modifiers if each.kind == "surface")
        self.remarks += [each.words for each in surfaces if each.place_words not in places]
        references.end_order(commands)
        self._commands += sequences.joined(commands)
        self._last_action, self._states_need = clause.action, clause.states_need

    def _with_objects(self, command: Command) -> list[Command]:
        """The command for each thing that its object stands for."""

        def resolve(thing: Description) -> list[Description]:
            found = self._references.objects(thing)
            return list(map(as_plural, found)) if self._means_sets else found

        if goal := command.arrangement:
            things = tuple(each for thing in goal.things for each in resolve(thing))
            return [replace(command, arrangement=replace(goal, things=things))]
        options: list[list[Reading]] = [
            [replace(reading, object=each) for each in resolve(reading.object)]
            for reading in command.readings
        ]
        return [replace(command, readings=readings) for readings in zip(*options, strict=False)]
