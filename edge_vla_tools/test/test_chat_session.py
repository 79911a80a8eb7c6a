"""Ctrl-C that arrives just as a call succeeds, in a terminal and in a background job."""

import signal

import pytest

pytest.importorskip("rclpy")

from edge_vla_tools.chat.session import _ClientStack


@pytest.fixture(autouse=True, params=[signal.default_int_handler, signal.SIG_IGN])
def _inherited_sigint(request):
    before = signal.signal(signal.SIGINT, request.param)
    yield
    signal.signal(signal.SIGINT, before)


class LateClient:
    def start_call(self, skill, arguments, **options):
        return self

    def wait(self, timeout_s):
        signal.raise_signal(signal.SIGINT)
        return True

    def result(self):
        return "done"


def test_ctrl_c_during_a_dry_run_ends_the_request():
    with pytest.raises(KeyboardInterrupt):
        _ClientStack(LateClient()).call("robot_state", {}, dry_run=True)


def test_ctrl_c_during_a_move_keeps_its_result_and_blocks_the_next_call():
    stack = _ClientStack(LateClient())
    assert stack.call("home", {}) == "done"
    with pytest.raises(KeyboardInterrupt):
        stack.call("home", {})
