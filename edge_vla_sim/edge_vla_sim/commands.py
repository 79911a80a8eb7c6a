"""What a `SimulatorClient` asks of the simulator, and the answer. Both travel as JSON."""

from edge_vla_common.errors import ErrorCode
from edge_vla_common.files import StrictModel
from edge_vla_sim.world_setup import WorldSetup


class Move(StrictModel):
    """Stand a thing at another place."""

    name: str
    at_m: tuple[float, float]
    yaw_deg: float
    on_z_m: float


class Command(StrictModel):
    """Carried out once, however often it is sent. With no action, it only asks for a reply."""

    id: str
    build: WorldSetup | None = None
    move: Move | None = None


class Reply(StrictModel):
    """How a command ended, and the setup that the world was last built to."""

    id: str
    code: ErrorCode = ErrorCode.OK
    message: str = ""
    setup: WorldSetup
    robot: str
    has_side_camera: bool
