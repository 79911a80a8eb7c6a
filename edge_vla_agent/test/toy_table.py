"""A stand-in for the other nodes, into which tests inject faults."""

from dataclasses import replace

import numpy as np

from edge_vla_common.errors import EdgeVlaError, ErrorCode
from edge_vla_common.geometry.transforms import make_transform, yaw_rotation
from edge_vla_common.scene_analysis.areas import moved_to, origin_of
from edge_vla_common.types.camera import Camera, Intrinsics
from edge_vla_common.types.motion import ArmState, MotionPrimitive, MotionResult, MotionStage
from edge_vla_common.types.plan import Plan, Relation, Step, Task
from edge_vla_common.types.scene import CameraView, Entity, EntityKind, Mask, Scene, SupportSurface

CAMERA = Camera(
    Intrinsics(640, 480, 660, 660, 320, 240),
    make_transform([[0, 1, 0], [1, 0, 0], [0, 0, -1]], (0.5, 0, 1)),
)
CUBE, MAT, BALL = 1, 2, 3


def thing(entity_id, x, y, *, side=0.04, height=0.04, bottom=0.0, kind=EntityKind.OBJECT, **more):
    corners = np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]]) * side / 2 + (x, y)
    return Entity(
        id=entity_id,
        is_hollow=kind is EntityKind.CONTAINER,
        center_m=np.array([x, y, bottom + height / 2]),
        size_m=np.array([side, side, height]),
        footprint_m=corners,
        points_m=np.column_stack([corners, np.full(4, bottom + height)]),
        pixel=(0, 0),
        mask=Mask((0, 0), np.ones((1, 1), bool)),
        picture=np.zeros((1, 1, 4), np.uint8),
        **more,
    )


def mat(x, y):
    return thing(MAT, x, y, side=0.11, height=0.001, kind=EntityKind.CARD)


def scene_of(*entities):
    return Scene(
        stamp_s=0.0,
        frame_id="base_link",
        views=(CameraView(camera=CAMERA),),
        surfaces=(SupportSurface(z_m=0.0),),
        entities=entities,
    )


def step(task=Task.PLACE, object_id=CUBE, relation=Relation.ON):
    plain = Step(task=task, object_id=object_id, object_px=(1, 1), object_name="cube")
    if task is not Task.PLACE:
        return plain
    return replace(plain, relation=relation, target_id=MAT, target_px=(2, 2), target_name="mat")


class ToyTable:
    """`before[skill]` and `after[skill]` queue faults: an error code to raise, or a function."""

    remark = ""
    pushes_for = ()  # The tasks of the steps for which a push is possible.
    release_z_m = 0.02  # The tool's height when it lets go at a target. It grips at 0.02.
    push_fraction = 1.0  # How much of the way a pushed thing goes.

    def __init__(self):
        self.things = {CUBE: thing(CUBE, 0.4, -0.2), MAT: mat(0.6, 0.1), BALL: thing(BALL, 0.4, 0)}
        self.steps = (step(),)
        self.before, self.after = {}, {}
        self.skills = []
        self.held = None
        self.at_home = True
        self.tool_m, self.tool_yaw_rad = (0.0, 0.4, 0.3), 0.0

    def put(self, entity_id, x, y):
        self.things[entity_id] = thing(entity_id, x, y)

    def release(self, spot_m, turn_rad):
        self.things[self.held.id] = moved_to(self.held, spot_m, turn_rad)
        self.held, self.tool_m = None, (*spot_m, 0.02)
        self.tool_yaw_rad += turn_rad

    def arm_state(self):
        return ArmState(
            moving=False,
            at_home=self.at_home,
            holding=self.held is not None,
            held_id=self.held.id if self.held else 0,
            gripper_width_m=0.04,
            tool_to_base=make_transform(yaw_rotation(self.tool_yaw_rad), self.tool_m),
            body_spheres_m=np.zeros((0, 4)),
        )

    def observe(self, cancel):
        self._inject(self.before, "observe")
        return scene_of(*self.things.values())

    def ground(self, instruction, scene, conversation_id, cancel):
        self._inject(self.before, "ground")
        for each in self.steps:
            scene.entity(each.object_id)
        return Plan(self.steps, remark=self.remark)

    def run(self, request, cancel, on_stage):
        self._inject(self.before, request.primitive)
        if request.primitive is MotionPrimitive.PUSH and request.step.task not in self.pushes_for:
            raise EdgeVlaError(ErrorCode.NO_ROOM, "There is no way to push it.")
        if not request.dry_run:
            on_stage(MotionStage.MOVING)
            self.skills.append(request.primitive.value)
            self._move(request)
        result = MotionResult(
            arm=self.arm_state(), planned_tool_to_base=self.arm_state().tool_to_base
        )
        self._inject(self.after, request.primitive)
        return result

    def _move(self, request):
        self.at_home = request.primitive is MotionPrimitive.HOME
        if request.primitive is MotionPrimitive.PICK:
            self.held = self.things.pop(request.step.object_id)
            self.tool_m = (*self.held.center_m[:2], 0.02)
        elif request.primitive is MotionPrimitive.PLACE and request.step.area:
            spot_m = origin_of(request.step, request.scene) + request.step.area.preferred_m[0]
            self.release(spot_m, request.step.turn_rad or 0.0)
        elif request.primitive is MotionPrimitive.PLACE:
            if request.step.relation is Relation.ASIDE:
                x, y = 0.3, -0.4 + 0.1 * self.held.id
            else:
                x, y, _ = request.scene.entity(request.step.target_id).center_m
            self.put(self.held.id, x, y)
            self.held, self.tool_m = None, (x, y, self.release_z_m)
        elif request.primitive is MotionPrimitive.PUSH:
            pushed, goal_m = self.things[request.step.object_id], self.things[MAT].center_m[:2]
            way_m = goal_m - pushed.center_m[:2] if request.step.task is Task.PLACE else (0.04, 0)
            spot_m = pushed.center_m[:2] + np.multiply(self.push_fraction, way_m)
            self.things[pushed.id] = moved_to(pushed, spot_m)
        elif request.primitive is MotionPrimitive.PUT_BACK:
            self.things[self.held.id], self.held = self.held, None
        elif request.primitive is MotionPrimitive.POINT:
            self.tool_m = np.add(request.scene.entity(request.step.object_id).center_m, (0, 0, 0.1))

    def _inject(self, faults, name):
        if faults.get(name):
            fault = faults[name].pop(0)
            if callable(fault):
                fault()
            elif fault is not None:
                raise EdgeVlaError(fault, f"Injected {fault.name}.")
