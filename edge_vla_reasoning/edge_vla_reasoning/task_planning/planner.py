"""Turns commands into steps: the next for the table as it is, and a forecast of the others."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from edge_vla_common.errors import EdgeVlaError, ErrorCode
from edge_vla_common.geometry.stacking import covers_of, stands_on_something_unseen
from edge_vla_common.types.plan import Relation, Step, Task
from edge_vla_common.types.scene import NO_ENTITY, Entity, Scene
from edge_vla_reasoning.backends.embedded.recognition import Recogniser
from edge_vla_reasoning.backends.embedded.settings import EmbeddedSettings
from edge_vla_reasoning.grounding.matching import Bindings, Matcher, MissingError, Past, spell
from edge_vla_reasoning.interpreters.grammar.commands import Command, Description
from edge_vla_reasoning.task_planning import forecast, searching
from edge_vla_reasoning.task_planning.agendas import Agenda
from edge_vla_reasoning.task_planning.arrangements import spot_of
from edge_vla_reasoning.task_planning.conversations import Question, Slot, nth
from edge_vla_reasoning.task_planning.orders import Order, OrderReader

MAX_MOVES = 24


class Grounder:
    """Lives for one look at the table. ``keep`` stores an agenda, and returns its resume id."""

    def __init__(
        self,
        scene: Scene,
        recogniser: Recogniser,
        settings: EmbeddedSettings,
        keep: Callable[[Agenda], str],
    ) -> None:
        self._scene, self._recogniser = scene.without_images(), recogniser
        self._settings, self._keep = settings, keep
        # The forecast: each step with the agenda after it, and the table after the last.
        self._planned: list[tuple[Step, Agenda]] = []
        self._table = self._basis = self._scene
        self._lasting: dict[Slot, tuple[int, ...]] = {}
        self._lifted_suspect = False

    def ground(
        self,
        commands: tuple[Command, ...],
        answers: Bindings,
        last_object_id: int,
        open_question: Question | None = None,
    ) -> tuple[Step, ...]:
        """After a question, "put the left one on K" means one of the things that it listed."""
        if open_question:
            answers = {**answers, **self._answers_within(open_question, commands[0])}
        past = Past(self._scene, (last_object_id,))
        return self.go_on(Agenda(commands=commands, bindings=answers, past=past))

    def resume(self, question: Question, answer: Description, it: int) -> tuple[Step, ...]:
        """Go on with the instruction that raised the question."""
        matcher = self._matcher_for(question)
        options, found = self._options(question), self._chosen(question, answer)
        takes_all = answer.several and question.slot[2] == "object"
        if len(found) == 1 or (found and (answer.any_will_do or takes_all)):
            ids = tuple(entity.id for entity in (found if takes_all else found[:1]))
            return self.ground(question.commands, {**question.answers, question.slot: ids}, it)
        if len(options) < 2:
            raise matcher.not_found(answer)
        lead = "That still leaves" if found else f'"{answer.text}" is none of the'
        raise matcher.ask(
            f"{lead} {len(found or options)} matches", question.slot, found or options
        )

    def go_on(self, agenda: Agenda) -> tuple[Step, ...]:
        """The steps that remain. There are none once the last command of an agenda is done."""
        first = agenda.past.first
        uncovered = [each for each in self._scene.entities if first.find(each.id) is None]
        first = replace(first, entities=(*first.entities, *uncovered))
        ahead: Agenda | None = replace(agenda, past=replace(agenda.past, first=first))
        while ahead and ahead.index < len(ahead.commands):
            ahead = self._plan_command(ahead)
        if len(self._planned) > MAX_MOVES:
            raise EdgeVlaError(
                ErrorCode.UNSUPPORTED, f"That is more than {MAX_MOVES} moves. Ask for it in parts."
            )
        trouble = " ".join(ahead.left_out) if ahead else ""
        if trouble and not self._planned:
            raise EdgeVlaError(ErrorCode.NOT_FOUND, trouble)
        return tuple(self._steps(trouble, is_whole=ahead is not None))

    def _steps(self, trouble: str, *, is_whole: bool) -> Iterator[Step]:
        for number, (step, agenda) in enumerate(self._planned, start=1):
            is_last = number == len(self._planned)
            if not step.batch and self._shares_its_target(step, agenda):
                step = replace(step, batch=agenda.index + 1)
            if is_last and trouble:
                step = replace(step, note=trouble)
            if not (is_last and is_whole and not trouble and not _is_open(agenda)):
                settled = replace(agenda, bindings={**self._lasting, **agenda.bindings})
                step = replace(step, resume_id=self._keep(settled))
            yield step

    def _shares_its_target(self, step: Step, agenda: Agenda) -> bool:
        """Whether other commands put more things on or in it, so that it must leave them room."""
        others = (*agenda.past.steps, *(each for each, _ in self._planned))
        return (
            step.relation in (Relation.ON, Relation.IN)
            and not agenda.commands[agenda.index].chore
            and len(agenda.taken) == 1
            and not agenda.rest
            and any(
                (each.relation, each.target_id) == (step.relation, step.target_id)
                and each.object_id != step.object_id
                for each in others
            )
        )

    def _plan_command(self, agenda: Agenda) -> Agenda | None:
        """Add a command's steps. The agenda after them, or None if the rest cannot be foreseen."""
        command, index = agenda.commands[agenda.index], agenda.index
        if not command.is_joined:
            self._basis = self._table
        is_under_way = agenda.rest is not None
        matcher = Matcher(
            self._table,
            self._recogniser,
            self._settings,
            Question(agenda.commands, agenda.bindings, (index, 0, ""), ()),
            agenda.past,
            self._basis,
            agenda.judged if is_under_way else None,
        )
        try:
            order, bindings = self._order(agenda, matcher)
        except MissingError as error:
            self._search(error, agenda, matcher)
            return None
        # A covered thing may look different later, but its place is the one that it has now.
        by_place = any(
            each.anchors or any(spared.depends_on_place for spared in each.excluded)
            for each in command.things
        )
        judged = frozenset(
            each.id
            for each in self._table.entities
            if by_place or not each.is_solid or not covers_of(each, self._table)
        )
        agenda = replace(agenda, bindings=bindings, it=order.it, judged=agenda.judged | judged)
        self._note_what_lasts(agenda, matcher)
        for number, step in enumerate(order.steps):
            step = replace(step, batch=index + 1 if order.in_any_order else 0)
            rest = tuple(order.steps[number + 1 :])
            agenda = replace(agenda, taken=(*agenda.taken, step), rest=rest)
            self._add(step, agenda)
        if suspect := self._hiding_a_member(agenda, matcher):
            searching.require_what_cannot_hide(agenda.commands[index + 1 :], matcher)
            self._look_under(suspect, replace(agenda, rest=()), "what else there is")
            return None
        return Agenda(
            commands=agenda.commands,
            bindings=bindings,
            past=_past_after(agenda),
            index=index + 1,
            searched=agenda.searched,
            left_out=(*agenda.left_out, *order.left_out),
        )

    def _order(self, agenda: Agenda, matcher: Matcher) -> tuple[Order, Bindings]:
        command, index = agenda.commands[agenda.index], agenda.index
        if agenda.rest is not None and not _is_open(agenda):
            return Order(list(agenda.rest), agenda.it), agenda.bindings
        numbers = agenda.bindings.get((index, 0, "reading"), range(len(command.readings)))
        number, order = OrderReader(matcher, command, index).order(numbers)
        bindings = {**agenda.bindings, **matcher.bound, (index, 0, "reading"): (number,)}
        steps = order.steps
        if agenda.rest is None:
            steps = steps or list(filter(None, [order.proof]))
            if not steps and not order.left_out:
                raise EdgeVlaError(ErrorCode.UNSUPPORTED, "They are like that already.")
        elif bindings == agenda.bindings and _keeps_its_steps(agenda, order):
            steps = list(agenda.rest)
        elif order.in_any_order:  # The agent answers for each step that it has been given.
            given = {step.object_id for step in agenda.taken if step.batch}
            steps = [step for step in steps if step.object_id not in given]
        return replace(order, steps=steps), bindings

    def _note_what_lasts(self, agenda: Agenda, matcher: Matcher) -> None:
        """A thing named by its looks stays the same thing. So does all that one clause names."""
        for slot, ids in matcher.bound.items():
            if slot in matcher.meant and not matcher.meant[slot].depends_on_place:
                self._lasting[slot] = ids
        start = agenda.index
        while start and agenda.commands[start].is_joined:
            start -= 1
        own = {slot: matcher.bound[slot] for slot in matcher.meant}
        self._planned = [
            (
                step,
                replace(then, bindings={**own, **then.bindings}) if then.index >= start else then,
            )
            for step, then in self._planned
        ]

    def _add(self, step: Step, agenda: Agenda) -> None:
        if thing := self._scene.find(step.object_id):
            # Pixels are of the image that there is, whatever is forecast.
            target = self._scene.find(step.target_id)
            step = replace(step, object_px=thing.pixel)
            step = replace(step, target_px=target.pixel) if target else step
            if step.relation and stands_on_something_unseen(thing, self._scene):
                self._lifted_suspect = True
        self._planned.append((step, agenda))
        self._table = forecast.after(step, self._table)

    def _search(self, error: MissingError, agenda: Agenda, matcher: Matcher) -> None:
        """Lift what may hide the missing thing, or raise the error if nothing does."""
        wanted = error.wanted
        if not searching.could_be_hidden(wanted):
            raise error
        cover = searching.cover_of(wanted, self._unhandled(agenda), matcher)
        if not (cover or self._lifted_suspect):
            raise error
        searching.require_what_cannot_hide(agenda.commands[agenda.index :], matcher)
        if cover and not self._lifted_suspect:
            self._look_under(cover, agenda, f'whether "{spell(wanted)}" is there')

    def _hiding_a_member(self, agenda: Agenda, matcher: Matcher) -> Entity | None:
        """A set is not done while something that it may include is plainly being hidden."""
        sets = [each for each in agenda.commands[agenda.index].things if each.several]
        sets = list(filter(searching.could_be_hidden, sets))
        if not sets or not _is_open(agenda) or any(each.anchors or each.count for each in sets):
            return None
        spared = [
            entity
            for each in sets
            for excluded in each.excluded
            for entity in matcher.selector.select(excluded, self._table.entities)
        ]
        bound = {each for ids in matcher.bound.values() for each in ids}
        others = (e for e in self._unhandled(agenda) if e not in spared and e.id not in bound)
        return searching.seen_cover(others, self._table)

    def _unhandled(self, agenda: Agenda) -> list[Entity]:
        handled = agenda.searched | {s.object_id for s in (*agenda.past.steps, *agenda.taken)}
        return [each for each in self._table.entities if each.id not in handled]

    def _look_under(self, thing: Entity, agenda: Agenda, purpose: str) -> None:
        name = self._recogniser.plain_label(thing)
        step = Step(
            task=Task.PLACE,
            object_id=thing.id,
            object_px=thing.pixel,
            object_name=name,
            relation=Relation.ASIDE,
            spot_m=spot_of(thing),
            note=f'Something may be under "{name}", so I would see {purpose} and go on from that.',
        )
        self._add(step, replace(agenda, searched=agenda.searched | {thing.id}))

    def _matcher_for(self, question: Question) -> Matcher:
        past = Past(self._scene, ())
        return Matcher(self._scene, self._recogniser, self._settings, question, past)

    def _options(self, question: Question) -> list[Entity]:
        return [entity for entity in map(self._scene.find, question.option_ids) if entity]

    def _chosen(self, question: Question, answer: Description) -> list[Entity]:
        options = self._options(question)
        if answer.ordinal:
            return [e for e in options if e.id in nth(question.option_ids, answer.ordinal)]
        selector = self._matcher_for(question).selector
        return [] if answer.is_pronoun else selector.select(answer, options)

    def _answers_within(self, question: Question, command: Command) -> Bindings:
        role, reading = question.slot[2], command.readings[0]
        wanted = reading.object if role == "object" else reading.target
        if wanted is None or wanted.has_noun or wanted.several:
            return {}
        found = self._chosen(question, wanted)
        return {(0, 0, role): (found[0].id,)} if len(found) == 1 else {}


