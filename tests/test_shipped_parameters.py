"""The parameters that we ship or set by default are ones that the nodes accept."""

from pathlib import Path

import pytest

from edge_vla_bringup.options import StackOptions
from edge_vla_bringup.parameter_files import validate_parameters
from edge_vla_bringup.runner import PortableStack
from edge_vla_tools.stack import NODE_PARAMETERS


@pytest.mark.parametrize("camera", ["realsense", "azure_kinect"])
def test_an_arm_and_a_camera_layer(camera):
    options = StackOptions(sim=False, params_file=f"ur,{camera}")
    parameters = validate_parameters(options, NODE_PARAMETERS)
    assert parameters["control"].speed_scale <= 0.2
    assert not parameters["perception"].camera.trigger_topic


@pytest.mark.parametrize(("state_dir", "cap_mb"), [(Path("state"), 1e7), (None, 500)])
def test_only_the_users_own_stack_deletes_their_old_records(tmp_path, state_dir, cap_mb):
    PortableStack(StackOptions(), tmp_path, user_records=True, state_dir=state_dir)._plan()
    written = StackOptions(params_file=tmp_path / "agent.params.yaml")
    assert validate_parameters(written, NODE_PARAMETERS)["agent"].records.max_size_mb == cap_mb
