"""Synthetic episodes on the toy table, built from scripted arm states."""

import numpy as np
from toy_table import BALL, CUBE, mat, scene_of, step, thing

from edge_vla_common.geometry.transforms import make_transform
from edge_vla_common.types.motion import ArmState
from edge_vla_skills.policy.feedback.episode import ArmSample, Episode, FinalState

HOME_M = (0.0, 0.4, 0.3)
CUBE_AT, MAT_AT, BALL_AT = (0.4, -0.2), (0.6, 0.1), (0.4, 0.0)
GRIP_Z_M = 0.02


def arm_at(tip_m, *, holding=False, width_m=None):
    return ArmState(
        moving=tuple(tip_m) != HOME_M,
        at_home=tuple(tip_m) == HOME_M,
        holding=holding,
        gripper_width_m=(0.04 if holding else 0.085) if width_m is None else width_m,
        tool_to_base=make_transform(np.eye(3), tip_m),
        body_spheres_m=np.zeros((0, 4)),
    )


def frame(shade):
    return np.full((48, 64, 3), shade, np.uint8)


def table(cube=CUBE_AT, ball=BALL_AT, *more, cube_id=CUBE, shade=0):
    things = [thing(each, *at) for each, at in ((cube_id, cube), (BALL, ball)) if at]
    return scene_of(*things, mat(*MAT_AT), *more).with_image(frame(shade))


def lift(at):
    """The arm's states from home until it has lifted what is there."""
    low, high = (*at, GRIP_Z_M), (*at, 0.15)
    return [*map(arm_at, (HOME_M, high, low)), *(arm_at(m, holding=True) for m in (low, high))]


def carry(start, end, release_z_m=GRIP_Z_M):
    low, high = (*end, release_z_m), (*end, 0.15)
    return [
        *lift(start),
        *(arm_at(m, holding=True) for m in (high, low)),
        *map(arm_at, (low, high)),
    ]


def episode(arms, after=None, *, steps=None, before=None, holding=False, arm_after=None):
    """An episode with a sample every 0.5 s. It is finished if it has a scene ``after``."""
    return Episode(
        instruction="put the cube on the mat",
        steps=(step(),) if steps is None else tuple(steps),
        before=before or table(),
        arm_samples=tuple(ArmSample(number / 2, arm) for number, arm in enumerate(arms)),
        frames=tuple(frame(10 * number % 250) for number in range(1, len(arms) + 1)),
        after=after and FinalState(after, arm_after or arm_at(HOME_M, holding=holding)),
    )


def ended(success):
    end = MAT_AT if success else (0.6, -0.1)
    return episode(carry(CUBE_AT, end), table(end, shade=250))
