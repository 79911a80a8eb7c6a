"""Formats a goal's record as a timeline of observations, groundings and motions."""

from collections import Counter
from collections.abc import Iterator

import numpy as np
from scipy.spatial.transform import Rotation

from edge_vla_agent.records import GoalLog, Grounding, Look, Motion, Record
from edge_vla_agent.wording import describe_plan
from edge_vla_common.ros import names
from edge_vla_common.terminal import printable_line
from edge_vla_common.types.motion import JointTrace
from edge_vla_tools.output import outcome_line

_MAX_REPLY_CHARACTERS = 400
_MAX_HEADLINE_CHARACTERS = 70
_INDENT = " " * 21
_STAGES = ("perception", "reasoning", "planning", "motion", "verification", "total")


def headline(log: GoalLog) -> str:
    """A goal's line in ``edge-vla explain --list``."""
    instruction = _shortened(log.instruction, _MAX_HEADLINE_CHARACTERS)
    started = f"{log.started_at.astimezone():%Y-%m-%d %H:%M:%S}"
    return printable_line(f"{log.goal_id[:8]}  {started}  {log.result.outcome:9}  {instruction}")


def verdict(log: GoalLog) -> str:
    return outcome_line(log.result.outcome, log.result.code, log.result.message)


def pose_error(motion: Motion) -> tuple[float, float] | None:
    """The error between the planned and the reached tool pose, in millimetres and degrees."""
    if motion.planned_tool_to_base is None or motion.reached_tool_to_base is None:
        return None
    planned, reached = np.array(motion.planned_tool_to_base), np.array(motion.reached_tool_to_base)
    turn_rad = Rotation.from_matrix(planned[:3, :3].T @ reached[:3, :3]).magnitude()
    return 1000 * float(np.linalg.norm(planned[:3, 3] - reached[:3, 3])), np.degrees(turn_rad)


def format_timeline(record: Record) -> str:
    """Every event of the goal in order, followed by its result and timings."""
    log, traces = record.log, record.joint_traces()
    started = f"{log.started_at.astimezone():%Y-%m-%d %H:%M:%S}"
    lines = [f"Goal {log.goal_id}, {started}{', a dry run' if log.dry_run else ''}"]
    lines.append(f"> {log.instruction}")
    if model := log.parameters.get(names.REASONING_NODE, {}).get("model"):
        lines.append(f"Model: {model}")
    if log.follows:
        lines.append(f"In its conversation it follows the goal {log.follows[:8]}.")
    lines.append("")
    for index, event in enumerate(log.events):
        if isinstance(event, Look):
            name, details = "look", list(_observation_lines(event))
        elif isinstance(event, Grounding):
            name, details = "ground", list(_grounding_lines(event, log))
        else:
            name, details = event.skill, list(_motion_lines(event, traces.get(index)))
        if event.code != "OK":
            details.append(f"{event.code}: {event.message}")
        first, *others = details or [""]
        lines.append(f"{event.start_s:7.2f} s  {name:9} {first}".rstrip())
        lines += [_INDENT + each for each in others]
    timings = log.result.timings
    lines += [""] if log.events else []
    lines += [
        verdict(log),
        "Time: " + ", ".join(f"{each} {timings.get(f'{each}_s', 0):.2f} s" for each in _STAGES),
        f"Record: {record.folder}",
    ]
    return "\n".join(map(printable_line, lines))


def _observation_lines(look: Look) -> Iterator[str]:
    if scene := look.scene:
        kinds = Counter(each.kind.value for each in scene.entities)
        counts = ", ".join(f"{count} {kind}{'s' * (count > 1)}" for kind, count in kinds.items())
        hidden = sum(each.visible_fraction == 0 for each in scene.entities)
        yield (counts or "an empty table") + (f" ({hidden} out of view)" if hidden else "")
        yield from scene.warnings


def _grounding_lines(grounding: Grounding, log: GoalLog) -> Iterator[str]:
    for reply in grounding.model_replies:
        yield f"the model replied: {_shortened(' '.join(reply.split()), _MAX_REPLY_CHARACTERS)}"
    yield from grounding.findings
    if grounding.steps:
        yield describe_plan([each.to_step() for each in grounding.steps])
    scene = log.looks[grounding.look].scene
    chosen = {each.target_id: (each.target_name, each.target_px) for each in grounding.steps}
    chosen |= {each.object_id: (each.object_name, each.object_px) for each in grounding.steps}
    for entity in scene.entities if scene else ():
        if entity.id in chosen:
            name, pixel = chosen[entity.id]
            size_mm = " x ".join(f"{1000 * each:.0f}" for each in entity.size_m)
            yield (
                f'"{name}" is {entity.kind.value} #{entity.id}: pixel {list(pixel or ())}, '
                f"at {_format_point(entity.center_m)}, {size_mm} mm"
            )


def _motion_lines(motion: Motion, trace: JointTrace | None) -> Iterator[str]:
    if policy := motion.policy:
        yield f"the policy {policy.name} sent {policy.chunks} chunks for {policy.prompt!r}"
    if motion.planned_tool_to_base and motion.skill != "home":
        position_m = tuple(row[3] for row in motion.planned_tool_to_base)
        planned = f"planned the tool at {_format_point(position_m)}"
        if error := pose_error(motion):
            planned += f", and reached it within {error[0]:.1f} mm and {error[1]:.1f} deg"
        yield planned
    if trace is not None and len(trace.stamps_s) > 1:
        travel_deg = np.degrees(np.abs(np.diff(trace.positions_rad, axis=0)).sum(axis=0))
        yield (
            f"{trace.stamps_s[-1] - trace.stamps_s[0]:.2f} s on the robot's clock; "
            f"{trace.joint_names[int(travel_deg.argmax())]} turned most, {travel_deg.max():.0f} deg"
        )
    if (arm := motion.arm) and motion.skill != "home" and trace is not None:
        grip = "holding" if arm.holding else "empty"
        yield f"the hand is then {grip}, {1000 * arm.gripper_width_m:.0f} mm open"


def _format_point(point_m: tuple[float, ...]) -> str:
    return f"({', '.join(f'{each:.3f}' for each in point_m[:3])}) m"


def _shortened(text: str, limit: int) -> str:
    return text if len(text) <= limit else f"{text[: limit - 3]}..."
