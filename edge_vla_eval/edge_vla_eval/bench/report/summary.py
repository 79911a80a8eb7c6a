"""Builds the content of a benchmark's ``summary.json``. docs/benchmarks.md describes each field."""

from collections.abc import Iterator, Sequence
from operator import attrgetter
from typing import Any

from edge_vla_common.errors import ErrorCode
from edge_vla_eval.bench.record import TrialRecord
from edge_vla_eval.bench.report.trial_group import Configuration, TrialGroup
from edge_vla_eval.harness.figures import median
from edge_vla_eval.options import SINGLE_SHOT

PERSON = "Person"
PERSON_NOTE = (
    "The Person category uses printed names and drawn faces. It measures reading and drawn "
    "attributes, not face recognition."
)
SINGLE_SHOT_NOTE = (
    "single-shot is an open-loop baseline. It gets the object's centre, size and yaw from one "
    "observation, but trusts the nominal camera pose, avoids no obstacles and never retries."
)

_MEMORY_CHECKPOINTS = (30, 300)  # RAM is compared after this many goals, to reveal a leak.
_EXPECTED_CODE = attrgetter("injected.expected_code")


def summarise(records: Sequence[TrialRecord]) -> dict[str, Any]:
    results = [
        {"suite": suite, "condition": condition, **configuration._asdict(), **_group_figures(group)}
        for (suite, _), suite_group in TrialGroup(records).by_suite().items()
        for condition, condition_group in suite_group.by_condition().items()
        for configuration, group in condition_group.by_configuration().items()
    ]
    # One stack serves all conditions in turn, so its RAM is not split by condition.
    memory = [
        {"suite": suite, **configuration._asdict(), **figures}
        for suite, configuration, group in by_suite_and_configuration(records)
        if (figures := memory_figures(group))
    ]
    return {"format": 1, "results": results, "memory": memory, "notes": caveats(records)}


def by_suite_and_configuration(
    records: Sequence[TrialRecord],
) -> Iterator[tuple[str, Configuration, TrialGroup]]:
    for (suite, _), suite_group in TrialGroup(records).by_suite().items():
        for configuration, group in suite_group.by_configuration().items():
            yield suite, configuration, group


def caveats(records: Sequence[TrialRecord]) -> list[str]:
    """Notes that must accompany the figures of these trials."""
    notes = [PERSON_NOTE] if any(each.category == PERSON for each in records) else []
    if any(each.method == SINGLE_SHOT for each in records):
        notes.append(SINGLE_SHOT_NOTE)
    groups = [group for _, _, group in by_suite_and_configuration(records)]
    if any(len(group.by("source_digest")) > 1 for group in groups):
        notes.append("Trials of several versions of the nodes are pooled.")
    if any(len({each.hardware for each in group.timed}) > 1 for group in groups):
        notes.append("Cycle times of several machines are pooled.")
    return notes


def memory_figures(group: TrialGroup) -> dict[str, Any] | None:
    """The nodes' peak RAM, and its growth in the stack that served the most goals."""
    measured = group.where(lambda each: each.memory_mb)
    if not measured.records:
        return None
    latest_record = max(measured.records, key=lambda each: each.goals_since_start)
    # An equal start-up time identifies the trials that ran on the same start of the stack.
    same_stack_records = measured.by("startup_s", "hardware")[
        latest_record.startup_s, latest_record.hardware
    ].records
    in_order = sorted(same_stack_records, key=lambda each: each.goals_since_start)
    checkpoints = {
        goals: next((each.memory_mb for each in in_order if each.goals_since_start >= goals), None)
        for goals in _MEMORY_CHECKPOINTS
    }
    early_mb, late_mb = checkpoints.values()
    growth = None
    if early_mb and late_mb:
        growth = {
            node: round(late_mb[node] / mb - 1, 4)
            for node, mb in early_mb.items()
            if node in late_mb
        }
    peak = max((each.memory_mb for each in measured.records), key=lambda mb: sum(mb.values()))
    return {
        "peak_total_mb": round(sum(peak.values()), 1),
        "at_peak_mb": peak,
        "most_goals": latest_record.goals_since_start,
        **{f"after_{goals}_goals_mb": nodes for goals, nodes in checkpoints.items()},
        "growth": growth,
    }


def fault_figures(group: TrialGroup) -> dict[str, Any] | None:
    fault_trials = group.where(lambda each: each.injected)
    if not fault_trials.trials:
        return None
    recoverable = fault_trials.where(lambda each: _EXPECTED_CODE(each) == ErrorCode.OK.name)
    others = fault_trials.where(lambda each: _EXPECTED_CODE(each) != ErrorCode.OK.name)
    return {
        "recoverable": _fault_counts(recoverable),
        "others": _fault_counts(others),
        "requested_halts": _halt_figures(fault_trials, only_requested=True),
        "kinds": {
            kind: {
                "expected_code": _EXPECTED_CODE(kind_group.records[0]),
                **_fault_counts(kind_group),
                "halts": _halt_figures(kind_group),
            }
            for part in (recoverable, others)
            for kind, kind_group in sorted(part.by("injected.kind").items())
        },
    }


def _fault_counts(group: TrialGroup) -> dict[str, int]:
    return {
        "trials": group.trials,
        "successes": group.successes,
        "false_done": group.false_done,
        "hangs": group.total("injected.hang"),
        "not_fired": group.trials - group.total("injected.fired"),
    }


def _halt_figures(group: TrialGroup, only_requested: bool = False) -> dict[str, Any] | None:
    halts = [each.injected.halt for each in group.records if each.injected and each.injected.halt]
    halts = [halt for halt in halts if halt.requested or not only_requested]
    if not halts:
        return None
    stops_s = [halt.stop_s for halt in halts if halt.stop_s is not None]
    return {
        "trials": len(halts),
        "stood": len(stops_s),
        "median_stop_s": median(stops_s),
        "max_stop_s": max(stops_s, default=None),
        "min_speed_rad_s": min(halt.speed_rad_s for halt in halts),
        "max_speed_rad_s": max(halt.speed_rad_s for halt in halts),
        "held": sum(halt.held for halt in halts),
        "resumed": sum(halt.resumed for halt in halts),
    }


def _group_figures(group: TrialGroup) -> dict[str, Any]:
    return {
        **_counts(group),
        "median_cycle_s": group.median_cycle_s,
        "median_floor_s": group.median_reference_s,
        "median_cycle_over_floor": group.median_cycle_over_reference,
        "median_stages": group.median_stages_s,
        "median_startup_s": group.median_startup_s,
        "timed_trials": len(group.timed),
        "interval_95": [round(bound, 4) for bound in group.interval],
        "rejected_draws": group.total("rejected_draws"),
        "faults": fault_figures(group),
        "categories": {name: _counts(each) for name, each in group.by("category").items() if name},
        "groups": {name: _counts(each) for name, each in group.by_group().items()},
        "rejections": group.rejections,
    }


def _counts(group: TrialGroup) -> dict[str, Any]:
    return {
        "trials": group.trials,
        "successes": group.successes,
        "false_done": group.false_done,
        "wrong_moves": group.wrong_moves,
        "doable": dict(zip(("successes", "trials"), group.doable, strict=True)),
        "must_not_move": dict(zip(("kept_still", "trials"), group.kept_still, strict=True)),
        "failure_causes": group.failure_causes,
    }
