"""The figures of ``edge-vla speed``: their format in ``speed.json``, and their printed table."""

import statistics
import time
from collections.abc import Callable, Iterable, Iterator
from typing import Literal

from pydantic import BaseModel

from edge_vla_eval.harness.figures import text_table
from edge_vla_eval.harness.hardware import Hardware

_Row = tuple[str, str]
_UNREPORTED = "not reported by this engine"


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
    """The reasoner's times. ``correct`` counts the ``instructions`` that got the right plan."""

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
    """The load of one node, including the process that supervises it and its child processes."""

    idle_cpu_percent: float
    peak_memory_mb: float


class StackFigures(BaseModel):
    """The nodes' load with Gazebo. One goal runs before RAM is read, and gives ``goal_outcome``."""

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


def format_report(report: SpeedReport) -> str:
    rows = [("Machine", str(report.hardware)), ("Model", report.model)]
    if perception := report.perception:
        rows += _scaling_rows("Perception", perception.new_scene)
        rows.append(("Perception, unchanged scene", _seconds(perception.unchanged_scene)))
    if report.reasoning:
        rows += _reasoning_rows(report.reasoning, report.baseline)
    if report.stack:
        rows += _stack_rows(report.stack)
    rows += [(f"Skipped: {part}", reason) for part, reason in report.skipped.items()]
    return text_table(rows)


def _seconds(duration: Duration) -> str:
    return f"{duration.wall_s:.3f} s (CPU {duration.cpu_s:.3f} s)"


def _ratio(one: Duration, other: Duration) -> str:
    cpu_ratio = f" (CPU {one.cpu_s / other.cpu_s:.1f})" if other.cpu_s else ""
    return f"{one.wall_s / other.wall_s:.1f} times as long{cpu_ratio}"


def _scaling_rows(component: str, scaling: Scaling) -> Iterator[_Row]:
    usual, crowded, high_resolution = scaling.usual, scaling.crowded, scaling.sharp
    yield f"{component}, new scene of {usual.entities}", _seconds(usual.duration)
    for label, larger_scene in (
        (f"{crowded.entities} entities", crowded),
        (f"{high_resolution.pixels / usual.pixels:g} times the pixels", high_resolution),
    ):
        ratio = _ratio(larger_scene.duration, usual.duration)
        yield f"  with {label}", f"{_seconds(larger_scene.duration)}: {ratio}"


def _reasoning_rows(figures: ReasoningFigures, baseline: BaselineFigures | None) -> Iterator[_Row]:
    yield "Loading the model", f"{figures.load_s:.1f} s"
    yield from _scaling_rows("Reasoning", figures.new_scene)
    yield "Reasoning, seen scene, new phrases", _seconds(figures.seen_scene)
    yield "  right plans", f"{figures.correct} of {figures.instructions}"
    if baseline:
        ratio = _ratio(baseline.duration, figures.seen_scene)
        yield "  plain transformers", f"{_seconds(baseline.duration)}: {ratio}"
        setting = f"{baseline.device}, threads: {baseline.threads}"
        yield "  both on", f"{setting}; ours in {baseline.our_precision}, theirs in float32"
    if tokens := figures.tokens:
        yield "  requests for an instruction", str(tokens.requests)
        yield "  image tokens", str(tokens.image)
        yield "  prompt tokens, images included", str(tokens.prompt or _UNREPORTED)
        yield "  reply tokens", str(tokens.reply or _UNREPORTED)


def _stack_rows(figures: StackFigures) -> Iterator[_Row]:
    yield "Start-up, with Gazebo", f"{figures.startup_s:.1f} s"
    yield "Observe, with Gazebo's rendering", f"{figures.observe_s:.3f} s"
    loads = {name: node.idle_cpu_percent for name, node in figures.nodes.items()}
    yield "Idle nodes", f"{sum(loads.values()):.1f}% of a core"
    yield from ((f"  {name}", f"{load:.1f}%") for name, load in loads.items())
    peaks_gb = {name: node.peak_memory_mb / 1000 for name, node in figures.nodes.items()}
    yield "Peak memory", f"{sum(peaks_gb.values()):.2f} GB, after a goal ({figures.goal_outcome})"
    yield from ((f"  {name}", f"{peak_gb:.2f} GB") for name, peak_gb in peaks_gb.items())
