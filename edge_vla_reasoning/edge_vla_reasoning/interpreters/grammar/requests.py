"""Reads what a user says besides instructions and questions about the scene."""

import re

from edge_vla_common.types.request import Request
from edge_vla_reasoning.interpreters.grammar.lessons import read_lesson
from edge_vla_reasoning.interpreters.grammar.past import read_memory_query, read_put_back
from edge_vla_reasoning.spelling import words_of

_FILLER = re.compile(r"\b(please|can|could|would|you|now|go|run|the|your|an?|it)\b(?!')")
# For each skill, the everyday requests that call it.
_SKILL_WORDINGS = {
    "robot_state": r"what are you holding|are you (holding (any|some)thing|home|moving)"
    r"|what(?: is|'s) in (your|the) (hand|gripper)|where(?: is|'s) (your|the) (arm|hand|gripper)",
    "get_image": r"(take a|show me (a|the)) (picture|photo|image|table)",
    "list_things": r"(what|which)( things| names)? (have i taught|did i teach) you"
    r"|(what|which) (things|names) (do you know|have you learn(ed|t))|list (the )?taught things",
    "list_rules": r"what are (the|your) rules",
}
_STOP = set(words_of("stop halt freeze alto detente párate stopp anhalten arrête arrêtez halte"))
_BESIDE_STOP = set(
    words_of(
        "please can could would you now right it that the your robot arm moving no wait hey oh "
        "por favor ya bitte sofort nein non toi vous"
    )
)
_OBJECTIONS = _STOP | set(
    words_of(
        "no not don't never wait cancel abort wrong hold careful para espera cancela nein nicht "
        "warte abbrechen non pas attends attendez annule"
    )
)
_QUESTION = re.compile(
    r"(?:what|where|which|who|why|when|how)\b|¿|.*[?\uff1f\u061f]$",
)
_POLITE_ORDER = re.compile(
    r"(?:(?:please|hey|ok|okay|so|and|now|robot),? )*"
    r"(?:(?:can|could|would|will|won't) you|(?:can|could|may) (?:i|we) (?:please )?(?:have|get)"
    r"|(?:can|could|shall|should) we (?!see)|why (?:don't|not)|how about \w+ing|do you mind"
    r"|(?:is it|would it be) possible|are you able to|do you think you)\b"
)


def read_request(words: str) -> Request:
    """Every field but those that the interpreter's other methods fill in."""
    text = " ".join(words.replace("\u2019", "'").lower().split())
    plain, tokens = text.rstrip("?!. "), set(words_of(text))
    skills = [name for name, wording in _SKILL_WORDINGS.items() if re.fullmatch(wording, plain)]
    skills += ["_".join(re.findall(r"[\w']+", each)) for each in (plain, _FILLER.sub("", plain))]
    place = re.fullmatch(r"(?:go|move) to (?:the )?(.+)", plain)
    return Request(
        # "Para" is also a preposition, so it stops only by itself.
        is_stop=tokens == {"para"} or (bool(tokens & _STOP) and tokens <= _STOP | _BESIDE_STOP),
        objects=bool(tokens & _OBJECTIONS),
        is_question=bool(_QUESTION.match(text)) and not is_polite_order(text),
        put_back=read_put_back(words),
        lesson=read_lesson(words),
        memory_query=read_memory_query(words),
        skill_names=tuple(dict.fromkeys(skills)),
        place_name=place[1] if place else "",
    )


def is_polite_order(words: str) -> bool:
    """Whether the words start like "could you ..." or "can I have ..."."""
    return bool(_POLITE_ORDER.match(words.lower()))