def _is_open(agenda: Agenda) -> bool:
    """Whether its command is about a set, which a later look may show to be larger."""
    command = agenda.commands[agenda.index]
    is_swap = command.chore is not None and command.chore.kind == "swap"
    return command.task is Task.PLACE and not is_swap and any(t.several for t in command.things)


def _keeps_its_steps(agenda: Agenda, order: Order) -> bool:
    """A stack or a group that is half built must not be begun anew around another thing."""
    steps: Sequence[Step] = (*agenda.taken, *order.steps)
    return not order.in_any_order or any(step.relation is Relation.NEAR for step in steps)


def _past_after(agenda: Agenda) -> Past:
    past, there, was_cleared = agenda.past, NO_ENTITY, False
    if agenda.taken:
        last = agenda.taken[-1]
        there, was_cleared = last.target_id, last.relation is Relation.ASIDE
        if was_cleared and (thing := past.first.find(last.object_id)):
            there = thing.support_id
    command = agenda.commands[agenda.index]
    ids = agenda.bindings.get((agenda.index, 0, "object"), ())
    wanted = command.readings[0].object
    named = {wanted: ids[0]} if len(ids) == 1 and wanted.rankings else {}
    steps = (*past.steps, *agenda.taken)
    return Past(past.first, agenda.it, there, was_cleared, steps, {**past.named, **named})
