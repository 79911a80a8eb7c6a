"""Combines an instruction's clauses into one task, in which each clause has its effect."""

from collections.abc import Sequence
from dataclasses import replace

from edge_vla_common.types.description import Description
from edge_vla_common.types.plan import Task
from edge_vla_common.types.task import Command, Prohibition, Reading, TaskSpec
from edge_vla_reasoning.interpreters.grammar import bans, sequences
from edge_vla_reasoning.interpreters.grammar.attachment import attach
from edge_vla_reasoning.interpreters.grammar.corrections import apply_corrections
from edge_vla_reasoning.interpreters.grammar.descriptions import (
    as_plural,
    is_same_kind,
)
from edge_vla_reasoning.interpreters.grammar.follow_ups import follow_up
from edge_vla_reasoning.interpreters.grammar.imperatives import MOVING
from edge_vla_reasoning.interpreters.grammar.orders import meaning_of, particles
from edge_vla_reasoning.interpreters.grammar.references import References, worded_as
from edge_vla_reasoning.interpreters.grammar.safeguards import with_prohibitions
from edge_vla_reasoning.interpreters.grammar.syntax import IMPLIED, Chain, Clause, Modifier, Noun
from edge_vla_reasoning.refusals import not_understood, nothing_to_do, prohibited, unsupported

MAX_STEPS = 12
_MAX_SHORTHAND_WORDS = 6  # In the object of an order with no verb.
_NEEDS_NO_OBJECT = ("stack", "sort", "clear", "tidy", "row", "arrange")


def task_of(clauses: Sequence[Clause]) -> TaskSpec:
    """The task that the clauses ask for. Raise an `EdgeVlaError` if they ask for none."""
    clauses = _in_order(apply_corrections(clauses))
    discourse = _Discourse()
    asking = [each for each in clauses if each.kind not in ("remark", "ban")]
    continued = follow_up(asking[0]) if len(asking) == 1 else None
    for index, clause in enumerate(clauses):
        if not (continued and clause is asking[0]):
            discourse.add(clause, [each for each in clauses[index + 1 :] if each.kind != "remark"])
    commands = () if continued else discourse.finish()
    task = TaskSpec(commands=commands, follow_up=continued, remarks=tuple(discourse.remarks))
    return with_prohibitions(task, discourse.prohibitions)


def _in_order(clauses: Sequence[Clause]) -> list[Clause]:
    """The clauses in the order of their actions: "before you do A, do B" is B and then A."""
    ordered = list(clauses)
    for index, clause in enumerate(clauses):
        is_fronted = index == 0 or clause.joiner in ("stop", "then", "and")
        if (
            clause.timing == "first"
            and index
            and clauses[index - 1].kind == "order"
            and clauses[index - 1].parts[-1].has_place
        ):
            other = index - 1
        elif clause.timing in ("before", "after"):
            other = index + 1 if is_fronted else index - 1
            if other == len(clauses) or clauses[other].kind != "order" or clause.kind != "order":
                raise unsupported(f'I cannot wait for "{clause.words}". Say only what to do now.')
            if is_fronted != (clause.timing == "before"):
                continue
        else:
            continue
        ordered[index], ordered[other] = ordered[other], ordered[index]
    return ordered


