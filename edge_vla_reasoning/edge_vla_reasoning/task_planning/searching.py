"""Decides whether to lift an entity to look for a missing one under it. That needs evidence."""

from collections.abc import Iterable, Sequence

from edge_vla_common.scene_analysis.stacking import (
    has_gap_below,
    has_room_under,
    stack_under,
)
from edge_vla_common.types.scene import Entity, Scene
from edge_vla_common.types.task import Command, Description
from edge_vla_reasoning.grounding.references import ReferenceResolver


def could_be_hidden(wanted: Description) -> bool:
    """Whether the words describe a solid object, or say "under". A bare name may be a card's."""
    if wanted.shows_symbol or wanted.is_card or wanted.is_mat or wanted.form == "container":
        return False
    return bool(wanted.form or not wanted.name or _named_covers(wanted))


def cover_of(
    wanted: Description, among: Sequence[Entity], resolver: ReferenceResolver
) -> Entity | None:
    """The entity that the user says it is under, or else one that visibly stands on something."""
    scene = resolver.scene
    if named := _named_covers(wanted):
        found = (e for each in named for e in resolver.grounder.select(each, scene.entities))
        lowest = (stack_under(each, scene)[0] for each in found)
        roomy = [each for each in lowest if each in among and has_room_under(each)]
        return visible_cover(roomy, scene) or next(iter(roomy), None)
    return visible_cover(among, scene)


def visible_cover(among: Iterable[Entity], scene: Scene) -> Entity | None:
    """The first entity whose side shows that it stands on something hidden."""
    return next((each for each in among if has_gap_below(each, scene)), None)


def require_what_cannot_hide(commands: Sequence[Command], resolver: ReferenceResolver) -> None:
    """Raise ``NOT_FOUND`` now if the commands need a thing that no search could uncover."""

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


def _named_covers(wanted: Description) -> list[Description]:
    return [anchor.landmark for anchor in wanted.anchors if anchor.relation in ("below", "under")]
