"""The sections on injected faults and on memory."""

from collections.abc import Mapping
from typing import Any

from edge_vla_eval.bench.faults.figures import fault_figures
from edge_vla_eval.bench.faults.scoring import STOP_LIMIT_S
from edge_vla_eval.bench.memory import EARLY_GOALS, LATE_GOALS, memory_figures
from edge_vla_eval.bench.report.charts import Series
from edge_vla_eval.bench.report.labels import MISSING, fraction, seconds
from edge_vla_eval.bench.report.markup import Markup, joined, table, tag
from edge_vla_eval.bench.summary import Contender, Tally

_COUNTS = {"false_done": "false done", "hangs": "hangs", "not_fired": "not fired"}
_HALT_HEADINGS = ("speed, rad/s", "stood", "median stop", "longest", "still held", "resumed")


def faults(suite: Tally, series: Mapping[Contender, Series]) -> Markup:
    outcomes, halts = [], []
    for contender, tally in suite.by_contender().items():
        if not (figures := fault_figures(tally.records)):
            continue
        label, kinds = series[contender].label, figures["kinds"]
        totals = {"all recoverable": figures["recoverable"], "all others": figures["others"]}
        rows = (_outcome_row(*each) for each in (kinds | totals).items())
        outcomes.append(table([label, "must end with", "right", *_COUNTS.values()], rows))
        timed = {kind: each["halts"] for kind, each in kinds.items()}
        timed["all requests"] = figures["requested_halts"]
        if halt_rows := [_halt_row(name, each) for name, each in timed.items() if each]:
            halts.append(table([label, *_HALT_HEADINGS], halt_rows))
    return joined(
        _section(
            "Injected faults",
            outcomes,
            "A trial is right if its fault fired, the goal ended with that code, and the judge "
            "found the cell as that fault must leave it.",
        ),
        _section(
            "Halts",
            halts,
            "Simulated time from the request or the fault until the arm stood, with the simulator "
            f"held to real time. A request fails after {STOP_LIMIT_S} s. The speed is that of the "
            "fastest joint at that moment.",
        ),
    )


def memory(suite: Tally, series: Mapping[Contender, Series]) -> Markup:
    tables = []
    for contender, tally in suite.by_contender().items():
        if not (figures := memory_figures(tally.records)):
            continue
        columns = {"at the peak": figures["at_peak_mb"]}
        for goals in (EARLY_GOALS, LATE_GOALS):
            if nodes := figures[f"after_{goals}_goals_mb"]:
                columns[f"after {goals} goals"] = nodes
        growth = figures["growth"] or {}
        rows = [
            [
                node,
                *(f"{each[node]:.0f} MB" if node in each else MISSING for each in columns.values()),
                f"{growth[node]:+.1%}" if node in growth else MISSING,
            ]
            for node in figures["at_peak_mb"]
        ]
        rows.append(["total", *(f"{sum(e.values()):.0f} MB" for e in columns.values()), ""])
        tables.append(table([series[contender].label, *columns, "growth"], rows))
    return _section(
        "Memory",
        tables,
        "Resident memory of each node with its child processes, read after each trial. The "
        "simulator and a model's server are not counted. Goals count from the stack's start.",
    )


def _section(title: str, tables: list[Markup], note: str) -> Markup:
    if not tables:
        return joined()
    return tag("section", tag("h3", title), tables, tag("p", note, class_="muted"))


def _outcome_row(name: str, figures: Mapping[str, Any]) -> list[str]:
    return [
        name,
        figures.get("expected_code", ""),
        fraction((figures["successes"], figures["trials"])),
        *(
            tag("span", str(figures[each]), class_="bad" if figures[each] else "")
            for each in _COUNTS
        ),
    ]


def _halt_row(name: str, halts: Mapping[str, Any]) -> list[str]:
    return [
        name,
        f"{halts['min_speed_rad_s']:.1f}\N{EN DASH}{halts['max_speed_rad_s']:.1f}",
        f"{halts['stood']}/{halts['trials']}",
        seconds(halts["median_stop_s"]),
        seconds(halts["max_stop_s"]),
        f"{halts['held']}/{halts['trials']}",
        str(halts["resumed"]),
    ]
