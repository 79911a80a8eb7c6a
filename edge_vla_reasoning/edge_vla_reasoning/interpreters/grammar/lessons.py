"""Reads English sentences that teach a thing's name: "this is the spacer", "forget the spacer".

A pattern must match the whole sentence.
"""

import re
from dataclasses import replace

from edge_vla_common.errors import EdgeVlaError, ErrorCode
from edge_vla_common.types.request import Lesson
from edge_vla_common.types.taught import name_words
from edge_vla_reasoning.interpreters.grammar.parser import parse_description, parse_instruction

_MAX_NAME_CHARACTERS = 60

_OPENERS = r"(?:(?:please|hey|ok|okay|now|so|and|look|robot|(?:can|could|would|will) you)[,:!]? )*"
_CORRECTION = r"(?:(?:no|sorry|actually|i mean)[,:]? )*"
_ENDING = r"(?:,? (?:(?P<instead>instead)|now|from now on|(?P<too>too|as well)|please|thanks))*"
_THIS = (
    r"(?:this|that|these|those)(?: (?:one|thing|object|part|item)s?)?(?: here| there)?|it|them"
    r"|what (?:you are|you're) holding|what you hold"
    r"|the (?:thing|object|part|one) (?:in (?:your|the) (?:hand|gripper)|you(?: are|'re) holding)"
)
_THING = rf"(?:{_THIS}|(?P<thing>(?:the|this|that) .+?))"
_LONGEST_THING = _THING.replace(".+?", ".+")
_NAME = r"(?P<name>[^,;:!?]+?)"
_ARTICLE = r"(?:(?:the|an?|my|our|(?P<another>another)) )"
_IS = r"(?: is| are|'s)(?P<also> also)?"

# These words ask for nothing but a lesson.
_NAMING = (
    rf"{_THING}{_IS} (?:called|named|known as) {_ARTICLE}?{_NAME}",
    rf"(?:remember|learn|memori[sz]e) {_THING} as {_ARTICLE}?{_NAME}",
    rf"(?:(?:i|we|let's|we'll) )?(?:call|name) {_LONGEST_THING} {_ARTICLE}{_NAME}",
    rf"(?:(?:i|we|let's|we'll) )?(?:call|name) (?:{_THIS}) {_NAME}",
    rf"(?:(?:i|we|let's|we'll) )?(?:call|name) {_THING} (?P<name>\"[^\"]+\")",
    rf"{_THING}{_IS} what {_ARTICLE}?{_NAME} looks? like",
)
# These may also be an order or a reply: "the one I want is the red cube", "it is the mug".
_STATING = (
    rf"(?:(?:remember|note|learn)(?: that|[,:])? )?(?!it\b){_THING}{_IS} {_ARTICLE}{_NAME}",
    r"(?:these|those) are (?P<also>also )?(?P<name>[^,;:!?]+?s)",
)
_FORGETTING = rf"(?:forget|unlearn)(?: about)?(?: the (?:name|word))? {_ARTICLE}?{_NAME}"
_SURELY_FORGETTING = re.compile(r"\b(?:unlearn|forget(?: about)? the (?:name|word)) ", re.I)
# The forms of "this is a test", "that is the problem" and "call it a day".
_REMARK = re.compile(
    r"(?: is| are|'s)(?: also)? (?:an?|my|our) |\b(?:that|those)(?: is| are|'s) |\bthese are "
    r"| the (?:problem|issue|point|plan|idea|question|answer|reason|end|way|task|goal|target)\b",
    re.I,
)
_IDIOM = re.compile(r"\bcall (?:it|that) an? |\bcall it (?:quits|even|done|off)$", re.I)
_MEMORISING = re.compile(rf"{_OPENERS}(?:remember|learn)\b", re.I)
_QUOTES = str.maketrans({"\u2019": "'", "\u201c": '"', "\u201d": '"'})


def read_lesson(text: str) -> Lesson | None:
    sentence = " ".join(text.translate(_QUOTES).split()).rstrip("!. ")
    if re.match(rf"{_OPENERS}(?:call|name|remember|learn|forget)\b", sentence, re.IGNORECASE):
        sentence = sentence.rstrip("?")
    if lesson := _match(_FORGETTING, sentence):
        is_tentative = not _SURELY_FORGETTING.search(sentence)
        lesson = replace(lesson, action="forget", is_tentative=is_tentative)
        return None if _refusal(lesson.name) else lesson
    for pattern in (*_NAMING, *_STATING):
        lesson = _match(pattern, sentence)
        if lesson is None or (lesson.thing and not parse_description(lesson.thing)):
            continue
        doubt = (_IDIOM if pattern in _NAMING else _REMARK).search(sentence)
        is_tentative = bool(doubt) and not _MEMORISING.match(sentence)
        lesson = replace(lesson, refusal=_refusal(lesson.name), is_tentative=is_tentative)
        is_lesson = pattern in _NAMING or _states_name(lesson)
        return lesson if is_lesson and _error_of(text) else None
    return None


def _states_name(lesson: Lesson) -> bool:
    """Whether "A is the B" gives a name, unlike "that is a mistake" or "this is the left one"."""
    named = parse_description(f"the {lesson.name}")
    if not named or named.noun_omitted or named.anchors or named.regions:
        return False
    if lesson.thing and (lesson.refusal or re.search(r"\b(i|you)\b", lesson.thing, re.IGNORECASE)):
        return False
    return _error_of(f"this is a {lesson.name}") is not ErrorCode.PROHIBITED


def _refusal(name: str) -> str:
    """Why a name would take over ordinary words, or would not be read as a name in an order."""
    unusable = f'I would not read "{name:.80}" as one name. Choose a noun, such as "spacer".'
    if len(name) > _MAX_NAME_CHARACTERS or not name.isprintable() or not name_words(name):
        return unusable
    try:
        as_object, as_target = (
            parse_instruction(each).commands
            for each in (f"put the {name} in the bin", f"put the cube on the {name}")
        )
    except EdgeVlaError:
        return unusable
    if len(as_object) != 1 or len(as_target) != 1 or not as_target[0].readings:
        return unusable
    thing, target = as_object[0].things[0], as_target[0].readings[0].target
    is_general = thing.only_form or thing.is_mat or thing.is_stack or thing.noun_omitted
    if target is None or is_general or not thing.name:
        return (
            f'"{name}" has a meaning already, which I would lose. Give the thing a name of its '
            'own, such as "spacer".'
        )
    is_located = thing.anchors or thing.regions or thing.states or thing.excluded or thing.ordinal
    is_whole = name_words(thing.text) == name_words(target.text) == name_words(name)
    return "" if is_whole and not (is_located or thing.count) else unusable


def _match(pattern: str, sentence: str) -> Lesson | None:
    match = re.fullmatch(_OPENERS + _CORRECTION + pattern + _ENDING, sentence, re.IGNORECASE)
    if match is None or ". " in sentence:
        return None
    said = {key: words for key, words in match.groupdict().items() if words}
    lesson = Lesson(said["name"].strip("\"' "), said.get("thing", ""))
    if said.keys() & {"also", "another", "too"}:
        return replace(lesson, action="add")
    return replace(lesson, action="replace") if "instead" in said else lesson


def _error_of(text: str) -> ErrorCode:
    """The code with which the grammar declines the text as an instruction, or ``OK``."""
    try:
        parse_instruction(text)
    except EdgeVlaError as error:
        return error.code
    return ErrorCode.OK
