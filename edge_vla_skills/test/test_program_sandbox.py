import os
import signal
import threading
from pathlib import Path

import pytest

from edge_vla_agent.parameters.programs import ProgramParameters
from edge_vla_common.cancellation import CancelToken
from edge_vla_common.errors import EdgeVlaError, ErrorCode
from edge_vla_skills.programs.sandbox import CallError, Sandbox

STUBBORN = "while True:\n    try:\n        {}\n    except BaseException:\n        note('caught')"
SHARED_LISTS = "x = [1]\nfor _ in range(60):\n    x = [x, x]\nx"


class Host:
    def __init__(self, on_call=lambda: None, **limits):
        self.calls, self.cancel, self._on_call = [], CancelToken(), on_call
        self.sandbox = Sandbox(ProgramParameters(**limits), self.cancel, {"note"}, self._call)

    def _call(self, name, positional, named, line):
        self.calls.append((name, positional, named, line))
        self._on_call()
        return {"count": len(self.calls)}

    def failure(self, source):
        with pytest.raises(EdgeVlaError) as caught:
            self.sandbox.run(source, {})
        return caught.value


def workers():
    children = Path("/proc/self/task").glob("*/children")
    pids = [pid for each in children for pid in each.read_text().split()]
    return [int(pid) for pid in pids if Path(f"/proc/{pid}/comm").read_text().strip() == "monty"]


def test_calls_prints_and_the_result_come_out():
    host = Host()
    source = "print('é', given)\nnote(1, b='é')\nalias = note\n(alias()['count'], {1: None})"
    assert host.sandbox.run(source, {"given": [2]}) == [2, {"1": None}]
    assert host.calls == [("note", (1,), {"b": "é"}, 2), ("note", (), {}, 4)]
    assert host.sandbox.printed == "é [2]\n"


def test_a_failed_call_can_be_caught():
    def fail():
        raise CallError("NOT_FOUND: no zebra")

    source = "try:\n    note()\nexcept RuntimeError as error:\n    text = str(error)\ntext"
    assert Host(fail).sandbox.run(source, {}) == "NOT_FOUND: no zebra"


@pytest.mark.parametrize(
    ("body", "limit"),
    [
        ("while True: pass", "max_compute_s"),
        ("x = 'a' * 10**9", "max_memory_mb"),
        ("x = [[1] * 10000 for _ in range(10**6)]", "max_memory_mb"),
        ("print('a' * 1000)", "max_output_characters"),
    ],
)
def test_a_limit_cannot_be_caught(body, limit):
    host = Host(max_compute_s=0.1 if limit == "max_compute_s" else 60, max_memory_mb=8)
    error = host.failure(STUBBORN.format(body))
    assert error.code is ErrorCode.PROGRAM_LIMIT
    assert limit in error.message
    assert host.calls == []
    assert len(host.sandbox.printed) <= ProgramParameters().max_output_characters


@pytest.mark.parametrize(
    "reach",
    [
        "note(open(PATH).read())",
        "open(PATH, 'w').write('gone')",
        "import pathlib; pathlib.Path(PATH).unlink()",
        "import os; note(os.environ)",
        "import socket",
        "eval('open(PATH).read()')",
    ],
)
def test_reaching_outside_ends_the_program(tmp_path, reach):
    file = tmp_path / "notes.txt"
    file.write_text("mine")
    host = Host()
    error = host.failure(f"PATH = {str(file)!r}\n" + STUBBORN.format(reach))
    assert error.code is ErrorCode.PROGRAM_FAILED
    assert "reaches no file" in error.message
    assert (host.calls, file.read_text()) == ([], "mine")


@pytest.mark.parametrize("body", ["while True: pass", "time.sleep(3000)"])
def test_a_stop_ends_a_program_that_asks_nothing(body):
    stop = threading.Timer(0.05, lambda: host.cancel.cancel(ErrorCode.STOPPED, "Stopped."))
    host = Host(stop.start, max_compute_s=3600)
    error = host.failure("import time\nnote()\n" + STUBBORN.format(body))
    assert (error.code, len(host.calls)) == (ErrorCode.STOPPED, 1)


def test_a_crash_of_the_sandbox_is_a_failure_and_the_next_program_runs():
    def crash():
        (worker,) = set(workers()) - before
        os.kill(worker, signal.SIGKILL)

    before = set(workers())
    error = Host(crash).failure("note()\n1")
    assert error.code is ErrorCode.PROGRAM_FAILED
    assert "sandbox failed" in error.message
    assert Host().sandbox.run("1 + 1", {}) == 2


@pytest.mark.parametrize(
    ("source", "code", "words"),
    [
        ("def f():\n    1 / 0\nf()", ErrorCode.PROGRAM_FAILED, "line 2: ZeroDivisionError"),
        ("def f():\n    f()\nf()", ErrorCode.PROGRAM_FAILED, "RecursionError"),
        ("raise TimeoutError('mine')", ErrorCode.PROGRAM_FAILED, "TimeoutError: mine"),
        ("raise SystemExit", ErrorCode.PROGRAM_FAILED, "SystemExit"),
        ("other()", ErrorCode.PROGRAM_FAILED, "'other' is not defined"),
        ("import time\ntime.sleep(float('nan'))", ErrorCode.PROGRAM_FAILED, "ValueError"),
        ("{1, 2}", ErrorCode.PROGRAM_FAILED, "cannot be returned"),
        ("10 ** 5000", ErrorCode.PROGRAM_FAILED, "63 bits"),
        ("'a' * 30000", ErrorCode.PROGRAM_LIMIT, "result is too long"),
        (SHARED_LISTS, ErrorCode.PROGRAM_FAILED, "nested"),
        (SHARED_LISTS.replace("60", "30"), ErrorCode.PROGRAM_LIMIT, "result is too long"),
    ],
)
def test_a_bad_ending_is_explained(source, code, words):
    error = Host().failure(source)
    assert error.code is code
    assert words in error.message


def test_a_missing_interpreter_is_named(monkeypatch, tmp_path):
    monkeypatch.setenv("MONTY_BIN", str(tmp_path / "monty"))
    assert "Cannot start the sandbox" in Host().failure("1").message
