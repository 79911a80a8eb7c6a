"""A language model that answers from a table, and the replies of one for a scripted server."""

import re

from edge_vla_reasoning.interpreters.language_model.steps import PlainStep

_VERBS = {
    **dict.fromkeys(("put", "place"), "put"),
    **dict.fromkeys(("pick up", "pick"), "pick up"),
    **{each: each for each in ("move", "point at", "take", "turn", "stack", "sort", "swap")},
    **dict.fromkeys(("clean up", "clear"), "clear"),
    **dict.fromkeys(("don't touch", "do not touch", "don't", "do not", "never"), "do not touch"),
}
_CLAUSE = re.compile(
    rf"({'|'.join(_VERBS)}) (.+?)(?: ((?:in|into|on|onto|to|next to|near|behind|by) .+))?", re.I
)


def steps_of(instruction):
    """A faithful reading of a plain English instruction, as (action, what, where) triples."""
    clauses = map(_CLAUSE.fullmatch, re.split(r",? (?:then|but) |[;.] ", instruction.rstrip(".")))
    return [
        (_VERBS[each[1].lower()], each[2], each[3] or "") if each else ("other", "")
        for each in clauses
    ]


def reading(*steps):
    """The JSON of a reading with these (action, what[, where]) steps."""
    return {"steps": [dict(zip(("do", "what", "where"), each, strict=False)) for each in steps]}


def faithful(asked):
    """The reply to a request to read or to translate. A translation repeats the text."""
    request, text = re.findall(r"^(Instruction|Translate): (.*)", asked.text, re.MULTILINE)[-1]
    return {"english": text} if request == "Translate" else reading(*steps_of(text))


class ScriptedModel:
    """A `LanguageModel`. With no steps it reads faithfully, and with no English it repeats."""

    def __init__(self, *steps, english=None):
        self.steps, self.english, self.requests = steps, english, 0

    def read(self, instruction):
        self.requests += 1
        return [PlainStep(*each) for each in self.steps or steps_of(instruction)]

    def translate(self, text):
        self.requests += 1
        return self.english or text