class _Discourse:
    """What the clauses so far have asked for."""

    def __init__(self) -> None:
        self.remarks: list[str] = []
        self.prohibitions: list[Prohibition] = []
        self._commands: list[Command] = []
        self._references = References()
        self._hints: list[str] = []
        self._previous: Clause | None = None  # The last order.
        self._carried: tuple[Modifier, ...] = ()  # What a fragment says of the next destination.
        self._means_sets = False  # A heading such as "sort the cubes:" came before.
        self._identified = False  # A fact such as "it is the red one" named a thing to pick.

    def add(self, clause: Clause, later: Sequence[Clause]) -> None:
        if clause.kind == "remark":
            self.remarks.append(clause.words)
        elif clause.kind == "hint":
            self._hints.append(clause.words)
        elif clause.kind == "ban":
            self._ban(clause)
        elif clause.kind == "fact":
            self._fact(clause)
        elif clause.kind == "topic":
            self._introduce(clause, "order" if clause.action == "find" else clause.action or "fact")
        elif clause.kind == "fragment":
            self._fragment(clause, later)
        else:
            self._order(clause, later)

    def finish(self) -> tuple[Command, ...]:
        latest = self._references.latest
        if not self._commands and self._identified and latest and _is_referring(latest.thing):
            self._run(
                Clause("order", action="pick", parts=(Chain(Noun(IMPLIED.thing)),), is_terse=True)
            )
        if not self._commands:
            if self.prohibitions:
                raise prohibited(f'"{self.prohibitions[0].text}" tells me only what not to do')
            raise nothing_to_do()
        is_pick = len(self._commands) == 1 and self._commands[0].task is not Task.PLACE
        for topic in (
            each for each in self._references.topics if not each.is_used and each.need != "ban"
        ):
            thing = topic.thing
            locates = (
                thing.anchors or thing.regions or thing.rankings or thing.unchecked or thing.several
            )
            if topic.need == "order":
                raise not_understood(f'I do not see what to do with "{topic.words}".')
            (self._hints if (locates and is_pick) or topic.need == "hint" else self.remarks).append(
                topic.words
            )
        if self._carried or (self._hints and not is_pick):
            words = self._hints[0] if self._hints else self._carried[0].words
            raise not_understood(f'I do not see what to do with "{words}".')
        if self._hints:
            thing = self._commands[0].things[0]
            self._set_picked(
                replace(thing, unchecked=(*thing.unchecked, *dict.fromkeys(self._hints)))
            )
        if len(self._commands) > MAX_STEPS:
            raise unsupported(f"That is more than {MAX_STEPS} steps. Send them in parts.")
        return sequences.finish(self._commands)

    def _set_picked(self, thing: Description) -> None:
        self._commands[-1] = replace(self._commands[-1], readings=(Reading(thing),))

    def _introduce(self, clause: Clause, need: str) -> None:
        for part in clause.parts:
            head = Noun(Description(text="")) if part.head is IMPLIED else part.head
            thing = attach(head, [each for each in part.modifiers if each.kind != "particle"])
            if thing.pronoun and (latest := self._references.latest):  # "Of those, ...".
                latest.thing = attach(Noun(latest.thing), part.modifiers)
            elif head.kind == "surface":
                self.remarks.append(clause.words)
            else:
                self._references.introduce(thing, clause.words, need)

    def _ban(self, clause: Clause) -> None:
        for each in bans.prohibitions(clause):
            things = each.things
            if things and things.pronoun and self._commands:
                things = self._commands[-1].things[0]
            elif things and things.pronoun:
                (things,) = self._references.objects(things)[-1:]
            elif things:
                self._references.introduce(things, clause.words, "ban")
                things = replace(self._references.topics[-1].thing, is_rest=things.is_rest)
            self.prohibitions.append(replace(each, things=things))

    def _fact(self, clause: Clause) -> None:
        """A fact describes a topic or the picked thing, or else introduces its subject."""
        part, latest = clause.parts[-1], self._references.latest
        subject = part.head.thing
        picked = (
            self._commands[-1].things[0]
            if self._commands and self._commands[-1].task is not Task.PLACE
            else None
        )
        is_wanted = any(each.value == "wanted" for each in part.modifiers)
        is_pronoun = bool(subject.pronoun) or (
            not subject.has_noun and subject.article.lower() in ("this", "that")
        )
        if picked and not latest and (is_pronoun or is_wanted or _is_named_again(subject, picked)):
            self._set_picked(attach(Noun(picked), part.modifiers))
        elif is_pronoun and latest:
            latest.thing = attach(Noun(latest.thing), part.modifiers)
            self._identified |= any(
                m.kind == "trait" and m.nouns and m.nouns[0].thing.article for m in part.modifiers
            )
        elif is_pronoun and self._commands:
            raise not_understood(f'I cannot tell what "{clause.words}" is about.')
        elif is_pronoun:
            named = next(
                (m.nouns[0] for m in part.modifiers if m.kind == "trait" and m.nouns), None
            )
            self._identified |= bool(named and named.thing.article)
            head = (
                Noun(Description(text=named.thing.text, article=named.thing.article))
                if named
                else Noun(subject)
            )
            self._references.introduce(attach(head, part.modifiers), clause.words, "fact")
        else:
            self._identified |= is_wanted
            is_reason = [
                m.kind == "tail"
                and m.joiner == "and"
                and not subject.any_will_do
                and subject.has_noun
                for m in part.modifiers
            ]
            kept = tuple(m for m, drops in zip(part.modifiers, is_reason, strict=True) if not drops)
            self._introduce(
                replace(clause, parts=(*clause.parts[:-1], replace(part, modifiers=kept))), "fact"
            )
            if any(is_reason):  # "The ball is defective".
                self.remarks.append(clause.words)

    def _fragment(self, clause: Clause, later: Sequence[Clause]) -> None:
        """Words with no verb continue the last order, lead up to the next, or are a short order."""
        previous, order = self._previous, replace(clause, kind="order", action="move")
        part = clause.parts[0] if clause.parts else None
        if part is None:
            raise not_understood(f'I do not see what to do with "{clause.words}".')
        if clause.action == "not":
            self._carried = (
                Modifier("except", clause.words, "not", (part.head,), joiner="comma"),
                *part.modifiers,
            )
        elif clause.action in ("object", "target"):
            self._role(clause, later)
        elif part.head is IMPLIED:
            self._continue_place(clause, part)
        elif previous and not (part.has_place and not _only_zones(part)):
            self._repeat(clause, previous)
        elif (
            not previous
            and (clause.is_question or _awaits_pronoun(later) or not clause.parts[-1].has_place)
            and later
        ):
            self._introduce(clause, "order")
        elif clause.is_question:
            raise nothing_to_do()
        elif previous:
            self._run(replace(order, action="put"))
        elif _is_shorthand(clause):
            self._run(replace(order, is_terse=True))
        elif (
            len(clause.parts) == 1
            and not part.head.thing.pronoun
            and _is_referring(_described(part))
        ):
            self._run(replace(order, action="pick", is_terse=True))
        else:
            raise nothing_to_do()

    def _role(self, clause: Clause, later: Sequence[Clause]) -> None:
        """The fields of "object: cube, target: star", in either order."""
        self._introduce(clause, "order")
        if not later:
            things = {
                each.words.lower().startswith(clause.words.lower()[:3]): each
                for each in self._references.topics
            }
            if len(things) != 2:
                raise nothing_to_do()
            target, moved = (things[clause.action == "target"], things[clause.action != "target"])
            target.is_used = moved.is_used = True
            self._commands.append(Command(Task.PLACE, (Reading(moved.thing, "to", target.thing),)))

    def _continue_place(self, clause: Clause, part: Chain) -> None:
        """A place with no thing: "..., then to B", or "the cube? on the star"."""
        previous, said = self._previous, part.modifiers
        if previous and previous.action == "point" and said[0].kind == "relation":
            self._run(replace(previous, parts=(Chain(said[0].nouns[0], said[1:]),)))
        elif (
            previous
            and previous.action in ("pick", "take", "get", "choose")
            and clause.joiner == "stop"
        ):
            self._set_picked(attach(Noun(self._commands[-1].things[0]), said))
        elif previous or self._references.latest:
            self._run(Clause("order", action="move", parts=(part,)))
        elif (
            len(said) == 2
            and said[1].kind in ("with", "relation")
            and said[1].words.lower().startswith("with")
        ):
            self._run(Clause("order", action="put", parts=(Chain(said[1].nouns[0], said[:1]),)))
        else:
            self._references.introduce(
                attach(Noun(Description(text="")), said), clause.words, "hint"
            )

    def _repeat(self, clause: Clause, previous: Clause) -> None:
        """A thing with no place, after an order: "..., and the ball too", "..., the red one"."""
        part, last = clause.parts[0], self._commands[-1]
        thing = part.head.thing
        if (
            not clause.action
            and clause.joiner in ("stop", "comma", "colon")
            and not last.arrangement
        ):
            if last.task is not Task.PLACE and (
                not thing.has_noun or is_same_kind(thing, last.things[0])
            ):
                trait = Modifier("trait", nouns=(part.head,))
                return self._set_picked(attach(Noun(last.things[0]), [trait, *part.modifiers]))
            if (
                last.task is Task.PLACE
                and thing.noun_omitted
                and thing.colours
                and not last.things[0].colours
            ):
                coloured = replace(last.things[0], colours=thing.colours)
                if (
                    not (last.readings[0].target and last.readings[0].target.form)
                    and not part.modifiers
                ):
                    self._commands[-1] = replace(
                        last, readings=tuple(replace(r, object=coloured) for r in last.readings)
                    )
                    return None
        if last.arrangement or not (
            clause.action or (clause.joiner == "then" and (thing.article or thing.count))
        ):
            raise not_understood(f'I do not see what to do with "{clause.words}".')
        reading = last.readings[0]
        if previous.action == "stack":
            reading = replace(reading, target=IMPLIED.thing)
        repeated = []
        for each in clause.parts:
            for named in self._references.objects(attach(each.head, each.modifiers)):
                is_target = (
                    clause.action == "same"
                    and reading.target
                    and each.head.kind in ("vessel", "flat")
                    and not is_same_kind(named, reading.object)
                )
                changed = (
                    replace(reading, target=named) if is_target else replace(reading, object=named)
                )
                repeated.append(replace(last, readings=(changed,), is_joined=False))
        self._commands += repeated
        return None

    def _order(self, clause: Clause, later: Sequence[Clause]) -> None:
        action, part = clause.action, clause.parts[-1]
        has_place = any(each.is_place and each.kind != "surface" for each in part.modifiers)
        has_motion = any(each.is_motion for each in part.modifiers)
        if (
            action in ("find", "choose", "reach")
            and any(each.kind == "order" for each in later)
            and not has_motion
        ):
            return self._introduce(
                clause,
                "hint"
                if action == "find" and later[-1].action in ("pick", "take", "get", "choose")
                else "order",
            )
        if (
            action == "wish"
            and not has_motion
            and ((later and not has_place) or _is_wished_for(part))
        ):
            if later:
                return self._introduce(clause, "order")
            action = "pick"
        if self._is_heading(clause, later) or self._only_completes(clause):
            return None
        is_lift = (
            action in ("take", "remove") and _awaits_pronoun(later) and later[0].action in MOVING
        )
        if (
            action == "reach"
            or (is_lift and not has_motion and not particles([part]) & {"apart"})
            or (
                action in ("get", *MOVING)
                and _awaits_pronoun(later)
                and not has_motion
                and (action == "get" or not (part.has_place or particles([part])))
            )
        ):
            action = "pick"
        if (
            part.head is IMPLIED
            and (self._previous or self._references.latest)
            and action in _NEEDS_NO_OBJECT
        ):
            is_lifted = self._previous and self._commands[-1].task is Task.PICK
            if is_lifted or self._references.latest:
                them = Noun(Description(text="them", pronoun="them"))
                clause = replace(clause, parts=(replace(part, head=them),))
        elif part.head is IMPLIED and not (
            self._previous or self._references.latest or action in _NEEDS_NO_OBJECT
        ):
            raise not_understood(f'"{clause.words}" does not say what to move.')
        if clause.parts[0].head.kind == "viewer":
            raise nothing_to_do()
        return self._run(replace(clause, action=action))

    def _is_heading(self, clause: Clause, later: Sequence[Clause]) -> bool:
        """Whether the next clause spells it out: "tidy up: the cubes go in the bin"."""
        first = clause.parts[0]
        if (
            clause.action not in _NEEDS_NO_OBJECT
            or not later
            or any(m.kind == "relation" for m in first.modifiers)
        ):
            return False
        following = later[0]
        is_whole = first.head is IMPLIED or first.head.kind == "surface"
        if not following.parts or following.kind not in ("order", "fragment"):
            return False
        is_all = (
            following.parts[0].head.thing.several and not following.parts[0].head.thing.has_noun
        )
        is_spelt_out = following.joiner in ("colon", "comma", "") or (
            is_whole and (is_all or following.joiner == "stop")
        )
        if not (
            is_spelt_out and (following.parts[-1].has_place or following.action == "sort")
        ) or any(m.kind == "except" for m in first.modifiers):
            return False
        self.remarks.append(clause.words)
        self._means_sets = clause.action == "sort"
        self._references.last = (
            first.head.thing if first.head.thing.has_noun and not is_whole else None
        )
        return True

    def _only_completes(self, clause: Clause) -> bool:
        """Whether it only spells out the end of the last move: "... and set it down"."""
        part = clause.parts[0]
        if not (self._commands and part.head.thing.pronoun and self._commands[-1].readings):
            return False
        said = [each for each in part.modifiers if each.kind != "particle"]
        last = self._commands[-1]
        if any(each.place_words != "there" for each in said) or particles([part]) - {
            "down",
            "up",
            "off",
        }:
            return False
        if last.task is Task.PICK:
            return clause.action in ("leave", "pick")
        if clause.action not in ("put", "drop", "leave") or last.readings[0].relation == "aside":
            return False
        if said and said[0].value == "in" and last.readings[0].relation in ("to", "above"):
            self._commands[-1] = replace(
                last, readings=tuple(replace(r, relation="in") for r in last.readings)
            )
        return True

    def _run(self, clause: Clause) -> None:
        """Add the commands of an order, with its references resolved."""
        *others, last = clause.parts
        parts = (*others, replace(last, modifiers=(*last.modifiers, *self._carried)))
        meaning = meaning_of(replace(clause, parts=parts))
        commands = [each for command in meaning.commands for each in self._with_objects(command)]
        self._commands, commands = sequences.merge_with_lift(self._commands, commands)
        for index, command in enumerate(commands):
            earlier = [*self._commands, *commands[:index]]
            readings = (self._with_antecedent(each, earlier) for each in command.readings)
            readings = (self._references.with_target(each, earlier) for each in readings)
            commands[index] = replace(command, readings=tuple(readings))
        for each in meaning.prohibitions:
            is_pronoun = each.things and each.things.pronoun
            self.prohibitions.append(
                replace(each, things=commands[-1].things[0]) if is_pronoun else each
            )
        places = " ".join(each.readings[0].place_words for each in commands if each.readings)
        self.remarks += [
            each.words
            for part in parts
            for each in part.modifiers
            if each.kind == "surface" and each.place_words not in places
        ]
        self._references.end_order(commands)
        self._commands += sequences.joined(commands)
        self._previous, self._carried = clause, ()

    def _with_objects(self, command: Command) -> list[Command]:
        """The command for each thing that its object stands for."""
        resolve = self._references.objects
        if goal := command.arrangement:
            things = tuple(each for thing in goal.things for each in resolve(thing))
            return [replace(command, arrangement=replace(goal, things=things))]
        resolved = [resolve(each.object) for each in command.readings]
        return [
            replace(
                command,
                readings=tuple(
                    replace(reading, object=as_plural(thing) if self._means_sets else thing)
                    for reading, thing in zip(command.readings, things, strict=True)
                ),
            )
            for things in zip(*resolved, strict=False)
        ]

    def _with_antecedent(self, reading: Reading, earlier: Sequence[Command]) -> Reading:
        """Give an object's "it" the words of the thing last moved."""
        thing = reading.object
        if not (thing.pronoun and earlier and earlier[-1].readings):
            return reading
        before = earlier[-1].things[0]
        is_whole = thing.pronoun == "it" or (before.several and not earlier[-1].is_joined)
        return replace(reading, object=worded_as(thing, before)) if is_whole else reading


