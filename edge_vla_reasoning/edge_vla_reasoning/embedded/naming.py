"""Whether a name fits a picture. SigLIP2 only ranks, so the name is ranked among listed ones."""

import numpy as np

from edge_vla_reasoning.embedded.senses import Senses
from edge_vla_reasoning.embedded.siglip import Vectors
from edge_vla_reasoning.embedded.vocabulary import LOGO


class NameJudge:
    """Measures shortfalls: by how many logits the best listed name beats the one asked for."""

    def __init__(self, senses: Senses) -> None:
        self._senses = senses
        self._vocabulary = senses.vocabulary
        self.listed_words = {word for name in senses.vocabulary.names for word in name.split()}

    def listed_logits(self, picture: Vectors) -> Vectors:
        return self._senses.logit_scale * (self._vocabulary.vectors @ picture)

    def shortfall(self, name: str, picture: Vectors) -> float:
        logits = self.listed_logits(picture)
        kind = self._vocabulary.kinds[int(logits.argmax())]
        if name == kind:
            return 0.0
        names = [name, f"{name} {LOGO}"] if kind == LOGO else [name]
        own = max(float(self._senses.phrase_vector(each) @ picture) for each in names)
        return float(logits.max()) - self._senses.logit_scale * own
