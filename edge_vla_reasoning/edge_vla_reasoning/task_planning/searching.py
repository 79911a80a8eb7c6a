"""Whether there is reason to lift a thing and look under it. Nothing is moved on a guess."""

from collections.abc import Iterable, Sequence

from edge_vla_common.geometry.stacking import (
    has_room_under,
    stack_under,
    stands_on_something_unseen,
)
from edge_vla_common.types.scene import Entity, Scene
from edge_vla_reasoning.grounding.matching import Matcher
from edge_vla_reasoning.interpreters.grammar.commands import Command, Description


def could_be_hidden(wanted: Description) -> bool:
    """Whether the words mean a solid or say "under". A bare name may as well be a card's."""
    shows = wanted.letter or wanted.is_number or wanted.number is not None
    if shows or wanted.is_card or wanted.is_mat or wanted.form == "container":
        return False
    return bool(wanted.form or not wanted.name or _said_covers(wanted))


def cover_of(wanted: Description, among: Sequence[Entity], matcher: Matcher) -> Entity | None:
    """What it is said to be under, or else a thing that is seen to stand on something."""
    scene = matcher.scene
    if said := _said_covers(wanted):
        found = (e for each in said for e in matcher.selector.select(each, scene.entities))
        lowest = (stack_under(each, scene)[0] for each in found)
        roomy = [each for each in lowest if each in among and has_room_under(each)]
        return seen_cover(roomy, scene) or next(iter(roomy), None)
    return seen_cover(among, scene)


def seen_cover(among: Iterable[Entity], scene: Scene) -> Entity | None:
    return next((each for each in among if stands_on_something_unseen(each, scene)), None)


def require_what_cannot_hide(commands: Sequence[Command], matcher: Matcher) -> None:
    """Raise ``NOT_FOUND`` if these commands would fail whatever a search turned up."""

    def is_absent(wanted: Description) -> bool:
        if wanted.depends_on_place or wanted.matching or could_be_hidden(wanted):
            return False
        return not matcher.selector.select(wanted, matcher.scene.entities)

    for command in commands:
        options: list[Sequence[Description | None]] = (
            [[*command.chore.things, *command.chore.places]]
            if command.chore
            else [(each.object, each.target) for each in command.readings]
        )
        absent = [[each for each in option if each and is_absent(each)] for option in options]
        if all(absent):
            raise matcher.not_found(absent[0][0])


def _said_covers(wanted: Description) -> list[Description]:
    return [anchor.landmark for anchor in wanted.anchors if anchor.link == "below"]