def _awaits_pronoun(later: Sequence[Clause]) -> bool:
    """Whether the next order is about the thing just named."""
    following = later[0] if later and later[0].kind == "order" else None
    return following is not None and bool(following.parts[0].head.thing.pronoun)


def _only_zones(part: Chain) -> bool:
    return all(
        each.kind == "zone" and each.value == "on" for each in part.modifiers if each.is_place
    )


def _described(part: Chain) -> Description:
    return attach(part.head, part.modifiers)


def _is_named_again(subject: Description, thing: Description) -> bool:
    is_plain = not (subject.several or subject.is_rest or subject.any_will_do)
    return is_plain and is_same_kind(subject, thing) and set(subject.colours) <= set(thing.colours)


def _is_shorthand(clause: Clause) -> bool:
    """Whether words with no verb are an order like "cube to X", and not a description."""
    first, last = clause.parts[0], clause.parts[-1]
    thing = first.head.thing
    if (
        thing.pronoun
        or first.head.kind in ("person", "viewer")
        or len(thing.text.split()) > _MAX_SHORTHAND_WORDS
    ):
        return False
    places = [each for each in last.modifiers if each.is_place]
    if any(each.is_motion or each.kind == "direction" for each in places) or (
        places and clause.parts[1:]
    ):
        return True
    if any(each.kind in ("measure", "turn") for each in last.modifiers) and places:
        return True
    relations = [each for each in places if each.kind == "relation"]
    if not relations or any(each.kind in ("trait", "unchecked") for each in last.modifiers):
        return False
    landmark = relations[-1].nouns[0]
    if landmark.kind == "group" or (landmark.thing.several and not landmark.thing.each):
        return False
    is_alike = is_same_kind(thing, landmark.thing) or not landmark.thing.has_noun
    return relations[-1].value in ("on", "in") or not (is_alike or thing.article)


def _is_wished_for(part: Chain) -> bool:
    """Whether "I want X" only says which thing is wanted: "I want the cube nearest you"."""
    is_placed = any(
        each.is_place and each.value not in ("nearest", "farthest") for each in part.modifiers
    )
    return (
        not is_placed
        and not part.head.thing.pronoun
        and not any(m.kind in ("particle", "manner", "turn") for m in part.modifiers)
        and _is_referring(_described(part))
    )


def _is_referring(thing: Description) -> bool:
    """Whether a phrase takes such pains to single out one thing that it must be meant as a pick."""
    located = len(
        thing.rankings + thing.anchors + thing.regions + thing.states + thing.unchecked
    ) + bool(thing.ordinal)
    is_known = bool(thing.form or thing.colours)
    return (
        thing.has_noun
        and is_known
        and not thing.several
        and located > 0
        and located + bool(thing.colours) > 1
    )
