"""A learned policy as a skill."""

from edge_vla_agent.skills import Effect, SkillContext, skill
from edge_vla_skills.policy.feedback.interface import RunPolicyArguments, RunPolicyOutput
from edge_vla_skills.policy.feedback.supervisor import Supervisor


@skill(Effect.MOVES, example={"instruction": "put the red cube in the bin"}, has_dry_run=True)
def run_policy(context: SkillContext, arguments: RunPolicyArguments) -> RunPolicyOutput:
    """Have a learned policy carry out an instruction, while judges watch it.

    When it fails it is stopped, and gets another try or other words. Last of all, planned motion
    takes over. The outcome is done only if the camera and the arm show it.
    """
    return Supervisor(context, arguments).run()
