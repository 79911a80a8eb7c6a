"""The skills ``explore``, ``reword`` and ``teach_prompts``, which learn how to prompt a policy."""

import random

from pydantic import BaseModel, Field

from edge_vla_agent.skills import (
    Arguments,
    Capability,
    Effect,
    Output,
    SkillContext,
    SkillError,
    skill,
)
from edge_vla_agent.skills.things import Vector, Words, rounded
from edge_vla_agent.wording import quoted
from edge_vla_common.errors import EdgeVlaError, ErrorCode
from edge_vla_common.types.motion import MotionPrimitive
from edge_vla_common.types.plan import Step
from edge_vla_common.types.scene import Scene
from edge_vla_skills.policy.prompting.grounding import SceneGrounder
from edge_vla_skills.policy.prompting.history import BY_CALLER, PromptHistory, PromptStatistics
from edge_vla_skills.policy.prompting.rewording import find_rewording
from edge_vla_skills.policy.prompting.task_proposals import propose
from edge_vla_skills.policy.prompting.templates import action_of, parse_example
from edge_vla_skills.policy.rollout import run_primitive

_SINGLE_ATTEMPT_ARGUMENTS = {
    "retries": 0,
    "rewordings": 0,
    "reword_first": False,
    "fall_back": False,
}
# Results that the policy is responsible for. Any other code ends the exploration.
_POLICY_OUTCOMES = (
    ErrorCode.OK,
    ErrorCode.NOT_VERIFIED,
    ErrorCode.ENTITY_LOST,
    ErrorCode.GUARD_REJECTED,
    ErrorCode.OBJECT_DROPPED,
    ErrorCode.BAD_POLICY_REPLY,
)


class PolicyArguments(Arguments):
    policy: str = Field(default="", description="A configured policy's name. Empty for the first.")


class ExploreArguments(PolicyArguments):
    count: int = Field(default=5, ge=1, le=100, description="How many tasks to try.")
    seed: int | None = Field(default=None, description="Random seed. Null for a new one each time.")


class Exploration(BaseModel):
    """One task. Positions are from before the attempt, in metres in the base frame."""

    instruction: str
    action: str = Field(description="PICK, or where the object was to go: on, in or near.")
    object_m: Vector
    target_m: Vector | None
    succeeded: bool | None = Field(default=None, description="Null if it was not tried.")
    reason: str = ""


class Explored(Output):
    tasks: list[Exploration]


@skill(
    Effect.MOVES,
    example={"count": 3},
    has_dry_run=True,
    requires=[Capability.ARM, Capability.GRIPPER],
)
def explore(context: SkillContext, arguments: ExploreArguments) -> Explored:
    """Generate tasks for the things in view, have a policy try them, and remember what worked.

    Things are moved and not put back. A dry run only lists the tasks.
    """
    history, rng = PromptHistory(context, arguments.policy), random.Random(arguments.seed)
    if context.robot.arm_state().holding:
        raise EdgeVlaError(ErrorCode.HAND_FULL, "The hand holds something. Put that down first.")
    tasks: list[Exploration] = []

    def proposals(count: int) -> list[Exploration]:
        grounder = SceneGrounder(context, context.observe())
        tried = [each.instruction for each in tasks]
        statistics, tolerances = PromptStatistics(history.examples()), context.parameters.tolerances
        found = propose(grounder, statistics, count, rng, tolerances, tried)
        if not (found or tasks):
            raise EdgeVlaError(
                ErrorCode.NOT_FOUND, "I see nothing that I could name, reach and lift."
            )
        return [_exploration_of(text, step, grounder.scene) for text, step in found.items()]

    if context.dry_run:
        listed = proposals(arguments.count)
        return Explored(message=f"I would try {len(listed)} tasks.", tasks=listed)
    try:
        _empty_hand_and_go_home(context)
        while len(tasks) < arguments.count and (proposed := proposals(1)):
            tasks.append(task := proposed[0])
            context.report(f"Task {len(tasks)} of {arguments.count}: {quoted(task.instruction)}")
            _attempt(context, history.policy, task)
            _empty_hand_and_go_home(context)
    except EdgeVlaError as error:
        if not tasks:
            raise
        output = Explored(message=f"{error.message} {_tally(tasks)}", tasks=tasks)
        raise SkillError(error.code, output.message, output) from error
    shortfall_note = "" if len(tasks) == arguments.count else " I found nothing more to try."
    return Explored(message=_tally(tasks) + shortfall_note, tasks=tasks)


