"""The work of ``edge-vla policy study``."""

import argparse
import json
from collections.abc import Sequence
from typing import Any

from edge_vla_eval.bench.folder import replace_text
from edge_vla_eval.bench.summary import wilson_interval
from edge_vla_eval.studies.prompting import procedure
from edge_vla_eval.studies.prompting.material import Case, load_cases
from edge_vla_eval.studies.prompting.procedure import Journal, Row, Study
from edge_vla_eval.studies.success_detectors.trajectories import open_trajectories
from edge_vla_tools.cli.output import note, show
from edge_vla_tools.cli.stack import check_stack, stack_options

SUMMARY_FILE, JOURNAL_FILE = "study.json", "prompts.json"

# Of OpenVLA on LIBERO, with Gemini as the agent and the judge.
_PAPER = {
    procedure.ORIGINAL: 0.775,
    procedure.REWORDED: 0.406,
    procedure.WITH_EXAMPLES: 0.575,
    procedure.AFTER_EXPLORATION: 0.494,
}


def run_study(arguments: argparse.Namespace) -> None:
    cases = load_cases(arguments.suite, arguments.rewordings)
    options = stack_options(arguments)
    note(stack := check_stack(options))
    settings = {
        "stack": stack,
        "policy": arguments.policy,
        "explorations": arguments.explorations,
        "seed": arguments.seed,
        "cases": [[each.scene.name, each.task.instruction, each.reworded] for each in cases],
    }

    from edge_vla_eval.studies.success_detectors.harness import (
        PolicyBench,  # Bad input is refused before ROS loads.
    )

    rows: list[Row] = []
    with (
        open_trajectories(arguments.out) as folder,
        PolicyBench(folder, options, arguments.policy) as bench,
    ):
        journal = Journal(folder.path / JOURNAL_FILE, settings)
        journal.save()
        study = Study(
            bench=bench,
            journal=journal,
            cases=cases,
            explorations=arguments.explorations,
            seed=arguments.seed,
            policy=arguments.policy,
        )
        try:
            for row in study.rows():
                rows.append(row)
                summary = json.dumps(summarise(rows, cases), indent=1)
                replace_text(folder.path / SUMMARY_FILE, summary)
        except KeyboardInterrupt:
            note("Run the same command again to resume.")
            raise
        finally:
            if rows:
                show(as_text(summarise(rows, cases)))


def summarise(rows: Sequence[Row], cases: Sequence[Case]) -> dict[str, Any]:
    """Successes are the simulator's verdicts. The last two rows are also set against the second."""
    summary: dict[str, Any] = {"format": 1, "rows": []}
    by_name = {row.name: row.trajectories for row in rows}
    for name, tried in by_name.items():
        successes = sum(each.success for each in tried)
        figures: dict[str, Any] = {"trials": len(tried), "successes": successes}
        if name == procedure.EXPLORATION:
            right = sum(each.success == each.judged_success for each in tried)
            summary[name] = {**figures, "labelled_rightly": right}
            continue
        figures["interval"] = [round(each, 3) for each in wilson_interval(successes, len(tried))]
        if name in (procedure.WITH_EXAMPLES, procedure.AFTER_EXPLORATION):
            pairs = list(zip(by_name[procedure.REWORDED], tried, strict=True))
            figures["changed"] = sum(old.key != new.key for old, new in pairs)
            figures["mended"] = sum(new.success and not old.success for old, new in pairs)
            figures["spoiled"] = sum(old.success and not new.success for old, new in pairs)
        figures["prompts"] = [
            {"task": case.task.instruction, "prompt": each.prompt, "success": each.success}
            for case, each in zip(cases, tried, strict=True)
        ]
        summary["rows"].append({"row": name, "paper": _PAPER[name], **figures})
    return summary


def as_text(summary: dict[str, Any]) -> str:
    lines = [f"{'Instructions':24}{'Successes':17}{'95% interval':14}{'Paper':7}Against row 2"]
    for row in summary["rows"]:
        share = f"{row['successes']}/{row['trials']} ({row['successes'] / row['trials']:.0%})"
        interval = "{:.0%} to {:.0%}".format(*row["interval"])
        counts = (f"{row[key]} {key}" for key in ("changed", "mended", "spoiled") if key in row)
        line = f"{row['row']:24}{share:17}{interval:14}{row['paper']:<7.1%}{', '.join(counts)}"
        lines.append(line.rstrip())
    if explored := summary.get(procedure.EXPLORATION):
        lines.append(
            "Exploration: {successes} of {trials} tasks succeeded, and the feedback module "
            "labelled {labelled_rightly} as the simulator did.".format(**explored)
        )
    return "\n".join(lines)
