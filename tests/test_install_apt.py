"""requirements/install-apt.sh, with doubles of the package tools that record their arguments."""

import os
import subprocess
from pathlib import Path

import pytest

SCRIPT = Path(__file__).parents[1] / "requirements" / "install-apt.sh"
TOOLS = {
    "apt-get": '[[ "$*" != *moveit-py* || $HAS_MOVEIT_PY = True ]]',
    "rosdep": '[[ $1 != install || "$*" = *--skip-keys*moveit_py* ]]',
    "dpkg-query": "echo 'ii ros-humble-moveit-core'; echo 'rc ros-humble-removed'",
}


@pytest.mark.parametrize("has_moveit_py", [True, False])
def test_moveit_is_upgraded_and_a_missing_moveit_py_is_survived(tmp_path, has_moveit_py):
    for name, body in TOOLS.items():
        (tmp_path / name).write_text(f'#!/bin/bash\necho "{name} $*" >>calls\n{body}\n')
        (tmp_path / name).chmod(0o755)
    variables = {"PATH": f"{tmp_path}:{os.defpath}", "HAS_MOVEIT_PY": str(has_moveit_py)}
    done = subprocess.run(
        ["bash", SCRIPT], cwd=tmp_path, env=variables, capture_output=True, text=True, check=True
    )
    calls = (tmp_path / "calls").read_text().splitlines()
    assert "apt-get install -y --only-upgrade ros-humble-moveit-core" in calls
    installs = "apt-get install -y --no-install-recommends ros-humble-moveit-py" in calls
    assert installs is has_moveit_py
    assert ("build MoveIt's humble branch" in done.stderr) is not has_moveit_py
