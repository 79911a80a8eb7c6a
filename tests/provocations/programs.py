"""Error codes from faulty programs, run in the real agent node."""

import threading

from mock_cell import LIMIT_S, MOVE

from edge_vla_common.errors import ErrorCode
from provocations import provokes


def run(cell, source):
    return cell.client.call("run_program", {"source": source})


@provokes(ErrorCode.PROGRAM_LIMIT, "computed for over")
def a_program_that_loops_for_ever(cell):
    with cell.configured("agent", {"programs.max_compute_s": 0.1}):
        return run(cell, "while True:\n    pass")


@provokes(ErrorCode.PROGRAM_LIMIT, "64 MB")
def a_program_that_eats_memory(cell):
    return run(cell, "hoard = []\nwhile True:\n    hoard.append('x' * 1000000)")


@provokes(ErrorCode.INVALID_INPUT, "reaches no file")
def a_program_that_reaches_for_a_file_after_a_move(cell):
    return run(cell, f"execute_instruction({MOVE!r})\nopen({__file__!r}).read()")


@provokes(ErrorCode.PROGRAM_FAILED, "was not done")
def a_program_that_swallows_a_refusal(cell):
    return run(cell, "try:\n    move_to_pose([3, 0, 0.2])\nexcept RuntimeError:\n    pass")


@provokes(ErrorCode.STOPPED)
def a_stop_during_a_busy_loop(cell):
    begun, source = threading.Event(), "robot_state()\nwhile True:\n    pass"
    with cell.configured("agent", {"programs.max_compute_s": 3600.0}):
        call = cell.client.start_call(
            "run_program",
            {"source": source},
            on_progress=lambda text: "line" in text and begun.set(),
        )
        assert begun.wait(LIMIT_S)
        cell.client.stop()
        return call.result()
