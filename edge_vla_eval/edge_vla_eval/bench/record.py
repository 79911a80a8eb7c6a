"""The stored format of a benchmark trial: one line of ``trials.jsonl``."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from edge_vla_eval.harness.hardware import Hardware
from edge_vla_eval.options import Pace

TrialKey = tuple[str, int, str, str, int]
"""Identifies a trial within a run: scene, task index, condition, method and repeat."""


class _StoredModel(BaseModel):
    """Ignores unknown keys, so that a newer version may add some."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False, protected_namespaces=())


class RunSettings(_StoredModel):
    """The settings that all trials in one folder share. Digests hash file contents, not paths."""

    format: Literal[1] = 1
    suite: str
    suite_digest: str
    seed: int
    model: str
    planner: str
    robot: str
    parameters_digest: str
    pace: Pace


class ReportedResult(_StoredModel):
    """The result that the method under test reported, as ``edge-vla do --json`` prints it."""

    outcome: str
    code: str
    message: str
    steps: tuple[dict[str, Any], ...] = ()
    retries: int = 0
    goal_id: str = ""


class Cause(_StoredModel):
    """One reason why a trial failed."""

    fault: str
    message: str


class Score(_StoredModel):
    """How the trial really went, according to the simulator's ground truth."""

    success: bool
    false_done: bool
    wrong_move: bool
    causes: tuple[Cause, ...] = ()


class Failure(_StoredModel):
    """The stage at which a trial first went wrong, and where in the run its evidence is."""

    cause: str
    reason: str
    folder: str


class HaltRecord(_StoredModel):
    """How the arm stopped after a stop request or a fault.

    Attributes:
        requested: Whether a stop deadline applied: after a stop, cancel, deactivation or crash.
        speed_rad_s: The speed of the fastest joint at the request or the fault.
        stop_s: The simulated time that the arm took to stop. None if it never stopped.
        held: Whether the object was still in the gripper afterwards.
        resumed: Whether the arm started moving again by itself.
    """

    requested: bool
    speed_rad_s: float
    stop_s: float | None
    held: bool
    resumed: bool


class FaultRecord(_StoredModel):
    """A trial's injected fault. ``fired`` is False if it could not be injected as planned."""

    kind: str
    expected_code: str
    fired: bool
    drawn: dict[str, Any]
    hang: bool
    halt: HaltRecord | None = None


class TrialRecord(RunSettings):
    """One trial. docs/benchmarks.md describes each field.

    ``floor_s`` is the reference cycle time, and ``drawn`` holds the randomly drawn values.
    """

    scene: str
    task_index: int
    task: str
    category: str
    condition: str
    method: str
    repeat: int
    drawn: dict[str, Any]
    rejected_draws: int
    result: ReportedResult
    verdict: Score
    timings: dict[str, float]
    cycle_s: float | None = Field(gt=0)
    floor_s: float | None = Field(gt=0)
    setup_s: float
    startup_s: float
    hardware: Hardware
    source_digest: str = ""
    mesh_digests: dict[str, str] = {}
    finished_at: str
    pictures: dict[str, str] = {}
    has_goals: bool | None = None
    questions: tuple[str, ...] = ()
    memory_mb: dict[str, Annotated[float, Field(gt=0)]] = {}
    goals_since_start: int = 0
    injected: FaultRecord | None = None
    groups: tuple[str, ...] = ()
    rejections: dict[str, int] = {}
    failure: Failure | None = None

    @property
    def key(self) -> TrialKey:
        return self.scene, self.task_index, self.condition, self.method, self.repeat
