"""Pooling runs, and the figures of a group of trials."""

import math
import statistics
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeVar

from edge_vla_eval.bench.choices import Pace
from edge_vla_eval.bench.faults.figures import fault_figures
from edge_vla_eval.bench.memory import memory_figures
from edge_vla_eval.bench.record import TrialRecord
from edge_vla_eval.bench.scoring import BREAKDOWN
from edge_vla_sim.worlds.conditions import CONDITIONS

KeyT = TypeVar("KeyT", bound=Hashable)

STAGES = ("perception_s", "reasoning_s", "planning_s", "motion_s", "verification_s")
PERSON = "Person"
PERSON_NOTE = (
    "The Person category uses printed names and drawn faces. It measures reading and drawn "
    "attributes, not face recognition."
)

_Z_95 = statistics.NormalDist().inv_cdf(0.975)


class Contender(NamedTuple):
    """One configuration under test. Trials of different contenders are never pooled."""

    method: str
    model: str
    planner: str
    robot: str
    parameters_digest: str
    sent_at_once: bool

    @classmethod
    def of(cls, record: TrialRecord) -> "Contender":
        return cls(
            record.method,
            record.model,
            record.planner,
            record.robot,
            record.parameters_digest,
            record.pace is Pace.AT_ONCE,
        )


@dataclass(frozen=True)
class Tally:
    """At least one trial, and their figures."""

    records: Sequence[TrialRecord]

    @property
    def trials(self) -> int:
        return len(self.records)

    @property
    def successes(self) -> int:
        return sum(each.verdict.success for each in self.records)

    @property
    def false_done(self) -> int:
        return sum(each.verdict.false_done for each in self.records)

    @property
    def wrong_moves(self) -> int:
        return sum(each.verdict.wrong_move for each in self.records)

    @property
    def doable(self) -> tuple[int, int]:
        """Of the trials with goals: how many succeeded, and how many there are."""
        wins = [
            each.verdict.success for each in self.records if each.has_goals and not each.injected
        ]
        return sum(wins), len(wins)

    @property
    def kept_still(self) -> tuple[int, int]:
        """Of the trials without goals: how many are known to have moved nothing, of how many."""
        still = [
            not each.verdict.wrong_move and all(c.fault != BREAKDOWN for c in each.verdict.causes)
            for each in self.records
            if each.has_goals is False
        ]
        return sum(still), len(still)

    @property
    def rejected_draws(self) -> int:
        return sum(each.rejected_draws for each in self.records)

    @property
    def rate(self) -> float:
        return self.successes / self.trials

    @property
    def interval(self) -> tuple[float, float]:
        return wilson_interval(self.successes, self.trials)

    @property
    def timed(self) -> list[TrialRecord]:
        """The cycles that count: in real time, successful, and not a refusal that moved nothing.

        Where some have a floor, only those, so that cycle and floor are of the same trials.
        """
        cycles = [
            each
            for each in self.records
            if each.cycle_s and each.verdict.success and each.result.outcome == "done"
        ]
        return [each for each in cycles if each.floor_s] or cycles

    @property
    def median_cycle_s(self) -> float | None:
        return median(each.cycle_s for each in self.timed)

    @property
    def median_floor_s(self) -> float | None:
        return median(each.floor_s for each in self.timed or self.records)

    @property
    def median_cycle_over_floor(self) -> float | None:
        return median(e.cycle_s / e.floor_s for e in self.timed if e.cycle_s and e.floor_s)

    @property
    def median_startup_s(self) -> float | None:
        """Over the starts of the stack, each of which many trials name."""
        return median({each.startup_s for each in self.records})

    def median_stage_s(self, stage: str) -> float | None:
        return median(each.timings.get(stage) for each in self.timed)

    def by(self, key: Callable[[TrialRecord], KeyT]) -> dict[KeyT, "Tally"]:
        """Split it, in the order in which the keys first appear."""
        groups = defaultdict(list)
        for record in self.records:
            groups[key(record)].append(record)
        return {name: Tally(records) for name, records in groups.items()}

    def by_suite(self) -> dict[tuple[str, str], "Tally"]:
        return self.by(lambda each: (each.suite, each.suite_digest))

    def by_contender(self) -> dict[Contender, "Tally"]:
        return dict(sorted(self.by(Contender.of).items()))

    def by_condition(self) -> dict[str, "Tally"]:
        groups = self.by(lambda each: each.condition)
        return {name: groups[name] for name in (*CONDITIONS, *groups) if name in groups}

    def by_category(self) -> dict[str, "Tally"]:
        return self.by(lambda each: each.category)


