"""The skill ``run_policy``, which carries out an instruction with a learned policy."""

from edge_vla_agent.skills import Capability, Effect, SkillContext, skill
from edge_vla_skills.policy.feedback.schema import RunPolicyArguments, RunPolicyOutput
from edge_vla_skills.policy.feedback.supervisor import Supervisor


@skill(
    Effect.MOVES,
    example={"instruction": "put the red cube in the bin"},
    has_dry_run=True,
    requires=[Capability.ARM, Capability.GRIPPER],
)
def run_policy(context: SkillContext, arguments: RunPolicyArguments) -> RunPolicyOutput:
    """Carry out an instruction with a learned policy, while success detectors monitor it.

    A failing policy is stopped and retried, with the same prompt or a reworded one. Planned motion
    is the last resort. The outcome is done only if the camera and the arm's state confirm it.
    """
    return Supervisor(context, arguments).run()
