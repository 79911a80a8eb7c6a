"""The task planner, which turns an instruction's commands into pick-and-place steps.

Only the first step is planned on an observed scene. Later ones are planned on predicted scenes, so
that a fault is reported before anything moves. After each step the agent observes again and calls
back with the step's ``resume_id``, and the rest is planned anew.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace

from edge_vla_common.errors import EdgeVlaError, ErrorCode
from edge_vla_common.scene_analysis.stacking import (
    entities_on,
    has_gap_below,
)
from edge_vla_common.types.plan import Relation, Step
from edge_vla_common.types.scene import Entity, Scene
from edge_vla_common.types.task import Command
from edge_vla_reasoning.grounding.consent import Consent
from edge_vla_reasoning.grounding.phrasing import full_text
from edge_vla_reasoning.grounding.progress import Progress, Slot, is_interchangeable
from edge_vla_reasoning.grounding.recogniser import Recogniser
from edge_vla_reasoning.grounding.references import (
    NoMatchError,
    ReferenceResolver,
    WhichOneError,
    ask_about_look_alikes,
)
from edge_vla_reasoning.refusals import unsupported
from edge_vla_reasoning.task_planning.arrangements import aside, to_place_of
from edge_vla_reasoning.task_planning.clearing import ask_to_clear, with_targets_cleared
from edge_vla_reasoning.task_planning.command_planner import CommandPlan, CommandPlanner
from edge_vla_reasoning.task_planning.leftovers import Leftovers, could_be_hidden
from edge_vla_reasoning.task_planning.prediction import scene_after
from edge_vla_reasoning.task_planning.prohibitions import ProhibitionGrounder
from edge_vla_reasoning.task_planning.searching import cover_of, require_worth_searching
from edge_vla_reasoning.task_planning.validation import Validator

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
        self._fallbacks: dict[int, Progress] = {}  # By index of the step: to go on if it fails.
        self._predicted_scene = self._observed_scene  # The scene after all the planned steps.
        self._scene_before_clause = self._observed_scene  # What the current clause describes.
        self._stable_bindings: dict[Slot, tuple[int, ...]] = {}  # Not affected by any move.
        self._uncovers_something = False  # A planned step lifts an entity off a hidden one.
        self.remark = ""  # Note for the result message. Set when the plan is complete.
        # The instruction as far as it is planned. After an error, as far as it was carried out.
        self.progress: Progress | None = None

    @property
    def consent(self) -> Consent:
        return self._recogniser.consent

    def plan(self, progress: Progress) -> tuple[Step, ...]:
        """The steps that remain of an instruction, validated. A complete one has none."""
        scene, initial = self._observed_scene, progress.history.initial_scene
        uncovered = [each for each in scene.entities if initial.find(each.id) is None]
        initial = replace(initial, entities=(*initial.entities, *uncovered))
        self.progress = progress = replace(
            progress,
            history=replace(progress.history, initial_scene=initial),
            prohibitions=ProhibitionGrounder(progress, scene, self._recogniser).grounded(),
        )
        try:
            final = self._plan_commands(progress)
        except WhichOneError as error:
            error.question = replace(error.question, reached=progress)
            raise
        if len(self._planned) > MAX_MOVES:
            raise unsupported(f"That is more than {MAX_MOVES} moves. Ask for it in parts.")
        self.remark = " ".join(dict.fromkeys(final.remarks if final else ()))
        omissions = " ".join(final.omissions) if final else ""
        if omissions and not self._planned:
            raise EdgeVlaError(ErrorCode.NOT_FOUND, omissions)
        steps = tuple(self._finished_steps(omissions, is_complete=final is not None))
        final = final or self._planned[-1][1]
        taken = (*progress.history.steps, *progress.taken)
        steps, blockers = with_targets_cleared(steps, taken, scene, self._recogniser)
        named_ids = {step.object_id for step in progress.undo}.union(
            *(ids for slot, ids in final.bindings.items() if slot.role != "reading")
        )
        steps = Validator(progress.prohibitions, named_ids, self._recogniser).validated(
            steps, scene
        )
        ask_to_clear(blockers, self.consent)  # Last, so that nobody agrees to a forbidden move.
        self.progress = final
        return steps

    def _plan_commands(self, progress: Progress) -> Progress | None:
        """The progress after the last command, or None if something must be uncovered first."""
        for step in progress.undo:
            progress = replace(progress, undo=progress.undo[1:])
            # What was pushed is not lifted to be taken back.
            self._add(replace(step, push=any(each.push for each in progress.commands)), progress)
        later: Progress | None = progress
        while later and later.index < len(later.commands):
            later = self._plan_command(later)
        return later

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
            if fallback := self._fallbacks.get(number - 1):
                stable = {
                    s: ids for s, ids in self._stable_bindings.items() if step.object_id not in ids
                }
                fallback = replace(fallback, bindings={**stable, **fallback.bindings})
                step = replace(step, fallback_id=self._save_progress(fallback))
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
            ask_about_look_alikes(error.wanted, resolver.scene, self._recogniser, progress.pronouns)
            self._search(error, progress, resolver)
            return None
        examined = progress.examined | self._examined_ids(command)
        progress = replace(progress, it=plan.it, examined=examined)
        self._pin_bindings(progress, resolver)
        for number, step in enumerate(plan.steps, start=1):
            step = replace(step, batch=index + 1 if plan.in_any_order else 0, push=command.push)
            remaining = tuple(plan.steps[number:])
            if _has_substitute(step, progress):
                self._fallbacks[len(self._planned)] = replace(
                    progress,
                    failed=progress.failed | {step.object_id},
                    remaining=(step, *remaining) if progress.taken else None,
                )
            progress = replace(progress, taken=(*progress.taken, step), remaining=remaining)
            self._add(step, progress)
        leftovers = Leftovers(resolver, [*progress.taken, *filter(None, [plan.satisfied_step])])
        if self._resolve_doubts(leftovers, replace(progress, remaining=()), resolver):
            return None
        return progress.next_command(
            [*plan.omissions, *leftovers.too_flat(), *leftovers.unexamined()], leftovers.unchecked()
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
        cover = cover_of(wanted, resolver)
        if not (cover or self._uncovers_something):
            raise error
        require_worth_searching(progress.commands[progress.index :], resolver)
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
                require_worth_searching(progress.commands[first_unplanned_index:], resolver)
                progress = replace(progress, tried=(*progress.tried, doubt.entity))
                self._look_under(doubt.entity, progress, doubt.reason)
                return True
        if not self._planned:
            leftovers.ask(doubts)
        return False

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
        step = to_place_of(thing, thing, before).step(lambda _: name)
        tried = tuple(each for each in progress.tried if each is not before)
        progress = replace(progress, tried=tried, remarks=(*progress.remarks, note))
        self._add(replace(step, note=note), progress)


def _has_substitute(step: Step, progress: Progress) -> bool:
    """Whether the robot chose the step's object, and could still take another in its stead."""
    background = progress.background
    is_committed = any(each.object_id == step.object_id for each in progress.taken) or (
        background.corrected is not None and step.object_id in background.origins
    )
    if is_committed or (progress.taken and not progress.moves_a_set):
        return False
    return any(
        slot.command == progress.index and step.object_id in ids and is_interchangeable(wanted)
        for slot, wanted, ids in progress.phrases_bound()
    )


def _builds_on_earlier_steps(progress: Progress, plan: CommandPlan) -> bool:
    """Whether the command builds a stack or a group, which replanning could start elsewhere."""
    steps = (*progress.taken, *plan.steps)
    return not plan.in_any_order or any(step.relation is Relation.NEAR for step in steps)
