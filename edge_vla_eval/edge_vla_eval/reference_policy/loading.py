"""Loads the reference policy with the SigLIP2 model. Importing this module loads torch."""

from edge_vla_common.errors import InputError
from edge_vla_description.errors import RobotProfileError
from edge_vla_description.profile import load_robot_profile
from edge_vla_eval.reference_policy.action_selection import ActionSelector
from edge_vla_eval.reference_policy.policy import ReferencePolicy
from edge_vla_reasoning.backends.embedded.settings import EmbeddedSettings
from edge_vla_reasoning.backends.embedded.siglip import Siglip
from edge_vla_reasoning.backends.embedded.weights import find_weights


def load_reference_policy(robot: str) -> ReferencePolicy:
    """Load the policy for a robot profile, given by name or path."""
    try:
        profile = load_robot_profile(robot)
    except RobotProfileError as error:
        raise InputError(str(error)) from error
    settings = EmbeddedSettings()
    return ReferencePolicy(profile, ActionSelector(Siglip(find_weights(settings), settings)))
