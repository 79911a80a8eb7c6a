"""Plans sorting: divides entities into classes, and assigns a bin or a card to each class."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from scipy.optimize import linear_sum_assignment

from edge_vla_common.scene_analysis.stacking import stack_under
from edge_vla_common.types.scene import Entity, Scene
from edge_vla_common.types.task import Arrangement
from edge_vla_reasoning.grounding.forms import solid_of
from edge_vla_reasoning.grounding.recogniser import Recogniser
from edge_vla_reasoning.refusals import not_understood
from edge_vla_reasoning.task_planning.arrangements import Move, gathering, top_first, upon

Classes = Mapping[str, Sequence[Entity]]

_MIN_COLOUR_SHARE = 0.3  # For a bin or a card to count as having a colour.
# Shapes that are sorted into one class.
_FAMILIES = {"cube": "box", "block": "box", "can": "cylinder", "": "other"}


def plan_sorting(
    goal: Arrangement,
    things: list[Entity],
    named: list[Entity],
    scene: Scene,
    recogniser: Recogniser,
) -> tuple[list[Move], dict[Entity, str]]:
    """The moves that sort things into the ``named`` places, any that suit, or else into groups.

    The second result says, for each thing that has to stay where it is, what is lacking.
    """
    in_view = [] if goal.in_groups else [each for each in scene.entities if not each.is_solid]
    places = sorted(named or in_view, key=lambda each: each.is_flat)  # Prefer bins to cards.
    by = goal.by or _infer_criterion(things, places, recogniser)
    classes = classify(things, by, recogniser)
    homes = _assign(classes, places, by, scene, recogniser, named=bool(named))
    # If only one of several classes has a card of its colour, that is a coincidence.
    if not named and all(e.is_flat for e in homes.values()) and len(homes) < min(2, len(classes)):
        return [move for members in classes.values() for move in gathering(members, scene)], {}
    home_of = {each: homes[name] for name in homes for each in classes[name]}
    ordered = top_first(things, scene)
    moves = [upon(each, home_of[each]) for each in ordered if each in home_of]
    return moves, {each: f"no place for its {by}" for each in ordered if each not in home_of}


def classify(things: Sequence[Entity], by: str, recogniser: Recogniser) -> Classes:
    """Group entities by "colour", "shape" or "kind". Any other criterion gives one class."""

    def shape(entity: Entity) -> str:
        return _FAMILIES.get(solid_of(entity), solid_of(entity))

    criteria: dict[str, Callable[[Entity], str]] = {
        "colour": recogniser.main_colour,
        "shape": shape,
        "kind": lambda entity: recogniser.category(entity) or shape(entity),
    }
    classes = defaultdict(list)
    for each in things:
        classes[criteria[by](each) if by in criteria else ""].append(each)
    return classes


def _infer_criterion(
    things: Sequence[Entity], places: Sequence[Entity], recogniser: Recogniser
) -> str:
    """The criterion for a bare "sort": what the bins suggest, or the only one that divides them."""
    options = {by: classify(things, by, recogniser) for by in ("colour", "kind")}
    for by, classes in options.items():
        if len(_by_colour_or_print(classes, places, by, recogniser)) >= min(2, len(classes)):
            return by
    useful = [by for by, classes in options.items() if 1 < len(classes) < len(things)]
    useful = useful or [by for by, classes in options.items() if len(classes) > 1]
    if len(useful) != 1:
        raise not_understood('Should I sort "by colour" or "by kind"?')
    return useful[0]


def _assign(
    classes: Classes,
    places: Sequence[Entity],
    by: str,
    scene: Scene,
    recogniser: Recogniser,
    *,
    named: bool,
) -> dict[str, Entity]:
    """The bin or card for each class. A class may be left without one.

    A place's colour or print decides first. The other classes go where their members already are,
    or else to the nearest free place, which must be a container unless the user ``named`` the
    places.
    """
    chosen = _by_colour_or_print(classes, places, by, recogniser)
    names = [name for name in classes if name not in chosen]
    free = [each for each in places if each not in chosen.values() and (named or each.is_hollow)]
    # If the bins are colour-coded, yellow things must not go into a spare green one.
    if not names or len(free) < len(names) or (chosen and by == "colour"):
        return chosen

    def cost(name: str, place: Entity) -> float:
        things = classes[name]
        inside = sum(stack_under(each, scene)[0].support_id == place.id for each in things)
        alike = all(
            recogniser.main_colour(each) == recogniser.main_colour(place) for each in things
        )
        far_m = np.mean([np.linalg.norm(each.center_m - place.center_m) for each in things])
        return float(far_m - 10 * inside - 3 * alike)

    rows, columns = linear_sum_assignment([[cost(n, each) for each in free] for n in names])
    return chosen | {names[row]: free[column] for row, column in zip(rows, columns, strict=True)}


def _by_colour_or_print(
    classes: Classes, places: Sequence[Entity], by: str, recogniser: Recogniser
) -> dict[str, Entity]:
    """The places whose colour or print names a class."""
    chosen: dict[str, Entity] = {}
    if by == "colour":
        shares: dict[Entity, Mapping[Any, float]] = {e: recogniser.colours(e) for e in places}
        offers = [(shares[place][name], name, place) for name in classes for place in places]
        for share, name, place in sorted(offers, key=lambda offer: -offer[0]):
            if share >= _MIN_COLOUR_SHARE and name not in chosen and place not in chosen.values():
                chosen[name] = place
    for place in places if len(chosen) < len(classes) else ():
        for name in recogniser.printed_classes(place):
            if (name := _FAMILIES.get(name, name)) in classes:
                chosen[name] = place
    return chosen
