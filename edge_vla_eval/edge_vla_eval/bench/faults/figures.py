"""The figures of trials with injected faults."""

import statistics
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from edge_vla_common.errors import ErrorCode
from edge_vla_eval.bench.record import Halted, Injected, TrialRecord

_Trial = tuple[TrialRecord, Injected]


def fault_figures(records: Sequence[TrialRecord]) -> dict[str, Any] | None:
    """None if no trial had a fault. docs/benchmarks.md describes each field."""
    trials = [(each, each.injected) for each in records if each.injected]
    if not trials:
        return None
    kinds = defaultdict(list)
    for trial in sorted(trials, key=lambda each: (not _is_recoverable(each), each[1].kind)):
        kinds[trial[1].kind].append(trial)
    return {
        "recoverable": _counts([each for each in trials if _is_recoverable(each)]),
        "others": _counts([each for each in trials if not _is_recoverable(each)]),
        "requested_halts": _halts([e.halt for _, e in trials if e.halt and e.halt.requested]),
        "kinds": {
            kind: {
                "expected_code": own[0][1].expected_code,
                **_counts(own),
                "halts": _halts([each.halt for _, each in own if each.halt]),
            }
            for kind, own in kinds.items()
        },
    }


def _is_recoverable(trial: _Trial) -> bool:
    return trial[1].expected_code == ErrorCode.OK.name


def _counts(trials: Sequence[_Trial]) -> dict[str, int]:
    return {
        "trials": len(trials),
        "successes": sum(record.verdict.success for record, _ in trials),
        "false_done": sum(record.verdict.false_done for record, _ in trials),
        "hangs": sum(each.hang for _, each in trials),
        "not_fired": sum(not each.fired for _, each in trials),
    }


def _halts(halts: Sequence[Halted]) -> dict[str, Any] | None:
    if not halts:
        return None
    stops_s = [each.stop_s for each in halts if each.stop_s is not None]
    speeds = [each.speed_rad_s for each in halts]
    return {
        "trials": len(halts),
        "stood": len(stops_s),
        "median_stop_s": round(statistics.median(stops_s), 3) if stops_s else None,
        "max_stop_s": max(stops_s, default=None),
        "min_speed_rad_s": min(speeds),
        "max_speed_rad_s": max(speeds),
        "held": sum(each.held for each in halts),
        "resumed": sum(each.resumed for each in halts),
    }
