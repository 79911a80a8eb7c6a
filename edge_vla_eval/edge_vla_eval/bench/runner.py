"""Running the trials that a folder still lacks."""

import itertools
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime, timezone
from pathlib import Path

from edge_vla_bringup.options import StackOptions
from edge_vla_common.errors import EdgeVlaError, ErrorCode
from edge_vla_common.types.scene import Picture
from edge_vla_description.profile import RobotProfile
from edge_vla_eval.bench.faults.scoring import score_fault
from edge_vla_eval.bench.folder import PICTURES_FOLDER, RunFolder, writing
from edge_vla_eval.bench.identity import describe_hardware, source_digest
from edge_vla_eval.bench.progress import RunProgress
from edge_vla_eval.bench.record import Reported, Settings, TrialKey, TrialRecord
from edge_vla_eval.bench.reference_cycles import Floors
from edge_vla_eval.bench.scoring import score
from edge_vla_eval.bench.testbed import Testbed, start_testbed
from edge_vla_eval.bench.trials import Trial, values_drawn
from edge_vla_perception.visualization.annotation import save_picture
from edge_vla_sim.worlds.conditions import Draw


@dataclass(kw_only=True)
class Runner:
    """Starts the stack once, and again after each breakdown."""

    folder: RunFolder
    settings: Settings
    options: StackOptions
    robot: RobotProfile
    timeout_s: float
    _drawn_ahead: dict[TrialKey, Draw] = field(default_factory=dict)
    _model_answers: bool = False

    def run(self, trials: Sequence[Trial]) -> None:
        finished = {record.key: record for record in self.folder.records}
        pending = deque(trial for trial in trials if trial.key not in finished)
        if not pending:
            return
        # A scene that has no room for a condition is refused now, and not an hour into the run.
        self._drawn_ahead = {
            trial.key: self._draw(trial) for trial in pending if trial.repeat == pending[0].repeat
        }
        floors = Floors(self.robot)
        earlier = [finished[trial.key] for trial in trials if trial.key in finished]
        with RunProgress(len(trials), earlier) as progress:
            while pending:
                log_dir = self._new_log_dir()
                progress.tell(f"Starting the stack for {len(pending)} trials. Logs: {log_dir}")
                with start_testbed(self.options, self.robot, log_dir) as testbed:
                    is_sound = True
                    while pending and is_sound:
                        record, is_sound = self._run_trial(pending.popleft(), testbed, floors)
                        self.folder.add(record)
                        progress.add(record)

    def _run_trial(
        self, trial: Trial, testbed: Testbed, floors: Floors
    ) -> tuple[TrialRecord, bool]:
        """Its record, and whether the testbed can go on."""
        draw = self._drawn_ahead.pop(trial.key, None) or self._draw(trial)
        attempt = testbed.attempt(trial, draw.setup, self.settings, self.timeout_s)
        self._check_model(attempt.result.code, attempt.result.message)
        if after := attempt.aftermath:
            verdict = score_fault(after, attempt.result, attempt.breakdown)
        else:
            verdict = score(
                trial.task, attempt.result, attempt.verdict, attempt.breakdown, attempt.guessed
            )
        result = attempt.result.to_json()
        record = TrialRecord(
            **dict(self.settings),
            scene=trial.scene.name,
            task_index=trial.task_index,
            task=trial.task.instruction,
            category=trial.task.category,
            has_goals=bool(trial.task.goals),
            questions=tuple(attempt.questions),
            injected=after.to_record() if after else None,
            memory_mb={} if attempt.breakdown else testbed.stack.memory_mb(),
            goals_since_start=testbed.goals_sent,
            condition=trial.condition,
            method=trial.method,
            repeat=trial.repeat,
            drawn=values_drawn(trial.scene, draw.setup),
            rejected_draws=draw.rejected,
            result=Reported.model_validate(result),
            verdict=verdict,
            timings=result["timings"],
            cycle_s=attempt.cycle_s and round(attempt.cycle_s, 4),
            floor_s=None if after else floors.floor_s(draw.setup.scene, trial.task),
            setup_s=round(attempt.setup_s, 3),
            startup_s=round(testbed.startup_s, 3),
            hardware=describe_hardware(),
            source_digest=source_digest(),
            finished_at=datetime.now(timezone.utc).isoformat(timespec="seconds"),
            pictures={} if verdict.success else self._save(trial, testbed.pictures(attempt)),
        )
        return record, not attempt.breakdown

    def _draw(self, trial: Trial) -> Draw:
        return trial.draw(self.settings.seed, self.robot.gripper)

    def _check_model(self, code: ErrorCode, message: str) -> None:
        """A server that dies fails one trial. One that is not there would fail them all."""
        answered, self._model_answers = self._model_answers, code is not ErrorCode.MODEL_UNAVAILABLE
        if not (answered or self._model_answers):
            raise EdgeVlaError(code, f"{message} Then run the same command again to resume.")

    def _save(self, trial: Trial, pictures: dict[str, Picture]) -> dict[str, str]:
        scene = "".join(each if each.isalnum() else "_" for each in trial.scene.name[:40])
        stem = "-".join(map(str, (len(self.folder.records) + 1, scene, trial.condition)))
        paths = {name: f"{PICTURES_FOLDER}/{stem}-{name}.jpg" for name in pictures}
        with writing(self.folder.path):
            (self.folder.path / PICTURES_FOLDER).mkdir(exist_ok=True)
        for name, picture in pictures.items():
            save_picture(self.folder.path / paths[name], picture)
        return paths

    def _new_log_dir(self) -> Path:
        """One for each start, so that the logs of a crash outlive the restart."""
        paths = (self.folder.path / "logs" / str(number) for number in itertools.count(1))
        return next(path for path in paths if not path.exists())
