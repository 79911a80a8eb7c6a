"""Checks a robot's declared capabilities against its drivers and each motion primitive."""

from edge_vla_common.errors import ConfigurationError, EdgeVlaError, ErrorCode
from edge_vla_common.protocols.embodiment import Embodiment
from edge_vla_common.types.embodiment import BodyFeatures, Capability
from edge_vla_common.types.motion import MotionPrimitive

# Every other primitive needs a gripper too.
_ARM_ONLY = (MotionPrimitive.HOME, MotionPrimitive.POINT, MotionPrimitive.MOVE_TO_POSE)


def require_capable(features: BodyFeatures, primitive: MotionPrimitive) -> None:
    """Raise ``UNSUPPORTED`` if the robot lacks a part that a primitive needs."""
    needed = [Capability.ARM] if primitive in _ARM_ONLY else [Capability.ARM, Capability.GRIPPER]
    if missing := [each.value for each in needed if each not in features.capabilities]:
        raise EdgeVlaError(
            ErrorCode.UNSUPPORTED,
            f"The robot '{features.name}' cannot do '{primitive.value}': "
            f"it has no {' and no '.join(missing)}.",
        )


def require_consistent(body: Embodiment) -> None:
    """Raise `ConfigurationError` unless the robot has drivers for exactly its declared parts."""
    for capability, driver in ((Capability.ARM, body.arm), (Capability.GRIPPER, body.gripper)):
        if (capability in body.features.capabilities) != (driver is not None):
            raise ConfigurationError(
                f"The embodiment {type(body).__name__} must declare the capability "
                f"'{capability.value}' if, and only if, it supplies that driver."
            )
