"""The stored format, ``speed.json``. A part that is null is explained in ``skipped``."""

import statistics
import time
from collections.abc import Callable, Iterable
from typing import Literal

from pydantic import BaseModel

from edge_vla_eval.bench.record import Hardware


class Duration(BaseModel):
    """Seconds on the clock, and of this process on all cores. A server's work is in the first."""

    wall_s: float
    cpu_s: float

    @classmethod
    def of(cls, work: Callable[[], object]) -> "Duration":
        wall_s, cpu_s = time.perf_counter(), time.process_time()
        work()
        return cls(wall_s=time.perf_counter() - wall_s, cpu_s=time.process_time() - cpu_s)

    @classmethod
    def median(cls, durations: Iterable["Duration"]) -> "Duration":
        walls_s, cpus_s = zip(*((each.wall_s, each.cpu_s) for each in durations), strict=True)
        return cls(wall_s=statistics.median(walls_s), cpu_s=statistics.median(cpus_s))


class TableTime(BaseModel):
    """The time for a table that has not been seen before. ``entities`` is how many were found."""

    entities: int
    pixels: int
    duration: Duration


class Scaling(BaseModel):
    """The same work on the usual table and on two larger ones."""

    usual: TableTime
    crowded: TableTime
    sharp: TableTime


class PerceptionFigures(BaseModel):
    """Full passes, and the answer when nothing has changed."""

    new_scene: Scaling
    unchanged_scene: Duration


class Tokens(BaseModel):
    """Medians for one instruction. A count is null if the engine does not tell it."""

    requests: int
    image: int
    prompt: int | None
    reply: int | None


class ReasoningFigures(BaseModel):
    """``correct`` counts, of the ``instructions`` timed on the seen scene, the right plans."""

    load_s: float
    new_scene: Scaling
    seen_scene: Duration
    instructions: int
    correct: int
    tokens: Tokens | None = None


class BaselineFigures(BaseModel):
    """Plain transformers on the seen scene's crops and one instruction's phrases."""

    duration: Duration
    device: str
    threads: int
    our_precision: str


class NodeFigures(BaseModel):
    """One node, with its guardian and its child processes."""

    idle_cpu_percent: float
    peak_memory_mb: float


class StackFigures(BaseModel):
    """Our nodes beside Gazebo. ``goal_outcome`` is of the goal that ran before memory was read."""

    startup_s: float
    observe_s: float
    goal_outcome: str
    nodes: dict[str, NodeFigures]


class SpeedReport(BaseModel):
    """One run."""

    format: Literal[1] = 1
    model: str
    hardware: Hardware
    perception: PerceptionFigures | None = None
    reasoning: ReasoningFigures | None = None
    baseline: BaselineFigures | None = None
    stack: StackFigures | None = None
    skipped: dict[str, str] = {}
