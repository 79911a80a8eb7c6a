"""The figures of the nodes' memory."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from edge_vla_eval.bench.record import TrialRecord

EARLY_GOALS, LATE_GOALS = 30, 300


def memory_figures(records: Sequence[TrialRecord]) -> dict[str, Any] | None:
    """The peak over all trials, and the course of the stack that served the most goals."""
    starts = defaultdict(list)
    for each in records:
        if each.memory_mb:
            starts[each.startup_s, each.hardware].append(each)
    if not starts:
        return None
    longest = max(starts.values(), key=lambda run: max(each.goals_since_start for each in run))
    longest.sort(key=lambda each: each.goals_since_start)
    early, late = (
        next((each.memory_mb for each in longest if each.goals_since_start >= goals), None)
        for goals in (EARLY_GOALS, LATE_GOALS)
    )
    peak = max((each.memory_mb for each in records), key=lambda nodes: sum(nodes.values()))
    growth = None
    if early and late:
        growth = {node: round(late[node] / mb - 1, 4) for node, mb in early.items() if node in late}
    return {
        "peak_total_mb": round(sum(peak.values()), 1),
        "at_peak_mb": peak,
        "most_goals": longest[-1].goals_since_start,
        f"after_{EARLY_GOALS}_goals_mb": early,
        f"after_{LATE_GOALS}_goals_mb": late,
        "growth": growth,
    }
