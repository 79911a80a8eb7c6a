"""The skill that tries a program on a simulated copy of the table."""

from edge_vla_agent.skills import Effect, SkillContext, skill
from edge_vla_skills.programs.running import ProgramArguments, require_valid, skills_of
from edge_vla_tools.rehearsal.job import Rehearsal


@skill(Effect.READS, example={"source": 'place(thing="the red cube", target="the owl")'})
def rehearse_program(context: SkillContext, arguments: ProgramArguments) -> Rehearsal:
    """Run a program, as run_program would, in a private simulator that copies the table.

    The real arm does not move. The result gives each call's outcome and each object's final pose.
    The simulator takes a while to start. To rehearse a saved program, call it in the source.
    """
    require_valid(arguments.source, arguments.variables, skills_of(context))
    # Imported here, so that listing the skills does not load the simulator's libraries.
    from edge_vla_tools.rehearsal.supervisor import rehearse

    return rehearse(context, arguments)
