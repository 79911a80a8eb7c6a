"""The agent without ROS: it admits, runs and records every goal and every call of a skill."""

import threading
import weakref
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import cache, partial
from typing import Any, cast

from edge_vla_agent.executive.admission import Admission
from edge_vla_agent.executive.call import Call
from edge_vla_agent.executive.goal import Goal
from edge_vla_agent.executive.hand import HandMemory
from edge_vla_agent.executive.loop import GoalRun
from edge_vla_agent.executive.models import Models
from edge_vla_agent.executive.restricted_robot import RestrictedRobot
from edge_vla_agent.executive.robot import Connection, Details
from edge_vla_agent.executive.rules import Screening, open_manual
from edge_vla_agent.executive.rules.ruled_robot import RuledRobot
from edge_vla_agent.parameters import AgentParameters
from edge_vla_agent.records.record import Draft
from edge_vla_agent.records.recording import RecordingRobot
from edge_vla_agent.skills import CallResult, Registry
from edge_vla_agent.skills.context import Chooser
from edge_vla_agent.skills.services import SharedT
from edge_vla_common.cancellation import CancelToken
from edge_vla_common.errors import EdgeVlaError, ErrorCode
from edge_vla_common.types.motion import MotionRequest
from edge_vla_common.types.plan import Step
from edge_vla_common.types.result import InstructionResult, Outcome, Progress
from edge_vla_common.types.scene import Scene
from edge_vla_skills.memory.putting_back import steps_back
from edge_vla_skills.memory.writer import MemoryWriter


def _as_reportable(error: Exception) -> EdgeVlaError:
    if isinstance(error, EdgeVlaError):
        return error
    return EdgeVlaError(ErrorCode.INTERNAL_ERROR, f"Internal error: {error!r}")


@dataclass(kw_only=True)
class Hooks:
    """What the agent's surroundings hear of its work, on the thread that does it.

    Attributes:
        on_draft: Each gets the record of every goal and call, nested ones first. It must be brief.
        node_parameters: Those of every node, for a record.
        as_reportable: Is called in an ``except`` block.
    """

    on_draft: list[Callable[[Draft], None]] = field(default_factory=list)
    on_plan: Callable[[tuple[Step, ...], Scene], None] = lambda *_: None
    on_motion_done: Callable[[bool], None] = lambda _: None
    node_parameters: Callable[[], dict[str, dict[str, Any]]] = dict
    as_reportable: Callable[[Exception], EdgeVlaError] = _as_reportable
    inform: Callable[[str], None] = lambda _: None
    warn: Callable[[str], None] = lambda _: None