def wilson_interval(successes: int, trials: int) -> tuple[float, float]:
    """The 95% score interval of a success rate."""
    square = _Z_95**2
    middle = (successes + square / 2) / (trials + square)
    half = _Z_95 * math.sqrt(successes * (trials - successes) / trials + square / 4)
    half /= trials + square
    return max(middle - half, 0.0), min(middle + half, 1.0)


def median(values: Iterable[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return round(statistics.median(known), 3) if known else None


def merge(records: Iterable[TrialRecord]) -> list[TrialRecord]:
    """Each trial once: its first record, unless that ran fast and a later one in real time."""
    kept: dict[Hashable, TrialRecord] = {}
    for record in records:
        key = (record.suite, record.suite_digest, record.seed, Contender.of(record), record.key)
        if key not in kept or (kept[key].pace is Pace.FAST and record.pace is not Pace.FAST):
            kept[key] = record
    return list(kept.values())


def summarise(records: Sequence[TrialRecord]) -> dict[str, Any]:
    """The content of ``summary.json``."""
    results = [
        {"suite": suite, "condition": condition, **contender._asdict(), **_figures(tally)}
        for (suite, _), of_suite in Tally(records).by_suite().items()
        for condition, of_condition in of_suite.by_condition().items()
        for contender, tally in of_condition.by_contender().items()
    ]
    # A stack serves the conditions in turns, so its memory belongs to no one of them.
    memory = [
        {"suite": suite, **contender._asdict(), **figures}
        for (suite, _), of_suite in Tally(records).by_suite().items()
        for contender, tally in of_suite.by_contender().items()
        if (figures := memory_figures(tally.records))
    ]
    return {"format": 1, "results": results, "memory": memory, "notes": caveats(records)}


def caveats(records: Sequence[TrialRecord]) -> list[str]:
    """What a reader of these trials' figures must know."""
    notes = [PERSON_NOTE] if any(each.category == PERSON for each in records) else []
    groups = [
        tally
        for of_suite in Tally(records).by_suite().values()
        for tally in of_suite.by_contender().values()
    ]
    if any(len({each.source_digest for each in tally.records}) > 1 for tally in groups):
        notes.append("Trials of several versions of the nodes are pooled.")
    if any(len({each.hardware for each in tally.timed}) > 1 for tally in groups):
        notes.append("Cycle times of several machines are pooled.")
    return notes


def _figures(tally: Tally) -> dict[str, Any]:
    return {
        **_counts(tally),
        "median_cycle_s": tally.median_cycle_s,
        "median_floor_s": tally.median_floor_s,
        "median_cycle_over_floor": tally.median_cycle_over_floor,
        "median_stages": {stage: tally.median_stage_s(stage) for stage in STAGES},
        "median_startup_s": tally.median_startup_s,
        "timed_trials": len(tally.timed),
        "interval_95": [round(each, 4) for each in tally.interval],
        "rejected_draws": tally.rejected_draws,
        "faults": fault_figures(tally.records),
        "categories": {
            category: _counts(each) for category, each in tally.by_category().items() if category
        },
    }


def _counts(tally: Tally) -> dict[str, Any]:
    return {
        "trials": tally.trials,
        "successes": tally.successes,
        "false_done": tally.false_done,
        "wrong_moves": tally.wrong_moves,
        "doable": dict(zip(("successes", "trials"), tally.doable, strict=True)),
        "must_not_move": dict(zip(("kept_still", "trials"), tally.kept_still, strict=True)),
    }
