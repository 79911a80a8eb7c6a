"""The agent's core, without ROS: the state that all goals share, and running an instruction."""

import threading
from collections.abc import Callable, Iterable
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, cast

from edge_vla_agent.event_stream import EventStream
from edge_vla_agent.executive.admission import Admission, ResultT
from edge_vla_agent.executive.goal import Goal, GoalPublisher
from edge_vla_agent.executive.goal_robot import GoalRobot
from edge_vla_agent.executive.lessons import LessonRun, OpenLessons
from edge_vla_agent.executive.loop import GoalRun
from edge_vla_agent.executive.robot_session import HeldObjectTracker
from edge_vla_agent.executive.rule_consent import Consents
from edge_vla_agent.executive.tally import Tally
from edge_vla_agent.memory_backlog import Backlogs
from edge_vla_agent.protocols import Connection, RequestDetails, SharedT
from edge_vla_agent.records.store import RecordStore
from edge_vla_agent.site_rules import ProtectedObjectFinder, open_manual
from edge_vla_agent.skills import AgentParameters, Models, Registry
from edge_vla_agent.state import make_state_private, robot_key
from edge_vla_agent.teaching.attention import Attention
from edge_vla_agent.teaching.models import TaughtModels
from edge_vla_agent.teaching.store import TaughtThings
from edge_vla_common.cancellation import CancelToken
from edge_vla_common.errors import EdgeVlaError, ErrorCode
from edge_vla_common.types.events import GoalEnded, GoalProgressed
from edge_vla_common.types.plan import Step
from edge_vla_common.types.result import InstructionResult, Outcome, Progress
from edge_vla_common.types.scene import Scene

# How long a goal's first motion waits for its provisional record to be written. After this the arm
# moves anyway, so that a slow disk cannot block it.
_RECORD_WAIT_S = 0.5


def _as_reportable(error: Exception) -> EdgeVlaError:
    if isinstance(error, EdgeVlaError):
        return error
    return EdgeVlaError(ErrorCode.INTERNAL_ERROR, f"Internal error: {error!r}")


@dataclass(kw_only=True)
class Hooks:
    """Callbacks that the ROS node gives to the agent. They run on the goal's thread.

    Attributes:
        sink_names: Chooses the event sinks to open when the agent is configured.
        on_plan: Receives each new or revised plan, with the scene that it refers to.
        on_motion_done: Receives whether a goal succeeded, unless it was a dry run.
        node_parameters: Returns every node's parameters, by node name and then by dotted name.
        as_reportable: Converts any exception to an `EdgeVlaError`, from an ``except`` block.
        namespace: The ROS namespace. With ``domain_id``, it distinguishes robots of one model.
    """

    sink_names: Callable[[AgentParameters], Iterable[str]] = lambda _: ()
    on_plan: Callable[[tuple[Step, ...], Scene], None] = lambda *_: None
    on_motion_done: Callable[[bool], None] = lambda _: None
    node_parameters: Callable[[], dict[str, dict[str, Any]]] = dict
    as_reportable: Callable[[Exception], EdgeVlaError] = _as_reportable
    inform: Callable[[str], None] = lambda _: None
    warn: Callable[[str], None] = lambda _: None
    namespace: str = ""
    domain_id: int = 0


