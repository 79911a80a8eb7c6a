"""Decides what to lift to find a thing that is not in view, and whether that is worth doing."""

from collections.abc import Iterable, Sequence

from edge_vla_common.scene_analysis.stacking import has_gap_below, has_room_under, stack_under
from edge_vla_common.types.description import Description
from edge_vla_common.types.plan import Task
from edge_vla_common.types.scene import Entity, Scene
from edge_vla_common.types.task import Command
from edge_vla_reasoning.grounding.references import ReferenceResolver
from edge_vla_reasoning.task_planning.leftovers import could_be_hidden, named_covers
from edge_vla_reasoning.task_planning.prohibitions import Prohibitions, violation


def cover_of(wanted: Description, resolver: ReferenceResolver) -> Entity | None:
    """The entity that ``wanted`` is said to be under, or else one on a hidden object."""
    scene, progress = resolver.scene, resolver.progress
    moved = {step.object_id for step in (*progress.history.steps, *progress.taken)}
    among = [each for each in scene.entities if each.id not in moved | progress.searched]
    # One that must not be moved comes last. If it is the only one, the plan is refused.
    against_lifting = Prohibitions(progress.prohibitions, scene).against_lifting
    among.sort(key=lambda each: bool(against_lifting(each)))
    if named := named_covers(wanted):
        found = (e for each in named for e in resolver.grounder.select(each, scene.entities))
        lowest = [stack_under(each, scene)[0] for each in found]
        possible_covers = [each for each in among if each in lowest and has_room_under(each)]
        return _visible_cover(possible_covers, scene) or next(iter(possible_covers), None)
    return _visible_cover(among, scene)


def _visible_cover(among: Iterable[Entity], scene: Scene) -> Entity | None:
    """The first entity with a visible gap below it, which implies a hidden support."""
    return next((each for each in among if has_gap_below(each, scene)), None)


def require_worth_searching(commands: Sequence[Command], resolver: ReferenceResolver) -> None:
    """Raise now if the commands need a protected thing, or an absent one that cannot be hidden."""
    scene = resolver.scene
    protecting = Prohibitions(resolver.progress.prohibitions, scene).protecting

    def is_absent(wanted: Description) -> bool:
        if wanted.depends_on_place or wanted.matching or could_be_hidden(wanted):
            return False
        return not resolver.grounder.select(wanted, scene.entities)

    for command in commands:
        options: list[Sequence[Description | None]] = (
            [[*command.arrangement.things, *command.arrangement.places]]
            if command.arrangement
            else [(each.object, each.target, each.second_target) for each in command.readings]
        )
        absent = [[each for each in option if each and is_absent(each)] for option in options]
        if all(absent):
            raise resolver.not_found(absent[0][0])
        may_be_forbidden = resolver.progress.prohibitions and command.task is not Task.POINT
        for wanted in command.things if may_be_forbidden else ():
            if not wanted.depends_on_place:
                bans = list(map(protecting, resolver.grounder.select(wanted, scene.entities)))
                if bans and all(bans) and bans[0]:
                    raise violation(bans[0], f'move "{wanted.text}"')
