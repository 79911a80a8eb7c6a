"""The commands that a `SimulatorClient` sends to the simulator, and the replies, both as JSON."""

from pydantic import Field

from edge_vla_common.config.files import StrictModel
from edge_vla_common.errors import ErrorCode
from edge_vla_sim.worlds.world_setup import WorldSetup


class Move(StrictModel):
    """Teleport a card or an object, upright, with its bottom at the height ``on_z_m``."""

    name: str
    at_m: tuple[float, float]
    yaw_deg: float
    on_z_m: float


class Block(StrictModel):
    """An immovable box that serves as an obstacle until the next scene is built."""

    center_m: tuple[float, float, float]
    size_m: tuple[float, float, float]
    visible: bool = True  # False models glass, which a depth camera does not see.


class Overrides(StrictModel):
    """Sensor faults and timing that apply until the next scene is built.

    ``real_time`` limits a faster simulation to real time, so that wall-clock delays have the same
    effect as on a real robot.
    """

    camera_dead: bool = False
    joints_frozen: bool = False
    real_time: bool = False


class Command(StrictModel):
    """A request that is executed once per ``id``. With no action, it only asks for the status."""

    id: str
    build: WorldSetup | None = None
    move: Move | None = None
    block: Block | None = None
    overrides: Overrides | None = None


class Reply(StrictModel):
    """The outcome of a command, and the simulator's status.

    ``withheld`` counts the frames and joint states that overrides have dropped since ``setup`` was
    built. ``poses`` holds the 4 x 4 pose at which each thing came to rest, in the reply to a build.
    """

    id: str
    code: ErrorCode = ErrorCode.OK
    message: str = ""
    setup: WorldSetup
    robot: str
    has_side_camera: bool
    withheld: int = 0
    poses: dict[str, list[list[float]]] = Field(default_factory=dict)
