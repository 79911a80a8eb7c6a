"""The perception lifecycle node: serves ``observe``, and publishes the scene when it changes."""

import gc
import sys
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import cv2
import numpy as np
from rclpy.callback_groups import ReentrantCallbackGroup
from std_srvs.srv import Trigger

from edge_vla_common.cancellation import CancelToken
from edge_vla_common.errors import ErrorCode
from edge_vla_common.ros import conversions, names, primitives, qos
from edge_vla_common.ros.goals import as_reportable
from edge_vla_common.ros.managed_node import ManagedNode
from edge_vla_common.ros.spinning import run_node
from edge_vla_common.ros.threads import on_executor, run_in_thread
from edge_vla_common.types.motion import ArmState
from edge_vla_common.types.scene import NO_ENTITY, Scene
from edge_vla_interfaces import msg
from edge_vla_interfaces.srv import Observe
from edge_vla_perception.cameras.frame import Frame
from edge_vla_perception.cameras.obstacle_scanner import ObstacleScanner
from edge_vla_perception.cameras.stream import CameraStream
from edge_vla_perception.cameras.tf_pose import TfPose
from edge_vla_perception.parameters import PerceptionParameters
from edge_vla_perception.perceiver import Perceiver
from edge_vla_perception.segmentation.learned.weights import fallback_notice, resolve_segmenter
from edge_vla_perception.visualization.display import Display

_RETRY_S = 0.5  # The time between attempts to get the first usable frame.
_MIN_PUBLISHED_MOVE_M = 0.003
_DISPLAY_PERIOD_S = 1.0
# Background observation pauses for this many periods after a request or a motion. A goal is
# probably running then, and needs the processor.
_IDLE_PERIODS = 2


@dataclass
class _Pipeline:
    """The parts that exist from configure to cleanup. Hold ``lock`` while processing a frame."""

    parameters: PerceptionParameters
    perceiver: Perceiver
    tf: TfPose | None
    camera: CameraStream
    scanner: ObstacleScanner
    latest: Scene | None = None
    optical_frame: str = ""
    published: Scene | None = None
    lock: threading.Lock = field(default_factory=threading.Lock)


