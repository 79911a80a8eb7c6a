"""Filters the user's environment variables for the portable runtime, and adds defaults."""

import re
from collections.abc import Mapping

from edge_vla_common.config.network import dds_settings

# Settings of another Python, ROS, Gazebo or compiler, which would mix its libraries with ours.
_FOREIGN_VARIABLES = re.compile(
    r"PYTHON(PATH|HOME|USERBASE|SAFEPATH|OPTIMIZE|PLATLIBDIR)|VIRTUAL_ENV|MYPYPATH"
    r"|_?CONDA_(?!CHANNEL_ALIAS).*|(AMENT|COLCON|CMAKE|GEM)_.*|RUBY(LIB|OPT)"
    r"|ROS_(DISTRO|VERSION|PYTHON_VERSION|PACKAGE_PATH|LOCALHOST_ONLY)|RMW_IMPLEMENTATION"
    r"|(GZ|IGN)_(?!SIM_RESOURCE_).*_PATH|QT_(QPA_PLATFORM_)?PLUGIN_PATH|QML2_IMPORT_PATH"
    r"|LD_LIBRARY_PATH|LIBRARY_PATH|CPATH|CC|CXX|(C|CPP|CXX|LD)FLAGS|EDGE_VLA_SIM_PREFIX"
    # Containers often set this, which would recompile SciPy and PyTorch at every start.
    r"|PYTHONDONTWRITEBYTECODE"
)
_NO_TELEMETRY = {"HF_HUB_DISABLE_TELEMETRY": "1", "DO_NOT_TRACK": "1"}


def without_foreign_settings(variables: Mapping[str, str]) -> dict[str, str]:
    return {
        name: value for name, value in variables.items() if not _FOREIGN_VARIABLES.fullmatch(name)
    }


def with_offline_defaults(variables: Mapping[str, str]) -> dict[str, str]:
    """Turn telemetry off and keep Gazebo on loopback, unless the user has set otherwise."""
    return {"GZ_IP": "127.0.0.1", **_NO_TELEMETRY, **variables}


def with_dds_on_loopback_by_default(variables: Mapping[str, str]) -> dict[str, str]:
    return {**variables, **dds_settings(variables)}
