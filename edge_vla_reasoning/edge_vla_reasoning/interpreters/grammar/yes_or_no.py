"""Reads the reply to a yes-or-no question, in any of the grammar's languages."""

from edge_vla_reasoning.interpreters.grammar.lexicon import LANGUAGES, load_lexicon
from edge_vla_reasoning.interpreters.grammar.tags import Tag
from edge_vla_reasoning.spelling import words_of

_YES = """yes, y, yeah, yep, yup, ok, okay, sure, fine, alright, all right, right, correct, exactly,
    indeed, of course, certainly, absolutely, go ahead, go on, go for it, do, do it, do that, do so,
    proceed, continue, carry on, confirm, confirmed, i do, that's right, that is right, that's fine,
    that's it, that one, no problem, move it, move them, clear it, try, try it,
    sí, vale, claro, de acuerdo, adelante, hazlo, por supuesto, correcto, exacto, sigue,
    ja, jawohl, genau, klar, gerne, gern, richtig, natürlich, in ordnung, mach das, mach es, weiter,
    oui, ouais, d'accord, bien sûr, vas-y, allez-y, fais-le, exactement, c'est ça"""
_NO = """no, n, nope, nah, don't, do not, not now, cancel, stop, never mind, leave it,
    leave them, forget it,
    déjalo, cancela, mejor no, no lo hagas,
    nein, nee, nicht, lieber nicht, lass es, lass das, abbrechen, stopp,
    non, laisse, laisse tomber, annule, surtout pas"""


def read_yes_or_no(text: str) -> bool | None:
    """True or False if the text only agrees or declines, and None if it says anything else."""
    # A courtesy such as "please" is allowed, but means neither yes nor no.
    meanings: dict[tuple[str, ...], bool | None] = {
        _words(" ".join(entry)): None
        for language in LANGUAGES
        for entry, tags in load_lexicon(language).entries.items()
        if Tag.COURTESY in tags
    }
    for phrases, meaning in ((_YES, True), (_NO, False)):
        meanings |= dict.fromkeys(map(_words, phrases.split(",")), meaning)
    words, found_meanings = _words(text), set()
    while words:
        length = next((n for n in range(len(words), 0, -1) if words[:n] in meanings), 0)
        if not length:
            return None
        found_meanings.add(meanings[words[:length]])
        words = words[length:]
    if False in found_meanings:  # A "no" overrides any "yes" in the same reply.
        return False
    is_doubtful = "?" in text  # "Ok?" does not agree to a move.
    return True if True in found_meanings and not is_doubtful else None


def _words(text: str) -> tuple[str, ...]:
    return tuple(words_of(text))
