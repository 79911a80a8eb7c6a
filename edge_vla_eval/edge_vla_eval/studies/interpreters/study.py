"""Counts how many labelled instructions an interpreter reads rightly, declines or misreads."""

import argparse
import json
import statistics
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from pydantic import BaseModel, ValidationError

from edge_vla_common.config.files import read_text
from edge_vla_common.errors import EdgeVlaError, ErrorCode, InputError
from edge_vla_common.problems import describe_problems
from edge_vla_eval.harness.figures import dict_table, fraction, group_by
from edge_vla_eval.studies.interpreters.scoring import (
    Case,
    Verdict,
    has_unchecked,
    proposal_verdict,
    verdict,
)
from edge_vla_eval.studies.running import exit_status_of
from edge_vla_tools.cli.arguments import add_interpreter_arguments, add_path, whole_number
from edge_vla_tools.cli.readings.as_json import parse
from edge_vla_tools.cli.readings.options import interpreter_of
from edge_vla_tools.output import show

_ModelT = TypeVar("_ModelT", bound=BaseModel)
_MAX_FILE_BYTES = 1 << 28
_OWN_OPTIONS = ("file", "failures", "limit", "out")
# These are a model's failures on one instruction. Any other error, as from a stopped server, would
# spoil every score, and so ends the study.
_DECLINING_CODES = (ErrorCode.BAD_MODEL_REPLY.name, ErrorCode.MODEL_TIMEOUT.name)


class TimedReading(BaseModel):
    """A line of ``--out``. ``options`` are those that selected the interpreter."""

    options: dict[str, Any]
    time_s: float
    parsed: dict[str, Any]


class Result(NamedTuple):
    """A case, how it was read, and whether that agrees with its labels."""

    case: Case
    reading: TimedReading
    verdict: Verdict


def read_lines(path: Path, model: type[_ModelT]) -> Iterator[_ModelT]:
    for number, line in enumerate(read_text(path, "file", _MAX_FILE_BYTES).split("\n"), 1):
        try:
            if line.strip():
                yield model.model_validate_json(line)
        except ValidationError as error:
            raise InputError(f"Bad line {number} of {path}: {describe_problems(error)}") from None


def results_of(
    cases: Sequence[Case], arguments: argparse.Namespace, resources: ExitStack
) -> Iterator[Result]:
    """Read each case in turn, unless ``--out`` holds its reading with the same options."""
    options = {key: value for key, value in vars(arguments).items() if key not in _OWN_OPTIONS}
    out: Path | None = arguments.out
    stored = read_lines(out, TimedReading) if out and out.exists() else ()
    readings = {each.parsed["instruction"]: each for each in stored if each.options == options}
    load = cache(lambda: resources.enter_context(interpreter_of(arguments)))
    for case in cases:
        if not (reading := readings.get(case.instruction)):
            interpreter, start_s = load(), time.perf_counter()
            parsed = parse(interpreter, case.instruction)
            time_s = time.perf_counter() - start_s
            if "code" in parsed and parsed["code"] not in _DECLINING_CODES:
                raise EdgeVlaError(ErrorCode[parsed["code"]], parsed["message"])
            reading = TimedReading(options=options, time_s=time_s, parsed=parsed)
            if out:
                with out.open("a", encoding="utf-8") as file:
                    print(reading.model_dump_json(), file=file)
        yield Result(case, reading, verdict(case, reading.parsed))


def summary_row(source: str, results: Sequence[Result]) -> dict[str, object]:
    by_verdict = group_by(results, lambda each: each.verdict)
    right, times_s = by_verdict.get("right", []), [each.reading.time_s for each in results]
    proposals = [proposal_verdict(each.case, each.reading.parsed) for each in results]
    return {
        "source": source,
        "right": fraction(len(right), len(results)),
        "of which unchecked": sum(has_unchecked(each.reading.parsed) for each in right),
        "asked or refused": fraction(len(by_verdict.get("declined", [])), len(results)),
        "of which proposed right": proposals.count("right"),
        "proposed wrong": proposals.count("misread"),
        "misread": fraction(len(by_verdict.get("misread", [])), len(results)),
        "median": f"{statistics.median(times_s):.3f} s",
        "worst": f"{max(times_s):.3f} s",
    }


def describe_failure(result: Result) -> str:
    case, parsed = result.case, result.reading.parsed
    read = parsed.get("message") or json.dumps(parsed["steps"], ensure_ascii=False)
    return (
        f"{'unchecked' if result.verdict == 'right' else result.verdict}: {case.instruction}\n"
        f"  label: {case.object} | {case.relation} | {case.target or '-'}\n  read:  {read}"
    )


def run(arguments: argparse.Namespace, resources: ExitStack) -> None:
    if not (cases := list(read_lines(arguments.file, Case))):
        raise InputError(f"The file {arguments.file} holds no instructions.")
    count = min(arguments.limit or len(cases), len(cases))
    cases = [cases[index * len(cases) // count] for index in range(count)]
    results = []
    for result in results_of(cases, arguments, resources):
        results.append(result)
        if arguments.failures and (
            result.verdict != "right" or has_unchecked(result.reading.parsed)
        ):
            show(describe_failure(result))
    groups = [*sorted(group_by(results, lambda each: each.case.source).items()), ("all", results)]
    show(dict_table([summary_row(source, group) for source, group in groups]))


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "file", type=Path, help="JSON lines with source, instruction, object, target and relation"
    )
    add_interpreter_arguments(parser)
    parser.add_argument(
        "--failures", action="store_true", help="print each reading that is not right, or unchecked"
    )
    parser.add_argument(
        "--limit",
        metavar="N",
        type=whole_number(1, 1_000_000),
        help="score only this many instructions, evenly spaced through the file",
    )
    add_path(parser, "--out FILE", "append each reading to this file, and resume from it")
    with ExitStack() as resources:
        return exit_status_of(lambda: run(parser.parse_args(argv), resources))


if __name__ == "__main__":
    sys.exit(main())
