"""The extension point that proposes where to grasp an entity.

Register a class that takes no arguments under `ENTRY_POINT_GROUP`, and select it with the control
node's parameter ``grasp_generator``. It is created once, in the planning process, so it may load a
model and run slowly without delaying a stop.
"""

from collections.abc import Sequence
from typing import Protocol

from edge_vla_common.types.grasp import Grasp, GraspRequest

ENTRY_POINT_GROUP = "edge_vla.grasp_generators"
MAX_GRASPS = 256
"""The control node considers only this many of the best grasps."""


class GraspGenerator(Protocol):
    """Proposes 6-DoF grasps.

    The generator must keep the open gripper from hitting the entity during the approach. The
    control node checks reach, all other collisions, the site rules, and whether the entity can be
    placed afterwards. So propose alternatives, including each grasp turned by 180 degrees if the
    gripper is symmetric.
    """

    def generate(self, request: GraspRequest) -> Sequence[Grasp]:
        """Return one or more grasps, with the highest score first.

        Raises:
            EdgeVlaError: ``NOT_GRASPABLE``, with the reason for the user, if there is none.
        """
