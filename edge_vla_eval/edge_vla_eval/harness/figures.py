"""Statistics for results, and their formatting in reports and terminal tables."""

import io
import statistics
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from typing import TypeVar

from rich.console import Console
from rich.table import Table
from rich.text import Text
from scipy.stats import binomtest

ItemT = TypeVar("ItemT")
KeyT = TypeVar("KeyT", bound=Hashable)

MISSING = "-"
"""Printed in place of a figure that was not measured."""


def group_by(items: Iterable[ItemT], key: Callable[[ItemT], KeyT]) -> dict[KeyT, list[ItemT]]:
    """Group items by a key, in the order in which the keys first appear."""
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return dict(groups)


def median(values: Iterable[float | None]) -> float | None:
    """The median of the values that are not None, to three decimals. None if there are none."""
    known = [value for value in values if value is not None]
    return round(statistics.median(known), 3) if known else None


def wilson_interval(successes: int, trials: int) -> tuple[float, float]:
    """The 95% Wilson confidence interval of a success rate."""
    low, high = binomtest(successes, trials).proportion_ci(method="wilson")
    return float(low), float(high)


def seconds(value: float | None) -> str:
    return MISSING if value is None else f"{value:.2f} s"


def percent(rate: float) -> str:
    """Format a rate, showing 0% and 100% only for exactly 0 and 1."""
    rounded = round(100 * rate)
    return f"{min(max(rounded, 1), 99) if 0 < rate < 1 else rounded}%"


def fraction(count: int, total: int) -> str:
    return f"{count}/{total} ({percent(count / total)})" if total else MISSING


def text_table(rows: Iterable[Sequence[object]]) -> str:
    """Align rows in columns, as plain text. Lines are never wrapped."""
    table = Table.grid(padding=(0, 2))
    for row in rows:
        table.add_row(*(Text(str(cell)) for cell in row))
    Console(file=(output := io.StringIO()), width=10_000, color_system=None).print(table)
    return "\n".join(line.rstrip() for line in output.getvalue().splitlines())


def dict_table(rows: Sequence[Mapping[str, object]]) -> str:
    """Like `text_table`, with the rows' keys as headings."""
    return text_table([*map(list, rows[:1]), *(list(row.values()) for row in rows)])
