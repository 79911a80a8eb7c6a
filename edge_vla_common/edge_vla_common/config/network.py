"""Keeps DDS on loopback, unless the user's environment asks for a network.

On Jazzy, ``ROS_AUTOMATIC_DISCOVERY_RANGE=LOCALHOST`` only limits where a node looks for peers. The
node still listens on every interface, and answers whoever knows its address. So Fast DDS is given a
profile that binds 127.0.0.1. On Humble, ``ROS_LOCALHOST_ONLY=1`` does that.
"""

import os
from collections.abc import Mapping
from pathlib import Path

_RANGE_ENV_VAR = "ROS_AUTOMATIC_DISCOVERY_RANGE"
_PROFILE_ENV_VAR = "FASTRTPS_DEFAULT_PROFILES_FILE"
_LOOPBACK_PROFILE = Path(__file__).with_name("loopback.xml")
# A user who sets one of these has chosen which hosts DDS may reach. ROS_LOCALHOST_ONLY=0 does not
# count, because Humble's setup script sets it.
NETWORK_SETTINGS = (
    "CYCLONEDDS_URI",
    "FASTDDS_DEFAULT_PROFILES_FILE",
    _PROFILE_ENV_VAR,
    "ROS_DISCOVERY_SERVER",
    "ROS_STATIC_PEERS",
)


def dds_settings(variables: Mapping[str, str]) -> dict[str, str]:
    """The DDS variables to add to the environment ``variables``. Adding them is idempotent."""
    if variables.get("ROS_DISTRO") == "humble":
        return {} if _asks_for_network(variables) else {"ROS_LOCALHOST_ONLY": "1"}
    if not _asks_for_network(variables):
        # With any other range, ROS would add a transport of its own, on every interface.
        return {_RANGE_ENV_VAR: "SYSTEM_DEFAULT", _PROFILE_ENV_VAR: str(_LOOPBACK_PROFILE)}
    settings = {_PROFILE_ENV_VAR: ""} if _has_loopback_profile(variables) else {}
    if variables.get("ROS_STATIC_PEERS") and _discovery_range(variables) == "LOCALHOST":
        settings[_RANGE_ENV_VAR] = "LOCALHOST"  # Reach the static peers only, not the subnet.
    return settings


def apply_dds_settings() -> None:
    """Apply `dds_settings` to this process. Fast DDS reads them when the first node is created."""
    os.environ.update(dds_settings(os.environ))
    if os.environ.get(_PROFILE_ENV_VAR) == "":  # Fast DDS would log an error for an empty path.
        del os.environ[_PROFILE_ENV_VAR]


def is_dds_on_loopback(variables: Mapping[str, str]) -> bool:
    return variables.get("ROS_LOCALHOST_ONLY") == "1" or not _asks_for_network(variables)


def _asks_for_network(variables: Mapping[str, str]) -> bool:
    user_settings = {name for name in NETWORK_SETTINGS if variables.get(name)}
    if _has_loopback_profile(variables):
        user_settings.remove(_PROFILE_ENV_VAR)
    if "cyclonedds" not in variables.get("RMW_IMPLEMENTATION", ""):
        user_settings.discard("CYCLONEDDS_URI")
    return bool(user_settings) or _discovery_range(variables) != "LOCALHOST"


def _discovery_range(variables: Mapping[str, str]) -> str:
    """The discovery range that the user has asked for."""
    value = variables.get(_RANGE_ENV_VAR) or "LOCALHOST"
    return "LOCALHOST" if value == "SYSTEM_DEFAULT" and _has_loopback_profile(variables) else value


def _has_loopback_profile(variables: Mapping[str, str]) -> bool:
    """Whether the Fast DDS profile is ``loopback.xml``, from any installed copy of this package."""
    return Path(variables.get(_PROFILE_ENV_VAR, "")).parts[-3:] == _LOOPBACK_PROFILE.parts[-3:]
