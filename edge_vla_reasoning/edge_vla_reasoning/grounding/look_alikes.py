"""Asks the user about an entity that only resembles what they named, and reports its real name."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from edge_vla_common.types.description import Description
from edge_vla_common.types.plan import Step
from edge_vla_common.types.scene import Entity
from edge_vla_reasoning.grounding.consent import Consent
from edge_vla_reasoning.grounding.forms import solid_of
from edge_vla_reasoning.spelling import words_of
from edge_vla_reasoning.wordlists import singulars

_MAX_QUOTED_CHARACTERS = 40


@dataclass(frozen=True)
class LookAlike:
    """An entity that ``words`` might mean. In `Consent`, it records the user's confirmation."""

    words: str
    entity_id: int
    seen: str  # What the entity is or says, such as "the duck" or "MARIA".


def is_confirmed(words: str, entity_id: int, consent: Consent) -> bool:
    """Whether the user has agreed that the words mean this entity. Only its id is compared."""
    return any((each.words, each.entity_id) == (words, entity_id) for each in _confirmed(consent))


def question_about(look_alikes: Sequence[LookAlike]) -> str:
    """A question such as "I see no goose. Do you mean the duck?"."""
    named = " and no ".join(dict.fromkeys(each.words for each in look_alikes))
    conjunction = " and " if len({each.words for each in look_alikes}) > 1 else " or "
    seen = conjunction.join(dict.fromkeys(each.seen for each in look_alikes))
    return f"I see no {named}. Do you mean {seen}?"


def with_names_seen(steps: Iterable[Step], consent: Consent) -> tuple[Step, ...]:
    """The steps, with each confirmed look-alike named as it was seen, not in the user's words."""
    seen = {each.entity_id: each.seen.removeprefix("the ") for each in _confirmed(consent)}
    return tuple(
        replace(
            step,
            object_name=seen.get(step.object_id, step.object_name),
            target_name=seen.get(step.target_id, step.target_name),
        )
        for step in steps
    )


def _confirmed(consent: Consent) -> list[LookAlike]:
    return [each for each in consent.granted if isinstance(each, LookAlike)]


def words_to_read(wanted: Description) -> list[str]:
    """The words that would be printed on a matching entity, in the user's order."""
    typed = words_of(wanted.text)
    words = words_of(without_form(wanted)) + [wanted.letter] * (len(wanted.letter) == 1)
    if wanted.number is not None:  # Prefer the digits as typed, to keep leading zeros.
        digits = (each for each in typed if each.isdecimal() and int(each) == wanted.number)
        words.append(next(digits, str(wanted.number)))
    return sorted(words, key=lambda each: typed.index(each) if each in typed else len(typed))


def without_form(wanted: Description) -> str:
    """The name without its shape word: "tea" for "tea box" or "box of tea"."""
    words = [each for each in wanted.name.split() if wanted.form not in singulars(each)]
    return "" if wanted.only_form else " ".join(words).removeprefix("of ")


def name_by_print(text: str, entity: Entity) -> str:
    """A name for an entity with this printed text, such as "MARIA" or "the COFFEE box"."""
    text = text[:_MAX_QUOTED_CHARACTERS]
    return text if entity.is_flat else f"the {text} {solid_of(entity) or entity.kind.value}"
