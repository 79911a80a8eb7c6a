"""The stored format of ``speed.json``."""

import statistics
import time
from collections.abc import Callable, Iterable
from typing import Literal

from pydantic import BaseModel

from edge_vla_eval.harness.hardware import Hardware


class Duration(BaseModel):
    """Wall-clock time, and this process's CPU time. A model server's work adds only wall time."""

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


class SceneTime(BaseModel):
    """The time to process a new scene, with its numbers of entities and pixels."""

    entities: int
    pixels: int
    duration: Duration


class Scaling(BaseModel):
    """The same work on the usual scene, with ten times the entities, and at higher resolution."""

    usual: SceneTime
    crowded: SceneTime
    sharp: SceneTime


class PerceptionFigures(BaseModel):
    """Perception's time for a new scene, and for a frame in which nothing has changed."""

    new_scene: Scaling
    unchanged_scene: Duration


class Tokens(BaseModel):
    """Median counts for one instruction. A count is None if the engine does not report it."""

    requests: int
    image: int
    prompt: int | None
    reply: int | None


class ReasoningFigures(BaseModel):
    """The reasoner's times. Of the ``instructions`` on a seen scene, ``correct`` were right."""

    load_s: float
    new_scene: Scaling
    seen_scene: Duration
    instructions: int
    correct: int
    tokens: Tokens | None = None


class BaselineFigures(BaseModel):
    """The time that plain ``transformers`` takes for a scene's crops and one instruction."""

    duration: Duration
    device: str
    threads: int
    our_precision: str


class NodeFigures(BaseModel):
    """The load of one node, including its process reaper and its child processes."""

    idle_cpu_percent: float
    peak_memory_mb: float


class StackFigures(BaseModel):
    """The nodes, run with Gazebo. ``goal_outcome`` is of a goal run before RAM was measured."""

    startup_s: float
    observe_s: float
    goal_outcome: str
    nodes: dict[str, NodeFigures]


class SpeedReport(BaseModel):
    """One run of ``edge-vla speed``. ``skipped`` gives the reason for each part that is None."""

    format: Literal[1] = 1
    model: str
    hardware: Hardware
    perception: PerceptionFigures | None = None
    reasoning: ReasoningFigures | None = None
    baseline: BaselineFigures | None = None
    stack: StackFigures | None = None
    skipped: dict[str, str] = {}
