"""Scores `edge-vla ground` on a folder of RGB-D frames with labelled instructions.

The folder holds cases.jsonl, and for each frame a folder with rgb.png, depth.png and camera.yaml.
"""

import argparse
import contextlib
import io
import sys
import tempfile
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Literal, NamedTuple, TypeAlias

from PIL import Image
from pydantic import BaseModel

from edge_vla_bringup.parameter_files import validate_parameters
from edge_vla_common.errors import EdgeVlaError, InputError
from edge_vla_common.geometry.transforms import Pixel
from edge_vla_common.ros import names
from edge_vla_common.types.result import InstructionResult, Outcome
from edge_vla_common.types.scene import Scene
from edge_vla_eval.harness.figures import dict_table, fraction, group_by
from edge_vla_eval.studies.interpreters.study import read_lines
from edge_vla_eval.studies.running import exit_status_of
from edge_vla_perception.cameras.frame import Frame
from edge_vla_perception.cameras.frame_files import read_frame
from edge_vla_perception.cameras.lens import Lens
from edge_vla_perception.perceiver import Perceiver
from edge_vla_reasoning.reasoner import Reasoner
from edge_vla_tools.cli.arguments import add_model_arguments, add_params_argument
from edge_vla_tools.cli.grounding import ground_instruction, in_camera_pixels, lazily_loaded
from edge_vla_tools.output import show
from edge_vla_tools.stack import NODE_PARAMETERS, stack_options

_JPEG_QUALITY = 85

Box: TypeAlias = tuple[int, int, int, int]
"""Left, top, right and bottom, in pixels."""
Verdict: TypeAlias = Literal["right", "missed", "wrong move"]


class Case(BaseModel):
    """A line of cases.jsonl. With no ``object``, the right answer is a question or a refusal."""

    frame: str
    instruction: str
    kind: str = "plain"
    object: Box | None = None
    target: Box | None = None


class Result(NamedTuple):
    """A case, its answer, and why each entity did or did not match."""

    case: Case
    answer: InstructionResult
    findings: str

    @property
    def verdict(self) -> Verdict:
        case, steps = self.case, self.answer.steps
        if self.answer.outcome is not Outcome.PLANNED or not steps:
            is_declined = self.answer.outcome in (Outcome.QUESTION, Outcome.REFUSED)
            return "right" if is_declined and case.object is None else "missed"
        is_right = all(
            _is_in(step.object_px, case.object)
            and (case.target is None or _is_in(step.target_px, case.target))
            for step in steps
        )
        return "right" if is_right else "wrong move"


def _is_in(pixel: Pixel | None, box: Box | None) -> bool:
    return bool(pixel and box and box[0] <= pixel[0] <= box[2] and box[1] <= pixel[1] <= box[3])


def load_frame(folder: Path, depth_scale_m: float, *, as_jpeg: bool) -> Frame:
    rgb, others = folder / "rgb.png", (folder / "depth.png", folder / "camera.yaml")
    if not as_jpeg:
        return read_frame(rgb, *others, depth_scale_m)
    with tempfile.NamedTemporaryFile(suffix=".jpg") as copy, Image.open(rgb) as image:
        image.convert("RGB").save(copy.name, quality=_JPEG_QUALITY)
        return read_frame(copy.name, *others, depth_scale_m)


def results_in(
    scene: Scene, lens: Lens, cases: Sequence[Case], reasoner: Callable[[], Reasoner]
) -> Iterator[Result]:
    """Ground each of one frame's cases in a conversation of its own."""
    for number, case in enumerate(cases):
        with contextlib.redirect_stderr(io.StringIO()) as findings:
            answer = ground_instruction(
                case.instruction, f"{case.frame} {number}", scene, reasoner, perception_s=0.0
            )
        yield Result(case, in_camera_pixels(answer, lens), findings.getvalue())


def describe_failure(result: Result) -> str:
    case, answer = result.case, result.answer
    pixels = "".join(f" {step.object_px} to {step.target_px}" for step in answer.steps)
    return "\n  ".join(
        [
            f"{result.verdict}: {case.frame}: {case.instruction}",
            f"label:  {f'{case.object} to {case.target}' if case.object else 'no move'}",
            f"answer: {answer.code.name}: {answer.message}{pixels}",
            *result.findings.splitlines(),
        ]
    )


def summary(results: Sequence[Result]) -> str:
    """A table of the verdicts for each kind of case."""
    rows = []
    for kind, group in (
        *sorted(group_by(results, lambda r: r.case.kind).items()),
        ("all", results),
    ):
        counts = Counter(each.verdict for each in group)
        rows.append(
            {
                "kind": kind,
                "right": fraction(counts["right"], len(group)),
                "missed": counts["missed"],
                "wrong move": counts["wrong move"],
            }
        )
    return dict_table(rows)


def run(arguments: argparse.Namespace) -> None:
    if not (cases := list(read_lines(arguments.folder / "cases.jsonl", Case))):
        raise InputError(f"The file {arguments.folder / 'cases.jsonl'} holds no cases.")
    parameters = validate_parameters(stack_options(arguments), NODE_PARAMETERS)
    perception, results = parameters[names.PERCEPTION_NODE], []
    with lazily_loaded(parameters[names.REASONING_NODE]) as reasoner:
        for name, its_cases in group_by(cases, lambda each: each.frame).items():
            frame = load_frame(
                arguments.folder / name, perception.camera.depth_scale_m, as_jpeg=arguments.jpeg
            )
            try:
                scene = Perceiver(perception).perceive(frame)
            except EdgeVlaError as error:
                answers = (InstructionResult.of_error(c.instruction, error) for c in its_cases)
                new = [Result(*each, "") for each in zip(its_cases, answers, strict=True)]
            else:
                new = list(results_in(scene, frame.lens, its_cases, reasoner))
            for result in new:
                if arguments.failures and result.verdict != "right":
                    show(describe_failure(result))
            results += new
    show(summary(results))


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument(
        "--jpeg",
        action="store_true",
        help=f"save each colour image as a JPEG of quality {_JPEG_QUALITY} first",
    )
    parser.add_argument(
        "--failures", action="store_true", help="print each case that is not right, with findings"
    )
    add_model_arguments(parser)
    add_params_argument(parser)
    return exit_status_of(lambda: run(parser.parse_args(argv)))


if __name__ == "__main__":
    sys.exit(main())
