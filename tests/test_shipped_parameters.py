"""The parameter files for real hardware hold only what the nodes accept."""

import pytest

from edge_vla_bringup.options import StackOptions
from edge_vla_bringup.parameter_files import validate_parameters
from edge_vla_tools.stack import NODE_PARAMETERS


@pytest.mark.parametrize("camera", ["realsense", "azure_kinect"])
def test_an_arm_and_a_camera_layer(camera):
    options = StackOptions(sim=False, params_file=f"ur,{camera}")
    parameters = validate_parameters(options, NODE_PARAMETERS)
    assert parameters["control"].speed_scale <= 0.2
    assert not parameters["perception"].camera.trigger_topic