def _exploration_of(instruction: str, step: Step, scene: Scene) -> Exploration:
    target = scene.find(step.target_id)
    return Exploration(
        instruction=instruction,
        action=action_of(step),
        object_m=rounded(scene.entity(step.object_id).center_m),
        target_m=rounded(target.center_m) if target else None,
    )


def _attempt(context: SkillContext, policy: str, task: Exploration) -> None:
    """Run one attempt and fill in the task's outcome. ``run_policy`` stores it in the memory."""
    arguments = {"instruction": task.instruction, "policy": policy, **_SINGLE_ATTEMPT_ARGUMENTS}
    result = context.call("run_policy", arguments)
    if result.code not in _POLICY_OUTCOMES:
        result.require_ok()
    for attempt in result.output.get("attempts", ()):
        task.succeeded, task.reason = attempt["status"] == "succeeded", attempt["reason"]


def _empty_hand_and_go_home(context: SkillContext) -> None:
    if context.robot.arm_state().holding:
        run_primitive(context, MotionPrimitive.PUT_BACK, context.observe())
    if not context.robot.arm_state().at_home:
        run_primitive(context, MotionPrimitive.HOME, context.observe())


def _tally(tasks: list[Exploration]) -> str:
    outcomes = [each.succeeded for each in tasks if each.succeeded is not None]
    return f"The policy succeeded at {sum(outcomes)} of {len(outcomes)} tasks."


class RewordArguments(PolicyArguments):
    instruction: Words


class Reworded(Output):
    prompt: str = Field(description="The prompt to give the policy.")
    changed: bool


@skill(Effect.READS, example={"instruction": "the red block belongs in the bin"})
def reword(context: SkillContext, arguments: RewordArguments) -> Reworded:
    """Reword an instruction in the style that a policy has followed best. Nothing moves."""
    instruction = arguments.instruction
    examples = PromptHistory(context, arguments.policy).examples()
    grounder = SceneGrounder(context, context.observe())
    steps = grounder.ground(instruction)
    if prompt := find_rewording(grounder, examples, instruction, steps):
        return Reworded(message=f"I would say {quoted(prompt)}.", prompt=prompt, changed=True)
    message = (
        "I know no better words."
        if steps
        else "I cannot tell what that asks on this table, so I could not check other words."
    )
    return Reworded(message=message, prompt=instruction, changed=False)


class Example(Arguments):
    prompt: Words
    succeeded: bool = True


class TeachPromptsArguments(PolicyArguments):
    examples: tuple[Example, ...] = Field(max_length=200)
    replace: bool = Field(default=False, description="First delete this policy's stored examples.")


class Taught(Output):
    stored: int
    understood: int = Field(description="How many could be split into a template and names.")


@skill(Effect.STORES, example={"examples": [{"prompt": "pick up the red cube"}]})
def teach_prompts(context: SkillContext, arguments: TeachPromptsArguments) -> Taught:
    """Store prompts that are known to work or to fail for a policy, such as its training prompts.

    The things that they name should be on the table.
    """
    history = PromptHistory(context, arguments.policy)
    grounder = SceneGrounder(context, context.observe())
    taught = []
    for given in arguments.examples:
        steps = grounder.ground(given.prompt)
        taught.append((parse_example(given.prompt, steps, grounder.labels, given.succeeded), steps))
    if arguments.replace:
        history.clear()
    for example, steps in taught:
        history.add(example, steps, BY_CALLER)
    understood = sum(bool(example.template) for example, _ in taught)
    message = f"Stored {len(taught)} examples, of which {understood} gave a template and names."
    return Taught(message=message, stored=len(taught), understood=understood)
