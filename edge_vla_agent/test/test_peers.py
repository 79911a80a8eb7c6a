import uuid

import pytest

from edge_vla_agent.ros.peers import PeerMonitor
from edge_vla_common.ros.presence import Presence

PATIENT_S = 600


@pytest.fixture
def presence():
    return Presence(0, uuid.uuid4().hex, "eye")


@pytest.fixture
def peers(presence):
    return PeerMonitor({"eye": presence})


def test_a_death_on_this_machine_shows_at_once(peers, presence):
    with presence.bind():
        peers.on_heartbeat("eye", "active", True)
        assert (peers.is_ready("eye", PATIENT_S), peers.describe_lost_node(PATIENT_S)) == (True, "")
    peers.on_heartbeat("eye", "active", True)  # It was still on its way.
    assert not peers.is_ready("eye", PATIENT_S)
    assert "eye node has died" in peers.describe_lost_node(PATIENT_S)


def test_a_node_on_another_machine_is_judged_by_its_silence(peers):
    assert (peers.is_ready("eye", PATIENT_S), peers.describe_lost_node(-1)) == (False, "")
    peers.on_heartbeat("eye", "active", True)
    assert (peers.is_ready("eye", PATIENT_S), peers.describe_lost_node(PATIENT_S)) == (True, "")
    assert "silent" in peers.describe_lost_node(-1)


def test_a_death_that_another_machine_announces_shows_at_once(peers):
    for state in ("active", "finalized"):
        peers.on_heartbeat("eye", state, state == "active")
    assert "eye node has ended" in peers.describe_lost_node(PATIENT_S)


def test_a_restart_ends_the_running_goal_and_not_the_next(peers):
    for state in ("active", "unconfigured", "inactive", "active"):
        peers.on_heartbeat("eye", state, state == "active")
    assert "restarted" in peers.describe_lost_node(PATIENT_S)
    peers.begin_goal()
    assert (peers.is_ready("eye", PATIENT_S), peers.describe_lost_node(PATIENT_S)) == (True, "")
