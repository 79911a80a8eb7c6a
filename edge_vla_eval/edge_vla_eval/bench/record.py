"""The stored formats: a run's settings, and one line of ``trials.jsonl``."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from edge_vla_eval.bench.choices import Pace


class _Stored(BaseModel):
    """Unknown keys are ignored, so that a later release may add some."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False, protected_namespaces=())


class Settings(_Stored):
    """What all the trials in one folder share. Digests are of contents, never of paths."""

    format: Literal[1] = 1
    suite: str
    suite_digest: str
    seed: int
    model: str
    planner: str
    robot: str
    parameters_digest: str
    pace: Pace


class Hardware(_Stored):
    """The machine that ran the simulator and the stack."""

    cpu: str
    cores: int
    memory_gb: float
    gpu: str | None = None

    def __str__(self) -> str:
        parts = (self.cpu, f"{self.cores} cores", f"{self.memory_gb:g} GB", self.gpu)
        return ", ".join(part for part in parts if part)


class Reported(_Stored):
    """What the method said of its own work, as ``do --json`` prints it."""

    outcome: str
    code: str
    message: str
    steps: tuple[dict[str, Any], ...] = ()
    retries: int = 0
    goal_id: str = ""


class Cause(_Stored):
    """One reason for a failure."""

    fault: str
    message: str


class Judged(_Stored):
    """What really happened."""

    success: bool
    false_done: bool
    wrong_move: bool
    causes: tuple[Cause, ...] = ()


class Halted(_Stored):
    """How the arm came to a stand. ``stop_s`` is simulated, and None if it never did."""

    requested: bool
    speed_rad_s: float
    stop_s: float | None
    held: bool
    resumed: bool


class Injected(_Stored):
    """The fault that a trial was to suffer."""

    kind: str
    expected_code: str
    fired: bool
    drawn: dict[str, Any]
    hang: bool
    halt: Halted | None = None


class TrialRecord(Settings):
    """One trial. docs/benchmarks.md describes each field."""

    scene: str
    task_index: int
    task: str
    category: str
    condition: str
    method: str
    repeat: int
    drawn: dict[str, Any]
    rejected_draws: int
    result: Reported
    verdict: Judged
    timings: dict[str, float]
    cycle_s: float | None = Field(gt=0)
    floor_s: float | None = Field(gt=0)
    setup_s: float
    startup_s: float
    hardware: Hardware
    source_digest: str = ""
    finished_at: str
    pictures: dict[str, str] = {}
    has_goals: bool | None = None
    questions: tuple[str, ...] = ()
    memory_mb: dict[str, Annotated[float, Field(gt=0)]] = {}
    goals_since_start: int = 0
    injected: Injected | None = None

    @property
    def key(self) -> "TrialKey":
        return self.scene, self.task_index, self.condition, self.method, self.repeat


TrialKey = tuple[str, int, str, str, int]
"""What tells apart the trials of one folder."""
