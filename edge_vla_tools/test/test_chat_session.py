"""Ctrl-C that comes just as a call ends well."""

import signal

import pytest

pytest.importorskip("rclpy")

from edge_vla_tools.chat.session import _ClientStack


class LateClient:
    def start_call(self, skill, arguments, **options):
        return self

    def wait(self, timeout_s):
        signal.raise_signal(signal.SIGINT)
        return True

    def result(self):
        return "done"


def test_after_a_look_it_ends_the_request_before_the_planner_is_asked():
    with pytest.raises(KeyboardInterrupt):
        _ClientStack(LateClient()).call("robot_state", {}, dry_run=True)


def test_after_a_move_the_result_is_still_told_and_no_other_call_starts():
    stack = _ClientStack(LateClient())
    assert stack.call("home", {}) == "done"
    with pytest.raises(KeyboardInterrupt):
        stack.call("home", {})
