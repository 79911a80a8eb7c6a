"""Standard output and the exit status, whatever ends a command."""

import errno
import json
import os

import pytest

from edge_vla_common.errors import EdgeVlaError, ErrorCode
from edge_vla_common.types.result import InstructionResult
from edge_vla_tools.cli import main as cli
from edge_vla_tools.cli.commands import stop
from edge_vla_tools.output import note, results_of, show

DISK_FULL = OSError(errno.ENOSPC, "No space left on device", "logs/agent.log")


def result(code):
    return InstructionResult.of_error("go", EdgeVlaError(code, "Because."))


@pytest.mark.parametrize(
    ("error", "code"),
    [
        (DISK_FULL, "NOT_READY"),
        (KeyError("x"), "INTERNAL_ERROR"),
        (KeyboardInterrupt(), "CANCELLED"),
    ],
)
def test_each_instruction_gets_one_object_and_nothing_else_is_printed(capfd, error, code):
    def command():
        with results_of(["go", "again"], as_json=True) as results:
            os.write(1, b"A library's chatter\n")
            results.add(result(ErrorCode.NOT_FOUND))
            raise error

    with pytest.raises(type(error)):
        command()
    lines = capfd.readouterr().out.splitlines()
    assert [json.loads(line)["code"] for line in lines] == ["NOT_FOUND", code]


def test_bad_input_outranks_a_failure_which_outranks_a_refusal():
    statuses = []
    with results_of([], as_json=True) as results:
        for name in ("NOT_FOUND", "NO_PATH", "AMBIGUOUS", "INVALID_INPUT", "NO_PATH"):
            results.add(result(ErrorCode[name]))
            statuses.append(results.exit_status)
    assert statuses == [3, 1, 1, 2, 2]


HOSTILE = "a\x1b]0;title\x07 \x9b2J\r\x08\x7f \u202e\u2066\u200f\u061c\u2028 z"


def test_no_text_commands_the_terminal(capfd):
    show(HOSTILE)
    note(HOSTILE)
    with results_of([], as_json=False) as results:
        for code in (ErrorCode.NOT_FOUND, ErrorCode.INVALID_INPUT):
            results.add(InstructionResult.of_error("go", EdgeVlaError(code, HOSTILE)))
    with pytest.raises(SystemExit):
        cli.main(["stop", HOSTILE])
    printed = "".join(capfd.readouterr())
    assert printed.replace("\n", "").isprintable()
    assert printed.count(r"a\x1b]0;title\x07 \u009b2J\r\x08\u007f \u202e") == 5


def test_escaping_keeps_json_and_ordinary_text(capfd):
    ordinary = "می\u200cشود 👩\u200d🔧 5\u00a0cm\n\tzwölf"
    show(json.dumps(HOSTILE, ensure_ascii=False))
    show(ordinary)
    line, _, rest = capfd.readouterr().out.partition("\n")
    assert (line.isprintable(), json.loads(line), rest) == (True, HOSTILE, f"{ordinary}\n")


def test_a_full_disk_gets_one_line(monkeypatch, capfd):
    def run(_):
        raise DISK_FULL

    monkeypatch.setattr(stop, "run", run)
    assert cli.main(["stop"]) == 1
    (line,) = capfd.readouterr().err.splitlines()
    assert "logs/agent.log" in line
