"""Completes a follow-up's phrases from the last instruction: "the green one" after "a red cube"."""

from dataclasses import replace
from typing import Any, get_args

from edge_vla_common.types.description import Description, Form, SizeOrder
from edge_vla_common.types.scene import Entity
from edge_vla_reasoning.grounding.forms import solid_of
from edge_vla_reasoning.grounding.progress import is_interchangeable
from edge_vla_reasoning.grounding.recogniser import Recogniser
from edge_vla_reasoning.task_planning.earlier_goal import EarlierGoal, Line
from edge_vla_reasoning.task_planning.prohibitions import SUPPORT_RELATIONS

# The fields that say what kind of thing is meant, apart from its colour and its size.
_NOUN_FIELDS = (
    "name", "qualities", "clues", "has_clause", "form", "only_form", "is_card", "is_raised",
    "is_written", "carrier", "is_number", "number", "letter", "number_tests", "is_mat",
)  # fmt: skip


def kind_of(wanted: Description) -> Description:
    """The phrase without its quantity, and without what singles one match out by position.

    Where the things come from, as in "from the tray", is kept.
    """
    by_size = tuple(r for r in wanted.rankings if r.order in get_args(SizeOrder) and r.place == 1)
    kind = replace(
        wanted,
        rankings=by_size,
        ordinal=0,
        anchors=tuple(each for each in wanted.anchors if each.relation in SUPPORT_RELATIONS),
        any_will_do=False,
        several=False,
        count=0,
        share=None,
        all_but=0,
        each=False,
        is_rest=False,
        may_be_plural=False,
    )
    return _reworded(kind) if wanted.several or by_size != wanted.rankings else kind


def kind_in(earlier: EarlierGoal, line: Line, role: str, recogniser: Recogniser) -> Description:
    """What kind of thing a line's phrase meant, even if it was only "it" or "the left one"."""
    wanted = line.phrase(role)
    assert wanted
    entity = next(
        filter(None, map(earlier.progress.history.initial_scene.find, line.ids(role))), None
    )
    is_vague = wanted.pronoun or (not wanted.has_noun and (wanted.noun_omitted or wanted.rankings))
    if not (is_vague and entity) or (wanted.pronoun and is_interchangeable(wanted)):
        return kind_of(wanted)
    phrases = (each.command.things[0] for each in earlier.lines if entity.id in each.ids("object"))
    for known in (*phrases, earlier.progress.background.kinds.get(entity.id)):
        if wanted.pronoun and known and known.has_noun and not known.pronoun:
            return kind_of(known)
    if measured := _measured_kind(entity):
        return _reworded(replace(measured, colours=(recogniser.main_colour(entity),)))
    label = recogniser.label(entity)
    return Description(text=label, name=label.lower())


def _measured_kind(entity: Entity) -> Description | None:
    """The entity's shape as a phrase, or None if it has no named shape."""
    form: Form
    for form in get_args(Form):
        if form and form == solid_of(entity):
            return Description(text=form, name=form, form=form, only_form=True)
    return Description(text="card", is_card=True) if entity.is_flat else None


def some(kind: Description, count: int) -> Description:
    """The phrase for any ``count`` things of a kind."""
    is_plural = count > 1 or bool(kind.pronoun)
    return replace(kind, any_will_do=True, several=is_plural, count=count if is_plural else 0)


def with_quantity_of(old: Description, new: Description) -> Description:
    """The new phrase with the old one's quantity, unless it has its own."""
    by_position = any(each.order not in get_args(SizeOrder) for each in new.rankings)
    if not is_interchangeable(old) or is_interchangeable(new) or new.count or by_position:
        return new
    if old.several and not new.several:
        return replace(new, any_will_do=True)
    return replace(
        new,
        any_will_do=True,
        several=old.several or (new.several and len(new.colours) > 1),
        count=old.count or int(not old.several and len(new.colours) > 1),
        share=old.share,
        all_but=old.all_but,
    )


def omits_noun(new: Description) -> bool:
    """Whether the phrase leans on an earlier noun. "The green ones" does, "everything" does not."""
    return not new.has_noun and (new.noun_omitted or bool(new.count) or not new.several)


def completions(new: Description, kind: Description, was: Entity | None) -> list[Description]:
    """What the new phrase may mean after one of this ``kind``, from the likeliest on.

    ``was`` is an entity that the earlier phrase meant.
    """
    sourced = replace(new, anchors=new.anchors or kind.anchors)
    if not omits_noun(new):
        return [sourced, new]
    plain = _reworded(replace(kind, colours=(), rankings=()))
    # The other one after "the M6 box" is another box. After "the mug" it is not any cylinder.
    has_label = kind.is_written or kind.shows_symbol or (was is not None and not was.is_solid)
    broad = kind.carrier or (_measured_kind(was) if was and has_label else None) or plain
    return [_merged(sourced, each) for each in (kind, plain, broad)]


def _merged(new: Description, kind: Description) -> Description:
    noun: dict[str, Any] = {name: getattr(kind, name) for name in _NOUN_FIELDS}
    merged = replace(
        new,
        **noun,
        colours=new.colours or kind.colours,
        rankings=new.rankings or kind.rankings,
        noun_omitted=False,
    )
    if new.rankings:
        return merged
    merged = replace(merged, text=kind.text)
    return _reworded(merged) if new.colours else merged


def _reworded(wanted: Description) -> Description:
    """The phrase with its colours and name as its text, since the user's words no longer fit."""
    if not wanted.name or wanted.is_written or wanted.shows_symbol:
        return wanted
    return replace(wanted, text=" ".join([*wanted.colours, wanted.name]))