class PerceptionNode(ManagedNode[PerceptionParameters]):
    """Observes the scene on request, and periodically in the background while the arm is still."""

    def __init__(self, **options: Any) -> None:
        super().__init__(names.PERCEPTION_NODE, PerceptionParameters, **options)
        self._pipeline: _Pipeline | None = None
        self._cancel_token = CancelToken()
        self._watcher: threading.Thread | None = None
        self._arm: ArmState | None = None
        self._held_ids: set[int] = set()  # Entities gripped or pushed since the last frame.
        self._last_activity_at = 0.0  # When the last request came, or the arm last moved.
        self._ready = False
        self._last_error = ""
        self._scene_publisher = self.create_publisher(msg.Scene, names.SCENE_TOPIC, qos.LATEST)
        self._display = Display(self)
        self.create_timer(_DISPLAY_PERIOD_S, self._display.publish_pending, clock=self.steady_clock)
        self.create_subscription(
            msg.ArmState, names.ARM_STATE_TOPIC, self._on_arm_state, qos.LATEST
        )
        group = ReentrantCallbackGroup()
        self.create_service(Observe, names.OBSERVE_SERVICE, self._observe, callback_group=group)
        self.create_service(Trigger, names.FORGET_SCENE_SERVICE, self._forget, callback_group=group)

    def load(self, parameters: PerceptionParameters) -> None:
        had_torch, perceiver = "torch" in sys.modules, Perceiver(parameters)
        if not had_torch and "torch" in sys.modules:
            gc.freeze()  # PyTorch's objects would slow every later collection.
        if notice := fallback_notice(parameters.segmenter):
            self.get_logger().warning(notice)
        else:
            self.get_logger().info(f"The segmenter is {resolve_segmenter(parameters.segmenter)}.")
        tf = TfPose(self, parameters.base_frame) if parameters.camera_pose.source == "tf" else None
        camera = CameraStream(self, parameters.camera)
        scanner = ObstacleScanner(self, parameters.camera, camera)
        self._pipeline = _Pipeline(parameters, perceiver, tf, camera, scanner)

    def start(self) -> None:
        self._cancel_token, self._ready, self._last_error = CancelToken(), False, ""
        self._watcher = threading.Thread(
            target=self._watch, args=(self._pipeline, self._cancel_token), daemon=True
        )
        self._watcher.start()

    def halt(self) -> None:
        self._cancel_token.cancel(ErrorCode.NOT_READY, "The perception node was deactivated.")
        if self._pipeline:
            self._pipeline.scanner.stop()

    def unload(self) -> None:
        if self._pipeline:
            self._pipeline.scanner.close()
            self._pipeline.camera.close()
            if self._pipeline.tf:
                self._pipeline.tf.close()
        self._pipeline = None

    def waiting_for(self) -> str:
        if self._ready:
            return ""
        return "a usable camera frame" + (self._last_error and f": {self._last_error.rstrip('.')}")

    def is_idle(self) -> bool:
        return not (self._watcher and self._watcher.is_alive())

    def _on_arm_state(self, message: msg.ArmState) -> None:
        arm = conversions.arm_state_from_message(message)
        if arm.moving or (self._arm and self._arm.moving):
            self._last_activity_at = time.monotonic()
        self._held_ids.update({arm.held_id, arm.pushed_id} - {NO_ENTITY})
        self._arm = arm

    async def _observe(self, request: Observe.Request, response: Observe.Response) -> Any:
        cancel_token = self._cancel_token

        def observe(pipeline: _Pipeline) -> None:
            frame, optical_frame = pipeline.camera.next_frame(cancel_token)
            # Do not segment for frame_only, which is used during a motion. The arm's last state is
            # out of date then, so the arm would be detected as entities.
            if request.frame_only and pipeline.latest:
                scene = replace(pipeline.latest, stamp_s=frame.stamp_s).with_image(frame.rgb)
            else:
                scene = self._perceive(pipeline, frame, optical_frame)
            response.scene = conversions.scene_to_message(scene)
            if request.include_depth:
                response.depth = primitives.image_to_message(frame.depth_m, "32FC1")
                response.depth.header.stamp = response.scene.header.stamp
                response.depth.header.frame_id = optical_frame

        response.code, response.message = await self._run_request(observe)
        return response

    async def _forget(self, _: Trigger.Request, response: Trigger.Response) -> Any:
        def forget(pipeline: _Pipeline) -> None:
            pipeline.perceiver.forget()
            pipeline.latest = pipeline.published = None
            self._held_ids.clear()

        code, response.message = await self._run_request(forget)
        response.success = code == ErrorCode.OK
        return response

    async def _run_request(self, work: Callable[[_Pipeline], None]) -> tuple[int, str]:
        """Run a request's work on a thread under the lock. Return its error code and message."""
        pipeline, self._last_activity_at = self._pipeline, time.monotonic()

        def run() -> None:
            assert pipeline
            with pipeline.lock:
                work(pipeline)

        try:
            self.require_active()
            await run_in_thread(self, run)
        except Exception as error:
            failure = as_reportable(self, error)
            return int(failure.code), failure.message
        self._schedule(self._publish)  # Publish later, so that the response is not delayed.
        return int(ErrorCode.OK), ""

    def _watch(self, pipeline: _Pipeline, cancel_token: CancelToken) -> None:
        """The background thread: process a first frame to become ready, then one each period."""
        period_s, pause_s = pipeline.parameters.watch_period_s, 0.0
        while not cancel_token.wait(pause_s):
            if self._ready and not period_s:
                return
            try:
                with pipeline.lock:
                    if not self._ready or self._is_robot_idle(period_s):
                        frame, optical_frame = pipeline.camera.next_frame(cancel_token)
                        if not self._ready or not (self._arm and self._arm.moving):
                            self._perceive(pipeline, frame, optical_frame)
                            self._schedule(self._publish)
            except Exception as error:
                if cancel_token.cancelled:
                    return
                message = as_reportable(self, error).message
                if not self._last_error:
                    self.get_logger().warning(message)
                self._last_error = message
            pause_s = period_s if self._ready else _RETRY_S

    def _is_robot_idle(self, period_s: float) -> bool:
        """Whether the arm is still and no request came lately, so that no goal is running."""
        idle_s = time.monotonic() - self._last_activity_at
        return not (self._arm and self._arm.moving) and idle_s >= _IDLE_PERIODS * period_s

    def _perceive(self, pipeline: _Pipeline, frame: Frame, optical_frame: str) -> Scene:
        arm, optical_to_base = self._arm, pipeline.parameters.camera_pose.optical_to_base
        if pipeline.tf:
            optical_to_base = pipeline.tf.optical_to_base(optical_frame, frame.stamp_s, arm)
        while self._held_ids:
            pipeline.perceiver.note_held(self._held_ids.pop())
        scene = pipeline.perceiver.perceive(frame, optical_to_base, arm)
        pipeline.latest, pipeline.optical_frame = scene, optical_frame
        pipeline.scanner.scene = scene
        self._last_error = ""
        if not self._ready:
            self._ready = True
            self._schedule(lambda: pipeline.scanner.start(self._cancel_token))
            self._schedule(self.send_heartbeat)
        return scene

    def _schedule(self, work: Callable[[], None]) -> None:
        """From any thread, schedule brief work on the executor, unless it has shut down."""
        if self.executor:
            on_executor(self, work)

    def _publish(self) -> None:
        """Publish the latest scene if it has changed. Call it on the executor's thread."""
        pipeline = self._pipeline
        if not pipeline or not (scene := pipeline.latest):
            return
        try:
            if _has_changed(previous := pipeline.published, scene):
                pipeline.published = scene
                for warning in scene.warnings:
                    if previous is None or warning not in previous.warnings:
                        self.get_logger().warning(warning)
                self._scene_publisher.publish(conversions.scene_to_message(scene))
                self._display.show(scene, pipeline.optical_frame)
        except Exception as error:
            self.get_logger().warning(as_reportable(self, error).message)


def _has_changed(old: Scene | None, new: Scene) -> bool:
    """Whether a scene differs enough from the published one to be published too."""
    if old is None or old.warnings != new.warnings or len(old.entities) != len(new.entities):
        return True
    return old.entities is not new.entities and any(
        (one.id, one.kind, one.support_id) != (other.id, other.kind, other.support_id)
        or one.picture is not other.picture
        or abs(one.visible_fraction - other.visible_fraction) > 0.1
        or (one.visible_fraction == 0) != (other.visible_fraction == 0)
        or np.linalg.norm(one.center_m - other.center_m) > _MIN_PUBLISHED_MOVE_M
        for one, other in zip(old.entities, new.entities, strict=True)
    )


def main() -> None:
    # Use one thread: the images are small, and the reasoning node's model needs the other cores.
    cv2.setNumThreads(1)
    run_node(PerceptionNode)


if __name__ == "__main__":
    main()
