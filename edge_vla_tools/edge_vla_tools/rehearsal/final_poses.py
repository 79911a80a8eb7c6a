"""Reports where each object ended in a rehearsal, from the state of the rehearsal's simulator."""

import math
from collections.abc import Mapping

from edge_vla_agent.skills.things import rounded
from edge_vla_common.geometry.transforms import FloatArray
from edge_vla_sim.worlds.body import Body
from edge_vla_sim.worlds.relations import holds, is_between_fingers
from edge_vla_sim.worlds.scene import SceneObject, Shape
from edge_vla_sim.worlds.tasks import Goal, GoalRelation
from edge_vla_tools.rehearsal.job import FinalPose

_MIN_MOVE_M = 0.01  # An object that shifted by less counts as not moved.
_MIN_UPRIGHT_COSINE = math.cos(math.radians(30))  # An object that tilts by more has toppled.


def final_poses_of(
    before: Mapping[str, Body],
    after: Mapping[str, Body],
    ids: Mapping[str, int],
    grip_m: FloatArray | None,
) -> list[FinalPose]:
    """The final pose of each object. Cards are left out, because they never move.

    ``ids`` gives the real entity's id for each simulated body's name. ``grip_m`` is the tool point
    in the base frame, or None if the gripper is empty.
    """
    final_poses = []
    for name, body in after.items():
        if not isinstance(body.thing, SceneObject):
            continue
        supports = [
            other
            for other in after
            if other != name
            and holds(Goal(object=name, relation=GoalRelation.ON, target=other), after)
        ]
        support = max(supports, key=lambda other: after[other].surface_z_m, default=None)
        final_poses.append(
            FinalPose(
                id=ids[name],
                start_m=rounded(before[name].center_m),
                end_m=rounded(body.center_m),
                moved=math.dist(before[name].center_m, body.center_m) > _MIN_MOVE_M,
                toppled=body.thing.shape is not Shape.SPHERE
                and body.to_base[2, 2] < _MIN_UPRIGHT_COSINE,
                held=grip_m is not None and is_between_fingers(body, grip_m),
                rests_on=ids[support] if support else None,
            )
        )
    return sorted(final_poses, key=lambda each: each.id)


def describe_final_poses(final_poses: list[FinalPose]) -> str:
    """One sentence for each object that moved, toppled or is held."""
    sentences = []
    for each in final_poses:
        if each.moved or each.toppled or each.held:
            location = (
                f"on or in thing {each.rests_on}" if each.rests_on else f"at {list(each.end_m)}"
            )
            toppled_note = " toppled" if each.toppled else ""
            sentences.append(
                f"Thing {each.id} ended{toppled_note} {'in the hand' if each.held else location}."
            )
    return " ".join(sentences) or "Everything ended where it was."
