"""Skills that find out which words a policy follows, and use them."""

import random

from pydantic import BaseModel, Field

from edge_vla_agent.executive.wording import quoted
from edge_vla_agent.skills import Arguments, Effect, Output, SkillContext, SkillError, skill
from edge_vla_agent.skills.things import Vector, Words, rounded
from edge_vla_common.errors import EdgeVlaError, ErrorCode
from edge_vla_common.types.motion import MotionPrimitive, MotionRequest
from edge_vla_common.types.scene import Scene
from edge_vla_skills.policy.prompting.experience import Experience
from edge_vla_skills.policy.prompting.lessons import action_of, lesson_of
from edge_vla_skills.policy.prompting.notebook import BY_CALLER, Notebook, table_of
from edge_vla_skills.policy.prompting.proposing import Proposal, propose
from edge_vla_skills.policy.prompting.rewording import find_rewording

_ONE_TRY = {"retries": 0, "rewordings": 0, "reword_first": False, "fall_back": False}
# The policy's own failures, from which there is something to learn. Any other ends the exploring.
_LESSONS = (
    ErrorCode.OK,
    ErrorCode.NOT_VERIFIED,
    ErrorCode.ENTITY_LOST,
    ErrorCode.GUARD_REJECTED,
    ErrorCode.OBJECT_DROPPED,
    ErrorCode.BAD_POLICY_REPLY,
)


class PolicyArguments(Arguments):
    policy: str = Field(default="", description="One of the agent's policies. Empty for the first.")


class ExploreArguments(PolicyArguments):
    count: int = Field(default=5, ge=1, le=100, description="How many tasks to try.")
    seed: int | None = Field(default=None, description="Of the draws. Null for new ones each time.")


class Exploration(BaseModel):
    """One task. Positions are of the things before it, in metres in the base frame."""

    instruction: str
    action: str = Field(description="PICK, or where the object was to go: on, in or near.")
    object_m: Vector
    target_m: Vector | None
    succeeded: bool | None = Field(default=None, description="Null if it was not tried.")
    reason: str = ""


class Explored(Output):
    tasks: list[Exploration]


@skill(Effect.MOVES, example={"count": 3}, has_dry_run=True)
def explore(context: SkillContext, arguments: ExploreArguments) -> Explored:
    """Make up tasks from what is on the table, have a policy try them, and remember what worked.

    It moves things about and leaves them there. A dry run only lists the tasks.
    """
    notebook, chance = Notebook(context, arguments.policy), random.Random(arguments.seed)
    if context.robot.arm_state().holding:
        raise EdgeVlaError(ErrorCode.HAND_FULL, "The hand holds something. Put that down first.")
    tasks: list[Exploration] = []

    def proposals(count: int) -> list[Exploration]:
        table, tried = table_of(context, context.observe()), [each.instruction for each in tasks]
        experience, tolerances = Experience(notebook.lessons()), context.parameters.tolerances
        found = propose(table, experience, count, chance, tolerances, tried)
        if not (found or tasks):
            raise EdgeVlaError(
                ErrorCode.NOT_FOUND, "I see nothing that I could name, reach and lift."
            )
        return [_exploration_of(each, table.scene) for each in found]

    if context.dry_run:
        listed = proposals(arguments.count)
        return Explored(message=f"I would try {len(listed)} tasks.", tasks=listed)
    try:
        _clear_the_view(context)
        while len(tasks) < arguments.count and (proposed := proposals(1)):
            tasks.append(task := proposed[0])
            context.report(f"Task {len(tasks)} of {arguments.count}: {quoted(task.instruction)}")
            _try(context, notebook.policy, task)
            _clear_the_view(context)
    except EdgeVlaError as error:
        if not tasks:
            raise
        output = Explored(message=f"{error.message} {_tally(tasks)}", tasks=tasks)
        raise SkillError(error.code, output.message, output) from error
    rest = "" if len(tasks) == arguments.count else " I found nothing more to try."
    return Explored(message=_tally(tasks) + rest, tasks=tasks)


def _exploration_of(proposal: Proposal, scene: Scene) -> Exploration:
    step = proposal.step
    target = scene.find(step.target_id)
    return Exploration(
        instruction=proposal.instruction,
        action=action_of(step),
        object_m=rounded(scene.entity(step.object_id).center_m),
        target_m=rounded(target.center_m) if target else None,
    )


def _try(context: SkillContext, policy: str, task: Exploration) -> None:
    """``run_policy`` judges the attempt, and stores the pair."""
    arguments = {"instruction": task.instruction, "policy": policy, **_ONE_TRY}
    result = context.call("run_policy", arguments)
    if result.code not in _LESSONS:
        result.require_ok()
    for attempt in result.output.get("attempts", ()):
        task.succeeded, task.reason = attempt["status"] == "succeeded", attempt["reason"]


def _clear_the_view(context: SkillContext) -> None:
    def run(motion: MotionPrimitive) -> None:
        request = MotionRequest(primitive=motion, scene=context.observe())
        context.robot.run(request, context.cancel, lambda _: None)

    if context.robot.arm_state().holding:
        run(MotionPrimitive.PUT_BACK)
    if not context.robot.arm_state().at_home:
        run(MotionPrimitive.HOME)


def _tally(tasks: list[Exploration]) -> str:
    outcomes = [each.succeeded for each in tasks if each.succeeded is not None]
    return f"The policy succeeded at {sum(outcomes)} of {len(outcomes)} tasks."


class RewordArguments(PolicyArguments):
    instruction: Words


class Reworded(Output):
    prompt: str = Field(description="What to tell the policy.")
    changed: bool


@skill(Effect.READS, example={"instruction": "the red block belongs in the bin"})
def reword(context: SkillContext, arguments: RewordArguments) -> Reworded:
    """Say the same as an instruction, in the words that a policy has followed best."""
    lessons, instruction = Notebook(context, arguments.policy).lessons(), arguments.instruction
    table = table_of(context, context.observe())
    steps = table.ground(instruction)
    if prompt := find_rewording(table, lessons, instruction, steps):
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
    replace: bool = Field(default=False, description="First forget all this policy's examples.")


class Taught(Output):
    stored: int
    understood: int = Field(description="How many also taught a sentence frame and names.")


@skill(Effect.STORES, example={"examples": [{"prompt": "pick up the red cube"}]})
def teach_prompts(context: SkillContext, arguments: TeachPromptsArguments) -> Taught:
    """Store prompts that are known to work or to fail for a policy, such as its training set's.

    The things that they name should be on the table.
    """
    notebook, table = Notebook(context, arguments.policy), table_of(context, context.observe())
    taught = []
    for example in arguments.examples:
        steps = table.ground(example.prompt)
        taught.append((lesson_of(example.prompt, steps, table.labels, example.succeeded), steps))
    if arguments.replace:
        notebook.clear()
    for lesson, steps in taught:
        notebook.add(lesson, steps, BY_CALLER)
    understood = sum(bool(lesson.frame) for lesson, _ in taught)
    message = f"Stored {len(taught)} examples, of which {understood} gave a frame and names."
    return Taught(message=message, stored=len(taught), understood=understood)
