"""Motion requests to the control node, and its reports. Metres, in the base frame."""

from dataclasses import dataclass
from enum import Enum

from edge_vla_common.geometry.transforms import FloatArray, Transform
from edge_vla_common.types.plan import Step
from edge_vla_common.types.scene import NO_ENTITY, Scene


class MotionPrimitive(str, Enum):
    """A motion that the control node plans and runs as a whole.

    ``PICK`` ends with the object lifted. ``PLACE`` and ``PUT_BACK`` end with the open gripper above
    the object. ``PUT_BACK`` sets the held object down where it was picked, or at the nearest free
    place. ``POINT`` ends hovering over the object. ``FOLLOW`` runs a policy, via its own action.
    ``PUSH`` makes one straight push towards a ``PLACE`` step's place, or for a ``PICK`` step into
    free space, and ends above the object.
    """

    PICK = "pick"
    PLACE = "place"
    PUT_BACK = "put_back"
    PUSH = "push"
    POINT = "point"
    HOME = "home"
    OPEN = "open"
    CLOSE = "close"
    MOVE_TO_POSE = "move_to_pose"
    FOLLOW = "follow"


class MotionStage(str, Enum):
    """The stage that a running motion primitive is in."""

    PLANNING = "planning"
    CONFIRMING = "confirming"
    MOVING = "moving"
    GRIPPING = "gripping"


@dataclass(frozen=True, eq=False, kw_only=True)
class MotionRequest:
    """A request for one primitive. See ``Manipulate.action`` for the fields."""

    primitive: MotionPrimitive
    scene: Scene | None = None
    step: Step | None = None
    tool_to_base: Transform | None = None
    dry_run: bool = False
    continues: bool = False


@dataclass(frozen=True, eq=False, kw_only=True)
class ArmState:
    """See ``ArmState.msg``. ``body_spheres_m`` is (n, 4): x, y, z and radius.

    ``is_current`` is false if the control node has since died or lost the joint states. Such a
    state must not be reported as the arm's.
    """

    moving: bool
    at_home: bool
    holding: bool
    gripper_width_m: float
    tool_to_base: Transform
    body_spheres_m: FloatArray
    held_id: int = NO_ENTITY
    pushed_id: int = NO_ENTITY
    stop_count: int = 0
    is_current: bool = True


@dataclass(frozen=True, eq=False, kw_only=True)
class MotionResult:
    """The result of a ``Manipulate`` action that succeeded."""

    arm: ArmState
    planned_tool_to_base: Transform | None = None
    reached_tool_to_base: Transform | None = None
    planning_s: float = 0.0


@dataclass(frozen=True, eq=False, kw_only=True)
class JointTrace:
    """Measured joint motion. See ``JointTrace.msg``. ``positions_rad`` is (n, joints)."""

    joint_names: tuple[str, ...]
    stamps_s: FloatArray
    positions_rad: FloatArray
    openings_m: FloatArray
