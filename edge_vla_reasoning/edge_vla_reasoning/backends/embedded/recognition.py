"""Judges one thing at a time: what it is, what it reads, and how well a name fits it."""

import re
from collections.abc import Sequence
from fractions import Fraction
from math import inf

from edge_vla_common.cancellation import CancelToken
from edge_vla_common.types.scene import Entity
from edge_vla_reasoning.backends.embedded.feature_cache import FeatureCache
from edge_vla_reasoning.backends.embedded.naming import NameJudge
from edge_vla_reasoning.backends.embedded.vectors import Vectors
from edge_vla_reasoning.backends.embedded.vocabulary import GLYPH, LOGO
from edge_vla_reasoning.grounding.forms import solid_of
from edge_vla_reasoning.interpreters.grammar.commands import Description
from edge_vla_reasoning.interpreters.grammar.spelling import edit_distance, one_slip_away
from edge_vla_reasoning.interpreters.grammar.tokens import fold

_NUMBER = re.compile(r"-?[0-9]{1,18}(\.[0-9]{1,18})?")
_TWINS = ("0o", "1il|", "x\u00d7", "5s", "2z")  # Characters that OCR takes for one another.
_AMONG_DIGITS = str.maketrans("oil|", "0111")
_OCR_CREDIT = 1.5
_GLYPH_MARGIN = 3.0
_MIN_PRINT_HEIGHT = 0.2
_PLAIN_COLOUR_SHARE = 0.6
_ONE_COLOUR_SHARE = 0.9
_NAMELESS_KINDS = ("solid", "shape", "symbol", GLYPH, LOGO)


def words_of(text: str) -> list[str]:
    return re.findall(r"[^\W_]+", fold(text).replace("'", ""))


