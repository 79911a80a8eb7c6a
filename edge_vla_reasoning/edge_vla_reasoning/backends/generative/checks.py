"""What code can tell about a model's choice: colours, forms and places, but never names."""

from collections.abc import Sequence

from edge_vla_common.types.scene import Entity, Scene
from edge_vla_reasoning.backends.generative.appearance import is_plain, look_alike
from edge_vla_reasoning.backends.generative.snapping import visible_entities
from edge_vla_reasoning.grounding import places
from edge_vla_reasoning.grounding.colours import colour_shares
from edge_vla_reasoning.grounding.forms import fits_form, solid_of
from edge_vla_reasoning.interpreters.grammar.commands import Description
from edge_vla_reasoning.task_planning.conversations import nth

_NO_SHARE = 0.1
_MOST_OF_IT = 0.5


def cannot_be(wanted: Description, entity: Entity) -> bool:
    """Whether the thing is surely not what was asked for. Only a plain thing is that clear."""
    if not is_plain(entity):
        return False
    if wanted.letter or wanted.is_written or wanted.is_number:
        return True
    if wanted.is_card and not entity.is_flat:
        return True
    if wanted.colours and _share(wanted, entity) < _NO_SHARE:
        return True
    if any(_is_plainly(other, entity) for other in wanted.excluded):
        return True
    solid = solid_of(entity)
    rounded = {"ball": ("cube", "box"), "cube": ("ball", "cylinder", "container")}
    return wanted.only_form and solid in rounded.get(wanted.form, ())


def rivals(wanted: Description | None, chosen: Entity, scene: Scene) -> list[Entity]:
    """The chosen thing and all that the words fit as well, from left to right."""
    described = wanted is not None and _is_plainly(wanted, chosen, ignore_place=True)
    found = [
        each
        for each in visible_entities(scene)
        if each is chosen
        or look_alike(each, chosen)
        or (
            wanted is not None
            and described
            and (each.kind, solid_of(each)) == (chosen.kind, solid_of(chosen))
            and _is_plainly(wanted, each, ignore_place=True)
        )
    ]
    return sorted(found, key=lambda each: each.pixel)


def by_place(
    wanted: Description, chosen: Entity, among: Sequence[Entity], scene: Scene
) -> list[Entity]:
    """Those among its rivals that the words leave. Where code cannot tell, the model's choice."""
    is_complete = _needs_no_model(wanted)
    if wanted.any_will_do or wanted.is_pronoun or wanted.ordinal or wanted.excluded:
        return [chosen]
    if wanted.anchors or wanted.matching:
        return [chosen]
    sizes = any(each.order in ("least", "most") for each in wanted.rankings)
    if sizes and chosen.is_flat:  # "The largest" may be a number.
        return [chosen]
    if not is_complete and any(
        each.place > 1 or each.order == "middle" for each in wanted.rankings
    ):
        return [chosen]
    return places.ranked(wanted.rankings, among, scene)


def by_answer(
    answer: Description, chosen: Entity, options: Sequence[Entity], scene: Scene
) -> list[Entity]:
    """The options, in the order listed, that an answer leaves."""
    if answer.ordinal:
        listed = nth([each.id for each in options], answer.ordinal)
        return [each for each in options if each.id in listed]
    if answer.anchors and chosen in options:
        return [chosen]
    if not all(_needs_no_model(each) and not each.anchors for each in (answer, *answer.excluded)):
        return [each for each in options if each is chosen or look_alike(each, chosen)]
    found = [each for each in options if _is_plainly(answer, each, ignore_place=True)]
    for other in answer.excluded:
        ruled_out = by_answer(other, chosen, options, scene)
        found = [each for each in found if each not in ruled_out]
    found = places.ranked(answer.rankings, found, scene)
    return found[:1] if answer.any_will_do else found


def _needs_no_model(wanted: Description) -> bool:
    shows = wanted.letter or wanted.is_number or wanted.number is not None or wanted.is_pronoun
    return not shows and (wanted.only_form or not wanted.name)


def _is_plainly(wanted: Description, entity: Entity, *, ignore_place: bool = False) -> bool:
    if not _needs_no_model(wanted) or ((wanted.rankings or wanted.anchors) and not ignore_place):
        return False
    if wanted.is_card and not entity.is_flat:
        return False
    form = "box" if wanted.form == "cube" else wanted.form  # Depth may stretch a cube.
    return (not form or fits_form(entity, form)) and _share(wanted, entity) >= _MOST_OF_IT


def _share(wanted: Description, entity: Entity) -> float:
    if not wanted.colours:
        return 1.0
    shares = colour_shares(entity.picture, is_card=entity.is_flat)
    return max(shares[colour] for colour in wanted.colours)
