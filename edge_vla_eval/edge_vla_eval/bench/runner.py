"""Runs the benchmark trials that a run's folder does not hold yet, and records each."""

import sys
import time
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime, timedelta, timezone

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress

from edge_vla_bringup.options import StackOptions
from edge_vla_common.errors import EdgeVlaError, ErrorCode
from edge_vla_eval.bench.attempt import Attempt
from edge_vla_eval.bench.evidence import explain_failure
from edge_vla_eval.bench.identity import source_digest
from edge_vla_eval.bench.record import ReportedResult, RunSettings, Score, TrialRecord
from edge_vla_eval.bench.reference_cycle_times import ReferenceCycleTimes
from edge_vla_eval.bench.trial_log import TrialLog
from edge_vla_eval.bench.trials import Trial, values_drawn
from edge_vla_eval.harness.digests import mesh_digests
from edge_vla_eval.harness.hardware import describe_hardware
from edge_vla_eval.harness.testbed import TestbedLauncher
from edge_vla_perception.visualization.annotation import save_picture
from edge_vla_tools.output import note

_PICTURES_FOLDER = "pictures"
_FAILURES_FOLDER = "failures"


class Runner:
    """Starts the stack once, and restarts it after each crash or hang, and for another camera."""

    def __init__(
        self, log: TrialLog, settings: RunSettings, options: StackOptions, timeout_s: float
    ) -> None:
        self._log, self._settings, self._timeout_s = log, settings, timeout_s
        self._launcher = TestbedLauncher(log.folder, options)
        self._reference_times = ReferenceCycleTimes(self._launcher.robot)

    def run(self, trials: Sequence[Trial]) -> None:
        finished = {record.key: record for record in self._log.records}
        earlier_records = [finished[trial.key] for trial in trials if trial.key in finished]
        if pending := [trial for trial in trials if trial.key not in finished]:
            with self._launcher:
                _show_progress(self._run_each(pending), earlier_records, len(trials))

    def _run_each(self, trials: Sequence[Trial]) -> Iterator[TrialRecord]:
        seed, gripper = self._settings.seed, self._launcher.robot.gripper
        # Randomise the first repeat's worlds now, so that an infeasible condition fails at once.
        draws = {t.key: t.draw(seed, gripper) for t in trials if t.repeat == trials[0].repeat}
        model_answered = False
        for trial in trials:
            self._launcher.declare(trial.scene)
            draw = draws.pop(trial.key, None) or trial.draw(seed, gripper)
            attempt = Attempt(self._launcher.testbed(), trial)
            score = attempt.run(draw, self._settings, self._timeout_s)
            # End the run if the model is unavailable in the first trial, or in two in a row.
            is_model_down = attempt.result.code is ErrorCode.MODEL_UNAVAILABLE
            if is_model_down and not model_answered:
                message = f"{attempt.result.message} Then run the same command again to resume."
                raise EdgeVlaError(attempt.result.code, message)
            model_answered = not is_model_down
            self._log.add(record := self._record(attempt, score))
            yield record
            if attempt.breakdown or attempt.ends_stack:
                self._launcher.stop()

    def _record(self, attempt: Attempt, score: Score) -> TrialRecord:
        trial, testbed, result = attempt.trial, attempt.testbed, attempt.result.to_json()
        draw, scene, times = attempt.draw, attempt.draw.setup.scene, self._reference_times
        scene_name = "".join(char if char.isalnum() else "_" for char in trial.scene.name[:40])
        stem = f"{len(self._log.records) + 1}-{scene_name}-{trial.condition}"
        failure = None
        if not (score.success or attempt.fault):
            failure = explain_failure(attempt, self._log.folder, f"{_FAILURES_FOLDER}/{stem}")
        # A scene that is drawn as it is built has no layout if its set-up broke down.
        is_laid_out = bool(attempt.setup_s)
        return TrialRecord(
            **dict(self._settings),
            scene=trial.scene.name,
            task_index=trial.task_index,
            task=trial.task.instruction,
            category=trial.task.category,
            has_goals=bool(trial.task.goals),
            questions=tuple(attempt.questions),
            injected=attempt.fault.to_record() if attempt.fault else None,
            memory_mb={} if attempt.breakdown else testbed.stack.memory_mb(),
            goals_since_start=testbed.goals_sent,
            condition=trial.condition,
            method=trial.method,
            repeat=trial.repeat,
            drawn=values_drawn(trial.scene, draw.setup),
            rejected_draws=draw.rejected,
            result=ReportedResult.model_validate(result),
            verdict=score,
            timings=result["timings"],
            cycle_s=attempt.cycle_s,
            floor_s=times.duration_s(scene, trial.task)
            if is_laid_out and not attempt.fault
            else None,
            setup_s=round(attempt.setup_s, 3),
            startup_s=round(testbed.startup_s, 3),
            hardware=describe_hardware(),
            source_digest=source_digest(),
            mesh_digests=mesh_digests(scene) if is_laid_out else {},
            finished_at=datetime.now(timezone.utc).isoformat(timespec="seconds"),
            pictures={} if score.success else self._save_pictures(attempt, stem),
            groups=trial.groups,
            rejections=dict(draw.rejections),
            failure=failure,
        )

    def _save_pictures(self, attempt: Attempt, stem: str) -> dict[str, str]:
        """Save a failed trial's pictures, and return their paths within the run's folder."""
        folder, paths = self._log.folder, {}
        with folder.writing():
            (folder.path / _PICTURES_FOLDER).mkdir(exist_ok=True)
        for name, picture in attempt.pictures().items():
            paths[name] = f"{_PICTURES_FOLDER}/{stem}-{name}.jpg"
            save_picture(folder.path / paths[name], picture)
        return paths


def _show_progress(
    new_records: Iterable[TrialRecord], earlier_records: Sequence[TrialRecord], total: int
) -> None:
    """Consume ``new_records``, showing a bar on a terminal, or else a line for each trial."""
    failed = sum(not record.verdict.success for record in earlier_records)
    started_at, on_terminal = time.monotonic(), sys.stderr.isatty()
    columns = (BarColumn(), MofNCompleteColumn(), "{task.description}")
    console = Console(stderr=True, quiet=not on_terminal)
    with Progress(*columns, console=console, auto_refresh=False, disable=not on_terminal) as bar:
        task = bar.add_task("", total=total, completed=len(earlier_records))
        for count, record in enumerate(new_records, 1):
            done, failed = len(earlier_records) + count, failed + (not record.verdict.success)
            remaining_s = (time.monotonic() - started_at) / count * (total - done)
            state = f"{failed} failed, {timedelta(seconds=round(remaining_s))} left"
            bar.update(task, completed=done, description=state, refresh=True)
            if not on_terminal:
                note(f"[{done}/{total}, {state}] {_describe(record)}")
            elif not record.verdict.success:
                note(_describe(record))


def _describe(record: TrialRecord) -> str:
    line = f"{'ok' if record.verdict.success else 'FAILED'}  {record.condition}, "
    line += f"{record.method}: {' '.join(record.task.split())}"
    line += f" ({record.injected.kind})" if record.injected else ""
    line += f" [{record.failure.cause}]" if record.failure else ""
    return line + "".join(f" | {cause.message}" for cause in record.verdict.causes)
