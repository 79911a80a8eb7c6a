"""Puts a new instruction into its conversation: what its pronouns mean, and what stays in force."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

from edge_vla_common.errors import EdgeVlaError, ErrorCode
from edge_vla_common.types.description import Description
from edge_vla_common.types.plan import Task
from edge_vla_common.types.scene import NO_ENTITY, Scene
from edge_vla_common.types.task import Command, Reading, TaskSpec
from edge_vla_reasoning.grounding.grounder import Grounder, entities_with
from edge_vla_reasoning.grounding.progress import (
    Background,
    Bindings,
    History,
    Progress,
    Slot,
    is_interchangeable,
    phrases_of,
)
from edge_vla_reasoning.grounding.recogniser import Recogniser
from edge_vla_reasoning.grounding.references import SlotQuestion
from edge_vla_reasoning.refusals import not_understood
from edge_vla_reasoning.task_planning.earlier_goal import EarlierGoal
from edge_vla_reasoning.task_planning.follow_up_phrases import (
    completions,
    kind_in,
    kind_of,
    omits_noun,
)
from edge_vla_reasoning.task_planning.follow_ups import FollowUps
from edge_vla_reasoning.task_planning.misreadings import MisreadingCheck, Remark
from edge_vla_reasoning.task_planning.preferences import is_held
from edge_vla_reasoning.task_planning.prohibitions import SUPPORT_RELATIONS, ungrounded

_BESIDE = ("near", "left_of", "right_of", "in_front_of", "behind")


@dataclass(frozen=True)
class Context:
    """What a conversation's earlier goals leave for the next instruction to refer to."""

    last: Progress | None = None  # The last instruction, as it was last planned.
    it_id: int = NO_ENTITY  # The object of the last step that was planned.
    mentioned_ids: tuple[int, ...] = ()  # The entities in an answer that was given since.
    is_pending: bool = False  # Whether the last instruction awaits a reply.
    is_interrupted: bool = False  # Whether words that were not understood have come since.

    @property
    def topic_id(self) -> int:
        """What "it" means in a question."""
        return self.mentioned_ids[0] if len(self.mentioned_ids) == 1 else self.it_id

    def after_failure(self, task: TaskSpec | None, progress: Progress | None) -> "Context":
        """The context after a goal that could not be planned. ``task`` is None for a reply."""
        if task and task.follow_up and self.last:  # Another try builds on the same instruction.
            bans = (*self.last.prohibitions, *map(ungrounded, task.prohibitions))
            return replace(self, last=replace(self.last, prohibitions=bans), is_pending=False)
        if (
            task
            and self.last
            and not (task.commands or self.is_pending)
            and task.forbids == "nothing"
        ):
            return replace(self, is_interrupted=True)
        if task is None:
            return Context(progress or self.last, is_interrupted=self.is_interrupted)
        # Keep "it" only if the instruction meant that too. Otherwise it could mean the new thing.
        means_it = task.commands and task.commands[0].things[0].pronoun
        return replace(self, last=progress, is_pending=False) if means_it else Context(progress)


