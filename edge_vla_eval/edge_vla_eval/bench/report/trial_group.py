"""Groups benchmark trials, and computes each group's counts, rates and times."""

import statistics
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from operator import attrgetter
from typing import Any, NamedTuple

from edge_vla_eval.bench.record import TrialRecord
from edge_vla_eval.bench.scoring import BREAKDOWN
from edge_vla_eval.harness.figures import group_by, median, wilson_interval
from edge_vla_eval.options import Pace
from edge_vla_sim.worlds.conditions import CONDITIONS

STAGES = ("perception_s", "reasoning_s", "planning_s", "motion_s", "verification_s")


class Configuration(NamedTuple):
    """What is under test. Trials of different configurations are never pooled."""

    method: str
    model: str
    planner: str
    robot: str
    parameters_digest: str
    sent_at_once: bool

    @classmethod
    def of(cls, record: TrialRecord) -> "Configuration":
        setup = record.method, record.model, record.planner, record.robot
        return cls(*setup, record.parameters_digest, record.pace is Pace.AT_ONCE)


@dataclass(frozen=True)
class TrialGroup:
    """A set of trials, and their statistics. Rates need at least one trial."""

    records: Sequence[TrialRecord]

    @property
    def trials(self) -> int:
        return len(self.records)

    @property
    def successes(self) -> int:
        return self.total("verdict.success")

    @property
    def rate(self) -> float:
        return self.successes / self.trials

    @property
    def interval(self) -> tuple[float, float]:
        return wilson_interval(self.successes, self.trials)

    @property
    def false_done(self) -> int:
        return self.total("verdict.false_done")

    @property
    def wrong_moves(self) -> int:
        return self.total("verdict.wrong_move")

    @property
    def doable(self) -> tuple[int, int]:
        """Successes and trials, among the tasks that have goals and no injected fault."""
        group = self.where(lambda each: each.has_goals and not each.injected)
        return group.successes, group.trials

    @property
    def kept_still(self) -> tuple[int, int]:
        """Trials in which nothing moved, and all trials, among the tasks that must be declined."""
        stayed_still = [
            not each.verdict.wrong_move and all(c.fault != BREAKDOWN for c in each.verdict.causes)
            for each in self.records
            if each.has_goals is False
        ]
        return sum(stayed_still), len(stayed_still)

    @property
    def failure_causes(self) -> dict[str, int]:
        """How many trials failed at each stage of the stack, most first."""
        causes = Counter(each.failure.cause for each in self.records if each.failure)
        return dict(causes.most_common())

    @property
    def rejections(self) -> dict[str, int]:
        """How many draws were rejected for each reason, most first."""
        return dict(
            sum((Counter(each.rejections) for each in self.records), Counter()).most_common()
        )

    @property
    def timed(self) -> list[TrialRecord]:
        """The trials whose cycle times count: successful, reported done and run in real time.

        If any have a reference cycle time, keep only those, so both times cover the same trials.
        """
        timed_trials = [
            each
            for each in self.records
            if each.cycle_s and each.verdict.success and each.result.outcome == "done"
        ]
        return [each for each in timed_trials if each.floor_s] or timed_trials

    @property
    def median_cycle_s(self) -> float | None:
        return median(each.cycle_s for each in self.timed)

    @property
    def median_reference_s(self) -> float | None:
        return median(each.floor_s for each in self.timed or self.records)

    @property
    def median_cycle_over_reference(self) -> float | None:
        return median(
            each.cycle_s / each.floor_s for each in self.timed if each.cycle_s and each.floor_s
        )

    @property
    def median_startup_s(self) -> float | None:
        """The median over starts of the stack. All trials of one start store the same value."""
        return median({each.startup_s for each in self.records})

    @property
    def median_stages_s(self) -> dict[str, float | None]:
        return {stage: median(each.timings.get(stage) for each in self.timed) for stage in STAGES}

    @property
    def mean_times_s(self) -> dict[str, float]:
        """Means over the timed trials: each stage, ``cycle_s`` and ``floor_s``."""
        rows = [
            {**each.timings, "cycle_s": each.cycle_s, "floor_s": each.floor_s}
            for each in self.timed
        ]
        keys = (*STAGES, "cycle_s", "floor_s")
        return {key: statistics.fmean(row.get(key) or 0.0 for row in rows) for key in keys}

    def total(self, field: str) -> int:
        """Sum a field of the records, given by its dotted name."""
        return sum(map(attrgetter(field), self.records))

    def where(self, condition: Callable[[TrialRecord], object]) -> "TrialGroup":
        return TrialGroup(list(filter(condition, self.records)))

    def by(self, *fields: str) -> dict[Any, "TrialGroup"]:
        """Split the group by fields of the records, in order of first appearance."""
        groups = group_by(self.records, attrgetter(*fields))
        return {key: TrialGroup(records) for key, records in groups.items()}

    def by_group(self) -> dict[str, "TrialGroup"]:
        """The parts that a suite names, such as its layouts and cameras. They overlap."""
        names = sorted({name for each in self.records for name in each.groups})
        return {name: TrialGroup([r for r in self.records if name in r.groups]) for name in names}

    def by_suite(self) -> dict[tuple[str, str], "TrialGroup"]:
        return self.by("suite", "suite_digest")

    def by_condition(self) -> dict[str, "TrialGroup"]:
        groups = self.by("condition")
        return {name: groups[name] for name in (*CONDITIONS, *groups) if name in groups}

    def by_configuration(self) -> dict[Configuration, "TrialGroup"]:
        groups = group_by(self.records, Configuration.of)
        return {key: TrialGroup(groups[key]) for key in sorted(groups)}


def configuration_labels(records: Sequence[TrialRecord]) -> dict[Configuration, str]:
    """Label each configuration with its method, its model, and any other field that differs."""
    configurations = sorted(set(map(Configuration.of, records)))

    def label(config: Configuration) -> str:
        parts = [config.method, config.model]
        if any(other.planner != config.planner for other in configurations):
            parts.append(config.planner)
        if any(other.robot != config.robot for other in configurations):
            parts.append(config.robot)
        # The first four fields are the method, model, planner and robot.
        digests = {other.parameters_digest for other in configurations if other[:4] == config[:4]}
        if len(digests) > 1:
            parts.append(f"parameters {config.parameters_digest[:6]}")
        return ", ".join([*parts, "sent at once"] if config.sent_at_once else parts)

    return {each: label(each) for each in configurations}
