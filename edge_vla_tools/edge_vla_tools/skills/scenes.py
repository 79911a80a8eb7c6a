"""Skills that load or reset the simulator's scene. They reveal nothing of its ground truth."""

import time
from pathlib import Path

from pydantic import Field

from edge_vla_agent.skills import Arguments, Effect, Output, SkillContext, SkillSource, skill
from edge_vla_common.errors import EdgeVlaError, ErrorCode, InputError
from edge_vla_common.types.motion import MotionPrimitive, MotionRequest

_SIMULATOR_TIMEOUT_S = 90.0
_HOME_TIMEOUT_S = 10.0
_POLL_S = 0.05


class SceneArguments(Arguments):
    scene: str = Field(
        min_length=1,
        max_length=4096,
        description="A built-in scene, or the absolute path of a scene file on the agent's host.",
    )


@skill(Effect.MOVES, example={"scene": "showcase"})
def load_scene(context: SkillContext, arguments: SceneArguments) -> Output:
    """In simulation, replace everything on the table, and send the arm home."""
    from edge_vla_sim.client import SimulatorClient
    from edge_vla_sim.worlds import scene_file
    from edge_vla_sim.worlds.world_setup import WorldSetup

    if arguments.scene not in (built_in := scene_file.built_in_scenes()):
        if context.depth:  # The call comes from a program.
            raise InputError(f"A program cannot read files. Use one of {', '.join(built_in)}.")
        if Path(arguments.scene).suffix.lower() not in (".yaml", ".yml"):
            raise InputError(f"Give the path of a .yaml file, or one of {', '.join(built_in)}.")
    setup = WorldSetup(scene=scene_file.load_scene(arguments.scene))
    with SimulatorClient(_SIMULATOR_TIMEOUT_S) as simulator:
        simulator.reset(setup)
    return _reset_stack_state(context, f"The scene {setup.scene.name} is loaded.")


@skill(Effect.MOVES)
def reset_scene(context: SkillContext, _: Arguments) -> Output:
    """In simulation, return every object to its starting pose, and send the arm home."""
    from edge_vla_sim.client import SimulatorClient

    with SimulatorClient(_SIMULATOR_TIMEOUT_S) as simulator:
        simulator.reset(simulator.status().setup)
    return _reset_stack_state(context, "The scene is reset.")


def _reset_stack_state(context: SkillContext, message: str) -> Output:
    """Clear the nodes' tracked scene and held object, which the simulator's reset made stale."""
    context.forget_scene()
    deadline = time.monotonic() + _HOME_TIMEOUT_S
    while not (arm := context.robot.arm_state()).at_home or arm.moving:
        if context.cancel.wait(_POLL_S) or time.monotonic() > deadline:
            context.cancel.raise_if_cancelled()
            raise EdgeVlaError(ErrorCode.NOT_READY, "Control does not see the arm at home.")
    context.robot.run(MotionRequest(primitive=MotionPrimitive.OPEN), context.cancel, lambda _: None)
    return Output(message=message)


# Hide these from the registry's scan of the module, so that they are offered only in simulation.
_SKILLS = (load_scene, reset_scene)
del load_scene, reset_scene
IN_SIMULATION = SkillSource(lambda parameters, _: _SKILLS if parameters.simulated else ())
