import pytest

from edge_vla_common.config.network import dds_settings, is_dds_on_loopback

RANGE, PROFILE = "ROS_AUTOMATIC_DISCOVERY_RANGE", "FASTRTPS_DEFAULT_PROFILES_FILE"
SOURCED_HUMBLE = {"ROS_DISTRO": "humble", "ROS_LOCALHOST_ONLY": "0"}
NETWORKS = [{RANGE: "SUBNET"}, {"ROS_DISCOVERY_SERVER": "a:1"}, {PROFILE: "mine.xml"}]


def test_humble_stays_on_loopback_though_sourcing_it_says_otherwise():
    assert dds_settings(SOURCED_HUMBLE) == {"ROS_LOCALHOST_ONLY": "1"}
    assert is_dds_on_loopback(SOURCED_HUMBLE)


@pytest.mark.parametrize("asked", NETWORKS)
@pytest.mark.parametrize("installation", [{}, SOURCED_HUMBLE])
def test_a_network_that_the_user_asks_for_is_left_alone(installation, asked):
    assert dds_settings(installation | asked) == {}
    assert not is_dds_on_loopback(installation | asked)


def test_inherited_defaults_are_not_taken_for_the_users_choice():
    inherited = dds_settings({})
    assert dds_settings(inherited) == dds_settings({RANGE: "LOCALHOST"}) == inherited
    assert dds_settings(inherited | {RANGE: "SUBNET"}) == {PROFILE: ""}
    assert dds_settings(inherited | {"ROS_STATIC_PEERS": "a"}) == {PROFILE: "", RANGE: "LOCALHOST"}
