"""The reasoning node's answers to scene queries and embedding requests."""

from dataclasses import dataclass
from enum import Enum

import numpy as np
from numpy.typing import NDArray

READ_KIND = "read"
"""The ``Query`` action's kind for reading words into a `Request`, which needs no scene."""


class QueryKind(str, Enum):
    """Name every entity, find those that fit a description, or answer a question."""

    DESCRIBE = "describe"
    FIND = "find"
    ANSWER = "answer"


@dataclass(frozen=True)
class EntityLabel:
    """The model's label for an entity. ``colour`` is empty if no colour dominates."""

    entity_id: int
    label: str
    colour: str = ""


@dataclass(frozen=True)
class Answer:
    """The answer to a query. See ``Query.action`` for the fields."""

    text: str
    entity_labels: tuple[EntityLabel, ...] = ()
    model_replies: tuple[str, ...] = ()
    doubtful_ids: tuple[int, ...] = ()

    @property
    def look_alike_ids(self) -> tuple[int, ...]:
        """The ``doubtful_ids`` if the answer asks the user about similar objects, else empty."""
        return self.doubtful_ids if self.text.endswith("?") else ()


@dataclass(frozen=True, eq=False)
class Embeddings:
    """Unit vectors, one per row. Vectors from different models cannot be compared."""

    model: str
    texts: NDArray[np.float32]
    pictures: NDArray[np.float32]
