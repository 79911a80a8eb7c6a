"""Implements ``edge-vla policy study``: runs the prompting study, and reports its table."""

import argparse
from collections.abc import Mapping, Sequence
from typing import Any

from edge_vla_eval.harness.figures import fraction, text_table, wilson_interval
from edge_vla_eval.studies.prompting import procedure
from edge_vla_eval.studies.prompting.procedure import Case, load_cases
from edge_vla_eval.studies.success_detectors.trajectories import Trajectory, open_trajectories
from edge_vla_tools.output import note, show
from edge_vla_tools.stack import check_stack, stack_options

REFERENCE_POLICY_NOTE = (
    "With the reference policy, the fall in row 2 and the recovery in rows 3 and 4 are built in "
    "and do not confirm the paper: the policy is fitted to four sentence templates, which the "
    "default suite's originals use, its rewordings avoid, and the agent learns to restore."
)

_SUMMARY_FILE = "study.json"
# The paper's success rates, for OpenVLA on LIBERO with Gemini as agent and success detector.
_PAPER_SUCCESS_RATES = {
    procedure.ORIGINAL: 0.775,
    procedure.REWORDED: 0.406,
    procedure.WITH_EXAMPLES: 0.575,
    procedure.AFTER_EXPLORATION: 0.494,
}
# How rows 3 and 4 are compared with row 2: the keys in study.json, and the words printed.
_CHANGE_LABELS = {"changed": "changed", "mended": "fixed", "spoiled": "broken"}


def run_study(arguments: argparse.Namespace) -> None:
    cases, policy = load_cases(arguments.suite, arguments.rewordings), arguments.policy
    options = stack_options(arguments)
    note(stack := check_stack(options))
    settings = {
        "stack": stack,
        "policy": policy,
        "explorations": arguments.explorations,
        "seed": arguments.seed,
        "cases": [[case.scene.name, case.task.instruction, case.reworded] for case in cases],
    }

    # This loads ROS, so it follows the input checks.
    from edge_vla_eval.studies.success_detectors.harness import PolicyBench

    rows = {}
    with open_trajectories(arguments.out) as folder, PolicyBench(folder, options, policy) as bench:
        journal = procedure.Journal(folder, settings)
        study = procedure.Study(
            bench, journal, cases, arguments.explorations, arguments.seed, policy
        )
        try:
            for name, trajectories in study.rows():
                rows[name] = trajectories
                folder.write_json(_SUMMARY_FILE, summarise(rows, cases, policy))
        finally:
            if rows:
                show(format_summary(summarise(rows, cases, policy)))


def summarise(
    rows: Mapping[str, Sequence[Trajectory]], cases: Sequence[Case], policy: str = ""
) -> dict[str, Any]:
    """Build the content of ``study.json``. Successes are the verdicts of the simulator's judge."""
    notes = [REFERENCE_POLICY_NOTE] if policy in ("", "reference") else []
    summary: dict[str, Any] = {"format": 1, "rows": [], "notes": notes}
    for name, trajectories in rows.items():
        successes = sum(each.success for each in trajectories)
        figures: dict[str, Any] = {"trials": len(trajectories), "successes": successes}
        if name == procedure.EXPLORATION:
            correct_labels = sum(each.success == each.judged_success for each in trajectories)
            summary[name] = {**figures, "labelled_rightly": correct_labels}
            continue
        figures["interval"] = [
            round(bound, 3) for bound in wilson_interval(successes, len(trajectories))
        ]
        if name in (procedure.WITH_EXAMPLES, procedure.AFTER_EXPLORATION):
            pairs = list(zip(rows[procedure.REWORDED], trajectories, strict=True))
            figures["changed"] = sum(old.key != new.key for old, new in pairs)
            figures["mended"] = sum(new.success and not old.success for old, new in pairs)
            figures["spoiled"] = sum(old.success and not new.success for old, new in pairs)
        figures["prompts"] = [
            {"task": case.task.instruction, "prompt": each.prompt, "success": each.success}
            for case, each in zip(cases, trajectories, strict=True)
        ]
        summary["rows"].append({"row": name, "paper": _PAPER_SUCCESS_RATES[name], **figures})
    return summary


def format_summary(summary: dict[str, Any]) -> str:
    rows = [
        (
            row["row"],
            fraction(row["successes"], row["trials"]),
            "{:.0%} to {:.0%}".format(*row["interval"]),
            f"{row['paper']:.1%}",
            ", ".join(f"{row[key]} {word}" for key, word in _CHANGE_LABELS.items() if key in row),
        )
        for row in summary["rows"]
    ]
    headings = ("Instructions", "Successes", "95% interval", "Paper", "Against row 2")
    lines = [text_table([headings, *rows])]
    if exploration := summary.get(procedure.EXPLORATION):
        lines.append(
            "Exploration: {successes} of {trials} tasks succeeded, and the success detector "
            "labelled {labelled_rightly} as the simulator did.".format(**exploration)
        )
    return "\n".join([*lines, *summary["notes"]])
