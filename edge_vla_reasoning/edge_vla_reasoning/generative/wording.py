"""What the instruction's grammar says, against which a model's reply is checked."""

from dataclasses import dataclass

from edge_vla_common.plan import Relation, Task


@dataclass(frozen=True)
class Named:
    """A thing as the instruction names it.

    Attributes:
        name: The words for it.
        several: More than one is meant.
        count: How many, or 0 for all that there are.
        by_looks: Nothing but its looks singles it out: no place, order or free choice.
    """

    name: str
    several: bool = False
    count: int = 0
    by_looks: bool = False


@dataclass(frozen=True)
class Order:
    """One clause. The relation is None where the words leave it to the kind of target."""

    task: Task
    thing: Named
    target: Named | None = None
    relation: Relation | None = None


def read_orders(instruction: str) -> tuple[Order, ...]:
    return ()


def is_answer(words: str) -> bool:
    return not read_orders(words)
