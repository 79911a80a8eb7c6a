"""Applies a description's rankings and its ordinal to the entities that match the rest of it."""

import re
from collections.abc import Sequence
from fractions import Fraction

import numpy as np

from edge_vla_common.scene_analysis.stacking import entities_on, object_below
from edge_vla_common.types.description import Description, Ranking, Region
from edge_vla_common.types.scene import Entity, Scene
from edge_vla_reasoning.grounding import spatial
from edge_vla_reasoning.grounding.locating import gap_to_region_m
from edge_vla_reasoning.grounding.recogniser import Recogniser

# A plain adjective names a class of sizes, whereas a superlative singles one thing out.
_SIZE_CLASS = re.compile(r"\b(small|little|tiny|big|large|huge|short|tall)\b", re.IGNORECASE)
_SUPERLATIVE = re.compile(r"(est|most)\b", re.IGNORECASE)
_WRONG_SIDE_M = 0.05  # A lone match this far into the other half is not "the left one".


def by_size(
    wanted: Description, among: Sequence[Entity], recogniser: Recogniser, scene: Scene
) -> tuple[list[Entity], list[Ranking]]:
    """The entities that the rankings by size or value select, and the rankings that are left."""
    found, positions = list(among), []
    is_one_of_many = wanted.any_will_do and not _SUPERLATIVE.search(wanted.text)
    is_class = is_one_of_many or _SIZE_CLASS.search(wanted.text)
    for ranking in wanted.rankings:
        is_amount = ranking.order in ("least", "most")
        if is_amount and (by_value := _by_value(ranking, wanted, found, recogniser)) is not None:
            found = by_value
            continue
        if is_amount and not (wanted.name or wanted.is_card):
            found = [entity for entity in found if not entity.is_flat] or found
        # "The second smallest on the left" counts among those on the left.
        if ranking.order not in spatial.SIZE_ORDERS or ranking.place != 1:
            positions.append(ranking)
        elif wanted.several or is_one_of_many or (is_class and _chooses_further(wanted)):
            found = spatial.leading([ranking], found, 0 if is_class else wanted.count, scene)
        else:
            found = spatial.ranked([ranking], found, scene)
    return found, positions


def by_position(
    wanted: Description, rankings: Sequence[Ranking], among: Sequence[Entity], scene: Scene
) -> list[Entity]:
    if wanted.several and all(each.place == 1 for each in rankings):
        return spatial.leading(rankings, among, wanted.count, scene)
    return spatial.ranked(rankings, among, scene)


def by_ordinal(
    ordinal: int, among: Sequence[Entity], recogniser: Recogniser, scene: Scene
) -> list[Entity] | None:
    """The matches for "the third rod", or None if that depends on where the counting starts."""
    if len(among) < max(ordinal, 2):
        return list(among) if abs(ordinal) == 1 else []
    numbers = [recogniser.number(each) for each in among]
    if set(numbers) == set(map(Fraction, range(1, len(among) + 1))):  # They are numbered.
        return spatial.at_rank(among, [float(each or 0) for each in numbers], ordinal)
    across, down = (spatial.order_keys(order, among, scene) for order in ("left", "back"))
    keys, off_line = sorted((across, down), key=lambda each: -np.ptp(each))
    is_row = np.ptp(off_line) < np.diff(sorted(keys)).min()
    if is_row and keys is across and abs(ordinal) == 1 and all(each.is_hollow for each in among):
        return spatial.at_rank(among, keys, ordinal)  # Bins are read like text, from the left.
    is_middle = 2 * ordinal == len(among) + 1
    return spatial.at_rank(among, keys, ordinal) if is_row and is_middle else None


def contradicted_word(
    wanted: Description, entity: Entity, of_its_kind: Sequence[Entity], scene: Scene
) -> str:
    """The word of a ranking that the entity won only for lack of rivals, and that is untrue of it.

    The only cube is "the small cube". But it is not "the left cube" if it lies on the right, and
    the only cube in a bin is not "the small cube in the bin" if it is the largest on the table.
    """
    for ranking in (each for each in wanted.rankings if each.place == 1):
        side, size = spatial.SIDE_OF_ORDER.get(ranking.order), _SIZE_CLASS.search(wanted.text)
        is_stacked = object_below(entity, scene) or entities_on(entity, scene)
        is_layer = ranking.order in ("top", "bottom") and is_stacked
        if side and len(of_its_kind) == 1 and not (is_layer or _SUPERLATIVE.search(wanted.text)):
            half = Region("side", (side,), ranking.viewpoint)
            if gap_to_region_m(entity, half, scene) > _WRONG_SIDE_M:
                return f"{'your ' * (ranking.viewpoint == 'robot')}{ranking.order}"
        elif size and ranking.order in spatial.SIZE_ORDERS and not entity.is_flat:
            keys = spatial.order_keys(ranking.order, [entity, *of_its_kind], scene)
            if keys[0] > max(min(keys) + 2, max(keys) - 1):
                return size[0]
    return ""


def _chooses_further(wanted: Description) -> bool:
    return len(wanted.rankings) > 1 or any(
        each.relation in ("nearest", "farthest") for each in wanted.anchors
    )


def _by_value(
    ranking: Ranking, wanted: Description, among: Sequence[Entity], recogniser: Recogniser
) -> list[Entity] | None:
    """The entities that show the least or the greatest numbers, or None if a size is meant."""
    if wanted.name and not wanted.is_number:
        return None
    numbered = {e: n for e in among if (n := recogniser.number(e)) is not None}
    if not (wanted.is_number or 1 < len(numbered) == sum(each.is_flat for each in among)):
        return None
    values = sorted(set(numbered.values()), reverse=ranking.order == "most")
    chosen = values[ranking.place - 1 :][: wanted.count or 1]
    return [entity for entity, number in numbered.items() if number in chosen]
