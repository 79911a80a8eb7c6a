"""The reasoning node: serves ``Ground`` with the model that its parameters name."""

from collections.abc import Callable
from functools import partial
from typing import Any

from rclpy.action.server import ServerGoalHandle
from rclpy.callback_groups import ReentrantCallbackGroup
from std_srvs.srv import Trigger

from edge_vla_common import names
from edge_vla_common.cancellation import CancelToken
from edge_vla_common.errors import EdgeVlaError, ErrorCode
from edge_vla_common.plan import check_instruction
from edge_vla_common.ros import qos
from edge_vla_common.ros.conversions import scene_from_message, step_to_message
from edge_vla_common.ros.goals import GoalServer, as_reportable
from edge_vla_common.ros.managed_node import ManagedNode
from edge_vla_common.ros.spinning import run_node
from edge_vla_common.ros.threads import run_in_thread
from edge_vla_interfaces.action import Ground
from edge_vla_interfaces.msg import ArmState, Scene
from edge_vla_reasoning.factory import create_reasoner, describe_model
from edge_vla_reasoning.parameters import ReasoningParameters
from edge_vla_reasoning.reasoner import ModelReplyError
from edge_vla_reasoning.worker import ReasonerWorker


class ReasoningNode(ManagedNode[ReasoningParameters]):
    """Holds the model from configure to cleanup, and prepares each new scene while active."""

    def __init__(self, **options: Any) -> None:
        super().__init__(names.REASONING_NODE, ReasoningParameters, **options)
        self._worker: ReasonerWorker | None = None
        self._scene: Scene | None = None
        self._goals = GoalServer(self, Ground, names.GROUND_ACTION, self._ground, _describe_error)
        self.create_subscription(Scene, names.SCENE_TOPIC, self._hear_scene, qos.LATEST)
        self.create_subscription(ArmState, names.ARM_STATE_TOPIC, self._hear_arm, qos.LATEST)
        for name, serve in (
            (names.FORGET_IMPRESSIONS_SERVICE, self._forget),
            (names.AWAIT_PREPARATION_SERVICE, self._await_preparation),
        ):
            self.create_service(Trigger, name, serve, callback_group=ReentrantCallbackGroup())

    def load(self, parameters: ReasoningParameters) -> None:
        self.get_logger().info(f"Model: {describe_model(parameters)}")
        self._worker = ReasonerWorker(create_reasoner(parameters), self._report)

    def start(self) -> None:
        self._offer_scene()

    def halt(self) -> None:
        self._goals.cancel_all(ErrorCode.STOPPED, "The reasoning node was deactivated.")
        if self._worker:
            self._worker.offer(None)

    def unload(self) -> None:
        worker, self._worker = self._worker, None
        if worker:
            worker.close()

    def is_idle(self) -> bool:
        return self._goals.idle

    def _hear_scene(self, message: Scene) -> None:
        self._scene = message
        if self.active:
            self._offer_scene()

    def _hear_arm(self, message: ArmState) -> None:
        if self._worker:
            self._worker.note_arm(moving=message.moving)

    def _offer_scene(self) -> None:
        if self._worker and self._scene is not None:
            self._worker.offer(partial(scene_from_message, self._scene))

    async def _forget(self, _: Trigger.Request, __: Trigger.Response) -> Trigger.Response:
        self._scene = None
        return await self._have_worker(ReasonerWorker.forget)

    async def _await_preparation(
        self, _: Trigger.Request, __: Trigger.Response
    ) -> Trigger.Response:
        return await self._have_worker(ReasonerWorker.await_preparation)

    async def _have_worker(self, do: Callable[[ReasonerWorker], None]) -> Trigger.Response:
        try:
            self.require_active()
            assert self._worker
            await run_in_thread(self, partial(do, self._worker))
        except Exception as error:
            return Trigger.Response(message=as_reportable(self, error).message)
        return Trigger.Response(success=True)

    def _report(self, error: Exception) -> None:
        self.get_logger().warning(f"Cannot prepare the scene: {as_reportable(self, error)}")

    def _ground(self, handle: ServerGoalHandle, cancel: CancelToken) -> Ground.Result:
        goal, worker = handle.request, self._worker
        check_instruction(goal.instruction)
        self.require_active()
        if worker is None:
            raise EdgeVlaError(ErrorCode.NOT_READY, "The model has been released.")
        scene = scene_from_message(goal.scene)
        plan = worker.ground(goal.instruction, scene, cancel, goal.conversation_id)
        return Ground.Result(
            steps=[step_to_message(step) for step in plan.steps],
            model_replies=list(plan.model_replies),
        )


def _describe_error(_: ServerGoalHandle, error: EdgeVlaError) -> Ground.Result:
    replies = error.model_replies if isinstance(error, ModelReplyError) else ()
    return Ground.Result(code=int(error.code), message=error.message, model_replies=list(replies))


def main() -> None:
    run_node(ReasoningNode)


if __name__ == "__main__":
    main()