class Agent:
    """Implements `AgentServices`. It is thread-safe, and returns failures as results."""

    def __init__(self, connection: Connection, models: Models, hooks: Hooks | None = None) -> None:
        self.connection, self.hooks = connection, hooks or Hooks()
        self.models: Models
        self.models = self.taught = TaughtModels(models, partial(self.shared, TaughtThings))
        self.admission = Admission()
        self.held_object = HeldObjectTracker()
        self.events = EventStream(self.hooks.warn)
        self.parameters = AgentParameters()
        self.registry = Registry(self.parameters, ())
        self._shared: dict[object, object] = {}
        self._shared_lock = threading.RLock()
        self._started_goal_id: str | None = None

    def configure(self, parameters: AgentParameters, registry: Registry | None = None) -> None:
        """Load the rules, skills and event sinks. Request keys and the held object are retained."""
        self.close()
        self.parameters = parameters
        parameters.follow_robot(self.robot_key)
        make_state_private(parameters, RecordStore.of(parameters).folder)
        self.shared(Backlogs)  # Create it early: its creation time is used to date memory gaps.
        for factory in (ProtectedObjectFinder, open_manual):  # Fail early on a bad file.
            self.shared(factory)
        self.registry = registry or Registry.discover(parameters, self.hooks.warn)
        for name in self.hooks.sink_names(parameters):
            self.events.open(name, self)

    def close(self) -> None:
        """Close the event sinks, and then the objects that skills and sinks share."""
        self.events.close()
        with self._shared_lock, ExitStack() as closing:
            for each in self._shared.values():
                closing.callback(getattr(each, "close", lambda: None))
            self._shared.clear()

    def shared(self, factory: Callable[[AgentParameters], SharedT]) -> SharedT:
        # Check before locking: a `stop` call must not wait while another skill loads its model.
        if (instance := self._shared.get(factory)) is not None:
            return cast(SharedT, instance)
        with self._shared_lock:
            if factory not in self._shared:
                self._shared[factory] = factory(self.parameters)
            return cast(SharedT, self._shared[factory])

    def stack_parameters(self) -> dict[str, dict[str, Any]]:
        return self.hooks.node_parameters()

    def robot_key(self) -> str:
        """The name of the robot's state folder; empty until the control node announces a robot."""
        body = self.connection.body_features()
        return robot_key(body, self.hooks.namespace, self.hooks.domain_id) if body else ""

    def robot_for(self, goal: Goal, caller: Tally | None = None, **options: Any) -> GoalRobot:
        """Make the robot interface for one goal or call. ``caller`` is the parent call's tally."""
        return GoalRobot(
            tally=Tally(goal.goal_id, self.parameters.tolerances, caller),
            await_record=partial(self.events.flush, "records", _RECORD_WAIT_S),
            agent=self,
            connection=self.connection,
            publisher=GoalPublisher(goal, self.events.publish, self.robot_key()),
            wants_depth=any(sink.wants_depth for sink in self.events.sinks.values()),
            add_taught=self.taught.annotate,
            handlers=self.registry.instruction_handlers,
            **options,
        )

    def admit(
        self, goal: Goal, work: Callable[[], ResultT], cancel: CancelToken, *, moves: bool = True
    ) -> ResultT:
        """Run a goal's ``work`` through `Admission`, unless it is nested in an admitted call."""

        def begin_and_work() -> ResultT:
            if moves:
                self.connection.begin_goal()
                self._started_goal_id = goal.goal_id
            return work()

        if goal.parent_id:
            return work()
        return self.admission.run(goal, begin_and_work, cancel, moves=moves)

    def execute(
        self,
        goal: Goal,
        cancel: CancelToken,
        on_progress: Callable[[Progress], None],
        robot: GoalRobot | None = None,
    ) -> InstructionResult:
        """Carry out an instruction. A skill passes the ``robot`` that it made for its goal."""
        hooks, robot = self.hooks, robot or self.robot_for(goal, may_move=True)

        def report(progress: Progress) -> None:
            robot.publisher.emit(GoalProgressed, progress=progress)
            on_progress(progress)

        def work() -> InstructionResult:
            robot.publisher.start()
            hooks.inform(f"Goal {goal.goal_id[:8]}: {goal.instruction!r:.200}")
            try:
                result = (
                    self._lesson(goal, robot, cancel)
                    or GoalRun(
                        goal,
                        robot,
                        self.held_object,
                        self.parameters,
                        cancel,
                        report,
                        hooks.on_plan,
                        robot.tally,
                    ).execute()
                )
            except Exception as error:
                cause = hooks.as_reportable(error)
                result = InstructionResult.of_error(goal.instruction, cause, goal.goal_id)
            robot.close_unreported_question(result.message)
            is_done = result.outcome is Outcome.DONE
            if not goal.dry_run:
                hooks.on_motion_done(is_done)
            is_question = result.outcome is Outcome.QUESTION
            message = robot.with_report(result.message, is_done=is_done, report_first=is_question)
            result = replace(result, message=message, **vars(robot.tally.effects))
            hooks.inform(f"Goal {goal.goal_id[:8]} {result.outcome.value}: {result.message}")
            return result

        try:
            result = self.admit(goal, work, cancel)
        except Exception as error:
            cause = hooks.as_reportable(error)
            result = InstructionResult.of_error(goal.instruction, cause, goal.goal_id)
        self.end_goal(robot, result)
        return result

    def _lesson(
        self, goal: Goal, robot: GoalRobot, cancel: CancelToken
    ) -> InstructionResult | None:
        """The goal's result if it teaches or forgets a name."""
        if robot.choose:
            return None
        dialogue = self.shared(Attention), self.shared(OpenLessons)
        return LessonRun(
            goal, robot, self.held_object, self.taught, *dialogue, cancel, robot.tally.root_goal_id
        ).execute()

    def report_rules(self) -> None:
        """Log what each ``never_move`` rule matches on the table now."""
        # Use a separate finder, so that the cache of a running goal is not overwritten.
        finder = ProtectedObjectFinder(self.parameters)
        try:
            scene = self.connection.robot(RequestDetails()).observe(CancelToken())
            self.hooks.inform(finder.report(finder.annotate(scene, self.models, CancelToken())))
        except EdgeVlaError as error:
            self.hooks.warn(f"What the never_move rules match is unknown. {error.message}")

    def end_goal(self, robot: GoalRobot, result: InstructionResult) -> None:
        """Close the conversation's earlier questions, and publish `GoalEnded`."""
        publisher, goal = robot.publisher, robot.publisher.goal
        # A repeated request key returns an earlier goal's result, and has no effect of its own.
        if result.goal_id != goal.goal_id:
            return
        # A read-only call leaves an open question answerable, unless it asks a question itself.
        if not (goal.dry_run or goal.parent_id) and (robot.may_move or "?" in result.message):
            self.shared(Consents).close_earlier_questions(goal.conversation_id, goal.goal_id)
            self.shared(OpenLessons).close_earlier_question(goal.conversation_id, goal.goal_id)
        publisher.start()  # A refused goal has not published `GoalStarted` yet.
        publisher.emit(GoalEnded, result=result, node_parameters=self.stack_parameters())

    @property
    def is_moving(self) -> bool:
        """Whether a goal holds the busy lock and has begun to run."""
        running = self.admission.running
        return running is not None and running.goal_id == self._started_goal_id
