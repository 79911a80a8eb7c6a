"""Asks the user about an entity that only resembles what they named, and reports its real name."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from edge_vla_common.errors import EdgeVlaError, ErrorCode
from edge_vla_common.types.description import Description
from edge_vla_common.types.plan import Step
from edge_vla_common.types.scene import Entity
from edge_vla_reasoning.grounding.consent import Consent
from edge_vla_reasoning.grounding.forms import is_rounded, solid_of
from edge_vla_reasoning.spelling import words_of
from edge_vla_reasoning.wordlists import BIN_NOUNS, singulars

_MAX_QUOTED_CHARACTERS = 40


@dataclass(frozen=True)
class LookAlike:
    """An entity that ``words`` might mean. In `Consent`, it records the user's confirmation."""

    words: str
    entity_id: int
    seen: str  # What the entity is or says, such as "the duck" or "MARIA".
    unconfirmed: str = ""  # If it is what was named, the words that could not be confirmed.


def is_confirmed(words: str, entity_id: int, consent: Consent) -> bool:
    """Whether the user has agreed that the words mean this entity. Only its id is compared."""
    return any((each.words, each.entity_id) == (words, entity_id) for each in _confirmed(consent))


def question_about(look_alikes: Sequence[LookAlike]) -> str:
    """A question such as "I see no goose. Do you mean the duck?"."""
    absent = " and no ".join(dict.fromkeys(e.words for e in look_alikes if not e.unconfirmed))
    doubts = " or ".join(dict.fromkeys(f'"{e.unconfirmed}"' for e in look_alikes if e.unconfirmed))
    conjunction = " and " if len({each.words for each in look_alikes}) > 1 else " or "
    seen = conjunction.join(dict.fromkeys(each.seen for each in look_alikes))
    lead = f"I see no {absent}. " * bool(absent) + f"I cannot confirm {doubts}. " * bool(doubts)
    return f"{lead}Do you mean {seen}?"


def require_confirmation(look_alikes: Sequence[LookAlike], consent: Consent) -> None:
    """Ask about the look-alikes. If a yes could not say which is meant, ask for other words."""
    for each in (each for each in look_alikes if each.unconfirmed):
        if len({other.entity_id for other in look_alikes if other.words == each.words}) > 1:
            raise EdgeVlaError(
                ErrorCode.NOT_UNDERSTOOD,
                f'I cannot tell which fits "{each.unconfirmed}". Could you name it by its colour, '
                "shape, print or place?",
            )
    consent.require(look_alikes, question_about(look_alikes))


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
    nouns = {wanted.form, *(BIN_NOUNS if wanted.form == "container" else ())}
    words = [each for each in wanted.name.split() if nouns.isdisjoint(singulars(each))]
    return "" if wanted.only_form else " ".join(words).removeprefix("of ")


def name_by_print(text: str, entity: Entity) -> str:
    """A name for an entity with this printed text, such as "MARIA" or "the COFFEE box"."""
    text = text[:_MAX_QUOTED_CHARACTERS]
    noun = "bin" if entity.is_hollow and not is_rounded(entity) else solid_of(entity) or "object"
    return text if entity.is_flat else f"the {text} {noun}"
