"""Skills that follow an instruction, pick and point. Each runs as a verified goal."""

from collections.abc import Callable

from pydantic import BaseModel, Field

from edge_vla_agent.skills import Arguments, Effect, Output, SkillContext, SkillError, skill
from edge_vla_agent.skills.things import ThingName, Words, resolve_entity, wording_of
from edge_vla_common.errors import EdgeVlaError, ErrorCode
from edge_vla_common.types.embodiment import Capability
from edge_vla_common.types.plan import MAX_INSTRUCTION_CHARACTERS, Step, Task
from edge_vla_common.types.result import InstructionResult, Outcome
from edge_vla_common.types.scene import Entity, Scene

THING_DESCRIPTION = "A thing's id, or a description that fits exactly one."
ARM_AND_GRIPPER = (Capability.ARM, Capability.GRIPPER)


class StepDone(BaseModel):
    task: Task
    object_id: int
    object_name: str
    relation: str | None
    target_id: int | None
    target_name: str | None


class Work(Output):
    """What a goal did."""

    steps: list[StepDone] = Field(description="What was planned, in order.")
    steps_done: int = Field(description="How many of those the sensors confirmed.")
    retries: int
    goal_id: str = Field(description="The id of the goal's record.")


def work_of(result: InstructionResult) -> Work:
    """The output for a goal's result. If the goal failed, raise `SkillError` with that output."""
    steps = [
        StepDone(
            task=step.task,
            object_id=step.object_id,
            object_name=step.object_name,
            relation=step.relation.value if step.relation else None,
            target_id=step.target_id or None,
            target_name=step.target_name or None,
        )
        for step in result.steps
    ]
    work = Work(
        message=result.message,
        steps=steps,
        steps_done=result.steps_done,
        retries=result.retries,
        goal_id=result.goal_id,
    )
    if result.code is not ErrorCode.OK:
        is_question = result.outcome is Outcome.QUESTION
        raise SkillError(result.code, result.message, work, is_question=is_question)
    return work


class InstructionArguments(Arguments):
    instruction: Words = Field(description="What to do, in plain words.")


@skill(Effect.MOVES, example={"instruction": "put all the cubes in the bin"}, has_dry_run=True)
def execute_instruction(context: SkillContext, arguments: InstructionArguments) -> Work:
    """Do what an instruction in plain words asks, and confirm it with the camera.

    It may be one move, or a multi-step task such as sorting, stacking or clearing the table.
    """
    return work_of(context.execute(arguments.instruction))


class ThingArguments(Arguments):
    thing: ThingName = Field(description=THING_DESCRIPTION)


@skill(Effect.MOVES, requires=ARM_AND_GRIPPER, example={"thing": "the red cube"}, has_dry_run=True)
def pick(context: SkillContext, arguments: ThingArguments) -> Work:
    """Lift a thing and hold it. Whatever else the hand holds is put back first."""
    return _one_step(context, "pick up", Task.PICK, arguments.thing)


@skill(Effect.MOVES, requires=[Capability.ARM], example={"thing": "the owl"}, has_dry_run=True)
def point(context: SkillContext, arguments: ThingArguments) -> Work:
    """Hold the fingertips over a thing."""
    return _one_step(context, "point at", Task.POINT, arguments.thing)


def _one_step(context: SkillContext, verb: str, task: Task, name: int | str) -> Work:
    def choose(scene: Scene) -> Step:
        return step_on(resolve_entity(context, name, scene), task, name)

    return execute_step(context, f"{verb} {wording_of(name)}", choose)


def execute_step(context: SkillContext, instruction: str, choose: Callable[[Scene], Step]) -> Work:
    """Run the chosen step as a goal. ``instruction`` only labels it in messages and records."""
    instruction = instruction[:MAX_INSTRUCTION_CHARACTERS]
    return work_of(context.execute(instruction, lambda scene: [choose(scene)]))


def step_on(thing: Entity, task: Task, name: int | str) -> Step:
    object_name = wording_of(name)
    if thing.is_flat and task is not Task.POINT:
        raise EdgeVlaError(
            ErrorCode.NOT_GRASPABLE, f'"{object_name}" is flat, and cannot be lifted.'
        )
    return Step(task=task, object_id=thing.id, object_px=thing.pixel, object_name=object_name)
