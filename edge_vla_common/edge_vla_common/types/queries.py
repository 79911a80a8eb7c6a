"""What reasoning tells about a scene and about pictures, apart from plans."""

from dataclasses import dataclass
from enum import Enum

import numpy as np
from numpy.typing import NDArray


class QueryKind(str, Enum):
    """Name every entity, find those that fit a description, or answer a question."""

    DESCRIBE = "describe"
    FIND = "find"
    ANSWER = "answer"


@dataclass(frozen=True)
class Naming:
    """What the model takes an entity for. The colour is empty where it has no main one."""

    entity_id: int
    label: str
    colour: str = ""


@dataclass(frozen=True)
class Answer:
    """The result of the ``Query`` action, which describes each field."""

    text: str
    namings: tuple[Naming, ...] = ()
    model_replies: tuple[str, ...] = ()


@dataclass(frozen=True, eq=False)
class Embeddings:
    """Unit vectors, one in each row. Those of different models cannot be compared."""

    model: str
    texts: NDArray[np.float32]
    pictures: NDArray[np.float32]