class InstructionStart:
    """Works out the progress from which a new instruction is planned."""

    def __init__(
        self, context: Context, question: SlotQuestion | None, scene: Scene, recogniser: Recogniser
    ) -> None:
        """``question`` is a "which one?" question that the instruction leaves unanswered."""
        self._context, self._question = context, question
        self._scene, self._recogniser = scene.without_images(), recogniser
        self._earlier = context.last and EarlierGoal(context.last, self._scene)
        self._grounder = Grounder(self._scene, recogniser)

    def progress(self, task: TaskSpec, remarks: Sequence[Remark]) -> Progress:
        """The task before its first step."""
        task.raise_unless_understood()
        self._settle_context(task)
        last, mentioned = self._context.last, self._context.mentioned_ids
        history = History(self._scene, self._it())
        if last and not mentioned:
            history = replace(history, there=last.history.there)
            history = replace(history, was_cleared=last.history.was_cleared)
        if task.follow_up and task.commands:
            raise not_understood("That both follows up on the last instruction and gives another.")
        if task.follow_up and last:
            follow_ups = FollowUps(task.follow_up, last, self._scene, self._recogniser)
            is_pending = self._context.is_pending
            progress = follow_ups.progress(history, self._them(), is_pending=is_pending)
        elif task.commands:
            progress = self._new(task, history)
        elif task.follow_up:
            raise _nothing_to_follow()
        else:
            raise not_understood("The interpreter found no command in that.")
        progress = replace(
            progress,
            commands=tuple(self._with_object_settled(each, task) for each in progress.commands),
            prohibitions=(*progress.prohibitions, *map(ungrounded, task.prohibitions)),
        )
        check = MisreadingCheck(progress, self._scene, self._recogniser)
        check.require_plausible(remarks)
        if not any(each.is_rest for command in task.commands for each in phrases_of(command)):
            return progress
        # In "kit A is full, use the other bin", the other one is not kit A.
        recent = progress.background.recent | check.subject_ids(remarks)
        return replace(progress, background=replace(progress.background, recent=recent))

    def _settle_context(self, task: TaskSpec) -> None:
        """Decide whether the task refers to the last goal, if something else was said since."""
        context, first = self._context, next(iter(task.commands), None)
        if context.last is None:
            return
        takes_out = first and any(each.relation in ("aside", "table") for each in first.readings)
        mentioned = entities_with(self._scene, context.mentioned_ids)
        if takes_out and len(mentioned) > 1 and not any(each.support_id for each in mentioned):
            self._context = replace(context, mentioned_ids=())  # Those are out already.
        refers_back = first is None or any(each.pronoun for each in phrases_of(first))
        if context.is_interrupted and refers_back:
            self._recogniser.consent.require(
                [("refer back", NO_ENTITY)],
                "I could not act on your last words. Does this refer to the instruction before "
                f'them, about "{context.last.commands[-1].things[0].text}"?',
            )

    def _new(self, task: TaskSpec, history: History) -> Progress:
        earlier, first = self._earlier, task.commands[0]
        before = earlier.lines[-1].command if earlier and not self._context.mentioned_ids else None
        commands = [_with_there(first, before), *task.commands[1:]]
        for index, (previous, command) in enumerate(pairwise(commands), start=1):
            commands[index] = _with_rest(_with_there(command, previous), commands[:index])
        bindings = self._option_named(first)
        if not bindings:
            lines = [each.command for each in earlier.lines] if earlier else []
            commands[0] = self._with_noun(_with_rest(commands[0], lines))
        refers_back = any(each.pronoun or each.is_rest for each in phrases_of(first))
        background = Background(them=self._them() if refers_back else ())
        if earlier:
            targets = self._scene.entities if refers_back else ()
            used = {i for line in earlier.lines for i in line.ids("target")}
            background = replace(
                background,
                recent=frozenset(earlier.handled_ids())
                | {each.id for each in earlier.progress.background.delivered}
                | {each.id for each in targets if each.id in used and not each.is_solid},
                origins={
                    each.id: origin
                    for each in self._scene.entities
                    if is_held(each, self._scene) and (origin := earlier.origin(each.id))
                },
                kinds=earlier.kinds(),
                sources=earlier.sources(),
            )
        # An instruction that leans on the last one keeps its prohibitions.
        prohibitions = (
            earlier.progress.prohibitions if earlier and (refers_back or bindings) else ()
        )
        return Progress(
            commands=tuple(commands),
            bindings=bindings,
            history=history,
            prohibitions=prohibitions,
            background=background,
        )

    def _it(self) -> tuple[int, ...]:
        context = self._context
        if len(context.mentioned_ids) == 1:
            return context.mentioned_ids
        if not (self._earlier and context.it_id):
            return (context.it_id,)
        if held := tuple(e.id for e in self._scene.entities if is_held(e, self._scene)):
            return held
        # After a goal that stopped midway, "it" could be a thing that was moved, or the next.
        handled = self._earlier.handled_ids()
        is_midway = handled and not all(map(self._earlier.is_done, self._earlier.lines))
        return () if is_midway else (context.it_id,)

    def _them(self) -> tuple[int, ...]:
        """The things that were last mentioned, or that the last goal and its follow-ups handled."""
        earlier = self._earlier
        if len(self._context.mentioned_ids) > 1 or not earlier:
            return self._context.mentioned_ids
        pool, wanted = earlier.progress.background.them, earlier.lines[0].command.things[0]
        handled = earlier.handled_ids()
        if not (handled or pool):  # Nothing was moved, so the words mean what was to be.
            return tuple(dict.fromkeys(i for line in earlier.lines for i in line.ids("object")))
        if wanted.pronoun == "them" and len(handled) > 1:
            return handled
        return tuple(dict.fromkeys((*pool, *handled)))

    def _option_named(self, first: Command) -> Bindings:
        """If a question is open, "put the left one on K" refers to one of its options."""
        if self._question is None:
            return {}
        role = self._question.slot.role
        targets = (each.target for each in first.readings)
        wanted = first.things[0] if role == "object" else next(targets, None)
        if wanted and not (wanted.has_noun or wanted.several):
            found = self._grounder.select_option(wanted, self._question.option_ids)
            if len(found) == 1:
                return {Slot(0, 0, role): (found[0].id,)}
        return {}

    def _with_noun(self, command: Command) -> Command:
        """In "put another one in the bin", the noun is that of the last goal's things."""
        wanted = command.things[0]
        if not (command.readings and wanted.is_rest and omits_noun(wanted)):
            return command
        if not self._earlier:
            if is_interchangeable(wanted) and not wanted.colours:
                raise _nothing_to_follow()
            return command
        kind = kind_in(self._earlier, self._earlier.lines[-1], "object", self._recogniser)
        options = completions(wanted, kind, None)
        handled = self._earlier.handled_ids()
        for option in options if not is_interchangeable(wanted) or wanted.colours else ():
            matches = self._grounder.select(replace(option, is_rest=False), self._scene.entities)
            if any(each.id not in handled for each in matches):
                return _with_object(command, option)
        return command if wanted.colours else _with_object(command, options[0])

    def _with_object_settled(self, command: Command, task: TaskSpec) -> Command:
        """The command with possible plurals decided, and without exceptions that are prohibitions.

        An exception must be found, whereas a protected thing need not be.
        """
        protected = [each.things for each in task.prohibitions if each.action != "place"]

        def settled(wanted: Description) -> Description:
            wanted = replace(
                wanted, excluded=tuple(e for e in wanted.excluded if e not in protected)
            )
            is_open = wanted.may_be_plural and not (wanted.several or is_interchangeable(wanted))
            if not is_open or command.task is Task.PICK or any(_pronouns(wanted)):
                return wanted
            plural = replace(wanted, several=True)
            matches = self._grounder.select(plural, self._scene.entities, to_lift=True)
            return plural if len(matches) > 1 else wanted

        if goal := command.arrangement:
            things = tuple(map(settled, goal.things))
            return replace(command, arrangement=replace(goal, things=things))
        readings = tuple(replace(each, object=settled(each.object)) for each in command.readings)
        return replace(command, readings=readings)


