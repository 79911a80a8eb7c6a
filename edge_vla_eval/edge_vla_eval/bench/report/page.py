"""The page, section by section."""

import statistics
from collections.abc import Mapping, Sequence

from edge_vla_eval.bench.choices import DEFAULT_SUITE, Pace
from edge_vla_eval.bench.record import TrialRecord
from edge_vla_eval.bench.report import charts, endurance
from edge_vla_eval.bench.report.charts import CycleBar, Series
from edge_vla_eval.bench.report.failures import failures
from edge_vla_eval.bench.report.labels import MISSING, contender_labels, fraction, percent, seconds
from edge_vla_eval.bench.report.markup import Markup, joined, table, tag
from edge_vla_eval.bench.report.style import STYLE
from edge_vla_eval.bench.summary import PERSON, PERSON_NOTE, STAGES, Contender, Tally, caveats

_TITLE = "Edge-VLA benchmark"
_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"
_STAGE_NAMES = ("perception", "inference", "planning", "motion", "verification")
_STAGE_COLOURS = dict(
    zip((*_STAGE_NAMES, "other"), ("c2", "c5", "c6", "c4", "c3", "c7"), strict=True)
)
_THESIS_SUCCESS = {
    "baseline": "93%",
    "position": "85%",
    "gripper": "77%",
    "tilt": "45%",
    "lighting": "96%",
    "clutter": "53%",
}

_Series = Mapping[Contender, Series]


def render_page(records: Sequence[TrialRecord]) -> str:
    labels = contender_labels(records)
    series = {each: Series(labels[each], number) for number, each in enumerate(labels)}
    suites = Tally(records).by_suite()
    names = [name for name, _ in suites]
    head = tag(
        "head",
        tag("meta", charset="utf-8"),
        tag("meta", http_equiv="Content-Security-Policy", content=_POLICY),
        tag("meta", name="viewport", content="width=device-width, initial-scale=1"),
        tag("title", _TITLE),
        tag("style", STYLE),
    )
    body = tag(
        "body",
        tag("h1", _TITLE),
        _aside(f"{len(records)} trials in Gazebo, each judged by the simulator's own state."),
        (
            _suite(name if names.count(name) == 1 else f"{name} ({digest[:6]})", tally, series)
            for (name, digest), tally in suites.items()
        ),
    )
    return f"<!DOCTYPE html>\n{tag('html', head, body, lang='en')}\n"


def _suite(name: str, suite: Tally, series: _Series) -> Markup:
    tiles = (_tile(series[each], tally) for each, tally in suite.by_contender().items())
    return joined(
        tag("h2", name),
        tag("div", tiles, class_="tiles"),
        map(_aside, caveats(suite.records)),
        _success(suite, series),
        _categories(suite, series),
        _restraint(suite, series),
        endurance.faults(suite, series),
        _mistakes(suite, series),
        _times(suite, series),
        endurance.memory(suite, series),
        _references() if suite.records[0].suite == DEFAULT_SUITE else "",
        _runs(suite, series),
        failures(suite, series),
    )


def _tile(series: Series, tally: Tally) -> Markup:
    cycle = f"Median cycle {seconds(tally.median_cycle_s)}" if tally.timed else "No cycle time"
    return tag(
        "div",
        tag("strong", series.label),
        tag("b", percent(tally.rate)),
        _aside(f"{tally.successes} of {tally.trials} trials, 95% interval {_interval(tally)}"),
        _aside(f"Over {', '.join(tally.by_condition())}"),
        tag("p", "False done: ", _count(tally.false_done)),
        tag("p", "Wrong moves: ", _count(tally.wrong_moves)),
        tag("p", cycle),
        class_=f"tile {series.colour}",
    )


def _success(suite: Tally, series: _Series) -> Markup:
    shown = [series[each] for each in suite.by_contender()]
    groups = {
        condition: {series[each]: tally for each, tally in of_condition.by_contender().items()}
        for condition, of_condition in suite.by_condition().items()
    }
    rows = ([each.label, *(_rate(group.get(each)) for group in groups.values())] for each in shown)
    return tag(
        "section",
        tag("h3", "Success by condition"),
        charts.legend({each.label: each.colour for each in shown}),
        charts.success_chart(groups, shown),
        table(["", *groups], rows),
        _aside("Ranges are 95% Wilson intervals. They treat repeats of a task as independent."),
        _person_note(suite),
    )


def _categories(suite: Tally, series: _Series) -> Markup:
    categories = list(suite.by_category())
    is_by_fault = all(each.injected for each in suite.records) and len(suite.by_condition()) == 1
    if categories == [""] or is_by_fault:
        return joined()
    conditions = list(suite.by_condition())
    tables = []
    for contender, tally in suite.by_contender().items():
        rows = [
            [
                f"{category} *" if category == PERSON else category or "no category",
                *(_rate(of_category.by_condition().get(each)) for each in conditions),
                _rate(of_category),
            ]
            for category in categories
            if (of_category := tally.by_category().get(category))
        ]
        tables.append(table([series[contender].label, *conditions, "all"], rows))
    return tag("section", tag("h3", "Success by category"), tables, _person_note(suite, "* "))


def _restraint(suite: Tally, series: _Series) -> Markup:
    if not suite.kept_still[1]:
        return joined()
    tables = []
    for contender, tally in suite.by_contender().items():
        rows = (
            [name, *map(fraction, (e.doable, e.kept_still, (e.wrong_moves, e.trials)))]
            for name, e in (*tally.by_category().items(), ("all", tally))
            if name
        )
        headings = [series[contender].label, "doable: right", "must not move: still", "wrong moves"]
        tables.append(table(headings, rows))
    return tag(
        "section",
        tag("h3", "Acting and keeping still"),
        tables,
        _aside("A move made without asking, where the instruction was unclear, is a wrong move."),
    )


