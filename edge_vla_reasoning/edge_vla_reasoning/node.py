"""The reasoning node, which serves the ``Ground``, ``Query``, ``Embed`` and ``Consult`` actions."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from rclpy.action.server import ServerGoalHandle
from rclpy.callback_groups import ReentrantCallbackGroup
from sensor_msgs.msg import Image
from std_srvs.srv import Trigger

from edge_vla_common.cancellation import CancelToken
from edge_vla_common.errors import EdgeVlaError, ErrorCode, InputError
from edge_vla_common.ros import names, primitives, qos
from edge_vla_common.ros.conversions import enum_from_message, scene_from_message, step_to_message
from edge_vla_common.ros.goals import GoalServer, as_reportable
from edge_vla_common.ros.managed_node import ManagedNode
from edge_vla_common.ros.spinning import run_node
from edge_vla_common.ros.threads import run_in_thread
from edge_vla_common.terminal import printable
from edge_vla_common.types.plan import check_instruction
from edge_vla_common.types.queries import READ_KIND, QueryKind
from edge_vla_common.types.scene import Picture
from edge_vla_interfaces.action import Consult, Embed, Ground, Query
from edge_vla_interfaces.msg import ArmState, Scene
from edge_vla_reasoning.backends.engines.engine import Part
from edge_vla_reasoning.backends.generative.consultation import read_schema
from edge_vla_reasoning.factory import create_reasoner, describe_model, interpreter_name
from edge_vla_reasoning.parameters import ReasoningParameters
from edge_vla_reasoning.reasoner import Consultation, ModelReplyError
from edge_vla_reasoning.worker import ReasonerWorker


class ReasoningNode(ManagedNode[ReasoningParameters]):
    """Holds the model from configure to cleanup. While active, it preprocesses each new scene."""

    def __init__(self, **options: Any) -> None:
        super().__init__(names.REASONING_NODE, ReasoningParameters, **options)
        self._worker: ReasonerWorker | None = None
        self._scene: Scene | None = None
        self._servers = [
            GoalServer(self, action, name, work, partial(_error_result, action))
            for action, name, work in (
                (Ground, names.GROUND_ACTION, self._ground),
                (Query, names.QUERY_ACTION, self._query),
                (Embed, names.EMBED_ACTION, self._embed),
                (Consult, names.CONSULT_ACTION, self._consult),
            )
        ]
        self.create_subscription(Scene, names.SCENE_TOPIC, self._on_scene, qos.LATEST)
        self.create_subscription(ArmState, names.ARM_STATE_TOPIC, self._on_arm_state, qos.LATEST)
        for name, work in (
            (names.FORGET_IMPRESSIONS_SERVICE, self._forget),
            (names.AWAIT_PREPARATION_SERVICE, lambda: self._active_worker().await_preparation()),
        ):
            serve = self._trigger_callback(work)
            self.create_service(Trigger, name, serve, callback_group=ReentrantCallbackGroup())

    def load(self, parameters: ReasoningParameters) -> None:
        self.get_logger().info(f"Model: {describe_model(parameters)}")
        self.get_logger().info(f"Interpreter: {interpreter_name(parameters)}")
        self._worker = ReasonerWorker(create_reasoner(parameters), self._log_preparation_error)

    def start(self) -> None:
        self._offer_scene()

    def halt(self) -> None:
        for server in self._servers:
            server.cancel_all(ErrorCode.STOPPED, "The reasoning node was deactivated.")
        if self._worker:
            self._worker.offer(None)

    def unload(self) -> None:
        worker, self._worker = self._worker, None
        if worker:
            worker.close()

    def is_idle(self) -> bool:
        return all(server.idle for server in self._servers)

    def _on_scene(self, message: Scene) -> None:
        self._scene = message
        if self.active:
            self._offer_scene()

    def _on_arm_state(self, message: ArmState) -> None:
        if self._worker:
            self._worker.note_arm(moving=message.moving)

    def _offer_scene(self) -> None:
        if self._worker and self._scene is not None:
            self._worker.offer(partial(scene_from_message, self._scene))

    def _forget(self) -> None:
        self._scene = None
        self._active_worker().forget()

    def _trigger_callback(self, work: Callable[[], None]) -> Callable[..., Any]:
        async def serve(_: Trigger.Request, __: Trigger.Response) -> Trigger.Response:
            try:
                await run_in_thread(self, work)
            except Exception as error:
                return Trigger.Response(message=as_reportable(self, error).message)
            return Trigger.Response(success=True)

        return serve

    def _log_preparation_error(self, error: Exception) -> None:
        self.get_logger().warning(
            printable(f"Cannot prepare the scene: {as_reportable(self, error)}")
        )

    def _active_worker(self) -> ReasonerWorker:
        worker = self._worker
        self.require_active()
        if worker is None:
            raise EdgeVlaError(ErrorCode.NOT_READY, "The model has been released.")
        return worker

    def _ground(self, handle: ServerGoalHandle, cancel: CancelToken) -> Ground.Result:
        goal = handle.request
        check_instruction(goal.instruction)
        worker = self._active_worker()
        scene = scene_from_message(goal.scene)
        plan = worker.ground(goal.instruction, scene, cancel, goal.conversation_id)
        return Ground.Result(
            message=plan.remark,
            steps=[step_to_message(step) for step in plan.steps],
            model_replies=list(plan.model_replies),
            findings=list(plan.findings),
        )

    def _query(self, handle: ServerGoalHandle, cancel: CancelToken) -> Query.Result:
        goal, worker = handle.request, self._active_worker()
        if goal.kind == READ_KIND:
            return Query.Result(answer=worker.read(goal.text, cancel).to_json())
        kind, scene = enum_from_message(QueryKind, goal.kind), scene_from_message(goal.scene)
        with worker.using(cancel) as reasoner:
            answer = reasoner.query(kind, goal.text, scene, cancel, goal.conversation_id)
        return Query.Result(
            answer=answer.text,
            entity_ids=[each.entity_id for each in answer.entity_labels],
            labels=[each.label for each in answer.entity_labels],
            colours=[each.colour for each in answer.entity_labels],
            doubtful_ids=list(answer.doubtful_ids),
            model_replies=list(answer.model_replies),
        )

    def _embed(self, handle: ServerGoalHandle, cancel: CancelToken) -> Embed.Result:
        goal, worker = handle.request, self._active_worker()
        embeddings = worker.embed(goal.texts, [_picture_of(each) for each in goal.pictures], cancel)
        vectors = np.concatenate([embeddings.texts, embeddings.pictures])
        return Embed.Result(
            model=embeddings.model,
            dimensions=vectors.shape[1],
            vectors=primitives.floats_to_message(vectors),
        )

    def _consult(self, handle: ServerGoalHandle, cancel: CancelToken) -> Consult.Result:
        goal, worker = handle.request, self._active_worker()
        if len(goal.texts) != len(goal.pictures) + 1:
            raise InputError("Send one more text than pictures. A text may be empty.")
        parts: list[Part] = [goal.texts[0]]
        for picture, text in zip(goal.pictures, goal.texts[1:], strict=True):
            parts += [_picture_of(picture), text]
        message = Consultation(parts, read_schema(goal.schema), goal.max_tokens)
        with worker.using(cancel) as reasoner:
            return Consult.Result(reply=reasoner.consult(message, cancel))


def _picture_of(message: Image) -> Picture:
    if message.encoding not in ("rgb8", "rgba8"):
        raise InputError(f"A picture must be rgb8 or rgba8, not {message.encoding!r:.40}.")
    return primitives.image_from_message(message)


def _error_result(action: Any, _: ServerGoalHandle, error: EdgeVlaError) -> Any:
    result = action.Result(code=int(error.code), message=error.message)
    if action is Ground:
        result.findings = list(error.findings)
    if isinstance(error, ModelReplyError):
        result.model_replies = list(error.model_replies)
    return result


def main() -> None:
    run_node(ReasoningNode)


if __name__ == "__main__":
    main()
