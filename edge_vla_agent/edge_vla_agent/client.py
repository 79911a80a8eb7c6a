"""Control the running Edge-VLA nodes (a "stack") from Python, without futures or spinning.

```python
with Client() as robot:
    result = robot.execute("put the red cube in the bin")
    print(result.outcome.value, result.message)
    print(robot.skills.find(description="the cubes").output)
```
"""

import time
import uuid
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import ExitStack
from typing import Any, Generic

from rclpy.node import Node
from std_srvs.srv import SetBool, Trigger
from typing_extensions import TypeVar

from edge_vla_agent.skills import CallResult, Effect, SkillDescription, messages
from edge_vla_agent.skills.arguments import arguments_to_json
from edge_vla_agent.skills.functions import SkillFunctions
from edge_vla_common.cancellation import CancelToken
from edge_vla_common.errors import EdgeVlaError, ErrorCode, InputError, raise_for_code
from edge_vla_common.ros import conversions, names
from edge_vla_common.ros.calls import ActionCaller, ServiceCaller
from edge_vla_common.ros.spinning import private_context, spinning
from edge_vla_common.types.plan import Relation, Step, Task, check_instruction
from edge_vla_common.types.result import InstructionResult, Outcome, Phase, Progress, Timings
from edge_vla_common.types.scene import Entity, Scene
from edge_vla_interfaces.action import ExecuteInstruction, RunSkill
from edge_vla_interfaces.srv import ListSkills, Observe

__all__ = [
    "CallResult",
    "Client",
    "EdgeVlaError",
    "Effect",
    "Entity",
    "ErrorCode",
    "InstructionResult",
    "NoStackError",
    "Outcome",
    "Phase",
    "Progress",
    "Relation",
    "RunningGoal",
    "Scene",
    "SkillDescription",
    "Step",
    "Task",
    "Timings",
]

_DISCOVERY_POLL_S = 0.02
_MAX_CONCURRENT_GOALS = 64  # Ample, so that a stop never queues behind running goals.

ResultT = TypeVar("ResultT", default=InstructionResult)


class NoStackError(EdgeVlaError):
    """No running stack was found in the client's ROS domain and namespace."""

    def __init__(self, location: str) -> None:
        super().__init__(
            ErrorCode.NOT_READY,
            f"No running stack answers on {location}. Start one with `edge-vla up` or the launch "
            "file, or use the ROS_DOMAIN_ID and DDS settings that it was started with.",
        )


class RunningGoal(Generic[ResultT]):
    """A goal that `Client.start` or `Client.start_call` has sent."""

    def __init__(self, outcome: "Future[ResultT]", token: CancelToken) -> None:
        self._outcome = outcome
        self._token = token

    def cancel(self) -> None:
        """Halt the arm without opening the gripper. `result` then reports how the goal ended."""
        self._token.cancel()

    def wait(self, timeout_s: float) -> bool:
        """Wait up to ``timeout_s`` for the goal to end, and return whether it has."""
        return bool(wait([self._outcome], timeout_s).done)

    def result(self) -> ResultT:
        """Wait for the result. If the agent stops responding, the result is a time-out error."""
        return self._outcome.result()


