"""How contenders and figures are written."""

from collections.abc import Sequence

from edge_vla_eval.bench.record import TrialRecord
from edge_vla_eval.bench.summary import Contender

MISSING = "-"


def contender_labels(records: Sequence[TrialRecord]) -> dict[Contender, str]:
    """Method and model, and whatever else tells the contenders apart, in the order to show."""
    contenders = sorted(set(map(Contender.of, records)))

    def label(one: Contender) -> str:
        parts = [one.method, one.model]
        parts += [one.planner] * any(each.planner != one.planner for each in contenders)
        parts += [one.robot] * any(each.robot != one.robot for each in contenders)
        twins = [each for each in contenders if each[:4] == one[:4]]
        if any(each.parameters_digest != one.parameters_digest for each in twins):
            parts.append(f"parameters {one.parameters_digest[:6]}")
        return ", ".join(parts + ["sent at once"] * one.sent_at_once)

    return {each: label(each) for each in contenders}


def seconds(value: float | None) -> str:
    return MISSING if value is None else f"{value:.2f} s"


def percent(rate: float) -> str:
    """Rounding never turns a failure into 100%, nor a success into 0%."""
    whole = round(100 * rate)
    return f"{min(max(whole, 1), 99) if 0 < rate < 1 else whole}%"


def fraction(counts: tuple[int, int]) -> str:
    part, whole = counts
    return f"{part}/{whole} ({percent(part / whole)})" if whole else MISSING
