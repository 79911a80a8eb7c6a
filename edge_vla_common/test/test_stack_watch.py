import os
import signal
import subprocess
import sys
import uuid
from functools import partial

import pytest

from edge_vla_common.ros.presence import Presence, discard_probes, process_state
from edge_vla_common.ros.stack_watch import StackWatch


@pytest.fixture
def presence_of():
    return partial(Presence, 0, uuid.uuid4().hex)


def watching(presence_of):
    losses = []
    return StackWatch(presence_of, lambda *loss: losses.append(loss)), losses


def test_a_local_death_is_reported_once_and_a_remote_node_is_not_taken_for_dead(presence_of):
    watch, losses = watching(presence_of)
    with presence_of("eye").bind():
        for node in ("eye", "far"):
            watch.on_heartbeat(node, "active")
        watch.check()
        assert not losses
    watch.check()
    watch.check()
    watch.on_heartbeat("eye", "unconfigured")
    assert losses == [("eye", "has died")]


@pytest.mark.parametrize(
    ("state", "event"),
    [
        ("inactive", "was deactivated"),
        ("finalized", "has ended"),
        ("unconfigured", "was restarted"),
    ],
)
def test_a_node_is_lost_when_it_stops_being_active(presence_of, state, event):
    watch, losses = watching(presence_of)
    for each in ("unconfigured", "inactive", "active", "active", state, state):
        watch.on_heartbeat("far", each)
    assert losses == [("far", event)]


def test_a_node_that_is_too_busy_to_discard_its_probes_is_alive(presence_of):
    presence = presence_of("eye")
    with presence.bind() as bound:
        bound.listen(1)
        assert all(presence.is_here() for _ in range(5))
        discard_probes(bound)
        with pytest.raises(BlockingIOError):
            bound.accept()


def test_a_frozen_process_and_a_killed_one_are_told_apart():
    with subprocess.Popen([sys.executable, "-S", "-c", "input()"], stdin=subprocess.PIPE) as child:
        assert process_state(child.pid) == (False, False)
        child.send_signal(signal.SIGSTOP)
        os.waitid(os.P_PID, child.pid, os.WSTOPPED | os.WNOWAIT)
        assert process_state(child.pid) == (False, True)
        child.kill()
        os.waitid(os.P_PID, child.pid, os.WEXITED | os.WNOWAIT)
        assert process_state(child.pid) == (True, False)
