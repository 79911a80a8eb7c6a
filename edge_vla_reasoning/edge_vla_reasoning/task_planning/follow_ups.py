"""Turns a follow-up, such as "another one" or "no, the other bin", into a whole instruction."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from math import dist

from edge_vla_common.errors import EdgeVlaError, ErrorCode
from edge_vla_common.types.description import Description
from edge_vla_common.types.plan import Step, Task
from edge_vla_common.types.scene import Entity, Scene
from edge_vla_common.types.task import Command, FollowUp, Placement, Reading
from edge_vla_reasoning.grounding.forms import solid_of
from edge_vla_reasoning.grounding.grounder import Grounder, entities_with
from edge_vla_reasoning.grounding.phrasing import joined
from edge_vla_reasoning.grounding.progress import History, Progress, is_interchangeable
from edge_vla_reasoning.grounding.recogniser import Recogniser
from edge_vla_reasoning.refusals import unsupported
from edge_vla_reasoning.task_planning.earlier_goal import EarlierGoal, Line, numbered
from edge_vla_reasoning.task_planning.follow_up_phrases import (
    completions,
    kind_in,
    omits_noun,
    some,
    with_quantity_of,
)
from edge_vla_reasoning.task_planning.prohibitions import SUPPORT_RELATIONS

_MAX_SHIFT_M = 0.03  # A delivered thing that has moved farther is free to be used again.


def _question(message: str) -> EdgeVlaError:
    return EdgeVlaError(ErrorCode.NOT_UNDERSTOOD, message)


class FollowUps:
    """Applies one follow-up to the conversation's last instruction, in the scene as it is now."""

    def __init__(
        self, follow_up: FollowUp, last: Progress, scene: Scene, recogniser: Recogniser
    ) -> None:
        self._follow_up, self._scene, self._recogniser = follow_up, scene, recogniser
        self._prohibitions, self._earlier = last.prohibitions, EarlierGoal(last, scene)
        corrected = last.background.corrected
        before = (
            EarlierGoal(corrected, scene) if corrected and follow_up.kind == "instead" else None
        )
        if before and before.has_moved_something() and not self._earlier.has_moved_something():
            self._earlier = before  # Its correction was not carried out, so the wrong move remains.
        self._lines, self._before = self._earlier.lines, self._earlier.progress.background
        self._grounder = Grounder(scene, recogniser, pronouns=last.pronouns, takes_look_alikes=True)
        # What to change in the background.
        self._rejected: frozenset[int] = frozenset()
        self._undone: list[Step] = []
        self._has_new_target = False

    def progress(self, history: History, them: tuple[int, ...], *, is_pending: bool) -> Progress:
        """The new instruction. With ``is_pending``, the last one still awaits a reply."""
        kind, last = self._follow_up.kind, self._earlier.progress
        if kind != "more" and not self._follow_up.things:
            raise _question("What should I take, or where should it go?")
        is_repeat = kind == "more" and not (self._follow_up.count or self._follow_up.things)
        if is_repeat:
            lines = self._again()
        elif kind == "instead":
            lines = self._instead()
        else:
            lines = self._more() if not self._follow_up.things else self._with_new_things()
            lines = [*(self._unfinished(self._lines) if is_pending else ()), *lines]
        commands, bindings = numbered(lines)
        undo = tuple(self._earlier.take_back(self._undone))
        if is_pending and kind != "instead":
            undo = last.undo
        repeated = {each for line in lines for each in line.ids("object")}
        released = repeated | {step.object_id for step in self._undone}
        background = replace(
            self._before,
            them=self._before.them if kind == "instead" else () if kind == "same" else them,
            recent=frozenset(self._earlier.handled_ids()) - released,
            delivered=tuple(each for each in self._delivered() if each.id not in released),
            rejected=self._rejected,
            kinds=self._earlier.kinds(),
            sources=self._earlier.sources(),
            kit=self._kit(),
            origins={i: before for i in repeated if (before := self._earlier.origin(i))}
            if kind == "instead" or not all(map(self._earlier.is_done, self._lines))
            else {},
            corrected=replace(last, background=replace(self._before, corrected=None))
            if kind == "instead"
            else None,
        )
        return Progress(
            commands=commands,
            bindings=bindings,
            history=history,
            prohibitions=self._prohibitions,
            background=background,
            undo=undo,
        )

    def _kit(self) -> tuple[Command, ...]:
        """The commands that have filled the new instruction's target so far."""
        kind, target = self._follow_up.kind, self._lines[-1].ids("target")
        if self._has_new_target or kind == "same" or not target:
            return ()
        added = (
            self._with_like_things(each).command
            for each in self._lines
            if kind != "instead" and each.command.readings and each.ids("target") == target
            if self._earlier.is_done(each)
        )
        return (*self._before.kit, *added)

    def _delivered(self) -> list[Entity]:
        in_place = [
            now
            for then in self._before.delivered
            if (now := self._scene.find(then.id))
            and dist(now.center_m, then.center_m) < _MAX_SHIFT_M
        ]
        return [*in_place, *entities_with(self._scene, self._earlier.handled_ids())]

    def _unfinished(self, lines: Iterable[Line]) -> list[Line]:
        """The lines that the scene does not show as done, with the same things."""
        found = []
        for line in (each for each in lines if not self._earlier.is_done(each)):
            pins = dict(line.pins)
            if line.command.readings and not line.phrase("target") and (0, "object") in pins:
                # Such a move, "5 cm to the left" for one, would be made a second time.
                done = {step.object_id for step in line.steps if self._earlier.shows(step)}
                pins[0, "object"] = tuple(i for i in pins[0, "object"] if i not in done)
            found.append(Line(line.command, pins))
        return found

    def _again(self) -> list[Line]:
        """Finish the instruction if the scene shows it unfinished. Otherwise repeat it."""
        if unfinished := self._unfinished(self._lines):
            return unfinished
        lines = []
        for index, line in enumerate(self._lines):
            wanted = line.command.things[0]
            is_onto = any(each.relation in SUPPORT_RELATIONS for each in line.command.readings)
            is_relative = any(e.relation in ("direction", "turn") for e in line.command.readings)
            # A thing that is in its bin cannot go there again, so the words are matched anew.
            is_anew = any(map(is_interchangeable, line.command.things)) or (
                bool(index) if wanted.pronoun else is_onto
            )
            lines.append(line.unpinned("object") if is_anew and not is_relative else line)
        return lines

    def _more(self) -> list[Line]:
        line, count = self._lines[-1], self._follow_up.count
        kinds = list(dict.fromkeys(self._kind(each).text for each in self._last_clause()))
        if len(kinds) > 1 or len(line.command.things) > 1:
            kinds = kinds if len(kinds) > 1 else [each.text for each in line.command.things]
            listed = joined([f'"{each}"' for each in kinds])
            raise _question(f'That had {listed}. Which do you mean? Or say "again" for all of it.')
        if not (self._before.delivered or self._earlier.is_done(line)) and len(line.steps) == 1:
            self._rejected = frozenset(line.ids("object"))  # The arm may have failed at that one.
        return [
            self._added_to(each, some(self._kind(each), count), tops_up=False)
            for each in self._last_clause()
        ]

    def _added_to(self, line: Line, wanted: Description, *, tops_up: bool) -> Line:
        """A line that does to further things what ``line`` did to its own."""
        if (goal := line.command.arrangement) and goal.kind in ("stack", "swap", "row"):
            if goal.kind != "stack" or goal.by or not self._earlier.is_done(line):
                raise _question("Where should that go? Say it as a whole instruction.")
            top = Description(text="the stack", pronoun="it")
            command = Command(Task.PLACE, (Reading(wanted, "on", top),))
            return Line(command, {(0, "target"): (line.steps[-1].object_id,)})
        line = line.with_object(wanted)
        return replace(line, command=replace(line.command, tops_up=tops_up))

    def _last_clause(self) -> list[Line]:
        starts = [index for index, each in enumerate(self._lines) if not each.command.is_joined]
        return self._lines[starts[-1] :]

    def _with_new_things(self) -> list[Line]:
        """The lines for "and a cylinder too" and "do the same for the yellow bin"."""
        follow_up, lines = self._follow_up, []
        line = self._lines[-1]
        for said in follow_up.things:
            role, new = self._role_and_phrase(said, line)
            if follow_up.count and not new.count:
                new = some(new, follow_up.count)
            if role == "target":
                self._require_one_target(self._lines)
                self._rejected |= frozenset(line.ids("target") if new.is_rest else ())
                whole = [Line(each, {}) for each in self._before.kit]
                whole += map(self._with_like_things, self._lines)
                lines += [self._to_new_target(each, new) for each in whole]
            elif follow_up.kind == "same":
                lines += self._same_for(new)
            else:
                self._require_one_target(self._last_clause())
                if (target := line.phrase("target")) and target.each:
                    new = with_quantity_of(line.command.things[0], new)
                lines.append(self._added_to(line, new, tops_up=line.command.tops_up))
        return lines

    def _same_for(self, new: Description) -> list[Line]:
        """The whole instruction for another object. Its pronouns then mean that one."""
        first, *others = self._lines
        if not all(each.command.things[0].pronoun for each in others):
            self._require_one_target(self._lines)
            first, others = self._lines[-1], []
        new = with_quantity_of(first.command.things[0], new)
        return [first.with_object(new), *(each.unpinned("object") for each in others)]

    def _require_one_target(self, lines: Sequence[Line]) -> None:
        if len({each.ids("target") or each.phrase("target") for each in lines}) > 1:
            raise _question("That had several targets. Say what to move and where.")

    def _with_like_things(self, line: Line) -> Line:
        """The line for as many other things of the same kind."""
        wanted, ids = line.command.things[0], line.ids("object")
        is_counted = is_interchangeable(wanted) and not (wanted.share or wanted.all_but)
        if line.command.arrangement or is_counted or not ids:
            return line.unpinned("object")
        if not self._earlier.is_done(line):
            return line
        return line.with_object(some(self._kind(line), len(ids)))

    def _to_new_target(self, line: Line, new: Description) -> Line:
        new = replace(new, is_rest=False, each=new.each or (new.several and not new.any_will_do))
        command, self._has_new_target = line.command, True
        if goal := command.arrangement:
            command = replace(command, arrangement=replace(goal, places=(new,)))
            return replace(line.unpinned("target"), command=command)
        readings = []
        for old in command.readings:
            if old.relation == "between" and not self._follow_up.relation:
                raise _question("Between which two things? Say it as a whole instruction.")
            relation: Placement = self._follow_up.relation or old.relation
            if not self._follow_up.relation and (relation in SUPPORT_RELATIONS or not old.target):
                relation = "to"
            is_same_way = relation == old.relation or {relation, old.relation} <= {
                *SUPPORT_RELATIONS
            }
            reading = old if is_same_way else Reading(old.object, turn_deg=old.turn_deg)
            readings.append(replace(reading, relation=relation, target=new))
        command = replace(command, task=Task.PLACE, readings=tuple(readings))
        return replace(line.unpinned("target"), command=command)

    def _instead(self) -> list[Line]:
        """The lines that replace the corrected ones, and any that were not carried out."""
        first, *more = self._follow_up.things
        if not more and (count := self._corrected_count(first)):
            if self._before.corrected:  # A thing that was taken twice could not be put back.
                raise _question("Say how many more to add, or how many to take out.")
            (line,) = self._lines
            self._undone += line.steps
            return [line.with_object(some(self._kind(line), count))]
        index = self._index_corrected(first)
        line = self._lines[index]
        role, new = self._role_and_phrase(first, line)
        if role == "target":
            if more:
                raise _question("Which one target do you mean?")
            return self._with_target_replaced(line, new)
        old, wrong = line.command.things[0], line.ids("object", "layers")
        if line.command.arrangement and (len(line.command.things) > 1 or not new.several):
            raise _question("Which of them should I replace? Say it as a whole instruction.")
        if len(wrong) > 1 and not (new.several or more or is_interchangeable(new)):
            if not self._earlier.is_done(line):
                raise _question("Which of them should I replace? Say it as a whole instruction.")
            self._reject(new, wrong)
            wrong = (line.steps[-1].object_id,)  # One new thing replaces the last one moved.
            is_onto = line.command.readings[0].relation in SUPPORT_RELATIONS
            is_any_other = first.is_rest and omits_noun(first) and not first.colours
            if is_any_other and is_onto and is_interchangeable(old):
                # The line stands as it is, and the robot chooses again for the rejected thing.
                self._rejected = frozenset(wrong) | self._before.rejected - set(line.ids("object"))
                self._undone.append(line.steps[-1])
                return [
                    *self._unfinished(self._lines[:index]),
                    line,
                    *self._unfinished(self._lines[index + 1 :]),
                ]
            line = self._to_own_target(line, wrong[0])
        else:
            self._reject(new, wrong)
        new = replace(with_quantity_of(old, new), is_rest=False)
        lines = self._unfinished(self._lines[:index])
        self._undone += [step for step in line.steps if step.object_id in wrong]
        added = [self._phrase_for("object", each, line) or each for each in more]
        lines += [line.with_object(each) for each in (new, *added)]
        for later in self._lines[index + 1 :]:
            # What was done with the wrong thing, or to it, is done again with the right one.
            if roles := [r for r in ("object", "target") if set(wrong) & set(later.ids(r))]:
                self._undone += later.steps
                lines.append(later.unpinned(roles[0]))
            else:
                lines += self._unfinished([later])
        return lines

    def _corrected_count(self, new: Description) -> int:
        """The number of "no, two" if it can only be how many to move, or else 0."""
        line, *others = self._lines
        if others or self._follow_up.role or line.command.arrangement or new.article or new.name:
            return 0
        old, target = line.command.things[0], line.phrase("target")
        is_label = target and (target.shows_symbol or target.name.rpartition(" ")[2].isdigit())
        is_counted = is_interchangeable(old) and not (old.shows_symbol or is_label)
        return max(int(new.number or 0), 0) if is_counted and new.text.isalnum() else 0

    def _to_own_target(self, line: Line, thing_id: int) -> Line:
        """The line for the one target that a thing went to, if each had its own."""
        if not ((target := line.phrase("target")) and target.each):
            return line
        readings = (replace(line.command.readings[0], target=replace(target, each=False)),)
        pins = {(0, "target"): line.pins[0, f"target of {thing_id}"]}
        return Line(replace(line.command, readings=readings), pins, line.steps)

    def _with_target_replaced(self, wrong: Line, new: Description) -> list[Line]:
        self._reject(new, wrong.ids("target"))
        lines, place = [], wrong.ids("target") or wrong.phrase("target")
        for line in self._lines:
            if line is not wrong and (line.ids("target") or line.phrase("target") or ()) != place:
                lines += self._unfinished([line])
                continue
            target = line.phrase("target")
            # The things go straight on to the right target, unless their number depends on it.
            if line.command.tops_up or new.several or new.each or (target and target.each):
                self._undone += line.steps
                lines.append(self._to_new_target(line.unpinned("object"), new))
            else:
                lines.append(self._to_new_target(line, new))
        return lines

    def _reject(self, new: Description, wrong: Sequence[int]) -> None:
        """Rule the wrong entities out, and those of earlier corrections if others remain."""
        found = {each.id for each in self._matches(new)}
        if found and found <= set(wrong):
            if new.is_rest:
                raise EdgeVlaError(ErrorCode.NOT_FOUND, f'I see no other "{new.text}".')
            if found == set(wrong):
                raise unsupported(f'I took "{new.text}" to mean the same. Describe it another way.')
            wrong = [each for each in wrong if each not in found]  # "No, only the blue one".
        if new.is_rest or not (new.several and found):  # "No, all of them" includes the first.
            ever = self._before.rejected | set(wrong)
            self._rejected = ever if new.is_rest and found - ever else frozenset(wrong)

    def _index_corrected(self, new: Description) -> int:
        """The line whose thing was not found, or is most like the new one, or else the last."""
        shapes = set() if omits_noun(new) else set(map(_shape, self._matches(new)))

        def likelihood(index: int) -> tuple[bool, bool, bool, int]:
            line = self._lines[index]
            things = self._entities(line, "object")
            is_named = not line.command.things[0].pronoun
            return is_named and not things, is_named, bool(shapes & set(map(_shape, things))), index

        if self._follow_up.role == "target" or (shapes and shapes <= {"container", "card"}):
            missing = (i for i, e in enumerate(self._lines) if not self._entities(e, "target"))
            return next(
                (i for i in missing if self._lines[i].phrase("target")), len(self._lines) - 1
            )
        return max(range(len(self._lines)), key=likelihood)

    def _role_and_phrase(self, new: Description, line: Line) -> tuple[str, Description]:
        """Whether the new phrase is an "object" or a "target", and the phrase in full."""
        if role := self._follow_up.role or ("" if line.phrase("target") else "object"):
            return role, self._phrase_for(role, new, line) or self._unmatched(role, new, line)
        if omits_noun(new):
            roles = ("object", "target")
            for options in zip(*(self._completions(r, new, line) for r in roles), strict=True):
                fits = [
                    (role, each)
                    for role, each in zip(roles, options, strict=True)
                    if self._has_other_match(each, line)
                ]
                if len(fits) > 1 and not new.is_rest and self._follow_up.kind != "also":
                    raise _question(f'Is "{new.text}" the thing to move, or the target?')
                if fits:
                    return fits[0]
            if new.is_rest and not new.colours:
                return "object", self._unmatched("object", new, line)
        found = self._matches(new)
        shapes = set(map(_shape, found))
        as_object, as_target = (
            bool(shapes & set(map(_shape, self._entities(line, each))))
            for each in ("object", "target")
        )
        looks = new.carrier or new
        is_place = looks.form == "container" or looks.is_card or looks.is_mat
        is_place = not any(each.is_solid for each in found) if found else is_place
        is_added = self._follow_up.kind in ("also", "more") and not is_place
        is_target = (as_target or is_place) and not (as_object or is_added)
        role = "target" if is_target else "object"
        return role, self._phrase_for(role, new, line) or new

    def _phrase_for(self, role: str, new: Description, line: Line) -> Description | None:
        options = self._completions(role, new, line)
        return next((each for each in options if self._has_other_match(each, line)), None)

    def _unmatched(self, role: str, new: Description, line: Line) -> Description:
        """The phrase to report as not found. "The other one" must not match just anything."""
        is_bare = omits_noun(new) and not new.colours
        return self._completions(role, new, line)[0] if is_bare else new

    def _completions(self, role: str, new: Description, line: Line) -> list[Description]:
        if line.phrase(role) is None:
            return [new]
        was = next(iter(self._entities(line, role)), None)
        return completions(new, self._kind(line, role), was)

    def _has_other_match(self, wanted: Description, line: Line) -> bool:
        used = line.ids("object", "target")
        return any(each.id not in used for each in self._matches(wanted))

    def _kind(self, line: Line, role: str = "object") -> Description:
        return kind_in(self._earlier, line, role, self._recogniser)

    def _entities(self, line: Line, role: str) -> list[Entity]:
        """What a line's phrase meant, or would match if it was never resolved."""
        wanted = line.phrase(role)
        return (
            entities_with(self._scene, line.ids(role)) or (wanted and self._matches(wanted)) or []
        )

    def _matches(self, wanted: Description) -> list[Entity]:
        if wanted.pronoun or wanted.ordinal:
            return []
        wanted, is_letter = replace(wanted, is_rest=False), bool(wanted.letter)  # "No, B".
        return self._grounder.select(wanted, self._scene.entities, as_container=is_letter)


def _shape(entity: Entity) -> str:
    return solid_of(entity) or entity.kind.value
