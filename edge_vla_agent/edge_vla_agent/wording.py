"""How steps are put in messages. Names are the user's own words, so they stand in quotes."""

from collections.abc import Sequence

from edge_vla_common.plan import Step, Task


def quoted(name: str) -> str:
    return f'"{name}"'


def destination(step: Step) -> str:
    """Where a ``PLACE`` step puts its object, as in: left of "the cup"."""
    relation = step.relation.value.replace("_", " ") if step.relation else "at"
    return f"{relation} {quoted(step.target_name)}"


def describe_plan(steps: Sequence[Step]) -> str:
    """The message of a ``planned`` outcome."""
    return f"I would {', then '.join(_intention(step) for step in steps)}."


def _intention(step: Step) -> str:
    if step.task is Task.PLACE:
        return f"put {quoted(step.object_name)} {destination(step)}"
    return f"{'pick up' if step.task is Task.PICK else 'point at'} {quoted(step.object_name)}"
