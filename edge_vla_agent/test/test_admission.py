import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from edge_vla_agent.executive.admission import Admission
from edge_vla_agent.executive.goal import Goal
from edge_vla_common.cancellation import CancelToken
from edge_vla_common.errors import EdgeVlaError, ErrorCode

FIRST = Goal(instruction="first", request_key="k")


def code_of(admission, goal):
    with pytest.raises(EdgeVlaError) as raised:
        admission.run(goal, pytest.fail, CancelToken())
    return raised.value.code


def test_while_busy_another_goal_is_refused_and_a_repeat_shares_the_result():
    admission, started, release = Admission(), threading.Event(), threading.Event()

    def work():
        started.set()
        release.wait(10)
        return "result"

    with ThreadPoolExecutor() as threads:
        first = threads.submit(admission.run, FIRST, work, CancelToken())
        assert started.wait(10)
        repeat = threads.submit(admission.run, FIRST, pytest.fail, CancelToken())
        assert code_of(admission, Goal(instruction="second")) is ErrorCode.BUSY
        release.set()
    assert first.result() == repeat.result() == "result"
    assert admission.run(FIRST, pytest.fail, CancelToken()) == "result"


def test_a_key_cannot_stand_for_two_requests():
    admission = Admission()
    admission.run(FIRST, lambda: "result", CancelToken())
    assert code_of(admission, Goal(instruction="other", request_key="k")) is ErrorCode.INVALID_INPUT


@pytest.mark.parametrize("name", ["request_key", "conversation_id"])
def test_an_id_has_a_limit(name):
    admission = Admission()
    assert admission.run(Goal(instruction="a", **{name: "x" * 1000}), lambda: 1, CancelToken()) == 1
    assert (
        code_of(admission, Goal(instruction="a", **{name: "x" * 1001})) is ErrorCode.INVALID_INPUT
    )


def test_a_crash_frees_the_lock():
    admission = Admission()
    with pytest.raises(ZeroDivisionError):
        admission.run(Goal(instruction="a"), lambda: 1 / 0, CancelToken())
    assert admission.run(Goal(instruction="a"), lambda: "result", CancelToken()) == "result"


def test_a_conversation_id_cannot_have_the_resume_prefix():
    goal = Goal(instruction="point at the cube", conversation_id="resume:0a1b")
    assert code_of(Admission(), goal) is ErrorCode.INVALID_INPUT