def _mistakes(suite: Tally, series: _Series) -> Markup:
    conditions = list(suite.by_condition())
    rows = []
    for contender, tally in suite.by_contender().items():
        cells = [*map(tally.by_condition().get, conditions), tally]
        for name, field in (("false done", "false_done"), ("wrong moves", "wrong_moves")):
            counts = (_share(getattr(e, field), e.trials) if e else MISSING for e in cells)
            rows.append([f"{series[contender].label}: {name}", *counts])
    return tag(
        "section",
        tag("h3", "False done and wrong moves"),
        table(["", *conditions, "all"], rows),
        _aside(
            "False done: the method said done and the judge did not. Wrong move: it lifted the "
            "wrong object, set the right one down on another thing or over 6 cm from its target, "
            "or moved when nothing should."
        ),
    )


def _times(suite: Tally, series: _Series) -> Markup:
    heading = tag("h3", "Cycle time")
    timed = {
        (series[contender].label, hardware): tally
        for contender, of_contender in suite.by_contender().items()
        for hardware, tally in of_contender.by(lambda each: str(each.hardware)).items()
        if tally.timed
    }
    if not timed:
        reason = "Only trials that succeed in real time give one, and --fast is not real time."
        return tag("section", heading, _aside(f"None was measured. {reason}"))
    one_machine = len({hardware for _, hardware in timed}) == 1
    tallies = {
        label if one_machine else f"{label} on {hardware}": tally
        for (label, hardware), tally in timed.items()
    }
    rows = (
        [
            label,
            str(len(tally.timed)),
            *(seconds(tally.median_stage_s(stage)) for stage in STAGES),
            tag("strong", seconds(tally.median_cycle_s)),
            seconds(tally.median_floor_s),
            f"{ratio:.2f}" if (ratio := tally.median_cycle_over_floor) else MISSING,
        ]
        for label, tally in tallies.items()
    )
    return tag(
        "section",
        heading,
        charts.legend(_STAGE_COLOURS),
        charts.cycle_chart([_cycle_bar(*each) for each in tallies.items()], _STAGE_COLOURS),
        table(["medians", "trials", *_STAGE_NAMES, "cycle", "floor", "cycle / floor"], rows),
        _aside(
            "From the goal to its result, on the wall clock, over the successful trials that ran "
            "in real time. The bars show means, which add up. The stack's caches were emptied "
            "before each trial, but a model's shipped vocabulary stays. The floor is the "
            "time-optimal pick and place that stops at each waypoint, under the same joint "
            "limits. A motion that blends them can be shorter."
        ),
    )


def _cycle_bar(label: str, tally: Tally) -> CycleBar:
    timed = tally.timed
    stages_s = {
        name: statistics.fmean(each.timings.get(stage, 0.0) for each in timed)
        for name, stage in zip(_STAGE_NAMES, STAGES, strict=True)
    }
    cycle_s = statistics.fmean(each.cycle_s or 0.0 for each in timed)
    stages_s["other"] = max(cycle_s - sum(stages_s.values()), 0.0)
    floor_s = statistics.fmean(each.floor_s or 0.0 for each in timed)
    return CycleBar(label, stages_s, cycle_s, floor_s or None)


def _references() -> Markup:
    return tag(
        "section",
        tag("h3", "For reference only: the thesis"),
        table(["", *_THESIS_SUCCESS], [["Success with Qwen2.5-VL-3B", *_THESIS_SUCCESS.values()]]),
        _aside(
            "C. Chen, Leiden University, 2025. Inference took 10.06 s and a cycle 32.23 s on a "
            "Jetson Orin NX. At baseline a 7B model scored 96% and a cloud model 100%. These come "
            "from other scenes, models and hardware, with photographs of people and a looser "
            "judge, so they are no head-to-head result."
        ),
    )


def _runs(suite: Tally, series: _Series) -> Markup:
    rows = []
    for contender, of_contender in suite.by_contender().items():
        for hardware, tally in of_contender.by(lambda each: str(each.hardware)).items():
            fast = sum(each.pace is Pace.FAST for each in tally.records)
            rows.append(
                [
                    series[contender].label,
                    f"{contender.robot}, {contender.planner}",
                    hardware,
                    ", ".join(map(str, sorted(tally.by(lambda each: each.seed)))),
                    f"{tally.trials} ({fast} fast)" if fast else str(tally.trials),
                    str(tally.rejected_draws),
                    seconds(tally.median_startup_s),
                ]
            )
    headings = ["", "robot, planner", "hardware", "seeds", "trials", "rejected draws", "start-up"]
    return tag(
        "section",
        tag("h3", "What was run"),
        table(headings, rows, "prose"),
        _aside(
            "A draw is rejected when geometry alone makes its task impossible. Start-up is the "
            "median time from launching the simulator and the nodes until they take goals."
        ),
    )


def _rate(tally: Tally | None) -> str:
    if tally is None:
        return MISSING
    counts = tag("small", f"{tally.successes}/{tally.trials}")
    return joined(tag("strong", percent(tally.rate)), counts, tag("small", _interval(tally)))


def _interval(tally: Tally) -> str:
    low, high = tally.interval
    return f"{100 * low:.0f}\N{EN DASH}{high:.0%}"


def _count(count: int) -> Markup:
    return tag("span", str(count), class_="bad" if count else "")


def _share(count: int, trials: int) -> Markup:
    return joined(_count(count), tag("small", f"{count / trials:.1%}") if count else "")


def _person_note(suite: Tally, mark: str = "") -> str:
    return _aside(mark + PERSON_NOTE) if PERSON in suite.by_category() else ""


def _aside(text: str) -> Markup:
    return tag("p", text, class_="muted")
