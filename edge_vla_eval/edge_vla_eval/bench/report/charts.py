"""Charts as inline SVG. Their colours are classes of the style sheet."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from edge_vla_eval.bench.report.labels import percent, seconds
from edge_vla_eval.bench.report.markup import Markup, tag
from edge_vla_eval.bench.summary import Tally

_WIDTH = 960
_COLOURS = 8


@dataclass(frozen=True)
class Series:
    """A contender's name and its place in the report's order, which sets its colour."""

    label: str
    number: int

    @property
    def colour(self) -> str:
        return f"c{self.number % _COLOURS}"


@dataclass(frozen=True)
class CycleBar:
    """Seconds by stage, the whole cycle, and the floor."""

    label: str
    stages_s: Mapping[str, float]
    cycle_s: float
    floor_s: float | None


def legend(entries: Mapping[str, str]) -> Markup:
    """From each label to its colour's class."""
    keys = (tag("span", tag("i", class_=colour), label) for label, colour in entries.items())
    return tag("p", keys, class_="legend")


def success_chart(groups: Mapping[str, Mapping[Series, Tally]], series: Sequence[Series]) -> Markup:
    """Columns of success rates with their intervals, one group for each condition."""
    left, top, height = 44, 24, 200
    slot = (_WIDTH - left) / len(groups)
    pitch = min(0.78 * slot / len(series), 64)

    def y_of(rate: float) -> float:
        return top + height * (1 - rate)

    parts = []
    for rate in (0, 0.25, 0.5, 0.75, 1):
        parts.append(_line(left, y_of(rate), _WIDTH, y_of(rate), "grid"))
        parts.append(_text(percent(rate), left - 8, y_of(rate) + 4, "end", "muted"))
    for place, (name, tallies) in enumerate(groups.items()):
        middle = left + slot * (place + 0.5)
        parts.append(_text(name, middle, y_of(0) + 22))
        for each, tally in tallies.items():
            x = middle + pitch * (series.index(each) - (len(series) - 1) / 2)
            low, high = map(y_of, tally.interval)
            hint = f"{each.label}, {name}: {tally.successes} of {tally.trials}"
            size = (0.9 * pitch, height * tally.rate)
            parts.append(_bar(x - 0.45 * pitch, y_of(tally.rate), size, each.colour, hint))
            parts.append(_line(x, low, x, high, "whisker"))
            parts += [_line(x - 4, y, x + 4, y, "whisker") for y in (low, high)]
            if pitch > 32:
                parts.append(_text(percent(tally.rate), x, high - 7, class_="value"))
    return _svg(parts, top + height + 32, "Success by condition, with 95% intervals")


def cycle_chart(bars: Sequence[CycleBar], colours: Mapping[str, str]) -> Markup:
    """One stacked bar for each contender, with a mark at its floor."""
    pitch, room = 66, _WIDTH - 80
    longest_s = max(max(sum(e.stages_s.values()), e.cycle_s, e.floor_s or 0) for e in bars)
    step_s = 10 ** math.floor(math.log10(longest_s))
    scale, bottom = room / longest_s, pitch * len(bars) + 8
    parts = []
    for tick in range(math.floor(longest_s / step_s) + 1):
        x = 12 + tick * step_s * scale
        parts.append(_line(x, bottom, x, bottom + 5, "whisker"))
        parts.append(_text(f"{tick * step_s:g} s", x, bottom + 20, class_="muted"))
    parts.append(_line(12, bottom, 12 + room, bottom, "grid"))
    for row, bar in enumerate(bars):
        x, y = 12.0, pitch * row + 22
        parts.append(_text(bar.label, x, y - 7, "start"))
        for stage, spent_s in bar.stages_s.items():
            hint = f"{stage}: {seconds(spent_s)}"
            parts.append(_bar(x, y, (max(spent_s, 0) * scale, 24), colours[stage], hint))
            x += spent_s * scale
        parts.append(_text(seconds(bar.cycle_s), x + 8, y + 17, "start", "value"))
        if bar.floor_s:
            x = 12 + bar.floor_s * scale
            parts.append(_line(x, y - 4, x, y + 28, "floor"))
            parts.append(_text(f"floor {seconds(bar.floor_s)}", x, y + 41, class_="muted"))
    return _svg(parts, bottom + 28, "Where a cycle's time goes, against its floor")


def _svg(parts: Sequence[Markup], height: float, label: str) -> Markup:
    return tag("svg", parts, viewBox=f"0 0 {_WIDTH} {height}", role="img", aria_label=label)


def _bar(x: float, y: float, size: tuple[float, float], colour: str, hint: str) -> Markup:
    return tag("rect", tag("title", hint), x=x, y=y, width=size[0], height=size[1], class_=colour)


def _line(x1: float, y1: float, x2: float, y2: float, class_: str) -> Markup:
    return tag("line", x1=x1, y1=y1, x2=x2, y2=y2, class_=class_)


def _text(text: str, x: float, y: float, anchor: str = "middle", class_: str = "") -> Markup:
    return tag("text", text, x=x, y=y, text_anchor=anchor, class_=class_)