class Client:
    """A connection to one stack. Closing it cancels its running goals.

    Questions, refusals and failures are returned as results. `EdgeVlaError` is raised only for an
    instruction that cannot be sent, an unreachable stack, or a failed service such as `observe`.

    Attributes:
        skills: Each skill of the stack as a function, as in ``skills.pick(thing="the cube")``.
    """

    def __init__(
        self,
        *,
        namespace: str = "",
        domain_id: int | None = None,
        connect_timeout_s: float = 10.0,
        answer_timeout_s: float = 30.0,
    ) -> None:
        """Connect with the DDS settings of the environment.

        Args:
            namespace: The stack's ROS namespace.
            domain_id: Its ROS domain, if not ``ROS_DOMAIN_ID``.
            connect_timeout_s: How long a call waits to discover the stack.
            answer_timeout_s: How long the stack may be silent. A running goal reports every second.
        """
        self._connect_timeout_s = connect_timeout_s
        self._answer_timeout_s = answer_timeout_s
        self._tokens: set[CancelToken] = set()
        self.skills = SkillFunctions(self.list_skills, self.call)
        with ExitStack() as resources:
            context = resources.enter_context(private_context(domain_id))
            self._location = f"ROS domain {context.get_domain_id()}"
            self._location += f", namespace {namespace}" if namespace else ""
            node = Node(
                f"edge_vla_client_{uuid.uuid4().hex[:8]}",
                namespace=namespace,
                context=context,
                start_parameter_services=False,
            )
            self._execute = ActionCaller(
                node, ExecuteInstruction, names.EXECUTE_INSTRUCTION_ACTION, names.AGENT_NODE
            )
            self._run_skill = ActionCaller(node, RunSkill, names.RUN_SKILL_ACTION, names.AGENT_NODE)
            self._list_skills = ServiceCaller(node, ListSkills, names.LIST_SKILLS_SERVICE)
            self._observe = ServiceCaller(node, Observe, names.OBSERVE_SERVICE)
            self._stop = ServiceCaller(node, Trigger, names.STOP_SERVICE)
            self._confirm = ServiceCaller(node, SetBool, names.CONFIRM_SERVICE)
            resources.enter_context(spinning(node))
            self._threads = resources.enter_context(ThreadPoolExecutor(_MAX_CONCURRENT_GOALS))
            self._resources = resources.pop_all()

    def __enter__(self) -> "Client":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        for token in list(self._tokens):
            token.cancel()
        self._resources.close()

    def execute(
        self,
        instruction: str,
        *,
        dry_run: bool = False,
        conversation_id: str = "",
        request_key: str = "",
        on_progress: Callable[[Progress], None] | None = None,
    ) -> InstructionResult:
        """Run an instruction to its end. Ctrl-C cancels it. The arguments are those of `start`."""
        goal = self.start(
            instruction,
            dry_run=dry_run,
            conversation_id=conversation_id,
            request_key=request_key,
            on_progress=on_progress,
        )
        return self._wait_for_result(goal)

    def start(
        self,
        instruction: str,
        *,
        dry_run: bool = False,
        conversation_id: str = "",
        request_key: str = "",
        on_progress: Callable[[Progress], None] | None = None,
    ) -> RunningGoal:
        """Send an instruction and return at once.

        Args:
            instruction: What to do, in plain words.
            dry_run: Observe, plan and check reachability, but do not move.
            conversation_id: Lets a goal answer a question from an earlier goal with the same id.
            request_key: Repeating a recent key returns the earlier result without moving again.
            on_progress: Called on the client's own thread. It must be brief, must not raise, and
                must not call the client.
        """
        check_instruction(instruction)
        goal = ExecuteInstruction.Goal(
            instruction=instruction,
            dry_run=dry_run,
            conversation_id=conversation_id,
            request_key=request_key,
        )
        return self._send(
            self._execute,
            goal,
            lambda feedback: on_progress and on_progress(messages.progress_from_message(feedback)),
            conversions.result_from_message,
            lambda error: InstructionResult.of_error(instruction, error),
        )

    def list_skills(self) -> list[SkillDescription]:
        """The skills that the stack offers now, with their schemas."""
        response = self._call_service(self._list_skills, ListSkills.Request())
        raise_for_code(response.code, response.message)
        return [messages.description_from_message(each) for each in response.skills]

    def call(
        self, skill: str, arguments: Mapping[str, Any] | None = None, **options: Any
    ) -> CallResult:
        """Run a skill to its end. Ctrl-C cancels it. The options are those of `start_call`."""
        return self._wait_for_result(self.start_call(skill, arguments, **options))

    def start_call(
        self,
        skill: str,
        arguments: Mapping[str, Any] | None = None,
        *,
        dry_run: bool = False,
        conversation_id: str = "",
        request_key: str = "",
        trace_id: str = "",
        revisions: Iterable[str] = (),
        on_progress: Callable[[str], None] | None = None,
    ) -> RunningGoal[CallResult]:
        """Call a skill by name, with JSON or NumPy values as its arguments, and return at once.

        The options are as for `start`. A dry run stores nothing either, and ``on_progress``
        receives the skill's current activity, at least once a second. Calls that share a
        ``trace_id`` are remembered as one task. ``revisions`` takes the ``revision`` of each skill
        that `list_skills` gave: a saved program that has changed or appeared since is then refused,
        even within another program.
        """
        if not (skill.isascii() and skill.isidentifier()):
            raise InputError(f"{skill!r:.80} is not the name of a skill.")
        goal = RunSkill.Goal(
            skill=skill,
            arguments=arguments_to_json(arguments),
            dry_run=dry_run,
            conversation_id=conversation_id,
            request_key=request_key,
            trace_id=trace_id,
            revisions=sorted(set(revisions)),
        )
        return self._send(
            self._run_skill,
            goal,
            lambda feedback: on_progress and on_progress(feedback.activity),
            messages.call_result_from_message,
            lambda error: CallResult.of_error(skill, error, trace_id=trace_id),
        )

    def is_connected(self) -> bool:
        """Whether a stack has been discovered. It does not wait."""
        return self._run_skill.is_ready() and self._list_skills.is_ready()

    def observe(self) -> Scene:
        response = self._call_service(self._observe, Observe.Request())
        raise_for_code(response.code, response.message)
        return conversions.scene_from_message(response.scene)

    def stop(self) -> str:
        """Halt the arm, whoever is moving it, and return the control node's acknowledgement."""
        response = self._call_service(self._stop, Trigger.Request())
        return messages.require_success(response, ErrorCode.DRIVER_FAILED)

    def confirm(self, approve: bool) -> None:
        """In confirm mode, approve or reject the motion that is being previewed."""
        response = self._call_service(self._confirm, SetBool.Request(data=approve))
        messages.require_success(response, ErrorCode.NOT_READY)

    def _call_service(self, service: ServiceCaller, request: Any) -> Any:
        self._wait_for_stack(service.is_ready)
        return service.call(request, self._answer_timeout_s)

    def _send(
        self,
        action: ActionCaller,
        goal: Any,
        on_feedback: Callable[[Any], Any],
        from_message: Callable[[Any], ResultT],
        from_error: Callable[[EdgeVlaError], ResultT],
    ) -> RunningGoal[ResultT]:
        self._wait_for_stack(action.is_ready)
        token = CancelToken()

        def run_goal() -> ResultT:
            try:
                result = action.call(goal, self._answer_timeout_s, token, on_feedback)
            except EdgeVlaError as error:
                return from_error(error)
            finally:
                self._tokens.discard(token)
            return from_message(result)

        self._tokens.add(token)
        return RunningGoal(self._threads.submit(run_goal), token)

    def _wait_for_result(self, goal: RunningGoal[ResultT]) -> ResultT:
        try:
            return goal.result()
        except KeyboardInterrupt:
            goal.cancel()
            goal.wait(self._answer_timeout_s)
            raise

    def _wait_for_stack(self, is_ready: Callable[[], bool]) -> None:
        deadline = time.monotonic() + self._connect_timeout_s
        while not is_ready():
            if time.monotonic() > deadline:
                raise NoStackError(self._location)
            time.sleep(_DISCOVERY_POLL_S)
