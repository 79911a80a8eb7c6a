import pytest

from edge_vla_bringup.options import ManagerParameters
from edge_vla_bringup.supervision import Beat, StackState, Supervisor
from edge_vla_common.errors import ErrorCode

UNCONFIGURED, INACTIVE, READY = Beat("unconfigured"), Beat("inactive"), Beat("active", True)


def started(**parameters):
    supervisor = Supervisor(ManagerParameters(node_names=("a", "b"), **parameters))
    supervisor.bring_up(0)
    return supervisor


def on_heartbeat(supervisor, now_s, **beats):
    for name, beat in beats.items():
        supervisor.on_heartbeat(name, beat, now_s)
    return supervisor.advance(now_s)


def ready(**parameters):
    supervisor = started(**parameters)
    on_heartbeat(supervisor, 0, a=READY, b=READY)
    assert supervisor.status().state is StackState.READY
    return supervisor


def test_configures_together_activates_in_order_and_halts_in_reverse():
    supervisor = started()
    both = [("a", "configure"), ("b", "configure")]
    assert on_heartbeat(supervisor, 1, a=UNCONFIGURED, b=UNCONFIGURED) == both
    assert on_heartbeat(supervisor, 2, b=INACTIVE) == []
    assert on_heartbeat(supervisor, 600, a=INACTIVE, b=INACTIVE) == [("a", "activate")]
    assert on_heartbeat(supervisor, 601, a=READY) == [("b", "activate")]
    on_heartbeat(supervisor, 602, b=Beat("active", message="Waiting for joint states."))
    assert supervisor.status().message == "b: waiting for joint states"
    on_heartbeat(supervisor, 603, b=READY)
    assert supervisor.status().state is StackState.READY
    supervisor.halt()
    assert on_heartbeat(supervisor, 604) == [("b", "deactivate")]
    assert on_heartbeat(supervisor, 604.1) == []
    assert on_heartbeat(supervisor, 604.2, b=INACTIVE) == [("a", "deactivate")]
    on_heartbeat(supervisor, 606)
    assert not supervisor.halting


def test_a_lost_request_is_repeated():
    supervisor = started()
    assert on_heartbeat(supervisor, 1, a=UNCONFIGURED) == [("a", "configure")]
    assert on_heartbeat(supervisor, 1.5, a=UNCONFIGURED) == []
    assert on_heartbeat(supervisor, 5, a=UNCONFIGURED) == [("a", "configure")]


@pytest.mark.parametrize(
    ("beat", "goes_on_beating", "limit"),
    [
        (None, False, "start_timeout_s"),
        (UNCONFIGURED, False, "configure_timeout_s"),
        (UNCONFIGURED, True, "configure_timeout_s"),
        (Beat("active", message="Waiting for images."), True, "ready_timeout_s"),
        (READY, False, "heartbeat_timeout_s"),
    ],
)
def test_every_wait_ends(beat, goes_on_beating, limit):
    supervisor = started()
    first = {"b": beat} if beat else {}
    on_heartbeat(supervisor, 0, a=READY, **first)
    limit_s = getattr(ManagerParameters(), limit)
    for now_s, failed in [(limit_s - 1, False), (limit_s + 1, True)]:
        on_heartbeat(supervisor, now_s, a=READY, **(first if goes_on_beating else {}))
        assert (supervisor.status().state is StackState.FAILED) == failed
    assert "The b node" in supervisor.status().message
    assert limit in supervisor.status().message


def test_a_lacking_input_is_reported_only_if_it_lasts():
    supervisor = ready()
    for now_s, state in [(1, StackState.READY), (10, StackState.DEGRADED)]:
        on_heartbeat(supervisor, now_s, a=READY, b=Beat("active", message="Waiting for images."))
        assert supervisor.status().state is state


def test_a_node_is_shown_as_silent_well_before_it_counts_as_lost():
    supervisor = ready()
    on_heartbeat(supervisor, 4, a=READY)
    assert [node.describe() for node in supervisor.nodes.values()] == ["ready", "silent"]
    assert supervisor.status().state is StackState.READY
    on_heartbeat(supervisor, 5, b=READY)
    assert supervisor.nodes["b"].describe() == "ready"


def test_a_node_that_the_user_takes_down_stays_down():
    supervisor = ready()
    for now_s, beat in enumerate([INACTIVE, UNCONFIGURED, UNCONFIGURED, INACTIVE]):
        assert on_heartbeat(supervisor, 1000 * now_s, a=READY, b=beat) == []
        assert supervisor.status().state is StackState.PAUSED
    on_heartbeat(supervisor, 4000, a=READY, b=READY)
    assert supervisor.status().state is StackState.READY


@pytest.mark.parametrize("last_words", [[], [INACTIVE, Beat("finalized")]])
def test_a_respawned_node_is_brought_up_again(last_words):
    supervisor = ready(respawn_timeout_s=60)
    for beat in last_words:
        on_heartbeat(supervisor, 1, b=beat)
    on_heartbeat(supervisor, 30, a=READY)
    assert (supervisor.status().state, supervisor.status().lost) == (StackState.DEGRADED, ("b",))
    assert on_heartbeat(supervisor, 31, b=UNCONFIGURED) == [("b", "configure")]
    assert on_heartbeat(supervisor, 32, b=INACTIVE) == [("b", "activate")]


def test_a_failed_transition_carries_the_nodes_own_code():
    supervisor = started()
    on_heartbeat(supervisor, 0, a=UNCONFIGURED)
    on_heartbeat(supervisor, 1, a=Beat("unconfigured", code=305, message="No server."))
    assert supervisor.status().code == ErrorCode.MODEL_UNAVAILABLE
    assert supervisor.status().message.endswith("No server.")


def test_a_stack_that_is_not_ready_stays_up_while_it_is_calibrated():
    supervisor = Supervisor(ManagerParameters(node_names=("perception",), ready_timeout_s=10))
    supervisor.bring_up(0)

    def state_after(seconds, *nodes):
        for now_s in seconds:
            for node in nodes:
                supervisor.on_heartbeat(node, Beat("active"), now_s)
            supervisor.advance(now_s)
        return supervisor.status().state

    assert state_after(range(60), "perception", "edge_vla_calibrate_1") is StackState.STARTING
    assert state_after(range(60, 75), "perception") is StackState.FAILED
