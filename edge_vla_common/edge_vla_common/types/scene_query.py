"""`SceneQuery`: a search or a question about the scene, as an interpreter reads it."""

from dataclasses import dataclass
from enum import Enum
from typing import Literal

from edge_vla_common.types.description import Description


class Asks(str, Enum):
    """What a query wants to know."""

    MATCHES = "matches"  # A search: "the red cubes".
    INVENTORY = "inventory"  # "What is on the table?"
    EMPTINESS = "emptiness"  # "Is the table empty?"
    PALETTE = "palette"  # "Which colours are there?"
    COUNT = "count"  # "How many cubes are red?"
    EXISTENCE = "existence"  # "Is there a ball?"
    IDENTITY = "identity"  # "Which cube is the largest?"
    TRUTH = "truth"  # "Is the ball in the bin?"
    CHOICE = "choice"  # "Which is bigger, the ball or the cube?"
    DISTANCE = "distance"  # "How far is the ball from the cube?"
    PLACE = "place"  # "Where is the ball?"
    COLOUR = "colour"  # "What colour is the ball?"
    SIZE = "size"  # "How tall is the bin?"
    PRINT = "print"  # "What does the card say?"
    SUPPORT = "support"  # "What is the ball on?"
    SUFFICIENCY = "sufficiency"  # "Do we have enough for two cubes and a ball?"


@dataclass(frozen=True)
class NounPhrase:
    """The user's words for some objects, and their meaning. The default matches every object."""

    words: str = ""
    description: Description | None = None
    is_part: bool = False  # Only loose objects are meant, and no bins or cards.


@dataclass(frozen=True)
class Predicate:
    """What a question says of its subject, such as "red". The default is true of everything.

    Attributes:
        words: As the user typed them.
        description: The subject matches this. With ``rival``, it gives the ranking to compare by.
        rival: The subject ranks ahead of all these, as in "bigger than the ball".
        image_half: The subject is in this half of its camera's image.
        is_empty: Nothing is on or in the subject.
        preposition: The first word of a predicate of place, for the reply "Nothing is on ...".
        landmark: What follows that preposition, if it names objects.
        needs_match: If nothing matches, treat the question as off-topic, like "what is your name?"
        is_on_table: The subject is in no container.
    """

    words: str = ""
    description: Description | None = None
    rival: NounPhrase | None = None
    image_half: Literal["", "left", "right", "top", "bottom"] = ""
    is_empty: bool = False
    preposition: str = ""
    landmark: NounPhrase | None = None
    needs_match: bool = False
    is_on_table: bool = False


@dataclass(frozen=True)
class QueryReading:
    """One possible parse of a query, or for ``SUFFICIENCY`` one item that is needed.

    Attributes:
        other: The second thing of a ``DISTANCE`` or a ``CHOICE``. For ``SUFFICIENCY``, the
            subject is needed for each of these.
        needed: How many of the subject are needed, or 0 if the words do not say.
    """

    subject: NounPhrase = NounPhrase()
    predicate: Predicate = Predicate()
    other: NounPhrase = NounPhrase()
    needed: int = 0


@dataclass(frozen=True)
class SceneQuery:
    """An interpreter's reading of a search or a question. The default is "not understood".

    A query with no readings goes to a vision-language model if there is one, unless ``is_order``.

    Attributes:
        asks: The kind of query, or None if the words match no known sentence pattern.
        readings: Empty if a part of the query was not understood. ``TRUTH`` may have several, as
            in "is the cube on the left in the bin?", and the scene decides between them.
        is_order: The words look like an instruction to do something.
    """

    asks: Asks | None = None
    readings: tuple[QueryReading, ...] = ()
    is_order: bool = False
