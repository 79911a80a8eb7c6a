"""The reference policy with its real model."""

from edge_vla_common.errors import InputError
from edge_vla_description.errors import RobotProfileError
from edge_vla_description.profile import load_robot_profile
from edge_vla_eval.reference_policy.choosing import Chooser
from edge_vla_eval.reference_policy.policy import Reference
from edge_vla_reasoning.backends.embedded.settings import EmbeddedSettings
from edge_vla_reasoning.backends.embedded.siglip import Siglip
from edge_vla_reasoning.backends.embedded.weights import find_weights


def load_reference(robot: str) -> Reference:
    """For a robot profile's name or path."""
    try:
        profile = load_robot_profile(robot)
    except RobotProfileError as error:
        raise InputError(str(error)) from error
    settings = EmbeddedSettings()
    return Reference(profile, Chooser(Siglip(find_weights(settings), settings)))
