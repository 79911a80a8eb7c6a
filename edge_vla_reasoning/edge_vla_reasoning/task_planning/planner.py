"""The task planner, which turns an instruction's commands into pick-and-place steps.

Only the first step is planned on an observed scene. Later ones are planned on predicted scenes, so
that a fault is reported before anything moves. After each step the agent observes again and calls
back with the step's ``resume_id``, and the rest is planned anew.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace

from edge_vla_common.errors import EdgeVlaError, ErrorCode
from edge_vla_common.scene_analysis.stacking import (
    entities_on,
    has_gap_below,
    has_room_under,
    stack_under,
)
from edge_vla_common.types.description import Description
from edge_vla_common.types.plan import Relation, Step, Task
from edge_vla_common.types.scene import Entity, Scene
from edge_vla_common.types.task import Command
from edge_vla_reasoning.grounding.choice_checks import is_measurable
from edge_vla_reasoning.grounding.consent import Consent
from edge_vla_reasoning.grounding.grounder import Grounder, entities_with
from edge_vla_reasoning.grounding.phrasing import full_text
from edge_vla_reasoning.grounding.progress import Bindings, History, Progress, Slot
from edge_vla_reasoning.grounding.recogniser import Recogniser
from edge_vla_reasoning.grounding.references import (
    NoMatchError,
    ReferenceResolver,
    SlotQuestion,
    WhichOneError,
    ask_about_look_alikes,
)
from edge_vla_reasoning.refusals import cannot_hold_several, cannot_lift_card, unsupported
from edge_vla_reasoning.task_planning.arrangements import Move, aside, spot_of
from edge_vla_reasoning.task_planning.clearing import with_targets_cleared
from edge_vla_reasoning.task_planning.command_planner import CommandPlan, CommandPlanner
from edge_vla_reasoning.task_planning.leftovers import Leftovers, could_be_hidden, named_covers
from edge_vla_reasoning.task_planning.prediction import scene_after

MAX_MOVES = 24


class TaskPlanner:
    """Plans once, from one observed scene."""

    def __init__(
        self, scene: Scene, recogniser: Recogniser, save: Callable[[Progress], str]
    ) -> None:
        """``save`` stores the progress after a step, and returns the step's resume id."""
        self._observed_scene = scene.without_images()
        self._recogniser, self._save_progress = recogniser, save
        self._planned: list[tuple[Step, Progress]] = []  # Each step, and the progress after it.
        self._taken_steps: tuple[Step, ...] = ()  # The instruction's steps that have been taken.
        self._predicted_scene = self._observed_scene  # The scene after all the planned steps.
        self._scene_before_clause = (
            self._observed_scene
        )  # The scene that the current clause describes.
        self._stable_bindings: dict[Slot, tuple[int, ...]] = {}  # Not affected by any move.
        self._uncovers_something = False  # A planned step lifts an entity off a hidden one.
        self.remark = ""  # Note for the result message. Set when the plan is complete.

    @property
    def consent(self) -> Consent:
        return self._recogniser.consent

    def plan(
        self, commands: tuple[Command, ...], it_id: int, question: SlotQuestion | None = None
    ) -> tuple[Step, ...]:
        """The steps for a new instruction, in which "it" is the entity ``it_id``.

        If a question is open, "put the left one on K" refers to one of that question's options.
        """
        bindings: Bindings = {}
        if question:
            role, first = question.slot.role, commands[0]
            targets = (each.target for each in first.readings)
            wanted = first.things[0] if role == "object" else next(targets, None)
            if wanted and not (wanted.has_noun or wanted.several):
                grounder = Grounder(self._observed_scene, self._recogniser)
                if len(found := grounder.select_option(wanted, question.option_ids)) == 1:
                    bindings = {Slot(0, 0, role): (found[0].id,)}
        return self._start(commands, bindings, it_id)

    def resume(self, question: SlotQuestion, reply: Description, it_id: int) -> tuple[Step, ...]:
        """The steps for the instruction that raised a question. If still ambiguous, ask again."""
        scene, progress = self._observed_scene, question.progress
        resolver = ReferenceResolver(scene, self._recogniser, progress, scene)
        found = resolver.grounder.select_option(reply, question.option_ids)
        takes_all = reply.several and question.slot.role == "object"
        if len(found) == 1 or (found and (reply.any_will_do or takes_all)):
            ids = tuple(entity.id for entity in (found if takes_all else found[:1]))
            bindings = {**progress.bindings, question.slot: ids}
            if question.reached:
                return self.continue_from(replace(question.reached, bindings=bindings))
            return self._start(progress.commands, bindings, it_id)
        options = entities_with(scene, question.option_ids)
        if len(options) < 2:
            raise resolver.not_found(reply)
        lead = "That still leaves" if found else f'"{reply.text}" is none of the'
        raise resolver.ask(
            f"{lead} {len(found or options)} matches",
            question.slot,
            found or options,
            question.reached,
        )

    def continue_from(self, progress: Progress) -> tuple[Step, ...]:
        """The steps that remain of an instruction. There are none once it is complete."""
        initial = progress.history.initial_scene
        uncovered = [
            each for each in self._observed_scene.entities if initial.find(each.id) is None
        ]
        initial = replace(initial, entities=(*initial.entities, *uncovered))
        planned_progress: Progress | None
        planned_progress = replace(
            progress, history=replace(progress.history, initial_scene=initial)
        )
        self._taken_steps = (*progress.history.steps, *progress.taken)
        try:
            while planned_progress and planned_progress.index < len(planned_progress.commands):
                planned_progress = self._plan_command(planned_progress)
        except WhichOneError as error:
            if isinstance(error.question, SlotQuestion) and (
                self._taken_steps or progress.searched
            ):
                error.question = replace(error.question, reached=progress)
            raise
        if len(self._planned) > MAX_MOVES:
            raise unsupported(f"That is more than {MAX_MOVES} moves. Ask for it in parts.")
        self.remark = " ".join(dict.fromkeys(planned_progress.remarks if planned_progress else ()))
        omissions = " ".join(planned_progress.omissions) if planned_progress else ""
        if omissions and not self._planned:
            raise EdgeVlaError(ErrorCode.NOT_FOUND, omissions)
        return tuple(self._finished_steps(omissions, is_complete=planned_progress is not None))

    def follow_set(self, command: Command, steps: Sequence[Step]) -> tuple[Step, ...]:
        """Add a resume id to a model's steps for a set, so that leftovers are checked later."""
        ids, wanted = tuple(step.object_id for step in steps), command.things[0]
        steps = [replace(step, batch=1) for step in steps]
        chosen = {"object": ids, "target": (steps[0].target_id,), "reading": (0,)}
        # Match measurable descriptions again, since the model may have overlooked a member.
        trusts_model = not is_measurable(wanted) or wanted.rankings
        progress = Progress(
            commands=(command,),
            bindings={Slot(0, 0, role): each for role, each in chosen.items()},
            history=History(self._observed_scene, ()),
            taken=tuple(steps),
            remaining=(),
            examined=frozenset(
                e.id for e in self._observed_scene.entities if trusts_model or e.id in ids
            ),
        )
        return (*steps[:-1], replace(steps[-1], resume_id=self._save_progress(progress)))

    def clear_targets(self, steps: Sequence[Step]) -> tuple[Step, ...]:
        """The steps, plus any that are needed to make room on their targets."""
        return with_targets_cleared(
            steps, self._taken_steps, self._observed_scene, self._recogniser
        )

    def _start(
        self, commands: tuple[Command, ...], bindings: Bindings, it_id: int
    ) -> tuple[Step, ...]:
        history = History(self._observed_scene, (it_id,))
        return self.continue_from(Progress(commands=commands, bindings=bindings, history=history))

    def _finished_steps(self, omissions: str, *, is_complete: bool) -> Iterator[Step]:
        """The planned steps with their batches, notes and resume ids."""
        for number, (step, progress) in enumerate(self._planned, start=1):
            is_last = number == len(self._planned)
            if not step.batch and self._shares_its_target(step, progress):
                step = replace(step, batch=progress.index + 1)
            if is_last and omissions:
                step = replace(step, note=omissions)
            if not (is_last and is_complete) or omissions or progress.moves_a_set:
                bindings = {**self._stable_bindings, **progress.bindings}
                step = replace(
                    step, resume_id=self._save_progress(replace(progress, bindings=bindings))
                )
            yield step

    def _shares_its_target(self, step: Step, progress: Progress) -> bool:
        """Whether other commands put things on or in the same target, and so need room there."""
        others = (*progress.history.steps, *(each for each, _ in self._planned))
        return (
            step.relation in (Relation.ON, Relation.IN)
            and not progress.command.arrangement
            and len(progress.taken) == 1
            and not progress.remaining
            and any(
                (each.relation, each.target_id) == (step.relation, step.target_id)
                and each.object_id != step.object_id
                for each in others
            )
        )

    def _plan_command(self, progress: Progress) -> Progress | None:
        """Plan the current command, and return the progress after it.

        Return None if the rest cannot be planned until something has been uncovered.
        """
        command, index = progress.command, progress.index
        if not command.is_joined:
            self._scene_before_clause = self._predicted_scene
        resolver = ReferenceResolver(
            self._predicted_scene, self._recogniser, progress, self._scene_before_clause
        )
        try:
            plan, progress = self._plan_or_keep(progress, resolver)
        except NoMatchError as error:
            ask_about_look_alikes(error.wanted, self._predicted_scene, self._recogniser)
            self._search(error, progress, resolver)
            return None
        examined = progress.examined | self._examined_ids(command)
        progress = replace(progress, it=plan.it, examined=examined)
        self._pin_bindings(progress, resolver)
        for number, step in enumerate(plan.steps, start=1):
            step = replace(step, batch=index + 1 if plan.in_any_order else 0)
            remaining = tuple(plan.steps[number:])
            progress = replace(progress, taken=(*progress.taken, step), remaining=remaining)
            self._add(step, progress)
        leftovers = Leftovers(resolver, [*progress.taken, *filter(None, [plan.satisfied_step])])
        if self._resolve_doubts(leftovers, replace(progress, remaining=()), resolver):
            return None
        return progress.next_command(
            [*plan.omissions, *leftovers.too_flat()], leftovers.unchecked()
        )

    def _plan_or_keep(
        self, progress: Progress, resolver: ReferenceResolver
    ) -> tuple[CommandPlan, Progress]:
        """Plan the current command. If it is under way, keep its steps unless its set changed."""
        if progress.remaining is not None and not progress.moves_a_set:
            return CommandPlan(list(progress.remaining), progress.it), progress
        reading_slot = Slot(progress.index, 0, "reading")
        reading, plan = CommandPlanner(resolver).plan(progress.bindings.get(reading_slot, ()))
        bindings = {**progress.bindings, **resolver.resolved, reading_slot: (reading,)}
        steps = plan.steps
        if progress.remaining is None:
            # A goal that already holds gets one step, so that the agent verifies it.
            steps = steps or list(filter(None, [plan.satisfied_step]))
            if not steps and not plan.omissions:
                raise unsupported("They are already arranged like that.")
        elif bindings == progress.bindings and _builds_on_earlier_steps(progress, plan):
            steps = list(progress.remaining)
        elif plan.in_any_order:  # Omit steps already issued: the agent retries or reports those.
            issued_ids = {step.object_id for step in progress.taken if step.batch}
            steps = [step for step in steps if step.object_id not in issued_ids]
        return replace(plan, steps=steps), replace(progress, bindings=bindings)

    def _examined_ids(self, command: Command) -> frozenset[int]:
        """The entities whose membership of the command's sets is final.

        A covered entity may look different once it is uncovered. But if the set is defined by
        position, membership is final for every entity.
        """
        by_position = any(
            each.anchors or any(excluded.depends_on_place for excluded in each.excluded)
            for each in command.things
        )
        return frozenset(
            each.id
            for each in self._predicted_scene.entities
            if by_position or not each.is_solid or not entities_on(each, self._predicted_scene)
        )

    def _pin_bindings(self, progress: Progress, resolver: ReferenceResolver) -> None:
        """Record the bindings that replanning must not change.

        These are the phrases matched by appearance alone, and all phrases of a started clause.
        """
        singular = {slot: resolver.resolved[slot] for slot in resolver.singular}
        for slot, wanted in resolver.singular.items():
            if not wanted.depends_on_place:
                self._stable_bindings[slot] = singular[slot]
        clause_start = progress.index
        while clause_start and progress.commands[clause_start].is_joined:
            clause_start -= 1
        for number, (step, after) in enumerate(self._planned):
            if after.index >= clause_start:
                pinned = replace(after, bindings={**singular, **after.bindings})
                self._planned[number] = step, pinned

    def _add(self, step: Step, progress: Progress) -> None:
        if thing := self._observed_scene.find(step.object_id):
            # A step's pixels refer to the observed image, even if its scene is a prediction.
            target = self._observed_scene.find(step.target_id)
            step = replace(step, object_px=thing.pixel)
            step = replace(step, target_px=target.pixel) if target else step
            if step.relation and has_gap_below(thing, self._observed_scene):
                self._uncovers_something = True
        self._planned.append((step, progress))
        self._predicted_scene = scene_after(step, self._predicted_scene)

    def _search(self, error: NoMatchError, progress: Progress, resolver: ReferenceResolver) -> None:
        """Plan to lift an entity that may hide the missing one. If none could, raise ``error``."""
        wanted = error.wanted
        is_set = wanted.several and wanted in progress.command.things and not self._planned
        if is_set and self._resolve_doubts(Leftovers(resolver, ()), progress, resolver):
            return
        if not could_be_hidden(wanted):
            raise error
        cover = _cover_of(wanted, self._untouched_entities(progress), resolver)
        if not (cover or self._uncovers_something):
            raise error
        _require_what_cannot_hide(progress.commands[progress.index :], resolver)
        if cover and not self._uncovers_something:
            self._look_under(cover, progress, f'may hide "{full_text(wanted)}"')

    def _resolve_doubts(
        self, leftovers: Leftovers, progress: Progress, resolver: ReferenceResolver
    ) -> bool:
        """Plan to lift what may be or hide a set member. Return whether a step was added.

        An entity that revealed no member is put back first. The user is asked about the other
        doubts, but only once nothing else is left to do.
        """
        if not self._planned and (before := leftovers.lifted_in_vain()):
            self._put_back(before, progress)
            return True
        doubts = leftovers.doubts()
        for doubt in doubts:
            if doubt.is_evident or (doubt.lift and doubt.permission in self.consent.granted):
                # Skip the current command if it has started: its phrases are resolved.
                first_unplanned_index = progress.index + (progress.remaining is not None)
                _require_what_cannot_hide(progress.commands[first_unplanned_index:], resolver)
                progress = replace(progress, tried=(*progress.tried, doubt.entity))
                self._look_under(doubt.entity, progress, doubt.reason)
                return True
        if not self._planned:
            leftovers.ask(doubts)
        return False

    def _untouched_entities(self, progress: Progress) -> list[Entity]:
        moved = {step.object_id for step in (*progress.history.steps, *progress.taken)}
        return [e for e in self._predicted_scene.entities if e.id not in moved | progress.searched]

    def _look_under(self, thing: Entity, progress: Progress, reason: str) -> None:
        name = self._recogniser.label(thing, plain=True)
        note = f'"{name}" {reason}. I will lift it, and then plan the rest.'
        step = replace(aside(thing).step(lambda _: name), note=note)
        # Examine it again after the lift, because its measured shape may change.
        examined, searched = progress.examined - {thing.id}, progress.searched | {thing.id}
        self._add(step, replace(progress, examined=examined, searched=searched))

    def _put_back(self, before: Entity, progress: Progress) -> None:
        """Plan to return an entity to its earlier position, which ``before`` records."""
        thing = self._predicted_scene.entity(before.id)
        name = self._recogniser.label(thing, plain=True)
        note = f'I lifted "{name}" to check it, and found no match there.'
        step = Move(thing, Relation.AT_PLACE_OF, thing, spot_of(before)).step(lambda _: name)
        tried = tuple(each for each in progress.tried if each is not before)
        progress = replace(progress, tried=tried, remarks=(*progress.remarks, note))
        self._add(replace(step, note=note), progress)