def _nothing_to_follow() -> EdgeVlaError:
    return EdgeVlaError(
        ErrorCode.NOT_UNDERSTOOD,
        "I have no recent instruction to build on. What should I move, and where?",
    )


def _pronouns(wanted: Description) -> Iterator[str]:
    return (each.pronoun for each in phrases_of(Command(Task.PICK, (Reading(wanted),))))


def _with_object(command: Command, wanted: Description) -> Command:
    readings = (replace(each, object=wanted) for each in command.readings)
    return replace(command, readings=tuple(readings))


def _with_rest(command: Command, earlier: Sequence[Command]) -> Command:
    """After "half of the cubes", "the rest" means the other cubes. "Everything else" does not."""
    wanted, before = command.things[0], [thing for each in earlier for thing in each.things]
    is_bare = wanted.is_rest and wanted.several and not wanted.has_noun
    if not (command.readings and is_bare and (wanted.article or wanted.noun_omitted)):
        return command
    kinds = {replace(kind_of(each), text="", article="") for each in before}
    if len(kinds) != 1 or not all(is_interchangeable(e) and not e.pronoun for e in before):
        return command
    return _with_object(
        command, completions(replace(wanted, noun_omitted=True), kind_of(before[0]), None)[0]
    )


def _with_there(command: Command, previous: Command | None) -> Command:
    """The command with "there" spelt out, if the previous place was not on or in a target."""
    if not (previous and len(previous.readings) == 1):
        return command
    (place,) = previous.readings

    def spelt_out(reading: Reading) -> Reading:
        there = reading.target
        if not (there and there.pronoun == "there" and reading.relation in SUPPORT_RELATIONS):
            return reading
        if place.relation in _BESIDE:
            return replace(place, object=reading.object, target=there, turn_deg=reading.turn_deg)
        if place.relation in ("region", "between"):
            return replace(place, object=reading.object, turn_deg=reading.turn_deg)
        if place.relation in ("direction", "turn", "away", "place_of"):  # Where that thing is now.
            return replace(reading, relation="near", target=replace(there, pronoun="it"))
        return reading

    return replace(command, readings=tuple(map(spelt_out, command.readings)))
