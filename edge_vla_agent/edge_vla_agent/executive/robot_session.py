"""One goal's use of the robot: its latest scene, the held object, its phase and its timings."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace

import numpy as np

from edge_vla_agent.protocols import Robot
from edge_vla_common.cancellation import CancelToken
from edge_vla_common.errors import EdgeVlaError
from edge_vla_common.geometry.transforms import Transform, make_transform
from edge_vla_common.scene_analysis import areas
from edge_vla_common.types.motion import (
    ArmState,
    MotionPrimitive,
    MotionRequest,
    MotionResult,
    MotionStage,
)
from edge_vla_common.types.plan import Plan, Relation, Step, Task
from edge_vla_common.types.result import Phase, Timings, is_declined
from edge_vla_common.types.scene import NO_ENTITY, Entity, Scene

_PHASES = {
    MotionPrimitive.PICK: Phase.PICKING,
    MotionPrimitive.PLACE: Phase.PLACING,
    MotionPrimitive.PUT_BACK: Phase.PLACING,
    MotionPrimitive.PUSH: Phase.PLACING,
    MotionPrimitive.POINT: Phase.POINTING,
    MotionPrimitive.HOME: Phase.HOMING,
}


@dataclass
class HeldObjectTracker:
    """Remembers the last picked entity across goals, since the camera cannot see it when held."""

    entity: Entity | None = None  # As it was seen before the pick.
    grasp_to_base: Transform = field(default_factory=lambda: np.eye(4))  # The tool, at the pick.

    def remember(self, entity: Entity) -> None:
        self.entity = entity

    def from_where_it_stood(self, step: Step, scene: Scene) -> Step:
        """Shift the area of a step that was planned from the position of the hand in ``scene``."""
        thing, entity = scene.find(step.object_id), self.entity
        is_relative = step.relation in (Relation.DIRECTION, Relation.IN_PLACE)
        if not (is_relative and step.area and thing and entity and entity.id == thing.id):
            return step
        shift_m = thing.center_m[:2] - entity.center_m[:2]
        area = areas.area_of(areas.shape_of(step.area), step.area.preferred_m, shift_m)
        return replace(step, area=area)

    def add_held_entity(self, scene: Scene, arm: ArmState) -> Scene:
        """Add the held entity at the tool's position, so that an instruction can refer to it."""
        entity = self.entity
        if entity is None or not (arm.holding and arm.is_current) or arm.held_id != entity.id:
            return scene
        tool_m = arm.tool_to_base[:3, 3]
        camera = scene.view_of(entity).camera
        x, y = camera.project(tool_m).clip(
            0, (camera.intrinsics.width - 1, camera.intrinsics.height - 1)
        )
        held = replace(
            entity.moved(make_transform(np.eye(3), tool_m - entity.center_m)),
            pixel=(int(x), int(y)),
            mask=replace(entity.mask, inside=entity.mask.inside[:0, :0]),  # An empty mask.
            support_id=NO_ENTITY,
            visible_fraction=0.0,
        )
        others = [each for each in scene.entities if each.id != entity.id]
        return replace(scene, entities=(*others, held))


@dataclass(eq=False)
class RobotSession:
    """Sends one goal's requests to the robot, and times each.

    Attributes:
        scene: The latest observation.
        has_touched: Whether the arm has made any motion other than going home.
        is_scene_stale: Whether it has made such a motion since ``scene`` was observed.
    """

    robot: Robot
    held_object: HeldObjectTracker
    cancel: CancelToken
    on_phase: Callable[[], None]
    dry_run: bool
    scene: Scene = field(init=False, repr=False)
    phase: Phase = Phase.OBSERVING
    timings: Timings = field(default_factory=Timings)
    observed_at: float = field(default_factory=time.monotonic)
    has_touched: bool = False
    is_scene_stale: bool = False

    @property
    def arm(self) -> ArmState:
        return self.robot.arm_state()

    def holds(self, step: Step) -> bool:
        """Whether the gripper holds the step's object."""
        arm = self.arm
        return arm.holding and arm.held_id == step.object_id

    def observe(self, phase: Phase = Phase.OBSERVING) -> None:
        timing = "verification_s" if phase is Phase.VERIFYING else "perception_s"
        with self._timed_phase(phase, timing):
            self.scene = self.robot.observe(self.cancel)
        self.observed_at = time.monotonic()
        self.is_scene_stale = False

    def glance(self) -> Scene:
        """Observe from where the arm is. It may hide things there, so ``scene`` is kept."""
        with self._timed_phase(Phase.VERIFYING, "verification_s"):
            return self.robot.observe(self.cancel)

    def go_home_and_observe(self, phase: Phase = Phase.OBSERVING) -> None:
        if not self.arm.at_home:
            self.run(MotionPrimitive.HOME)
        self.observe(phase)

    def put_down_held(self) -> None:
        """Return any held object to where it was picked, and observe the result."""
        if self.arm.holding:
            self.run(MotionPrimitive.PUT_BACK)
            self.go_home_and_observe()

    def ground(self, instruction: str, conversation_id: str) -> Plan:
        scene = self.held_object.add_held_entity(self.scene, self.arm)
        with self._timed_phase(Phase.GROUNDING, "reasoning_s"):
            plan = self.robot.ground(instruction, scene, conversation_id, self.cancel)
        if scene is self.scene or not plan.steps:
            return plan
        first = self.held_object.from_where_it_stood(plan.steps[0], scene)
        return replace(plan, steps=(first, *plan.steps[1:]))

    def run(self, primitive: MotionPrimitive, step: Step | None = None) -> MotionResult:
        # In a PLACE step another motion always follows, so the arm need not pause after this one.
        continues = step is not None and step.task is Task.PLACE
        request = MotionRequest(primitive=primitive, scene=self.scene, step=step)
        return self._send(replace(request, dry_run=self.dry_run, continues=continues))

    def check_feasible(self, primitive: MotionPrimitive, step: Step, scene: Scene) -> None:
        """Have the control node plan a motion in a hypothetical scene, and raise if it cannot."""
        self._send(MotionRequest(primitive=primitive, scene=scene, step=step, dry_run=True))

    def _send(self, request: MotionRequest) -> MotionResult:
        motion_phase = _PHASES[request.primitive]

        def on_stage(stage: MotionStage) -> None:
            phase = Phase.CONFIRMING if stage is MotionStage.CONFIRMING else motion_phase
            if phase is not self.phase:
                self._enter(phase)

        may_touch = not request.dry_run and request.primitive is not MotionPrimitive.HOME
        try:
            with self._timed_phase(motion_phase, "motion_s"):
                result = self.robot.run(request, self.cancel, on_stage)
        except EdgeVlaError as error:
            may_touch &= not is_declined(error.code)
            raise
        finally:
            self.has_touched |= may_touch
            self.is_scene_stale |= may_touch
        self.timings.planning_s += result.planning_s
        self.timings.motion_s = max(0.0, self.timings.motion_s - result.planning_s)
        return result

    @contextmanager
    def _timed_phase(self, phase: Phase, timing: str) -> Iterator[None]:
        """Enter a phase, and add the block's duration to the `Timings` field named ``timing``."""
        self.cancel.raise_if_cancelled()
        self._enter(phase)
        started_at = time.monotonic()
        try:
            yield
        finally:
            total_s = getattr(self.timings, timing) + time.monotonic() - started_at
            setattr(self.timings, timing, total_s)

    def _enter(self, phase: Phase) -> None:
        self.phase = phase
        self.on_phase()
