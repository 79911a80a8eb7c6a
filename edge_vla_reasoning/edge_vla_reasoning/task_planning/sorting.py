"""Which things belong together, and which bin or card is theirs."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence

import numpy as np
from scipy.optimize import linear_sum_assignment

from edge_vla_common.geometry.stacking import stack_under
from edge_vla_common.types.scene import Entity, Scene
from edge_vla_reasoning.backends.embedded.recognition import Recogniser, words_of
from edge_vla_reasoning.grounding.forms import solid_of
from edge_vla_reasoning.interpreters.grammar.tokens import Tag, load_lexicon, not_understood

Classes = Mapping[str, Sequence[Entity]]

_MIN_COLOUR_SHARE = 0.3
_FAMILIES = {"cube": "box", "block": "box", "can": "cylinder", "": "other"}


def classify(things: Sequence[Entity], by: str, read: Recogniser) -> Classes:
    """By "colour", "shape" or "kind". With any other criterion they are all one class."""

    def shape(entity: Entity) -> str:
        return _FAMILIES.get(solid_of(entity), solid_of(entity))

    def kind(entity: Entity) -> str:
        return shape(entity) if read.is_plain_solid(entity) else read.kind(entity)

    criteria: dict[str, Callable[[Entity], str]] = {
        "colour": read.main_colour,
        "shape": shape,
        "kind": kind,
    }
    classes = defaultdict(list)
    for each in things:
        classes[criteria[by](each) if by in criteria else ""].append(each)
    return classes


def infer_criterion(things: Sequence[Entity], places: Sequence[Entity], read: Recogniser) -> str:
    """For a bare "sort": what the bins suggest, or else the only way in which the things differ."""
    options = {by: classify(things, by, read) for by in ("colour", "kind")}
    for by, classes in options.items():
        if len(_by_signs(classes, places, by, read)) >= min(2, len(classes)):
            return by
    useful = [by for by, classes in options.items() if 1 < len(classes) < len(things)]
    useful = useful or [by for by, classes in options.items() if len(classes) > 1]
    if len(useful) != 1:
        raise not_understood('Should I sort "by colour" or "by kind"?')
    return useful[0]


def assign(
    classes: Classes,
    places: Sequence[Entity],
    by: str,
    scene: Scene,
    read: Recogniser,
    *,
    named: bool,
) -> dict[str, Entity]:
    """The place of each class that has one: by colour or print, by its contents, or the nearest.

    A place is given by contents or nearness only if it is a container, or was ``named``.
    """
    chosen = _by_signs(classes, places, by, read)
    names = [name for name in classes if name not in chosen]
    free = [each for each in places if each not in chosen.values() and (named or each.is_hollow)]
    # Where the bins go by colour, a spare green one is no place for yellow things.
    if not names or len(free) < len(names) or (chosen and by == "colour"):
        return chosen

    def cost(name: str, place: Entity) -> float:
        things = classes[name]
        inside = sum(stack_under(each, scene)[0].support_id == place.id for each in things)
        alike = all(read.main_colour(each) == read.main_colour(place) for each in things)
        far_m = np.mean([np.linalg.norm(each.center_m - place.center_m) for each in things])
        return float(far_m - 10 * inside - 3 * alike)

    rows, columns = linear_sum_assignment([[cost(n, each) for each in free] for n in names])
    return chosen | {names[row]: free[column] for row, column in zip(rows, columns, strict=True)}


def _by_signs(
    classes: Classes, places: Sequence[Entity], by: str, read: Recogniser
) -> dict[str, Entity]:
    """The places whose colour or print says what they are for."""
    chosen: dict[str, Entity] = {}
    if by == "colour":
        offers = [(read.colours(e)[name], name, e) for name in classes for e in places]
        for share, name, place in sorted(offers, key=lambda offer: -offer[0]):
            if share >= _MIN_COLOUR_SHARE and name not in chosen and place not in chosen.values():
                chosen[name] = place
    for place in places if len(chosen) < len(classes) else ():
        for word in words_of(read.printed(place)):
            tags = load_lexicon("en").entries.get((word,), {})
            name = tags.get(Tag.COLOUR) or tags.get(Tag.FORM) or word.removesuffix("s")
            if (name := _FAMILIES.get(name, name)) in classes:
                chosen[name] = place
    return chosen
