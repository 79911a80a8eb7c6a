"""Which of the user's environment variables reach the portable runtime, and what is added."""

import re
from collections.abc import Mapping

# Another Python, ROS, Gazebo or compiler: any of these would mix its libraries with ours.
_FOREIGN = re.compile(
    r"PYTHON(PATH|HOME|USERBASE|SAFEPATH|OPTIMIZE|PLATLIBDIR)|VIRTUAL_ENV|MYPYPATH"
    r"|_?CONDA_(?!CHANNEL_ALIAS).*|(AMENT|COLCON|CMAKE|GEM)_.*|RUBY(LIB|OPT)"
    r"|ROS_(DISTRO|VERSION|PYTHON_VERSION|PACKAGE_PATH|LOCALHOST_ONLY)|RMW_IMPLEMENTATION"
    r"|(GZ|IGN)_(?!SIM_RESOURCE_).*_PATH|QT_(QPA_PLATFORM_)?PLUGIN_PATH|QML2_IMPORT_PATH"
    r"|LD_LIBRARY_PATH|LIBRARY_PATH|CPATH|CC|CXX|(C|CPP|CXX|LD)FLAGS|EDGE_VLA_SIM_PREFIX"
    # Common in containers. It would have every start compile SciPy and PyTorch again.
    r"|PYTHONDONTWRITEBYTECODE"
)
# With one of these, the user has said how far DDS is to reach.
_DDS_REACH = (
    "ROS_AUTOMATIC_DISCOVERY_RANGE",
    "ROS_DISCOVERY_SERVER",
    "FASTRTPS_DEFAULT_PROFILES_FILE",
    "FASTDDS_DEFAULT_PROFILES_FILE",
)
_NO_TELEMETRY = {"HF_HUB_DISABLE_TELEMETRY": "1", "DO_NOT_TRACK": "1"}


def without_foreign_settings(variables: Mapping[str, str]) -> dict[str, str]:
    return {name: value for name, value in variables.items() if not _FOREIGN.fullmatch(name)}


def with_quiet_defaults(variables: Mapping[str, str]) -> dict[str, str]:
    """No telemetry, and Gazebo on loopback, unless the user has set otherwise."""
    return {"GZ_IP": "127.0.0.1", **_NO_TELEMETRY, **variables}


def with_dds_on_loopback_by_default(variables: Mapping[str, str]) -> dict[str, str]:
    if any(variables.get(name) for name in _DDS_REACH):
        return dict(variables)
    return {**variables, "ROS_AUTOMATIC_DISCOVERY_RANGE": "LOCALHOST"}