class Agent:
    """Safe to call from several threads. A failure is a result, and never an exception."""

    def __init__(self, connection: Connection, models: Models, hooks: Hooks | None = None) -> None:
        self.connection, self.models, self.hooks = connection, models, hooks or Hooks()
        self.admission = Admission()
        self.hand = HandMemory()
        self.parameters = AgentParameters()
        self.registry = Registry(self.parameters, ())
        self._shared: dict[object, object] = {}
        self._sharing = threading.RLock()
        self._begun_id: str | None = None

    def configure(self, parameters: AgentParameters, registry: Registry | None = None) -> None:
        """Request keys and what the hand holds outlast a configuration."""
        self.close()
        self.parameters = parameters
        for factory in (Screening, open_manual):  # A bad file must be found now.
            self.shared(factory)
        self.registry = registry or Registry.discover(parameters, self.hooks.warn)

    def close(self) -> None:
        with self._sharing, ExitStack() as closing:
            for each in self._shared.values():
                closing.callback(getattr(each, "close", lambda: None))
            self._shared.clear()

    def shared(self, factory: Callable[[AgentParameters], SharedT]) -> SharedT:
        """The one object that this factory makes, until `close`."""
        # Every call, a stop too, asks for one, and must not wait while another is being made.
        if (made := self._shared.get(factory)) is not None:
            return cast(SharedT, made)
        with self._sharing:
            if factory not in self._shared:
                self._shared[factory] = factory(self.parameters)
            return cast(SharedT, self._shared[factory])

    def execute(
        self, goal: Goal, cancel: CancelToken, on_progress: Callable[[Progress], None]
    ) -> InstructionResult:
        """Serve a caller's instruction."""
        recording = self.record(goal, may_move=True)

        def work() -> InstructionResult:
            self.begin(goal)
            return self.run_goal(recording, cancel, on_progress)

        try:
            result = self.admission.run(goal, work, cancel)
        except Exception as error:
            cause = self.hooks.as_reportable(error)
            result = InstructionResult.of_error(goal.instruction, cause, goal.goal_id)
        # A repeated request key gets the result of an earlier goal, which has its record.
        if result.goal_id == goal.goal_id:
            self.keep(recording, result)
        return result

    def call(self, goal: Goal, cancel: CancelToken, report: Callable[[str], None]) -> CallResult:
        """Serve a caller's call of a skill."""
        return Call(self, goal, cancel, report).serve()

    def record(
        self,
        goal: Goal,
        *,
        may_move: bool,
        choose: Chooser | None = None,
        watchers: Sequence[Callable[[MotionRequest], None]] = (),
    ) -> RecordingRobot:
        """The robot of one goal or call. All motion goes through one of these."""
        details, recall = (
            Details(),
            partial(steps_back, lambda: self.shared(MemoryWriter), self.models),
        )
        robot = RestrictedRobot(
            self.connection.robot(details), goal, may_move, choose, watchers, recall
        )
        rehearsal = self.connection.robot(Details()) if may_move else None
        ruled = RuledRobot(robot, rehearsal, self.shared(Screening), self.models)
        recording = RecordingRobot(ruled, goal)
        # A cycle would keep each goal's frames until one of Python's rare full collections.
        listener = weakref.proxy(recording)
        if may_move and self.parameters.records.enabled:
            details.on_depth = partial(RecordingRobot.hear_depth, listener)
        details.on_replies = partial(RecordingRobot.hear_replies, listener)
        details.on_poses = partial(RecordingRobot.hear_poses, listener)
        details.on_trace = partial(RecordingRobot.hear_trace, listener)
        return recording

    def run_goal(
        self,
        recording: RecordingRobot,
        cancel: CancelToken,
        on_progress: Callable[[Progress], None],
    ) -> InstructionResult:
        """Run the loop, under a lock that is already held."""
        goal, hooks, done = recording.goal, self.hooks, False
        hooks.inform(f"Goal {goal.goal_id[:8]}: {goal.instruction!r:.200}")
        run = GoalRun(
            goal, recording, self.hand, self.parameters, cancel, on_progress, hooks.on_plan
        )
        try:
            result = run.execute()
            done = result.outcome is Outcome.DONE
        finally:
            if not goal.dry_run:
                hooks.on_motion_done(done)
        hooks.inform(f"Goal {goal.goal_id[:8]} {result.outcome.value}: {result.message}")
        return result

    def keep(
        self,
        recording: RecordingRobot,
        result: InstructionResult,
        arguments: Mapping[str, Any] | None = None,
    ) -> None:
        """Hand the record over. Whatever goes wrong, the caller must hear what the arm did."""
        draft = cache(lambda: recording.draft(result, self.hooks.node_parameters(), arguments))
        for listener in self.hooks.on_draft:
            try:
                listener(draft())
            except Exception as error:
                self.hooks.warn(f"Goal {result.goal_id[:8]} has no record: {error!r}")

    def begin(self, goal: Goal) -> None:
        """Once a caller's goal has the busy lock."""
        self.connection.begin_goal()
        self._begun_id = goal.goal_id

    @property
    def is_moving(self) -> bool:
        """Whether a goal has the busy lock, and has begun."""
        running = self.admission.running
        return running is not None and running.goal_id == self._begun_id
