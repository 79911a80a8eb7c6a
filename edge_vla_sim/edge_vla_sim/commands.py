"""What a `SimulatorClient` asks of the simulator, and the answer. Both travel as JSON."""

from edge_vla_common.config.files import StrictModel
from edge_vla_common.errors import ErrorCode
from edge_vla_sim.worlds.world_setup import WorldSetup


class Move(StrictModel):
    """Stand a thing at another place."""

    name: str
    at_m: tuple[float, float]
    yaw_deg: float
    on_z_m: float


class Block(StrictModel):
    """A box that nothing can move, until the next build."""

    center_m: tuple[float, float, float]
    size_m: tuple[float, float, float]


class Overrides(StrictModel):
    """How the simulator departs from its usual running, until the next build.

    ``real_time`` holds a faster simulator to real time, so that a delay on the wall clock counts
    as it would on a robot.
    """

    camera_dead: bool = False
    joints_frozen: bool = False
    real_time: bool = False


class Command(StrictModel):
    """Carried out once, however often it is sent. With no action, it only asks for a reply."""

    id: str
    build: WorldSetup | None = None
    move: Move | None = None
    block: Block | None = None
    overrides: Overrides | None = None


class Reply(StrictModel):
    """How a command ended, and the setup that the world was last built to.

    ``withheld`` counts the frames and joint states that overrides have kept back since then.
    """

    id: str
    code: ErrorCode = ErrorCode.OK
    message: str = ""
    setup: WorldSetup
    robot: str
    has_side_camera: bool
    withheld: int = 0