class Recogniser:
    """Lives for one instruction, whose token cancels its work."""

    reads_words = True
    """Whether it can tell what each word of a name adds to a match."""

    def __init__(self, senses: FeatureCache, judge: NameJudge, cancel: CancelToken) -> None:
        self.senses, self.judge, self._cancel = senses, judge, cancel

    def vectors(self, entities: Sequence[Entity]) -> list[Vectors]:
        self._cancel.raise_if_cancelled()
        return self.senses.picture_vectors(entities, self._cancel)

    def pick_out(self, wanted: Description, among: Sequence[Entity]) -> list[Entity] | None:
        """The things whose looks fit, for a recogniser that has its own way to tell."""
        return None

    def colours(self, entity: Entity) -> dict[str, float]:
        return self.senses.colours(entity)

    def main_colour(self, entity: Entity) -> str:
        shares = self.colours(entity)
        return max(shares, key=shares.__getitem__)

    def printed(self, entity: Entity) -> str:
        return " ".join(line.text for line in self.senses.lines(entity, self._cancel))

    def glyph(self, entity: Entity) -> str:
        """The one letter or the number that the thing most likely shows, or ""."""
        readings = self.readings(entity)
        return max(readings, key=readings.__getitem__, default="")

    def lead(self, glyph: str, entity: Entity) -> float:
        """One of `readings`, or -inf. It spares SigLIP2 the things that read as something else."""
        text = self._large_print(entity)
        if len(text) == 1 and glyph not in _twins(text):
            return -inf
        return self.readings(entity).get(glyph, -inf)

    def _large_print(self, entity: Entity) -> str:
        lines = self.senses.lines(entity, self._cancel)
        large = [line for line in lines if line.height >= _MIN_PRINT_HEIGHT] or lines
        return fold("".join(line.text for line in large)).replace(" ", "").strip(".,:'_")

    def readings(self, entity: Entity) -> dict[str, float]:
        """Each letter or number that the thing may show, with its lead in logits over look-alikes.

        OCR finds an O in a wheel and a 1 in a candle, so SigLIP2 has to see print there too.
        """
        text = self._large_print(entity)
        if len(text) > 1:
            if any(map(str.isdigit, text)):
                text = text.translate(_AMONG_DIGITS)
            return {text: inf} if _NUMBER.fullmatch(text) else {}
        if not text:
            return {}
        vocabulary = self.senses.vocabulary
        logits = self.judge.listed_logits(self.vectors([entity])[0])
        twins = _twins(text)
        spelt = {
            name[-1]: float(logit)
            for name, kind, logit in zip(vocabulary.names, vocabulary.kinds, logits, strict=True)
            if kind == GLYPH and name[-2] == " " and name[-1] in twins
        }
        if not spelt:
            return {text: inf} if text.isalpha() and self.kind(entity) == GLYPH else {}
        margin = _GLYPH_MARGIN * (1 if entity.is_flat else 2)
        if max(spelt.values()) < logits.max() - margin:
            return {}
        if text in spelt and text != "0":  # OCR says 0 for nearly every O, so that is no evidence.
            spelt[text] += _OCR_CREDIT
        return {
            glyph: logit - max((spelt[other] for other in spelt if other != glyph), default=-inf)
            for glyph, logit in spelt.items()
        }

    def number(self, entity: Entity) -> Fraction | None:
        glyph = self.glyph(entity)
        return Fraction(glyph) if _NUMBER.fullmatch(glyph) else None

    def share_read(self, name: str, entity: Entity) -> float:
        """If every word of the name is printed on the thing, their share of its print. Else 0."""
        wanted, printed = words_of(name), words_of(self.printed(entity))
        if not wanted or len("".join(printed)) < 2:
            return 0.0
        if _same_word("".join(wanted), "".join(printed), self._slips(wanted)):
            return 1.0
        slips = self._slips(wanted)
        if all(any(_same_word(word, other, slips) for other in printed) for word in wanted):
            return min(len(wanted) / len(printed), 1.0)
        return 0.0

    def names_another(self, name: str, entity: Entity) -> bool:
        """Whether a card's print shares only a part with the name, as two people's names may.

        SigLIP2 reads too, and takes a printed word for any that it begins with.
        """
        wanted, printed = words_of(name), words_of(self.printed(entity))
        shared = [
            any(_same_word(word, other, True) or _begins(word, other) for word in wanted)
            for other in printed
        ]
        return entity.is_flat and any(shared) and not all(shared)

    def _slips(self, wanted: Sequence[str]) -> bool:
        """Whether a near miss counts. "Horse" is no slip for "house", but "hourse" is."""
        return len(wanted) > 1 or not self.senses.is_word(wanted[0])

    def respell(self, name: str) -> str:
        """The name, with each word that is no word replaced by a listed one a slip away."""
        listed = self.judge.listed_words

        def mend(word: str) -> str:
            if word in listed or word.removesuffix("s") in listed or self.senses.is_word(word):
                return word
            return next(iter(one_slip_away(word, listed)), word)

        return " ".join(map(mend, name.split()))

    def kind(self, entity: Entity) -> str:
        return self.senses.vocabulary.kinds[self._best_listed(entity)]

    def listed_name(self, entity: Entity) -> str:
        return self.senses.vocabulary.names[self._best_listed(entity)]

    def _best_listed(self, entity: Entity) -> int:
        is_hollow = entity.is_hollow
        return int(
            self.judge.listed_logits(self.vectors([entity])[0], is_hollow=is_hollow).argmax()
        )

    def is_plain_solid(self, entity: Entity) -> bool:
        """Whether it is of one colour, or else shows nothing that has a name."""
        is_plain = max(self.senses.colours(entity).values()) >= _ONE_COLOUR_SHARE
        return bool(solid_of(entity)) and (is_plain or self.kind(entity) in _NAMELESS_KINDS)

    def plain_label(self, entity: Entity) -> str:
        """Like `label`, but a yellow ball is not called a sun."""
        colour = self.main_colour(entity)
        if self.colours(entity)[colour] < _ONE_COLOUR_SHARE:
            return self.label(entity)
        if entity.is_flat and self.kind(entity) in ("solid", "shape"):
            return f"{colour} {self.label(entity)}"
        return f"{colour} {solid_of(entity)}" if solid_of(entity) else self.label(entity)

    def label(self, entity: Entity) -> str:
        """What to call the thing in a message, such as "red cube" or "fox card"."""
        name, kind = self.listed_name(entity), self.kind(entity)
        if entity.is_flat:
            if kind != LOGO and (glyph := self.glyph(entity)):
                return f'"{glyph.upper()}" card'
            printed = " ".join(words_of(self.printed(entity)))
            if len(printed) > 2:
                return f'"{printed[:24]}" card'
            return name if name.endswith("card") else f"{name} card"
        colour, share = max(self.senses.colours(entity).items(), key=lambda item: item[1])
        if (solid := solid_of(entity)) and kind in _NAMELESS_KINDS:
            name = solid
        elif solid in ("box", "cube") and kind in ("food", "drink"):
            name += " box"
        return f"{colour} {name}" if share >= _PLAIN_COLOUR_SHARE else name


def _twins(character: str) -> str:
    return next((each for each in _TWINS if character in each), character)


def _begins(wanted: str, printed: str) -> bool:
    return len(wanted) > 2 and wanted != "the" and printed.startswith(wanted)


def _same_word(wanted: str, printed: str, slips: bool) -> bool:
    if wanted.removesuffix("s") == printed.removesuffix("s"):
        return True
    if not slips or any(character.isdigit() for character in wanted):
        return False
    return edit_distance(wanted, printed) <= min(max(len(wanted), len(printed)) // 4, 2)