def validate_plan(steps: Sequence[Step], scene: Scene) -> None:
    """Raise ``UNSUPPORTED`` if a step lifts a flat entity, or follows a pick."""
    for step in steps:
        if lifts_flat_entity(step, scene):
            raise cannot_lift_card(step.object_name)
    if any(step.task is Task.PICK for step in steps[:-1]):
        raise cannot_hold_several()


def lifts_flat_entity(step: Step, scene: Scene) -> bool:
    entity = scene.find(step.object_id)
    return step.task is not Task.POINT and entity is not None and entity.is_flat


def _builds_on_earlier_steps(progress: Progress, plan: CommandPlan) -> bool:
    """Whether the command builds a stack or a group, which replanning could start elsewhere."""
    steps = (*progress.taken, *plan.steps)
    return not plan.in_any_order or any(step.relation is Relation.NEAR for step in steps)


def _cover_of(
    wanted: Description, among: Sequence[Entity], resolver: ReferenceResolver
) -> Entity | None:
    """The entity that ``wanted`` is said to be under, or else one on a hidden object."""
    scene = resolver.scene
    if named := named_covers(wanted):
        found = (e for each in named for e in resolver.grounder.select(each, scene.entities))
        lowest = (stack_under(each, scene)[0] for each in found)
        possible_covers = [each for each in lowest if each in among and has_room_under(each)]
        return _visible_cover(possible_covers, scene) or next(iter(possible_covers), None)
    return _visible_cover(among, scene)


def _visible_cover(among: Iterable[Entity], scene: Scene) -> Entity | None:
    """The first entity with a visible gap below it, which implies a hidden support."""
    return next((each for each in among if has_gap_below(each, scene)), None)


def _require_what_cannot_hide(commands: Sequence[Command], resolver: ReferenceResolver) -> None:
    """Raise ``NOT_FOUND`` now if the commands need an absent entity that cannot be hidden."""

    def is_absent(wanted: Description) -> bool:
        if wanted.depends_on_place or wanted.matching or could_be_hidden(wanted):
            return False
        return not resolver.grounder.select(wanted, resolver.scene.entities)

    for command in commands:
        options: list[Sequence[Description | None]] = (
            [[*command.arrangement.things, *command.arrangement.places]]
            if command.arrangement
            else [(each.object, each.target) for each in command.readings]
        )
        absent = [[each for each in option if each and is_absent(each)] for option in options]
        if all(absent):
            raise resolver.not_found(absent[0][0])
